// SPDX-License-Identifier: GPL-2.0-only

//! Finding the commit that brought a failure. Wherever the evidence is not enough, the answer is a
//! skip or a range, and never a guess.

mod odds;
mod search;

pub use odds::Odds;
pub use search::{Next, Search};

use crate::judge::Obstacle;
use crate::results::{CaseId, Status, TestResult};
use crate::source::Description;
use crate::source::git::Commit;
use crate::tools::Versions;
use anyhow::{Result, bail};
use serde::{Deserialize, Serialize};

/// The exit code that makes `git bisect run` stop, and mark nothing.
pub const ABORT: u8 = 128;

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
}

impl Wanted {
    pub fn of(failure: &TestResult) -> Self {
        Self {
            case: failure.id(),
            signature: failure.signature.clone(),
        }
    }

    /// What one run says. An error means that it says nothing about any commit.
    pub fn mark(&self, results: &[TestResult]) -> Result<Mark> {
        let Some(result) = results.iter().find(|result| result.id() == self.case) else {
            bail!("{} did not run", self.case)
        };
        Ok(match result.status {
            Status::Pass | Status::Xpass => Mark::Good,
            Status::Fail | Status::Xfail if result.signature == self.signature => Mark::Bad,
            // It may have ended before it came to the failure that we want.
            Status::Fail | Status::Xfail => {
                Mark::Skip(format!("it fails in another way: {}", result.signature))
            }
            Status::Skip => Mark::Skip(result.message.clone()),
            Status::Error if Obstacle::of(result) == Some(Obstacle::Ours) => {
                bail!("{}", result.message)
            }
            Status::Error if Obstacle::of(result) == Some(Obstacle::Guest) => {
                Mark::Skip(result.message.clone())
            }
            Status::Error => Mark::Skip(result.signature.clone()),
        })
    }
}

/// One commit that was judged.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Step {
    pub commit: Commit,
    pub mark: Mark,
    pub runs: u32,
    pub seconds: f64,
}

/// As `bisect --json` writes it.
#[derive(Serialize)]
pub struct Finding {
    pub schema: u32,
    /// That of BAD.
    pub tree: Description,
    pub compilers: Versions,
    /// On the oldest commit that showed it.
    pub failure: TestResult,
    pub odds: Odds,
    pub steps: Vec<Step>,
    /// The culprit, or a range with the newest first.
    pub suspects: Vec<Commit>,
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::results::sample;

    #[test]
    fn only_the_wanted_failure_is_bad_and_our_own_marks_nothing() {
        let run = |outcome| {
            sample(&[
                &format!("x86_64 native umad.a {outcome}"),
                "x86_64 native umad.b fail s",
            ])
            .results
        };
        let wanted = Wanted::of(&run("fail s")[0]);
        let mark = |outcome| match wanted.mark(&run(outcome)) {
            Ok(Mark::Good) => "good",
            Ok(Mark::Bad) => "bad",
            Ok(Mark::Skip(_)) => "skip",
            Err(_) => "abort",
        };
        assert_eq!(
            ["pass", "xpass", "fail s"].map(mark),
            ["good", "good", "bad"]
        );
        assert_eq!(
            [
                "fail t",
                "xfail t",
                "skip",
                "error kernel build failed",
                "error boot failed: hang"
            ]
            .map(mark),
            ["skip"; 5]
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
