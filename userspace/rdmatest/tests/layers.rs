// SPDX-License-Identifier: GPL-2.0-only

//! No layer of the host or of the guest driver uses one above it.

use std::path::Path;

/// From the top down.
const HOST: &[&str] = &[
    "cli", "report", "workflow", "compare", "runner", "kernel", "model", "host",
];
const GUEST: &[&str] = &[
    "init", "job", "tests", "explorer", "programs", "fixtures", "peers", "clients", "harness",
    "executor", "sys",
];

/// The forbidden names that a file uses, which is `depth` modules below the crate's root.
fn offences(source: &str, depth: usize, above: &[&str]) -> Vec<String> {
    // A module of tests is one deeper, and can reach no further than its file does.
    let code = source.split("\nmod tests {").next().unwrap();
    let mut found = Vec::new();
    for (root, text) in [("crate::".into(), source), ("super::".repeat(depth), code)] {
        for path in text.split(&root).skip(1) {
            let path = match path.strip_prefix('{') {
                Some(group) => group.split(';').next().unwrap(),
                None => path.split(|c: char| !c.is_alphanumeric()).next().unwrap(),
            };
            let words = path.split(|c: char| !c.is_alphanumeric() && c != '_');
            found.extend(words.filter(|word| above.contains(word)).map(String::from));
        }
    }
    found.extend((!above.is_empty() && source.contains("clap::")).then(|| "clap".into()));
    found
}

#[test]
fn no_import_of_the_host_points_upward() {
    check("src", HOST);
}

#[test]
fn no_import_of_the_guest_points_upward() {
    check("embedded/userspace/guest/src/", GUEST);
}

fn check(folder: &str, layers: &[&str]) {
    let src = Path::new(env!("CARGO_MANIFEST_DIR")).join(folder);
    for path in rdmatest::walk(&src) {
        let name = path.strip_prefix(&src).unwrap();
        if ["lib.rs", "main.rs"].map(Path::new).contains(&name) {
            continue;
        }
        let layer = layers.iter().position(|layer| name.starts_with(layer));
        let layer = layer.unwrap_or_else(|| panic!("{name:?} is in no layer"));
        let depth = name.components().count() - usize::from(name.ends_with("mod.rs"));
        let source = std::fs::read_to_string(&path).unwrap();
        assert_eq!(
            offences(&source, depth, &layers[..layer]),
            [""; 0],
            "{name:?}"
        );
    }
}

#[test]
fn each_way_to_point_upward_is_seen() {
    for source in [
        "use crate::cli::main;",
        "use crate::{host, cli};",
        "let code = super::super::cli::main();",
        "#[derive(clap::Args)]",
    ] {
        assert_eq!(offences(source, 2, &["cli"]).len(), 1, "{source}");
    }
}
