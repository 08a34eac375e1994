// SPDX-License-Identifier: GPL-2.0-only

//! The reports and logs that users have us write inside a kernel tree. They are no part of its
//! source, in the run that writes them or in a later one.

use super::locate::is_tree;
use crate::host::cache::{Cache, Key, seal};
use crate::host::files;
use std::io;
use std::path::{Path, PathBuf};

fn is_source(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    ["Makefile", "Kbuild", "Kconfig"]
        .iter()
        .any(|start| name.starts_with(start))
        || [".c", ".h", ".S", ".rs"]
            .iter()
            .any(|end| name.ends_with(end))
}

/// Refuses an output that is the source of a kernel tree, or holds some. In a tree, every file
/// that has contents is taken for source, unless it `is_ours`.
pub fn spare_source(path: &Path, is_ours: bool) -> io::Result<()> {
    let path = files::resolve(path);
    if !path.ancestors().any(is_tree) {
        return Ok(());
    }
    let has_contents = path
        .metadata()
        .is_ok_and(|file| file.is_file() && file.len() > 0);
    if has_contents && !is_ours
        || is_source(&path)
        || files::walk(&path).any(|file| is_source(&file))
    {
        let why =
            "the kernel's source is there; name a new file or folder, or one outside the tree";
        return Err(files::at(&path)(io::Error::other(why)));
    }
    Ok(())
}

/// Notes that a file or folder is an output, if it is inside a kernel tree.
pub fn set_aside(path: &Path) -> io::Result<()> {
    let path = files::resolve(path);
    if !path.ancestors().any(is_tree) {
        return Ok(());
    }
    let name = Key::default().with(path.as_os_str().as_encoded_bytes());
    seal::store(&Cache::open()?.path("reports", name), &path)
}

/// Those that have been set aside in the tree at `top`.
pub(super) fn within(cache: &Cache, top: &Path) -> Vec<PathBuf> {
    files::children(cache.path("reports", ""))
        .filter_map(|file| seal::load::<PathBuf>(&file))
        .filter(|path| path.starts_with(top) && path != top)
        // Somebody may have put the folder to another use since.
        .filter(|path| !files::walk(path).any(|file| is_source(&file)))
        .collect()
}
