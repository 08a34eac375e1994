// SPDX-License-Identifier: GPL-2.0-only

//! Runs cases in guests side by side, and starts a new guest whenever one is retired.

use super::Runner;
use crate::host::interrupt;
use crate::host::progress::{self, Step};
use crate::model::catalogue::Needs;
use crate::model::known_issues::KnownIssues;
use crate::model::results::{Status, TestResult};
use crate::runner::judge::{self, Judged, NoVerdict};
use crate::runner::plan::{self, Case, Pace};
use crate::runner::vm::{Boot, Launcher};
use std::path::Path;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

pub(super) struct Guests<'a> {
    runner: &'a Runner<'a>,
    launcher: &'a Launcher<'a>,
    logs: &'a Path,
    /// The folder for what each guest sends for `--coverage`.
    dumps: Option<&'a Path>,
    /// Those of this kernel's series.
    known: KnownIssues,
    pace: Pace,
    step: Step,
    started: AtomicUsize,
    finished: AtomicUsize,
    stopped: AtomicBool,
    total: usize,
}

impl<'a> Guests<'a> {
    pub fn new(
        runner: &'a Runner<'a>,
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
            runner,
            launcher,
            logs,
            dumps,
            known: runner
                .options
                .known
                .of_release(&launcher.payload.kernel.release),
            pace,
            step,
            started: 0.into(),
            finished: 0.into(),
            stopped: false.into(),
            total: cases.len(),
        }
    }

    pub fn run(&self, cases: &[Case<'_>]) -> Vec<TestResult> {
        let spread = if self.runner.stop_at_failure {
            plan::spread_in_order
        } else {
            plan::spread
        };
        let mut batches = spread(cases, crate::host::or_cpus(self.runner.options.guests));
        // A guest that a known issue ends sends no counts, so it must not have run anything else.
        for batch in batches.iter_mut().filter(|_| self.dumps.is_some()) {
            batch.sort_by_key(|case| !self.known.lists(&case.test.name));
        }
        std::thread::scope(|scope| {
            let threads: Vec<_> = batches
                .into_iter()
                .map(|batch| scope.spawn(move || self.run_batch(&batch)))
                .collect();
            threads
                .into_iter()
                .flat_map(|thread| thread.join().expect("a guest's thread panicked"))
                .collect()
        })
    }

    fn cpus(&self, case: &Case<'_>) -> u8 {
        let wanted = self.runner.options.cpus.unwrap_or(case.test.declared.cpus);
        if self.launcher.payload.kernel.config.has("SMP") {
            wanted
        } else {
            1
        }
    }

    /// Every guest settles at least one case or all of them, so this ends, and retries nothing.
    fn run_batch(&self, batch: &[Case<'_>]) -> Vec<TestResult> {
        let mut all = Vec::new();
        let mut left = batch;
        while !left.is_empty() && !self.stopped.load(Relaxed) {
            let name = format!("guest-{}", self.started.fetch_add(1, Relaxed) + 1);
            let log = self.logs.join(format!("{name}.log"));
            let cpus = self.cpus(&left[0]);
            let alike = left
                .iter()
                .take_while(|case| self.cpus(case) == cpus)
                .count();
            let boot = Boot {
                cpus,
                kmemleak: !left[..alike]
                    .iter()
                    .all(|case| case.test.suite.no_leak_scans),
                coverage: self.dumps.map(|dir| dir.join(name)),
                ..self.launcher.boot.clone()
            };
            let mut results = self
                .one_guest(&boot, &left[..alike], &log)
                .unwrap_or_else(|why| {
                    let mut results = Vec::from_iter(left.iter().map(|case| why.result(case)));
                    // Once is enough for the boot's report.
                    results[1..]
                        .iter_mut()
                        .for_each(|result| result.report.clear());
                    results
                });
            left = &left[results
                .iter()
                .filter(|result| result.parent.is_none())
                .count()..];
            let log = log.exists().then_some(log);
            results
                .iter_mut()
                .for_each(|result| result.log.clone_from(&log));
            all.append(&mut results);
        }
        all
    }

    /// An error means that no case was run.
    fn one_guest(
        &self,
        boot: &Boot<'_>,
        cases: &[Case<'_>],
        log: &Path,
    ) -> Result<Vec<TestResult>, NoVerdict> {
        interrupt::check()?;
        let mut needs = Needs::default();
        cases.iter().for_each(|case| needs.add(&case.test.needs));
        let jobs = cases
            .iter()
            .map(|case| case.job(self.runner.seed, self.pace))
            .collect();
        let mut guest = self.launcher.start(boot, &needs, jobs, log)?;
        let mut results = Vec::new();
        judge::boot(&guest.watch_boot(self.launcher.boot_limit))?;
        for case in cases {
            self.step.update(&format!(
                "{}/{} {}",
                self.finished.load(Relaxed),
                self.total,
                case.test.name
            ));
            let Judged {
                result,
                subtests,
                fit,
            } = judge::case(
                case,
                guest.watch_job(case.time_limit(self.pace)),
                &self.known,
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
                self.runner.stop_at_failure && result.status == Status::Fail,
                Relaxed,
            );
            results.push(result);
            results.extend(subtests);
            if !fit || self.stopped.load(Relaxed) {
                break;
            }
        }
        Ok(results)
    }
}
