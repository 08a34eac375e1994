// SPDX-License-Identifier: GPL-2.0-only

//! What a review has found, as `review --json` writes it. `docs/review.md` describes the keys.

use crate::model::comparison::{Change, Kind};
use crate::model::results::Exit;
use crate::model::subject::{Description, Versions};
use crate::workflow::abi::diff::{self, Difference};
use serde::Serialize;
use std::path::PathBuf;

#[derive(Serialize)]
pub struct Review {
    pub schema: u32,
    /// Of the mail that the reply answers, as are the next two.
    pub subject: String,
    pub author: Option<String>,
    pub message_id: Option<String>,
    pub base: Description,
    pub compilers: Versions,
    pub seed: u64,
    /// Each target with its flavour.
    pub kernels: Vec<String>,
    /// How many results of the whole series are no skip.
    pub tests: usize,
    pub patches: Vec<Reviewed>,
    /// Each check that could not be made.
    pub obstacles: Vec<String>,
    /// How many programs the explorer has run.
    pub explored: usize,
}

/// One patch.
#[derive(Default, Serialize)]
pub struct Reviewed {
    pub subject: String,
    /// The patch alone, for `--apply`.
    pub file: PathBuf,
    /// Whether every kernel builds with the series up to here.
    pub builds: bool,
    /// Only for a patch that breaks a build.
    pub build_error: Option<String>,
    pub changes: Vec<Change>,
    /// What the explorer has found with it, and not before it.
    pub found: Vec<crate::workflow::explore::Found>,
    pub warnings: Vec<Warning>,
    pub abi: Vec<Difference>,
    pub files: Vec<ChangedFile>,
}

/// A new warning or error of the compiler at `W=1`.
#[derive(Serialize)]
pub struct Warning {
    pub text: String,
    /// The word sizes that have it.
    pub bits: Vec<u8>,
}

/// How far the tests have reached into a file.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Reach {
    /// No compiler reads such a file, or the series removes it.
    NoCode,
    NotBuilt,
    /// It is built, and its lines are not counted.
    NotMeasured,
    /// None of its changed code ran.
    NotRun,
    Run,
}

#[derive(Serialize)]
pub struct ChangedFile {
    pub name: String,
    pub reach: Reach,
    pub hunks: Vec<Vec<Line>>,
}

#[derive(Debug, Serialize)]
pub struct Line {
    /// `+`, `-` or a space.
    pub sign: char,
    /// After this patch.
    pub number: Option<u32>,
    pub text: String,
    /// Whether it ran with the whole series. `None` if it has no code there.
    pub ran: Option<bool>,
}

impl ChangedFile {
    /// The numbers of the added lines that no test ran.
    pub fn not_run(&self) -> impl Iterator<Item = u32> {
        let lines = self.hunks.iter().flatten();
        lines
            .filter(|line| line.sign == '+' && line.ran == Some(false))
            .filter_map(|line| line.number)
    }
}

impl Reviewed {
    pub fn is_blamed(&self) -> bool {
        self.build_error.is_some()
            || !self.warnings.is_empty()
            || !self.found.is_empty()
            || self
                .changes
                .iter()
                .any(|change| matches!(change.kind, Kind::NewlyFailing | Kind::NoLongerRun))
            || self
                .abi
                .iter()
                .any(|difference| difference.kind != diff::Kind::Added)
    }
}

impl Review {
    /// Whether any changed file has one of these.
    pub fn has(&self, reaches: &[Reach]) -> bool {
        self.patches
            .iter()
            .flat_map(|patch| &patch.files)
            .any(|file| reaches.contains(&file.reach))
    }

    /// Whether the tests say anything about the series.
    pub fn is_tested(&self) -> bool {
        // A driver's header is no test of the driver.
        let is_unreached = self.has(&[Reach::NotBuilt, Reach::NotRun]);
        self.tests > 0
            && (self.has(&[Reach::Run]) || self.has(&[Reach::NotMeasured]) && !is_unreached)
    }

    /// Whether it has earned a `Tested-by`.
    pub fn is_tested_throughout(&self) -> bool {
        self.exit() == Exit::Green && !self.has(&[Reach::NotBuilt, Reach::NotRun])
    }

    pub fn exit(&self) -> Exit {
        let mut changes = self.patches.iter().flat_map(|patch| &patch.changes);
        if self.patches.iter().any(Reviewed::is_blamed) {
            Exit::Failed
        } else if !self.obstacles.is_empty()
            || changes.any(|change| change.kind == Kind::Unknown)
            || !self.is_tested()
        {
            Exit::NoVerdict
        } else {
            Exit::Green
        }
    }
}
