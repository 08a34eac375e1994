// SPDX-License-Identifier: GPL-2.0-only

//! The kernel's stacks, as a result keeps them.

use serde::{Deserialize, Serialize};
use std::fmt;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Frame {
    pub function: String,
    /// From the top of its tree.
    pub file: Option<String>,
    pub line: Option<u32>,
    /// Whether its code is within the function of the next frame.
    pub inlined: bool,
}

impl fmt::Display for Frame {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.function)?;
        self.file
            .iter()
            .try_for_each(|file| write!(f, " at {file}"))?;
        self.line.iter().try_for_each(|line| write!(f, ":{line}"))?;
        f.write_str(if self.inlined { " (inlined)" } else { "" })
    }
}

/// A task that was running or waiting when a test hung.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct BlockedTask {
    /// Its command, its pid and its state.
    pub task: String,
    /// Whether it is one of the test's processes, and no thread of the kernel.
    pub of_test: bool,
    pub stack: Vec<Frame>,
}
