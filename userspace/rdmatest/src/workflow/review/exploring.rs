// SPDX-License-Identifier: GPL-2.0-only

//! What the explorer finds in the functions that each patch changes.

use super::outcome::{ChangedFile, Reach, Review};
use super::{Reviewer, Tree};
use crate::model::catalogue::Test;
use crate::workflow::explore::{Aim, Search};
use anyhow::Result;
use std::collections::BTreeSet;
use std::time::Duration;

/// A removed line belongs to the function of the line before it.
fn aims(file: &ChangedFile, text: &str) -> BTreeSet<Aim> {
    let (mut aims, mut number) = (BTreeSet::new(), 1);
    for line in file.hunks.iter().flatten() {
        number = line.number.unwrap_or(number);
        aims.extend((line.sign != ' ').then(|| Aim::around(&file.name, text, number as usize)));
    }
    aims
}

impl Reviewer<'_> {
    /// The patches that change counted code share the `time`. Each is compared with the tree before it.
    pub(super) fn explore(
        &self,
        trees: &[Tree<'_>],
        tests: &[Test],
        time: Duration,
        review: &mut Review,
    ) -> Result<()> {
        let is_counted = |file: &&ChangedFile| matches!(file.reach, Reach::Run | Reach::NotRun);
        let mut before = &trees[0];
        let mut chosen = Vec::new();
        for (tree, patch) in trees[1..]
            .iter()
            .zip(&mut review.patches)
            .filter(|(_, patch)| patch.builds)
        {
            let mut all = Vec::new();
            for file in patch.files.iter().filter(is_counted) {
                let bytes = tree.workbench.source.file(&file.name)?.unwrap_or_default();
                all.extend(aims(file, &String::from_utf8_lossy(&bytes)));
            }
            chosen.extend((!all.is_empty()).then_some((before, tree, patch, all)));
            before = tree;
        }
        let time = time / chosen.len().max(1) as u32;
        for (before, tree, patch, aims) in chosen {
            let search = Search {
                runner: self.runner,
                workbench: &tree.workbench,
                selected_by: &tree.origin.options(),
                base: Some(&before.workbench),
                target: &self.runner.request.targets[0],
                tests,
                aims: &aims,
                time,
                logs: tree.logs.below("explore"),
            };
            let exploration = search.run(false)?;
            review.explored += exploration.programs;
            patch.found = exploration.findings;
        }
        Ok(crate::host::interrupt::check()?)
    }
}
