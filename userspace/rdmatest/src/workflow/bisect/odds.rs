// SPDX-License-Identifier: GPL-2.0-only

//! How many passes it takes to trust that a failure is absent.

use serde::{Deserialize, Serialize};

/// How often the failure has shown on commits that have it.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Odds {
    pub failures: u32,
    pub runs: u32,
}

impl Odds {
    /// All that is known of a failure that someone has seen.
    pub const SEEN_ONCE: Self = Self {
        failures: 1,
        runs: 1,
    };
    /// The chance of taking a bad commit for good that a step accepts.
    pub const RISK: f64 = 0.01;
    /// The same for the steps that put a name on the answer.
    pub const FINAL_RISK: f64 = 0.001;

    /// Whether the failure has shown in each of several runs.
    pub fn is_steady(self) -> bool {
        self.runs > 1 && self.failures == self.runs
    }

    /// After so many passes in a row, the chance that a bad commit would have made them is at most `risk`.
    ///
    /// The rate of failure is itself uncertain, and its estimate alone would ask for too few. By Laplace's rule
    /// of succession, a bad commit passes its next run with the chance (passes + 1) / (runs + 2). That holds on
    /// average over all rates; with half the risk it also holds for each of them, the rare ones too.
    pub fn passes_needed(self, risk: f64) -> u32 {
        let mut chance = 1.0;
        let mut passes = 0;
        while chance > risk / 2.0 {
            chance *= f64::from(self.runs - self.failures + passes + 1)
                / f64::from(self.runs + passes + 2);
            passes += 1;
        }
        passes
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn less_evidence_asks_for_more_passes() {
        let needed = |(failures, runs)| Odds { failures, runs }.passes_needed(Odds::RISK);
        assert_eq!(
            [(20, 20), (8, 8), (1, 1), (8, 24), (1000, 3000)].map(needed),
            [2, 3, 19, 17, 14]
        );
    }

    #[test]
    fn a_bad_commit_passes_for_good_once_in_a_hundred() {
        let mut random = fastrand::Rng::with_seed(1);
        for one_in in [2, 3, 10] {
            let fooled = (0..20_000).filter(|_| {
                let mut odds = Odds::default();
                while odds.failures < 8 {
                    odds = Odds {
                        failures: odds.failures + u32::from(random.u32(..one_in) == 0),
                        runs: odds.runs + 1,
                    };
                }
                (0..odds.passes_needed(Odds::RISK)).all(|_| random.u32(..one_in) != 0)
            });
            assert!(fooled.count() <= 200, "one in {one_in}");
        }
    }
}
