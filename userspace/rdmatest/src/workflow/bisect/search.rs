// SPDX-License-Identifier: GPL-2.0-only

//! Which commit to judge next.

use super::Mark;
use crate::kernel::source::git::Repository;
use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};

#[derive(Debug, PartialEq)]
pub enum Next {
    Judge(String),
    /// Judge it again, and to a higher standard: the answer rests on it.
    Confirm(String),
    /// The culprit, or a range with the newest first.
    Done(Vec<String>),
}

/// It starts from two ends that have been judged.
#[derive(Serialize, Deserialize)]
pub struct Search {
    good: String,
    /// Each is an ancestor of the one before it.
    bad: Vec<String>,
    marks: BTreeMap<String, Mark>,
    confirmed: BTreeSet<String>,
    skips_in_a_row: u32,
}

impl Search {
    pub fn new(good: &str, bad: &str) -> Self {
        Self {
            good: good.into(),
            bad: vec![bad.into()],
            marks: [(good.into(), Mark::Good), (bad.into(), Mark::Bad)].into(),
            confirmed: [bad.into()].into(),
            skips_in_a_row: 0,
        }
    }

    /// The oldest commit that is known to be bad.
    fn bad(&self) -> &str {
        &self.bad[self.bad.len() - 1]
    }

    pub fn next(&self, repository: &Repository) -> Result<Next> {
        let bad = self.bad();
        ensure!(
            !repository.is_ancestor(bad, &self.good)?,
            "{bad:.12} has the failure, and GOOD comes after it; it was fixed on the way there, so name an older GOOD"
        );
        // GOOD says nothing about where BAD's branch left it.
        if let Some(base) = repository
            .merge_bases(&self.good, &self.bad[0])?
            .into_iter()
            .find(|base| !self.marks.contains_key(base))
        {
            return Ok(Next::Judge(base));
        }
        // A pass after a bad commit was luck, or the failure was hidden there.
        let mut good = Vec::new();
        for (id, _) in self.marks.iter().filter(|(_, mark)| **mark == Mark::Good) {
            good.extend((!repository.is_ancestor(bad, id)?).then_some(id.as_str()));
        }
        let left = repository.by_halving(bad, &good)?;
        let open: Vec<&String> = left
            .iter()
            .filter(|id| !self.marks.contains_key(*id))
            .collect();
        if !open.is_empty() {
            // The neighbours of a commit that does not build seldom do, so each skip doubles the distance.
            let distance = (2 << self.skips_in_a_row.min(16)) - 2;
            return Ok(Next::Judge(open[distance % open.len()].clone()));
        }

        let mut suspects = vec![bad.to_owned()];
        suspects.extend(
            repository
                .ancestry(bad, &good)?
                .into_iter()
                .rev()
                .filter(|id| id != bad),
        );
        let mut parents = BTreeSet::new();
        for id in &suspects {
            parents.extend(
                repository
                    .parents(id)?
                    .into_iter()
                    .filter(|parent| !suspects.contains(parent)),
            );
        }
        if let Some(id) = parents
            .iter()
            .chain(&suspects[..1])
            .find(|id| !self.confirmed.contains(*id))
        {
            return Ok(Next::Confirm(id.clone()));
        }
        suspects.extend(
            parents
                .into_iter()
                .filter(|parent| self.marks.get(parent) != Some(&Mark::Good)),
        );
        Ok(Next::Done(suspects))
    }

