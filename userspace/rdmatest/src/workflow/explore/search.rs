// SPDX-License-Identifier: GPL-2.0-only

//! One exploration: its kernels, its corpus, and the guests that work on that side by side.

use super::aim::{Aim, Rings};
use super::bench::Bench;
use super::corpus::{Corpus, Kept};
use super::outcome::Exploration;
use super::requests;
use super::seeds::{self, Recordings};
use super::worker::{State, Workers};
use crate::host::interrupt;
use crate::host::progress::Step;
use crate::kernel::builder::{Kernel, all_fixes, apply_fixes};
use crate::kernel::{Supplier, Workbench};
use crate::model::catalogue::Test;
use crate::model::target::{Flavour, Target};
use crate::protocol::program::Program;
use crate::runner::{Given, Logs, Runner};
use anyhow::{Result, bail, ensure};
use std::sync::Mutex;
use std::time::{Duration, Instant};

pub struct Search<'a> {
    pub runner: Runner<'a>,
    pub workbench: &'a Workbench<'a>,
    /// The options that select its tree.
    pub selected_by: &'a [String],
    /// A tree whose own failures do not count, and with which answers are compared.
    pub base: Option<&'a Workbench<'a>>,
    /// Its programs are those of a compat process, and their answers are compared with a native one's.
    pub pairs: bool,
    pub target: &'a Target,
    pub flavour: Flavour,
    /// Those that are its seeds.
    pub tests: &'a [Test],
    pub aims: &'a [Aim],
    /// Whether an aim that the kernel lacks is an error.
    pub must_aim: bool,
    /// The corpus of earlier explorations.
    pub saved: &'a [Program],
    pub time: Duration,
    pub logs: Logs,
}

impl Search<'_> {
    pub(super) fn kernel_name(&self) -> String {
        format!("{} {}", self.target.name, self.flavour)
    }

    /// The patches for known issues that fit both trees.
    fn fixes(&self) -> Result<Vec<&'static str>> {
        let Runner {
            cache,
            request,
            options,
            ..
        } = self.runner;
        let mut fixes = all_fixes();
        fixes.retain(|fix| !options.known.is_turned_off(fix) || request.options.fix_known_issues);
        for tree in self.base.into_iter().chain([self.workbench]) {
            (_, fixes) = apply_fixes(cache, tree.source.clone(), &fixes)?;
        }
        Ok(fixes)
    }

    /// Builds all that a guest needs, so that none of that counts as exploring.
    fn build(&self, tree: &Workbench<'_>) -> Result<Kernel> {
        let logs = self.logs.below("build").fresh()?;
        let hooked = tree.hooked_products(self.target, self.flavour, &logs);
        for (_, abi) in self.target.processes() {
            hooked.driver(abi)?;
        }
        if !self.runner.options.no_modules {
            let kernel = hooked.kernel()?;
            if kernel.config.can_serve_hook() {
                hooked.our_modules(&kernel)?;
                return Ok(kernel);
            }
        }
        Ok(tree.products(self.target, self.flavour, &logs).kernel()?)
    }

    pub fn run(&self) -> Result<(Exploration, Kept)> {
        let (rings, missed) = Rings::around(self.aims, &self.workbench.source)?;
        if let Some(aim) = missed.first().filter(|_| self.must_aim) {
            bail!("--aim {aim}: this kernel's RDMA code has no such file or function");
        }
        let mut extras = self.runner.request.extras.clone();
        (extras.coverage, extras.fixes) = (false, self.fixes()?);
        let bench = Bench {
            search: self,
            carrier: Given::carrier()?,
            tree: self.workbench.with_extras(&extras),
            base: self.base.map(|base| base.with_extras(&extras)),
            is_patched: !extras.fixes.is_empty(),
        };
        bench
            .base
            .iter()
            .try_for_each(|base| self.build(base).map(drop))?;
        let kernel = self.build(&bench.tree)?;
        let has_hook = kernel.facts.has_hook;
        ensure!(
            has_hook || !self.must_aim || self.aims.is_empty(),
            "--aim needs the hook, which our Rust modules serve, and this kernel has none of those"
        );

        // Without the hook, or with no function at the aim, programs run but nothing shows that they reach it.
        let can_tell_reach = self.aims.is_empty() || has_hook && rings.count() > 0;
        let mut state = State::new(
            Corpus::new(
                self.runner.seed,
                if has_hook { rings } else { Rings::default() },
            ),
            Recordings::open(self, &kernel),
        );
        for program in self.saved.iter().cloned().chain(
            seeds::tests(self, &kernel, self.flavour)?
                .into_iter()
                .map(Program::Twisted),
        ) {
            state.add(program);
        }
        let workers = Workers {
            bench: &bench,
            known: self
                .runner
                .options
                .known
                .of_kernel(&kernel.release, &kernel.config)
                .with_fixes(&kernel.facts.fixes),
            start: Instant::now(),
            step: Step::start(format_args!("exploring {}", self.kernel_name())),
            state: Mutex::new(state),
        };
        std::thread::scope(|scope| {
            let (workers, guests) = (&workers, crate::host::or_cpus(self.runner.options.guests));
            let threads = Vec::from_iter(
                (1..=guests).map(|number| scope.spawn(move || workers.work(number))),
            );
            (threads.into_iter()).try_for_each(|thread| thread.join().expect("a worker panicked"))
        })?;

        let State {
            corpus,
            recordings,
            unrecorded,
            findings,
            compared,
            changed,
            known,
            ..
        } = workers.state.into_inner().expect("no panic");
        // What an untrusted kernel has said must not outlast its review.
        if bench
            .base
            .as_ref()
            .unwrap_or(&bench.tree)
            .tools
            .sandbox
            .is_none()
        {
            recordings.save()?;
        }
        let exploration = Exploration {
            schema: 1,
            tree: self.workbench.source.description.clone(),
            compilers: self.workbench.tools.versions.clone(),
            kernel: self.kernel_name(),
            patched: extras.fixes.len(),
            seed: self.runner.seed,
            seconds: workers.start.elapsed().as_secs(),
            programs: corpus.programs,
            operations: corpus.operations,
            branches: corpus.blocks.len(),
            twisted_branches: corpus.blocks.len() - corpus.blocks_of_seeds.len(),
            reached: can_tell_reach && corpus.has_reached,
            never_requested: match unrecorded.is_empty() {
                true => requests::missing(&self.workbench.source, &recordings)?,
                false => Vec::new(),
            },
            interrupted: interrupt::requested(),
            findings,
            compared,
            changed,
            known,
        };
        let mut kept = corpus.into_kept();
        let twisted = unrecorded.into_iter().filter(|own| !own.twists.is_empty());
        kept.all.extend(twisted.map(Program::Twisted));
        Ok((exploration, kept))
    }
}
