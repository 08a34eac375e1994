// SPDX-License-Identifier: GPL-2.0-only

//! Checksums over files and folders of the cache, so that damage is never blamed on the kernel.

use super::Key;
use crate::host::files;
use serde::Serialize;
use serde::de::DeserializeOwned;
use std::path::Path;
use std::{fs, io};

const NAME: &str = "checksum";

fn checksum(dir: &Path) -> io::Result<String> {
    let mut paths: Vec<_> = files::walk(dir)
        .filter(|path| *path != dir.join(NAME))
        .collect();
    paths.sort();
    let mut key = Key::default();
    for path in paths {
        let name = path.strip_prefix(dir).map_err(io::Error::other)?;
        let contents = match fs::read_link(&path) {
            Ok(target) => blake3::hash(target.as_os_str().as_encoded_bytes()),
            Err(_) => blake3::Hasher::new()
                .update_reader(fs::File::open(&path)?)?
                .finalize(),
        };
        key = key
            .with(name.as_os_str().as_encoded_bytes())
            .with(contents.as_bytes());
    }
    Ok(key.to_string())
}

pub fn apply(dir: &Path) -> io::Result<()> {
    fs::write(dir.join(NAME), checksum(dir)?)
}

/// Whether `dir` holds exactly what it held when it was sealed.
pub fn is_intact(dir: &Path) -> bool {
    fs::read_to_string(dir.join(NAME))
        .is_ok_and(|sealed| checksum(dir).is_ok_and(|now| now == sealed))
}

/// Writes a file that [`read`] reads.
pub fn write(path: &Path, bytes: &[u8]) -> io::Result<()> {
    files::write_atomically(path, &[blake3::hash(bytes).as_bytes(), bytes].concat())
}

/// `None` if the file is missing or damaged.
pub fn read(path: &Path) -> Option<Vec<u8>> {
    let bytes = fs::read(path).ok()?;
    let (hash, rest) = bytes.split_first_chunk()?;
    (blake3::hash(rest) == *hash).then(|| rest.into())
}

/// [`write`] for a value that has no optional keys.
pub fn store(path: &Path, value: &impl Serialize) -> io::Result<()> {
    write(path, &postcard::to_stdvec(value).map_err(io::Error::other)?)
}

/// What [`store`] stored, unless the file is missing or damaged.
pub fn load<T: DeserializeOwned>(path: &Path) -> Option<T> {
    postcard::from_bytes(&read(path)?).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_change_breaks_the_seal() {
        let damages: [fn(&Path) -> io::Result<()>; 4] = [
            |dir| fs::write(dir.join("a"), "two"),
            |dir| fs::rename(dir.join("a"), dir.join("b")),
            |dir| fs::write(dir.join("b"), ""),
            |dir| fs::remove_file(dir.join(NAME)),
        ];
        for damage in damages {
            let dir = tempfile::tempdir().unwrap();
            fs::write(dir.path().join("a"), "one").unwrap();
            apply(dir.path()).unwrap();
            assert!(is_intact(dir.path()));
            damage(dir.path()).unwrap();
            assert!(!is_intact(dir.path()));
        }
    }

    #[test]
    fn a_file_that_is_cut_or_changed_anywhere_reads_as_missing() {
        let dir = tempfile::tempdir().unwrap();
        let path = dir.path().join("a");
        store(&path, &"answer").unwrap();
        assert_eq!(load::<String>(&path).unwrap(), "answer");
        let whole = fs::read(&path).unwrap();
        for at in 0..whole.len() {
            let mut changed = whole.clone();
            changed[at] ^= 1;
            for damaged in [&changed, &whole[..at]] {
                fs::write(&path, damaged).unwrap();
                assert_eq!(load::<String>(&path), None);
            }
        }
    }
}
