// SPDX-License-Identifier: GPL-2.0-only

//! Which files of a tree are source. Its `.gitignore` files name the rest, so a tree that was built
//! in place reads like a clean one, with or without git.

use crate::host::{files, interrupt};
use ignore::gitignore::{Gitignore, GitignoreBuilder};
use rayon::prelude::*;
use std::path::{Path, PathBuf};
use std::{fs, io};

/// Which files to take.
#[derive(Clone, Copy)]
pub enum Scope<'a> {
    /// Those that no `.gitignore` names, but for these paths.
    Source(&'a [PathBuf]),
    All,
}

/// Calls `visit` on every file and link in `scope`, on all CPUs.
pub(super) fn files<T: Send>(
    tree: &Path,
    scope: Scope<'_>,
    visit: &(impl Fn(&Path) -> io::Result<T> + Sync),
) -> io::Result<Vec<T>> {
    walk(tree, scope, &[], visit)
}

fn walk<T: Send>(
    dir: &Path,
    scope: Scope<'_>,
    outer: &[&Gitignore],
    visit: &(impl Fn(&Path) -> io::Result<T> + Sync),
) -> io::Result<Vec<T>> {
    interrupt::check()?;
    let entries: Vec<fs::DirEntry> = fs::read_dir(dir)
        .and_then(Iterator::collect)
        .map_err(files::at(dir))?;
    let (left_out, has_rules) = match scope {
        Scope::Source(left_out) => (
            left_out,
            entries
                .iter()
                .any(|entry| entry.file_name() == ".gitignore"),
        ),
        Scope::All => (&[][..], false),
    };
    let own = has_rules
        .then(|| rules(dir, outer.is_empty()))
        .transpose()?;
    let rules: Vec<&Gitignore> = own.iter().chain(outer.iter().copied()).collect();

    let mut found = Vec::new();
    let mut dirs = Vec::new();
    for entry in entries.iter().filter(|entry| entry.file_name() != ".git") {
        let path = entry.path();
        let kind = entry.file_type()?;
        let mut verdicts = rules
            .iter()
            .map(|rules| rules.matched(&path, kind.is_dir()));
        if left_out.contains(&path)
            || verdicts
                .find(|verdict| !verdict.is_none())
                .is_some_and(|verdict| verdict.is_ignore())
        {
            continue;
        }
        if kind.is_dir() {
            dirs.push(path);
        } else if kind.is_file() || kind.is_symlink() {
            found.push(visit(&path)?);
        }
    }
    let below: Vec<Vec<T>> = dirs
        .par_iter()
        .map(|dir| walk(dir, scope, &rules, visit))
        .collect::<io::Result<_>>()?;
    found.extend(below.into_iter().flatten());
    Ok(found)
}

fn rules(dir: &Path, top: bool) -> io::Result<Gitignore> {
    let mut builder = GitignoreBuilder::new(dir);
    let path = dir.join(".gitignore");
    for line in String::from_utf8_lossy(&fs::read(&path).map_err(files::at(&path))?).lines() {
        // Debian's source ignores all of itself, for the sake of its packaging repository.
        if !(top && line == "/*") {
            // git passes over a pattern that it cannot read, too.
            let _ = builder.add_line(None, line);
        }
    }
    builder.build().map_err(io::Error::other)
}
