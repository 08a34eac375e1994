// SPDX-License-Identifier: GPL-2.0-only

//! Runs the tests or the reproducer on one tree, each time in a new guest.

use super::{Mark, Options, Seeds, Wanted};
use crate::host::{interrupt, text};
use crate::kernel::source::Origin;
use crate::kernel::{Request, Workbench};
use crate::model::catalogue::Test;
use crate::model::results::{CaseId, Status, TestResult};
use crate::protocol::Side;
use crate::protocol::session::Manager;
use crate::runner::judge;
use crate::runner::plan::{self, Case};
use crate::runner::{Logs, Runner};
use crate::workflow::exec::{self, Ended, Ends, Program};
use anyhow::{Result, ensure};
use std::cell::Cell;
use std::fs::File;
use std::time::Duration;

/// After this a reproducer counts as hung.
const COMMAND_LIMIT: Duration = Duration::from_secs(300);

/// The tests that `options` select. A reproducer has none. `request` gets the kernel that they need.
pub(super) fn select(options: &Options, request: &mut Request) -> Result<Vec<Test>> {
    if !options.command.is_empty() {
        request
            .targets
            .iter_mut()
            .for_each(|target| target.is_full = true);
        return exec::only_kernel(request).map(|_| Vec::new());
    }
    ensure!(
        !options.selection.globs.is_empty(),
        "name the tests with a GLOB, or a reproducer after --"
    );
    let mut tests = options.selection.to_run()?;
    tests.retain(|test| !(options.runner.no_modules && test.needs_our_modules()));
    ensure!(
        !tests.is_empty(),
        "--no-modules leaves out all of the selected tests"
    );
    request.provide_for(&tests);
    plan::for_kernels(&tests, &request.kernels(), 1)?;
    Ok(tests)
}

/// What holds for every commit.
pub(super) struct Bench<'a> {
    pub runner: Runner<'a>,
    pub options: &'a Options,
    pub tests: &'a [Test],
    pub logs: Logs,
    /// So far. Each run has its own logs and its own timing. Without `--seed`, it draws its own values too.
    pub runs: Cell<u32>,
}

/// One tree on the bench.
pub(super) struct Subject<'a> {
    bench: &'a Bench<'a>,
    origin: Origin,
    pub workbench: Workbench<'a>,
}

/// How a series of runs ended.
pub(super) struct Verdict {
    pub mark: Mark,
    pub runs: u32,
    /// Those of them that had new seeds.
    pub fresh_runs: u32,
    /// Of the last run, as are the `results`.
    pub seeds: Seeds,
    pub results: Vec<TestResult>,
}

impl Bench<'_> {
    pub fn open(&self, origin: Origin) -> Result<Subject<'_>> {
        Ok(Subject {
            bench: self,
            workbench: Workbench::set_up(self.runner.cache, self.runner.request, &origin)?,
            origin,
        })
    }

    /// Seeds that no run has had.
    fn fresh_seeds(&self) -> Seeds {
        let number = self.runs.get().into();
        match self.options.runner.seed {
            Some(seed) => Seeds {
                seed,
                variation: number,
            },
            None => Seeds {
                seed: self.runner.seed + number,
                variation: 0,
            },
        }
    }
}

