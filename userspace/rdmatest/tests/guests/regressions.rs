// SPDX-License-Identifier: GPL-2.0-only

//! Real bugs put back, and known ones fixed.

use crate::run::{run, start};
use crate::scratch::{Tree, USER_MAD};
use crate::support::assert_has;

#[test]
#[ignore = "builds kernels"]
fn the_2007_mask_bug_is_red_on_ppc64_compat_only() {
    let args = ["--target", "x86_64", "--target", "ppc64", "umad.mask.*"];
    let tree = Tree::pristine();
    tree.replace(USER_MAD, "compat_ptr(arg), 1)", "compat_ptr(arg), 0)");
    let finished = run(&tree, &args, 1);
    let mut rows = finished.distinct(&["status", "target", "side", "signature"]);
    rows.retain(|row| !row.starts_with("pass ") && !row.starts_with("skip "));
    assert_eq!(rows, ["fail ppc64 compat registered method ^ 32"]);
    assert_has(
        &finished.ran.stdout,
        "asked for method 0, the kernel registered 32",
    );
    assert_has(&finished.ran.stdout, "guards:    IB/umad: Fix bit ordering");

    let failure = finished
        .results
        .iter()
        .find(|result| result["status"] == "fail")
        .unwrap();
    let again = shlex::split(failure["rerun"].as_str().unwrap()).unwrap();
    let again: Vec<&str> = again[2..].iter().map(String::as_str).collect();
    assert_eq!(
        start(None, &again).finish(1).results.last().unwrap()["message"],
        failure["message"]
    );

    tree.undo();
    run(&tree, &args, 0);
}

/// `tests` are expected to fail, and the patch makes them pass without making the run red.
fn expect_patch_fixes(patch: &str, target: &str, tests: &[&str]) {
    let (tree, args) = (Tree::pristine(), [&["--target", target], tests].concat());
    assert_eq!(run(&tree, &args, 0).distinct(&["status"]), ["xfail"]);
    tree.patch(patch);
    assert_eq!(run(&tree, &args, 0).distinct(&["status"]), ["xpass"]);
}

#[test]
#[ignore = "builds kernels"]
fn a_patch_fixes_the_blocked_read() {
    let test = "umad.removal.blocked_read.*";
    expect_patch_fixes("umad-wake-blocked-read.patch", "x86_64", &[test]);
    let tree = Tree::pristine();
    tree.patch("umad-wake-blocked-read.patch");
    run(&tree, &[test, "--strict"], 1);
}

#[test]
#[ignore = "builds kernels"]
fn a_patch_fixes_register_agent2_on_ppc32() {
    let tests = ["umad.mask.{register_agent2,between_ioctls,witness,random}.sim"];
    expect_patch_fixes(
        "umad-agent2-mask-on-32-bit-big-endian.patch",
        "ppc32",
        &tests,
    );
}

#[test]
#[ignore = "builds kernels"]
fn a_patch_fixes_ipoib_removal() {
    expect_patch_fixes(
        "ipoib-reap-connections-before-cleanup.patch",
        "x86_64",
        &["ipoib.removal.*"],
    );
}
