// SPDX-License-Identifier: GPL-2.0-only

//! Declares each folder of `src/tests`, and each of its files that has a `tests!` table. So a new test
//! is one file, and none that the host lists can be missing here.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

fn main() -> Result<(), Box<dyn Error>> {
    let tests = Path::new(&env::var("CARGO_MANIFEST_DIR")?).join("src/tests");
    println!("cargo::rerun-if-changed={}", tests.display());
    let out = PathBuf::from(env::var("OUT_DIR")?);
    let mut suites = String::new();
    let mut groups = String::new();
    for suite in children(&tests)?.iter().filter(|path| path.is_dir()) {
        let name = suite.strip_prefix(&tests)?.display();
        suites += &format!("#[path = {:?}] mod {name};\n", suite.join("mod.rs"));
        groups += &format!("{name}::GROUPS, ");
        let mut modules = String::new();
        let mut tables = String::new();
        for file in children(suite)? {
            if let Some(name) = module_name(&file)
                && has_table(&file)?
            {
                modules += &format!("#[path = {file:?}] mod {name};\n");
                tables += &format!("{name}::TESTS, ");
            }
        }
        fs::write(
            out.join(suite.strip_prefix(&tests)?).with_extension("rs"),
            format!("{modules}pub const GROUPS: &[&[crate::harness::Test]] = &[{tables}];\n"),
        )?;
    }
    Ok(fs::write(
        out.join("all-suites.rs"),
        format!("{suites}const SUITES: &[&[&[Test]]] = &[{groups}];\n"),
    )?)
}

fn children(dir: &Path) -> io::Result<Vec<PathBuf>> {
    let mut paths = fs::read_dir(dir)?
        .map(|entry| Ok(entry?.path()))
        .collect::<io::Result<Vec<_>>>()?;
    paths.sort();
    Ok(paths)
}

/// `None` for what an editor leaves beside a source file.
fn module_name(file: &Path) -> Option<&str> {
    let name = file.file_name()?.to_str()?.strip_suffix(".rs")?;
    (!name.starts_with(['.', '#'])).then_some(name)
}

fn has_table(file: &Path) -> io::Result<bool> {
    Ok(fs::read_to_string(file)?
        .lines()
        .any(|line| line.starts_with("tests!")))
}
