// SPDX-License-Identifier: GPL-2.0-only

//! The copy of a tree that make sees, one for each kernel series.
//!
//! Files are copied by content and get new times, so a second tree costs only its difference, and
//! an older file in the user's tree cannot hide from make.

use crate::host::cache::{Cache, bound};
use crate::host::progress::Step;
use crate::host::{files, interrupt};
use crate::kernel::source::Source;
use crate::kernel::source::index::{Content, Index, Kind};
use rayon::prelude::*;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{OpenOptionsExt, symlink};
use std::path::{Path, PathBuf};

/// A mirror that matches a source, and that no other run touches while this lives.
pub struct Mirror {
    dir: PathBuf,
    _lock: File,
}

impl Mirror {
    pub fn lock(cache: &Cache, source: &Source) -> io::Result<Self> {
        let series = source.series();
        let mirror = Self {
            _lock: cache.lock("mirrors", &series)?,
            dir: cache.path("mirrors", &series),
        };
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
        self.dir.join("source")
    }

    /// A build folder that goes with it.
    pub fn build_dir(&self, name: &str) -> PathBuf {
        self.dir.join(name)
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
