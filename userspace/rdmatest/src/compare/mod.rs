// SPDX-License-Identifier: GPL-2.0-only

//! What changed between the results of two trees.

pub mod abi;

use crate::judge::Obstacle;
use crate::results::{CaseId, Exit, Results, Status, TestResult};
use crate::source::Description;
use crate::source::git::Commit;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    NewlyFailing,
    NoLongerRun,
    /// One of the two has no verdict.
    Unknown,
    Fixed,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Change {
    pub kind: Kind,
    #[serde(flatten)]
    pub case: CaseId,
    /// `None` where there is no result.
    pub before: Option<Status>,
    pub after: Option<Status>,
    pub signature: String,
    pub message: String,
    pub rerun: Option<String>,
    /// Earlier commits that gave this test no verdict, and so may have brought the change.
    pub untested: Vec<String>,
    /// Of how many further runs with a verdict, how many failed: `(failed, runs)`.
    pub repeats: Option<(usize, usize)>,
}

/// What one tree changed.
#[derive(Debug, Serialize, Deserialize)]
pub struct Step {
    /// `None` for the tree under test, unless `--each` found that to be a commit.
    pub commit: Option<Commit>,
    pub changes: Vec<Change>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Comparison {
    pub base: Option<Description>,
    pub steps: Vec<Step>,
}

impl Comparison {
    pub fn count(&self, kind: Kind) -> usize {
        self.steps
            .iter()
            .flat_map(|step| &step.changes)
            .filter(|change| change.kind == kind)
            .count()
    }

    pub fn exit(&self) -> Exit {
        match (
            self.count(Kind::NewlyFailing) + self.count(Kind::NoLongerRun),
            self.count(Kind::Unknown),
        ) {
            (1.., _) => Exit::Failed,
            (0, 1..) => Exit::NoVerdict,
            (0, 0) => Exit::Green,
        }
    }

    pub fn is_of_the_same_commits(&self, other: &Self) -> bool {
        let same_base = self
            .base
            .as_ref()
            .zip(other.base.as_ref())
            .is_none_or(|(a, b)| a.content == b.content);
        same_base
            && self
                .steps
                .iter()
                .map(|step| &step.commit)
                .eq(other.steps.iter().map(|step| &step.commit))
    }

    /// Adds the changes that the same commits made on other kernels.
    pub fn extend(&mut self, other: Self) {
        self.base = self.base.take().or(other.base);
        for (ours, theirs) in self.steps.iter_mut().zip(other.steps) {
            ours.changes.extend(theirs.changes);
            ours.changes.sort_by(|a, b| a.case.cmp(&b.case));
        }
    }
}

/// What the repetitions of one case came to.
#[derive(Clone)]
struct Outcome {
    status: Status,
    obstacle: Option<Obstacle>,
    /// The message and the command of each signature that it has with that status.
    ways: BTreeMap<String, (String, Option<String>)>,
    /// The commits since the one that gave this outcome.
    untested: Vec<String>,
}

impl Outcome {
    fn of(repetitions: &[TestResult]) -> Self {
        use Status::*;
        let gravest = [Fail, Error, Xfail, Pass, Xpass]
            .into_iter()
            .find(|&status| repetitions.iter().any(|result| result.status == status));
        let status = gravest.unwrap_or(Skip);
        let those = || {
            repetitions
                .iter()
                .rev()
                .filter(|result| result.status == status)
        };
        let ways = those().map(|result| {
            (
                result.signature.clone(),
                (result.message.clone(), result.rerun.clone()),
            )
        });
        Self {
            status,
            obstacle: those().find_map(Obstacle::of),
            ways: ways.collect(),
            untested: Vec::new(),
        }
    }

    fn first_way_not_in(
        &self,
        other: Option<&Self>,
    ) -> Option<(&String, &(String, Option<String>))> {
        self.ways.iter().find(|(signature, _)| {
            other.is_none_or(|other| {
                other.status != self.status || !other.ways.contains_key(*signature)
            })
        })
    }
}

fn kind(before: Option<&Outcome>, after: Option<&Outcome>) -> Option<Kind> {
    use Status::*;
    let broken = after.is_some_and(|after| after.obstacle == Some(Obstacle::Kernel));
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
pub struct Standing(BTreeMap<CaseId, Outcome>);

impl Standing {
    pub fn of(results: &Results) -> Self {
        Self(
            results
                .results
                .chunk_by(|a, b| a.id() == b.id())
                .map(|repetitions| (repetitions[0].id(), Outcome::of(repetitions)))
                .collect(),
        )
    }

    /// What `commit` changed against every one of its `parents`. A case to which it gives no verdict
    /// keeps the standing that it had, for the commits that follow.
    pub fn after(mut self, parents: &[&Self], commit: &str) -> (Self, Vec<Change>) {
        let first = &parents[0].0;
        let mut changes = Vec::new();
        for case in self.0.keys().chain(first.keys()).collect::<BTreeSet<_>>() {
            let (before, after) = (first.get(case), self.0.get(case));
            let kinds: Option<Vec<Kind>> = parents
                .iter()
                .map(|parent| kind(parent.0.get(case), after))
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
    use crate::results::sample;

    /// `outcomes` are those of the repetitions of one case, between commas.
    fn standing(outcomes: &str) -> Standing {
        let rows: Vec<String> = outcomes
            .split_terminator(", ")
            .map(|outcome| format!("x86_64 native umad.a {outcome}"))
            .collect();
        Standing::of(&sample(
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
            let (_, changes) = standing(after).after(&[&standing(before)], "c");
            assert_eq!(
                changes.first().map(|change| change.kind),
                expected,
                "{before} -> {after}"
            );
        }
    }

    #[test]
    fn commits_that_do_not_build_share_the_suspicion_and_only_the_first_is_named_for_that() {
        let (one, changes) = standing("error kernel build failed").after(&[&standing("pass")], "1");
        assert_eq!(changes[0].kind, Kind::NoLongerRun);
        let (two, changes) = standing("error kernel build failed").after(&[&one], "2");
        assert!(changes.is_empty());
        let (_, changes) = standing("fail a").after(&[&two], "3");
        assert_eq!(
            (changes[0].kind, changes[0].untested.join(" ")),
            (Kind::NewlyFailing, "1 2".into())
        );
    }

    #[test]
    fn a_merge_is_not_blamed_for_what_one_parent_had() {
        let changes = |second| {
            standing("fail a")
                .after(&[&standing("pass"), &standing(second)], "m")
                .1
                .len()
        };
        assert_eq!((changes("fail a"), changes("pass")), (0, 1));
    }
}
