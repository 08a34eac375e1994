// SPDX-License-Identifier: GPL-2.0-only

//! `bisect` and `bisect-step`, on a history of the real source. Only `ci/test --all` runs these.

use crate::history::{BEHIND_OBSTACLES, FLAKY, History, IPOIB_MTU, UMAD};
use crate::run::wait_until;
use crate::scratch::USER_MAD;
use crate::support::{Ran, assert_has};
use rustix::process::{Pid, Signal, kill_process};
use std::fs;
use std::process::Stdio;

#[track_caller]
pub fn assert_blames(history: &History, ran: &Ran, tag: &str) {
    let id = history.git(&format!("rev-parse {tag}"));
    assert_eq!(
        ran.stdout.lines().last().unwrap(),
        format!("Fixes: {id:.12} (\"{tag}\")")
    );
}

#[test]
#[ignore = "builds kernels"]
fn bisect_finds_the_umad_regression_across_an_interrupt_and_leaves_the_user_alone() {
    let history = History::new();
    let dir = tempfile::tempdir().unwrap();
    history.git("bisect start --no-checkout tip base");
    fs::write(history.tree.path().join(USER_MAD), "work in progress").unwrap();
    let args = ["bisect", "base", "tip", UMAD.1];
    let before = history.state();
    let log = dir.path().join("log");

    let mut child = history
        .rdmatest(&args)
        .stdout(Stdio::null())
        .stderr(fs::File::create(&log).unwrap())
        .spawn()
        .unwrap();
    wait_until(|| {
        let said = fs::read_to_string(&log).unwrap();
        assert!(child.try_wait().unwrap().is_none(), "{said}");
        said.contains("is skipped: kernel build failed")
            .then_some(())
    });
    kill_process(Pid::from_child(&child), Signal::INT).unwrap();
    assert_eq!(child.wait().unwrap().code(), Some(2));
    assert!(history.state() == before);

    let ran = history.run(&args, 0);
    assert_has(&ran.stderr, "going on from");
    assert_has(&ran.stdout, ": kernel build failed");
    assert_blames(&history, &ran, UMAD.0);
    let again = shlex::split(
        ran.stdout
            .lines()
            .find_map(|line| line.strip_prefix("  again:"))
            .unwrap(),
    )
    .unwrap();
    history.run(
        &again[1..].iter().map(String::as_str).collect::<Vec<_>>(),
        1,
    );
}

#[test]
#[ignore = "builds kernels"]
fn bisect_finds_the_ipoib_regression() {
    let history = History::new();
    assert_blames(
        &history,
        &history.run(&["bisect", "base", "tip", IPOIB_MTU.1], 0),
        IPOIB_MTU.0,
    );
}

#[test]
#[ignore = "builds kernels"]
fn git_bisect_run_finds_both() {
    let history = History::new();
    let dir = tempfile::tempdir().unwrap();
    let saved = dir.path().join("bad.json").display().to_string();
    history.run(
        &[
            "run",
            "--commit",
            "tip",
            "--repeat",
            "12",
            "--json",
            &saved,
            UMAD.1,
            IPOIB_MTU.1,
        ],
        1,
    );
    for (tag, test) in [UMAD, IPOIB_MTU] {
        history.git("bisect start tip base");
        let command = [
            "bisect",
            "run",
            env!("CARGO_BIN_EXE_rdmatest"),
            "bisect-step",
            "--expect",
            &saved,
            test,
        ];
        crate::support::git(&history.tree.path(), &command);
        let log = history.git("bisect log");
        println!("{log}");
        assert_has(&log, "git bisect skip");
        assert_eq!(
            history.git("rev-parse refs/bisect/bad"),
            history.git(&format!("rev-parse {tag}"))
        );
        history.git("bisect reset");
    }
}

#[test]
#[ignore = "builds kernels"]
fn obstacles_before_the_culprit_leave_a_range_and_a_patch_narrows_it() {
    let history = History::new();
    let dir = tempfile::tempdir().unwrap();
    let ran = history.run(&["bisect", "later-3", "late-2", BEHIND_OBSTACLES.1], 1);
    for part in [
        "(\"warns\"): it fails in another way: WARNING in",
        "(\"no-boot\"): boot failed",
        "(\"no-build-again\"): kernel build failed",
        "one of these 4:",
    ] {
        assert_has(&ran.stdout, part);
    }
    assert!(!ran.stdout.contains("Fixes:"));

    let patch = dir.path().join("fix.patch").display().to_string();
    history.git(&format!(
        "diff --output={patch} -U1 no-build-again no-boot -- {USER_MAD}"
    ));
    let ran = history.run(
        &[
            "bisect",
            "no-build-again",
            "late-2",
            "--patch",
            &patch,
            BEHIND_OBSTACLES.1,
        ],
        0,
    );
    assert_blames(&history, &ran, BEHIND_OBSTACLES.0);
}

#[test]
#[ignore = "builds kernels"]
fn a_failure_in_one_run_of_three_is_found() {
    let history = History::new();
    assert_blames(
        &history,
        &history.run(&["bisect", "late-2", "tip", FLAKY.1], 0),
        FLAKY.0,
    );
}

#[test]
#[ignore = "builds kernels"]
fn a_reproducer_can_judge() {
    let history = History::new();
    let ran = history.run(
        &[
            "bisect",
            "before-tiny-mtu",
            "after-tiny-mtu",
            "--",
            "sh",
            "-c",
            "! echo 40 >/sys/class/net/ib0/mtu",
        ],
        0,
    );
    assert_blames(&history, &ran, IPOIB_MTU.0);
}

#[test]
#[ignore = "builds kernels"]
fn ends_that_are_not_what_they_are_said_to_be_are_errors() {
    let history = History::new();
    assert_has(
        &history
            .run(
                &[
                    "bisect",
                    "base",
                    "series-base",
                    "--repeat",
                    "2",
                    IPOIB_MTU.1,
                ],
                2,
            )
            .stderr,
        "BAD passes",
    );
    assert_has(
        &history
            .run(&["bisect", "series-base", "series-5", UMAD.1], 2)
            .stderr,
        "GOOD fails",
    );
}
