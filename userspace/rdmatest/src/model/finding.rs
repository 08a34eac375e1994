// SPDX-License-Identifier: GPL-2.0-only

//! One thing that went wrong in a test. A result has a list of them.

use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;

/// In the order of a result's list: the strongest evidence comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    /// A WARN, an oops, a panic, or a report of a sanitizer or of lockdep.
    Report,
    Hang,
    /// The guest reset with no report to explain that.
    Reset,
    /// A line at warning level that the test does not declare.
    Warning,
    /// The test's own check, or that of its tear-down or of a subtest.
    Check,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    pub kind: Kind,
    /// The kind of failure, free of addresses, times, seeds and line numbers.
    pub signature: String,
    /// What was expected and what happened, with the values.
    pub message: String,
    /// Those in the stacks of its report, or of the tasks that were blocked. Only the judge needs them.
    #[serde(skip)]
    pub functions: BTreeSet<String>,
}

impl Finding {
    pub fn new(kind: Kind, signature: impl Into<String>, message: impl Into<String>) -> Self {
        Self {
            kind,
            signature: signature.into(),
            message: message.into(),
            functions: BTreeSet::new(),
        }
    }
}
