// SPDX-License-Identifier: GPL-2.0-only

//! Patches, which only git reads.

use super::git::Repository;
use super::git_alone;
use crate::host::{files, process, text};
use std::io::{self, Seek, Write};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

/// A file of `--patch` or `--apply`.
#[derive(Clone, Debug)]
pub struct Patch {
    pub path: PathBuf,
    bytes: Arc<[u8]>,
}

impl Patch {
    pub const MAX_MIB: u64 = 64;

    pub fn load(path: &Path) -> io::Result<Self> {
        text::read_bytes(path, Self::MAX_MIB)
            .and_then(|bytes| Self::new(path, text::as_sent(bytes)))
            .map_err(files::at(path))
    }

    /// The patch that `path` holds, as these `bytes`.
    pub fn new(path: &Path, bytes: Vec<u8>) -> io::Result<Self> {
        let patch = Self {
            path: path.into(),
            bytes: bytes.into(),
        };
        // Applying cannot tell a damaged patch from one that does not fit a commit.
        patch
            .feed(Command::new("git").current_dir("/"), &["--numstat"])?
            .map_err(io::Error::other)?;
        Ok(patch)
    }

    /// What `prerequisite-patch-id:` calls each of the patches in it.
    pub fn ids(&self) -> io::Result<Vec<String>> {
        let mut git = git_alone(Path::new("/"));
        let said = self.run(git.args(["patch-id", "--stable"]))?;
        let said = said.map_err(io::Error::other)?;
        let ids = said.lines().filter_map(|line| line.split(' ').next());
        Ok(ids.map(String::from).collect())
    }

    /// Whether a commit takes it, or has it already.
    pub fn fits_or_is_in(&self, repository: &Repository, commit: &str) -> io::Result<bool> {
        let dir = tempfile::tempdir()?;
        let git = || {
            let mut git = repository.command();
            git.env("GIT_INDEX_FILE", dir.path().join("index"));
            git.args([
                "-c",
                "core.splitIndex=false",
                "-c",
                "core.hooksPath=/dev/null",
            ]);
            git
        };
        process::output(git().args(["read-tree", commit]))?;
        let check = |more: &[&str]| {
            self.feed(
                &mut git(),
                &[&["--cached", "--check", "--whitespace=nowarn"], more].concat(),
            )
        };
        Ok(check(&[])?.is_ok() || check(&["--reverse"])?.is_ok())
    }

    /// Whether the user's files have it already.
    pub fn is_in_work_tree(&self, repository: &Repository) -> io::Result<bool> {
        let options = ["--check", "--reverse", "--whitespace=nowarn"];
        Ok(self.feed(&mut repository.command(), &options)?.is_ok())
    }

    /// Runs `git apply`, and returns what it printed. The inner error is its refusal.
    pub(super) fn feed(
        &self,
        git: &mut Command,
        options: &[&str],
    ) -> io::Result<Result<String, String>> {
        self.run(git.arg("apply").args(options))
    }

    fn run(&self, git: &mut Command) -> io::Result<Result<String, String>> {
        let mut input = tempfile::tempfile()?;
        input.write_all(&self.bytes)?;
        input.rewind()?;
        let output = git
            .stdin(input)
            .output()
            .map_err(files::at(Path::new("git")))?;
        crate::host::interrupt::check()?;
        Ok(output
            .status
            .success()
            .then(|| String::from_utf8_lossy(&output.stdout).into())
            .ok_or_else(|| String::from_utf8_lossy(&output.stderr).trim().into()))
    }
}
