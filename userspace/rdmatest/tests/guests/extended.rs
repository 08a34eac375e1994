// SPDX-License-Identifier: GPL-2.0-only

//! What only `ci/test --all` runs: `exec`, coverage, real programs and the debug flavour's detectors.

use crate::regressions::{expect_patches_fix, lists};
use crate::run::run;
use crate::scratch::{Tree, USER_MAD};
use crate::support::{Ran, assert_has, rdmatest};
use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};

fn exec(args: &[&str]) -> Ran {
    rdmatest(&["exec"]).args(args).output().unwrap().into()
}

/// A fault in the close of a umad descriptor, as the rounds of loading and unloading meet it.
fn planted(code: &str) -> Vec<String> {
    let tree = Tree::pristine();
    tree.replace(
        USER_MAD,
        "\tmutex_destroy(&file->mutex);\n\tkfree(file);",
        code,
    );
    run(&tree, &["--flavour", "debug", "sim.lifecycle.*"], 1).distinct(&["status", "signature"])
}

#[test]
#[ignore = "builds kernels"]
fn a_planted_leak_is_reported() {
    let rows = planted("\tmemset(file, 0, sizeof(*file));");
    assert!(rows[0].starts_with("fail leak in "), "{rows:?}");
}

#[test]
#[ignore = "builds kernels"]
fn a_planted_use_after_free_is_reported() {
    let rows = planted("\tkfree(file);\n\tWRITE_ONCE(file->agents_dead, 1);");
    assert_eq!(
        rows,
        ["fail BUG: KASAN: slab-use-after-free in ib_umad_close [ib_umad]"]
    );
}

#[test]
#[ignore = "builds kernels"]
fn a_leak_is_not_blamed_on_the_next_test() {
    // The first leaks by a known issue, less than five seconds before the second starts.
    let tests = ["ipoib.errors.failed_first_receives.*", "sim.lifecycle.*"];
    let args = [["--flavour", "debug"], tests].concat();
    assert_eq!(
        run(&Tree::pristine(), &args, 0).column(&["status"]),
        ["xfail", "pass"]
    );
}

#[test]
#[ignore = "builds kernels"]
fn a_programs_namespace_does_not_reach_the_next_test() {
    let tests = ["interop.opensm.ping*", "umad.discovery.exclusive*.sim"];
    run(
        &Tree::pristine(),
        &[&["--strict", "--guests", "1"][..], &tests].concat(),
        0,
    );
}

#[test]
#[ignore = "builds kernels"]
fn the_patches_fix_the_issues_of_the_debug_flavour() {
    expect_patches_fix(["--flavour", "debug"], |issue| {
        lists(issue, "config", "KASAN") && !crate::regressions::is_of_protocol(issue)
    });
}

#[test]
#[ignore = "builds kernels"]
fn a_programs_segfault_fails_its_test() {
    let tree = Tree::pristine();
    tree.insert(
        "drivers/infiniband/sw/rxe/rxe_verbs.c",
        "\terr = rxe_add_to_pool(&rxe->uc_pool, uc);",
        "\tsend_sig(SIGSEGV, current, 1);",
    );
    let rows = run(&tree, &["interop.verbs.rc_pingpong.*"], 1).distinct(&["status", "signature"]);
    assert_eq!(rows, ["fail ibv_rc_pingpong: killed by SIGSEGV"]);
}

#[test]
#[ignore = "builds kernels"]
fn mpi_jobs_notice_damage_that_the_checksum_of_tcp_does_not() {
    let tree = Tree::pristine();
    for file in ["ipoib_ib.c", "ipoib_cm.c"] {
        tree.insert(
            &format!("drivers/infiniband/ulp/ipoib/{file}"),
            "\tskb_add_pseudo_hdr(skb);",
            // Only NetPIPE's words count up, so the job still starts.
            "u32 *w = (u32 *)skb->data + 300;\n\
             if (skb_headlen(skb) > 1500 && w[1] - w[0] == w[2] - w[1]) swap(w[0], w[1]);",
        );
    }
    assert_eq!(
        run(&tree, &["mpi.ipoib.{datagram,connected}.*"], 1).column(&["status", "signature"]),
        ["fail wrong report of damaged data"; 2]
    );
}

#[test]
#[ignore = "builds kernels"]
fn coverage_counts_the_lines_that_ran() {
    let finished = run(
        &Tree::pristine(),
        &["--coverage", "umad.ioctl.agent_limit.rxe"],
        0,
    );
    let lcov = finished.log("coverage.info").unwrap();
    let lines_run = |file: &str| -> usize {
        let record = lcov.split_once(&format!("{file}\n")).unwrap().1;
        record
            .lines()
            .find_map(|line| line.strip_prefix("LH:"))
            .unwrap()
            .parse()
            .unwrap()
    };
    assert!(lines_run(USER_MAD) > 50);
    assert_eq!(lines_run("ipoib_main.c"), 0);
    assert_has(&finished.ran.stdout, "  user_mad.c ");
}

