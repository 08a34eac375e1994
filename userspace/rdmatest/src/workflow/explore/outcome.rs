// SPDX-License-Identifier: GPL-2.0-only

//! What an exploration has found, as `explore --json` writes it.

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
    /// The target and the flavours.
    pub kernel: String,
    pub seed: u64,
    pub seconds: u64,
    pub programs: usize,
    /// How many of the watched branches ran, and how many of those first ran with a twist.
    pub branches: usize,
    pub twisted_branches: usize,
    /// Whether any test has reached the aim.
    pub reached: bool,
    pub findings: Vec<Found>,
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
    /// When it was first seen.
    pub seconds: u64,
    /// The text of `file`.
    pub program: String,
    pub file: PathBuf,
    pub log: Option<PathBuf>,
    pub seed: u64,
    pub cpus: u8,
    /// The command that shows it. `None` if it has shown only on the kernel that counts coverage.
    pub rerun: Option<String>,
}

impl Exploration {
    pub fn exit(&self) -> Exit {
        match (self.findings.len(), self.reached) {
            (1.., _) => Exit::Failed,
            (0, true) => Exit::Green,
            (0, false) => Exit::NoVerdict,
        }
    }
}
