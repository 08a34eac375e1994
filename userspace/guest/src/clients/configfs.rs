// SPDX-License-Identifier: GPL-2.0-only

//! Objects of the kernel that are made and set through configfs.

use crate::executor::{self, files};
use crate::sys::{self, Errno};
use anyhow::{Context, Result};
use rdmatest_ops::Op;
use std::fmt::Display;

pub struct Folder(String);

impl Folder {
    /// One that is there already, such as `nvmet`.
    pub fn at(path: &str) -> Self {
        Self(format!("{}/{path}", sys::CONFIGFS))
    }

    /// Makes the object at a `path` below this one, unless it is there.
    pub fn make(&self, path: impl Display) -> Result<Self> {
        let path = format!("{}/{path}", self.0);
        match files::make_folder(&path) {
            Ok(()) | Err(Errno::EEXIST) => Ok(Self(path)),
            Err(errno) => Err(errno).with_context(|| format!("make {path}")),
        }
    }

    pub fn set(&self, attribute: &str, value: impl Display) -> Result<&Self> {
        files::request(format!("{}/{attribute}", self.0), value)
            .with_context(|| format!("set {attribute}"))?;
        Ok(self)
    }

    /// Makes a link to `target` at a `path` below this folder.
    pub fn link(&self, path: &str, target: &Self) -> Result<()> {
        files::link(&target.0, format!("{}/{path}", self.0)).with_context(|| format!("link {path}"))
    }

    /// Removes each link and each object below it, as far as the kernel allows, and then itself.
    pub fn clear(&self) {
        let entries = std::fs::read_dir(&self.0).into_iter().flatten().flatten();
        let mut entries = Vec::from_iter(
            entries.filter_map(|entry| Some((entry.path(), entry.file_type().ok()?))),
        );
        // An object cannot go while a link leads to it.
        entries.sort_by_key(|(path, kind)| (!kind.is_symlink(), path.clone()));
        for (path, kind) in entries {
            let path = path.display().to_string();
            if kind.is_symlink() {
                executor::attempt(Op::Unlink { path });
            } else if kind.is_dir() {
                Self(path).clear();
            }
        }
        executor::attempt(Op::RemoveFolder {
            path: self.0.clone(),
        });
    }
}
