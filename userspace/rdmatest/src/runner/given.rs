// SPDX-License-Identifier: GPL-2.0-only

//! The scripts and folders from which adopted suites take their cases.

use crate::host::cache::Key;
use crate::model::catalogue::Manifests;
use anyhow::{Context, Result, ensure};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

/// The suite whose cases are the user's own programs.
const SCRIPTS: &str = "script";
/// A guest has its own of these, and sees the rest of the host's files.
const HIDDEN: [&str; 4] = ["/dev", "/proc", "/run", "/sys"];

#[derive(Clone, Debug)]
pub struct Given {
    pub suite: String,
    pub path: PathBuf,
    /// The hash of a script, since a verdict that is kept holds only for that text.
    _content: String,
}

impl Given {
    pub fn script(path: &Path) -> Result<Self> {
        let check = || {
            let path = visible(path)?;
            let file = path.metadata()?;
            ensure!(
                file.is_file() && file.permissions().mode() & 0o111 != 0,
                "that is no executable file"
            );
            let _content = Key::default().with(std::fs::read(&path)?).to_string();
            Ok(Self {
                suite: SCRIPTS.into(),
                path,
                _content,
            })
        };
        check().with_context(|| format!("--script {}", path.display()))
    }

    /// The option that names it.
    pub(super) fn option(&self) -> [String; 2] {
        match self.suite.as_str() {
            SCRIPTS => ["--script".into(), self.path.display().to_string()],
            suite => ["--from".into(), format!("{suite}={}", self.path.display())],
        }
    }

    pub fn folder(suite: &str, path: &Path) -> Result<Self> {
        let check = || {
            let takes_one =
                Manifests::suite(suite).is_some_and(|found| found.own_guest && suite != SCRIPTS);
            ensure!(takes_one, "no suite of that name takes a folder");
            let path = visible(path)?;
            ensure!(path.is_dir(), "that is no folder");
            Ok(Self {
                suite: suite.into(),
                path,
                _content: String::new(),
            })
        };
        check().with_context(|| format!("--from {suite}={}", path.display()))
    }
}

fn visible(path: &Path) -> Result<PathBuf> {
    let path = path.canonicalize()?;
    let hidden = HIDDEN.iter().find(|folder| path.starts_with(folder));
    hidden.map_or(Ok(path), |folder| {
        anyhow::bail!("a guest does not see the host's {folder}")
    })
}

impl super::Options {
    /// The paths that are given for the suite of this test.
    pub(super) fn given_for(&self, test: &str) -> impl Iterator<Item = &Path> {
        let suite = crate::model::catalogue::suite_of(test);
        self.given
            .iter()
            .filter(move |given| given.suite == suite)
            .map(|given| given.path.as_path())
    }
}
