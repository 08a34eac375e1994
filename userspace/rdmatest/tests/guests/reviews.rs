// SPDX-License-Identifier: GPL-2.0-only

//! `review`, on series that git has mailed.

use crate::scratch::{Tree, USER_MAD};
use crate::support::{Ran, assert_has, git, rdmatest};
use std::fs;

const ABI: &str = "include/uapi/rdma/mthca-abi.h";
const DRIVER: &str = "drivers/infiniband/hw/mthca/mthca_cq.c";
const FLAGS: &str = "\tif (ureq.flags & ~IB_USER_MAD_REG_FLAGS_CAP) {";

/// Reviews one patch for each title, file, old text and new text. Returns what stands before the
/// first subject, and under each.
fn review(edits: &[[&str; 4]], code: i32) -> Vec<String> {
    let tree = Tree::pristine();
    let dir = tempfile::tempdir().unwrap();
    let commit = |title: &str| {
        git(dir.path(), &["add", "."]);
        git(dir.path(), &["commit", "-qm", title]);
    };
    git(dir.path(), &["init", "-q"]);
    for [_, file, ..] in edits {
        let bytes = fs::read(tree.path().join(file)).unwrap();
        rdmatest::host::files::write_atomically(&dir.path().join(file), &bytes).unwrap();
    }
    commit("base");
    for [title, file, old, new] in edits {
        let text = fs::read_to_string(dir.path().join(file)).unwrap();
        assert_eq!(text.matches(old).count(), 1, "{old}");
        fs::write(dir.path().join(file), text.replace(old, new)).unwrap();
        commit(title);
    }
    let count = format!("-{}", edits.len());
    let mails = git(
        dir.path(),
        &["format-patch", "--cover-letter", "--stdout", &count],
    );
    let mbox = dir.path().join("mbox");
    fs::write(&mbox, mails.replace('\n', "\r\n")).unwrap();

    let mut command = rdmatest(&["review", "--tree"]);
    command.args([tree.path(), mbox]).arg("umad.ioctl.*");
    let reply = Ran::from(command.output().unwrap()).exits(code).stdout;
    println!("{reply}");
    reply.split("\n> [PATCH ").map(String::from).collect()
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
    assert_has(&parts[0], "a problem in patches 1, 2, 4.");
    let points = [
        "no previous prototype for function 'ib_umad_helper'",
        "umad.ioctl.agent_limit.rxe",
        "No test ran these changed lines:",
        "mthca_create_srq.db_index.offset: 4 -> ",
        "Nothing to report.",
    ];
    for (part, point) in parts[1..].iter().zip(points) {
        assert_has(part, point);
    }
    for point in [points[0], points[1], points[3], points[4]] {
        let having = parts.iter().filter(|part| part.contains(point));
        assert_eq!(having.count(), 1, "{point}");
    }
}

#[test]
#[ignore = "builds kernels"]
fn a_patch_to_a_hardware_driver_is_not_tested() {
    let old = "#include <linux/gfp.h>\n";
    let reply = review(&[["Tidy", DRIVER, old, &old.repeat(2)]], 2).concat();
    assert_has(&reply, "this series is not tested");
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
