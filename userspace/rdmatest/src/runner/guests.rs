// SPDX-License-Identifier: GPL-2.0-only

//! Runs cases in guests side by side, and starts a new guest whenever one is retired.

use super::{Given, Runner, Until, coverage};
use crate::host::progress::{self, Step};
use crate::host::{files, interrupt};
use crate::model::known_issues::KnownIssues;
use crate::model::obstacle::Obstacle;
use crate::model::results::{Batch, GuestInfo, Status, TestResult};
use crate::protocol::{Link, Timing, paths};
use crate::runner::judge::{self, Judged, NoVerdict};
use crate::runner::plan::{self, Case, Pace};
use crate::runner::vm::{Boot, Engine, FOR_EVER, Guest, Launcher, Work};
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::time::Duration;
use tempfile::TempDir;

/// Far below any test's limit, since a second of guest time can take the host several.
const HEARTBEAT: Duration = Duration::from_secs(3);
/// A known issue may crash every round of a sweep, which then never sees its own end.
const MAX_GUESTS_OF_SWEEP: usize = 50;

/// The folders that guests use.
#[derive(Clone, Copy)]
pub(super) struct Folders<'a> {
    pub logs: &'a Path,
    /// For what each guest sends for `--coverage`.
    pub dumps: Option<&'a Path>,
    /// The kernel's source, or nothing.
    pub tree: &'a Path,
}

pub(super) struct Guests<'a> {
    runner: &'a Runner<'a>,
    launcher: &'a Launcher<'a>,
    folders: Folders<'a>,
    /// Those of this kernel's series.
    known: KnownIssues,
    pace: Pace,
    step: Option<Step>,
    finished: AtomicUsize,
    stopped: AtomicBool,
    total: usize,
}

/// What the cases of one guest must agree on.
#[derive(Clone, Copy, PartialEq)]
struct Kind {
    cpus: u8,
    /// The clock follows the guest's own work, and not the host's.
    icount: bool,
    host_programs: bool,
    kmemleak: bool,
}

