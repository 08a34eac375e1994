// SPDX-License-Identifier: GPL-2.0-only

//! What a review has found, as `review --json` writes it. `docs/review.md` describes the keys.

use super::series::Address;
use crate::model::comparison::{Answer, Change, Kind};
use crate::model::results::{CaseId, Exit, Lines};
use crate::model::subject::{Description, Versions};
use crate::workflow::abi::diff::{self, Difference};
use crate::workflow::explore::{Changed, Found};
use serde::Serialize;
use std::path::PathBuf;

#[derive(Serialize)]
pub struct Review {
    pub schema: u32,
    /// Of the mail that the reply answers, as are the next two.
    pub subject: String,
    pub author: Option<String>,
    pub message_id: Option<String>,
    /// For the reply's headers of those names.
    pub references: Vec<String>,
    pub to: Vec<Address>,
    pub cc: Vec<Address>,
    pub base: Description,
    /// What the series' `base-commit:` names, if the user has chosen another base.
    pub ignored_base: Option<String>,
    /// The ids of the patches that it says it needs, and that no `--apply` has given.
    pub missing_prerequisites: Vec<String>,
    pub globs: Vec<String>,
    pub excludes: Vec<String>,
    /// Only a review that earns a `Tested-by` is green.
    pub strict: bool,
    pub compilers: Versions,
    pub seed: u64,
    /// Each target with its flavour.
    pub kernels: Vec<String>,
    /// Why `um debug` is not among them, although the user has chosen no target.
    pub without_um: Option<String>,
    /// How many results of the whole series are no skip.
    pub tests: usize,
    /// The tests that fail on the base.
    pub failed_before: Vec<CaseId>,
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
    /// How many results with the series up to here have a verdict.
    pub tests: usize,
    pub changes: Vec<Change>,
    /// What the kernel answers differently, in tests that end as before. No patch is blamed for these.
    pub answers: Vec<Answer>,
    /// Whether its message has a `Fixes:` tag, or its subject says that it fixes something.
    pub claims_fix: bool,
    /// The tests of the code that it changes which fail with it, as they did before it.
    pub still_failing: Vec<CaseId>,
    /// What the explorer has found with it, and not before it.
    pub found: Vec<Found>,
    /// What it has found before it, and not with it.
    pub fixed: Vec<Found>,
    /// The answers to its programs that differ.
    pub changed: Vec<Changed>,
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

/// How far the tests have reached into a line. Each is further from a test than the one before.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Reach {
    /// Prose, a comment, or a declaration that a test kernel has.
    NoCode,
    /// A test that passed ran it.
    Run,
    NotRun,
    /// No test kernel has it.
    NotBuilt,
    /// It is built, and gcov could not count it.
    NotMeasured,
}

#[derive(Serialize)]
pub struct ChangedFile {
    pub name: String,
    /// That of the changed line that was reached best.
    pub reach: Reach,
    pub hunks: Vec<Vec<Line>>,
}

#[derive(Debug, Serialize)]
pub struct Line {
    /// `+`, `-` or a space.
    pub sign: char,
    /// After this patch.
    pub number: Option<u32>,
    /// Before it.
    pub old_number: Option<u32>,
    pub text: String,
    /// Whether it ran, if it has code that is counted.
    pub ran: Option<bool>,
    pub reach: Reach,
    /// Where it is in the last tree that was tested.
    #[serde(skip)]
    pub index_now: Option<usize>,
}

impl Line {
    pub(super) fn set_reach(&mut self, reach: Reach) {
        self.reach = reach;
        self.ran = matches!(reach, Reach::Run | Reach::NotRun).then_some(reach == Reach::Run);
    }
}

impl ChangedFile {
    /// The added and removed lines that have code.
    pub fn changed(&self) -> impl Iterator<Item = &Line> {
        let lines = self.hunks.iter().flatten();
        lines.filter(|line| line.sign != ' ' && line.reach != Reach::NoCode)
    }
}

/// How many of the changed lines of `patches` ran.
fn lines_of(patches: &[Reviewed]) -> Lines {
    let files = || patches.iter().flat_map(|patch| &patch.files);
    let changed = || files().flat_map(ChangedFile::changed);
    Lines {
        run: changed().filter(|line| line.reach == Reach::Run).count(),
        total: changed().count(),
    }
}

impl Reviewed {
    pub fn lines(&self) -> Lines {
        lines_of(std::slice::from_ref(self))
    }

    /// Whether the tests have seen any effect of it.
    pub fn has_effect(&self) -> bool {
        !(self.changes.is_empty()
            && self.answers.is_empty()
            && self.abi.is_empty()
            && self.found.is_empty()
            && self.fixed.is_empty()
            && self.changed.is_empty())
    }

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
    pub fn lines(&self) -> Lines {
        lines_of(&self.patches)
    }

    /// Whether every check could be made.
    pub fn is_complete(&self) -> bool {
        let is_complete = |patch: &Reviewed| {
            let mut lines = patch.files.iter().flat_map(ChangedFile::changed);
            patch.tests > 0
                && patch
                    .changes
                    .iter()
                    .all(|change| change.kind != Kind::Unknown)
                && lines.all(|line| line.reach != Reach::NotMeasured)
        };
        self.obstacles.is_empty() && self.patches.iter().all(is_complete)
    }

    /// Whether it has earned a `Tested-by`.
    pub fn is_tested_throughout(&self) -> bool {
        let Lines { run, total } = self.lines();
        let is_sound = |patch: &Reviewed| !patch.is_blamed() && patch.still_failing.is_empty();
        run > 0 && run == total && self.is_complete() && self.patches.iter().all(is_sound)
    }

    pub fn exit(&self) -> Exit {
        let is_enough = match self.strict {
            true => self.is_tested_throughout(),
            false => self.is_complete() && self.lines().run > 0,
        };
        if self.patches.iter().any(Reviewed::is_blamed) {
            Exit::Failed
        } else if is_enough {
            Exit::Green
        } else {
            Exit::NoVerdict
        }
    }
}
