// SPDX-License-Identifier: GPL-2.0-only

//! The loop of each core: a guest records tests or runs a batch, and what it shows is followed up.

use super::bench::{Bench, Luck, Way};
use super::changes::{self, Difference};
use super::corpus::{Batch, Corpus};
use super::finding::{Failure, name_of};
use super::generate::Mix;
use super::observed::Observed;
use super::outcome::{Changed, Found, Met};
use super::seeds::{Recording, Recordings};
use crate::host::interrupt;
use crate::host::progress::{self, Step};
use crate::model::known_issues::KnownIssues;
use crate::model::results::{Status, TestResult};
use crate::protocol::guide::Guide;
use crate::protocol::program::{self, Program, Twisted};
use crate::runner::{Logs, Until};
use anyhow::{Result, ensure};
use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard};
use std::time::{Duration, Instant};

/// The cost of the first batch, and the least and the most of any.
const COSTS: [usize; 3] = [50_000, 10_000, 2_000_000];
/// Tests in one guest.
const RECORDED: usize = 24;
/// Recording does not count as exploring, up to this time. Otherwise an empty cache would hide bugs.
const FREE_RECORDING: Duration = Duration::from_secs(120);
/// So many guests in a row may run no program.
const MAX_ERRORS: usize = 3;
/// So often a failure is followed up that turns out to be the base's, and so many differences are in all.
const MAX_TRIES: usize = 2;
const MAX_DIFFERENCES: usize = 8;

pub(super) struct State {
    pub corpus: Corpus,
    pub recordings: Recordings,
    /// From the last on.
    pub unrecorded: Vec<Twisted>,
    guests: u64,
    /// How many guests are running, and may yet give the others work.
    busy: usize,
    /// The share of the elapsed time that has gone to recording.
    recording_time: Duration,
    cost: usize,
    /// How often each failure, and each field that differs, has been followed up.
    tries: BTreeMap<String, usize>,
    differences: usize,
    pub findings: Vec<Found>,
    pub compared: usize,
    pub changed: Vec<Changed>,
    pub known: BTreeMap<String, Met>,
}

impl State {
    pub fn new(corpus: Corpus, recordings: Recordings) -> Self {
        Self {
            corpus,
            recordings,
            unrecorded: Vec::new(),
            guests: 0,
            busy: 0,
            recording_time: Duration::ZERO,
            cost: COSTS[0],
            tries: BTreeMap::new(),
            differences: 0,
            findings: Vec::new(),
            compared: 0,
            changed: Vec::new(),
            known: BTreeMap::new(),
        }
    }

    pub fn add(&mut self, program: Program) {
        match program {
            Program::Script(script) => self.corpus.add_saved(script),
            Program::Twisted(twisted) => match self.recordings.all.get(&twisted.to_string()) {
                Some(recording) => self.corpus.add_seed(twisted.side, recording),
                None => self.unrecorded.push(Twisted {
                    tries: 1,
                    shares: false,
                    ..twisted
                }),
            },
        }
    }
}

enum Job {
    Record(Vec<Twisted>),
    Run(Batch),
    Wait,
}

pub(super) struct Workers<'a> {
    pub bench: &'a Bench<'a>,
    /// Those that are not patched out.
    pub known: KnownIssues,
    pub start: Instant,
    pub step: Step,
    pub state: Mutex<State>,
}

