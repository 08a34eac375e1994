// SPDX-License-Identifier: GPL-2.0-only

//! Guests that die in every way. One kernel has all the faults, each behind an argument that only
//! one test passes.

use crate::recipes::script;
use crate::run::{Finished, Running, is_alive, run, start, wait_until};
use crate::scratch::{Tree, USER_MAD};
use crate::support::{Ran, assert_has, rdmatest};
use rustix::process::{Pid, Signal, kill_process};
use std::time::{Duration, Instant};

const FAULTS: &str = r#"
	if (ureq.flags == 2) {
		printk("unrelated\n");
		WARN_ON(1);
		WARN(1, KERN_ERR "its own text\n");
	}
	if (file->agent[30])
		*(volatile int *)NULL = 1;
	if (ureq.mgmt_class == 0x50)
		panic("planted %d", current->pid);
	if (ureq.mgmt_class_version == 7)
		emergency_restart();
	if (ureq.mgmt_class == 0x2f)
		send_sig(SIGSEGV, current, 1);
	if (!ureq.mgmt_class && ureq.method_mask[0])
		pr_warn("planted %d\n", current->pid);
	if (ureq.oui == 0x10a1b2c) {
		pr_warn("planted hang\n");
		for (;;)
			schedule_timeout_uninterruptible(HZ);
	}
	if (ureq.oui == 0x2c1b0a && !file->agent[1]) {
		local_irq_disable();
		for (;;)
			cpu_relax();
	}
"#;
/// For a shell to set off, by opening a device with `head`.
const FAULT_OF_OPEN: &str = r#"WARN(!strcmp(current->comm, "head"), "its own text\n");"#;
const HANGS: &str = "umad.vendor.bad_ouis.rxe";
/// Comes after every test that crashes.
const HEALTHY: &str = "umad.vendor.oui_slots.rxe";

/// A tree of their own lets these tests, which mostly wait, run beside those that build.
fn faulty() -> Tree {
    let tree = Tree::named("faulty");
    tree.insert(
        USER_MAD,
        "#include <linux/module.h>",
        "#include <linux/reboot.h>",
    );
    tree.insert(
        USER_MAD,
        "\tif (ureq.flags & ~IB_USER_MAD_REG_FLAGS_CAP) {",
        FAULTS,
    );
    tree.insert(USER_MAD, "\tstream_open(inode, filp);", FAULT_OF_OPEN);
    tree
}

/// Both sides of `test` fail with `signature`, and the healthy test passes all the same.
#[track_caller]
fn fails(test: &str, signature: &str, options: &[&str]) -> Finished {
    let finished = run(&faulty(), &[&[test, HEALTHY], options].concat(), 1);
    let expected = [
        format!("{test} fail {signature}"),
        format!("{HEALTHY} pass"),
    ];
    let mut expected = expected.map(|row| [row.clone(), row]).concat();
    expected.sort();
    assert_eq!(finished.column(&["name", "status", "signature"]), expected);
    assert_ne!(
        finished.results[0]["log"], finished.results[1]["log"],
        "the guest was not retired"
    );
    finished
}

/// A run whose first guest has passed two tests and hangs in the third, and that guest's QEMU.
/// Only in real time does the hang last.
fn hanging(tree: &Tree) -> (Running, Pid) {
    let mut running = start(
        Some(tree),
        &[
            "umad.abi.layouts",
            HANGS,
            HEALTHY,
            "--guests=1",
            "--real-time",
        ],
    );
    let qemu = running.wait_for("x86_64-fast/guest-1.log", "planted hang", "qemu");
    (running, qemu)
}

#[test]
#[ignore = "builds kernels"]
fn a_warn_fails_its_test_and_is_kept_whole() {
    let finished = fails(
        "umad.ioctl.bad_flags.rxe",
        "WARNING in ib_umad_reg_agent2",
        &[],
    );
    for part in [
        "user_mad.c:",
        "Call Trace:",
        "ib_umad_ioctl+0x",
        "---[ end trace",
    ] {
        assert_has(&finished.report(), part);
    }
    // Only the second WARN has a message, although a line stands before each.
    let findings = finished.results[0]["findings"].as_array().unwrap();
    assert_eq!(findings.len(), 3, "{findings:?}");
    let texts = [
        "got: WARNING",
        "got: its own text; WARNING",
        "got: unrelated",
    ];
    for (finding, text) in findings.iter().zip(texts) {
        assert_has(finding["message"].as_str().unwrap(), text);
    }
}

/// Every way to turn the console down, and none is undone.
const SILENCE: &str = "
    ip netns add other
    ip netns exec other sh -c 'echo N >/sys/module/printk/parameters/ignore_loglevel'
    set -e
    echo N >/sys/module/printk/parameters/ignore_loglevel
    echo N >/sys/module/printk/parameters/time
    echo N >/sys/class/tty/ttyS0/console
    dmesg -n 1; dmesg -D; echo 0 >/proc/sysrq-trigger
    echo 0 7 0 0 >/proc/sys/kernel/printk";

#[test]
#[ignore = "builds kernels"]
fn a_program_that_silences_the_console_hides_no_warn() {
    let tree = faulty();
    let body = format!("{SILENCE}; head -c0 /dev/infiniband/umad0; dmesg -C");
    let dir = tempfile::tempdir().unwrap();
    let quiet = script(dir.path(), "quiet", &format!("{body}; no-such-tool"));
    let finished = run(&tree, &[&quiet, "script.*"], 1);
    assert_eq!(
        finished.distinct(&["status", "signature"]),
        ["error harness", "fail WARNING in ib_umad_open"]
    );
    assert_has(
        &finished.column(&["message"]).concat(),
        "got: its own text; WARNING",
    );

    let mut exec = rdmatest(&["exec", "--tree"]);
    exec.arg(tree.path()).args(["sh", "-c", &body]);
    let ran = Ran::from(exec.output().unwrap()).exits(125);
    assert_has(&ran.stderr, "the guest's kernel reported: WARNING");
}

