// SPDX-License-Identifier: GPL-2.0-only

//! The process that runs scripts, for as long as they are of its side.

use super::clean_up::{self, Start};
use super::hook::Hook;
use super::player::{Player, Round, Symbols};
use super::progress::{self, Health};
use super::{keeper, load_guide, load_programs};
use crate::executor::trace;
use crate::harness::check::{HarnessError, go_on};
use crate::harness::{self, wait};
use crate::sys::kernel_log::KernelLog;
use crate::sys::scheduler::{self, Rank};
use anyhow::Result;
use rdmatest_protocol::guide::{self, Guide};
use rdmatest_protocol::program::{Line, Program, Script};
use rdmatest_protocol::{Event, Job};
use std::collections::BTreeSet;
use std::time::Duration;

/// Its exit code once no further program is to run.
pub const STOP: i32 = 3;

/// A sweep with no numbers ends here at the latest.
const MAX_ROUNDS: u32 = 5000;

struct World {
    symbols: Symbols,
    _handles: keeper::Handles,
}

struct Stage<'a> {
    hook: Option<&'a Hook>,
    guide: Option<Guide>,
    is_traced: bool,
    start: Start,
    log: KernelLog,
    world: Option<World>,
    /// Whether a script has been named as the likely cause of a report.
    has_suspect: bool,
    /// A module that is loaded again has all its blocks taken for new.
    told_blocks: BTreeSet<[u32; 2]>,
    /// What the running script has to tell the host.
    rounds: u32,
    blocks: Vec<u32>,
    steps: Vec<u32>,
}

/// Runs the given programs from the `first` on.
pub fn run(first: usize, job: &Job) -> Result<()> {
    wait::set_scale(job.patience_percent);
    // If a script takes all memory, its own process must be the one that is killed.
    crate::sys::write_text("/proc/self/oom_score_adj", "1000")?;
    if job.is_traced {
        crate::sys::use_common_addresses();
    }
    keeper::start();
    let (programs, hook) = (load_programs()?, Hook::open());
    let mut stage = Stage {
        hook: hook.as_ref(),
        guide: load_guide()?,
        is_traced: job.is_traced,
        start: Start::note()?,
        log: KernelLog::open()?,
        world: None,
        has_suspect: false,
        told_blocks: BTreeSet::new(),
        rounds: 0,
        blocks: Vec::new(),
        steps: Vec::new(),
    };
    let script_at = |index| {
        programs
            .get(index)
            .and_then(Program::script)
            .filter(|script| script.side == programs[first].side())
    };
    for (index, script) in (first..).map_while(|index| Some((index, script_at(index)?))) {
        if stage.guide.is_none() {
            progress::go_on_at(Some(index + 1).filter(|next| *next < programs.len()));
        }
        progress::begin(index, stage.guide.as_ref())?;
        let shares = script_at(index + 1).is_some_and(|next| next.has_world_of(script));
        if go_on(stage.run(index, script, shares)) != Some(true) {
            std::process::exit(STOP);
        }
    }
    Ok(())
}

