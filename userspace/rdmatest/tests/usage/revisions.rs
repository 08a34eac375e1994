// SPDX-License-Identifier: GPL-2.0-only

//! Revisions and patches.

use crate::support::{Ran, assert_has, git, make_tree, rdmatest, run_in};
use std::fs;
use std::path::Path;
use tempfile::{TempDir, tempdir};

/// A folder with the repository `linux`. Its commit `new` has `fix.patch`, and `old` does not.
fn history() -> TempDir {
    let dir = tempdir().unwrap();
    make_tree(dir.path());
    let git = |words: &str| git(&dir.path().join("linux"), &Vec::from_iter(words.split(' ')));
    git("init -q");
    git("add .");
    git("commit -qm one");
    git("tag old");
    fs::write(dir.path().join("linux/a.c"), "fixed\n").unwrap();
    git("commit -qam two");
    git("tag new");
    let fix = git("diff old new") + "\n";
    fs::write(
        dir.path().join("stale.patch"),
        fix.replace("-one", "-gone").replace("+fixed", "+other"),
    )
    .unwrap();
    fs::write(dir.path().join("next.patch"), git("diff new old") + "\n").unwrap();
    fs::write(dir.path().join("fix.patch"), fix).unwrap();
    dir
}

#[track_caller]
fn expect_refusal(dir: &Path, tree: &str, words: &str, code: i32, named: &str) {
    let mut command = rdmatest(&Vec::from_iter(words.split(' ')));
    command
        .args(["--offline", "--tree", tree])
        .current_dir(dir)
        .env("RDMATEST_CACHE", dir.join("cache"));
    assert_has(
        &Ran::from(command.output().unwrap()).exits(code).stderr,
        named,
    );
}

#[test]
fn revisions_are_checked_before_anything_is_set_up() {
    let dir = history();
    for (words, code, named) in [
        ("bisect new old umad.*", 2, "are the two swapped?"),
        ("bisect old old umad.*", 2, "the same commit"),
        ("bisect old typo umad.*", 2, "BAD: \"typo\" is no commit"),
        ("bisect old old..new umad.*", 2, "is no commit"),
        ("bisect old new", 2, "name the tests"),
        (
            "bisect old new umad.* --patch linux/a.c",
            2,
            "--patch: linux/a.c",
        ),
        ("run --commit old --base new", 2, "are the two swapped?"),
        ("run --base typo", 2, "\"typo\" is no commit"),
        ("abi-diff old typo", 2, "NEW: \"typo\" is no file"),
        ("bisect-step", 128, "name the tests"),
        ("bisect-step umad.* --typo", 128, "--typo"),
        ("bisect_step umad.*", 128, "bisect_step"),
        ("bisect-step typo.*", 128, "typo.*"),
        (
            "bisect-step umad.* --expect absent.json",
            128,
            "absent.json",
        ),
    ] {
        expect_refusal(dir.path(), "linux", words, code, named);
    }
    assert!(!dir.path().join("cache").exists());
    assert_has(
        &run_in(dir.path(), &["bisect-step", "umad.*"])
            .exits(128)
            .stderr,
        "need a kernel tree under git",
    );
}

#[test]
fn the_tree_under_test_must_have_each_patch() {
    let dir = history();
    for (words, named) in [
        ("run --commit new --patch stale.patch", "does not apply to"),
        (
            "run --commit new --base old --patch stale.patch",
            "does not apply to",
        ),
        (
            "run --base old --patch next.patch",
            "to the base and not to the tree under test",
        ),
        ("run --base HEAD --patch next.patch", "the same tree"),
        (
            "run --commit new --base new --patch next.patch",
            "the same tree",
        ),
        // These get as far as the set-up.
        ("run --commit old --patch fix.patch", "--offline forbids"),
        ("run --commit new --patch fix.patch", "--offline forbids"),
        ("run --base old --patch fix.patch", "--offline forbids"),
    ] {
        expect_refusal(dir.path(), "linux", words, 2, named);
    }
}

#[test]
fn a_shallow_clone_is_called_one() {
    let dir = history();
    let url = format!("file://{}/linux", dir.path().display());
    git(
        dir.path(),
        &["clone", "-q", "--depth=1", "--no-tags", &url, "clone"],
    );
    git(
        &dir.path().join("clone"),
        &["fetch", "-q", "--depth=1", "origin", "tag", "old"],
    );
    for words in [
        "run --base HEAD~1",
        "run --base old --each",
        "bisect old HEAD umad.*",
    ] {
        expect_refusal(dir.path(), "clone", words, 2, "a shallow clone");
    }
}