impl<'a> Guests<'a> {
    pub fn new(
        runner: &'a Runner<'a>,
        launcher: &'a Launcher<'a>,
        folders: Folders<'a>,
        pace: Pace,
        cases: &[Case<'_>],
    ) -> Self {
        let step = (!runner.quiet).then(|| {
            Step::start(format_args!(
                "running {} on {} {}",
                crate::host::text::counted(cases.len(), "test"),
                cases[0].target.name,
                cases[0].flavour
            ))
        });
        let kernel = &launcher.payload.kernel;
        Self {
            runner,
            launcher,
            folders,
            known: runner
                .options
                .known
                .of_kernel(&kernel.release, &kernel.config)
                .with_fixes(&kernel.facts.fixes),
            pace,
            step,
            finished: 0.into(),
            stopped: false.into(),
            total: cases.len(),
        }
    }

    pub fn run(&self, cases: &[Case<'_>]) -> (Vec<TestResult>, Vec<Batch>) {
        let spread = if self.runner.in_order {
            plan::spread_in_order
        } else {
            plan::spread
        };
        let mut shares = spread(cases, crate::host::or_cpus(self.runner.options.guests));
        // A guest that a known issue ends sends no counts, so it had better not have run much else.
        for share in shares.iter_mut().filter(|_| self.folders.dumps.is_some()) {
            share.sort_by_key(|case| !self.known.lists(&case.test.name));
        }
        let may_spoil_counts =
            |case: &Case<'_>| self.runner.counts_only_passes && self.known.lists(&case.test.name);
        let count = shares.len();
        let run_share = |share: &[Case<'_>], first_number: usize| {
            // A guest's number does not depend on which thread is ahead.
            let mut numbers = (first_number..).step_by(count);
            let batches = share.chunk_by(|a, b| {
                self.kind(a) == self.kind(b)
                    && !a.test.suite.own_guest
                    && !b.test.suite.own_guest
                    && may_spoil_counts(a) == may_spoil_counts(b)
            });
            Vec::from_iter(batches.map(|cases| self.run_batch(cases, &mut numbers)))
        };
        let (results, batches): (Vec<_>, _) = std::thread::scope(|scope| {
            let threads = (shares.iter().zip(1..))
                .map(|(share, number)| scope.spawn(move || run_share(share, number)));
            Vec::from_iter(threads)
                .into_iter()
                .flat_map(|thread| thread.join().expect("a guest's thread panicked"))
                .unzip()
        });
        (results.into_iter().flatten().collect(), batches)
    }

    fn kind(&self, Case { test, .. }: &Case<'_>) -> Kind {
        let options = self.runner.options;
        let config = &self.launcher.payload.kernel.config;
        let host_programs = test.needs_host_programs();
        let real_time = options.real_time || self.launcher.boot.engine == Engine::Kvm;
        Kind {
            cpus: if config.has("SMP") {
                options.cpus.unwrap_or(test.declared.cpus)
            } else {
                1
            },
            // While such a guest waits for the host's files, its timers would all fire.
            icount: !host_programs && (!real_time || test.declared.idle > 0),
            host_programs,
            kmemleak: test.declared.scans_leaks
                && options.guide.as_ref().is_none_or(|guide| guide.seeks_leaks)
                && config.has("DEBUG_KMEMLEAK"),
        }
    }

    fn run_batch(
        &self,
        cases: &[Case<'_>],
        numbers: &mut impl Iterator<Item = usize>,
    ) -> (Vec<TestResult>, Batch) {
        let mut uncounted = Vec::new();
        let settled = self.settle(cases, numbers, &mut uncounted);
        if !uncounted.is_empty() && !self.stopped.load(Relaxed) {
            self.count_again(&uncounted, numbers);
        }
        settled
    }

    /// Every guest settles at least one case or all of them, so this ends, and retries nothing.
    /// `uncounted` gets the cases whose coverage another case of their guest has lost or spoilt.
    fn settle<'c>(
        &self,
        cases: &[Case<'c>],
        numbers: &mut impl Iterator<Item = usize>,
        uncounted: &mut Vec<Case<'c>>,
    ) -> (Vec<TestResult>, Batch) {
        let kind = self.kind(&cases[0]);
        let mut batch = self.describe(cases, kind);
        let mut all = Vec::new();
        let mut first = 0;
        while first < cases.len() && !self.stopped.load(Relaxed) {
            let left = &cases[first..];
            let name = format!("guest-{}", numbers.next().unwrap_or_default());
            let log = self.folders.logs.join(format!("{name}.log"));
            let dump = self.folders.dumps.map(|dir| dir.join(&name));
            let mut checkpoint = None;
            let ran =
                self.start(kind, left, dump.clone(), None, &log)
                    .and_then(|(guest, _socket)| {
                        let inputs = guest.inputs.clone();
                        batch.guests.push(GuestInfo { first, inputs });
                        let results;
                        (results, checkpoint) = self.watch(guest, left, kind)?;
                        if let Some(dump) = &dump {
                            uncounted.extend(self.uncounted(left, &results, dump)?);
                        }
                        Ok(results)
                    });
            let mut results = ran.unwrap_or_else(|why| {
                let mut results = Vec::from_iter(left.iter().map(|case| why.result(case)));
                // Once is enough for the boot's report.
                results[1..]
                    .iter_mut()
                    .for_each(|result| result.report.clear());
                results
            });
            let settled = results
                .iter()
                .filter(|result| result.parent.is_none())
                .count();
            first += settled;
            let log = log.exists().then_some(log);
            results
                .iter_mut()
                .for_each(|result| result.log.clone_from(&log));
            if let (Some(checkpoint), Some(result)) = (checkpoint, results.last_mut()) {
                self.finish_sweep(&cases[first - 1], checkpoint, &name, result);
            }
            all.append(&mut results);
        }
        (all, batch)
    }

    /// Runs the rest of a sweep that a known issue has ended, in as many guests as that takes.
    /// Whatever else it finds replaces the `result` of the guest of this `name`.
    fn finish_sweep(
        &self,
        case: &Case<'_>,
        mut checkpoint: String,
        name: &str,
        result: &mut TestResult,
    ) {
        let (cases, kind) = ([*case], self.kind(case));
        for part in 2..=MAX_GUESTS_OF_SWEEP {
            let log = self.folders.logs.join(format!("{name}-part-{part}.log"));
            let ran = self
                .start(kind, &cases, None, Some(&checkpoint), &log)
                .and_then(|(guest, _socket)| self.watch(guest, &cases, kind));
            let (mut results, next) = ran.unwrap_or_else(|why| (vec![why.result(case)], None));
            let mut rest = results.remove(0);
            rest.duration_ms += result.duration_ms;
            result.duration_ms = rest.duration_ms;
            if matches!(rest.status, Status::Fail | Status::Error) {
                rest.log = Some(log);
                *result = rest;
            }
            match next {
                Some(next) => checkpoint = next,
                None => return,
            }
        }
        let why = format!(
            "known issues have ended {MAX_GUESTS_OF_SWEEP} guests, and the sweep is not over"
        );
        *result = NoVerdict::new(Obstacle::Harness, why).result(case);
    }

    /// Those of a guest's `cases` that must run again to be counted, given its `results` and its `dump`.
    fn uncounted<'c>(
        &self,
        cases: &[Case<'c>],
        results: &[TestResult],
        dump: &Path,
    ) -> std::io::Result<Vec<Case<'c>>> {
        let settled = results
            .iter()
            .filter(|result| result.parent.is_none())
            .count();
        let is_bad = |result: &&TestResult| {
            matches!(result.status, Status::Fail | Status::Xfail | Status::Error)
        };
        let bad = Vec::from_iter(results.iter().filter(is_bad));
        if self.runner.counts_only_passes && !bad.is_empty() {
            // The counts do not say which test has run a line. An empty dump counts as lost.
            std::fs::write(dump, "")?;
            let is_good = |case: &&Case<'_>| {
                let is_its = |result: &&TestResult| {
                    Batch::entry(result.test(), result.side, result.iteration) == case.entry()
                };
                !bad.iter().any(is_its)
            };
            Ok(cases[..settled].iter().filter(is_good).copied().collect())
        } else if coverage::is_lost(dump) {
            Ok(cases[..settled - 1].to_vec())
        } else {
            Ok(Vec::new())
        }
    }

    /// Runs `cases` only for their coverage. Their verdicts are in already, and stand.
    fn count_again(&self, cases: &[Case<'_>], numbers: &mut impl Iterator<Item = usize>) {
        let runner = Runner {
            quiet: true,
            until: Until::End,
            ..*self.runner
        };
        let logs = self.folders.logs.join("counted-again");
        let folders = Folders {
            logs: &logs,
            ..self.folders
        };
        if let Err(error) = std::fs::create_dir_all(&logs) {
            return progress::note(format_args!("warning: some counts are lost: {error}"));
        }
        let guests = Guests::new(&runner, self.launcher, folders, self.pace, cases);
        guests.settle(cases, numbers, &mut Vec::new());
    }

    fn describe(&self, cases: &[Case<'_>], kind: Kind) -> Batch {
        let options = self.runner.options;
        let machine = &self.launcher.machine;
        Batch {
            target: cases[0].target.name.into(),
            flavour: cases[0].flavour,
            full: cases[0].target.is_full,
            seed: self.runner.seed,
            deterministic: kind.icount && machine.repeats_itself(kind.cpus),
            icount: kind.icount,
            cpus: kind.cpus,
            timeout_scale: options.timeout_scale,
            duration_s: options.duration.map(|duration| duration.as_secs()),
            pcap: options.pcap,
            traces: self.runner.traces,
            program: options
                .given_for(&cases[0].test.name)
                .find_map(|given| given.program.clone()),
            qemu: machine.version(self.runner.cache),
            cases: cases.iter().map(Case::entry).collect(),
            guests: Vec::new(),
        }
    }

    fn start(
        &self,
        kind: Kind,
        cases: &[Case<'_>],
        dump: Option<PathBuf>,
        checkpoint: Option<&str>,
        log: &Path,
    ) -> Result<(Guest, Option<TempDir>), NoVerdict> {
        interrupt::check()?;
        // With one seed for all, a guest would repeat the luck of the one that it replaces.
        let seed = cases[0].seed(self.runner.seed ^ self.runner.variation << 32);
        let mut work = Work::default();
        let mut timing = Timing {
            seed,
            heartbeat: HEARTBEAT.mul_f64(self.pace.scale),
            limits: Vec::new(),
        };
        let mut doubted = String::new();
        for case in cases {
            let features = case.doubted_features(&self.launcher.payload.kernel.release);
            for (name, _) in features.filter(|(_, feature)| feature.uapi.is_none()) {
                doubted += &format!("{} {name}\n", case.test.declared.name);
            }
            work.needs.add(&case.test.needs);
            work.jobs
                .push(case.job(self.runner.seed, self.pace, self.runner.traces));
            timing.limits.push(case.time_limit(self.pace));
        }
        let tree = self.folders.tree.as_os_str().as_encoded_bytes();
        work.files.push((paths::TIMING, timing.encode().into()));
        work.files.push((paths::DOUBTED_FEATURES, doubted.into()));
        work.files
            .extend(checkpoint.map(|text| (paths::CHECKPOINT, text.into())));
        work.files
            .extend(kind.host_programs.then(|| (paths::TREE, tree.into())));
        if cases[0].test.suite.own_guest {
            let given = || self.runner.options.given_for(&cases[0].test.name);
            work.files
                .push((paths::GIVEN, given().flat_map(Given::for_guest).collect()));
            given().for_each(|given| work.needs.add(&given.needs));
            let guide = self.runner.options.guide.as_ref();
            work.files
                .extend(guide.map(|guide| (paths::GUIDE, guide.encode().into())));
            let modules = &self.launcher.payload.modules;
            let optional = given().flat_map(|given| &given.optional_modules);
            work.needs
                .modules
                .extend(optional.filter(|name| modules.has(name)).cloned());
            work.needs
                .manual_modules
                .extend(modules.names().map(String::from));
        }
        work.files.extend(
            self.runner
                .options
                .pcap
                .then(|| (paths::CAPTURE, Vec::new())),
        );
        work.files
            .extend(dump.as_ref().map(|_| (paths::COVERAGE, Vec::new())));

        let mut boot = Boot {
            cpus: kind.cpus,
            kmemleak: kind.kmemleak,
            coverage: dump,
            ..self.launcher.boot.clone()
        };
        if kind.icount {
            boot.engine = Engine::Deterministic(seed);
        }
        boot.programs.take_if(|_| !kind.host_programs);
        if kind.host_programs {
            let given = self.runner.options.given.iter().flat_map(Given::shared);
            boot.shared = given.chain([self.folders.tree.into()]).collect();
        }
        let debugged = self
            .runner
            .debugger
            .and_then(|wish| Some((wish, cases.iter().find(|case| case.entry() == wish.entry)?)));
        // Not in the cache: a socket's path has room for only 107 bytes.
        let socket_dir = debugged
            .map(|_| TempDir::with_prefix("rdmatest"))
            .transpose()?;
        boot.debugger = socket_dir.as_ref().map(|dir| dir.path().into());
        if let Some((_, case)) = debugged {
            let job = case.job(self.runner.seed, self.pace, self.runner.traces);
            work.files.push((paths::DEBUGGED, job.encode().into()));
        }
        let guest = self.launcher.start(&boot, work, log)?;
        if let Some((wish, _)) = debugged {
            wish.prepare(&self.launcher.machine.attach(&boot, guest.process), log)?;
        }
        Ok((guest, socket_dir))
    }

    /// A guest that gdb holds gives no sign of life.
    fn limit(&self, usual: Duration) -> Duration {
        self.runner.debugger.map_or(usual, |_| FOR_EVER)
    }

    fn save_captures(&self, case: &Case<'_>, captures: BTreeMap<Link, Vec<u8>>) -> Vec<PathBuf> {
        let save = |(link, bytes): (Link, Vec<u8>)| {
            let path = self.folders.logs.join(format!(
                "{}.{}.pcap",
                case.entry().replace(' ', "."),
                link.name()
            ));
            let saved = files::write_atomically(&path, &bytes);
            saved
                .map(|()| path)
                .map_err(|error| progress::note(format_args!("warning: {error}")))
                .ok()
        };
        captures.into_iter().filter_map(save).collect()
    }

    /// An error means that no case was run. Also returns where the last case must go on, if it is not over.
    fn watch(
        &self,
        mut guest: Guest,
        cases: &[Case<'_>],
        kind: Kind,
    ) -> Result<(Vec<TestResult>, Option<String>), NoVerdict> {
        let mut results = Vec::new();
        judge::boot(&guest.watch_boot(self.limit(self.launcher.boot_limit)))?;
        if let Some(time) = self.runner.guest_time {
            guest.give_up_after(time.mul_f64(self.pace.scale));
        }
        for case in cases {
            self.step.iter().for_each(|step| {
                step.update(&format!(
                    "{}/{} {}",
                    self.finished.load(Relaxed),
                    self.total,
                    case.test.name
                ))
            });
            let mut trace = guest.watch_job(self.limit(case.silence_limit(self.pace)));
            let captures = self.save_captures(case, std::mem::take(&mut trace.captures));
            let has_text = |text: &str| self.launcher.payload.has_text(text);
            for (line, pattern) in
                judge::rewording::among(&trace.kernel, &case.test.needs.logs, has_text)
            {
                trace
                    .output
                    .push(format!("the kernel has reworded {pattern:?} as {line:?}"));
                trace.reworded.push(line.clone());
            }
            let console = kind.icount.then(|| trace.console.clone());
            let Judged {
                mut result,
                subtests,
                fit,
                checkpoint,
            } = judge::case(case, trace, &self.known);
            result.captures = captures;
            self.finished
                .fetch_add(checkpoint.is_none().into(), Relaxed);
            if matches!(result.status, Status::Fail | Status::Error) && !self.runner.quiet {
                progress::note(format_args!(
                    "{}: {} ({}): {}",
                    result.status.name(),
                    result.name,
                    result.side,
                    result.signature
                ));
            }
            let is_last = match self.runner.until {
                Until::End => false,
                Until::Failure => result.status == Status::Fail,
                Until::Case(entry) => case.entry() == entry,
            };
            self.stopped.fetch_or(is_last, Relaxed);
            results.extend(
                [result]
                    .into_iter()
                    .chain(subtests)
                    .map(|result| TestResult {
                        console: console.clone(),
                        ..result
                    }),
            );
            if !fit || self.stopped.load(Relaxed) {
                return Ok((results, checkpoint));
            }
        }
        Ok((results, None))
    }
}
