// SPDX-License-Identifier: GPL-2.0-only

//! The hash of every source file of a tree. A file is read again only when its stamp changes.

use super::walk::{self, Scope};
use crate::host::cache::{Key, seal};
use crate::host::files;
use crate::host::progress::Step;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::{fs, io};

/// What a file is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Kind {
    File,
    Executable,
    Symlink,
}

/// A file's contents, by hash.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Content {
    pub kind: Kind,
    hash: u128,
}

impl Content {
    /// `bytes` are a link's target, or a file's data.
    pub fn of(kind: Kind, bytes: &[u8]) -> Self {
        let hash = blake3::hash(bytes);
        Self {
            kind,
            hash: u128::from_le_bytes(*hash.as_bytes().first_chunk().expect("32 bytes")),
        }
    }
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
struct Entry {
    content: Content,
    stamp: Option<files::Stamp>,
}

/// The source files of a tree.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Index(BTreeMap<String, Entry>);

impl Index {
    /// Reads the source in `tree` that is not `left_out`, with the help of the index that `store`
    /// holds, and updates that.
    pub fn refresh(tree: &Path, store: &Path, left_out: &[PathBuf]) -> io::Result<Self> {
        Self::read(tree, store, Scope::Source(left_out))
    }

    /// The same for every file, whatever a `.gitignore` says.
    pub fn refresh_all(tree: &Path, store: &Path) -> io::Result<Self> {
        Self::read(tree, store, Scope::All)
    }

    fn read(tree: &Path, store: &Path, scope: Scope<'_>) -> io::Result<Self> {
        let old: Option<Self> = seal::load(store);
        let _step = old
            .is_none()
            .then(|| Step::start("reading the kernel tree"));
        let old = old.unwrap_or_default();
        let entries = walk::files(tree, scope, &|path| old.entry(tree, path))?;
        let new = Self(entries.into_iter().collect());
        if new != old {
            seal::store(store, &new)?;
        }
        Ok(new)
    }

    fn entry(&self, tree: &Path, path: &Path) -> io::Result<(String, Entry)> {
        let refuse = |why: &str| files::at(path)(io::Error::other(why));
        let name = path
            .strip_prefix(tree)
            .ok()
            .and_then(Path::to_str)
            .ok_or_else(|| refuse("its name is not UTF-8"))?;

        // What a link leads to outside the tree can change unseen, so that counts as the file.
        let mut metadata = fs::symlink_metadata(path).map_err(files::at(path))?;
        if metadata.is_symlink()
            && path.canonicalize().is_ok_and(|to| {
                !to.starts_with(tree) || fs::read_link(path).is_ok_and(|link| link.is_absolute())
            })
        {
            metadata = fs::metadata(path).map_err(files::at(path))?;
        }
        let kind = match metadata.mode() & 0o100 {
            _ if metadata.is_symlink() => Kind::Symlink,
            _ if !metadata.is_file() => {
                return Err(refuse(
                    "this link leaves the tree; name it in a .gitignore, or copy what it leads to",
                ));
            }
            0 => Kind::File,
            _ => Kind::Executable,
        };
        let stamp = files::stamp(&metadata);
        let content = match self.0.get(name) {
            Some(known) if stamp.is_some() && known.stamp == stamp => known.content,
            _ => Content::of(kind, &read(path, kind)?),
        };
        Ok((name.into(), Entry { content, stamp }))
    }

    /// The contents of one file.
    pub fn get(&self, name: &str) -> Option<Content> {
        self.0.get(name).map(|entry| entry.content)
    }

    /// Each file's path in the tree, and its contents.
    pub fn files(&self) -> impl Iterator<Item = (&str, Content)> {
        self.0
            .iter()
            .map(|(name, entry)| (name.as_str(), entry.content))
    }

    /// Gives a file other contents, adds it, or removes it.
    pub fn set(&mut self, name: &str, content: Option<Content>) {
        match content {
            Some(content) => self.0.insert(
                name.into(),
                Entry {
                    content,
                    stamp: None,
                },
            ),
            None => self.0.remove(name),
        };
    }

    /// The hash of the whole tree.
    pub fn content(&self) -> String {
        self.content_of(|_| true)
    }

    /// The hash of the files that are `chosen` by name.
    pub fn content_of(&self, chosen: impl Fn(&str) -> bool) -> String {
        let mut all = Vec::new();
        for (name, content) in self.files().filter(|(name, _)| chosen(name)) {
            all.extend(name.as_bytes());
            all.extend([0, content.kind as u8]);
            all.extend(content.hash.to_le_bytes());
        }
        Key::default().with(all).to_string()
    }
}

/// The bytes that [`Content::of`] takes.
pub fn read(path: &Path, kind: Kind) -> io::Result<Vec<u8>> {
    match kind {
        Kind::Symlink => {
            fs::read_link(path).map(|target| target.into_os_string().into_encoded_bytes())
        }
        _ => fs::read(path),
    }
    .map_err(files::at(path))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn content(tree: &Path) -> String {
        Index::refresh(
            tree,
            &tree.join("index.o"),
            &[tree.join("out"), tree.join("a.json")],
        )
        .unwrap()
        .content()
    }

    fn tree() -> tempfile::TempDir {
        let tree = tempfile::tempdir().unwrap();
        fs::write(tree.path().join(".gitignore"), "*.o\n/*\n!/debian/\n").unwrap();
        fs::write(tree.path().join("a.c"), "one").unwrap();
        tree
    }

    #[test]
    fn build_products_reports_and_location_do_not_count() {
        let clean = tree();
        let built = tree();
        for name in ["a.o", "a.json", "out/x86_64-fast/build.log"] {
            files::write_atomically(&built.path().join(name), b"made").unwrap();
        }
        assert_eq!(content(clean.path()), content(built.path()));
    }

    #[test]
    fn an_edit_that_keeps_size_and_mtime_counts() {
        let tree = tree();
        let path = tree.path().join("a.c");
        let before = content(tree.path());
        let mtime = path.metadata().unwrap().modified().unwrap();
        fs::write(&path, "two").unwrap();
        fs::File::open(&path).unwrap().set_modified(mtime).unwrap();
        assert_ne!(content(tree.path()), before);
    }

    #[test]
    fn an_edit_behind_a_link_counts() {
        let outside = tree();
        let tree = tree();
        std::os::unix::fs::symlink(outside.path().join("a.c"), tree.path().join("b.c")).unwrap();
        let before = content(tree.path());
        fs::write(outside.path().join("a.c"), "two").unwrap();
        assert_ne!(content(tree.path()), before);
    }
}
