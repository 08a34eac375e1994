// SPDX-License-Identifier: GPL-2.0-only

//! How each case stands in one tree, and what a commit changed about that.

use crate::model::comparison::{Change, Kind};
use crate::model::obstacle::Blame;
use crate::model::results::{CaseId, Results, Status, TestResult};
use std::collections::{BTreeMap, BTreeSet};

/// What the repetitions of one case came to.
#[derive(Clone)]
struct Outcome {
    status: Status,
    /// For a subtest, the test that runs it.
    test: Option<CaseId>,
    blame: Option<Blame>,
    /// Whether `ways` has every finding. Stored results may name only the strongest.
    whole: bool,
    /// The message and the command of each signature that it has with that status.
    ways: BTreeMap<String, (String, Option<String>)>,
    /// The signatures of the results themselves.
    headlines: BTreeSet<String>,
    /// The commits since the one that gave this outcome.
    untested: Vec<String>,
}

impl Outcome {
    fn of(repetitions: &[TestResult]) -> Self {
        use Status::*;
        // What shows by chance says nothing about a change.
        let status_of = |result: &TestResult| {
            if result.by_chance {
                Pass
            } else {
                result.status
            }
        };
        let gravest = [Fail, Error, Xfail, Pass, Xpass]
            .into_iter()
            .find(|&status| repetitions.iter().any(|result| status_of(result) == status));
        let status = gravest.unwrap_or(Skip);
        let those = || {
            repetitions
                .iter()
                .rev()
                .filter(|result| status_of(result) == status)
        };
        let ways = those().flat_map(|result| {
            let findings = result
                .findings
                .iter()
                .map(|finding| (&finding.signature, &finding.message));
            findings
                .chain([(&result.signature, &result.message)])
                .map(|(signature, message)| {
                    (signature.clone(), (message.clone(), result.rerun.clone()))
                })
        });
        Self {
            status,
            test: repetitions[0].parent.clone().map(|name| CaseId {
                name,
                ..repetitions[0].id()
            }),
            blame: those().find_map(Blame::of),
            whole: those().all(|result| result.status != Fail || !result.findings.is_empty()),
            headlines: those().map(|result| result.signature.clone()).collect(),
            ways: ways.collect(),
            untested: Vec::new(),
        }
    }

    fn first_way_not_in(
        &self,
        other: Option<&Self>,
    ) -> Option<(&String, &(String, Option<String>))> {
        let other = other.filter(|other| other.status == self.status);
        let is_headline = |signature: &String| self.headlines.contains(signature);
        let is_new = |signature: &String| {
            other.is_none_or(|other| {
                !other.ways.contains_key(signature) && (other.whole || is_headline(signature))
            })
        };
        let new = self.ways.iter().filter(|(signature, _)| is_new(signature));
        new.min_by_key(|(signature, _)| !is_headline(signature))
    }
}

fn kind(before: Option<&Outcome>, after: Option<&Outcome>) -> Option<Kind> {
    use Status::*;
    let broken = after.is_some_and(|after| after.blame == Some(Blame::Kernel));
    match (
        before.map(|before| before.status),
        after.map(|after| after.status),
    ) {
        (Some(Error), _) => Some(Kind::Unknown),
        // Its first commit has been named, and a kernel that is not built cannot skip.
        (None | Some(Skip), Some(Error)) if broken => None,
        (_, Some(Error)) if broken => before?.untested.is_empty().then_some(Kind::NoLongerRun),
        (_, Some(Error)) => Some(Kind::Unknown),
        (_, Some(Fail)) => after?.first_way_not_in(before).map(|_| Kind::NewlyFailing),
        (Some(Pass | Xpass), Some(Xfail)) => Some(Kind::NewlyFailing),
        (Some(Fail | Xfail), Some(Pass | Xpass)) => Some(Kind::Fixed),
        (Some(Pass | Xpass | Fail | Xfail), None | Some(Skip)) => Some(Kind::NoLongerRun),
        _ => None,
    }
}

/// How each case stands in one tree.
pub struct Statuses(BTreeMap<CaseId, Outcome>);

impl Statuses {
    pub fn of(results: &Results) -> Self {
        Self(
            results
                .results
                .chunk_by(|a, b| a.id() == b.id())
                .map(|repetitions| (repetitions[0].id(), Outcome::of(repetitions)))
                .collect(),
        )
    }

    /// Its outcome for a case that `other` has. A subtest that is missing because its test had no
    /// verdict has none either.
    fn beside(&self, other: &Self, case: &CaseId) -> Option<&Outcome> {
        let of_test = || self.0.get(other.0.get(case)?.test.as_ref()?);
        self.0
            .get(case)
            .or_else(|| of_test().filter(|test| test.status == Status::Error))
    }

