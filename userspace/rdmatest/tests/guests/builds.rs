// SPDX-License-Identifier: GPL-2.0-only

//! Builds that fail, builds that are spared, and builds that are disturbed.

use crate::run::{is_alive, run, start};
use crate::scratch::{Tree, USER_MAD};
use crate::support::assert_has;
use rustix::process::Signal;

const QUICK: &str = "umad.abi.sysfs.rxe";
const BUILD_LOG: &str = "x86_64-fast/build.log";

/// An edit that no cache has seen.
fn touch_user_mad(tree: &Tree) {
    tree.append(
        USER_MAD,
        &format!("MODULE_INFO(nonce, \"{}\");\n", fastrand::u64(..)),
    );
}

#[test]
#[ignore = "builds kernels"]
fn a_kernel_that_does_not_build_gives_no_verdict() {
    let tree = Tree::pristine();
    tree.append(USER_MAD, "#error planted\n");
    let finished = run(&tree, &[QUICK], 2);
    assert_eq!(
        finished.distinct(&["status", "signature"]),
        ["error kernel build failed"]
    );
    assert_has(&finished.ran.stdout, "error: planted");
}

#[test]
#[ignore = "builds kernels"]
fn a_kernel_that_does_not_boot_gives_no_verdict() {
    let tree = Tree::pristine();
    tree.insert(
        "init/main.c",
        "\tkernel_init_freeable();",
        "\tpanic(\"planted\");",
    );
    let finished = run(&tree, &[QUICK], 2);
    assert_eq!(
        finished.distinct(&["status", "signature"]),
        ["error boot failed: panic: planted"]
    );
}

#[test]
#[ignore = "builds kernels"]
fn a_module_of_ours_that_does_not_compile_is_no_skip() {
    let tree = Tree::pristine();
    // As after a change to the `kernel` crate, names that the module uses are gone.
    tree.append(
        "scripts/Makefile.lib",
        "ifdef KBUILD_EXTMOD\nrust_flags += -Zcrate-attr=no_implicit_prelude\nendif\n",
    );
    let finished = run(&tree, &[QUICK, "umad.agent.release.rxe"], 2);
    assert_eq!(
        finished.column(&["status", "signature"]),
        ["pass", "pass", "error module build failed"]
    );
    assert_has(&finished.ran.stdout, "error[E");
}

#[test]
#[ignore = "builds kernels"]
fn a_warm_run_starts_no_make() {
    start(None, &["umad.mask.*"]).finish(0);
    assert_eq!(
        start(None, &["--offline", "umad.mask.*"])
            .finish(0)
            .log(BUILD_LOG),
        None
    );
}

#[test]
#[ignore = "builds kernels"]
fn builds_survive_interruption_and_company_and_stay_incremental() {
    let tree = Tree::pristine();
    touch_user_mad(&tree);
    let mut running = start(Some(&tree), &[QUICK]);
    let make = running.wait_for(BUILD_LOG, "\nmake: Entering", "make");
    running.signal(Signal::INT);
    assert_eq!(
        running.finish(2).distinct(&["status", "signature"]),
        ["error interrupted"]
    );
    assert!(!is_alive(make));

    let both = [start(Some(&tree), &[QUICK]), start(Some(&tree), &[QUICK])]
        .map(|running| running.finish(0));
    assert_eq!(
        both.iter()
            .filter(|finished| finished.log(BUILD_LOG).is_some())
            .count(),
        1
    );

    touch_user_mad(&tree);
    let log = run(&tree, &[QUICK], 0).log(BUILD_LOG).unwrap();
    let steps = log.lines().filter(|line| {
        ["  CC ", "  LD ", "  AS ", "  RUSTC "]
            .iter()
            .any(|step| line.starts_with(step))
    });
    let mut made: Vec<&str> = steps
        .filter_map(|line| line.rsplit(['/', ' ']).next())
        .collect();
    made.retain(|file| *file != "ib_umad.mod.o");
    assert_eq!(made, ["user_mad.o", "ib_umad.o", "ib_umad.ko"]);
}

#[test]
#[ignore = "builds kernels"]
fn a_damaged_cache_entry_is_built_again() {
    let tree = Tree::pristine();
    touch_user_mad(&tree);
    let console = run(&tree, &[QUICK], 0)
        .log("x86_64-fast/guest-1.log")
        .unwrap();
    let qemu = shlex::split(console.lines().next().unwrap()).unwrap();
    let image = &qemu[qemu.iter().position(|word| word == "-kernel").unwrap() + 1];
    std::fs::write(image, "damaged").unwrap();
    assert_has(
        &run(&tree, &[QUICK], 0).ran.stderr,
        "is damaged, so it is made again",
    );
}
