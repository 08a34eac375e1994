// SPDX-License-Identifier: GPL-2.0-only

//! Bad options, and the commands that need no tools.

use crate::support::{assert_has, make_tree, run_in};
use std::fs;
use tempfile::tempdir;

#[test]
fn bad_input_is_named_before_anything_is_set_up() {
    let dir = tempdir().unwrap();
    fs::create_dir(dir.path().join("empty")).unwrap();
    fs::write(dir.path().join("broken.toml"), "[[issue]]\nid = 1\n").unwrap();
    fs::write(dir.path().join("program"), "test typo native 1\n").unwrap();
    let deep = "{a,".repeat(100_000) + "b" + &"}".repeat(100_000);
    let issue = format!("[[issue]]\nid = 'a'\nsignature = 's'\ntests = ['{deep}']\n");
    fs::write(dir.path().join("deep.toml"), issue).unwrap();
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
        (&["--known-issues", "deep.toml"], "longer than 4096 bytes"),
        (&["--prebuilt", "absent"], "--prebuilt absent"),
        (&["--prebuilt", "broken.toml"], "expected a folder"),
        (&["--config", "broken.toml"], "--config broken.toml: line 1"),
        (
            &["--program", "broken.toml"],
            "--program broken.toml: line 1",
        ),
        (&["--program", "program"], "there is no test \"typo\""),
        (&["--script", "broken.toml"], "no executable file"),
        (&["--from", "umad=empty"], "no suite of that name"),
        (&["--repeat", "0"], "--repeat"),
        (&["--kernel", "6.x"], "6.x"),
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
fn own_tests_that_would_be_left_out_or_misjudged_are_refused() {
    use std::os::unix::fs::PermissionsExt;
    let dir = tempfile::tempdir().unwrap();
    for (name, text, mode) in [
        ("none/README", "Nothing runs here.", 0o644),
        ("unmarked/a.sh", "#!/bin/sh", 0o644),
        ("twins/a-b.sh", "#!/bin/sh", 0o755),
        ("twins/a_b.py", "#!/bin/sh", 0o755),
        ("typo/race", "# Why.\r\nworld nativ", 0o644),
        ("broken/a.c", "int main(", 0o644),
    ] {
        let path = dir.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, text).unwrap();
        std::fs::set_permissions(path, std::fs::Permissions::from_mode(mode)).unwrap();
    }
    for (args, named) in [
        ("run --tests none", "no executable file"),
        ("run --tests absent", "--tests absent"),
        (
            "run --tests unmarked",
            "a.sh: it is a script, but is not executable",
        ),
        ("run --tests twins", "would be script.own.a_b"),
        ("run --tests typo", "race: line 2"),
        ("run --tests broken", "a.c: a C program needs a compiler"),
        (
            "run --script twins/a-b.sh --duration 1m soak.*",
            "a run without other such",
        ),
        ("exec --memory 3 true", "such as 3G"),
        ("exec --writable none/README true", "no folder"),
        ("exec --writable / true", "its own files"),
    ] {
        let ran = run_in(dir.path(), &Vec::from_iter(args.split(' '))).exits(2);
        assert_has(&ran.stderr, named);
    }
}

#[test]
fn two_builds_of_one_source_tree_cannot_show_a_changed_header() {
    let dir = tempdir().unwrap();
    fs::create_dir(dir.path().join("linux")).unwrap();
    for build in ["old", "new"].map(|name| dir.path().join(name)) {
        fs::create_dir(&build).unwrap();
        std::os::unix::fs::symlink("../linux", build.join("source")).unwrap();
    }
    let ran = run_in(dir.path(), &["abi-diff", "--prebuilt", "old", "new"]).exits(2);
    assert_has(&ran.stderr, "both folders take their headers from");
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
