// SPDX-License-Identifier: GPL-2.0-only

//! What a series does to the tests, and which of its patches does that.

use super::outcome::Reviewed;
use super::{Reviewer, Tree};
use crate::host::{interrupt, progress};
use crate::model::comparison::Change;
use crate::model::results::{Results, Status};
use crate::runner::Tested;
use crate::workflow::abi::diff::{Diff, Difference, Kind};
use crate::workflow::abi::probes_of;
use crate::workflow::series::{Standing, count_recurrences};
use anyhow::Result;

impl Reviewer<'_> {
    pub(super) fn test(&self, tree: &Tree<'_>) -> Tested {
        progress::note(format_args!("testing {}", tree.title));
        let tested = self.runner.test_supplied(
            &tree.workbench,
            &tree.origin.options(),
            self.plans,
            &tree.logs,
            &|_| {},
        );
        if let Err(error) = tree.logs.save(&tested.results) {
            progress::note(format_args!("warning: {error}"));
        }
        tested
    }

    /// Gives each patch its changes. The trees in between are tested only if the two ends differ.
    pub(super) fn blame(
        &self,
        trees: &[Tree<'_>],
        [base, tip]: [&Results; 2],
        patches: &mut [Reviewed],
    ) -> Result<()> {
        let mut standing = Standing::of(base);
        if Standing::of(tip).after(&[&standing], "").1.is_empty()
            && self.behaviour_changes(base, tip)?.is_empty()
        {
            return Ok(());
        }
        let between = trees[1..trees.len() - 1].iter().zip(&*patches);
        // The patch that breaks a build is blamed for that, and the next that builds answers for both.
        let between = Vec::from_iter(
            between.map(|(tree, patch)| patch.builds.then(|| self.test(tree).results)),
        );
        let (mut before, mut unbuilt) = (base, Vec::new());
        for (number, (after, patch)) in (1..).zip(
            between
                .iter()
                .map(Option::as_ref)
                .chain([Some(tip)])
                .zip(patches),
        ) {
            interrupt::check()?;
            let Some(after) = after.filter(|_| patch.builds) else {
                unbuilt.push(format!("patch {number}"));
                continue;
            };
            (standing, patch.changes) =
                Standing::of(after).after(&[&standing], &format!("patch {number}"));
            patch
                .changes
                .iter_mut()
                .for_each(|change: &mut Change| change.untested.extend(unbuilt.clone()));
            let tree = &trees[number];
            let logs = tree.logs.below("again");
            count_recurrences(
                |plans| {
                    self.runner
                        .test_supplied(&tree.workbench, &[], plans, &logs, &|_| {})
                },
                self.plans,
                &mut patch.changes,
            );
            patch.abi.extend(self.behaviour_changes(before, after)?);
            (before, unbuilt) = (after, Vec::new());
        }
        Ok(())
    }

    /// The values that differ in the probes of `abi-diff` which pass on both trees.
    fn behaviour_changes(&self, before: &Results, after: &Results) -> Result<Vec<Difference>> {
        let mut probes = probes_of(|suite| &suite.abi_probes)?;
        probes.extend(probes_of(|suite| &suite.later_abi_probes)?);
        let passes = |results: &Results| {
            let passed = results
                .results
                .iter()
                .filter(|result| result.status == Status::Pass);
            std::collections::BTreeSet::from_iter(passed.map(|result| result.id()))
        };
        let passed = &passes(before) & &passes(after);
        let cases = self.plans.iter().flatten().filter(|case| {
            passed.contains(&case.id()) && probes.iter().any(|probe| probe.name == case.test.name)
        });
        let cases = Vec::from_iter(cases.map(|case| (case.id(), case.target.bits_of(case.side))));
        let mut differences = Diff::of(before, after, &cases).differences;
        differences.retain(|difference| matches!(difference.kind, Kind::Changed | Kind::Removed));
        Ok(differences)
    }
}
