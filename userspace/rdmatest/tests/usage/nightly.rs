// SPDX-License-Identifier: GPL-2.0-only

//! What a nightly CI does without a kernel: listing tests, merging shards, and comparing two nights.

use crate::support::{assert_has, run_in};
use serde_json::{Value, json};
use std::fs;
use std::path::Path;
use tempfile::tempdir;

/// Saves results of one test as `file`.
fn save(dir: &Path, file: &str, (name, status): (&str, &str), shards: Value) {
    let result = json!({"target": "um", "flavour": "debug", "side": "native", "iteration": 1, "name": name, "status": status});
    fs::write(
        dir.join(file),
        json!({"schema": 1, "results": [result], "shards": shards}).to_string(),
    )
    .unwrap();
}

#[test]
fn a_missing_shard_leaves_no_verdict() {
    let dir = tempdir().unwrap();
    let shard = |number, whole| json!([{"target": "um", "flavour": "debug", "number": number, "count": 2, "whole": whole}]);
    save(dir.path(), "1", ("a.one", "pass"), shard(1, "x"));
    save(dir.path(), "2", ("a.two", "pass"), shard(2, "x"));
    save(dir.path(), "other", ("a.two", "pass"), shard(2, "y"));
    run_in(dir.path(), &["report", "1", "2", "--json", "both"]).exits(0);
    run_in(dir.path(), &["report", "both"]).exits(0);
    for files in [&["report", "1"][..], &["report", "1", "other"]] {
        assert_has(
            &run_in(dir.path(), files).exits(2).stderr,
            "no file has shard 2/2 of um debug",
        );
    }
    for bad in ["0/2", "3/2", "1", "1/0", "1/1001"] {
        assert_has(
            &run_in(dir.path(), &["run", "--shard", bad]).exits(2).stderr,
            "expected I/N",
        );
    }
    let run = run_in(dir.path(), &["run", "--shard", "9/9", "umad.abi.layouts"]);
    assert_has(&run.exits(2).stderr, "more shards than cases");
}

#[test]
fn only_what_changed_since_the_base_counts() {
    let dir = tempdir().unwrap();
    for status in ["pass", "fail"] {
        save(dir.path(), status, ("a.one", status), json!([]));
    }
    save(dir.path(), "renamed", ("a.two", "pass"), json!([]));
    for (now, before, code) in [
        ("fail", "pass", 1),
        ("fail", "fail", 0),
        ("pass", "fail", 0),
        ("renamed", "pass", 1),
    ] {
        let report = run_in(dir.path(), &["report", now, "--base", before])
            .exits(code)
            .stdout;
        assert!(now == before || report.contains("a.one"), "{report}");
    }
    assert_has(
        &run_in(dir.path(), &["report", "pass", "--base", "absent"])
            .exits(2)
            .stderr,
        "--base",
    );
}

#[test]
fn the_forms_of_list_agree() {
    let dir = tempdir().unwrap();
    let list = |form| {
        run_in(dir.path(), &["list", form, "umad.removal.*", "soak.*"])
            .exits(0)
            .stdout
    };
    let tests: Vec<Value> = serde_json::from_str(&list("--json")).unwrap();
    assert!(
        tests
            .iter()
            .map(|test| test["name"].as_str().unwrap())
            .eq(list("--names").lines())
    );
    for test in &tests {
        assert_eq!(
            test["default"],
            test["name"].as_str().unwrap().starts_with("umad.")
        );
    }
    let blocked = tests
        .iter()
        .find(|test| test["name"] == "umad.removal.blocked_read.rxe");
    assert_eq!(
        blocked.unwrap()["known_issues"][0],
        "umad-read-sleeps-after-removal"
    );
}
