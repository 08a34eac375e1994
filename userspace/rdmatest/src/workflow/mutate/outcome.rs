// SPDX-License-Identifier: GPL-2.0-only

//! What became of each mutant, as `mutate --json` writes it.

use crate::model::comparison::Answer;
use crate::model::results::Exit;
use crate::model::subject::Description;
use crate::model::subject::Versions;
use serde::{Deserialize, Serialize};
use std::path::PathBuf;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Fate {
    Caught,
    /// It fails no test, and the kernel answers differently.
    Changed,
    Survived,
    NotApplicable,
    /// No verdict.
    Error,
}

impl Fate {
    pub const ALL: [Self; 5] = [
        Self::Caught,
        Self::Changed,
        Self::Survived,
        Self::NotApplicable,
        Self::Error,
    ];

    pub fn name(self) -> &'static str {
        [
            "caught",
            "changed",
            "survived",
            "not applicable",
            "no verdict",
        ][self as usize]
    }
}

/// A test that passed without the change, and failed with it.
#[derive(Debug, Serialize, Deserialize)]
pub struct Catch {
    pub name: String,
    pub side: String,
    pub signature: String,
    pub log: Option<PathBuf>,
    /// The file of the explorer's finding.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub program: Option<PathBuf>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Outcome {
    pub id: String,
    pub status: Fate,
    /// The target and the flavour.
    pub kernel: Option<String>,
    pub seed: u64,
    pub message: String,
    pub caught_by: Vec<Catch>,
    #[serde(default)]
    pub answers: Vec<Answer>,
}

#[derive(Serialize)]
pub struct Outcomes {
    pub schema: u32,
    pub tree: Description,
    pub compilers: Versions,
    /// How many mutants a complete file has.
    pub planned: usize,
    pub mutants: Vec<Outcome>,
}

impl Outcomes {
    pub fn count(&self, fate: Fate) -> usize {
        self.mutants
            .iter()
            .filter(|outcome| outcome.status == fate)
            .count()
    }

    pub fn exit(&self) -> Exit {
        match (
            self.count(Fate::Survived) + self.count(Fate::Changed),
            self.count(Fate::Error),
            self.count(Fate::Caught),
        ) {
            (1.., ..) => Exit::Failed,
            (0, 0, 1..) if self.mutants.len() == self.planned => Exit::Green,
            _ => Exit::NoVerdict,
        }
    }
}
