// SPDX-License-Identifier: GPL-2.0-only

//! Questions to the user's repository. None of them writes to it.

use crate::host::process;
use crate::model::subject::Commit;
use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;

const SHALLOW: &str = "a shallow clone; `git fetch --unshallow` gets the rest of its history";

#[derive(Clone, Debug)]
pub struct Repository {
    pub top: PathBuf,
}

impl Repository {
    /// The repository whose work tree starts at `top`.
    pub fn open(top: &Path) -> io::Result<Self> {
        if !top.join(".git").exists() {
            return Err(io::Error::other(format!(
                "{} is not the top of a git repository",
                top.display()
            )));
        }
        Ok(Self { top: top.into() })
    }

    pub(super) fn command(&self) -> Command {
        let mut git = Command::new("git");
        // A hook's variables would name another repository, and `status` would rewrite the index.
        for variable in [
            "GIT_DIR",
            "GIT_WORK_TREE",
            "GIT_INDEX_FILE",
            "GIT_COMMON_DIR",
            "GIT_OBJECT_DIRECTORY",
        ] {
            git.env_remove(variable);
        }
        git.arg("--no-optional-locks").arg("-C").arg(&self.top);
        git
    }

    pub(super) fn ask(&self, args: &[&str]) -> io::Result<String> {
        process::output(self.command().args(args))
    }

    fn list(&self, args: &[&str]) -> io::Result<Vec<String>> {
        let first_word = |line: &str| line.split(' ').next().map(String::from);
        Ok(self.ask(args)?.lines().filter_map(first_word).collect())
    }

    /// The id of the commit that `revision` names.
    pub fn resolve(&self, revision: &str) -> io::Result<String> {
        // A repository that git refuses to read must not pass for a misspelt revision.
        self.ask(&["rev-parse", "--git-dir"])?;
        let verify = |name: &str| {
            self.ask(&["rev-parse", "--verify", "--quiet", "--end-of-options", name])
                .ok()
        };
        // Two steps, since `:/text` would take the suffix for a part of its text.
        let id = verify(revision).and_then(|object| verify(&format!("{object}^{{commit}}")));
        id.filter(|id| id.chars().all(|c| c.is_ascii_hexdigit()))
            .ok_or_else(|| {
                io::Error::other(format!(
                    "{revision:?} is no commit of {}{}",
                    self.top.display(),
                    if self.is_shallow() {
                        format!(", which is {SHALLOW}")
                    } else {
                        String::new()
                    }
                ))
            })
    }

    fn is_shallow(&self) -> bool {
        self.ask(&["rev-parse", "--is-shallow-repository"])
            .is_ok_and(|said| said == "true")
    }

    /// Refuses a history that is cut off between two commits. The commit at the cut would be
    /// blamed for all that came before it.
    pub fn expect_whole_history(&self, base: &str, tip: &str) -> io::Result<()> {
        let roots = ["rev-list", "--max-parents=0", tip, "--not", base, "--"];
        if self.is_shallow() && !self.list(&roots)?.is_empty() {
            return Err(io::Error::other(format!(
                "commits between {base:.12} and {tip:.12} are missing from {SHALLOW}"
            )));
        }
        Ok(())
    }

    pub fn describe(&self, id: &str) -> io::Result<Commit> {
        let subject = self.ask(&[
            "log",
            "-1",
            "--no-show-signature",
            "--encoding=UTF-8",
            "--format=%s",
            id,
            "--",
        ])?;
        Ok(Commit {
            id: id.into(),
            subject,
        })
    }

    /// The commits after `base` up to `tip`, oldest first.
    pub fn line(&self, base: &str, tip: &str) -> io::Result<Vec<String>> {
        let range = format!("{base}..{tip}");
        if !self.is_ancestor(base, tip)?
            || !self
                .list(&["rev-list", "--merges", &range, "--"])?
                .is_empty()
        {
            return Err(io::Error::other(
                "a range must be one line of commits, with no merge",
            ));
        }
        self.ancestry(tip, &[base])
    }

    /// What a commit changes, without its message. Unlike `git show`, this follows none of the user's settings.
    pub fn diff(&self, id: &str) -> io::Result<Vec<u8>> {
        let options = [
            "diff-tree",
            "--patch",
            "--binary",
            "--no-commit-id",
            id,
            "--",
        ];
        process::output_bytes(self.command().args(options))
    }

    /// The address of a commit's author.
    pub fn author(&self, id: &str) -> io::Result<String> {
        self.ask(&["log", "-1", "--no-show-signature", "--format=%ae", id, "--"])
    }

    /// The user's name and address, if git has both.
    pub fn user() -> Option<String> {
        let ask = |key| {
            process::output(Command::new("git").args(["config", key]))
                .ok()
                .filter(|value| !value.is_empty())
        };
        Some(format!("{} <{}>", ask("user.name")?, ask("user.email")?))
    }

    /// Whether tracked files differ from HEAD.
    pub fn is_dirty(&self) -> io::Result<bool> {
        Ok(!self
            .ask(&["status", "--porcelain", "--untracked-files=no"])?
            .is_empty())
    }

    pub fn parents(&self, id: &str) -> io::Result<Vec<String>> {
        self.list(&["rev-parse", &format!("{id}^@")])
    }

    /// A commit counts as its own ancestor.
    pub fn is_ancestor(&self, older: &str, newer: &str) -> io::Result<bool> {
        Ok(self
            .list(&["rev-list", "-1", older, "--not", newer, "--"])?
            .is_empty())
    }

    /// An error if the two share no history.
    pub fn merge_bases(&self, a: &str, b: &str) -> io::Result<Vec<String>> {
        self.list(&["merge-base", "--all", a, b])
    }

    /// `tip` and those of its ancestors that none of `bases` has, parents first.
    pub fn ancestry(&self, tip: &str, bases: &[&str]) -> io::Result<Vec<String>> {
        self.list(
            &[
                &["rev-list", "--topo-order", "--reverse", tip, "--not"],
                bases,
                &["--"],
            ]
            .concat(),
        )
    }

    /// The same commits. Those that halve the set best come first.
    pub fn by_halving(&self, tip: &str, bases: &[&str]) -> io::Result<Vec<String>> {
        self.list(&[&["rev-list", "--bisect-all", tip, "--not"], bases, &["--"]].concat())
    }
}
