// SPDX-License-Identifier: GPL-2.0-only

//! The scripts, folders and programs from which some suites take their cases.

mod c_program;
mod own_tests;

use crate::host::cache::Key;
use crate::host::text;
use crate::model::catalogue::{self, Manifests, Needs, Selection, Test};
use crate::model::config::Config;
use crate::model::target::Target;
use crate::protocol::Side;
use crate::protocol::program::{self, MAX_PROGRAMS, Program, Script, Twisted};
use crate::protocol::session::SHOWN;
use anyhow::{Context, Result, ensure};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

/// The suite whose cases are the user's own programs.
const SCRIPTS: &str = "script";
/// The suite that runs one of those for a time, and heeds only the kernel.
const REPRODUCER: &str = "reproducer";
/// A guest has its own of these, but for [`SHOWN`], and sees the rest of the host's files.
const HIDDEN: [&str; 4] = ["/dev", "/proc", "/run", "/sys"];

#[derive(Clone, Debug, Default)]
pub struct Given {
    pub suite: String,
    pub path: PathBuf,
    /// What a guest runs in its place.
    built: Option<PathBuf>,
    /// For a file of `--tests`, the name of its test and that option's folder.
    own: Option<(String, PathBuf)>,
    /// The hash of a script, since a verdict that is kept holds only for that text.
    _content: String,
    /// The explorer's programs, as a guest reads them.
    pub(super) program: Option<String>,
    /// Those of the programs' tests.
    pub(super) needs: Needs,
    /// A script does not say which modules it needs, so it gets those of all tests, as far as the kernel has them.
    pub(super) optional_modules: Vec<String>,
    has_compat_program: bool,
    has_pause: bool,
}

impl Given {
    /// The suite that runs the explorer's programs.
    pub const PROGRAMS: &str = "explore";

    /// The one test of that suite.
    pub fn carrier() -> Result<Vec<Test>> {
        Selection {
            globs: vec![format!("{}.*", Self::PROGRAMS)],
            ..Selection::default()
        }
        .matching()
    }

    pub fn programs(path: &Path) -> Result<Self> {
        let read = || Self::parse(&text::read_user_file(path)?, path);
        read().with_context(|| format!("--program {}", path.display()))
    }

    pub fn parse(text: &str, path: &Path) -> Result<Self> {
        Self::drawn(&program::decode(text)?, path)
    }