#[test]
#[ignore = "builds kernels"]
fn coverage_has_the_tests_before_a_crash() {
    let tests = [
        "roce.windows.bounds.rxe",
        "roce.windows.invalidation_of_free_window.rxe",
    ];
    let options = ["--coverage", "--guests", "1"];
    let finished = run(&Tree::pristine(), &[&options[..], &tests].concat(), 0);
    let lcov = finished.log("coverage.info").unwrap();
    let record = lcov.split_once("rxe_mw.c\n").unwrap().1;
    let lines_run = record.lines().find_map(|line| line.strip_prefix("LH:"));
    assert_ne!(lines_run.unwrap(), "0");
    assert_has(&finished.ran.stdout, "Not counted: ");
}

#[test]
#[ignore = "builds kernels"]
fn exec_passes_arguments_streams_and_the_exit_code() {
    let words = ["", "a  b", "'\"$HOME", "-x", "é\n,"];
    let script = r#"printf '[%s]' "$@" >&2; cat; exit 7"#;
    let mut command = rdmatest(&["exec", "--", "sh", "-c", script, "sh"]);
    let mut child = command
        .args(words)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let input: Vec<u8> = std::iter::repeat_with(|| fastrand::u8(..))
        .take(1 << 20)
        .collect();
    let mut stdin = child.stdin.take().unwrap();
    let output = std::thread::scope(|scope| {
        let input = &input;
        scope.spawn(move || stdin.write_all(input).unwrap());
        child.wait_with_output().unwrap()
    });
    assert_eq!(output.status.code(), Some(7));
    assert!(output.stdout == input);
    assert!(
        String::from_utf8(output.stderr)
            .unwrap()
            .ends_with(&words.map(|word| format!("[{word}]")).concat())
    );
}

#[test]
#[ignore = "builds kernels"]
fn exec_tells_its_own_failures_from_the_commands() {
    assert_has(
        &exec(&["no-such-program"]).exits(127).stderr,
        "no-such-program",
    );
    exec(&["sh", "-c", "kill -SEGV $$"]).exits(139);
    assert_has(
        &exec(&["sh", "-c", "echo c > /proc/sysrq-trigger"])
            .exits(125)
            .stderr,
        "Kernel panic",
    );
    assert_has(
        &exec(&["--target", "ppc64", "true"]).exits(125).stderr,
        "ppc64",
    );
}

#[test]
#[ignore = "builds kernels"]
fn exec_has_a_fabric_and_cannot_write_to_the_host() {
    let dir = tempfile::tempdir().unwrap();
    let file = dir.path().join("file");
    std::fs::write(&file, "host\n").unwrap();
    let script = r#"echo guest >> "$0"; cat "$0"; ls /sys/class/net /sys/class/infiniband"#;
    let said = exec(&["sh", "-c", script, file.to_str().unwrap()])
        .exits(0)
        .stdout;
    for part in [
        "host\nguest\n",
        "ibdevsim0\nibdevsim1\nrxe0\n",
        "\nib0\nib1\nlo\n",
    ] {
        assert_has(&said, part);
    }
    assert_eq!(std::fs::read_to_string(file).unwrap(), "host\n");
}

#[test]
#[ignore = "builds kernels"]
fn a_new_suite_needs_only_its_manifest_and_its_tests() {
    let cache = rdmatest::Cache::location().unwrap();
    let copy = tempfile::tempdir().unwrap();
    let checkout = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let mut cp = Command::new("cp");
    cp.args([
        "-a",
        "Cargo.toml",
        "Cargo.lock",
        "README.md",
        "LICENSE",
        "ci",
        "rust-modules",
        "userspace",
    ]);
    Ran::from(cp.arg(copy.path()).current_dir(checkout).output().unwrap()).exits(0);
    let tests = r#"
use crate::harness::fixture::subtest;
use crate::tests::prelude::*;

tests! {
    "example.port" { devices: ["rxe"], sides: ["native"] }
    cases {}
}

/// A case that passes, and one that cannot run.
fn cases(port: &Port) -> Result<()> {
    subtest("Opens", || expect_that("an open port", port.open().is_ok(), "none"));
    subtest("absent", || Err(Skip("no such peer".into()).into()));
    Ok(())
}
"#;
    for (file, text) in [
        (
            "ci/suites/example.toml",
            "default = false\nadopted = true\nmodules = ['ib_umad']\n",
        ),
        (
            "userspace/guest/src/tests/example/mod.rs",
            "groups!(\"example\");\n",
        ),
        ("userspace/guest/src/tests/example/port.rs", tests),
    ] {
        rdmatest::write_atomically(&copy.path().join(file), text.as_bytes()).unwrap();
    }
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["run", "--quiet", "--locked", "--", "run", "example.*"]);
    cargo
        .env("CARGO_TARGET_DIR", cache.join("host/new-suite"))
        .current_dir(&copy);
    let said = Ran::from(cargo.output().unwrap()).exits(0).stdout;
    assert_has(&said, "SKIP 1 test (x86_64 fast): no such peer");
    assert!(said.ends_with("GREEN: 2 pass, 0 fail, 1 skip\n"), "{said}");
}
