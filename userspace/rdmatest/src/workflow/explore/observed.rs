// SPDX-License-Identifier: GPL-2.0-only

//! What a guest has said about each of its programs, by its index.

use crate::protocol::guide::{self, Step};
use std::collections::BTreeMap;

pub(super) struct Observed<'a>(pub &'a BTreeMap<String, String>);

impl Observed<'_> {
    fn indices(&self, word: &str) -> impl Iterator<Item = usize> {
        let middle = format!(".{word}.");
        (self.0.keys()).filter_map(move |key| key.split_once(&middle)?.0.parse().ok())
    }

    /// How many of the programs have begun.
    pub fn begun(&self) -> usize {
        self.indices(guide::BEGUN).count()
    }

    /// How many have begun up to the likely cause of a failure.
    pub fn involved(&self) -> usize {
        (self.indices(guide::SUSPECT).min())
            .map_or(self.begun(), |index| self.begun().min(index + 1))
    }

    pub fn branches(&self, index: usize) -> Vec<u32> {
        self.numbers(index, guide::BRANCHES)
    }

    pub fn steps(&self, index: usize) -> Vec<Step> {
        let numbers = self.numbers(index, guide::STEPS);
        let mut steps = Vec::from_iter(numbers.as_chunks().0.iter().copied().map(Step::decode));
        steps.sort_by_key(|step| step.number);
        steps
    }

    fn numbers(&self, index: usize, word: &str) -> Vec<u32> {
        let start = format!("{index}.{word}.");
        let lists = self.0.iter().filter(|(key, _)| key.starts_with(&start));
        let words = lists.flat_map(|(_, list)| list.split(' '));
        words.filter_map(|word| word.parse().ok()).collect()
    }
}
