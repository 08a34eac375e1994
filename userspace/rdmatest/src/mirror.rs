// SPDX-License-Identifier: GPL-2.0-only

//! The copy of a tree that make sees, one for each kernel series.
//!
//! Files are copied by content and get new times, so a second tree costs only its difference, and
//! an older file in the user's tree cannot hide from make.

use crate::host::cache::{Cache, bound};
use crate::host::progress::Step;
use crate::host::{files, interrupt};
use crate::source::Source;
use crate::source::index::{Content, Index, Kind};
use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{OpenOptionsExt, symlink};
use std::path::{Path, PathBuf};

/// Each file of the mirror. `None` marks one that was being changed.
type Manifest = BTreeMap<String, Option<Content>>;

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
            &mirror.dir.join("manifest"),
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

fn sync(
    read: &dyn Fn(&str, Kind) -> io::Result<Vec<u8>>,
    index: &Index,
    to: &Path,
    manifest_file: &Path,
) -> io::Result<()> {
    let save = |manifest: &Manifest| {
        files::write_atomically(
            manifest_file,
            &postcard::to_stdvec(manifest).map_err(io::Error::other)?,
        )
    };
    let stored = fs::read(manifest_file)
        .ok()
        .and_then(|bytes| postcard::from_bytes(&bytes).ok());
    let manifest_of = |index: &Index| -> Manifest {
        index
            .files()
            .map(|(name, content)| (name.into(), Some(content)))
            .collect()
    };
    let mut manifest = match stored {
        _ if !to.exists() => Manifest::new(),
        Some(manifest) => manifest,
        // Reading the mirror takes seconds, and rebuilding its kernels takes an hour.
        None => {
            let manifest = manifest_of(&Index::scan(to, &Index::default())?);
            save(&manifest)?;
            manifest
        }
    };
    let wanted = manifest_of(index);
    let gone: Vec<String> = manifest
        .keys()
        .filter(|name| !wanted.contains_key(*name))
        .cloned()
        .collect();
    let changed: Vec<_> = index
        .files()
        .filter(|(name, content)| manifest.get(*name) != Some(&Some(*content)))
        .collect();
    if gone.is_empty() && changed.is_empty() {
        return Ok(());
    }

    let step = (changed.len() > 1000).then(|| {
        Step::start(format_args!(
            "copying {} files into the mirror",
            changed.len()
        ))
    });
    // Said first, so that the next run redoes whatever this one leaves half done.
    manifest.extend(
        gone.iter()
            .map(String::as_str)
            .chain(changed.iter().map(|(name, _)| *name))
            .map(|name| (name.into(), None)),
    );
    save(&manifest)?;
    for name in gone {
        let path = to.join(name);
        files::remove(&path)?;
        path.ancestors()
            .skip(1)
            .take_while(|dir| *dir != to && fs::remove_dir(dir).is_ok())
            .for_each(drop);
    }
    for (name, content) in changed {
        interrupt::check()?;
        step.iter().for_each(|step| step.update(name));
        let (to, bytes) = (to.join(name), read(name, content.kind)?);
        if Content::of(content.kind, &bytes) != content {
            return Err(io::Error::other(format!(
                "{name}: it changed during the run"
            )));
        }
        put(&to, content.kind, &bytes).map_err(files::at(&to))?;
    }
    save(&wanted)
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
            Index::refresh(&self.path("tree"), &self.path("index")).unwrap()
        }

        fn sync(&self, index: &Index) -> io::Result<()> {
            sync(
                &|name, kind| crate::source::index::read(&self.path("tree").join(name), kind),
                index,
                &self.path("mirror"),
                &self.path("manifest"),
            )
        }

        fn mirrored(&self) -> String {
            Index::refresh(&self.path("mirror"), &self.path("mirror-index"))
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
