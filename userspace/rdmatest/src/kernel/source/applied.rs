// SPDX-License-Identifier: GPL-2.0-only

//! A patch on top of any tree. Only the files that it names are copied, for git to work on.

use super::index::Kind;
use super::{File, Patch, Source};
use crate::host::cache::Cache;
use crate::host::files;
use crate::host::process::Refused;
use std::collections::BTreeSet;
use std::os::unix::fs::PermissionsExt;
use std::path::{Component, Path};
use std::process::Command;
use std::{fs, io};

/// How the error ends for a patch that the tree has.
pub const MERGED: &str = "it is merged already, or the tree has the same change";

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
    /// This tree with each of `patches`. An error names the file of its patch.
    pub fn with_patches(mut self, cache: &Cache, patches: &[Patch]) -> io::Result<Self> {
        if patches.is_empty() {
            return Ok(self);
        }
        for patch in patches {
            self.apply(cache, patch).map_err(files::at(&patch.path))?;
        }
        self.hashed()
    }

    /// This tree with those of `patches` that fit, and for each patch why it does not.
    pub fn with_fitting(
        mut self,
        cache: &Cache,
        patches: &[Patch],
    ) -> io::Result<(Self, Vec<Option<io::Error>>)> {
        let mut refusals = Vec::new();
        for patch in patches {
            match self.apply(cache, patch) {
                Err(error) if !Refused::is(&error) => return Err(error),
                result => refusals.push(result.err()),
            }
        }
        Ok((self.hashed()?, refusals))
    }

    /// This tree with `patch`, which stays in memory.
    pub fn applied(mut self, cache: &Cache, patch: &Patch) -> io::Result<Self> {
        self.apply(cache, patch)?;
        self.hashed()
    }

    /// A patch that is refused changes nothing.
    fn apply(&mut self, cache: &Cache, patch: &Patch) -> io::Result<()> {
        let (mut ignored, mut sources) = (Vec::new(), Vec::new());
        for name in patch.files()? {
            let index = self.index()?;
            let mut folders = Path::new(&name)
                .ancestors()
                .skip(1)
                .filter_map(Path::to_str);
            if folders.any(|folder| {
                index
                    .get(folder)
                    .is_some_and(|own| own.kind == Kind::Symlink)
            }) {
                return Err(Refused(format!("{name:?} is behind a link")).into());
            }
            match self.ignored_file(&name)? {
                Some(bytes) => ignored.push((name, Some((Kind::File, bytes)))),
                None => {
                    let kind = index.get(&name).map(|content| content.kind);
                    let file = kind.map(|kind| self.read(&name, kind).map(|bytes| (kind, bytes)));
                    sources.push((name, file.transpose()?));
                }
            }
        }

        // git gets the two kinds apart, so that no patch can copy a key or a `.config` into the source.
        let names = || ignored.iter().map(|(name, _)| glob_of(name));
        let without = Vec::from_iter(names().map(|glob| format!("--exclude={glob}")));
        let only = Vec::from_iter(names().map(|glob| format!("--include={glob}")));
        let sources = apply(cache, patch, sources, &without)?;
        if !ignored.is_empty() {
            for (name, file) in apply(cache, patch, ignored, &only)? {
                self.edits.insert(name, file.map(|(_, bytes)| bytes.into()));
            }
        }
        self.description.patches.push(patch.path.clone());
        self.description.dirty = self.description.dirty.map(|_| true);
        self.set_files(sources)
    }

    /// A file that the tree has, although a `.gitignore` keeps it out of builds, such as `.mailmap`.
    fn ignored_file(&self, name: &str) -> io::Result<Option<Vec<u8>>> {
        if self.index()?.get(name).is_some() || name.starts_with(".git/") {
            return Ok(None);
        }
        if let Some(edit) = self.edits.get(name) {
            return Ok(edit.as_deref().map(Vec::from));
        }
        let path = self.top.join(name);
        let is_plain =
            path.is_file() && files::resolve(&path) == files::resolve(&self.top).join(name);
        is_plain.then(|| fs::read(&path)).transpose()
    }
}

/// The pattern of `git apply` that matches only `name`.
fn glob_of(name: &str) -> String {
    String::from_iter(name.chars().flat_map(|c| ['\\', c]))
}

/// What `git apply` makes of `files`.
fn apply(
    cache: &Cache,
    patch: &Patch,
    mut files: Vec<File>,
    options: &[String],
) -> io::Result<Vec<File>> {
    let scratch = cache.scratch()?;
    for (name, file) in &files {
        if let Some((kind, bytes)) = file {
            let path = scratch.path().join(name);
            files::write_atomically(&path, bytes)?;
            let mode = if *kind == Kind::Executable {
                0o755
            } else {
                0o644
            };
            fs::set_permissions(path, fs::Permissions::from_mode(mode))?;
        }
    }
    let git = |more: &[&str]| {
        let mut all = Vec::from_iter(options.iter().map(String::as_str));
        all.extend(["--whitespace=nowarn"].iter().chain(more));
        patch.feed(&mut git_alone(scratch.path()), &all)
    };
    if let Err(complaint) = git(&[])? {
        let why = match git(&["--reverse", "--check"])? {
            Ok(_) => MERGED,
            Err(_) => &complaint,
        };
        return Err(Refused(format!("it does not apply: {why}")).into());
    }
    for (name, file) in &mut files {
        let path = scratch.path().join(&name);
        *file = match path.symlink_metadata() {
            Err(error) if error.kind() == io::ErrorKind::NotFound => None,
            Err(error) => return Err(error),
            Ok(made) if !made.is_file() => {
                return Err(Refused(format!("it makes {name} a link or a folder")).into());
            }
            Ok(made) if made.permissions().mode() & 0o100 == 0 => {
                Some((Kind::File, fs::read(path)?))
            }
            Ok(_) => Some((Kind::Executable, fs::read(path)?)),
        };
    }
    Ok(files)
}
