// SPDX-License-Identifier: GPL-2.0-only

//! Runs cases in guests side by side, and starts a new guest whenever one is retired.

use super::Run;
use crate::cli;
use crate::host::interrupt;
use crate::host::progress::Step;
use crate::judge::{self, NoVerdict};
use crate::plan::{self, Case};
use crate::results::{Status, TestResult};
use crate::vm::Launcher;
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

pub(super) struct Guests<'a> {
    run: &'a Run<'a>,
    launcher: &'a Launcher<'a>,
    logs: &'a Path,
    scale: f64,
    step: Step,
    started: AtomicUsize,
    finished: AtomicUsize,
    total: usize,
}

impl<'a> Guests<'a> {
    /// Returns a result for each of `cases`.
    pub fn run(
        run: &'a Run<'a>,
        launcher: &'a Launcher<'a>,
        logs: &'a Path,
        scale: f64,
        cases: &[Case<'_>],
    ) -> Vec<TestResult> {
        let step = Step::start(format_args!(
            "running {} tests on {} {}",
            cases.len(),
            cases[0].target.name,
            cases[0].flavour
        ));
        let guests = &Self {
            run,
            launcher,
            logs,
            scale,
            step,
            started: 0.into(),
            finished: 0.into(),
            total: cases.len(),
        };
        std::thread::scope(|scope| {
            let hands = plan::deal(cases, cli::or_cpus(run.args.guests)).into_iter();
            let threads: Vec<_> = hands
                .map(|hand| scope.spawn(move || guests.play(&hand)))
                .collect();
            threads
                .into_iter()
                .flat_map(|thread| thread.join().expect("a guest's thread panicked"))
                .collect()
        })
    }

    /// Every guest settles at least one case or all of them, so this ends, and retries nothing.
    fn play(&self, hand: &[Case<'_>]) -> Vec<TestResult> {
        let mut results = Vec::new();
        while results.len() < hand.len() {
            let log = self.logs.join(format!(
                "guest-{}.log",
                self.started.fetch_add(1, Relaxed) + 1
            ));
            let first = results.len();
            if let Err(why) = self.one_guest(&hand[first..], &log, &mut results) {
                results.extend(hand[first..].iter().map(|case| why.result(case)));
                // Once is enough for the boot's report.
                results[first + 1..]
                    .iter_mut()
                    .for_each(|result| result.report.clear());
            }
            let log = log.exists().then_some(log);
            results[first..]
                .iter_mut()
                .for_each(|result| result.log.clone_from(&log));
        }
        results
    }

    /// An error means that no case was run.
    fn one_guest(
        &self,
        cases: &[Case<'_>],
        log: &Path,
        results: &mut Vec<TestResult>,
    ) -> Result<(), NoVerdict> {
        interrupt::check()?;
        let modules: Vec<&String> = cases.iter().flat_map(|case| &case.test.modules).collect();
        let jobs = cases
            .iter()
            .map(|case| case.job(self.run.seed, self.scale))
            .collect();
        let shipped: Vec<&str> = cases
            .iter()
            .flat_map(|case| case.test.declared.ships)
            .copied()
            .collect();
        let mut guest = self.launcher.start(&modules, &shipped, jobs, log)?;
        judge::boot(&guest.watch_boot(self.launcher.boot_limit))?;

        for case in cases {
            self.step.update(&format!(
                "{}/{} {}",
                self.finished.load(Relaxed),
                self.total,
                case.test.name
            ));
            let (result, fit) = judge::case(
                case,
                guest.watch_job(case.time_limit(self.scale)),
                self.run.known,
            );
            self.finished.fetch_add(1, Relaxed);
            if matches!(result.status, Status::Fail | Status::Error) {
                self.step.note(format_args!(
                    "{}: {} ({}): {}",
                    result.status.name(),
                    result.name,
                    result.side,
                    result.signature
                ));
            }
            results.push(result);
            if !fit {
                break;
            }
        }
        Ok(())
    }
}
