// SPDX-License-Identifier: GPL-2.0-only

//! A copy of the kernel source that tests edit, one at a time.

use crate::support::{Ran, rdmatest};
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

pub const USER_MAD: &str = "drivers/infiniband/core/user_mad.c";

pub struct Tree {
    dir: PathBuf,
    _lock: File,
}

impl Tree {
    /// The tree with no edits. It stays in the cache, since a copy takes half a minute.
    pub fn pristine() -> Self {
        Self::named("scratch")
    }

    /// Another such tree.
    pub fn named(name: &str) -> Self {
        let cache = std::env::var_os("RDMATEST_CACHE").expect("run these through ci/test");
        let dir = Path::new(&cache).join("host").join(name);
        fs::create_dir_all(&dir).unwrap();
        let lock = File::create(dir.join("lock")).unwrap();
        lock.lock().unwrap();
        let tree = Self { dir, _lock: lock };
        if !tree.path().exists() {
            let partial = tree.dir.join("partial");
            let _ = fs::remove_dir_all(&partial);
            Ran::from(rdmatest(&["source"]).arg(&partial).output().unwrap()).exits(0);
            fs::rename(partial, tree.path()).unwrap();
        }
        tree.undo();
        tree
    }

    pub fn path(&self) -> PathBuf {
        self.dir.join("linux")
    }

    /// Also undoes what a test that was killed left behind.
    pub fn undo(&self) {
        for saved in fs::read_dir(self.dir.join("originals"))
            .into_iter()
            .flatten()
            .flatten()
        {
            fs::rename(
                saved.path(),
                self.path()
                    .join(saved.file_name().to_str().unwrap().replace('%', "/")),
            )
            .unwrap();
        }
    }

    fn save(&self, file: &str) -> PathBuf {
        let path = self.path().join(file);
        let saved = self.dir.join("originals").join(file.replace('/', "%"));
        if !saved.exists() {
            fs::create_dir_all(saved.parent().unwrap()).unwrap();
            fs::copy(&path, self.dir.join("copy")).unwrap();
            fs::rename(self.dir.join("copy"), saved).unwrap();
        }
        path
    }

    /// Replaces text that occurs exactly once.
    pub fn replace(&self, file: &str, old: &str, new: &str) {
        let path = self.save(file);
        let text = fs::read_to_string(&path).unwrap();
        assert_eq!(text.matches(old).count(), 1, "{old:?} in {file}");
        fs::write(path, text.replace(old, new)).unwrap();
    }

    /// Puts `code` before text that occurs exactly once.
    pub fn insert(&self, file: &str, before: &str, code: &str) {
        self.replace(file, before, &format!("{code}\n{before}"));
    }

    pub fn append(&self, file: &str, text: &str) {
        let path = self.save(file);
        fs::write(&path, fs::read_to_string(&path).unwrap() + text).unwrap();
    }

    /// Applies a patch of `ci/patches`.
    pub fn patch(&self, name: &str) {
        let patch = Path::new(env!("CARGO_MANIFEST_DIR"))
            .join("../../ci/patches")
            .join(name);
        for file in fs::read_to_string(&patch)
            .unwrap()
            .lines()
            .filter_map(|line| line.strip_prefix("+++ b/"))
        {
            self.save(file);
        }
        let mut command = Command::new("patch");
        command
            .args(["-p1", "--fuzz=0", "--no-backup-if-mismatch", "--input"])
            .arg(patch)
            .current_dir(self.path());
        Ran::from(command.output().unwrap()).exits(0);
    }
}
