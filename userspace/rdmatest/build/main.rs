// SPDX-License-Identifier: GPL-2.0-only

//! Embeds everything that runs in or describes a guest, so that the command works away from its
//! checkout, and turns the tests' tables into the catalogue.

mod tables;

use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

const EMBEDDED: &[&str] = &[
    "ci/kconfig",
    "ci/known-issues.toml",
    "ci/setup",
    "ci/targets",
    "rust-modules",
    "userspace/guest/Cargo.lock",
    "userspace/guest/Cargo.toml",
    "userspace/guest/src",
    "userspace/protocol/Cargo.toml",
    "userspace/protocol/src",
];

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let root = Path::new(&env::var("CARGO_MANIFEST_DIR")?)
        .join("../..")
        .canonicalize()?;
    let mut names = Vec::new();
    for path in EMBEDDED {
        println!("cargo::rerun-if-changed={}", root.join(path).display());
        collect(&root, path, &mut names)?;
    }
    names.sort();

    let (mut files, mut catalogue) = (String::new(), String::new());
    for name in &names {
        let path = root.join(name);
        writeln!(files, "({name:?}, include_bytes!({path:?})),")?;
        let in_kernel = name.starts_with("rust-modules/tests/");
        if name.ends_with(".rs") && (in_kernel || name.starts_with("userspace/guest/src/tests/")) {
            catalogue += &tables::entries(name, &fs::read_to_string(path)?, in_kernel)
                .map_err(|error| format!("{name}: {error}"))?;
        }
    }
    let out = PathBuf::from(env::var("OUT_DIR")?);
    fs::write(out.join("files.rs"), format!("&[{files}]"))?;
    Ok(fs::write(
        out.join("catalogue.rs"),
        format!("&[{catalogue}]"),
    )?)
}

fn collect(root: &Path, name: &str, names: &mut Vec<String>) -> io::Result<()> {
    let path = root.join(name);
    if !path.is_dir() {
        names.push(name.into());
        return Ok(());
    }
    for entry in fs::read_dir(&path)? {
        let child = entry?.file_name().to_string_lossy().into_owned();
        // Editors leave files such as these, and the tests of the shared crates run on the host alone.
        let stray = child.starts_with(['.', '#']) || child.ends_with('~') || child == "target";
        let host_tests = child == "tests" && path.join("Cargo.toml").exists();
        if !(stray || host_tests) {
            collect(root, &format!("{name}/{child}"), names)?;
        }
    }
    Ok(())
}
