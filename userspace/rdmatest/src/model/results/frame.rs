// SPDX-License-Identifier: GPL-2.0-only

//! One frame of a kernel's stack.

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
