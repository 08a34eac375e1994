// SPDX-License-Identifier: GPL-2.0-only

//! What a guest has said about each of its programs, by its index.

use crate::model::results::TestResult;
use crate::protocol::guide::{self, Step};
use std::collections::{BTreeMap, BTreeSet};

pub(super) struct Observed<'a>(pub &'a TestResult);

impl Observed<'_> {
    fn indices(&self, word: &str) -> impl Iterator<Item = usize> {
        let middle = format!(".{word}.");
        (self.0.observations.keys()).filter_map(move |key| key.split_once(&middle)?.0.parse().ok())
    }

    /// How many of the programs have begun.
    pub fn begun(&self) -> usize {
        self.indices(guide::BEGUN).count()
    }

    /// How many have begun up to the likely cause of a failure.
    pub fn involved(&self) -> usize {
        (self.indices(guide::SUSPECT).min()).map_or(self.begun(), |index| {
            self.begun().min(index.saturating_add(1))
        })
    }

    /// How often a script has run to its end, and how many operations that took.
    pub fn ran(&self, index: usize) -> [u32; 2] {
        self.numbers(index, guide::RAN)
            .try_into()
            .unwrap_or_default()
    }

    /// Each as its function and its offset.
    pub fn blocks(&self, index: usize) -> Vec<[u32; 2]> {
        self.numbers(index, guide::BLOCKS).as_chunks().0.into()
    }

    pub fn functions(&self, index: usize) -> BTreeSet<u32> {
        self.numbers(index, guide::FUNCTIONS).into_iter().collect()
    }

    pub fn steps(&self, index: usize) -> Vec<Step> {
        let numbers = self.numbers(index, guide::STEPS);
        numbers
            .as_chunks()
            .0
            .iter()
            .copied()
            .map(Step::decode)
            .collect()
    }

    /// The trace or the recording of each program that has one.
    pub fn traces(&self) -> BTreeMap<usize, &[String]> {
        let parts = self
            .0
            .trace
            .chunk_by(|_, next| !next.starts_with(guide::PROGRAM));
        let indexed = parts.filter_map(|part| {
            Some((
                part[0].strip_prefix(guide::PROGRAM)?.parse().ok()?,
                &part[1..],
            ))
        });
        indexed.collect()
    }

    /// The number of the round in which a sweep has ended, and the function of its pause.
    pub fn round(&self) -> Option<(u32, Option<&str>)> {
        let mut words = self.0.observations.get(guide::ROUND)?.split(' ');
        let number = words.next()?.parse().ok()?;
        let is_name = |name: &&str| {
            !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
        };
        Some((
            number,
            words
                .next()
                .and_then(|place| place.split(['+', '.']).next())
                .filter(is_name),
        ))
    }

    fn numbers(&self, index: usize, word: &str) -> Vec<u32> {
        let start = format!("{index}.{word}.");
        let lists = self
            .0
            .observations
            .range(start.clone()..)
            .take_while(|(key, _)| key.starts_with(&start));
        let words = lists.flat_map(|(_, list)| list.split(' '));
        words
            .filter_map(|word| u32::from_str_radix(word, 16).ok())
            .collect()
    }
}