    /// What `commit` changed against every one of its `parents`. A case to which it gives no verdict
    /// keeps the outcome that it had, for the commits that follow.
    pub fn after(mut self, parents: &[&Self], commit: &str) -> (Self, Vec<Change>) {
        let first = &parents[0].0;
        for case in first.keys() {
            if let Some(outcome) = self.beside(parents[0], case).cloned() {
                self.0.insert(case.clone(), outcome);
            }
        }
        let mut changes = Vec::new();
        for case in self.0.keys().chain(first.keys()).collect::<BTreeSet<_>>() {
            let before = parents[0].beside(&self, case);
            let after = self.0.get(case);
            let kinds: Option<Vec<Kind>> = parents
                .iter()
                .map(|parent| kind(parent.beside(&self, case), after))
                .collect();
            let Some(kind) = kinds.and_then(|kinds| kinds.into_iter().max()) else {
                continue;
            };
            let (telling, other) = match (kind, before) {
                (Kind::Fixed, _)
                | (
                    _,
                    Some(Outcome {
                        status: Status::Error,
                        ..
                    }),
                ) => (before, None),
                _ => (after, before),
            };
            let way = telling.and_then(|telling| telling.first_way_not_in(other));
            let (signature, (message, rerun)) = way
                .map(|(signature, way)| (signature.clone(), way.clone()))
                .unwrap_or_default();
            changes.push(Change {
                kind,
                case: case.clone(),
                before: before.map(|before| before.status),
                after: after.map(|after| after.status),
                signature,
                message,
                rerun: rerun.filter(|_| kind == Kind::NewlyFailing),
                untested: parents
                    .iter()
                    .filter_map(|parent| parent.0.get(case))
                    .flat_map(|before| before.untested.clone())
                    .collect(),
                repeats: None,
            });
        }
        for (case, outcome) in self
            .0
            .iter_mut()
            .filter(|(_, outcome)| outcome.status == Status::Error)
        {
            if let Some(before) = first.get(case) {
                outcome.clone_from(before);
                outcome.untested.push(commit.into());
            }
        }
        (self, changes)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::results::sample;

    /// `outcomes` are those of the repetitions of one case, between commas.
    fn statuses(outcomes: &str) -> Statuses {
        let rows: Vec<String> = outcomes
            .split_terminator(", ")
            .map(|outcome| format!("x86_64 native umad.a {outcome}"))
            .collect();
        Statuses::of(&sample(
            &rows.iter().map(String::as_str).collect::<Vec<_>>(),
        ))
    }

    #[test]
    fn each_pair_of_outcomes_has_its_kind() {
        use Kind::*;
        for (before, after, expected) in [
            ("pass", "pass", None),
            ("fail a", "fail a", None),
            ("fail a, pass", "fail a", None),
            ("skip", "pass", None),
            ("xfail a", "xfail a", None),
            ("skip", "error kernel build failed", None),
            ("pass", "pass, fail a", Some(NewlyFailing)),
            ("fail a", "fail a, fail b", Some(NewlyFailing)),
            ("fail a+b", "fail a+c", Some(NewlyFailing)),
            ("fail a+b+c", "fail a+c", None),
            ("fail a", "fail a+b", None),
            ("xfail a", "fail a", Some(NewlyFailing)),
            ("xfail a", "fail b", Some(NewlyFailing)),
            ("xpass", "xfail a", Some(NewlyFailing)),
            ("", "fail a", Some(NewlyFailing)),
            ("fail a", "pass", Some(Fixed)),
            ("xfail a", "xpass", Some(Fixed)),
            ("pass", "skip", Some(NoLongerRun)),
            ("fail a", "", Some(NoLongerRun)),
            ("pass", "error kernel build failed", Some(NoLongerRun)),
            ("pass", "error boot failed: hang", Some(NoLongerRun)),
            ("pass", "error host failed", Some(Unknown)),
            ("pass", "error interrupted", Some(Unknown)),
            ("pass", "error module build failed", Some(Unknown)),
            ("error kernel build failed", "fail a", Some(Unknown)),
        ] {
            let (_, changes) = statuses(after).after(&[&statuses(before)], "c");
            assert_eq!(
                changes.first().map(|change| change.kind),
                expected,
                "{before} -> {after}"
            );
        }
    }

    #[test]
    fn an_issue_that_shows_by_chance_is_neither_new_nor_fixed() {
        let unlucky = || {
            let mut results = sample(&["x86_64 native umad.a xfail a"]);
            results.results[0].by_chance = true;
            Statuses::of(&results)
        };
        assert!(unlucky().after(&[&statuses("pass")], "c").1.is_empty());
        assert!(statuses("pass").after(&[&unlucky()], "c").1.is_empty());
        let (_, changes) = statuses("fail b").after(&[&unlucky()], "c");
        assert_eq!(changes[0].kind, Kind::NewlyFailing);
    }

    #[test]
    fn commits_that_do_not_build_share_the_suspicion_and_only_the_first_is_named_for_that() {
        let (one, changes) = statuses("error kernel build failed").after(&[&statuses("pass")], "1");
        assert_eq!(changes[0].kind, Kind::NoLongerRun);
        let (two, changes) = statuses("error kernel build failed").after(&[&one], "2");
        assert!(changes.is_empty());
        let (_, changes) = statuses("fail a").after(&[&two], "3");
        assert_eq!(
            (changes[0].kind, changes[0].untested.join(" ")),
            (Kind::NewlyFailing, "1 2".into())
        );
    }

    #[test]
    fn a_merge_is_not_blamed_for_what_one_parent_had() {
        let changes = |second| {
            statuses("fail a")
                .after(&[&statuses("pass"), &statuses(second)], "m")
                .1
                .len()
        };
        assert_eq!((changes("fail a"), changes("pass")), (0, 1));
    }

    #[test]
    fn a_subtest_is_gone_only_if_its_test_had_a_verdict() {
        let with_subtest = |status: &str| {
            let mut results = sample(&[
                "x86_64 native umad.a pass",
                &format!("x86_64 native umad.a.b {status}"),
            ]);
            results.results[1].parent = Some("umad.a".into());
            Statuses::of(&results)
        };
        let last =
            |before: Statuses, after: Statuses| after.after(&[&before], "c").1.pop().unwrap().kind;
        let troubled = || statuses("error host failed");
        assert_eq!(
            last(with_subtest("pass"), statuses("pass")),
            Kind::NoLongerRun
        );
        assert_eq!(
            last(with_subtest("pass"), with_subtest("skip")),
            Kind::NoLongerRun
        );
        assert_eq!(last(with_subtest("pass"), troubled()), Kind::Unknown);
        assert_eq!(last(troubled(), with_subtest("fail s")), Kind::Unknown);
    }
}
