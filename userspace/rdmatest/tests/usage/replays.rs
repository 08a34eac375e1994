// SPDX-License-Identifier: GPL-2.0-only

//! Results that cannot be replayed.

use crate::support::{assert_has, run_in};
use serde_json::{Value, json};

const TEST: &str = "umad.abi.layouts";

fn saved() -> Value {
    json!({
        "schema": 1,
        "results": [{
            "target": "x86_64", "flavour": "fast", "side": "native", "iteration": 1,
            "name": TEST, "status": "fail", "console": "0",
        }],
        "batches": [{
            "target": "x86_64", "flavour": "fast", "seed": 1, "deterministic": true, "cpus": 1,
            "timeout_scale": 1.0, "qemu": "", "guests": [{"first": 0, "inputs": "0"}],
            "cases": [format!("{TEST} native 1"), format!("{TEST} compat 1")],
        }],
    })
}

#[test]
fn what_is_in_the_way_is_named_before_anything_is_set_up() {
    let dir = tempfile::tempdir().unwrap();
    for (key, value, named) in [
        ("/results/0/name", json!("umad.other"), "has no such result"),
        ("/results/0/console", json!(null), "did not run"),
        ("/batches", json!([]), "do not record their guests"),
        ("/batches/0/deterministic", json!(false), "ran in real time"),
        (
            "/batches/0/timeout_scale",
            json!(-1),
            "limits that no run can have",
        ),
        ("/batches/0/guests/0/first", json!(9), "did not run"),
        (
            "/batches/0/cases/1",
            json!("umad.gone native 1"),
            "which this rdmatest lacks",
        ),
        ("/batches/0/cases/1", json!("umad"), "is no case"),
    ] {
        let mut results = saved();
        *results.pointer_mut(key).unwrap() = value;
        std::fs::write(dir.path().join("saved"), results.to_string()).unwrap();
        assert_has(
            &run_in(dir.path(), &["replay", "saved", TEST])
                .exits(2)
                .stderr,
            named,
        );
    }
    assert!(!dir.path().join("cache").exists());
}

#[test]
fn the_saved_results_are_never_overwritten() {
    let dir = tempfile::tempdir().unwrap();
    let path = dir.path().join("results.json");
    std::fs::write(&path, saved().to_string()).unwrap();
    for output in ["--json=results.json", "--output=."] {
        run_in(dir.path(), &["replay", output, "results.json", TEST]).exits(2);
        assert_eq!(std::fs::read_to_string(&path).unwrap(), saved().to_string());
    }
}
