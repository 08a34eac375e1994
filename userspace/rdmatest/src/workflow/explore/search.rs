// SPDX-License-Identifier: GPL-2.0-only

//! One exploration: guests run batches of programs side by side, and each new failure is shrunk.

use super::aim::{self, Aim};
use super::corpus::{Corpus, Observed, jittered};
use super::outcome::{Exploration, Found};
use super::shrink::{COPIES, shrink};
use crate::host::cache::seal;
use crate::host::progress::{self, Step};
use crate::host::{files, interrupt};
use crate::kernel::Workbench;
use crate::kernel::builder::{Kernel, Products};
use crate::model::catalogue::{Selection, Test};
use crate::model::results::{Status, TestResult};
use crate::model::target::{Flavour, Target};
use crate::protocol::Side;
use crate::protocol::guide::Guide;
use crate::protocol::program::{self, Program};
use crate::runner::{Given, Logs, Options, Runner, Until, plan};
use anyhow::{Context, Result, ensure};
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Mutex;
use std::time::{Duration, Instant};

/// Programs in one boot. A crash wastes the rest.
const BATCH: usize = 40;
/// So many guests in a row may run no program.
const MAX_ERRORS: usize = 3;
/// So many boots of the base must be free of a failure.
const BASE_TRIES: u64 = 3;

pub struct Search<'a> {
    pub runner: Runner<'a>,
    pub workbench: &'a Workbench<'a>,
    /// The options that select its tree.
    pub selected_by: &'a [String],
    /// A tree whose own failures do not count.
    pub base: Option<&'a Workbench<'a>>,
    pub kernel: (&'a Target, Flavour),
    /// Those that may be twisted.
    pub tests: &'a [Test],
    pub aims: &'a [Aim],
    pub time: Duration,
    pub logs: Logs,
}

/// What decides a guest's timing.
#[derive(Clone, Copy)]
struct Luck {
    seed: u64,
    cpus: u8,
}

struct State {
    corpus: Corpus,
    batches: u64,
    seen: BTreeSet<String>,
    findings: Vec<Found>,
    known: BTreeMap<String, usize>,
}

/// A search whose kernels are built.
struct Ready<'a> {
    search: &'a Search<'a>,
    /// The one test that runs programs.
    carrier: Vec<Test>,
    /// The tree with counters, and both trees as `run` builds them.
    counting: Workbench<'a>,
    plain: Workbench<'a>,
    base: Option<Workbench<'a>>,
    start: Instant,
    step: Step,
    state: Mutex<State>,
}

/// A hang's signature does not say where.
fn name_of(result: &TestResult) -> String {
    let is_ours = |file: &String| file.starts_with("drivers/infiniband/");
    let mut frames = result.stack.iter();
    match frames.find(|frame| frame.file.as_ref().is_some_and(is_ours)) {
        Some(frame) if result.signature == "hang" => format!("hang in {}", frame.function),
        _ => result.signature.clone(),
    }
}