#[test]
#[ignore = "builds kernels"]
fn an_oops_fails_its_test_and_is_kept_whole() {
    let finished = fails(
        "umad.ioctl.agent_limit.rxe",
        "oops in ib_umad_reg_agent2",
        &[],
    );
    assert!(
        finished
            .report()
            .starts_with("BUG: kernel NULL pointer dereference")
    );
    assert_has(&finished.report(), "---[ end trace");
}

#[test]
#[ignore = "builds kernels"]
fn a_panic_fails_its_test() {
    let finished = fails("umad.ioctl.bad_classes.rxe", "panic: planted N", &[]);
    assert_has(&finished.report(), "ib_umad_reg_agent2+0x");
}

#[test]
#[ignore = "builds kernels"]
fn a_silent_reset_fails_its_test() {
    fails("umad.ioctl.class_versions.rxe", "guest reset", &[]);
}

#[test]
#[ignore = "builds kernels"]
fn a_segfault_fails_its_test() {
    fails("umad.vendor.oui_ignored.rxe", "killed by SIGSEGV", &[]);
}

#[test]
#[ignore = "builds kernels"]
fn an_undeclared_warning_fails_its_test() {
    let finished = run(&faulty(), &["umad.ioctl.class_zero.rxe"], 1);
    assert_eq!(
        finished.distinct(&["status", "signature"]),
        ["fail kernel warning: user_mad: planted N"]
    );
}

#[test]
#[ignore = "builds kernels"]
fn a_hang_fails_its_test_and_shows_where() {
    for options in [
        &["--accel=tcg"][..],
        &["--real-time", "--timeout-scale=0.3"],
    ] {
        let finished = fails(HANGS, "hang", options);
        assert_has(&finished.report(), "ib_umad_reg_agent2+0x");
    }
}

#[test]
#[ignore = "builds kernels"]
fn a_hang_with_interrupts_off_fails_its_test() {
    fails(
        "umad.vendor.conflict.rxe",
        "hang",
        &["--timeout-scale", "0.3"],
    );
}

#[test]
#[ignore = "builds kernels"]
fn a_killed_qemu_gives_no_verdict_and_the_rest_runs() {
    let tree = faulty();
    let mut running = start(
        Some(&tree),
        &["umad.vendor.conflict.rxe", HEALTHY, "--guests", "1"],
    );
    for (log, signal) in [
        ("x86_64-fast/guest-1.log", Signal::KILL),
        ("x86_64-fast/guest-2.log", Signal::TERM),
    ] {
        kill_process(running.wait_for(log, "begin 0", "qemu"), signal).unwrap();
    }
    let rows = running.finish(2).column(&["status", "signature"]);
    assert_eq!(
        rows,
        ["error host failed", "error host failed", "pass", "pass"]
    );
}

#[test]
#[ignore = "builds kernels"]
fn an_interrupt_saves_the_results_so_far_and_leaves_no_qemu() {
    let tree = faulty();
    for signal in [Signal::INT, Signal::TERM] {
        let (running, qemu) = hanging(&tree);
        running.signal(signal);
        // The planted warning has already failed the test that hangs.
        let rows = running.finish(1).column(&["status"]);
        assert_eq!(rows, ["pass", "pass", "fail", "error", "error", "error"]);
        assert!(!is_alive(qemu));
    }
}

#[test]
#[ignore = "builds kernels"]
fn a_suspended_run_blames_no_kernel() {
    // Not in real time: there the guest's own clock may jump, which leaves its test without a verdict.
    let tree = faulty();
    let args = [
        "sim.rc.no_buffer.sim",
        "--timeout-scale=0.3",
        "--repeat=100",
        "--guests=1",
    ];
    let mut running = start(Some(&tree), &args);
    let qemu = running.wait_for("x86_64-fast/guest-1.log", "begin 0", "qemu");
    kill_process(qemu, Signal::STOP).unwrap();
    running.signal(Signal::STOP);
    // Past the test's limit of nine seconds.
    std::thread::sleep(Duration::from_secs(10));
    running.signal(Signal::CONT);
    // The run must wake to silence, or it would not look at its deadline.
    std::thread::sleep(Duration::from_secs(1));
    kill_process(qemu, Signal::CONT).unwrap();
    running.finish(0);
}

#[test]
#[ignore = "builds kernels"]
fn a_qemu_that_stays_stopped_is_no_hang_and_the_rest_runs() {
    let args = ["sim.rc.no_buffer.sim", HEALTHY, "--guests=1", "--real-time"];
    let mut running = start(None, &args);
    let qemu = running.wait_for("x86_64-fast/guest-1.log", "begin 2", "qemu");
    kill_process(qemu, Signal::STOP).unwrap();
    assert_eq!(
        running.finish(2).column(&["status", "signature"]),
        ["error host failed", "pass", "pass"]
    );
}

#[test]
#[ignore = "builds kernels"]
fn even_sigkill_leaves_no_qemu() {
    let tree = faulty();
    let (running, qemu) = hanging(&tree);
    running.signal(Signal::KILL);
    running.reap();
    let killed = Instant::now();
    wait_until(|| {
        assert!(killed.elapsed() < Duration::from_secs(600), "QEMU lives on");
        (!is_alive(qemu)).then_some(())
    });
}
