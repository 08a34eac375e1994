// SPDX-License-Identifier: GPL-2.0-only

//! Our own work tree for the commits of a repository.
//!
//! It has its own index and borrows only the objects, so the user's HEAD, index, files, bisect state
//! and list of work trees never change, however a run ends.

use super::Patch;
use super::git::Repository;
use crate::host::cache::{Cache, Key, bound};
use crate::host::progress::{self, Step};
use crate::host::{files, process};
use std::fs::{self, File};
use std::io;
use std::path::PathBuf;

/// Whatever the user has set, files are as they were committed, and nothing else runs or is written.
const SETTINGS: &[&str] = &[
    "core.autocrlf=false",
    "core.eol=lf",
    "core.symlinks=true",
    "core.fileMode=true",
    "core.sparseCheckout=false",
    "core.splitIndex=false",
    "core.fsmonitor=",
    "core.ignoreStat=false",
    "core.hooksPath=/dev/null",
    "submodule.recurse=false",
    "apply.whitespace=nowarn",
    "checkout.workers=0",
];

/// A commit's files, which stay while this lives. A repository has only one at a time.
pub(super) struct Checkout {
    dir: PathBuf,
    /// Those that were applied.
    pub patches: Vec<PathBuf>,
    _lock: File,
}

impl Checkout {
    pub fn of(
        cache: &Cache,
        repository: &Repository,
        commit: &str,
        patches: &[Patch],
    ) -> io::Result<Self> {
        let git_dir = repository.ask(&["rev-parse", "--absolute-git-dir"])?;
        let name = Key::default().with(&git_dir);
        let mut checkout = Self {
            _lock: cache.lock("checkouts", &name)?,
            dir: cache.path("checkouts", &name),
            patches: Vec::new(),
        };
        let tree = checkout.tree();
        let index = checkout.dir.join("git-index");
        let log = checkout.dir.join("git.log");
        // Stands while the tree may hold files that git's index does not know.
        let unclean = checkout.dir.join("unclean");
        fs::create_dir_all(&tree)?;
        bound::mark_used(&checkout.dir);
        files::remove(&index.with_extension("lock"))?;
        files::remove(&log)?;

        let git = |args: &[&str]| {
            let mut git = repository.command();
            git.env("GIT_INDEX_FILE", &index)
                .env("GIT_DIR", &git_dir)
                .env("GIT_WORK_TREE", &tree);
            git.arg("-C")
                .arg(&tree)
                .args(SETTINGS.iter().flat_map(|setting| ["-c", setting]))
                .args(args);
            git
        };
        let step = Step::start(format_args!("checking out {commit:.12}"));
        let was_unclean = unclean.exists();
        fs::write(&unclean, "")?;
        let read_tree =
            || process::run_logged(git(&["read-tree", "--reset", "-u", commit]), &step, &log);
        // If git cannot use its old index, that may be damaged, and git can do without one.
        let lost_index = read_tree().is_err();
        if lost_index {
            files::remove(&index).and_then(|()| read_tree())?;
        }
        if was_unclean || lost_index {
            process::run_logged(git(&["clean", "-ffdxq"]), &step, &log)?;
        }
        // A build fix is for some of the commits only.
        for patch in patches {
            let fits = patch.feed(&mut git(&[]), &["--check"])?.is_ok();
            if fits {
                patch.feed(&mut git(&[]), &[])?.map_err(io::Error::other)?;
                checkout.patches.push(patch.path.clone());
            }
            progress::note(format_args!(
                "{} {}",
                patch.path.display(),
                if fits {
                    "is applied"
                } else {
                    "does not apply here"
                }
            ));
        }
        if checkout.patches.is_empty() {
            files::remove(&unclean)?;
        }
        Ok(checkout)
    }

    pub fn tree(&self) -> PathBuf {
        self.dir.join("tree")
    }

    /// Where the hashes of its files are kept.
    pub fn index_file(&self) -> PathBuf {
        self.dir.join("index")
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::process::Command;

    #[test]
    fn a_patch_leaves_nothing_behind_and_the_user_keeps_their_state() {
        let user = tempfile::tempdir().unwrap();
        let cache = tempfile::tempdir().unwrap();
        let shell = |script: &str| {
            process::output(
                Command::new("sh")
                    .args(["-ec", script])
                    .env_remove("GIT_DIR")
                    .current_dir(&user),
            )
            .unwrap()
        };
        shell("git init -q; c() { git add .; git -c user.name=t -c user.email= -c commit.gpgSign=false commit -qm $1; }
            echo 1 >a; c one; echo 2 >a; echo 2 >b; c two; git diff HEAD~ >.git/fix
            git config core.autocrlf true; git config core.splitIndex true; echo mine >a");
        let state = || shell("find . -type f | sort | xargs cksum");
        let before = state();
        let repository = Repository::open(user.path()).unwrap();
        let cache = Cache::at(cache.path());
        let patches = [Patch::load(&user.path().join(".git/fix")).unwrap()];
        let files = |revision, patches| {
            let checkout = Checkout::of(
                &cache,
                &repository,
                &repository.resolve(revision).unwrap(),
                patches,
            )
            .unwrap();
            (
                ["a", "b"]
                    .map(|name| fs::read_to_string(checkout.tree().join(name)).unwrap_or_default())
                    .concat(),
                !checkout.patches.is_empty(),
            )
        };
        assert_eq!(files("HEAD~", &patches), ("2\n2\n".into(), true));
        assert_eq!(files("HEAD~", &[]), ("1\n".into(), false));
        assert_eq!(files("HEAD", &patches), ("2\n2\n".into(), false));
        let checkout = cache.path("checkouts", "");
        let index = files::walk(&checkout).find(|path| path.ends_with("git-index"));
        fs::write(index.unwrap(), "damaged").unwrap();
        assert_eq!(files("HEAD~", &[]), ("1\n".into(), false));
        assert_eq!(state(), before);
    }
}
