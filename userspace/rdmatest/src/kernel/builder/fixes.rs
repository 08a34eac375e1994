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

/// Applies each of `fixes` that fits `source`, and returns those.
pub fn apply_fixes(
    cache: &Cache,
    source: &mut Source,
    fixes: &[&'static str],
) -> io::Result<Vec<&'static str>> {
    let mut applied = Vec::new();
    for &name in fixes {
        let text = embedded::text(name).unwrap_or_default();
        match source
            .clone()
            .applied(cache, &Patch::new(Path::new(name), text.into())?)
        {
            Ok(fixed) => *source = fixed,
            Err(error) if Refused::is(&error) => continue,
            Err(error) => return Err(error),
        }
        applied.push(name);
    }
    Ok(applied)
}

/// What the mirror has on top of the tree.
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
    /// The tree with each of those patches that it lacks.
    pub(super) fn fixed_source(&self) -> io::Result<(Cow<'_, Source>, Patched)> {
        let mut source = Cow::Borrowed(self.source);
        let mut applied = Vec::new();
        for (path, bytes) in self.target.patches() {
            let patch = Patch::new(Path::new(path), bytes.into())?;
            match source.clone().into_owned().applied(self.cache, &patch) {
                Ok(fixed) => {
                    source = Cow::Owned(fixed);
                    applied.extend(Path::new(path).file_stem().and_then(OsStr::to_str));
                }
                Err(error) if error.to_string().ends_with(MERGED) => {}
                Err(error) if Refused::is(&error) => {
                    let name = self.target.name;
                    return Err(Refused(format!("{name} needs {path}, and {error}")).into());
                }
                Err(error) => return Err(error),
            }
        }
        let fixes = match self.extras.fixes.is_empty() {
            true => Vec::new(),
            false => apply_fixes(self.cache, source.to_mut(), &self.extras.fixes)?,
        };
        Ok((
            source,
            Patched {
                of_target: applied,
                fixes,
            },
        ))
    }
}
