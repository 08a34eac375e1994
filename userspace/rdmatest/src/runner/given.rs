// SPDX-License-Identifier: GPL-2.0-only

//! The scripts, folders and programs from which some suites take their cases.

use crate::host::cache::Key;
use crate::host::text;
use crate::model::catalogue::{self, Manifests, Needs};
use crate::model::config::Config;
use crate::model::target::Target;
use crate::protocol::Side;
use crate::protocol::program::{self, MAX_PROGRAMS, Program};
use anyhow::{Context, Result, ensure};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

/// The suite whose cases are the user's own programs.
const SCRIPTS: &str = "script";
/// A guest has its own of these, and sees the rest of the host's files.
const HIDDEN: [&str; 4] = ["/dev", "/proc", "/run", "/sys"];

#[derive(Clone, Debug, Default)]
pub struct Given {
    pub suite: String,
    pub path: PathBuf,
    /// The hash of a script, since a verdict that is kept holds only for that text.
    _content: String,
    /// The explorer's programs, as a guest reads them.
    pub(super) program: Option<String>,
    /// Those of the programs' tests.
    pub(super) needs: Needs,
    has_compat_program: bool,
}

impl Given {
    /// The suite that runs the explorer's programs.
    pub const PROGRAMS: &str = "explore";

    pub fn programs(path: &Path) -> Result<Self> {
        let read = || Self::parse(&text::read_user_file(path)?, path);
        read().with_context(|| format!("--program {}", path.display()))
    }

    pub fn parse(text: &str, path: &Path) -> Result<Self> {
        Self::drawn(&program::decode(text)?, path)
    }

    /// `programs`, which a command would read from `path`.
    pub fn drawn(programs: &[Program], path: &Path) -> Result<Self> {
        let count: usize = programs.iter().map(|own| usize::from(own.tries)).sum();
        ensure!(
            (1..=MAX_PROGRAMS).contains(&count),
            "expected 1 to {MAX_PROGRAMS} programs, got {count}"
        );
        let (tests, mut needs) = (catalogue::all()?, Needs::default());
        for Program { test, side, .. } in programs {
            let found = tests.iter().find(|own| own.name == *test);
            let found = found.with_context(|| format!("there is no test {test:?}"))?;
            ensure!(
                found.can_be_twisted() && found.sides.contains(side) && *side != Side::Kernel,
                "{test} cannot be twisted on the {side} side"
            );
            needs.add(&found.needs);
        }
        Ok(Self {
            suite: Self::PROGRAMS.into(),
            path: path.into(),
            program: Some(program::encode(&Vec::from_iter(
                programs.iter().flat_map(Program::runs),
            ))),
            needs,
            has_compat_program: programs.iter().any(|program| program.side == Side::Compat),
            ..Self::default()
        })
    }

    /// Why a kernel cannot run its programs.
    pub(super) fn lacks(&self, target: &Target, config: &Config) -> Option<String> {
        if self.has_compat_program && !(target.compat.is_some() && config.has("COMPAT")) {
            return Some("a program needs a compat process, which this kernel cannot run".into());
        }
        let missing = self
            .needs
            .config
            .iter()
            .find(|option| !config.has(option))?;
        Some(format!("this kernel has no CONFIG_{missing}"))
    }

    /// Its part of [`paths::GIVEN`](crate::protocol::paths::GIVEN).
    pub(super) fn for_guest(&self) -> Vec<u8> {
        let path = || [self.path.as_os_str().as_encoded_bytes(), b"\0"].concat();
        self.program.clone().map_or_else(path, String::into_bytes)
    }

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
                ..Self::default()
            })
        };
        check().with_context(|| format!("--script {}", path.display()))
    }

    /// The option that names it.
    pub(super) fn option(&self) -> [String; 2] {
        match self.suite.as_str() {
            SCRIPTS => ["--script".into(), self.path.display().to_string()],
            Self::PROGRAMS => ["--program".into(), self.path.display().to_string()],
            suite => ["--from".into(), format!("{suite}={}", self.path.display())],
        }
    }

    pub fn folder(suite: &str, path: &Path) -> Result<Self> {
        let check = || {
            let takes_one = Manifests::suite(suite)
                .is_some_and(|found| found.own_guest && found.adopted && suite != SCRIPTS);
            ensure!(takes_one, "no suite of that name takes a folder");
            let path = visible(path)?;
            ensure!(path.is_dir(), "that is no folder");
            Ok(Self {
                suite: suite.into(),
                path,
                ..Self::default()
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
    /// What is given for the suite of this test.
    pub(super) fn given_for(&self, test: &str) -> impl Iterator<Item = &Given> {
        let suite = crate::model::catalogue::suite_of(test);
        self.given.iter().filter(move |given| given.suite == suite)
    }
}
