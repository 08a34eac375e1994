// SPDX-License-Identifier: GPL-2.0-only

//! Embeds everything that runs in or describes a guest, so that the command works away from its
//! checkout, and turns the tests' tables into the catalogue.
//!
//! It reads the links in `embedded`, which `cargo package` replaces with copies. Cargo leaves out any
//! folder that holds a `Cargo.toml`, so those are linked file by file, the manifest as `Cargo.toml.in`.

mod tables;

use std::collections::BTreeMap;
use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

/// The one folder that is not linked under its path in the checkout, since the link `rust-modules` is in the way.
const MOVED: (&str, &str) = ("ib-wire/", "rust-modules/ib-wire/crate/");

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let root = Path::new(&env::var("CARGO_MANIFEST_DIR")?).join("embedded");
    println!("cargo::rerun-if-changed={}", root.display());
    let mut paths = Vec::new();
    collect(&root, &mut paths)?;
    let mut names = BTreeMap::new();
    for path in paths {
        let name = path
            .strip_prefix(&root)?
            .to_str()
            .ok_or("a file's name is not UTF-8")?
            .replace("Cargo.toml.in", "Cargo.toml");
        names.insert(
            name.strip_prefix(MOVED.0)
                .map_or(name.clone(), |rest| format!("{}{rest}", MOVED.1)),
            path,
        );
    }

    let mut files = String::new();
    let mut catalogue = String::new();
    for (name, path) in &names {
        writeln!(files, "({name:?}, include_bytes!({path:?})),")?;
        let in_kernel = name.starts_with("rust-modules/tests/");
        if name.ends_with(".rs") && (in_kernel || name.starts_with("userspace/guest/src/tests/")) {
            let entries = tables::entries(name, &fs::read_to_string(path)?, in_kernel)
                .map_err(|error| format!("{name}: {error}"))?;
            if !entries.is_empty() {
                expect_wired_in(name, in_kernel, &names)?;
            }
            catalogue += &entries;
        }
    }
    let out = PathBuf::from(env::var("OUT_DIR")?);
    fs::write(out.join("files.rs"), format!("&[{files}]"))?;
    Ok(fs::write(
        out.join("catalogue.rs"),
        format!("&[{catalogue}]"),
    )?)
}

/// The catalogue would list the tests of a file that nothing compiles, and each would end in an error.
fn expect_wired_in(
    name: &str,
    in_kernel: bool,
    names: &BTreeMap<String, PathBuf>,
) -> Result<(), String> {
    let (folder, file) = name.rsplit_once('/').unwrap_or_default();
    let suite = folder.rsplit('/').next().unwrap_or_default();
    let needed = match in_kernel {
        true => vec![
            (
                format!("{folder}/main.rs"),
                format!("mod {};", file.trim_end_matches(".rs")),
            ),
            (
                "rust-modules/Kbuild".into(),
                format!("rdmatest_{suite}-y := tests/{suite}/main.o tests/{suite}/shim.o"),
            ),
        ],
        false => vec![(format!("{folder}/mod.rs"), format!("groups!({suite:?});"))],
    };
    for (place, line) in needed {
        let text = names
            .get(&place)
            .and_then(|path| fs::read_to_string(path).ok());
        if !text.is_some_and(|text| text.lines().any(|own| own.ends_with(&line))) {
            return Err(format!(
                "nothing builds the tests of {name}: add the line `{line}` to {place}"
            ));
        }
    }
    Ok(())
}

fn collect(dir: &Path, paths: &mut Vec<PathBuf>) -> io::Result<()> {
    for entry in fs::read_dir(dir)? {
        let path = entry?.path();
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let left_by_an_editor = name.starts_with(['.', '#']) || name.ends_with('~');
        if left_by_an_editor || path.join("Cargo.toml").exists() {
            continue;
        }
        if path.is_dir() {
            collect(&path, paths)?;
        } else {
            paths.push(path);
        }
    }
    Ok(())
}