impl Workers<'_> {
    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().expect("no panic")
    }

    fn has_enough(&self, state: &State) -> bool {
        let search = self.bench.search;
        search.runner.until == Until::Failure && !state.findings.is_empty()
            || search.pairs && !state.changed.is_empty()
    }

    /// `None` once the search is over.
    fn next_job(&self) -> Option<(Job, Way)> {
        let search = self.bench.search;
        let mut state = self.state();

        // However short the time is, some scripts run.
        let is_late = self.start.elapsed()
            >= search.time + state.recording_time.min(FREE_RECORDING)
            && state.corpus.programs > 0;
        if self.has_enough(&state) || is_late || interrupt::requested() {
            return None;
        }
        let State {
            corpus, findings, ..
        } = &*state;
        self.step.update(&format!(
            "{} programs, {} blocks, {} findings",
            corpus.programs,
            corpus.blocks.len(),
            findings.len()
        ));

        let number = state.guests + 1;
        // A second CPU slows a guest down, and only a race under a spinlock needs it.
        let cpus = search
            .runner
            .options
            .cpus
            .unwrap_or(1 + u8::from(number.is_multiple_of(5)));
        let luck = Luck {
            seed: search.runner.seed.wrapping_add(number),
            cpus,
        };
        let wants_seeds =
            !state.unrecorded.is_empty() && (number % 2 == 1 || !state.corpus.is_on_aim());
        let is_turn_to_compare = match search.pairs {
            // The others measure, without which nothing can be made.
            true => number % 4 != 2,
            false => self.bench.base.is_some() && number.is_multiple_of(4),
        };
        let compares = is_turn_to_compare && state.changed.is_empty();
        let cost = state.cost;
        let mix = if number % 4 == 3 {
            Mix::Faults
        } else {
            Mix::Races
        };
        let mut batch = None;
        if !wants_seeds {
            let plain = compares
                .then(|| state.corpus.draw(cost / 3, Mix::Plain))
                .flatten();
            batch = plain
                .map(|batch| (batch, true))
                .or_else(|| Some((state.corpus.draw(cost, mix)?, false)));
        }
        let (job, guide, traces) = match batch {
            Some((batch, traces)) => {
                let guide = batch.guide.clone();
                (Job::Run(batch), guide, traces)
            }
            None if !state.unrecorded.is_empty() => {
                let rest = state.unrecorded.len().saturating_sub(RECORDED);
                (
                    Job::Record(state.unrecorded.split_off(rest)),
                    Guide {
                        records: true,
                        ..Guide::default()
                    },
                    true,
                )
            }
            None if state.busy > 0 || state.corpus.widen() => {
                return Some((
                    Job::Wait,
                    Way {
                        luck,
                        guide: None,
                        traces: false,
                    },
                ));
            }
            None => return None,
        };
        state.guests = number;
        state.busy += 1;
        let luck = Luck {
            cpus: if traces { 1 } else { cpus },
            ..luck
        };
        Some((
            job,
            Way {
                luck,
                guide: Some(guide),
                traces,
            },
        ))
    }

    pub fn work(&self, number: usize) -> Result<()> {
        let logs = self.bench.search.logs.below(format_args!("guest-{number}"));
        let mut errors = 0;
        while let Some((job, way)) = self.next_job() {
            let result = match job {
                Job::Record(tests) => self.record(tests, &way, &logs),
                Job::Run(batch) => self.run(batch, &way, &logs),
                Job::Wait => {
                    std::thread::sleep(Duration::from_millis(100));
                    continue;
                }
            };
            self.state().busy -= 1;
            let result = result?;
            let has_run = Observed(&result).begun() > 0 || interrupt::requested();
            errors = if has_run { 0 } else { errors + 1 };
            ensure!(errors < MAX_ERRORS, "no program runs: {}", result.message);
        }
        Ok(())
    }

    fn record(&self, tests: Vec<Twisted>, way: &Way, logs: &Logs) -> Result<TestResult> {
        let programs = Vec::from_iter(tests.iter().cloned().map(Program::Twisted));
        let (
            Bench {
                base, tree, search, ..
            },
            start,
        ) = (self.bench, Instant::now());
        let result = self
            .bench
            .boot(base.as_ref().unwrap_or(tree), &programs, way, logs)?;
        let observed = Observed(&result);
        let mut state = self.state();
        state.recording_time +=
            start.elapsed() / crate::host::or_cpus(search.runner.options.guests) as u32;
        for (index, test) in tests.into_iter().enumerate() {
            if index < observed.begun() {
                let recording = Recording::of(&observed, index);
                state.corpus.add_seed(test.side, &recording);
                state.recordings.all.insert(test.to_string(), recording);
            } else {
                state.unrecorded.push(test);
            }
        }
        drop(state);
        if base.is_none() {
            self.judge(&programs, &result, way)?;
        }
        Ok(result)
    }

    fn run(&self, batch: Batch, way: &Way, logs: &Logs) -> Result<TestResult> {
        let (programs, start) = (batch.programs(), Instant::now());
        let result = self.bench.boot(&self.bench.tree, &programs, way, logs)?;
        let observed = Observed(&result);
        let mut state = self.state();
        if result.status == Status::Pass && !way.traces {
            let wanted = self.bench.usual_time();
            let cost =
                batch.cost(observed.begun()) as f64 * wanted.div_duration_f64(start.elapsed());
            state.cost = state.cost.midpoint(cost as usize).clamp(COSTS[1], COSTS[2]);
        }
        if start.elapsed() > 2 * self.bench.usual_time() {
            state.cost = COSTS[1].max(state.cost / 2);
        }
        state
            .corpus
            .learn(batch, &observed, result.status != Status::Pass);
        drop(state);
        self.judge(&programs, &result, way)?;
        if way.traces {
            self.compare(&programs, &result, way, logs)?;
        }
        Ok(result)
    }

    /// Follows up the failure of a guest, if it has one that is new.
    fn judge(&self, programs: &[Program], result: &TestResult, way: &Way) -> Result<()> {
        let begun = &programs[..Observed(result).begun().min(programs.len())];
        if result.status != Status::Fail || begun.is_empty() {
            return Ok(());
        }
        let (name, seconds) = (name_of(result), self.start.elapsed().as_secs());
        let mut state = self.state();
        if let Some(id) = self.known.reporting(&result.findings) {
            let cause = Observed(result).involved().clamp(1, begun.len()) - 1;
            let first = Met {
                times: 0,
                seconds,
                program: program::encode(&begun[cause..=cause]),
            };
            state.known.entry(id.into()).or_insert(first).times += 1;
            return Ok(());
        }

        let tries = *state.tries.get(&name).unwrap_or(&0);
        if tries >= MAX_TRIES || self.has_enough(&state) {
            return Ok(());
        }
        // No other worker takes it up meanwhile.
        state.tries.insert(name.clone(), MAX_TRIES);
        let number = state
            .tries
            .keys()
            .filter(|name| !name.starts_with(DIFFERENCE))
            .count();
        let folder = match tries {
            0 => format!("finding-{number}"),
            _ => format!("finding-after-guest-{}", state.guests),
        };
        drop(state);
        progress::note(format_args!("shrinking: {name}"));
        let failure = Failure {
            bench: self.bench,
            first: result,
            way,
            logs: self.bench.search.logs.below(folder),
        };
        match failure.follow_up(begun, seconds)? {
            Some(found) => self.state().findings.push(found),
            None => drop(self.state().tries.insert(name, tries + 1)),
        }
        Ok(())
    }

    /// Has the other side run the same `programs`, and follows up the first difference that is no luck.
    fn compare(
        &self,
        programs: &[Program],
        new: &TestResult,
        way: &Way,
        logs: &Logs,
    ) -> Result<()> {
        let logs = logs.below("base");
        let old = self.bench.boot_other(programs, way, &logs)?;
        self.state().compared += Observed(&old)
            .traces()
            .len()
            .min(Observed(new).traces().len());
        for (script, answer) in changes::steady(self.bench, programs, [&old, new], way, &logs)? {
            let name = format!("{DIFFERENCE}{} {}", answer.operation, answer.field);
            let mut state = self.state();

            // With a base, differences must leave time for failures.
            if self.bench.base.is_some() && state.differences == MAX_DIFFERENCES
                || !state.changed.is_empty()
                || state.tries.insert(name, 1).is_some()
            {
                continue;
            }
            state.differences += 1;
            let logs = self
                .bench
                .search
                .logs
                .below(format_args!("change-{}", state.differences));
            drop(state);
            progress::note(format_args!("checking: {answer}"));
            let difference = Difference {
                bench: self.bench,
                answer,
                way,
                logs,
            };
            let changed = difference.follow_up(&script, self.start.elapsed().as_secs())?;
            self.state().changed.extend(changed);
        }
        Ok(())
    }
}

/// Tells the name of a difference from that of a failure.
const DIFFERENCE: &str = "\t";
