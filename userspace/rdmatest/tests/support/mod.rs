// SPDX-License-Identifier: GPL-2.0-only

//! Runs the built command as a user would.

use std::path::Path;
use std::process::{Command, Output};

pub fn rdmatest(args: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_rdmatest"));
    command.args(args).env_remove("RDMATEST_COMMAND");
    command
}

/// Runs git in `dir` with no settings of the user's, and returns what it printed.
#[track_caller]
pub fn git(dir: &Path, args: &[&str]) -> String {
    let mut git = Command::new("git");
    git.env("GIT_CONFIG_GLOBAL", "/dev/null")
        .env_remove("GIT_DIR")
        .env_remove("GIT_INDEX_FILE");
    git.args([
        "-c",
        "user.name=rdmatest",
        "-c",
        "user.email=",
        "-c",
        "core.compression=0",
        "-c",
        "gc.auto=0",
    ]);
    Ran::from(git.args(args).current_dir(dir).output().unwrap())
        .exits(0)
        .stdout
        .trim_end()
        .into()
}

/// What a finished command left.
pub struct Ran {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl From<Output> for Ran {
    fn from(output: Output) -> Self {
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self {
            code: output.status.code(),
            stdout: text(output.stdout),
            stderr: text(output.stderr),
        }
    }
}

impl Ran {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "{}\n{}", self.stderr, self.stdout);
        self
    }
}

#[track_caller]
pub fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "no {part:?} in:\n{text}");
}
