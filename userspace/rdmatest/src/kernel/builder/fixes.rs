// SPDX-License-Identifier: GPL-2.0-only

//! The patches without which a target's kernel cannot be trusted, and those for known issues. Only the mirror gets them.

use super::Builder;
use crate::host::cache::Cache;
use crate::host::embedded;
use crate::host::process::Refused;
use crate::kernel::source::{MERGED, Patch, Source};
use crate::model::target::Target;
use std::borrow::Cow;
use std::ffi::OsStr;
use std::io;
use std::path::Path;

/// The patches for all our known issues.
pub fn all_fixes() -> Vec<&'static str> {
    Vec::from_iter(embedded::under(&["ci/patches/"]).map(|(name, _)| name))
}

/// `source` with each of `fixes` that fits it, and those.
pub fn apply_fixes(
    cache: &Cache,
    source: Source,
    fixes: &[&'static str],
) -> io::Result<(Source, Vec<&'static str>)> {
    let (fixed, refusals) = source.with_fitting(cache, &patches_named(fixes)?)?;
    let fitting = fixes
        .iter()
        .zip(refusals)
        .filter(|(_, refusal)| refusal.is_none());
    Ok((fixed, fitting.map(|(name, _)| *name).collect()))
}

fn patches_named(names: &[&str]) -> io::Result<Vec<Patch>> {
    let patch = |name: &&str| {
        Patch::new(
            Path::new(name),
            embedded::text(name).unwrap_or_default().into(),
        )
    };
    names.iter().map(patch).collect()
}

/// What the mirror has on top of the tree.
#[derive(Default)]
pub(super) struct Patched {
    of_target: Vec<&'static str>,
    pub fixes: Vec<&'static str>,
}

impl Patched {
    /// For reports.
    pub fn describe(&self, target: &Target) -> impl Iterator<Item = String> {
        let own = format!(
            "patched from ci/targets/{}: {}",
            target.name,
            self.of_target.join(", ")
        );
        let fixes = format!("with {} of the patches for known issues", self.fixes.len());
        (!self.of_target.is_empty())
            .then_some(own)
            .into_iter()
            .chain((!self.fixes.is_empty()).then_some(fixes))
    }
}

impl Builder<'_> {
    /// The tree with each of its target's patches that it lacks.
    pub(super) fn source_for_target(&self) -> io::Result<(Cow<'_, Source>, Patched)> {
        let mut source = Cow::Borrowed(self.source);
        let mut patched = Patched::default();
        let names = Vec::from_iter(self.target.patches().into_iter().map(|(name, _)| name));
        if !names.is_empty() {
            let (fixed, refusals) = source
                .into_owned()
                .with_fitting(self.cache, &patches_named(&names)?)?;
            for (name, refusal) in names.into_iter().zip(refusals) {
                match refusal {
                    None => patched
                        .of_target
                        .extend(Path::new(name).file_stem().and_then(OsStr::to_str)),
                    Some(why) if why.to_string().ends_with(MERGED) => {}
                    Some(why) => {
                        let target = self.target.name;
                        return Err(Refused(format!("{target} needs {name}, and {why}")).into());
                    }
                }
            }
            source = Cow::Owned(fixed);
        }
        Ok((source, patched))
    }

    /// The same, and with those for known issues that were asked for.
    pub(super) fn fixed_source(&self) -> io::Result<(Cow<'_, Source>, Patched)> {
        let (mut source, mut patched) = self.source_for_target()?;
        if !self.extras.fixes.is_empty() {
            let (fixed, fitting) =
                apply_fixes(self.cache, source.into_owned(), &self.extras.fixes)?;
            (source, patched.fixes) = (Cow::Owned(fixed), fitting);
        }
        Ok((source, patched))
    }
}
