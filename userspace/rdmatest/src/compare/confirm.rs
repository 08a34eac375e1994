// SPDX-License-Identifier: GPL-2.0-only

//! Runs tests again on both sides, to tell what a kernel does from what was luck.

use super::{Subject, answers};
use crate::host::{interrupt, progress, text::counted};
use crate::model::comparison::{Answer, Change, Differences, Kind, Occurrence};
use crate::model::results::{CaseId, Status, TestResult};
use crate::runner::plan::Case;
use crate::runner::{Logs, Runner, Until};
use std::collections::BTreeSet;

/// How many new failures of one comparison are run again, and how often each runs in all.
const CHECKED_FAILURES: usize = 4;
const RUNS: u32 = 5;
/// With how many other timings an answer must stay the same, on each side. One that is a matter of
/// even chance then passes for a difference once in 2,000 comparisons.
const TIMINGS: u64 = 5;
/// In how many of the tests that show a difference it is looked for again.
const CHECKED_TESTS: usize = 2;

pub struct Confirmer<'a> {
    pub runner: Runner<'a>,
    /// They hold every case that may have to run again.
    pub plans: &'a [Vec<Case<'a>>],
    pub logs: Logs,
    /// `None` for saved results, whose kernel cannot run again.
    pub before: Option<&'a Subject<'a>>,
    pub after: Option<&'a Subject<'a>>,
}

impl<'a> Confirmer<'a> {
    pub fn confirm(&self, differences: &mut Differences) {
        self.confirm_failures(&mut differences.changes);
        self.confirm_answers(&mut differences.answers, CaseId::clone);
    }

    fn runner(&self) -> Runner<'a> {
        Runner {
            in_order: false,
            until: Until::End,
            stacks: false,
            counts_lines: false,
            quiet: true,
            ..self.runner
        }
    }

    /// The plans of the `wanted` cases, with each of these repetitions.
    fn plans_of(
        &self,
        wanted: &BTreeSet<CaseId>,
        iterations: std::ops::RangeInclusive<u32>,
    ) -> Vec<Vec<Case<'a>>> {
        let mut plans = Vec::new();
        for cases in self.plans {
            let mut plan = Vec::new();
            for &case in cases
                .iter()
                .filter(|case| case.iteration == 1 && wanted.contains(&case.id()))
            {
                plan.extend(
                    iterations
                        .clone()
                        .map(|iteration| Case { iteration, ..case }),
                );
            }
            plans.extend((!plan.is_empty()).then_some(plan));
        }
        plans
    }

    /// Counts how often each new failure comes back. One that the older kernel shows too is not new.
    pub fn confirm_failures(&self, changes: &mut Vec<Change>) {
        let is_new_failure = |change: &&Change| {
            // A subtest runs only with the test that has it.
            let is_planned = self
                .plans
                .iter()
                .flatten()
                .any(|case| case.id() == change.case);
            change.kind == Kind::NewlyFailing && change.after == Some(Status::Fail) && is_planned
        };
        let checked = changes.iter().filter(is_new_failure).take(CHECKED_FAILURES);
        let checked = BTreeSet::from_iter(checked.map(|change| change.case.clone()));
        let again = |subject: Option<&Subject<'_>>, cases: &BTreeSet<CaseId>, name: &str| {
            let plans = self.plans_of(cases, 2..=RUNS);
            let subject = subject.filter(|_| !plans.is_empty())?;
            Some(
                subject
                    .test(&self.runner(), &plans, &self.logs.below(name), &|_| {})
                    .results
                    .results,
            )
        };
        let Some(after) = again(self.after, &checked, "after") else {
            return;
        };
        let mut unsteady = BTreeSet::new();
        for change in changes
            .iter_mut()
            .filter(|change| checked.contains(&change.case))
        {
            let count = |status| {
                after
                    .iter()
                    .filter(|own| own.status == status && own.id() == change.case)
                    .count()
            };
            let (failed, passed) = (
                count(Status::Fail),
                count(Status::Pass) + count(Status::Xpass),
            );
            change.repeats = Some((failed, failed + passed));
            unsteady.extend((passed > 0).then(|| change.case.clone()));
        }
        let before = again(self.before, &unsteady, "before").unwrap_or_default();
        changes.retain(|change| {
            let is_alike = |own: &TestResult| {
                own.status == Status::Fail
                    && own.id() == change.case
                    && own.shows(&change.signature)
            };
            !before.iter().any(is_alike)
        });
    }

    /// Keeps the `answers` that each side gives with every timing. `partner` leads from a case of the
    /// newer side to that of the older one.
    pub fn confirm_answers(&self, answers: &mut Vec<Answer>, partner: impl Fn(&CaseId) -> CaseId) {
        if answers.is_empty() {
            return;
        }
        progress::note(format_args!(
            "checking {} with other timings",
            counted(answers.len(), "difference")
        ));
        let mut left: Vec<(usize, &Occurrence)> = Vec::new();
        for (index, answer) in answers.iter().enumerate() {
            let mut tests = BTreeSet::new();
            let seen = answer
                .seen
                .iter()
                .filter(|seen| tests.insert(&seen.case.name));
            left.extend(seen.take(CHECKED_TESTS).map(|seen| (index, seen)));
        }
        for (subject, is_new) in [(self.before, false), (self.after, true)] {
            let Some(subject) = subject.filter(|_| !left.is_empty()) else {
                continue;
            };
            let own = |seen: &Occurrence| {
                if is_new {
                    seen.case.clone()
                } else {
                    partner(&seen.case)
                }
            };
            let tested = subject.open(&self.runner, |supplier| {
                for variation in 1..=TIMINGS {
                    let plans =
                        self.plans_of(&left.iter().map(|(_, seen)| own(seen)).collect(), 1..=1);
                    if plans.is_empty() || interrupt::requested() {
                        return;
                    }
                    let name = format!(
                        "{}-timing-{variation}",
                        if is_new { "after" } else { "before" }
                    );
                    let runner = Runner {
                        variation,
                        ..self.runner()
                    };
                    let results = runner
                        .test_supplied(supplier, &[], &plans, &self.logs.below(name), &|_| {})
                        .results;
                    let results = answers::by_case(&results);
                    // A test that has no verdict now cannot show the difference to be luck.
                    left.retain(|(index, seen)| {
                        results.get(&own(seen)).is_none_or(|result| {
                            answers::has(result, &answers[*index], seen, is_new)
                        })
                    });
                }
            });
            if let Err(error) = tested {
                progress::note(format_args!(
                    "warning: differences may be luck, since a kernel cannot run again: {error:#}"
                ));
            }
        }
        let confirmed = BTreeSet::from_iter(left.iter().map(|(index, _)| *index));
        let mut indexes = 0..;
        answers.retain(|_| {
            indexes
                .next()
                .is_some_and(|index| confirmed.contains(&index))
        });
    }
}
