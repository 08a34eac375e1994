// SPDX-License-Identifier: GPL-2.0-only

//! What an exploration has found, as `explore --json` writes it.

use crate::model::comparison::Answer;
use crate::model::results::{Exit, Frame};
use crate::model::subject::{Description, Versions};
use serde::Serialize;
use std::collections::BTreeMap;
use std::path::PathBuf;

#[derive(Serialize)]
pub struct Exploration {
    pub schema: u32,
    pub tree: Description,
    pub compilers: Versions,
    /// The target and the flavour.
    pub kernel: String,
    /// How many patches for known issues it has.
    pub patched: usize,
    pub seed: u64,
    pub seconds: u64,
    /// Each round of a sweep counts.
    pub programs: usize,
    pub operations: usize,
    /// How many basic blocks ran, and how many of those in no recorded test.
    pub branches: usize,
    pub twisted_branches: usize,
    /// Whether any program has reached the aim.
    pub reached: bool,
    pub interrupted: bool,
    /// The commands in the tree's headers that no recorded test has. Empty unless all tests were recorded.
    pub never_requested: Vec<String>,
    pub findings: Vec<Found>,
    /// How many programs have had their answers compared.
    pub compared: usize,
    pub changed: Vec<Changed>,
    pub known: BTreeMap<String, Met>,
}

/// How often a known issue was met, and when and by what for the first time.
#[derive(Serialize)]
pub struct Met {
    pub times: usize,
    pub seconds: u64,
    pub program: String,
}

#[derive(Clone, Serialize)]
pub struct Found {
    pub signature: String,
    /// The target and the flavour.
    pub kernel: String,
    pub message: String,
    pub stack: Vec<Frame>,
    /// Where a task was paused.
    pub point: Option<Frame>,
    /// When it was first seen.
    pub seconds: u64,
    /// The text of `file`.
    pub program: String,
    pub file: PathBuf,
    pub log: Option<PathBuf>,
    pub seed: u64,
    pub cpus: u8,
    /// The command that shows it. `None` if it has not come back.
    pub rerun: Option<String>,
}

/// An answer that differs from the base's or a native process's, and the shortest script that shows that.
#[derive(Clone, Serialize)]
pub struct Changed {
    pub answer: Answer,
    pub seconds: u64,
    /// The text of `file`.
    pub program: String,
    pub file: PathBuf,
}

impl Exploration {
    pub fn exit(&self) -> Exit {
        match (self.findings.len(), self.reached && !self.interrupted) {
            (1.., _) => Exit::Failed,
            (0, true) => Exit::Green,
            (0, false) => Exit::NoVerdict,
        }
    }
}