impl Search<'_> {
    /// An aim that is not built is an error only if `must_aim`. If none is, all the code is watched.
    pub fn run(&self, must_aim: bool) -> Result<Exploration> {
        let (target, flavour) = self.kernel;
        let mut extras = [(); 2].map(|()| self.runner.request.extras.clone());
        (extras[0].coverage, extras[1].coverage) = (false, true);
        let plain = self.workbench.with_extras(&extras[0]);
        let build = self.logs.below("build").fresh()?;
        let kernel = plain.builder(target, flavour, &build).kernel()?;
        for (_, abi) in target.processes() {
            plain.builder(target, flavour, &build).driver(abi)?;
        }
        let has_gcov = kernel.config.has("GCOV_KERNEL");
        let counting = self.workbench.with_extras(&extras[usize::from(has_gcov)]);
        let notes = counting
            .builder(target, flavour, &build)
            .kernel()?
            .coverage_notes();
        let mut guide = None;
        if has_gcov {
            let (aimed, missed) = aim::guide(&notes, self.aims)?;
            if let Some(aim) = missed.first().filter(|_| must_aim) {
                anyhow::bail!("--aim {aim}: this kernel has no such code below drivers/infiniband");
            }
            guide = Some(match aimed.watched.is_empty() {
                true => aim::guide(&notes, &[])?.0,
                false => aimed,
            });
        }
        ensure!(
            has_gcov || !must_aim || self.aims.is_empty(),
            "--aim cannot be used for {}: its kernel has no gcov",
            target.name
        );

        let file = self.runner.cache.path("corpus", target.name);
        let saved = || {
            let text = String::from_utf8(seal::read(&file)?).ok()?;
            program::decode(&text).ok()
        };
        let corpus = Corpus::new(
            self.runner.seed,
            self.plain_programs(&kernel)?,
            saved().unwrap_or_default(),
            guide,
        );
        let carrier = Selection {
            globs: vec![format!("{}.*", Given::PROGRAMS)],
            excludes: Vec::new(),
        };
        let ready = Ready {
            search: self,
            carrier: carrier.matching()?,
            counting,
            plain,
            base: self.base.map(|base| base.with_extras(&extras[0])),
            start: Instant::now(),
            step: Step::start(format_args!("exploring {} {flavour}", target.name)),
            state: Mutex::new(State {
                corpus,
                batches: 0,
                seen: BTreeSet::new(),
                findings: Vec::new(),
                known: BTreeMap::new(),
            }),
        };
        std::thread::scope(|scope| {
            let (ready, guests) = (&ready, crate::host::or_cpus(self.runner.options.guests));
            let workers =
                Vec::from_iter((1..=guests).map(|number| scope.spawn(move || ready.work(number))));
            (workers.into_iter()).try_for_each(|worker| worker.join().expect("a worker panicked"))
        })?;
        let State {
            corpus,
            findings,
            known,
            ..
        } = ready.state.into_inner().expect("no panic");
        let text = program::encode(&corpus.to_save(saved().unwrap_or_default()));
        seal::write(&file, text.as_bytes())?;
        Ok(Exploration {
            schema: 1,
            tree: self.workbench.source.description.clone(),
            compilers: self.workbench.tools.versions.clone(),
            kernel: format!("{} {flavour}", target.name),
            seed: self.runner.seed,
            seconds: ready.start.elapsed().as_secs(),
            programs: corpus.programs,
            branches: corpus.guide.as_ref().map_or(0, |guide| guide.known.len()),
            twisted_branches: corpus.twisted_branches,
            reached: corpus.has_reached(),
            findings,
            known,
        })
    }

    /// Each test that can be twisted here, once. Those of the suites that cover an aim come last.
    fn plain_programs(&self, kernel: &Kernel) -> Result<Vec<Program>> {
        let (target, flavour) = self.kernel;
        let options = self.runner.options;
        let mut cases = plan::cases(self.tests, target, flavour, 1);
        cases.retain(|case| {
            case.test.can_be_twisted()
                && case.side != Side::Kernel
                && !case.test.suite.covers.is_empty()
                && !options.known.lists(&case.test.name)
                && case.lacks(&kernel.config, options.no_modules).is_none()
                && case.lacks_feature(&kernel.facts.features) == Ok(None)
        });
        ensure!(
            !cases.is_empty(),
            "none of the selected tests can be explored on this kernel"
        );
        fastrand::Rng::with_seed(self.runner.seed).shuffle(&mut cases);
        let mut names = BTreeSet::new();
        cases.retain(|case| names.insert(&case.test.name));
        let files = || self.aims.iter().filter_map(|aim| aim.file.as_deref());
        cases.sort_by_cached_key(|case| files().any(|file| case.test.suite.is_about(file)));
        let program = |case: &plan::Case<'_>| Program {
            test: case.test.name.clone(),
            side: case.side,
            seed: case.seed(self.runner.seed) >> 48,
            twists: Vec::new(),
        };
        Ok(cases.iter().map(program).collect())
    }
}

