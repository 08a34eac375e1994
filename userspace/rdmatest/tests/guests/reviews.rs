// SPDX-License-Identifier: GPL-2.0-only

//! Whom `review` blames, and when it gives its tag.

use crate::mailed::{self, Edit, HARMLESS, OPEN};
use crate::scratch::{Tree, USER_MAD};
use crate::support::assert_has;

const ABI: &str = "include/uapi/rdma/mthca-abi.h";
const DRIVER: &str = "drivers/infiniband/hw/mthca/mthca_cq.c";
const FLAGS: &str = "\tif (ureq.flags & ~IB_USER_MAD_REG_FLAGS_CAP) {";

fn review(edits: &[Edit<'_>], code: i32) -> Vec<String> {
    mailed::review(&Tree::pristine(), edits, &["umad.ioctl.*"], code)
}

#[test]
#[ignore = "builds kernels"]
fn each_patch_is_blamed_for_its_own_fault() {
    let branch =
        format!("\tif (ureq.oui == 0x123456)\n\t\tpr_debug(\"%d\\n\", ureq.id++);\n{FLAGS}");
    let parts = review(
        &[
            [
                "Add a helper",
                USER_MAD,
                "static void ib_umad_dev_get(",
                "int ib_umad_helper(void) { return 0; }\n\nstatic void ib_umad_dev_get(",
            ],
            ["Save an agent", USER_MAD, "AGENTS = 32", "AGENTS = 31"],
            ["Note one OUI", USER_MAD, FLAGS, &branch],
            [
                "Sort a struct",
                ABI,
                "\t__u32 db_index;\n\t__aligned_u64 db_page;",
                "\t__aligned_u64 db_page;\n\t__u32 db_index;",
            ],
            [
                "Add a comment",
                USER_MAD,
                FLAGS,
                &format!("\t/* Unknown flags are refused. */\n{FLAGS}"),
            ],
        ],
        1,
    );
    assert_has(
        &parts[0].replace('\n', " "),
        "a problem in patches 1, 2, 4.",
    );
    let points = [
        "no previous prototype for function 'ib_umad_helper'",
        "umad.ioctl.agent_limit.rxe",
        "No passing test was seen to run these changed lines:",
        "mthca_create_srq.db_index.offset: 4 -> ",
        "No changed line has code.",
    ];
    for (part, point) in parts[1..].iter().zip(points) {
        assert_has(part, point);
    }
    for point in [points[0], "These tests newly fail:", points[3], points[4]] {
        let having = parts.iter().filter(|part| part.contains(point));
        assert_eq!(having.count(), 1, "{point}");
    }
}

#[test]
#[ignore = "builds kernels"]
fn a_patch_to_a_hardware_driver_is_not_tested() {
    let old = "#include <linux/gfp.h>\n";
    let reply = review(&[["Tidy", DRIVER, old, &old.repeat(2)]], 2).concat();
    assert_has(&reply, "NO VERDICT: 0 of 1 changed line ran.");
    assert!(!reply.contains("Tested-by"));
}

#[test]
#[ignore = "builds kernels"]
fn a_build_that_breaks_halfway_is_blamed_on_its_patch() {
    let broken = FLAGS.replace("ureq.", "request.");
    let parts = review(
        &[
            ["Rename", USER_MAD, FLAGS, &broken],
            [
                "Mend",
                USER_MAD,
                &broken,
                &FLAGS.replace("{", "{ /* Mended */"),
            ],
        ],
        1,
    );
    assert_has(&parts[0], "a problem in patch 1.");
    assert_has(&parts[1], "use of undeclared identifier 'request'");
}

#[test]
#[ignore = "builds kernels"]
fn a_panic_that_the_next_patch_takes_back_is_blamed_on_its_patch() {
    let panic = "\tpanic(\"every open\");\n";
    let edits = [
        ["Break", USER_MAD, OPEN, panic],
        ["Mend", USER_MAD, panic, HARMLESS],
    ];
    let parts = mailed::review(
        &Tree::pristine(),
        &edits,
        &["umad.mask.register_agent.rxe"],
        1,
    );
    assert_has(&parts[1], "These tests newly fail:");
    assert_has(&parts[2], "These tests are fixed:");
    assert!(!parts[2].contains("Tested-by"));
}

#[test]
#[ignore = "builds kernels"]
fn one_line_that_ran_vouches_for_no_other() {
    let compat = "\t\treturn ib_umad_reg_agent2(filp->private_data, compat_ptr(arg));\n";
    let dead =
        format!("\tif (IS_ENABLED(CONFIG_INFINIBAND_MTHCA))\n\t\tpanic(\"mthca\");\n{HARMLESS}");
    let ipoib = "drivers/infiniband/ulp/ipoib/ipoib_main.c";
    let debug = "\tcase NETDEV_REGISTER:\n\t\tipoib_create_debug_files(dev);\n";
    let edits = [
        ["Tidy", USER_MAD, OPEN, &dead],
        ["Tidy", USER_MAD, compat, "\t\tpanic(\"compat\");\n"],
        [
            "Tidy",
            ipoib,
            debug,
            "\tcase NETDEV_REGISTER:\n\t\tpanic(\"debug\");\n",
        ],
        ["Tidy", DRIVER, "#include <linux/gfp.h>\n", ""],
    ];
    let reply = mailed::review(
        &Tree::pristine(),
        &edits,
        &["umad.mask.register_agent.rxe"],
        0,
    )
    .concat();
    assert_has(&reply, "\n\nGREEN: 2 of 7 changed lines ran.");
    let (not_run, not_built) = reply
        .split_once("since no test kernel has their code:")
        .unwrap();
    assert_has(
        not_run,
        &format!("No passing test was seen to run these changed lines:\n\n  {USER_MAD}: "),
    );
    for part in [
        &format!("{DRIVER}: removed "),
        ipoib,
        USER_MAD,
        "  umad.mask.register_agent.rxe\n",
    ] {
        assert_has(not_built, part);
    }
    assert!(!reply.contains("Tested-by"));
}

#[test]
#[ignore = "builds kernels"]
fn a_line_that_only_failing_tests_run_is_not_tested() {
    let tree = Tree::pristine();
    let fails = format!("{OPEN}\tret = -ENXIO;\n");
    tree.replace(USER_MAD, OPEN, &fails);
    let edits = [[
        "Mend",
        USER_MAD,
        &fails,
        &fails.replace("ENXIO", "ENXIO + 0"),
    ]];
    let reply = mailed::review(&tree, &edits, &["umad.mask.register_agent.rxe"], 2).concat();
    assert_has(&reply, "\n\nNO VERDICT: 0 of 1 changed line ran.");
    assert_has(
        &reply,
        "These tests failed before the series:\n\n  umad.mask.register_agent.rxe",
    );
    assert!(!reply.contains("Tested-by"));
}

#[test]
#[ignore = "builds kernels"]
fn lines_outside_the_subsystem_are_counted_and_a_selftest_is_no_kernel_code() {
    let selftest = "#include <stdio.h>\n\nint main(void)\n{\n\treturn puts(\"ok\") < 0;\n}\n";
    let (header, open) = (
        "include/rdma/ib_verbs.h",
        "int stream_open(struct inode *inode, struct file *filp)\n{\n",
    );
    let (port, checked) = (
        "\treturn (port >= rdma_start_port(device) &&\n",
        format!("{open}\tif (!inode)\n\t\tpanic(\"no inode\");\n"),
    );
    let edits = [
        ["Check", "fs/open.c", open, &checked],
        [
            "Check",
            header,
            port,
            &port.replace(
                "port >= rdma_start_port(device)",
                "rdma_start_port(device) <= port",
            ),
        ],
        [
            "Check",
            "tools/testing/selftests/rdma/hello.c",
            "",
            selftest,
        ],
    ];
    let reply = mailed::review(
        &Tree::pristine(),
        &edits,
        &["umad.mask.register_agent.rxe"],
        0,
    )
    .concat();
    assert_has(&reply, "\n\nGREEN: 2 of 8 changed lines ran.");
    assert_has(
        &reply,
        "No passing test was seen to run these changed lines:\n\n  fs/open.c: ",
    );
    assert_has(
        &reply,
        "since no test kernel has their code:\n\n  tools/testing/selftests/rdma/hello.c: ",
    );
}

#[test]
#[ignore = "builds kernels"]
fn gcc_counts_lines_too() {
    let args = ["--make=CC=gcc", "--strict", "umad.mask.register_agent.rxe"];
    let reply = mailed::review(
        &Tree::pristine(),
        &[["Tidy", USER_MAD, OPEN, HARMLESS]],
        &args,
        0,
    )
    .concat();
    assert_has(&reply, "\n\nGREEN: 1 of 1 changed line ran.");
    assert_has(&reply, "\nTested-by: ");
}

#[test]
#[ignore = "builds kernels"]
fn a_guest_runs_the_users_script_and_opens_no_file_beside_it() {
    use std::os::unix::fs::PermissionsExt;
    let dir = tempfile::tempdir().unwrap();
    let (script, secret) = (dir.path().join("script"), dir.path().join("secret"));
    std::fs::write(&secret, "the user's own").unwrap();
    let text = format!(
        "#!/bin/sh\ntrue </dev/infiniband/umad0 && ! cat {}\n",
        secret.display()
    );
    std::fs::write(&script, text).unwrap();
    std::fs::set_permissions(&script, std::fs::Permissions::from_mode(0o755)).unwrap();
    let args = ["--strict", "--script", script.to_str().unwrap(), "script.*"];
    let reply = mailed::review(
        &Tree::pristine(),
        &[["Tidy", USER_MAD, OPEN, HARMLESS]],
        &args,
        0,
    )
    .concat();
    assert_has(&reply, "\nTested-by: ");
}

#[test]
#[ignore = "builds kernels"]
fn a_test_that_a_patch_brings_runs_before_and_after_it() {
    let title = "Add a parameter";
    let license = "MODULE_LICENSE(";
    let parameter = format!("static int mark;\nmodule_param(mark, int, 0444);\n{license}");
    let script = "#!/bin/sh\ntest -e /sys/module/ib_umad/parameters/mark\n";
    let edits = [
        [title, USER_MAD, license, &parameter],
        [title, "tools/testing/rdmatest/mark.sh", "", script],
        [
            title,
            "tools/testing/rdmatest/other.c",
            "",
            "int main(void) { return 0; }\n",
        ],
    ];
    let parts = mailed::review(
        &Tree::pristine(),
        &edits,
        &["--target=x86_64", "script.own.*"],
        2,
    );
    assert_has(&parts[0].replace('\n', " "), "other.c was not run");
    assert_has(&parts[1], "script.own.mark");
}