    /// `programs`, which a command would read from `path`.
    pub fn drawn(programs: &[Program], path: &Path) -> Result<Self> {
        let mut runs = Vec::new();
        let (tests, mut needs) = (catalogue::all()?, Needs::default());
        for program in programs {
            let Program::Twisted(twisted) = program else {
                runs.push(program.clone());
                continue;
            };
            let Twisted { test, side, .. } = twisted;
            let found = tests.iter().find(|own| own.name == *test);
            let found = found.with_context(|| format!("there is no test {test:?}"))?;
            ensure!(
                found.can_be_twisted() && found.sides.contains(side) && *side != Side::Kernel,
                "{test} cannot be twisted on the {side} side"
            );
            needs.add(&found.needs);
            runs.extend(twisted.runs().map(Program::Twisted));
        }
        ensure!(
            (1..=MAX_PROGRAMS).contains(&runs.len()),
            "expected 1 to {MAX_PROGRAMS} programs, got {}",
            runs.len()
        );
        ensure!(
            programs
                .iter()
                .all(|program| program.side() != Side::Kernel),
            "a world is `native` or `compat`"
        );
        let mut optional_modules = Vec::new();
        if programs.iter().any(|program| program.script().is_some()) {
            let seeds = tests
                .iter()
                .filter(|test| test.can_be_twisted() && !test.sides.contains(&Side::Kernel));
            optional_modules.extend(seeds.flat_map(|test| test.needs.modules.clone()));
        }
        Ok(Self {
            suite: Self::PROGRAMS.into(),
            path: path.into(),
            program: Some(program::encode(&runs)),
            needs,
            optional_modules,
            has_pause: programs
                .iter()
                .filter_map(Program::script)
                .any(Script::has_pause),
            has_compat_program: programs
                .iter()
                .any(|program| program.side() == Side::Compat),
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
        let path = || [self.seen_by_guest().as_os_str().as_encoded_bytes(), b"\0"].concat();
        self.program.clone().map_or_else(path, String::into_bytes)
    }

    /// The file or folder that a guest opens.
    fn seen_by_guest(&self) -> &Path {
        self.built.as_ref().unwrap_or(&self.path)
    }

    /// What a guest in a sandbox must be able to read. A test may have its data beside it.
    pub(super) fn shared(&self) -> impl Iterator<Item = PathBuf> {
        let folder = self.own.as_ref().and(self.path.parent());
        [self.seen_by_guest()]
            .into_iter()
            .chain(folder)
            .map(Into::into)
    }

    /// The file of `--script`. It is a reproducer if it is a C program, or `has_duration`.
    pub fn script(path: &Path, has_duration: bool) -> Result<Self> {
        let check = || {
            let given = Self::runnable(path, SCRIPTS)?;
            let is_reproducer = has_duration || given.built.is_some();
            let suite = if is_reproducer { REPRODUCER } else { SCRIPTS };
            anyhow::Ok(Self {
                suite: suite.into(),
                ..given
            })
        };
        check().with_context(|| format!("--script {}", path.display()))
    }

    fn runnable(path: &Path, suite: &str) -> Result<Self> {
        let path = visible(path)?;
        let file = path.metadata()?;
        ensure!(file.is_file(), "that is no executable file");
        let content = std::fs::read(&path)?;
        let built = if c_program::is_c(&path, &content) {
            Some(c_program::compile(&path)?)
        } else if file.permissions().mode() & 0o111 != 0 {
            None
        } else {
            ensure!(
                content.starts_with(b"\x7fELF"),
                "that is no executable file"
            );
            Some(c_program::runnable_copy(&path, &content)?)
        };
        Ok(Self {
            suite: suite.into(),
            path,
            built: built.as_deref().map(visible).transpose()?,
            _content: Key::default().with(content).to_string(),
            ..Self::default()
        })
    }

    /// Whether a file would be compiled.
    pub fn is_c(path: &Path, content: &[u8]) -> bool {
        c_program::is_c(path, content)
    }

    pub fn is_reproducer(&self) -> bool {
        self.suite == REPRODUCER
    }

    pub fn is_own_test(&self) -> bool {
        self.own.is_some()
    }

    /// The option that names it.
    pub(super) fn option(&self) -> [String; 2] {
        if let Some((_, folder)) = &self.own {
            return ["--tests".into(), folder.display().to_string()];
        }
        match self.suite.as_str() {
            SCRIPTS | REPRODUCER => ["--script".into(), self.path.display().to_string()],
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
    let is_in = |folder: &&&str| path.starts_with(folder);
    let hidden = HIDDEN
        .iter()
        .find(is_in)
        .filter(|_| !SHOWN.iter().any(|folder| is_in(&folder)));
    hidden.map_or(Ok(path), |folder| {
        anyhow::bail!("a guest does not see the host's {folder}")
    })
}

impl super::Options {
    pub(super) fn has_scripts(&self) -> bool {
        self.given
            .iter()
            .any(|given| !given.optional_modules.is_empty())
    }

    /// Whether the kernel should have the explorer's hook. One that `counts_lines` gets it only for a pause.
    pub(super) fn wants_hook(&self, counts_lines: bool) -> bool {
        let has_pause = self.given.iter().any(|given| given.has_pause);
        !self.no_modules
            && (has_pause || !counts_lines && (self.has_scripts() || self.guide.is_some()))
    }

    /// What is given for this test.
    pub(super) fn given_for(&self, test: &str) -> impl Iterator<Item = &Given> {
        self.given.iter().filter(move |given| match &given.own {
            Some((name, _)) => name == test,
            None => given.suite == catalogue::suite_of(test) && !Test::is_own(test),
        })
    }
}
