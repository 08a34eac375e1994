// SPDX-License-Identifier: GPL-2.0-only

//! How coverage steers the explorer.
//!
//! A guest answers with observations whose values are lists of numbers. A key is a program's
//! index, one of the words below, and a serial number, with dots in between.

use super::words::{Malformed, Words};
use std::collections::BTreeSet;

/// The program has begun. Its list is empty.
pub const BEGUN: &str = "begun";
/// It is the likely cause if the guest fails. Its list is empty.
pub const SUSPECT: &str = "suspect";
/// Each [`Step`] of a program without twists. Under an aim, only if one of them reaches it.
pub const STEPS: &str = "steps";
/// The branches that it ran, and that were not known.
pub const BRANCHES: &str = "branches";

/// What a step does when nothing disturbs it, and so which twists can have an effect.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Step {
    /// From 1.
    pub number: u32,
    /// Whether it is the test's own, and not its fixture's.
    pub is_in_body: bool,
    /// The bytes of its request or packet.
    pub len: u32,
    /// Copies count too.
    pub allocations: u32,
    /// How long its call takes.
    pub ns: u32,
    /// A hash of the aim's branches that it runs, or 0 for none. Without an aim it is 1.
    pub path: u32,
}

impl Step {
    /// How many numbers it takes in a list.
    pub const LEN: usize = 6;

    /// Its part of a list.
    pub fn encode(self) -> [u32; Self::LEN] {
        [
            self.number,
            self.is_in_body.into(),
            self.len,
            self.allocations,
            self.ns,
            self.path,
        ]
    }

    /// The inverse of [`Step::encode`].
    pub fn decode([number, is_in_body, len, allocations, ns, path]: [u32; Self::LEN]) -> Self {
        Self {
            number,
            is_in_body: is_in_body != 0,
            len,
            allocations,
            ns,
            path,
        }
    }
}

/// The code to watch.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Guide {
    /// Whether only steps that reach the watched code are wanted.
    pub is_aimed: bool,
    /// Each of gcov's files by its path in the build, with the idents of functions, or none for all.
    pub watched: Vec<(String, Vec<u32>)>,
    /// The branches that have run before.
    pub known: BTreeSet<u32>,
}

impl Guide {
    /// The contents of [`paths::GUIDE`](super::paths::GUIDE).
    pub fn encode(&self) -> String {
        fn line<'a>(first: &str, numbers: impl IntoIterator<Item = &'a u32>) -> String {
            let numbers = numbers.into_iter().map(|number| format!(" {number}"));
            format!("{first}{}\n", String::from_iter(numbers))
        }
        let watched = self.watched.iter().map(|(file, idents)| line(file, idents));
        line(&self.is_aimed.to_string(), &self.known) + &String::from_iter(watched)
    }

    /// The inverse of [`Guide::encode`].
    pub fn decode(text: &str) -> Result<Self, Malformed> {
        let mut lines = text.lines().map(|line| {
            let mut words = Words::new(line);
            let (first, mut numbers) = (words.raw()?.to_owned(), Vec::new());
            while !words.is_empty() {
                numbers.push(words.parsed()?);
            }
            Ok((first, numbers))
        });
        let (is_aimed, known) = lines.next().ok_or(Malformed("not a guide"))??;
        Ok(Self {
            is_aimed: is_aimed == "true",
            known: known.into_iter().collect(),
            watched: lines.collect::<Result<_, _>>()?,
        })
    }
}
