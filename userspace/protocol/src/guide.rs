// SPDX-License-Identifier: GPL-2.0-only

//! What the explorer asks of a guest beside its programs, and how that answers.
//!
//! The answers are observations whose values are lists of hexadecimal numbers. A key is a program's
//! index, one of the words below, and a serial number, with dots in between.

use super::words::{Malformed, Words};

/// The program has begun. Its list is empty.
pub const BEGUN: &str = "begun";
/// It is the likely cause if the guest fails. Its list is empty.
pub const SUSPECT: &str = "suspect";
/// How often it has run, and how many operations that took.
pub const RAN: &str = "ran";
/// A [`Step`] for each line of a script that is measured.
pub const STEPS: &str = "steps";
/// The [function](function_id) and the offset of each block that has not run before in this guest.
pub const BLOCKS: &str = "blocks";
/// Each function that a recorded test has run.
pub const FUNCTIONS: &str = "functions";

/// The key of the observation that has the number of a sweep's round, and then the place of its pause.
pub const ROUND: &str = "round";

/// In a trace or a recording, this and a program's index come before the lines of that.
pub const PROGRAM: &str = "program ";
/// In a recording, the line between a test's set-up and its body.
pub const BODY: &str = "body";
/// The line between that and its tear-down.
pub const TEAR_DOWN: &str = "tear_down";
/// It starts a line whose operation has failed.
pub const FAILED: &str = "!";

/// The number by which the hook's module knows a function: an odd FNV-1a hash of its name.
pub fn function_id(name: &str) -> u32 {
    let step = |hash: u32, byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193);
    name.bytes().fold(0x811c_9dc5, step) | 1
}

/// What one line does when nothing disturbs it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Step {
    /// The places at which it, or the work that it starts, can be paused.
    pub points: u32,
    /// The numbers of the points that follow the first and the last block of an aim. 0 if it runs none.
    pub in_aim: [u32; 2],
    /// Copies count too.
    pub allocations: u32,
    /// 0 after a success.
    pub errno: u32,
}

impl Step {
    /// Its part of a list.
    pub fn encode(self) -> [u32; 5] {
        let [first, last] = self.in_aim;
        [self.points, first, last, self.allocations, self.errno]
    }

    /// The inverse of [`Step::encode`].
    pub fn decode([points, first, last, allocations, errno]: [u32; 5]) -> Self {
        Self {
            points,
            in_aim: [first, last],
            allocations,
            errno,
        }
    }
}

/// A guest that has one goes on after a program that cannot be applied.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Guide {
    /// Each twisted test is written down as a script, which takes the place of its trace.
    pub records: bool,
    /// Whether kmemleak is on.
    pub seeks_leaks: bool,
    /// The [functions](function_id) that are aimed at.
    pub aims: Vec<u32>,
    /// The indices of the scripts whose [`Step`]s are wanted.
    pub measured: Vec<u32>,
}

impl Guide {
    /// The contents of [`paths::GUIDE`](super::paths::GUIDE).
    pub fn encode(&self) -> String {
        let numbers = self
            .aims
            .iter()
            .chain(&self.measured)
            .map(|number| format!(" {number}"));
        format!(
            "{} {} {}{}",
            self.records,
            self.seeks_leaks,
            self.aims.len(),
            String::from_iter(numbers)
        )
    }

    /// The inverse of [`Guide::encode`].
    pub fn decode(text: &str) -> Result<Self, Malformed> {
        let mut words = Words::new(text);
        let mut guide = Self {
            records: words.parsed()?,
            seeks_leaks: words.parsed()?,
            ..Self::default()
        };
        for _ in 0..words.parsed::<usize>()? {
            guide.aims.push(words.parsed()?);
        }
        while !words.is_empty() {
            guide.measured.push(words.parsed()?);
        }
        Ok(guide)
    }
}
