// SPDX-License-Identifier: GPL-2.0-only

//! `abi-diff`.

use crate::scratch::{Tree, USER_MAD};
use crate::support::{Ran, assert_has, rdmatest};

#[test]
#[ignore = "builds kernels"]
fn on_ppc64_a_change_is_named_with_both_values_and_a_comment_or_an_addition_is_none() {
    let tree = Tree::pristine();
    let dir = tempfile::tempdir().unwrap();
    let diff = |args: &[&str], code| {
        let mut command = rdmatest(&["abi-diff", "--target", "ppc64"]);
        Ran::from(command.args(args).current_dir(dir.path()).output().unwrap())
            .exits(code)
            .stdout
    };
    let path = tree.path().display().to_string();
    tree.append(USER_MAD, "/* nothing */\n");
    tree.insert(
        USER_MAD,
        "static struct attribute *umad_class_dev_attrs[] = {",
        "static DEVICE_ATTR(planted, 0444, port_show, NULL);",
    );
    tree.insert(
        USER_MAD,
        "\t&dev_attr_port.attr,",
        "\t&dev_attr_planted.attr,",
    );
    let report = diff(&["7.3", &path, "--save", "more.json"], 0);
    assert_has(
        &report,
        "ADDED ppc64 fast, 64-bit native process: umad.abi.attributes.rxe\n  umad.planted.mode: (absent) -> 0444",
    );
    assert!(report.ends_with(" values the same, 6 added\n"), "{report}");

    tree.undo();
    tree.replace(USER_MAD, "compat_ptr(arg), 1)", "compat_ptr(arg), 0)");
    let report = diff(&["more.json", &path], 1);
    assert_has(
        &report,
        "CHANGED ppc64 fast, 32-bit compat process: umad.mask.register_agent.rxe\n  method.0: 0 -> 32",
    );
    assert_has(&report, "umad.planted.mode: 0444 -> (absent)");
    assert!(!report.contains("CHANGED ppc64 fast, 64-bit"), "{report}");

    let report = diff(
        &["--pairs", &path, "--only", "umad.mask.register_agent.rxe"],
        1,
    );
    assert_has(&report, "ppc64 fast native -> ppc64 fast compat: ");
    assert_has(&report, "\n  read umad: mad.method: ");
}

#[test]
#[ignore = "builds kernels"]
fn a_header_that_no_probe_uses_is_compared_too_unless_the_snapshot_is_older() {
    let tree = Tree::pristine();
    let dir = tempfile::tempdir().unwrap();
    let diff = |args: &[&str], code| {
        let mut command = rdmatest(&["abi-diff", "--target", "x86_64"]);
        let ran = Ran::from(command.args(args).current_dir(dir.path()).output().unwrap());
        ran.exits(code).stdout
    };
    tree.replace(
        "include/uapi/rdma/mthca-abi.h",
        "\t__u32 db_index;\n\t__aligned_u64 db_page;",
        "\t__u64 db_page;\n\t__u32 db_index;",
    );
    let report = diff(
        &["7.3", tree.path().to_str().unwrap(), "--save", "new.json"],
        1,
    );
    drop(tree);
    assert_has(
        &report,
        "CHANGED x86_64 fast, 32-bit compat process: include/uapi/rdma\n",
    );
    assert_has(&report, "mthca_create_srq.db_index.offset: 4 -> 12");

    let mut old: serde_json::Value =
        serde_json::from_slice(&std::fs::read(dir.path().join("new.json")).unwrap()).unwrap();
    old.as_object_mut().unwrap().remove("headers");
    let results = old["results"].as_array_mut().unwrap();
    results.retain(|result| !result["name"].as_str().unwrap().starts_with("uverbs."));
    old["planned"] = results.len().into();
    std::fs::write(dir.path().join("old.json"), old.to_string()).unwrap();
    let report = diff(&["old.json", "new.json"], 0);
    assert_has(
        &report,
        "NOT COMPARED, since one side lacks them: include/uapi/rdma\n",
    );
    assert_has(
        &report,
        "NOT COMPARED, since one side lacks them: probes of uverbs.*\n",
    );
}
