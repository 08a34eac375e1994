// SPDX-License-Identifier: GPL-2.0-only

//! What the explorer finds in the functions that a patch changes.

use super::outcome::Reviewed;
use super::{Reviewer, Tree};
use crate::model::catalogue::Test;
use crate::model::rdma_code;
use crate::model::target::{Flavour, Target};
use crate::protocol::program::Program;
use crate::workflow::explore::{Aim, Search};
use anyhow::Result;

impl Reviewer<'_> {
    /// That is `um`, unless the user has chosen the kernels.
    pub(super) fn kernel_to_explore(&self) -> (&Target, Flavour) {
        self.kernels[self.kernels.len() - 1]
    }

    /// Gives `patch` what is found in its `files`. Returns how many programs ran, and those that reach new blocks of its functions.
    pub(super) fn explore(
        &self,
        [before, tree]: [&Tree<'_>; 2],
        files: &[&str],
        patch: &mut Reviewed,
    ) -> Result<(usize, Vec<Program>)> {
        let mut aims = Vec::new();
        for file in files.iter().filter(|file| rdma_code::has(file)) {
            aims.extend(Aim::of_change(
                file,
                &before.workbench.source,
                &tree.workbench.source,
            )?);
        }
        if aims.is_empty() || !self.tests.iter().any(Test::is_seed) {
            return Ok(Default::default());
        }
        let (target, flavour) = self.kernel_to_explore();
        let search = Search {
            runner: self.runner,
            workbench: &tree.workbench,
            selected_by: &tree.origin.options(),
            base: Some(&before.workbench),
            pairs: false,
            target,
            flavour,
            tests: self.tests,
            aims: &aims,
            must_aim: false,
            saved: &[],
            time: self.explore / (1 + u32::from(patch.claims_fix)),
            logs: tree.logs.below("explore"),
        };
        let (exploration, kept) = search.run()?;
        let mut programs = exploration.programs;
        (patch.found, patch.changed) = (exploration.findings, exploration.changed);
        // What only the tree before it shows is what the patch fixes.
        if patch.claims_fix {
            let backwards = Search {
                workbench: &before.workbench,
                selected_by: &before.origin.options(),
                base: Some(&tree.workbench),
                logs: tree.logs.below("explore-before"),
                ..search
            };
            let (exploration, _) = backwards.run()?;
            programs += exploration.programs;
            patch.fixed = exploration.findings;
        }
        Ok((programs, kept.in_aim))
    }
}
