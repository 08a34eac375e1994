// SPDX-License-Identifier: GPL-2.0-only

//! One run of a build tool. If the tree is not trusted, there is no way to run it outside the sandbox.

use crate::host::process;
use crate::host::progress::Step;
use crate::host::sandbox::{Access, Sandbox, keep_plain_files};
use std::ffi::OsStr;
use std::io;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

pub struct Tool<'a> {
    command: Command,
    sandbox: Option<&'a Sandbox>,
    access: Access,
}

impl<'a> Tool<'a> {
    pub(super) fn new(command: Command, sandbox: Option<&'a Sandbox>) -> Self {
        Self {
            command,
            sandbox,
            access: Access::default(),
        }
    }

    pub fn arg(mut self, argument: impl AsRef<OsStr>) -> Self {
        self.command.arg(argument);
        self
    }

    pub fn args<S: AsRef<OsStr>>(mut self, arguments: impl IntoIterator<Item = S>) -> Self {
        self.command.args(arguments);
        self
    }

    pub fn envs<'b>(mut self, variables: impl IntoIterator<Item = (&'b str, &'b str)>) -> Self {
        self.command.envs(variables);
        self
    }

    /// Lets it read a file or a folder.
    pub fn reading(mut self, path: &Path) -> Self {
        self.access.read.push(path.into());
        self
    }

    /// Starts it in `dir`, which is where it may write.
    pub fn working_in(mut self, dir: &Path) -> Self {
        self.command.current_dir(dir);
        self.access.write.push(dir.into());
        self
    }

    /// The command, for a person to run.
    pub fn describe(&self) -> &Command {
        &self.command
    }

    /// As [`process::run_logged`].
    pub fn run_logged(self, step: &Step, log: &Path) -> io::Result<()> {
        self.run(|command| process::run_logged(command, step, log))
    }

    /// What it has printed on both streams, if it succeeds.
    pub fn collect(self) -> io::Result<Output> {
        let program = PathBuf::from(self.command.get_program());
        process::expect_success(&program, self.run(process::collect)?)
    }

    /// What it has printed on standard output, if it succeeds.
    pub fn output(self) -> io::Result<String> {
        Ok(String::from_utf8_lossy(&self.collect()?.stdout)
            .trim_end()
            .into())
    }

    fn run<T>(mut self, run: impl FnOnce(Command) -> io::Result<T>) -> io::Result<T> {
        let Some(sandbox) = self.sandbox else {
            return run(self.command);
        };
        sandbox.confine(&mut self.command, &self.access)?;
        let ran = run(self.command);
        for dir in &self.access.write {
            if let Err(error) = keep_plain_files(dir) {
                // Nobody must use a folder that may still have links.
                let _ = crate::host::files::remove(dir);
                return Err(error);
            }
        }
        ran
    }
}
