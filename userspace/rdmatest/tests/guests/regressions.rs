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

#[test]
#[ignore = "builds kernels"]
fn the_blocked_read_is_xfail_and_its_patch_fixes_it() {
    let (tree, test) = (Tree::pristine(), "umad.removal.blocked_read.rxe");
    assert_eq!(run(&tree, &[test], 0).distinct(&["status"]), ["xfail"]);
    tree.patch("umad-wake-blocked-read.patch");
    assert_eq!(run(&tree, &[test], 0).distinct(&["status"]), ["xpass"]);
    run(&tree, &[test, "--strict"], 1);
}