impl Subject<'_> {
    /// Runs until `mark` gives anything but good, or has given that `passes` times.
    ///
    /// The first run has the seeds that the failure was `shown_by`. A pass of that one does not
    /// count, since another kernel has another timing.
    pub fn judge(
        &self,
        chosen: &dyn Fn(&CaseId) -> bool,
        mut shown_by: Option<Seeds>,
        passes: u32,
        mut mark: impl FnMut(&[TestResult]) -> Result<Mark>,
    ) -> Result<Verdict> {
        let mut verdict = Verdict {
            mark: Mark::Good,
            runs: 0,
            fresh_runs: 0,
            seeds: Seeds::default(),
            results: Vec::new(),
        };
        while verdict.mark == Mark::Good && verdict.fresh_runs < passes {
            verdict.runs += 1;
            verdict.fresh_runs += u32::from(shown_by.is_none());
            verdict.seeds = shown_by.take().unwrap_or_else(|| self.bench.fresh_seeds());
            verdict.results = self.run_with(verdict.seeds, chosen)?;
            verdict.mark = mark(&verdict.results)?;
        }
        Ok(verdict)
    }

    /// [`Subject::judge`] for one failure, whose test runs `alone` or with the others of its kernel.
    pub fn look_for(&self, wanted: &Wanted, alone: bool, passes: u32) -> Result<Verdict> {
        let Wanted { case, .. } = wanted;
        let chosen = |other: &CaseId| {
            other == case
                || !alone && (&other.target, other.flavour) == (&case.target, case.flavour)
        };
        self.judge(&chosen, wanted.shown_by, passes, |results| {
            wanted.mark(results)
        })
    }

    /// Runs the `chosen` cases once.
    pub fn run(&self, chosen: &dyn Fn(&CaseId) -> bool) -> Result<Vec<TestResult>> {
        self.run_with(self.bench.fresh_seeds(), chosen)
    }

    fn run_with(&self, seeds: Seeds, chosen: &dyn Fn(&CaseId) -> bool) -> Result<Vec<TestResult>> {
        let Bench {
            runner,
            options,
            tests,
            logs,
            runs,
        } = self.bench;
        let number = runs.replace(runs.get() + 1);
        let commit = self
            .workbench
            .source
            .description
            .commit
            .as_deref()
            .unwrap_or("tree");
        let logs = logs.below(format_args!("{commit:.12}/run-{}", number + 1));
        let runner = Runner {
            seed: seeds.seed,
            variation: seeds.variation,
            ..*runner
        };
        let results = if options.command.is_empty() {
            let mut plans: Vec<Vec<Case<'_>>> =
                plan::for_kernels(tests, &runner.request.kernels(), 1)?;
            plans
                .iter_mut()
                .for_each(|cases| cases.retain(|case| chosen(&case.id())));
            plans.retain(|cases| !cases.is_empty());
            ensure!(
                !plans.is_empty(),
                "the failing test is not among the selected ones"
            );
            runner
                .test_supplied(
                    &self.workbench,
                    &self.origin.options(),
                    &plans,
                    &logs,
                    &|_| {},
                )
                .results
                .results
        } else {
            vec![self.reproduce(logs)?]
        };
        interrupt::check()?;
        Ok(results)
    }

    fn reproduce(&self, logs: Logs) -> Result<TestResult> {
        let Bench {
            runner, options, ..
        } = self.bench;
        let (target, flavour) = exec::only_kernel(runner.request)?;
        let logs = logs.fresh()?;
        let scale = options.runner.timeout_scale;
        let log = logs.join("guest-1.log");
        let printed = logs.join("output.log");
        let program = Program {
            arguments: &options.command,
            fabric: options.fabric,
            kernel: &options.kernel,
            machine: &exec::Machine {
                cpus: options.runner.cpus.unwrap_or(1),
                memory: None,
                writable: Vec::new(),
            },
            scale,
            limit: COMMAND_LIMIT.mul_f64(scale * target.slowdown(flavour)),
        };
        let ran = program.run(
            self.bench.runner.cache,
            &self.workbench.builder(target, flavour, &logs),
            (target, flavour),
            Ends::Log(File::create(&printed)?),
            &log,
        );
        let judged = ran.and_then(|(trace, ended)| {
            judge::reproducer(
                &trace,
                if let Ended::Exit(code) = ended {
                    Some(code)
                } else {
                    None
                },
            )
        });
        let (status, (signature, message)) = match judged {
            Ok(None) => (Status::Pass, Default::default()),
            Ok(Some((signature, message))) => (
                Status::Fail,
                (
                    signature,
                    format!("{message}\nIts output is in {}", printed.display()),
                ),
            ),
            Err(why) => (Status::Error, (why.obstacle.to_string(), why.message)),
        };

        let manager = Some(options.fabric.manager)
            .filter(|&manager| manager != Manager::BuiltIn)
            .map(|manager| format!("--sm={}", exec::manager_name(manager)));
        let words = runner
            .kernel_options(&self.origin.options(), target.name, flavour)
            .into_iter()
            .chain([format!("--adapters={}", options.fabric.adapters)])
            .chain(manager);
        let command = options
            .command
            .iter()
            .map(|word| word.to_string_lossy().into_owned());
        let rerun = text::shell_command(
            [crate::host::process::own_name(), "exec".into()]
                .into_iter()
                .chain(words)
                .chain(["--".into()])
                .chain(command),
        );
        let case = CaseId {
            flavour,
            target: target.name.into(),
            name: "command".into(),
            side: Side::Native,
        };
        Ok(TestResult {
            log: Some(log),
            rerun: Some(rerun),
            ..TestResult::of(case, status, &signature, &message)
        })
    }
}