impl Ready<'_> {
    fn state(&self) -> std::sync::MutexGuard<'_, State> {
        self.state.lock().expect("no panic")
    }

    /// `None` once the search is over.
    fn next_batch(&self) -> Option<(Vec<Program>, Option<Guide>, Luck)> {
        let Search { runner, time, .. } = self.search;
        let mut state = self.state();
        let has_enough = runner.until == Until::Failure && !state.findings.is_empty();
        if has_enough || self.start.elapsed() >= *time || interrupt::requested() {
            return None;
        }
        self.step.update(&format!(
            "{} programs, {} branches, {} findings",
            state.corpus.programs,
            state
                .corpus
                .guide
                .as_ref()
                .map_or(0, |guide| guide.known.len()),
            state.findings.len()
        ));
        state.batches += 1;
        // A second CPU slows a guest down, and an actor preempts just as well on one.
        let cpus = 1 + u8::from(state.batches.is_multiple_of(5));
        let luck = Luck {
            seed: runner.seed.wrapping_add(state.batches),
            cpus: runner.options.cpus.unwrap_or(cpus),
        };
        let batch = Some(state.corpus.draw(BATCH)).filter(|batch| !batch.is_empty())?;
        Some((batch, state.corpus.guide.clone(), luck))
    }

    fn work(&self, number: usize) -> Result<()> {
        let logs = self.search.logs.below(format_args!("guest-{number}"));
        let mut errors = 0;
        while let Some((batch, guide, luck)) = self.next_batch() {
            let result = self.boot(&self.counting, &batch, guide, luck, &logs)?;
            let observed = Observed(&result.observations);
            errors = if observed.begun() == 0 && !interrupt::requested() {
                errors + 1
            } else {
                0
            };
            ensure!(errors < MAX_ERRORS, "no program runs: {}", result.message);
            let has_crashed = matches!(result.status, Status::Fail | Status::Xfail);
            self.state().corpus.learn(&batch, &observed, has_crashed);
            if has_crashed && observed.begun() > 0 {
                self.follow_up(&batch[..observed.begun().min(batch.len())], &result, luck)?;
            }
        }
        Ok(())
    }

    fn options(&self, given: Given, guide: Option<Guide>, luck: Luck) -> Options {
        Options {
            seed: Some(luck.seed),
            cpus: Some(luck.cpus),
            given: vec![given],
            guide,
            ..self.search.runner.options.clone()
        }
    }

    fn boot(
        &self,
        tree: &Workbench<'_>,
        programs: &[Program],
        guide: Option<Guide>,
        luck: Luck,
        logs: &Logs,
    ) -> Result<TestResult> {
        let Search { runner, kernel, .. } = self.search;
        let options = self.options(Given::drawn(programs, "".as_ref())?, guide, luck);
        let runner = Runner {
            stacks: true,
            quiet: true,
            ..Runner::new(runner.cache, runner.request, &options)
        };
        let cases = plan::cases(&self.carrier, kernel.0, kernel.1, 1);
        let mut tested = runner.test_kernel(tree, &cases, logs.clone().fresh());
        tested.results.pop().context("no result")
    }

    /// Records a failure that has come in or after the last of `programs`, if it is new.
    fn follow_up(&self, programs: &[Program], result: &TestResult, luck: Luck) -> Result<()> {
        let Search {
            runner,
            logs,
            selected_by,
            ..
        } = self.search;
        let (name, seconds) = (name_of(result), self.start.elapsed().as_secs());
        let mut state = self.state();
        let known = result
            .findings
            .first()
            .and_then(|first| runner.options.known.reporting(first));
        if let Some(id) = result.known_issue.as_deref().or(known) {
            *state.known.entry(id.into()).or_default() += 1;
            return Ok(());
        }
        if !state.seen.insert(name.clone()) {
            return Ok(());
        }
        let logs = logs.below(format_args!("finding-{}", state.seen.len()));
        drop(state);
        progress::note(format_args!("shrinking: {name}"));
        let mut log = logs.clone().fresh()?.join("guest-first.log");
        result
            .log
            .iter()
            .try_for_each(|first| std::fs::copy(first, &log).map(drop))?;

        let failure = |tree, programs: &[Program], luck, folder| {
            let again = self
                .boot(tree, programs, None, luck, &logs.below(folder))
                .ok()?;
            (again.status == Status::Fail && name_of(&again) == name).then_some(again)
        };
        let shrunk = shrink(programs, |list| {
            let again = failure(&self.plain, list, luck, "shrinking")?;
            Some(Observed(&again.observations).begun()).filter(|&begun| begun > 0)
        });
        let shown = shrunk
            .as_ref()
            .and_then(|list| failure(&self.plain, list, luck, "shrunk"));
        let programs = shrunk
            .as_deref()
            .filter(|_| shown.is_some())
            .unwrap_or(programs);
        if let Some(base) = &self.base {
            let lists = [
                programs.into(),
                jittered(&programs[programs.len() - 1], COPIES),
            ];
            let passes = |more| {
                let luck = Luck {
                    seed: luck.seed.wrapping_add(more),
                    ..luck
                };
                let again =
                    |list: &Vec<Program>| self.boot(base, list, None, luck, &logs.below("base"));
                lists
                    .iter()
                    .all(|list| again(list).is_ok_and(|result| result.status == Status::Pass))
            };
            // One that does not come back cannot be told from a failure that the base has too.
            if shown.is_none() || !(0..BASE_TRIES).all(passes) {
                return Ok(());
            }
        }

        let (file, program) = (logs.0.join("program"), program::encode(programs));
        files::write_atomically(
            &file,
            format!("# {}\n{program}", name.replace('\n', " ")).as_bytes(),
        )?;
        let options = self.options(Given::drawn(programs, &file)?, None, luck);
        let rerun = |shown| {
            Runner::new(runner.cache, runner.request, &options).command_for(selected_by, shown)
        };
        log = shown
            .as_ref()
            .and_then(|shown| shown.log.clone())
            .unwrap_or(log);
        let TestResult { message, stack, .. } = shown.as_ref().unwrap_or(result).clone();
        self.state().findings.push(Found {
            signature: name,
            message,
            stack,
            seconds,
            program,
            file,
            log: Some(log),
            seed: luck.seed,
            cpus: luck.cpus,
            rerun: shown.as_ref().map(rerun),
        });
        Ok(())
    }
}
