// SPDX-License-Identifier: GPL-2.0-only

//! Answers to a script that differ between a tree and its base, or between a compat and a native process.

use super::bench::{Bench, Way, programs_of};
use super::observed::Observed;
use super::outcome::Changed;
use super::shrink::{brief, shrink};
use crate::compare::{answers, intended};
use crate::model::comparison::Answer;
use crate::model::results::TestResult;
use crate::protocol::program::{self, Program, Script};
use crate::runner::Logs;
use anyhow::Result;

/// With so many other timings, each side must keep to its answer.
const TIMINGS: u64 = 5;

/// Each difference between two guests that were given the same scripts, with the index of its script.
fn between(bench: &Bench<'_>, old: &TestResult, new: &TestResult) -> Vec<(usize, Answer)> {
    let (old_observed, new_observed) = (Observed(old), Observed(new));
    let (before, mut found) = (old_observed.traces(), Vec::new());
    for (index, after) in new_observed.traces() {
        let answers = before
            .get(&index)
            .map(|before| answers::between_traces(new.id(), before, after));
        found.extend(answers.into_iter().flatten().map(|answer| (index, answer)));
    }
    found.retain(|(_, answer)| !bench.search.pairs || intended::find(answer).is_none());
    found
}

/// Of the differences between two guests that have run `programs`, those that stay with another timing.
/// Most are addresses or stale memory, and one more guest on each side gets rid of all those.
pub(super) fn steady(
    bench: &Bench<'_>,
    programs: &[Program],
    [old, new]: [&TestResult; 2],
    way: &Way,
    logs: &Logs,
) -> Result<Vec<(Script, Answer)>> {
    let mut first = between(bench, old, new);
    first.dedup_by_key(|(index, _)| *index);
    let script = |index: usize| programs.get(index)?.script().cloned();
    let (scripts, answers): (Vec<_>, Vec<_>) = first
        .into_iter()
        .filter_map(|(index, answer)| Some((script(index)?, answer)))
        .unzip();
    if scripts.is_empty() {
        return Ok(Vec::new());
    }
    let way = Way {
        luck: way.luck.plus(TIMINGS + 1),
        ..way.clone()
    };
    let programs = programs_of(&scripts);
    let old = bench.boot_other(&programs, &way, logs)?;
    let new = bench.boot(&bench.tree, &programs, &way, logs)?;
    let mut again = between(bench, &old, &new);
    again.retain(|(index, answer)| {
        answers
            .get(*index)
            .is_some_and(|first| first.to_string() == answer.to_string())
    });
    Ok(again
        .into_iter()
        .map(|(index, answer)| (scripts[index].clone(), answer))
        .collect())
}

/// One difference that is being followed up.
pub(super) struct Difference<'a> {
    pub bench: &'a Bench<'a>,
    pub answer: Answer,
    pub way: &'a Way,
    pub logs: Logs,
}

impl Difference<'_> {
    /// The error has how many of the scripts have run without showing it.
    fn first_to_show(&self, scripts: &[Script], timing: u64) -> Result<(usize, TestResult), usize> {
        let way = Way {
            luck: self.way.luck.plus(timing),
            ..self.way.clone()
        };
        let (bench, programs) = (self.bench, programs_of(scripts));
        let old = bench.boot_other(&programs, &way, &self.logs.below("base"));
        let new = bench.boot(&bench.tree, &programs, &way, &self.logs.below("tree"));
        let (Ok(old), Ok(new)) = (old, new) else {
            return Err(scripts.len());
        };
        let is_own = |(index, answer): &(usize, Answer)| {
            *index < scripts.len() && answer.to_string() == self.answer.to_string()
        };
        match between(bench, &old, &new).into_iter().find(is_own) {
            Some((index, _)) => Ok((index, new)),
            None => Err(Observed(&old).begun().min(Observed(&new).begun())),
        }
    }

    /// `None` if the difference may be luck.
    pub fn follow_up(self, script: &Script, seconds: u64) -> Result<Option<Changed>> {
        let steady = |script: &Script, timings| {
            let results = (1..=timings).map(|timing| {
                self.first_to_show(std::slice::from_ref(script), timing)
                    .ok()
            });
            Some(results.collect::<Option<Vec<_>>>()?.pop()?.1)
        };
        if steady(script, 1).is_none() {
            return Ok(None);
        }
        let shorter = shrink(script, self.bench.end_of_shrinking(), |scripts| {
            self.first_to_show(scripts, 0).map(|(index, _)| index)
        });
        let mut choices = [brief(&shorter), script.clone()].into_iter();
        let Some((script, result)) =
            choices.find_map(|script| steady(&script, TIMINGS).map(|result| (script, result)))
        else {
            return Ok(None);
        };
        let programs = programs_of(&[script]);
        let (file, _) = self.bench.save(
            &self.answer.to_string(),
            &programs,
            self.way.luck,
            &result,
            &self.logs,
        )?;
        Ok(Some(Changed {
            answer: self.answer,
            seconds,
            program: program::encode(&programs),
            file,
        }))
    }
}
