// SPDX-License-Identifier: GPL-2.0-only

//! The command line, with an empty cache and no tools on the PATH: nothing here builds or boots.

mod support;

use std::fs;
use std::path::Path;
use support::{Ran, assert_has, git, rdmatest};
use tempfile::tempdir;

fn run_in(dir: &Path, args: &[&str]) -> Ran {
    let mut command = rdmatest(args);
    command
        .current_dir(dir)
        .env("RDMATEST_CACHE", dir.join("cache"))
        .env("PATH", dir.join("no-tools"));
    command.output().unwrap().into()
}

/// Makes `dir/linux` look like a kernel tree.
fn make_tree(dir: &Path) {
    for (file, text) in [
        ("Makefile", "VERSION = 7\nPATCHLEVEL = 3\nSUBLEVEL = 0\n"),
        ("Kbuild", ""),
        ("Kconfig", ""),
        ("drivers/infiniband/Kconfig", ""),
        ("a.c", "one two two\n"),
    ] {
        let path = dir.join("linux").join(file);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
}

#[test]
fn bad_input_is_named_before_anything_is_set_up() {
    let dir = tempdir().unwrap();
    fs::create_dir(dir.path().join("empty")).unwrap();
    fs::write(dir.path().join("broken.toml"), "[[issue]]\nid = 1\n").unwrap();
    for (args, named) in [
        (&["--target", "vax"][..], "vax"),
        (&["--flavour", "mint"], "mint"),
        (&["umad.*", "nothing.*"], "nothing.*"),
        (&["umad.["], "umad.["),
        (&["--exclude", "typo.*"], "typo.*"),
        (&["--exclude", "*"], "leaves no test"),
        (
            &["--tree", "empty"],
            "empty is not the top of a Linux kernel tree",
        ),
        (&["--tree", "absent"], "absent"),
        (&["--known-issues", "absent.toml"], "absent.toml"),
        (&["--known-issues", "broken.toml"], "line 2"),
        (&["--repeat", "0"], "--repeat"),
        (&["--kernel", "6.13"], "6.13"),
        (&["--each"], "--base"),
        (&["--base", "absent.json"], "--base absent.json"),
        (&["--base", "broken.toml"], "results in broken.toml"),
        (&["--commit", "HEAD"], "--tree"),
        (&["--patch", "broken.toml"], "--commit"),
        (&["--kcidb-origin", "My CI"], "My CI"),
        (&["--guests", "0"], "--guests"),
        (&["--timeout-scale", "NaN"], "NaN"),
        (&["--target", "ppc64", "--accel", "kvm"], "ppc64"),
    ] {
        let ran = run_in(dir.path(), &[&["run"], args].concat()).exits(2);
        assert_has(&ran.stderr, named);
        assert_eq!(ran.stdout, "");
    }
    assert!(!dir.path().join("cache").exists());
}

#[test]
fn offline_names_what_is_missing_and_replaces_old_results() {
    let dir = tempdir().unwrap();
    fs::write(
        dir.path().join("out.json"),
        r#"{"results": [{"status": "pass"}]}"#,
    )
    .unwrap();
    let ran = run_in(
        dir.path(),
        &["run", "--offline", "--json", "out.json", "umad.abi.layouts"],
    )
    .exits(2);
    assert_has(&ran.stderr, "qemu-system-x86_64 (Debian: qemu-system-x86)");

    let json: serde_json::Value =
        serde_json::from_slice(&fs::read(dir.path().join("out.json")).unwrap()).unwrap();
    let statuses: Vec<_> = json["results"]
        .as_array()
        .unwrap()
        .iter()
        .map(|result| &result["status"])
        .collect();
    assert_eq!(statuses, ["error", "error"]);
}

#[test]
fn a_bad_mutant_is_named_before_anything_is_set_up() {
    let dir = tempdir().unwrap();
    make_tree(dir.path());

    for (rest, named) in [
        ("file = 'a.c'\nfind = 'three'", "is not found"),
        ("file = 'a.c'\nfind = 'two'", "is found 2 times"),
        ("file = 'b.c'\nfind = 'one'", "b.c"),
        ("file = 'a.c'\nfind = one", "line 5"),
    ] {
        let text = format!("\u{feff}[[mutant]]\nid = 'mine'\nreplace = ''\n{rest}\n");
        fs::write(dir.path().join("mine.toml"), text.replace('\n', "\r\n")).unwrap();
        let ran = run_in(dir.path(), &["mutate", "mine.toml", "--tree", "linux"]).exits(2);
        assert_has(&ran.stderr, "mutant \"mine\"");
        assert_has(&ran.stderr, named);
    }
}

#[test]
fn list_needs_no_tools() {
    let ran = run_in(
        tempdir().unwrap().path(),
        &["list", "umad.mask.witness.rxe"],
    )
    .exits(0);
    assert_has(&ran.stdout, "guards: IB/umad: Fix bit ordering");
    assert_has(&ran.stdout, "CONFIG_RDMA_RXE, CONFIG_RUST");
}

#[test]
fn doctor_names_the_packages() {
    let ran = run_in(tempdir().unwrap().path(), &["doctor", "--target", "ppc64"]).exits(2);
    assert_has(
        &ran.stdout,
        "MISSING  qemu-system-ppc64: Debian package qemu-system-ppc",
    );
}

#[test]
fn source_overwrites_nothing() {
    let dir = tempdir().unwrap();
    fs::write(dir.path().join("work"), "mine").unwrap();
    assert_has(
        &run_in(dir.path(), &["source", "."]).exits(2).stderr,
        "not an empty folder",
    );
}

#[test]
fn clean_frees_only_a_cache_of_ours() {
    let dir = tempdir().unwrap();
    let tool = dir.path().join("cache/tools/theirs");
    fs::create_dir_all(tool.parent().unwrap()).unwrap();
    fs::write(&tool, "mine").unwrap();
    assert_has(
        &run_in(dir.path(), &["clean"]).exits(2).stderr,
        "neither empty nor an rdmatest cache",
    );

    fs::write(dir.path().join("cache/rdmatest.lock"), "").unwrap();
    assert_has(
        &run_in(dir.path(), &["clean", "--dry-run"]).exits(0).stdout,
        "tools",
    );
    assert!(tool.exists());
    assert_has(&run_in(dir.path(), &["clean"]).exits(0).stdout, "freed");
    assert!(!tool.exists());
}

#[test]
fn revisions_are_checked_before_anything_is_set_up() {
    let dir = tempdir().unwrap();
    make_tree(dir.path());
    for words in [
        "init -q",
        "add .",
        "commit -qm one",
        "tag old",
        "commit -qm two --allow-empty",
        "tag new",
    ] {
        git(
            &dir.path().join("linux"),
            &words.split(' ').collect::<Vec<_>>(),
        );
    }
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
        let mut command = rdmatest(&words.split(' ').collect::<Vec<_>>());
        command
            .args(["--offline", "--tree", "linux"])
            .current_dir(&dir)
            .env("RDMATEST_CACHE", dir.path().join("cache"));
        assert_has(
            &Ran::from(command.output().unwrap()).exits(code).stderr,
            named,
        );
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
fn report_turns_nothing_that_is_missing_into_a_green_run() {
    let dir = tempdir().unwrap();
    let whole = include_str!("stored/results-1.json");
    fs::write(
        dir.path().join("whole"),
        format!("\u{feff}{}", whole.replace('\n', "\r\n")),
    )
    .unwrap();
    fs::write(dir.path().join("cut"), &whole[..whole.len() / 2]).unwrap();
    fs::write(dir.path().join("empty"), "").unwrap();
    run_in(dir.path(), &["report", "whole", "--json", "again"]).exits(1);
    assert_eq!(fs::read_to_string(dir.path().join("again")).unwrap(), whole);

    for (more, named) in [
        ("cut", "cut off"),
        ("empty", "did not finish"),
        ("absent", "absent"),
        ("again", "two results"),
        ("--target=arm", "no file has results for arm"),
        ("--flavour=debug", "a part is missing"),
    ] {
        fs::write(dir.path().join("junit"), "an older report").unwrap();
        assert_has(
            &run_in(dir.path(), &["report", "--junit", "junit", "whole", more])
                .exits(2)
                .stderr,
            named,
        );
        assert_eq!(fs::read_to_string(dir.path().join("junit")).unwrap(), "");
    }
    assert_has(
        &run_in(dir.path(), &["report", "whole", "--json", "./whole"])
            .exits(2)
            .stderr,
        "would overwrite it",
    );
    assert_has(
        &run_in(dir.path(), &["report", "whole", "--ktap", "/dev/full"])
            .exits(1)
            .stderr,
        "No space left on device",
    );
}
