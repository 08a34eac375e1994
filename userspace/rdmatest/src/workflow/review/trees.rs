// SPDX-License-Identifier: GPL-2.0-only

//! The base, and the tree after each patch. Only two are held at a time, since each has an index of every file.

use super::series::Series;
use crate::host::cache::Cache;
use crate::host::sandbox::Sandbox;
use crate::host::{files, interrupt};
use crate::kernel::Workbench;
use crate::kernel::builder::Builder;
use crate::kernel::source::{Origin, Patch, Source};
use crate::model::target::{Flavour, Target};
use crate::runner::Logs;
use anyhow::{Context, Result};
use std::sync::Arc;

/// The base with the series up to one patch.
#[derive(Clone)]
pub(super) struct Tree<'a> {
    pub title: String,
    pub origin: Origin,
    pub workbench: Workbench<'a>,
    pub logs: Logs,
}

impl Tree<'_> {
    /// The same tree, in the sandbox of `other`.
    pub fn confined_as(&self, other: &Tree<'_>) -> Self {
        let mut tree = self.clone();
        tree.workbench
            .tools
            .sandbox
            .clone_from(&other.workbench.tools.sandbox);
        tree
    }

    pub fn builder<'b>(&'b self, (target, flavour): (&'b Target, Flavour)) -> Builder<'b> {
        self.workbench.builder(target, flavour, &self.logs.0)
    }
}

pub(super) struct Trees<'a> {
    pub cache: &'a Cache,
    pub base: Tree<'a>,
    pub patches: &'a [Patch],
    /// For each tree with a patch of the series.
    pub sandbox: Option<Arc<Sandbox>>,
    pub logs: &'a Logs,
}

/// Saves each patch of `series` among the `logs`, and checks that it applies to `source`.
pub(super) fn try_patches(
    series: &Series,
    mut source: Source,
    cache: &Cache,
    logs: &Logs,
) -> Result<Vec<Patch>> {
    let file_of = |index: usize| logs.0.join(format!("patch-{}/diff", index + 1));
    for (index, (_, diff)) in series.patches.iter().enumerate() {
        files::write_atomically(&file_of(index), diff)?;
    }
    let mut patches = Vec::new();
    for (index, (mail, diff)) in series.patches.iter().enumerate() {
        let title = || {
            format!(
                "patch {}/{} {:?}",
                index + 1,
                series.patches.len(),
                mail.subject
            )
        };
        let patch = Patch::new(&file_of(index), diff.clone()).with_context(title)?;
        source = source.applied(cache, &patch).with_context(title)?;
        patches.push(patch);
    }
    Ok(patches)
}

impl<'a> Trees<'a> {
    /// Calls `visit` with the index of each patch, and the trees before and after it.
    pub fn walk(&self, mut visit: impl FnMut(usize, [&Tree<'a>; 2]) -> Result<()>) -> Result<()> {
        let mut last = None;
        for (index, patch) in self.patches.iter().enumerate() {
            let before = last.as_ref().unwrap_or(&self.base);
            let source = before.workbench.source.clone().applied(self.cache, patch)?;
            let mut workbench = before.workbench.with_source(source);
            workbench.tools.sandbox.clone_from(&self.sandbox);
            let number = index + 1;
            let after = Tree {
                title: format!("patch {number}/{}", self.patches.len()),
                origin: self.base.origin.with(&self.patches[..number]),
                workbench,
                logs: self.logs.below(format_args!("patch-{number}")),
            };
            let older = after.workbench.untrusted_kernels();
            visit(index, [before, &after])?;
            interrupt::check()?;
            // The newest stay, for the next patch to be compared with.
            for kernel in older {
                files::remove(&kernel)?;
            }
            last = Some(after);
        }
        Ok(())
    }
}
