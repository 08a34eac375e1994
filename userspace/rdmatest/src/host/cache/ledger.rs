// SPDX-License-Identifier: GPL-2.0-only

//! What a large folder of the cache held when we last left it.
//!
//! make and Cargo judge by file times, so they would take a damaged object for a good one. Unlike a
//! seal, a ledger reads only the files whose stamps have changed.

use super::seal;
use crate::host::{files, progress};
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{fs, io};

/// The hash and the stamp of each plain file. Names compare much faster as text than as paths.
type Entries = BTreeMap<String, ([u8; 32], Option<files::Stamp>)>;

fn file_of(dir: &Path) -> PathBuf {
    let mut name = dir.as_os_str().to_owned();
    name.push(".ledger");
    name.into()
}

fn scan(dir: &Path, old: &Entries) -> io::Result<Entries> {
    let mut entries = Entries::new();
    for path in files::walk(dir) {
        let metadata = path.symlink_metadata().map_err(files::at(&path))?;
        if !metadata.is_file() {
            continue;
        }
        let name = path.strip_prefix(dir).map_err(io::Error::other)?;
        let name = name
            .to_str()
            .ok_or_else(|| files::at(&path)(io::ErrorKind::InvalidFilename.into()))?;
        let stamp = files::stamp(&metadata);
        let hash = match old.get(name) {
            Some((hash, known)) if stamp.is_some() && *known == stamp => *hash,
            _ => blake3::Hasher::new()
                .update_reader(fs::File::open(&path)?)?
                .finalize()
                .into(),
        };
        entries.insert(name.into(), (hash, stamp));
    }
    Ok(entries)
}

/// Notes what `dir` holds now.
pub fn record(dir: &Path) -> io::Result<()> {
    let old = seal::load(&file_of(dir)).unwrap_or_default();
    seal::store(&file_of(dir), &scan(dir, &old)?)
}

/// The files that have changed or gone since [`record`], or `dir` itself if its ledger is damaged.
/// A folder that has no ledger yet is taken as it is.
fn damaged(dir: &Path) -> io::Result<Vec<PathBuf>> {
    let file = file_of(dir);
    if !dir.exists() {
        return files::remove(&file).map(|()| Vec::new());
    }
    if !file.exists() {
        return record(dir).map(|()| Vec::new());
    }
    let Some(old) = seal::load::<Entries>(&file) else {
        return Ok(vec![dir.into()]);
    };
    let new = scan(dir, &old)?;
    let changed: Vec<PathBuf> = old
        .iter()
        .filter(|(name, (hash, _))| new.get(*name).is_none_or(|(now, _)| now != hash))
        .map(|(name, _)| dir.join(name))
        .collect();
    match changed.first() {
        Some(first) => progress::note(format_args!(
            "{} is damaged, so it is made again",
            first.display()
        )),
        // Spares the next check the files whose stamps were too new.
        None if new != old => seal::store(&file, &new)?,
        None => {}
    }
    Ok(changed)
}

/// Removes the damaged files of a build folder. Returns whether there were any.
pub fn remove_damaged_files(dir: &Path) -> io::Result<bool> {
    let damaged = damaged(dir)?;
    damaged.iter().try_for_each(|path| files::remove(path))?;
    Ok(!damaged.is_empty())
}

/// Removes a folder that can only be made as a whole, if any of it is damaged.
pub fn remove_if_damaged(dir: &Path) -> io::Result<()> {
    if damaged(dir)?.is_empty() {
        return Ok(());
    }
    files::remove(dir).and_then(|()| files::remove(&file_of(dir)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_changed_goes_and_a_damaged_ledger_vouches_for_nothing() {
        let top = tempfile::tempdir().unwrap();
        let dir = top.path().join("objects");
        let kept = || ["a.o", "b.o"].map(|name| dir.join(name).exists());
        for name in ["a.o", "b.o"] {
            files::write_atomically(&dir.join(name), b"one").unwrap();
        }
        record(&dir).unwrap();
        // As after a cache is restored from an archive.
        files::write_atomically(&dir.join("a.o"), b"one").unwrap();
        assert!(!remove_damaged_files(&dir).unwrap());

        fs::write(dir.join("b.o"), "two").unwrap();
        assert!(remove_damaged_files(&dir).unwrap());
        assert_eq!(kept(), [true, false]);

        fs::write(file_of(&dir), "").unwrap();
        assert!(remove_damaged_files(&dir).unwrap());
        assert_eq!(kept(), [false, false]);
    }

    #[test]
    fn a_tool_that_has_lost_a_file_goes_whole() {
        let top = tempfile::tempdir().unwrap();
        let dir = top.path().join("tool");
        for name in ["bin/a", "lib/b"] {
            files::write_atomically(&dir.join(name), b"one").unwrap();
        }
        remove_if_damaged(&dir).unwrap();
        fs::remove_file(dir.join("lib/b")).unwrap();
        remove_if_damaged(&dir).unwrap();
        assert!(!dir.exists());
    }
}
