// SPDX-License-Identifier: GPL-2.0-only

//! The project's files that the command carries with it, by their path in the checkout.

use crate::host::cache::Key;
use crate::host::files;
use std::io;
use std::path::Path;

static FILES: &[(&str, &[u8])] = include!(concat!(env!("OUT_DIR"), "/files.rs"));

/// The files whose path starts with one of `prefixes`, in order.
pub fn under(prefixes: &[&str]) -> impl Iterator<Item = (&'static str, &'static [u8])> {
    FILES
        .iter()
        .copied()
        .filter(|(name, _)| prefixes.iter().any(|prefix| name.starts_with(prefix)))
}

/// One text file.
pub fn text(name: &str) -> Option<&'static str> {
    let (_, bytes) = FILES.iter().find(|(own, _)| *own == name)?;
    std::str::from_utf8(bytes).ok()
}

/// `key` extended by the names and contents of those files.
pub fn extend_key(key: Key, prefixes: &[&str]) -> Key {
    under(prefixes).fold(key, |key, (name, bytes)| key.with(name).with(bytes))
}

/// Makes `dir` hold exactly those files. Unchanged ones keep their times, so builds stay warm.
pub fn extract(prefixes: &[&str], dir: &Path) -> io::Result<()> {
    for (name, bytes) in under(prefixes) {
        files::write_if_changed(&dir.join(name), bytes)?;
    }
    remove_others(prefixes, dir, Path::new(""))
}

/// Folders go too, since the guest driver takes each one for a suite.
fn remove_others(prefixes: &[&str], dir: &Path, below: &Path) -> io::Result<()> {
    for path in files::children(dir.join(below)) {
        let own = below.join(path.file_name().unwrap_or_default());
        if under(prefixes).any(|(name, _)| Path::new(name).starts_with(&own)) {
            remove_others(prefixes, dir, &own)?;
        } else {
            files::remove(&path)?;
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nothing_stays_of_another_versions_files() {
        let dir = tempfile::tempdir().unwrap();
        extract(&["ci/setup/", "ci/suites/"], dir.path()).unwrap();
        let stray = dir.path().join("ci/setup/stray");
        std::fs::write(&stray, "").unwrap();
        extract(&["ci/setup/"], dir.path()).unwrap();
        assert!(!stray.exists() && !dir.path().join("ci/suites").exists());
        assert_eq!(
            files::walk(dir.path()).count(),
            under(&["ci/setup/"]).count()
        );
    }
}
