// SPDX-License-Identifier: GPL-2.0-only

//! A checksum over all the files of a folder, so that a damaged build is never booted and blamed on
//! the kernel.

use super::Key;
use crate::host::files;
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
        let contents = blake3::Hasher::new()
            .update_reader(fs::File::open(&path)?)?
            .finalize();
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
}