    pub fn record(&mut self, id: &str, mut mark: Mark, confirming: bool) {
        if id == self.bad() && mark != Mark::Bad {
            // One failure may have been the host's, or a rare one that is older.
            self.bad.pop();
            mark = Mark::Skip("it failed once, and not again".into());
        } else if id != self.bad() && mark == Mark::Bad {
            self.bad.push(id.into());
        }
        self.skips_in_a_row = if matches!(mark, Mark::Skip(_)) {
            self.skips_in_a_row + 1
        } else {
            0
        };
        // A parent that turns out bad has failed only once.
        if confirming && (mark != Mark::Bad || self.marks.get(id) == Some(&Mark::Bad)) {
            self.confirmed.insert(id.into());
        }
        self.marks.insert(id.into(), mark);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use std::fmt::Write;
    use std::process::Command;

    /// A real repository. Commit `n` has the subject `n`, and the parents `parents[n]`.
    struct History {
        repository: Repository,
        ids: Vec<String>,
        _dir: tempfile::TempDir,
    }

    impl History {
        fn new(parents: &[Vec<usize>]) -> Self {
            let dir = tempfile::tempdir().unwrap();
            let mut stream = String::new();
            for (n, parents) in parents.iter().enumerate() {
                write!(
                    stream,
                    "commit refs/heads/c{n}\nmark :{}\ncommitter <> {n} +0000\ndata <<.\n{n}\n.\n",
                    n + 1
                )
                .unwrap();
                for (word, parent) in ["from", "merge"].iter().zip(parents) {
                    writeln!(stream, "{word} :{}", parent + 1).unwrap();
                }
            }
            std::fs::write(dir.path().join("stream"), stream).unwrap();
            let script = "git init -q && git fast-import --quiet --export-marks=marks <stream && sort -k1.2n marks | cut -d' ' -f2";
            let ids = crate::host::process::output(
                Command::new("sh")
                    .args(["-c", script])
                    .env_remove("GIT_DIR")
                    .current_dir(dir.path()),
            )
            .unwrap();
            Self {
                repository: Repository::open(dir.path()).unwrap(),
                ids: ids.lines().map(String::from).collect(),
                _dir: dir,
            }
        }

        fn line(len: usize) -> Self {
            Self::new(
                &(0..len)
                    .map(|n| Vec::from_iter(n.checked_sub(1)))
                    .collect::<Vec<_>>(),
            )
        }

        /// Bisects from commit `good` to the last.
        fn bisect(&self, good: usize, mut judge: impl FnMut(usize) -> Mark) -> Result<Vec<usize>> {
            let number = |id: &String| self.ids.iter().position(|own| own == id).unwrap();
            let mut search = Search::new(&self.ids[good], self.ids.last().unwrap());
            loop {
                match search.next(&self.repository)? {
                    Next::Judge(id) => search.record(&id, judge(number(&id)), false),
                    Next::Confirm(id) => search.record(&id, judge(number(&id)), true),
                    Next::Done(suspects) => return Ok(suspects.iter().map(number).collect()),
                }
            }
        }
    }

    fn bad_if(bad: bool) -> Mark {
        if bad { Mark::Bad } else { Mark::Good }
    }

    #[test]
    fn a_parent_that_does_not_build_leaves_a_range() {
        let judge = |n| {
            if (8..10).contains(&n) {
                Mark::Skip("".into())
            } else {
                bad_if(n >= 10)
            }
        };
        assert_eq!(History::line(20).bisect(0, judge).unwrap(), [10, 9, 8]);
    }

    #[test]
    fn one_wrong_mark_blames_nobody_else() {
        let history = History::line(12);
        for wrong in 1..11 {
            let mut lied = false;
            let judge = |n| bad_if((n >= 6) != (n == wrong && !std::mem::replace(&mut lied, true)));
            // A parent that has shown the failure even once cannot vouch for its child.
            let expected: &[usize] = if wrong == 5 { &[6, 5] } else { &[6] };
            assert_eq!(history.bisect(0, judge).unwrap(), expected, "{wrong}");
        }
    }

    #[test]
    fn a_failure_that_was_fixed_on_the_branch_of_good_has_no_culprit() {
        let error = History::new(&[vec![], vec![0], vec![0], vec![2]])
            .bisect(1, |_| Mark::Bad)
            .unwrap_err();
        assert!(error.to_string().contains("name an older GOOD"), "{error}");
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 24, ..crate::seeded() })]

        #[test]
        fn the_answer_holds_the_culprit_and_otherwise_only_skips_and_one_bad_commit(
            commits in prop::collection::vec((0..3_usize, any::<Option<prop::sample::Index>>(), prop::bool::weighted(0.2)), 2..24),
            culprit: prop::sample::Index,
        ) {
            let mut parents = vec![vec![]];
            for (n, (back, merged, _)) in commits.iter().enumerate() {
                let first = n.saturating_sub(*back);
                parents.push([first].into_iter().chain(merged.map(|merged| merged.index(n + 1)).filter(|&merged| merged != first)).collect());
            }
            let history = History::new(&parents);
            let last = commits.len();
            let has = |older: usize, newer: usize| history.repository.is_ancestor(&history.ids[older], &history.ids[newer]).unwrap();
            let candidates: Vec<usize> = (1..=last).filter(|&n| has(n, last)).collect();
            let culprit = *culprit.get(&candidates);
            let skipped = |n: usize| n != 0 && n != last && commits[n - 1].2;

            let suspects = history.bisect(0, |n| if skipped(n) { Mark::Skip("".into()) } else { bad_if(has(culprit, n)) }).unwrap();
            prop_assert!(suspects.contains(&culprit) && suspects[1..].iter().all(|&n| skipped(n)), "{suspects:?}");
            prop_assert_eq!(suspects.len() == 1, !skipped(culprit) && !parents[culprit].iter().any(|&n| skipped(n)));
        }
    }
}
