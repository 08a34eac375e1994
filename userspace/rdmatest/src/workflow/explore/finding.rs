// SPDX-License-Identifier: GPL-2.0-only

//! From a guest's failure to a finding: does it come back, how short can it be, and does the base have it too?

use super::bench::{Bench, Luck, Way, programs_of};
use super::observed::Observed;
use super::outcome::Found;
use super::shrink::{brief, shrink, with_rounds, with_sweep};
use crate::model::results::{Status, TestResult};
use crate::protocol::guide::Guide;
use crate::protocol::program::{self, Line, Program, Script};
use crate::runner::{Logs, places_of};
use anyhow::Result;

const MAX_SUSPECTS: usize = 48;
/// With so many other seeds a failure is looked for again. If it shows with each, the base must pass with as many.
const SEEDS: u64 = 3;
/// Otherwise the base may have it and be lucky, and must pass with so many.
const SEEDS_AGAINST_LUCK: u64 = 24;

/// A hang's signature does not say where, so this adds the first function of a module in a blocked task's stack.
pub(super) fn name_of(result: &TestResult) -> String {
    let own = places_of(result)
        .into_iter()
        .find(|place| place.module.is_some());
    match own.filter(|_| result.signature == "hang") {
        Some(place) => format!("hang in {}", place.symbol),
        None => result.signature.clone(),
    }
}

/// One failure that is being followed up.
pub(super) struct Failure<'a> {
    pub bench: &'a Bench<'a>,
    /// Of the guest that has met it.
    pub first: &'a TestResult,
    pub way: &'a Way,
    pub logs: Logs,
}

/// Programs that show a failure as `run --program` runs them.
type Shown = (Vec<Program>, TestResult);

