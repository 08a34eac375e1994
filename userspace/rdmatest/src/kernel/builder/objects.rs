// SPDX-License-Identifier: GPL-2.0-only

//! The RDMA objects of a build folder. It keeps a set for each kind of build, such as with gcov or with
//! the explorer's hook, so that going from one kind to another costs no compiler.

use crate::host::cache::{Key, seal};
use crate::host::files;
use crate::kernel::source::index::{Content, Index};
use crate::model::rdma_code;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

/// Holds the kind of the objects that are in use.
const KIND: &str = "rdma-kind";
/// Where those of the other kinds wait, and where each kind has its [`Sources`].
const ASIDE: &str = "rdma-aside";
const SOURCES: &str = "sources";

/// What a set of objects is made from.
#[derive(Serialize, Deserialize)]
pub(super) struct Sources {
    rdma: BTreeMap<String, Content>,
    /// The hash of the rest of the tree, the configuration and the tools.
    others: String,
}

impl Sources {
    pub fn of(index: &Index, recipe: Key) -> Self {
        let rdma = index.files().filter(|(name, _)| rdma_code::has(name));
        Self {
            rdma: rdma.map(|(name, content)| (name.into(), content)).collect(),
            others: recipe
                .with(index.content_of(|name| !rdma_code::has(name)))
                .to_string(),
        }
    }
}

/// Whether the build folder `dir` has made a kind of objects that `other` has not.
pub fn has_more_kinds(dir: &Path, other: &Path) -> bool {
    let is_lacking = |path: PathBuf| {
        path.extension().is_some_and(|own| own == SOURCES)
            && path
                .strip_prefix(dir)
                .is_ok_and(|name| !other.join(name).exists())
    };
    files::children(dir.join(ASIDE)).any(is_lacking)
}

/// Those of the build folder at this path.
pub(super) struct Objects<'a>(pub &'a Path);

