// SPDX-License-Identifier: GPL-2.0-only

//! The copy of a tree that make sees, one for each kernel series and target.
//!
//! Files are copied by content and get new times, so a second tree costs only its difference, and
//! an older file in the user's tree cannot hide from make.
//!
//! An untrusted tree is built in a copy of the build folder, which only its sandbox keeps. Kbuild
//! would remake everything at another path, so the copy takes the folder's place while make runs.

use crate::host::cache::{Cache, bound};
use crate::host::progress::Step;
use crate::host::sandbox::Sandbox;
use crate::host::{files, interrupt, process};
use crate::kernel::builder::{Builder, has_more_kinds};
use crate::kernel::source::Source;
use crate::kernel::source::index::{Content, Index, Kind};
use crate::model::target::Target;
use rayon::prelude::*;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{OpenOptionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::Command;

const SOURCE: &str = "source";
/// Holds each build folder whose place a copy has taken.
const TRUSTED: &str = "trusted";

/// A mirror that matches a source, and that no other run touches while this lives.
pub struct Mirror {
    dir: PathBuf,
    /// The build folder that is a copy, and where its sandbox keeps that.
    lent: Option<(String, PathBuf)>,
    _lock: File,
}

/// Each target has its own, so that a build waits for no other target's.
fn name_of(source: &Source, target: &Target) -> String {
    format!("{}-{}", source.series(), target.name)
}

impl Mirror {
    pub fn lock(cache: &Cache, source: &Source, target: &Target) -> io::Result<Self> {
        let name = name_of(source, target);
        let mirror = Self {
            _lock: cache.lock("mirrors", &name)?,
            dir: cache.path("mirrors", &name),
            lent: None,
        };
        mirror.take_back(cache)?;
        sync(
            &|name, kind| source.read(name, kind),
            source.index()?,
            &mirror.tree(),
            &mirror.dir.join("index"),
        )?;
        bound::mark_used(&mirror.dir);
        Ok(mirror)
    }

    /// The top of the source.
    pub fn tree(&self) -> PathBuf {
        self.dir.join(SOURCE)
    }

    /// The name in the tree of the file that a compiler has read as `path`.
    pub fn name_in_tree(builder: &Builder<'_>, path: &str) -> Option<String> {
        // In its notes for gcov, clang leaves out what the path shares with the build folder's.
        let name = name_of(builder.source, builder.target);
        let mirror = builder.cache.path("mirrors", name);
        let path = mirror.join(path);
        let mut parts = Vec::new();
        for part in path.strip_prefix(mirror.join(SOURCE)).ok()? {
            match part.to_str()? {
                ".." => drop(parts.pop()?),
                part => parts.push(part),
            }
        }
        Some(parts.join("/"))
    }

    /// A build folder that goes with it.
    pub fn build_dir(&self, name: &str) -> PathBuf {
        self.dir.join(name)
    }

    /// Puts the sandbox's copy of a build folder in that folder's place, while this lives.
    pub fn lend(&mut self, name: &str, sandbox: &Sandbox) -> io::Result<()> {
        let (dir, copy) = (self.build_dir(name), sandbox.path(name));
        fs::create_dir_all(&dir)?;
        // A new copy takes seconds, and making a whole kind of objects again takes minutes.
        if has_more_kinds(&dir, &copy) {
            files::remove(&copy)?;
        }
        if !copy.exists() {
            let partial = sandbox.path(format!("{name}.partial"));
            files::remove(&partial)?;
            let mut cp = Command::new("cp");
            process::output(
                cp.args(["--archive", "--reflink=auto"])
                    .args([&dir, &partial]),
            )?;
            fs::rename(partial, &copy)?;
        }
        fs::create_dir_all(self.dir.join(TRUSTED))?;
        fs::rename(&dir, self.dir.join(TRUSTED).join(name))?;
        self.lent = Some((name.into(), copy.clone()));
        fs::rename(copy, dir)
    }

    /// Undoes the [`Mirror::lend`] of a run that was killed.
    fn take_back(&self, cache: &Cache) -> io::Result<()> {
        for trusted in files::children(self.dir.join(TRUSTED)) {
            let dir = self.dir.join(trusted.file_name().unwrap_or_default());
            if dir.exists() {
                fs::rename(&dir, cache.scratch()?.path().join("untrusted"))?;
            }
            fs::rename(trusted, dir)?;
        }
        Ok(())
    }
}

impl Drop for Mirror {
    fn drop(&mut self) {
        if let Some((name, copy)) = &self.lent {
            let dir = self.build_dir(name);
            // If either fails, the next run takes the folder back.
            let _ = fs::rename(&dir, copy)
                .and_then(|()| fs::rename(self.dir.join(TRUSTED).join(name), dir));
        }
    }
}

/// It looks at what the mirror holds, and so also mends damage and a sync that stopped halfway.
fn sync(
    read: &(dyn Fn(&str, Kind) -> io::Result<Vec<u8>> + Sync),
    wanted: &Index,
    to: &Path,
    index_file: &Path,
) -> io::Result<()> {
    fs::create_dir_all(to)?;
    // A patch may have added a file that a `.gitignore` names, and that must go too.
    let held = Index::refresh_all(to, index_file)?;
    let gone = held.files().filter(|(name, _)| wanted.get(name).is_none());
    let changed: Vec<_> = wanted
        .files()
        .filter(|(name, content)| held.get(name) != Some(*content))
        .collect();

    let step = (changed.len() > 1000).then(|| {
        Step::start(format_args!(
            "copying {} files into the mirror",
            changed.len()
        ))
    });
    for (name, _) in gone {
        let path = to.join(name);
        files::remove(&path)?;
        path.ancestors()
            .skip(1)
            .take_while(|dir| *dir != to && fs::remove_dir(dir).is_ok())
            .for_each(drop);
    }
    changed.into_par_iter().try_for_each(|(name, content)| {
        interrupt::check()?;
        step.iter().for_each(|step| step.update(name));
        let to = to.join(name);
        let bytes = read(name, content.kind)?;
        if Content::of(content.kind, &bytes) != content {
            return Err(io::Error::other(format!(
                "{name}: it changed during the run"
            )));
        }
        put(&to, content.kind, &bytes).map_err(files::at(&to))
    })
}

fn put(path: &Path, kind: Kind, bytes: &[u8]) -> io::Result<()> {
    files::remove(path)?;
    fs::create_dir_all(path.parent().unwrap_or(path))?;
    let mode = match kind {
        Kind::Symlink => return symlink(OsStr::from_bytes(bytes), path),
        Kind::Executable => 0o755,
        Kind::File => 0o644,
    };
    File::options()
        .write(true)
        .create_new(true)
        .mode(mode)
        .open(path)?
        .write_all(bytes)
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    struct Setup(tempfile::TempDir);

    impl Setup {
        fn path(&self, name: &str) -> PathBuf {
            self.0.path().join(name)
        }

        fn index(&self, tree: &[(String, u8)]) -> Index {
            files::remove(&self.path("tree")).unwrap();
            fs::create_dir(self.path("tree")).unwrap();
            for (name, byte) in tree {
                // Some names clash, as a file and a folder.
                let _ = put(
                    &self.path("tree").join(name),
                    [Kind::File, Kind::Executable][usize::from(*byte % 2)],
                    &[*byte],
                );
            }
            Index::refresh(&self.path("tree"), &self.path("index"), &[]).unwrap()
        }

        fn sync(&self, index: &Index) -> io::Result<()> {
            sync(
                &|name, kind| {
                    crate::kernel::source::index::read(&self.path("tree").join(name), kind)
                },
                index,
                &self.path("mirror"),
                &self.path("held"),
            )
        }

        fn mirrored(&self) -> String {
            Index::refresh(&self.path("mirror"), &self.path("mirror-index"), &[])
                .unwrap()
                .content()
        }
    }

    #[test]
    fn a_sync_that_stopped_halfway_is_undone_by_the_next() {
        let setup = Setup(tempfile::tempdir().unwrap());
        let first = [("a".into(), 1), ("b".into(), 1)];
        setup.sync(&setup.index(&first)).unwrap();

        let second = setup.index(&[("a".into(), 3), ("b".into(), 3)]);
        fs::write(setup.path("tree/b"), "edited meanwhile").unwrap();
        assert!(
            setup
                .sync(&second)
                .unwrap_err()
                .to_string()
                .ends_with("b: it changed during the run")
        );

        let index = setup.index(&first);
        setup.sync(&index).unwrap();
        assert_eq!(setup.mirrored(), index.content());
    }

    #[test]
    fn a_damaged_file_is_copied_again() {
        let setup = Setup(tempfile::tempdir().unwrap());
        let index = setup.index(&[("a".into(), 2)]);
        setup.sync(&index).unwrap();
        fs::write(setup.path("mirror/a"), "x").unwrap();
        setup.sync(&index).unwrap();
        assert_eq!(setup.mirrored(), index.content());
    }

    #[test]
    fn a_file_cannot_stay_by_hiding_behind_a_gitignore() {
        let setup = Setup(tempfile::tempdir().unwrap());
        let index = setup.index(&[("a".into(), 2)]);
        setup.sync(&index).unwrap();
        fs::write(setup.path("mirror/.gitignore"), "*").unwrap();
        fs::write(setup.path("mirror/Kbuild"), "planted").unwrap();
        setup.sync(&index).unwrap();
        assert_eq!(files::children(setup.path("mirror")).count(), 1);
    }

    #[test]
    fn what_a_sandbox_has_built_is_never_found_by_a_trusted_run() {
        let top = tempfile::tempdir().unwrap();
        let cache = Cache::at(top.path());
        let sandbox = Sandbox::new(&cache, &[], &[], Path::new("ld")).unwrap();
        let object = top.path().join("build/a.o");
        files::write_atomically(&object, b"trusted").unwrap();
        let lock = || Mirror {
            dir: top.path().into(),
            lent: None,
            _lock: File::open(&top).unwrap(),
        };
        let lend = || {
            let mut mirror = lock();
            mirror.lend("build", &sandbox).unwrap();
            mirror
        };

        let mirror = lend();
        assert_eq!(fs::read(&object).unwrap(), b"trusted");
        fs::write(&object, "untrusted").unwrap();
        drop(mirror);
        assert_eq!(fs::read(&object).unwrap(), b"trusted");

        let killed = lend();
        assert_eq!(fs::read(&object).unwrap(), b"untrusted");
        std::mem::forget(killed);
        lock().take_back(&cache).unwrap();
        assert_eq!(fs::read(&object).unwrap(), b"trusted");
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 24, ..crate::seeded() })]

        #[test]
        fn the_mirror_follows_any_series_of_trees(
            trees in prop::collection::vec(prop::collection::vec(("[ab](/[ab]){0,2}", 0..4_u8), 1..6), 1..5),
        ) {
            let setup = Setup(tempfile::tempdir().unwrap());
            for tree in trees {
                let index = setup.index(&tree);
                setup.sync(&index).unwrap();
                prop_assert_eq!(setup.mirrored(), index.content());
            }
        }
    }
}
