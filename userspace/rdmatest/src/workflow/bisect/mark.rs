// SPDX-License-Identifier: GPL-2.0-only

//! What one run says about a commit. Wherever the evidence is not enough, it is a skip.

use crate::model::obstacle::Blame;
use crate::model::results::{CaseId, Status, TestResult};
use anyhow::{Result, bail};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Mark {
    Good,
    Bad,
    /// With the reason.
    Skip(String),
}

impl std::fmt::Display for Mark {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Good => f.write_str("good"),
            Self::Bad => f.write_str("bad"),
            Self::Skip(why) => write!(f, "skipped: {why}"),
        }
    }
}

/// The failure that is looked for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Wanted {
    pub case: CaseId,
    pub signature: String,
    /// The signatures of the other findings that it came with.
    beside: Vec<String>,
    /// Those of a run that showed it.
    pub shown_by: Option<Seeds>,
}

/// What sets one run apart from another: see [`Runner`](crate::runner::Runner).
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Seeds {
    pub seed: u64,
    pub variation: u64,
}

impl Wanted {
    pub fn of(failure: &TestResult) -> Self {
        Self {
            case: failure.id(),
            signature: failure.signature.clone(),
            beside: failure
                .findings
                .iter()
                .map(|finding| finding.signature.clone())
                .filter(|other| *other != failure.signature)
                .collect(),
            shown_by: None,
        }
    }

    /// What one run says. An error means that it says nothing about any commit.
    pub fn mark(&self, results: &[TestResult]) -> Result<Mark> {
        let Some(result) = results.iter().find(|result| result.id() == self.case) else {
            bail!("{} did not run", self.case)
        };
        Ok(match result.status {
            Status::Pass | Status::Xpass => Mark::Good,
            Status::Fail if result.shows(&self.signature) => Mark::Bad,
            // The failure that we want shows in spite of this known issue.
            Status::Xfail if self.beside.contains(&result.signature) => Mark::Good,
            // It may have ended before it came to the failure that we want.
            Status::Fail | Status::Xfail => {
                Mark::Skip(format!("it fails in another way: {}", result.signature))
            }
            Status::Skip => Mark::Skip(result.message.clone()),
            Status::Error if Blame::of(result) == Some(Blame::Ours) => {
                bail!("{}", result.message)
            }
            Status::Error if Blame::of(result) == Some(Blame::Guest) => {
                Mark::Skip(result.message.clone())
            }
            Status::Error => Mark::Skip(result.signature.clone()),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::results::sample;

    #[test]
    fn only_the_wanted_failure_is_bad_and_our_own_marks_nothing() {
        let run = |outcome| {
            sample(&[
                &format!("x86_64 native umad.a {outcome}"),
                "x86_64 native umad.b fail s",
            ])
            .results
        };
        let wanted = Wanted::of(&run("fail s+known")[0]);
        let mark = |outcome| match wanted.mark(&run(outcome)) {
            Ok(Mark::Good) => "good",
            Ok(Mark::Bad) => "bad",
            Ok(Mark::Skip(_)) => "skip",
            Err(_) => "abort",
        };
        assert_eq!(
            ["pass", "xpass", "xfail known", "fail s", "fail t+s"].map(mark),
            ["good", "good", "good", "bad", "bad"]
        );
        assert_eq!(
            [
                "fail t",
                "xfail t",
                "xfail s",
                "skip",
                "error kernel build failed",
                "error boot failed: hang"
            ]
            .map(mark),
            ["skip"; 6]
        );
        assert_eq!(
            [
                "error host failed",
                "error interrupted",
                "error set-up failed",
                "error driver build failed"
            ]
            .map(mark),
            ["abort"; 4]
        );
    }
}
