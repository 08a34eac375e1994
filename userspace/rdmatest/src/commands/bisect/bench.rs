// SPDX-License-Identifier: GPL-2.0-only

//! Runs the tests or the reproducer on one tree, each time in a new guest.

use crate::bisect::{Mark, Wanted};
use crate::catalogue::{self, Test};
use crate::cli::{self, JudgeArgs, ManagerChoice};
use crate::commands::exec::{self, Ended, Ends, Program};
use crate::commands::tester::{Logs, Tester};
use crate::commands::workbench::{Request, Workbench};
use crate::host::{interrupt, text};
use crate::judge::{self, NoVerdict};
use crate::plan::{self, Case};
use crate::results::{CaseId, Status, TestResult};
use crate::source::Origin;
use anyhow::{Result, ensure};
use clap::ValueEnum;
use rdmatest_protocol::Side;
use std::cell::Cell;
use std::fs::File;
use std::time::Duration;

/// After this a reproducer counts as hung.
const COMMAND_LIMIT: Duration = Duration::from_secs(300);

/// The tests that `args` select. A reproducer has none.
pub(super) fn select(args: &JudgeArgs, request: &Request<'_>) -> Result<Vec<Test>> {
    if !args.command.is_empty() {
        return exec::only_kernel(request).map(|_| Vec::new());
    }
    ensure!(
        !args.selection.globs.is_empty(),
        "name the tests with a GLOB, or a reproducer after --"
    );
    let mut tests = catalogue::select_to_run(&args.selection.globs, &args.selection.exclude)?;
    tests.retain(|test| !(args.test.no_modules && test.needs_our_modules()));
    ensure!(
        !tests.is_empty(),
        "--no-modules leaves out all of the selected tests"
    );
    plan::for_kernels(&tests, &request.kernels(), 1)?;
    Ok(tests)
}

/// What holds for every commit.
pub(super) struct Bench<'a> {
    pub tester: Tester<'a>,
    pub args: &'a JudgeArgs,
    pub tests: &'a [Test],
    pub logs: Logs,
    /// So far. Each run has its own logs and, without `--seed`, its own seed.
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
    /// The results of the last run.
    pub results: Vec<TestResult>,
}

impl Bench<'_> {
    pub fn open(&self, origin: Origin) -> Result<Subject<'_>> {
        Ok(Subject {
            bench: self,
            workbench: self.tester.request.set_up_for(self.tester.cache, &origin)?,
            origin,
        })
    }
}

impl Subject<'_> {
    /// Runs until `mark` gives anything but good, or has given that `passes` times.
    pub fn judge(
        &self,
        chosen: &dyn Fn(&CaseId) -> bool,
        passes: u32,
        mut mark: impl FnMut(&[TestResult]) -> Result<Mark>,
    ) -> Result<Verdict> {
        let mut verdict = Verdict {
            mark: Mark::Good,
            runs: 0,
            results: Vec::new(),
        };
        while verdict.mark == Mark::Good && verdict.runs < passes {
            let results = self.run(chosen)?;
            verdict = Verdict {
                mark: mark(&results)?,
                runs: verdict.runs + 1,
                results,
            };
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
        self.judge(&chosen, passes, |results| wanted.mark(results))
    }

    /// Runs the `chosen` cases once.
    pub fn run(&self, chosen: &dyn Fn(&CaseId) -> bool) -> Result<Vec<TestResult>> {
        let Bench {
            tester,
            args,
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
        let tester = Tester {
            seed: args.test.seed.unwrap_or(tester.seed + u64::from(number)),
            ..*tester
        };
        let results = if args.command.is_empty() {
            let mut plans: Vec<Vec<Case<'_>>> =
                plan::for_kernels(tests, &tester.request.kernels(), 1)?;
            plans
                .iter_mut()
                .for_each(|cases| cases.retain(|case| chosen(&case.id())));
            plans.retain(|cases| !cases.is_empty());
            ensure!(
                !plans.is_empty(),
                "the failing test is not among the selected ones"
            );
            tester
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
        let Bench { tester, args, .. } = self.bench;
        let ((target, flavour), logs) = (exec::only_kernel(tester.request)?, logs.fresh()?);
        let (scale, log, printed) = (
            args.test.timeout_scale,
            logs.join("guest-1.log"),
            logs.join("output.log"),
        );
        let program = Program {
            arguments: &args.command,
            fabric: &args.fabric,
            kernel: &args.kernel,
            scale,
            limit: COMMAND_LIMIT.mul_f64(scale * flavour.slowdown()),
        };
        let ran = program.run(
            &self.workbench.builder(target, flavour, &logs),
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
            Err(NoVerdict {
                signature, message, ..
            }) => (Status::Error, (signature, message)),
        };

        let manager = args
            .fabric
            .sm
            .to_possible_value()
            .filter(|_| args.fabric.sm != ManagerChoice::Builtin)
            .map(|value| format!("--sm={}", value.get_name()));
        let options = tester
            .kernel_options(&self.origin.options(), target.name, flavour)
            .into_iter()
            .chain([format!("--adapters={}", args.fabric.adapters)])
            .chain(manager);
        let command = args
            .command
            .iter()
            .map(|word| word.to_string_lossy().into_owned());
        let rerun = text::shell_command(
            [cli::program(), "exec".into()]
                .into_iter()
                .chain(options)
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
