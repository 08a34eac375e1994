// SPDX-License-Identifier: GPL-2.0-only

//! Our own work tree for the commits of a repository.
//!
//! It has its own index and borrows only the objects, so the user's HEAD, index, files, bisect state
//! and list of work trees never change, however a run ends.

use super::git::Repository;
use crate::host::cache::{Cache, Key, bound};
use crate::host::progress::{self, Step};
use crate::host::{files, process, text};
use std::fs::{self, File};
use std::io::{self, Seek, Write};
use std::path::{Path, PathBuf};
use std::process::Command;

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

/// A file of `--patch`.
#[derive(Clone, Debug)]
pub struct Patch {
    pub path: PathBuf,
    pub text: String,
}

impl Patch {
    pub fn load(path: &Path) -> io::Result<Self> {
        let read = || {
            let patch = Self {
                path: path.into(),
                text: text::read_user_file(path)?,
            };
            // Applying cannot tell a damaged patch from one that does not fit a commit.
            patch
                .feed(Command::new("git").current_dir("/"), &["--numstat"])?
                .map_err(io::Error::other)?;
            Ok(patch)
        };
        read().map_err(files::at(path))
    }

    /// Runs `git apply`. The inner error is its refusal.
    fn feed(&self, git: &mut Command, options: &[&str]) -> io::Result<Result<(), String>> {
        let mut input = tempfile::tempfile()?;
        input.write_all(self.text.as_bytes())?;
        input.rewind()?;
        let output = git
            .arg("apply")
            .args(options)
            .stdin(input)
            .output()
            .map_err(files::at(Path::new("git")))?;
        crate::host::interrupt::check()?;
        Ok(output
            .status
            .success()
            .then_some(())
            .ok_or_else(|| String::from_utf8_lossy(&output.stderr).trim().into()))
    }
}

/// A commit's files, which stay while this lives. A repository has only one at a time.
pub(super) struct Checkout {
    dir: PathBuf,
    pub patched: bool,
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
            patched: false,
        };
        let (tree, index, log) = (
            checkout.tree(),
            checkout.dir.join("git-index"),
            checkout.dir.join("git.log"),
        );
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
        process::run_logged(git(&["read-tree", "--reset", "-u", commit]), &step, &log)?;
        if was_unclean {
            process::run_logged(git(&["clean", "-ffdxq"]), &step, &log)?;
        }
        // A build fix is for some of the commits only.
        for patch in patches {
            let fits = patch.feed(&mut git(&[]), &["--check"])?.is_ok();
            if fits {
                patch.feed(&mut git(&[]), &[])?.map_err(io::Error::other)?;
            }
            checkout.patched |= fits;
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
        if !checkout.patched {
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

    #[test]
    fn a_patch_leaves_nothing_behind_and_the_user_keeps_their_state() {
        let (user, cache) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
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
        let (before, repository, cache) = (
            state(),
            Repository::open(user.path()).unwrap(),
            Cache::at(cache.path()),
        );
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
                checkout.patched,
            )
        };
        assert_eq!(files("HEAD~", &patches), ("2\n2\n".into(), true));
        assert_eq!(files("HEAD~", &[]), ("1\n".into(), false));
        assert_eq!(files("HEAD", &patches), ("2\n2\n".into(), false));
        assert_eq!(state(), before);
    }
}
