// SPDX-License-Identifier: GPL-2.0-only

//! `build`, `run --bundle`, and the parts of a matrix put together by `report`.

use crate::support::{Ran, assert_has};
use serde_json::Value;
use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::Command;

const TARGETS: [&str; 3] = ["x86_64", "ppc64", "ppc32"];

/// The results without what differs between two runs with one seed.
fn verdicts(path: &Path) -> Vec<Value> {
    let mut json: Value = serde_json::from_slice(&fs::read(path).unwrap()).unwrap();
    let results = json["results"].as_array_mut().unwrap();
    for result in results.iter_mut() {
        result
            .as_object_mut()
            .unwrap()
            .retain(|key, _| key != "duration_ms" && key != "log");
    }
    results.clone()
}

#[test]
#[ignore = "builds kernels"]
fn a_bundle_of_x86_and_ppc_needs_only_qemu_and_its_parts_equal_the_whole() {
    let dir = tempfile::Builder::new()
        .prefix("with space, ")
        .tempdir()
        .unwrap();
    let at = |name: &str| dir.path().join(name);
    let mut build = crate::support::rdmatest(&["build", "--out", "a bundle"]);
    Ran::from(
        build
            .args(TARGETS.map(|target| format!("--target={target}")))
            .current_dir(&dir)
            .output()
            .unwrap(),
    )
    .exits(0);
    Ran::from(
        Command::new("tar")
            .args(["-xf", "a bundle", "rdmatest"])
            .current_dir(&dir)
            .output()
            .unwrap(),
    )
    .exits(0);
    fs::create_dir(at("bin")).unwrap();
    for qemu in ["qemu-system-x86_64", "qemu-system-ppc64", "qemu-system-ppc"] {
        let found = std::env::split_paths(&std::env::var_os("PATH").unwrap())
            .map(|dir| dir.join(qemu))
            .find(|path| path.exists());
        symlink(found.unwrap(), at("bin").join(qemu)).unwrap();
    }
    let elsewhere = |args: &[&str], code| {
        let mut command = Command::new(at("rdmatest"));
        command
            .args(args)
            .env_clear()
            .env("HOME", dir.path())
            .env("PATH", at("bin"))
            .current_dir(&dir);
        Ran::from(command.output().unwrap()).exits(code)
    };
    let run = |args: &[&str], code| {
        elsewhere(
            &[
                &[
                    "run",
                    "--offline",
                    "--accel=tcg",
                    "--seed=1",
                    "--bundle",
                    "a bundle",
                    "umad.mask.{witness,register_agent2}.*",
                ],
                args,
            ]
            .concat(),
            code,
        )
    };

    run(&["--json", "whole"], 0);
    for target in TARGETS {
        run(&["--target", target, "--json", target], 0);
    }
    elsewhere(&[&["report", "--json", "merged"], &TARGETS[..]].concat(), 0);
    assert_eq!(verdicts(&at("merged")), verdicts(&at("whole")));
    assert_has(
        &run(&["--target", "arm"], 2).stderr,
        "the bundle has no arm fast kernel",
    );

    let mut bytes = fs::read(at("a bundle")).unwrap();
    let middle = bytes.len() / 2;
    bytes[middle..middle + 1024]
        .iter_mut()
        .for_each(|byte| *byte ^= 1);
    for (damaged, complaint) in [(&bytes[..], "it is damaged"), (&bytes[..middle], "cut off")] {
        fs::write(at("a bundle"), damaged).unwrap();
        assert_has(&run(&[], 2).stderr, complaint);
    }
}
