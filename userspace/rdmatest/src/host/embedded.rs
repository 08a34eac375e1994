// SPDX-License-Identifier: GPL-2.0-only

//! The project's files that the command carries with it, by their path in the checkout.

use crate::host::cache::Key;
use crate::host::files;
use std::path::Path;
use std::{fs, io};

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
    for path in files::walk(dir) {
        if !under(prefixes).any(|(name, _)| path.strip_prefix(dir) == Ok(Path::new(name))) {
            fs::remove_file(path)?;
        }
    }
    Ok(())
}