impl Stage<'_> {
    /// Returns whether the guest is fit for the next script, which `shares` the world or not.
    fn run(&mut self, index: usize, script: &Script, shares: bool) -> Result<bool> {
        if self.is_traced {
            trace::prepare();
        }
        let is_fit = match self.sweep(index, script) {
            Err(error) if error.is::<HarnessError>() && self.guide.is_some() => {
                self.end_world().map(|()| true)
            }
            result => result,
        }?;
        if is_fit && !shares {
            self.end_world()?;
        }
        if let Some(text) = trace::finish() {
            trace::save(&format!("{}{index}\n{text}", guide::PROGRAM))?;
        }
        let rounds = std::mem::take(&mut self.rounds);
        if self.guide.is_some() {
            let mut blocks = std::mem::take(&mut self.blocks);
            blocks.extend(
                self.hook
                    .map(Hook::take)
                    .transpose()?
                    .unwrap_or_default()
                    .blocks,
            );
            let new = blocks
                .as_chunks()
                .0
                .iter()
                .filter(|block| self.told_blocks.insert(**block));
            let blocks = Vec::from_iter(new.flatten().copied());
            let lists = [
                progress::list(
                    index,
                    guide::RAN,
                    &[rounds, rounds * script.lines.len() as u32],
                ),
                progress::list(index, guide::BLOCKS, &blocks),
                progress::list(index, guide::STEPS, &std::mem::take(&mut self.steps)),
            ];
            harness::observe_now(lists.concat());
        }
        Ok(is_fit && self.is_fit(index)?)
    }

    fn is_fit(&mut self, index: usize) -> Result<bool> {
        let health = progress::health(&mut self.log)?;
        if health != Health::Fine && !std::mem::replace(&mut self.has_suspect, true) {
            progress::mark(index, guide::SUSPECT);
        }
        // The explorer gives the rest to its next guest. A user's programs must all run.
        Ok(health == Health::Fine || health == Health::Alarming && self.guide.is_none())
    }

    fn tell_round(&self, text: String) {
        if self.guide.is_none() && !self.has_suspect {
            harness::observe_now([(guide::ROUND.into(), text)]);
        }
    }

    /// Runs each round of a script.
    fn sweep(&mut self, index: usize, script: &Script) -> Result<bool> {
        let Some((at, mut numbers)) = script.sweep() else {
            return self.round(index, script, Round::default()).map(|_| true);
        };
        let line = &script.lines[at];
        if numbers.is_empty() {
            numbers.extend(1..=MAX_ROUNDS);
        }
        // Another kernel may lack the function.
        let may_move =
            self.guide.is_none() && line.name().0 == "pause" && line.name().1 != Line::ANYWHERE;
        for is_anywhere in [false].into_iter().chain(may_move.then_some(true)) {
            let mut hits = 0;
            for &nth in &numbers {
                let has_hit = self.round(index, script, Round { nth, is_anywhere })?;
                if !self.is_fit(index)? {
                    return Ok(false);
                }
                if !has_hit {
                    break;
                }
                hits += 1;
            }
            if hits > 0 {
                self.tell_round(String::new());
                return Ok(true);
            }
        }
        let why = match (line.name().0, self.hook) {
            ("pause", None) => {
                "needs the hook, which only a kernel with Rust that rdmatest builds has"
            }
            _ => "never had an effect",
        };
        Err(HarnessError(format!("`{}` of program {} {why}", line.text(), index + 1)).into())
    }

    /// Returns whether its pause or its fault has hit.
    fn round(&mut self, index: usize, script: &Script, round: Round) -> Result<bool> {
        // Once in a while is enough, since the limit is long.
        if self.rounds.is_multiple_of(8) {
            harness::report(Event::Alive);
        }
        self.rounds += 1;
        if self.world.is_none() {
            self.world = Some(self.make_world(index, &script.world)?);
        }
        let is_measured = self
            .guide
            .as_ref()
            .is_some_and(|guide| guide.measured.contains(&(index as u32)));
        let symbols = self.world.iter().flat_map(|world| world.symbols.clone());
        let on_pause = |place: &str| self.tell_round(format!("{} {place}", round.nth));
        let mut player = Player::new(self.hook, symbols.collect());
        player.on_pause = &on_pause;
        if round.nth > 0 {
            self.tell_round(round.nth.to_string());
        }
        let mut steps = Vec::new();
        // What an operation starts in the kernel is then done before the next operation.
        let played = scheduler::at(Rank::Below, || match is_measured {
            true => script
                .lines
                .iter()
                .try_for_each(|line| player.measure(line).map(|step| steps.extend(step.encode()))),
            false => trace::during(|| player.play(&script.lines, round)),
        });
        let Player {
            has_hit, blocks, ..
        } = player;
        self.steps.extend(steps);
        self.blocks.extend(blocks);
        keeper::watch(Duration::ZERO, || drop(keeper::take()));
        if script.lines.iter().any(|line| line.name().0 == "starve") {
            clean_up::end_faults();
        }
        if script.changes_world() {
            self.end_world()?;
        }
        played.map_err(|error| HarnessError(format!("program {}: {error:#}", index + 1)))?;
        Ok(has_hit)
    }

    /// Each of its operations must work.
    fn make_world(&mut self, index: usize, lines: &[Line]) -> Result<World> {
        let mut player = Player::new(None, Symbols::new());
        let make = |line: &Line| {
            player
                .run(line)?
                .map(drop)
                .map_err(|errno| anyhow::anyhow!("{}: {errno}", line.text()))
        };
        let made = scheduler::at(Rank::Below, || lines.iter().try_for_each(make));
        let world = World {
            symbols: player.symbols,
            _handles: keeper::take(),
        };
        match made {
            Ok(()) => Ok(world),
            Err(error) => {
                self.world = Some(world);
                Err(HarnessError(format!(
                    "the world of program {} cannot be made: {error:#}",
                    index + 1
                ))
                .into())
            }
        }
    }

    fn end_world(&mut self) -> Result<()> {
        match self.world.take().map(drop) {
            Some(()) => self.start.restore(),
            None => Ok(()),
        }
    }
}