impl Failure<'_> {
    fn way(&self, is_guided: bool) -> Way {
        let seeks_leaks = self.first.signature.starts_with("leak");
        let guide = Guide {
            seeks_leaks,
            ..Guide::default()
        };
        Way {
            luck: self.way.luck,
            guide: is_guided.then_some(guide),
            traces: false,
        }
    }

    /// The error has how many of the programs have run without showing it.
    fn again(
        &self,
        programs: &[Program],
        is_guided: bool,
        folder: &str,
    ) -> Result<TestResult, usize> {
        let result = self.bench.boot(
            &self.bench.tree,
            programs,
            &self.way(is_guided),
            &self.logs.below(folder),
        );
        match result {
            Ok(result)
                if result.status == Status::Fail && name_of(&result) == name_of(self.first) =>
            {
                Ok(result)
            }
            Ok(result) => Err(Observed(&result).begun()),
            Err(_) => Err(programs.len()),
        }
    }

    fn show(&self, programs: Vec<Program>) -> Option<Shown> {
        let result = self.again(&programs, false, "shrinking").ok()?;
        Some((programs, result))
    }

    fn first_to_show(&self, scripts: &[Script]) -> Result<usize, usize> {
        let result = self.again(&programs_of(scripts), true, "shrinking")?;
        Observed(&result)
            .involved()
            .min(scripts.len())
            .checked_sub(1)
            .ok_or(scripts.len())
    }

    /// What a script has broken often shows only when its world ends. So this gives each of the last scripts a world of its own.
    /// If that does not do, it tries all their points, whose numbers shift with what has run before.
    fn culprit(&self, involved: &[Program]) -> Option<Shown> {
        let last = involved.last()?.script()?;
        let scripts = involved
            .iter()
            .rev()
            .map_while(Program::script)
            .take(MAX_SUSPECTS);
        let mut suspects = Vec::from_iter(
            scripts
                .take_while(|script| script.has_world_of(last))
                .cloned(),
        );
        let swept = suspects.iter().filter(|script| script.sweep().is_some());
        suspects.extend(Vec::from_iter(swept.map(|script| with_rounds(script, &[]))));
        let apart = |(index, script): (usize, &Script)| {
            let nap = (index % 2 == 1).then(|| Line::of(["wait"]));
            Script {
                world: Vec::from_iter(script.world.iter().cloned().chain(nap)).into(),
                ..script.clone()
            }
        };
        let index = self
            .first_to_show(&Vec::from_iter(suspects.iter().enumerate().map(apart)))
            .ok()?;
        self.show(programs_of(&suspects[index..=index]))
    }

    /// The fewest of the `involved` programs that show it. A report may come long after its cause.
    fn isolate(&self, involved: &[Program]) -> Option<Shown> {
        let last = |count: usize| involved[involved.len() - count..].to_vec();
        if let Some(shown) = self.show(last(1)) {
            return Some(shown);
        }
        if let Some(shown) = self.culprit(involved) {
            return Some(shown);
        }
        let shows = |programs: &[Program]| self.again(programs, true, "shrinking").is_ok();
        let mut counts = Vec::from_iter([32, usize::MAX].map(|count| count.min(involved.len())));
        counts.dedup();
        let mut programs = counts
            .into_iter()
            .map(last)
            .find(|programs| shows(programs))?;
        let (mut size, mut start) = (programs.len() / 2, 0);
        let end = self.bench.end_of_shrinking();
        while std::time::Instant::now() < end {
            if start >= programs.len() {
                (size, start) = (size / 2, 0);
            }
            size = size.min(programs.len() / 2);
            if size == 0 {
                break;
            }
            let fewer = [
                &programs[..start],
                &programs[programs.len().min(start + size)..],
            ]
            .concat();
            match shows(&fewer) {
                true => programs = fewer,
                false => start += size,
            }
        }
        self.show(programs)
    }

    /// The shortest form of a script that shows it. Its sweep no longer counts points if that can be helped,
    /// since any change to the kernel changes their numbers.
    fn shorten(&self, script: &Script, result: &TestResult) -> Option<Shown> {
        let pinned = Observed(result)
            .round()
            .map_or(script.clone(), |(number, _)| with_rounds(script, &[number]));
        let shorter = shrink(&pinned, self.bench.end_of_shrinking(), |scripts| {
            self.first_to_show(scripts)
        });
        let show = |script: &Script| self.show(vec![Program::Script(brief(script))]);
        let (programs, result) = [&shorter, &pinned].into_iter().find_map(show)?;
        let script = programs[0].script()?;
        let general = match Observed(&result).round() {
            Some((_, Some(function))) => {
                show(&with_sweep(script, |_| Line::of(["pause", function])))
            }
            Some((_, None)) => show(&with_rounds(script, &[])),
            None => None,
        };
        general.or(Some((programs, result)))
    }

    /// Whether the base, if there is one, passes `programs` with so many `seeds`.
    fn base_passes(&self, programs: &[Program], seeds: u64) -> bool {
        let Some(base) = &self.bench.base else {
            return true;
        };
        (0..seeds).all(|more| {
            let way = Way {
                luck: self.way.luck.plus(more),
                ..self.way(false)
            };
            let result = self
                .bench
                .boot(base, programs, &way, &self.logs.below("base"));
            result.is_ok_and(|result| result.status == Status::Pass)
        })
    }

    /// Whether the tree shows it with other seeds too, and the base with none.
    fn is_new(&self, programs: &[Program]) -> bool {
        let shows_with = |more: &u64| {
            let way = Way {
                luck: self.way.luck.plus(*more),
                ..self.way.clone()
            };
            let failure = Failure {
                way: &way,
                logs: self.logs.clone(),
                ..*self
            };
            failure.again(programs, false, "shrinking").is_ok()
        };
        // The points of the base have other numbers, and may be in other functions.
        let anywhere = |line: &Line| match line.name().0 {
            "pause" => Line::of(["pause", Line::ANYWHERE]),
            _ => line.clone(),
        };
        let widen = |program: &Program| {
            program.script().map_or(program.clone(), |script| {
                Program::Script(with_sweep(&with_rounds(script, &[]), anywhere))
            })
        };
        let seeds = match (1..=SEEDS).filter(shows_with).count() as u64 {
            0 => return false,
            SEEDS => SEEDS,
            _ => SEEDS_AGAINST_LUCK,
        };
        self.base_passes(&Vec::from_iter(programs.iter().map(widen)), 1)
            && self.base_passes(programs, seeds)
    }

    /// `None` if there is a base, and that may have the failure too.
    pub fn follow_up(&self, begun: &[Program], seconds: u64) -> Result<Option<Found>> {
        let first_log = self.logs.clone().fresh()?.join("guest-first.log");
        (self.first.log.iter()).try_for_each(|first| std::fs::copy(first, &first_log).map(drop))?;
        let involved = &begun[..Observed(self.first).involved().clamp(1, begun.len())];
        let mut shown = self.isolate(involved);
        if let Some((programs, _)) = &shown {
            crate::host::files::write_atomically(
                &self.logs.0.join("program-first"),
                program::encode(programs).as_bytes(),
            )?;
        }
        if self.bench.base.is_some()
            && !shown
                .as_ref()
                .is_some_and(|(programs, _)| self.base_passes(programs, 1))
        {
            return Ok(None);
        }
        if let Some((programs, result)) = &shown
            && let [Program::Script(script)] = &programs[..]
        {
            shown = self.shorten(script, result).or(shown);
        }
        let programs = shown.as_ref().map_or(involved, |(programs, _)| programs);
        if self.bench.base.is_some() && !self.is_new(programs) {
            return Ok(None);
        }
        let last = shown
            .as_ref()
            .and_then(|_| self.again(programs, false, "shrunk").ok());
        let result = last.as_ref().unwrap_or(self.first);
        let (name, Luck { seed, cpus }) = (name_of(self.first), self.way.luck);
        let (file, rerun) = self
            .bench
            .save(&name, programs, self.way.luck, result, &self.logs)?;
        Ok(Some(Found {
            signature: name,
            kernel: self.bench.search.kernel_name(),
            message: result.message.clone(),
            stack: result.stack.clone(),
            point: result.point.clone(),
            seconds,
            program: program::encode(programs),
            file,
            log: last
                .as_ref()
                .and_then(|last| last.log.clone())
                .or(Some(first_log)),
            seed,
            cpus,
            rerun: last.is_some().then_some(rerun),
        }))
    }
}
