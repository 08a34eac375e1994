// SPDX-License-Identifier: GPL-2.0-only

//! The kernels of an exploration, and one guest on either.

use super::Search;
use crate::host::files;
use crate::kernel::Workbench;
use crate::model::catalogue::Test;
use crate::model::known_issues::KnownIssues;
use crate::model::results::TestResult;
use crate::protocol::Side;
use crate::protocol::guide::Guide;
use crate::protocol::program::{self, Program, Script};
use crate::runner::{Given, Logs, Options, Runner, plan};
use anyhow::{Context, Result};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

/// A guest should run so long, or for this share of the whole time if that is more.
const GUEST_TIME: (Duration, u32) = (Duration::from_secs(6), 200);
/// It is given up after so many times that. A program can keep a driver busy for minutes.
const PATIENCE: u32 = 4;

/// What decides a guest's timing.
#[derive(Clone, Copy)]
pub(super) struct Luck {
    pub seed: u64,
    pub cpus: u8,
}

impl Luck {
    pub fn plus(self, more: u64) -> Self {
        Self {
            seed: self.seed.wrapping_add(more),
            ..self
        }
    }
}

/// How a guest runs its programs.
#[derive(Clone)]
pub(super) struct Way {
    pub luck: Luck,
    /// With none, it runs them as `run --program` does.
    pub guide: Option<Guide>,
    pub traces: bool,
}

pub(super) struct Bench<'a> {
    pub search: &'a Search<'a>,
    /// The one test that runs programs.
    pub carrier: Vec<Test>,
    /// Both have the same patches for known issues.
    pub tree: Workbench<'a>,
    pub base: Option<Workbench<'a>>,
    pub is_patched: bool,
}

pub(super) fn programs_of(scripts: &[Script]) -> Vec<Program> {
    scripts.iter().cloned().map(Program::Script).collect()
}

impl Bench<'_> {
    fn options(&self, programs: &[Program], file: &Path, luck: Luck) -> Result<Options> {
        Ok(Options {
            seed: Some(luck.seed),
            cpus: Some(luck.cpus),
            given: vec![Given::drawn(programs, file)?],
            ..self.search.runner.options.clone()
        })
    }

    pub fn usual_time(&self) -> Duration {
        GUEST_TIME.0.max(self.search.time / GUEST_TIME.1)
    }

    /// When to stop shrinking something that was found just now. With a base, someone is waiting for a verdict.
    pub fn end_of_shrinking(&self) -> Instant {
        let seconds = if self.base.is_some() { 20.0 } else { 90.0 };
        Instant::now()
            + Duration::from_secs_f64(seconds * self.search.target.slowdown(self.search.flavour))
    }

    /// No known issue excuses a failure here.
    pub fn boot(
        &self,
        tree: &Workbench<'_>,
        programs: &[Program],
        way: &Way,
        logs: &Logs,
    ) -> Result<TestResult> {
        let Search {
            runner,
            target,
            flavour,
            ..
        } = self.search;
        let options = Options {
            guide: way.guide.clone(),
            known: KnownIssues::default(),
            ..self.options(programs, "".as_ref(), way.luck)?
        };
        let runner = Runner {
            stacks: way.guide.is_none(),
            traces: way.traces,
            guest_time: Some(self.usual_time() * PATIENCE),
            quiet: true,
            ..Runner::new(runner.cache, runner.request, &options)
        };
        let cases = plan::cases(&self.carrier, target, *flavour, 1);
        let mut tested = runner.test_kernel(tree, &cases, logs.clone().fresh());
        tested.results.pop().context("no result")
    }

    /// The same on what the tree's answers are compared with: its base, or else a native process.
    pub fn boot_other(&self, programs: &[Program], way: &Way, logs: &Logs) -> Result<TestResult> {
        if let Some(base) = &self.base {
            return self.boot(base, programs, way, logs);
        }
        let native = |script: &Script| {
            Program::Script(Script {
                side: Side::Native,
                ..script.clone()
            })
        };
        let programs = Vec::from_iter(programs.iter().filter_map(Program::script).map(native));
        self.boot(&self.tree, &programs, way, logs)
    }

    /// Writes `programs` below a `title`. Returns the file, and the command that gave their `result`.
    pub fn save(
        &self,
        title: &str,
        programs: &[Program],
        luck: Luck,
        result: &TestResult,
        logs: &Logs,
    ) -> Result<(PathBuf, String)> {
        let Search {
            runner,
            selected_by,
            ..
        } = self.search;
        let file = logs.0.join("program");
        let text = format!(
            "# {}\n{}",
            title.replace(char::is_control, " "),
            program::encode(programs)
        );
        files::write_atomically(&file, text.as_bytes())?;
        let options = self.options(programs, &file, luck)?;
        let mut tree = selected_by.to_vec();
        tree.extend(
            (self.is_patched && !runner.request.options.fix_known_issues)
                .then(|| "--fix-known-issues".into()),
        );
        Ok((
            file,
            Runner::new(runner.cache, runner.request, &options).command_for(&tree, result),
        ))
    }
}
