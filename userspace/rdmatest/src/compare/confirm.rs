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

/// How often a `case` has failed among `results`, and how often it has had a verdict. A known issue is no failure.
fn repeats(results: &[TestResult], case: &CaseId) -> (usize, usize) {
    let own = results.iter().filter(|own| own.id() == *case);
    let verdicts = own.filter(|own| !matches!(own.status, Status::Error | Status::Skip));
    let failures = verdicts.clone().filter(|own| own.status == Status::Fail);
    (failures.count(), verdicts.count())
}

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
        let lucky = self.lucky_known_issues(changes);
        changes.retain(|change| !lucky.contains(&change.case));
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
            let (failed, runs) = repeats(&after, &change.case);
            change.repeats = Some((failed, runs));
            unsteady.extend((failed < runs).then(|| change.case.clone()));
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
            "running the tests of {} again, to leave out those that depend on timing",
            counted(answers.len(), "changed answer")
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
        self.keep_steady(
            &mut left,
            "answers",
            |(_, seen), is_new| {
                if is_new {
                    seen.case.clone()
                } else {
                    partner(&seen.case)
                }
            },
            |(index, seen), result, is_new| {
                result.trace.is_empty() || answers::has(result, &answers[*index], seen, is_new)
            },
        );
        let confirmed = BTreeSet::from_iter(left.iter().map(|(index, _)| *index));
        let mut indexes = 0..;
        answers.retain(|_| {
            indexes
                .next()
                .is_some_and(|index| confirmed.contains(&index))
        });
    }

    /// The cases whose known issue has come or gone by luck: one side does not end in the same way with
    /// every timing. Some known issues are races, or depend on what memory holds.
    pub fn lucky_known_issues(&self, changes: &[Change]) -> BTreeSet<CaseId> {
        let is_of_known_issue = |change: &Change| {
            use Status::{Pass, Xfail, Xpass};
            matches!(
                (change.before, change.after),
                (Some(Pass | Xpass), Some(Xfail)) | (Some(Xfail), Some(Pass | Xpass))
            )
        };
        let mut left = Vec::from_iter(changes.iter().filter(|change| is_of_known_issue(change)));
        let cases = |changes: &[&Change]| {
            BTreeSet::from_iter(changes.iter().map(|change| change.case.clone()))
        };
        let all = cases(&left);
        self.keep_steady(
            &mut left,
            "known",
            |change, _| change.case.clone(),
            |change, result, is_new| {
                let first = if is_new { change.after } else { change.before };
                matches!(result.status, Status::Xfail | Status::Fail)
                    == (first == Some(Status::Xfail))
            },
        );
        &all - &cases(&left)
    }

    /// Runs the case of each claim on both sides with other timings, and keeps those that hold each time.
    /// The last argument of both functions says whether the side is the newer one.
    fn keep_steady<Claim>(
        &self,
        claims: &mut Vec<Claim>,
        folder: &str,
        case_of: impl Fn(&Claim, bool) -> CaseId,
        holds: impl Fn(&Claim, &TestResult, bool) -> bool,
    ) {
        for (subject, side, is_new) in [(self.before, "before", false), (self.after, "after", true)]
        {
            let Some(subject) = subject.filter(|_| !claims.is_empty()) else {
                continue;
            };
            let tested = subject.open(&self.runner, |supplier| {
                for variation in 1..=TIMINGS {
                    let cases = claims.iter().map(|claim| case_of(claim, is_new)).collect();
                    let plans = self.plans_of(&cases, 1..=1);
                    if plans.is_empty() || interrupt::requested() {
                        return;
                    }
                    let logs = self.logs.below(format_args!("{folder}-{side}-{variation}"));
                    let runner = Runner {
                        variation,
                        ..self.runner()
                    };
                    let mut results = runner
                        .test_supplied(supplier, &[], &plans, &logs, &|_| {})
                        .results
                        .results;
                    // A test that has no verdict now cannot show a claim to be luck.
                    results.retain(|result| !matches!(result.status, Status::Error | Status::Skip));
                    claims.retain(|claim| {
                        let case = case_of(claim, is_new);
                        let result = results.iter().find(|result| result.id() == case);
                        result.is_none_or(|result| holds(claim, result, is_new))
                    });
                }
            });
            if let Err(error) = tested {
                progress::note(format_args!(
                    "warning: differences may be luck, since a kernel cannot run again: {error:#}"
                ));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::results::sample;

    #[test]
    fn a_failure_has_not_come_back_in_a_run_that_ends_in_a_known_issue() {
        let rows = ["fail", "xfail known", "xfail known", "pass", "error"]
            .map(|status| format!("x86_64 native umad.a {status}"));
        let results = sample(&rows.each_ref().map(String::as_str)).results;
        assert_eq!(repeats(&results, &results[0].id()), (1, 4));
    }
}
