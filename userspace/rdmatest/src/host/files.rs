// SPDX-License-Identifier: GPL-2.0-only

//! File operations that the standard library lacks.

use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};
use std::{env, fs};

/// Adds the path to an error.
pub fn at(path: &Path) -> impl Fn(io::Error) -> io::Error {
    move |error| io::Error::new(error.kind(), format!("{}: {error}", path.display()))
}

/// Replaces a file, so that a reader sees all of the old one or all of the new.
pub fn write_atomically(path: &Path, bytes: &[u8]) -> io::Result<()> {
    replace(path, |file| file.write_all(bytes))
}

/// [`write_atomically`] for contents that are too large to hold.
pub fn replace(path: &Path, fill: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
    let write = || {
        let dir = path.parent().unwrap_or(Path::new("."));
        fs::create_dir_all(dir)?;
        let file = tempfile::Builder::new()
            .permissions(fs::Permissions::from_mode(0o666))
            .tempfile_in(dir)?;
        let mut writer = io::BufWriter::new(file);
        fill(&mut writer)?;
        writer.into_inner()?.persist(path)?;
        Ok(())
    };
    write().map_err(at(path))
}

/// Writes the JSON that all our result files hold.
pub fn json(to: &mut dyn Write, value: &impl serde::Serialize) -> io::Result<()> {
    serde_json::to_writer_pretty(&mut *to, value)?;
    to.write_all(b"\n")
}

/// Leaves a file that already has these contents alone, so that make and Cargo see no change.
pub fn write_if_changed(path: &Path, bytes: &[u8]) -> io::Result<()> {
    if fs::read(path).is_ok_and(|old| old == bytes) {
        return Ok(());
    }
    write_atomically(path, bytes)
}

/// Removes a file or a whole folder, if it is there.
pub fn remove(path: &Path) -> io::Result<()> {
    match fs::symlink_metadata(path) {
        Ok(metadata) if metadata.is_dir() => fs::remove_dir_all(path).map_err(at(path)),
        Ok(_) => fs::remove_file(path).map_err(at(path)),
        Err(_) => Ok(()),
    }
}

/// Everything below `dir` that is not a folder.
pub fn walk(dir: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let entries = ignore::WalkBuilder::new(dir)
        .standard_filters(false)
        .build()
        .flatten();
    entries
        .filter(|entry| entry.file_type().is_some_and(|kind| !kind.is_dir()))
        .map(ignore::DirEntry::into_path)
}

/// The bytes that a file or a whole folder takes.
pub fn disk_usage(path: &Path) -> u64 {
    walk(path)
        .filter_map(|path| path.symlink_metadata().ok())
        .map(|file| file.blocks() * 512)
        .sum()
}

/// Inode, size, and times of change. The ctime shows an edit whose mtime was put back.
pub type Stamp = (u64, u64, i64, i64, i64, i64);

/// What tells that a file is unchanged, without reading it. `None` if the file is so new that
/// another edit could leave its stamp as it is: some file systems keep times to two seconds.
pub fn stamp(file: &fs::Metadata) -> Option<Stamp> {
    let now = SystemTime::now().duration_since(UNIX_EPOCH).ok()?;
    (file.ctime() < now.as_secs() as i64 - 2).then(|| {
        (
            file.ino(),
            file.size(),
            file.mtime(),
            file.mtime_nsec(),
            file.ctime(),
            file.ctime_nsec(),
        )
    })
}

/// `path` made absolute and free of links, as far as it exists.
pub fn resolve(path: &Path) -> PathBuf {
    let path = std::path::absolute(path).unwrap_or_else(|_| path.into());
    let resolved = path.ancestors().find_map(|start| {
        Some(
            start
                .canonicalize()
                .ok()?
                .join(path.strip_prefix(start).ok()?),
        )
    });
    resolved.unwrap_or(path).components().collect()
}

/// Whether two paths lead to one plain file, or will once it is made.
pub fn is_same(a: &Path, b: &Path) -> bool {
    match (a.metadata(), b.metadata()) {
        (Ok(a), Ok(b)) => a.is_file() && (a.dev(), a.ino()) == (b.dev(), b.ino()),
        _ => resolve(a) == resolve(b),
    }
}

/// Refuses to write over a file that the command reads.
pub fn spare(output: &Path, input: &Path) -> io::Result<()> {
    if is_same(output, input) {
        return Err(at(output)(io::Error::other(
            "this command reads that file, and would overwrite it",
        )));
    }
    Ok(())
}

/// The entries of `dir`, or none if it cannot be read.
pub fn children(dir: impl AsRef<Path>) -> impl Iterator<Item = PathBuf> {
    fs::read_dir(dir)
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.path())
}

/// Finds a program on the PATH.
pub fn which(program: &str) -> Option<PathBuf> {
    let executable = |path: &PathBuf| {
        path.metadata()
            .is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
    };
    env::split_paths(&env::var_os("PATH")?)
        .map(|dir| dir.join(program))
        .find(executable)
}
