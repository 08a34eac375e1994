// SPDX-License-Identifier: GPL-2.0-only

//! A patch on top of any tree. Only the files that it names are copied, for git to work on.

use super::index::Kind;
use super::{Patch, Source};
use crate::host::cache::Cache;
use crate::host::files;
use crate::host::process::Refused;
use std::collections::BTreeSet;
use std::os::unix::fs::PermissionsExt;
use std::path::{Component, Path};
use std::process::Command;
use std::{fs, io};

/// git in `dir`, with no repository around it and none of the user's settings.
pub fn git_alone(dir: &Path) -> Command {
    let mut git = Command::new("git");
    git.env_clear()
        .envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
    git.env("GIT_CONFIG_NOSYSTEM", "1")
        .env("GIT_DIR", "/dev/null")
        .current_dir(dir);
    git
}

impl Patch {
    /// The files that it changes, adds or removes.
    pub fn files(&self) -> io::Result<BTreeSet<String>> {
        let mut names = BTreeSet::new();
        // Of a renamed file, git lists only the new name.
        for options in [&["--numstat", "-z"][..], &["--numstat", "-z", "--reverse"]] {
            let list = self
                .feed(&mut git_alone(Path::new("/")), options)?
                .map_err(Refused)?;
            names.extend(
                list.split('\0')
                    .filter_map(|entry| entry.splitn(3, '\t').nth(2))
                    .map(String::from),
            );
        }
        let leaves = |name: &&String| {
            !Path::new(name)
                .components()
                .all(|part| matches!(part, Component::Normal(_)))
        };
        match names.iter().find(leaves) {
            Some(name) => Err(Refused(format!("{name:?} is outside the tree")).into()),
            None => Ok(names),
        }
    }
}

impl Source {
    /// This tree with `patch`, which stays in memory.
    pub fn applied(&self, cache: &Cache, patch: &Patch) -> io::Result<Self> {
        let (scratch, names) = (cache.scratch()?, patch.files()?);
        for name in &names {
            if let Some(content) = self.index()?.get(name) {
                let path = scratch.path().join(name);
                files::write_atomically(&path, &self.read(name, content.kind)?)?;
                let mode = if content.kind == Kind::Executable {
                    0o755
                } else {
                    0o644
                };
                fs::set_permissions(path, fs::Permissions::from_mode(mode))?;
            }
        }
        patch
            .feed(&mut git_alone(scratch.path()), &["--whitespace=nowarn"])?
            .map_err(|complaint| Refused(format!("it does not apply: {complaint}")))?;
        let read = |name: String| {
            let path = scratch.path().join(&name);
            let file = match path.symlink_metadata() {
                Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok((name, None)),
                file => file?,
            };
            if !file.is_file() {
                return Err(Refused(format!("it makes {name} a link or a folder")).into());
            }
            let kind = if file.permissions().mode() & 0o100 == 0 {
                Kind::File
            } else {
                Kind::Executable
            };
            Ok((name, Some((kind, fs::read(path)?))))
        };
        let mut source = self.with_files(
            names
                .into_iter()
                .map(read)
                .collect::<io::Result<Vec<_>>>()?,
        )?;
        source.description.patches.push(patch.path.clone());
        source.description.dirty = self.description.dirty.map(|_| true);
        Ok(source)
    }
}
