// SPDX-License-Identifier: GPL-2.0-only

//! What changed between the results of two trees, as `run --base` saves it.

use super::results::{CaseId, Exit, Status};
use super::subject::{Commit, Description};
use serde::{Deserialize, Serialize};
use std::fmt;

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

/// A field of an operation's answer that has two values.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Answer {
    pub operation: String,
    pub field: String,
    /// `None` where the answer has no such field.
    pub old: Option<String>,
    pub new: Option<String>,
    pub seen: Vec<Occurrence>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Occurrence {
    #[serde(flatten)]
    pub case: CaseId,
    /// The operation with its arguments.
    pub request: String,
    /// How many such requests the test had made before.
    pub nth: usize,
}

impl fmt::Display for Answer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [old, new] = [&self.old, &self.new].map(|value| value.as_deref().unwrap_or("(absent)"));
        write!(f, "{}: {}: {old} -> {new}", self.operation, self.field)
    }
}

/// What one kernel does unlike another.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Differences {
    pub changes: Vec<Change>,
    #[serde(default)]
    pub answers: Vec<Answer>,
}

/// What one tree changed.
#[derive(Debug, Serialize, Deserialize)]
pub struct Step {
    /// `None` for the tree under test, unless `--each` found that to be a commit.
    pub commit: Option<Commit>,
    #[serde(flatten)]
    pub differences: Differences,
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
            .flat_map(|step| &step.differences.changes)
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
            let (ours, theirs) = (&mut ours.differences, theirs.differences);
            ours.answers.extend(theirs.answers);
            ours.changes.extend(theirs.changes);
            ours.changes.sort_by(|a, b| a.case.cmp(&b.case));
        }
    }
}
