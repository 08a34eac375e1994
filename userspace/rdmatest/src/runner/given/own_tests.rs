// SPDX-License-Identifier: GPL-2.0-only

//! The folder of `--tests`, in which each file is a test.

use super::Given;
use crate::host::text;
use crate::model::catalogue::Test;
use anyhow::{Context, Result, ensure};
use std::io::Read;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

/// Each has a guest of its own.
const MAX_TESTS: usize = 1000;

/// The test that a file is. Any other file, such as a README or a script's data, gives `None`.
fn read(path: &Path) -> Result<Option<Given>> {
    let file = path.metadata()?;
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let is_left_by_an_editor = name.starts_with(['.', '#']) || name.ends_with('~');
    if !file.is_file() || is_left_by_an_editor {
        return Ok(None);
    }
    let mut start = Vec::new();
    std::fs::File::open(path)?
        .take(1 << 16)
        .read_to_end(&mut start)?;
    let start = String::from_utf8_lossy(&start);
    let start = start.trim_start_matches('\u{feff}');
    let is_script = start.starts_with("#!");
    let first_word = (start
        .lines()
        .filter_map(|line| line.split_whitespace().next()))
    .find(|word| !word.starts_with('#'));
    if !is_script && matches!(first_word, Some("test" | "world" | "program")) {
        return Given::parse(&text::read_user_file(path)?, path).map(Some);
    }
    if file.permissions().mode() & 0o111 != 0 || name.ends_with(".c") {
        return Given::runnable(path, super::SCRIPTS).map(Some);
    }
    // To pass over it would make the run greener than it is.
    ensure!(!is_script, "it is a script, but is not executable");
    Ok(None)
}

impl Given {
    /// The tests that are directly in `folder`.
    pub fn in_folder(folder: &Path) -> Result<Vec<Self>> {
        let entries = std::fs::read_dir(folder)?.map(|entry| Ok(entry?.path()));
        let mut paths = entries.collect::<Result<Vec<PathBuf>>>()?;
        ensure!(
            paths.len() <= MAX_TESTS,
            "it has more than {MAX_TESTS} files"
        );
        paths.sort();
        let mut tests = Vec::new();
        for path in &paths {
            let name = path.file_stem().unwrap_or_default().to_string_lossy();
            if let Some(given) = read(path).with_context(|| path.display().to_string())? {
                let own = Some((Test::own_name(&given.suite, &name), folder.into()));
                tests.push(Self { own, ..given });
            }
        }
        Ok(tests)
    }

    /// Those of `--tests`.
    pub fn own_tests(folder: &Path) -> Result<Vec<Self>> {
        let find = || {
            let tests = Self::in_folder(folder)?;
            ensure!(
                !tests.is_empty(),
                "it has no executable file, C program or program of the explorer"
            );
            Ok(tests)
        };
        find().with_context(|| format!("--tests {}", folder.display()))
    }

    /// The tests that some of `all` are.
    pub fn tests(all: &[Self]) -> Result<Vec<Test>> {
        let mut tests: Vec<Test> = Vec::new();
        for (given, (name, _)) in all
            .iter()
            .filter_map(|given| Some((given, given.own.as_ref()?)))
        {
            ensure!(
                tests.iter().all(|test| test.name != *name),
                "--tests: {} would be {name}, as another file is",
                given.path.display()
            );
            tests.extend(Test::own(name)?);
        }
        Ok(tests)
    }
}
