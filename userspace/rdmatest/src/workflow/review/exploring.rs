// SPDX-License-Identifier: GPL-2.0-only

//! What the explorer finds in the functions that each patch changes.

use super::outcome::{ChangedFile, Reach, Review, Reviewed};
use super::{Reviewer, Tree, Trees};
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

fn counted_files(patch: &Reviewed) -> impl Iterator<Item = &ChangedFile> {
    let is_counted = |file: &&ChangedFile| matches!(file.reach, Reach::Run | Reach::NotRun);
    patch
        .files
        .iter()
        .filter(is_counted)
        .filter(|_| patch.builds)
}

impl Reviewer<'_> {
    /// The patches that change counted code share the `time`. Each is compared with the last tree that built.
    pub(super) fn explore(
        &self,
        trees: &Trees<'_>,
        tests: &[Test],
        time: Duration,
        review: &mut Review,
    ) -> Result<()> {
        let chosen = review
            .patches
            .iter()
            .filter(|patch| counted_files(patch).next().is_some());
        let time = time / chosen.count().max(1) as u32;
        let mut last_built = None;
        trees.walk(|index, [before, tree]| {
            let patch = &mut review.patches[index];
            let base = last_built
                .take()
                .unwrap_or_else(|| before.workbench.clone());
            if !patch.builds {
                last_built = Some(base);
                return Ok(());
            }
            let aims = aims_of(patch, tree)?;
            if aims.is_empty() {
                return Ok(());
            }
            let search = Search {
                runner: self.runner,
                workbench: &tree.workbench,
                selected_by: &tree.origin.options(),
                base: Some(&base),
                target: &self.runner.request.targets[0],
                tests,
                aims: &aims,
                time,
                logs: tree.logs.below("explore"),
            };
            let exploration = search.run(false)?;
            review.explored += exploration.programs;
            patch.found = exploration.findings;
            Ok(())
        })
    }
}

fn aims_of(patch: &Reviewed, tree: &Tree<'_>) -> Result<Vec<Aim>> {
    let mut all = Vec::new();
    for file in counted_files(patch) {
        let bytes = tree.workbench.source.file(&file.name)?.unwrap_or_default();
        all.extend(aims(file, &String::from_utf8_lossy(&bytes)));
    }
    Ok(all)
}