impl Objects<'_> {
    /// It becomes part of a path, and an untrusted build can write its file.
    fn kind(&self) -> io::Result<String> {
        let kind = fs::read_to_string(self.0.join(KIND))?;
        if !kind.chars().all(|c| c.is_ascii_lowercase() || c == '-') {
            return Err(io::Error::other(format!(
                "the build has overwritten {KIND}"
            )));
        }
        Ok(kind)
    }

    /// Puts those of `kind` in place. Kbuild still remakes what is stale or of another kind.
    pub fn swap_in(&self, kind: &str) -> io::Result<()> {
        let old = self.kind().ok();
        let Some(old) = old.filter(|old| old != kind) else {
            return fs::write(self.0.join(KIND), kind);
        };
        for folder in rdma_code::folders() {
            let objects = self.0.join(folder);
            let [away, back] = [&old, kind].map(|kind| self.0.join(ASIDE).join(kind).join(folder));
            for dir in [&objects, &away, &back] {
                fs::create_dir_all(dir)?;
            }
            files::remove(&away)?;
            fs::rename(&objects, away)?;
            fs::rename(back, &objects)?;
            // These are older than the image and the list of symbols, which would stay those of the other kind.
            for list in ["built-in.a", "modules.order"] {
                files::remove(&objects.join(list))?;
            }
        }
        fs::write(self.0.join(KIND), kind)
    }

    fn sources_file(&self) -> io::Result<PathBuf> {
        let kind = self.kind()?;
        Ok(self.0.join(ASIDE).join(format!("{kind}.{SOURCES}")))
    }

    /// Notes that make has brought those in place up to date with `sources`.
    pub fn made_from(&self, sources: &Sources) -> io::Result<()> {
        seal::store(&self.sources_file()?, sources)
    }

    /// A header that another kind has patched is back with a new time, for which make would compile
    /// half of the subsystem. So this makes the objects newer than each file of `tree` that is as
    /// they were made from, and older than each that is not.
    pub fn spare_unchanged(&self, tree: &Path, sources: &Sources) -> io::Result<()> {
        let file = self.sources_file()?;
        let Some(old) = seal::load::<Sources>(&file).filter(|old| old.others == sources.others)
        else {
            return Ok(());
        };
        let made = file.metadata()?.modified()?;
        let folders = rdma_code::folders().map(|folder| self.0.join(folder));
        let mut objects = Vec::new();
        for path in folders.flat_map(|folder| files::walk(&folder)) {
            let metadata = path.symlink_metadata()?;
            // A make has run since, on sources that we do not know.
            if metadata.is_file() && metadata.modified()? > made {
                return Ok(());
            }
            objects.extend(metadata.is_file().then_some(path));
        }
        files::remove(&file)?;

        // The sources go first, so that no object is too new if this stops halfway.
        let now = SystemTime::now();
        for (name, content) in &sources.rdma {
            if old.rdma.get(name) != Some(content) {
                File::open(tree.join(name))?.set_modified(now + Duration::from_millis(1))?;
            }
        }
        for path in objects {
            File::open(path)?.set_modified(now)?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const HEADER: &str = "drivers/infiniband/a.h";
    const OBJECT: &str = "drivers/infiniband/a.o";

    struct Folders(tempfile::TempDir);

    impl Folders {
        /// Files that are written in one tick of the kernel's clock have the same time.
        fn write(&self, name: &str, text: &str) {
            std::thread::sleep(Duration::from_millis(20));
            files::write_atomically(&self.0.path().join(name), text.as_bytes()).unwrap();
        }

        fn sources(&self) -> Sources {
            let path = |name| self.0.path().join(name);
            Sources::of(
                &Index::refresh_all(&path("tree"), &path("index")).unwrap(),
                Key::default(),
            )
        }

        /// Whether make would remake the object after `change`.
        fn is_stale_after(change: impl Fn(&Self)) -> bool {
            let folders = Self(tempfile::tempdir().unwrap());
            let (tree, build) = (
                folders.0.path().join("tree"),
                folders.0.path().join("build"),
            );
            folders.write(&format!("tree/{HEADER}"), "old");
            folders.write(&format!("build/{OBJECT}"), "made");
            let objects = Objects(&build);
            objects.swap_in("plain").unwrap();
            objects.made_from(&folders.sources()).unwrap();

            change(&folders);
            objects.spare_unchanged(&tree, &folders.sources()).unwrap();
            let time = |path: PathBuf| path.metadata().unwrap().modified().unwrap();
            time(tree.join(HEADER)) > time(build.join(OBJECT))
        }
    }

    #[test]
    fn a_build_cannot_name_a_path_outside_as_its_kind() {
        let folders = Folders(tempfile::tempdir().unwrap());
        let (outside, build) = (
            folders.0.path().join("tree"),
            folders.0.path().join("build"),
        );
        folders.write(&format!("tree/{HEADER}"), "the user's own");
        folders.write(&format!("build/{KIND}"), outside.to_str().unwrap());
        assert!(Objects(&build).made_from(&folders.sources()).is_err());
        Objects(&build).swap_in("plain").unwrap();
        assert!(outside.join(HEADER).exists() && !outside.with_extension("sources").exists());
    }

    #[test]
    fn a_copy_lacks_the_kinds_that_were_made_after_it() {
        let folders = Folders(tempfile::tempdir().unwrap());
        let [build, copy] = ["build", "copy"].map(|name| folders.0.path().join(name));
        folders.write(&format!("tree/{HEADER}"), "text");
        let make = |dir: &Path, kind| {
            fs::create_dir_all(dir).unwrap();
            Objects(dir).swap_in(kind).unwrap();
            Objects(dir).made_from(&folders.sources()).unwrap();
        };
        make(&build, "plain");
        make(&copy, "plain");
        make(&copy, "gcov");
        assert!(!has_more_kinds(&build, &copy));
        make(&build, "hook");
        assert!(has_more_kinds(&build, &copy));
    }

    #[test]
    fn an_object_is_spared_only_if_its_sources_are_as_they_were() {
        let header = format!("tree/{HEADER}");
        assert!(!Folders::is_stale_after(
            |folders| folders.write(&header, "old")
        ));
        assert!(Folders::is_stale_after(
            |folders| folders.write(&header, "new")
        ));
        for other in ["tree/include/b.h".into(), format!("build/{OBJECT}")] {
            assert!(Folders::is_stale_after(|folders| {
                folders.write(&other, "other");
                folders.write(&header, "old");
            }));
        }
    }
}
