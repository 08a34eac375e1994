// SPDX-License-Identifier: GPL-2.0-only

//! Runs cases in guests side by side, and starts a new guest whenever one is retired.

use super::Tester;
use crate::cli;
use crate::host::interrupt;
use crate::host::progress::{self, Step};
use crate::judge::{self, NoVerdict};
use crate::plan::{self, Case, Pace};
use crate::results::{Status, TestResult};
use crate::vm::{Boot, Launcher};
use std::path::Path;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

pub(super) struct Guests<'a> {
    tester: &'a Tester<'a>,
    launcher: &'a Launcher<'a>,
    logs: &'a Path,
    /// The folder for what each guest sends for `--coverage`.
    dumps: Option<&'a Path>,
    pace: Pace,
    step: Step,
    started: AtomicUsize,
    finished: AtomicUsize,
    stopped: AtomicBool,
    total: usize,
}

impl<'a> Guests<'a> {
    pub fn new(
        tester: &'a Tester<'a>,
        launcher: &'a Launcher<'a>,
        logs: &'a Path,
        dumps: Option<&'a Path>,
        pace: Pace,
        cases: &[Case<'_>],
    ) -> Self {
        let step = Step::start(format_args!(
            "running {} on {} {}",
            crate::host::text::counted(cases.len(), "test"),
            cases[0].target.name,
            cases[0].flavour
        ));
        Self {
            tester,
            launcher,
            logs,
            dumps,
            pace,
            step,
            started: 0.into(),
            finished: 0.into(),
            stopped: false.into(),
            total: cases.len(),
        }
    }

    pub fn run(&self, cases: &[Case<'_>]) -> Vec<TestResult> {
        let deal = if self.tester.stop_at_failure {
            plan::deal_in_order
        } else {
            plan::deal
        };
        let mut hands = deal(cases, cli::or_cpus(self.tester.args.guests));
        // A guest that a known issue ends sends no counts, so it must not have run anything else.
        for hand in hands.iter_mut().filter(|_| self.dumps.is_some()) {
            hand.sort_by_key(|case| !self.tester.known.lists(&case.test.name));
        }
        std::thread::scope(|scope| {
            let threads: Vec<_> = hands
                .into_iter()
                .map(|hand| scope.spawn(move || self.play(&hand)))
                .collect();
            threads
                .into_iter()
                .flat_map(|thread| thread.join().expect("a guest's thread panicked"))
                .collect()
        })
    }

    fn cpus(&self, case: &Case<'_>) -> u8 {
        let wanted = self.tester.args.cpus.unwrap_or(case.test.declared.cpus);
        if self.launcher.payload.kernel.config.has("SMP") {
            wanted
        } else {
            1
        }
    }

    /// Every guest settles at least one case or all of them, so this ends, and retries nothing.
    fn play(&self, hand: &[Case<'_>]) -> Vec<TestResult> {
        let mut results = Vec::new();
        while results.len() < hand.len() && !self.stopped.load(Relaxed) {
            let name = format!("guest-{}", self.started.fetch_add(1, Relaxed) + 1);
            let (log, first) = (self.logs.join(format!("{name}.log")), results.len());
            let cpus = self.cpus(&hand[first]);
            let alike = hand[first..]
                .iter()
                .take_while(|case| self.cpus(case) == cpus)
                .count();
            let boot = Boot {
                cpus,
                coverage: self.dumps.map(|dir| dir.join(name)),
                ..self.launcher.boot.clone()
            };
            if let Err(why) = self.one_guest(&boot, &hand[first..first + alike], &log, &mut results)
            {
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
        boot: &Boot<'_>,
        cases: &[Case<'_>],
        log: &Path,
        results: &mut Vec<TestResult>,
    ) -> Result<(), NoVerdict> {
        interrupt::check()?;
        let modules: Vec<&String> = cases.iter().flat_map(|case| &case.test.modules).collect();
        let jobs = cases
            .iter()
            .map(|case| case.job(self.tester.seed, self.pace))
            .collect();
        let shipped: Vec<&str> = cases
            .iter()
            .flat_map(|case| &case.test.ships)
            .copied()
            .collect();
        let mut guest = self
            .launcher
            .start_as(boot, &modules, &shipped, jobs, log)?;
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
                guest.watch_job(case.time_limit(self.pace)),
                self.tester.known,
            );
            self.finished.fetch_add(1, Relaxed);
            if matches!(result.status, Status::Fail | Status::Error) {
                progress::note(format_args!(
                    "{}: {} ({}): {}",
                    result.status.name(),
                    result.name,
                    result.side,
                    result.signature
                ));
            }
            self.stopped.fetch_or(
                self.tester.stop_at_failure && result.status == Status::Fail,
                Relaxed,
            );
            results.push(result);
            if !fit || self.stopped.load(Relaxed) {
                break;
            }
        }
        Ok(())
    }
}
