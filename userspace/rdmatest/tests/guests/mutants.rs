// SPDX-License-Identifier: GPL-2.0-only

//! `mutate`.

use crate::run::wait_until;
use crate::scratch::{Tree, USER_MAD};
use crate::support::{Ran, assert_has, rdmatest};
use rustix::process::{Pid, Signal, kill_process};
use std::fs;
use std::process::Stdio;

#[test]
#[ignore = "builds kernels"]
fn each_fate_is_told_apart_across_an_interrupt_and_the_tree_stays_as_it_was() {
    let tree = Tree::pristine();
    let dir = tempfile::tempdir().unwrap();
    let entry = |id: &str, find: &str, replace: &str| {
        format!(
            "[[mutant]]\r\nid = '{id}'\r\nfile = '{USER_MAD}'\r\nfind = '{find}'\r\nreplace = '{replace}'\r\n"
        )
    };
    let entries = [
        entry("limit", "AGENTS = 32", "AGENTS = 31"),
        entry("more", "AGENTS = 32", "AGENTS = 33"),
        entry("unseen", "mask = EPOLLERR;", ""),
        entry("broken", "AGENTS = 32", "AGENTS = ?"),
        entry("elsewhere", "AGENTS = 32", "AGENTS = 31") + "needs = 'be32'\r\n",
    ];
    fs::write(
        dir.path().join("mine.toml"),
        format!("\u{feff}{}", entries.concat()),
    )
    .unwrap();
    let before = fs::read(tree.path().join(USER_MAD)).unwrap();
    let mutate = || {
        let mut command = rdmatest(&[
            "mutate",
            "mine.toml",
            "umad.ioctl.agent_limit.rxe",
            "--target",
            "x86_64",
            "--output",
            "out",
            "--tree",
        ]);
        command.arg(tree.path()).current_dir(dir.path());
        command
    };

    let mut child = mutate()
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    wait_until(|| {
        assert!(child.try_wait().unwrap().is_none(), "no second mutant");
        dir.path().join("out/mutant-2").exists().then_some(())
    });
    kill_process(Pid::from_child(&child), Signal::INT).unwrap();
    assert_has(
        &Ran::from(child.wait_with_output().unwrap()).exits(2).stderr,
        "interrupted",
    );
    assert!(fs::read(tree.path().join(USER_MAD)).unwrap() == before);

    let ran = Ran::from(mutate().output().unwrap()).exits(1);
    assert_has(&ran.stderr, "limit: caught earlier");
    for part in [
        "CAUGHT limit (x86_64 fast)\n  umad.ioctl.agent_limit.rxe",
        "CHANGED more (x86_64 fast)\n  IB_USER_MAD_REGISTER_AGENT: errno: ENOMEM -> success\n",
        "SURVIVED unseen",
        "NO VERDICT broken",
        "NOT APPLICABLE elsewhere",
    ] {
        assert_has(&ran.stdout, part);
    }
}
