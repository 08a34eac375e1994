// SPDX-License-Identifier: GPL-2.0-only

//! The explorer and its files, on kernels with bugs that no test shows.

use crate::bisections::assert_blames;
use crate::history::{History, RACE};
use crate::mailed;
use crate::run::run;
use crate::scratch::{Tree, USER_MAD};
use crate::support::{Ran, assert_has, rdmatest};
use crate::um::UM;
use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

fn racy() -> Tree {
    let (tree, (file, old, new)) = (Tree::pristine(), RACE);
    tree.replace(file, old, new);
    tree
}

#[test]
#[ignore = "builds kernels"]
fn a_program_shows_a_race_that_its_test_does_not() {
    const TEST: &str = "umad.io.order.rxe";
    let file = tempfile::NamedTempFile::new().unwrap();
    // The first five steps make the device.
    let twists = (6..20).map(|step| format!("at {step} after 125000 repeat {step}\n"));
    let text = format!("test {TEST} compat 1\n{}", String::from_iter(twists));
    fs::write(&file, text).unwrap();
    // The seed decides the timing, and so whether these delays meet the window.
    let args = ["--seed=1", "--program", file.path().to_str().unwrap()];
    let tree = racy();
    run(&tree, &[TEST], 0);
    assert_eq!(
        run(&tree, &args, 1).column(&["signature"]),
        ["WARNING in ib_umad_write"]
    );
    tree.undo();
    run(&tree, &args, 0);
}

#[test]
#[ignore = "builds kernels"]
fn with_an_aim_a_race_is_found_and_shrunk_and_comes_back() {
    let tree = racy();
    let output = tempfile::tempdir().unwrap();
    let mut command = rdmatest(&["explore", "--aim=ib_umad_write", "--fail-fast", "umad.io.*"]);
    command.arg("--tree").arg(tree.path());
    command.arg("--output").arg(output.path());
    let report = Ran::from(command.output().unwrap()).exits(1).stdout;
    println!("{report}");
    assert_has(&report, "FOUND WARNING in ib_umad_write");
    let program = fs::read_to_string(output.path().join("finding-1/program")).unwrap();
    assert!(program.lines().count() <= 12, "{program}");
    assert_has(&program, "pause ib_umad_write\n");
    assert_has(
        &report,
        "paused in: ib_umad_write at drivers/infiniband/core/user_mad.c:",
    );
    let again = report.split_once("again:").unwrap().1.lines().next();
    let again = shlex::split(again.unwrap()).unwrap();
    for _ in 0..10 {
        let rerun = Ran::from(rdmatest(&[]).args(&again[1..]).output().unwrap());
        assert_has(&rerun.exits(1).stdout, "WARNING in ib_umad_write");
    }
}

#[test]
#[ignore = "builds kernels"]
fn with_pairs_an_answer_that_only_a_compat_process_gets_is_found() {
    const CHECK: &str = "if (packet->mad.hdr.id >= IB_UMAD_MAX_AGENTS) {";
    let tree = Tree::pristine();
    // No test sets the status of a MAD that it sends.
    let planted = CHECK.replace(
        "if (",
        "if ((in_compat_syscall() && packet->mad.hdr.status) || ",
    );
    tree.replace(USER_MAD, CHECK, &planted);
    let mut command = rdmatest(&["abi-diff", "--pairs", "--target=x86_64", "--only=umad.io.*"]);
    command.arg("--explore=5m").arg(tree.path());
    let report = Ran::from(command.output().unwrap()).exits(1).stdout;
    println!("{report}");
    assert_has(&report, "x86_64 fast compat: 0 differences in ");
    assert_has(&report, "errno: success -> EINVAL\n  program: ");
    let file = report.split_once("program:").unwrap().1.lines().next();
    assert_has(
        &fs::read_to_string(file.unwrap().trim()).unwrap(),
        " status=",
    );
}

#[test]
#[ignore = "builds kernels"]
fn with_its_defaults_a_review_finds_a_race_and_then_its_fix() {
    let (file, old, new) = RACE;
    let edits = [
        ["Count writers", file, old, new],
        ["Fix the count of writers", file, new, old],
    ];
    let parts = mailed::review(&Tree::pristine(), &edits, &["--explore=1m", "umad.io.*"], 1);
    assert_has(&parts[1], "The explorer has found these, each");
    assert_has(&parts[1], "pause ib_umad_write");
    assert_has(&parts[2], "before this patch, and not with it");
}

/// The paused thread must end with its program, or its mapping holds ib_uverbs.
#[test]
#[ignore = "builds kernels"]
fn with_a_bad_line_after_a_pause_no_module_stays_in_use() {
    const PROGRAM: &str = r#"world native
  netlink RTM_NEWLINK protocol=0 nlmsg_type=16 nlmsg_flags=0x600 kind=link_message in:bytes/48,link_message @16=[0b0003] @28=[140012800a0001] @44=[04000280] IFLA_IFNAME="rxenet" IFLA_LINKINFO.IFLA_INFO_KIND="dummy"
  netlink RDMA_NLDEV_CMD_NEWLINK protocol=20 nlmsg_type=5123 nlmsg_flags=0 kind=nldev in:bytes/32,nldev @0=[090002] @12=[08004100000000000b0033] RDMA_NLDEV_ATTR_DEV_NAME="rxe0" RDMA_NLDEV_ATTR_LINK_TYPE="rxe" RDMA_NLDEV_ATTR_NDEV_NAME="rxenet"
program
  open path="/dev/infiniband/uverbs0" flags=0x2 -> fd=uverbs#1
  write IB_USER_VERBS_CMD_GET_CONTEXT fd=uverbs#1 in:ib_uverbs_cmd_hdr in_words=4 out_words=4 in:ib_uverbs_get_context response=next | out:ib_uverbs_get_context_resp out:bytes/8
  write IB_USER_VERBS_CMD_CREATE_CQ fd=uverbs#1 in:ib_uverbs_cmd_hdr command=18 in_words=10 out_words=6 in:ib_uverbs_create_cq response=next cqe=31 comp_channel=0xffffffff | out:ib_uverbs_create_cq_resp out:rxe_create_cq_resp -> mi.offset=offset#1
  pause rxe_mmap 1
  mmap fd=uverbs#1 offset=offset#1 len=4096
"#;
    const BAD_LINE: &str = "  write fd=uverbs#1 in:no_such_struct\n";
    let (tree, corpus) = (Tree::pristine(), tempfile::NamedTempFile::new().unwrap());
    // The explorer drops a program whose world or pause does not work, but `run` has no verdict then.
    fs::write(&corpus, PROGRAM).unwrap();
    let path = corpus.path().to_str().unwrap();
    run(&tree, &[UM[0], UM[1], "--program", path], 0);

    fs::write(&corpus, [PROGRAM, BAD_LINE].concat()).unwrap();
    let mut command = rdmatest(&["explore", "--time=3s", "--seed=1"]);
    command.arg("uverbs.cq.solicited.rxe");
    command.arg("--tree").arg(tree.path());
    command.arg("--corpus").arg(corpus.path());
    let report = Ran::from(command.output().unwrap()).exits(0).stdout;
    assert_has(&report, "GREEN: no new finding");
}

#[test]
#[ignore = "builds kernels"]
fn a_program_that_causes_a_warning_is_the_last_to_run() {
    let tree = Tree::pristine();
    tree.insert(USER_MAD, "\tstream_open(inode, filp);", "\tWARN_ON(1);");
    let file = tempfile::NamedTempFile::new().unwrap();
    let tests = [
        "uverbs.cq.solicited.rxe",
        "umad.io.order.rxe",
        "umad.io.order.sim",
    ];
    fs::write(
        &file,
        tests.map(|test| format!("test {test} native 1\n")).concat(),
    )
    .unwrap();
    let args = ["--program", file.path().to_str().unwrap()];
    let observed = run(&tree, &args, 1).results[0]["observations"].to_string();
    assert_has(&observed, "1.begun");
    assert!(!observed.contains("2.begun"), "{observed}");
}

#[test]
#[ignore = "builds kernels"]
fn on_a_history_the_program_of_a_race_leads_bisect_to_its_commit() {
    let history = History::new();
    let output = tempfile::tempdir().unwrap();
    let folder = output.path().to_str().unwrap();
    let explore = [
        "explore",
        "--commit=racy-3",
        "--aim=ib_umad_write",
        "--fail-fast",
        "--no-known-issues",
        "--output",
        folder,
        "umad.io.*",
    ];
    history.run(&explore, 1);
    let program = format!("--program={folder}/finding-1/program");
    let json = format!("{folder}/bisection.json");
    let bisect = [
        "bisect",
        "base",
        "racy-3",
        "--target=um",
        "--flavour=debug",
        &program,
        "--json",
        &json,
    ];
    assert_blames(&history, &history.run(&bisect, 0), "race");
    let found: serde_json::Value = serde_json::from_slice(&fs::read(json).unwrap()).unwrap();
    // The last two confirm the culprit and its parent.
    let (steps, _) = found["steps"]
        .as_array()
        .unwrap()
        .split_last_chunk::<2>()
        .unwrap();
    assert!(
        !steps.is_empty() && steps.iter().all(|step| step["runs"] == 1),
        "{steps:?}"
    );
}

#[test]
#[ignore = "builds kernels"]
fn with_the_patches_the_programs_of_known_issues_pass() {
    let file: toml::Value =
        toml::from_str(include_str!("../../../../ci/known-issues.toml")).unwrap();
    let issues = file["issue"].as_array().unwrap();
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../ci/programs");
    let program = |issue: &toml::Value| folder.join(issue["id"].as_str().unwrap());
    let found = issues.iter().filter(|issue| program(issue).exists());
    assert_eq!(
        found.clone().count(),
        fs::read_dir(&folder).unwrap().count()
    );
    let tree = Tree::pristine();
    let signatures = |issue: &toml::Value, code| {
        let program = program(issue);
        let text = fs::read_to_string(&program).unwrap();
        let kernel = match text.starts_with("# On debug:") {
            _ if text.contains("\nworld ") => ["--target=um", "--flavour=debug"],
            true => ["--target=x86_64", "--flavour=debug"],
            false => ["--target=x86_64", "--flavour=fast"],
        };
        let program = format!("--program={}", program.display());
        let mut args = vec![
            "--no-known-issues",
            "--seed=1",
            kernel[0],
            kernel[1],
            &program,
        ];
        args.extend(text.starts_with("# With --full:").then_some("--full"));
        run(&tree, &args, code).results[0]["signature"].clone()
    };
    for issue in found.clone() {
        assert_eq!(signatures(issue, 1).as_str(), issue["signature"].as_str());
    }
    let patched = found.filter(|issue| issue.get("patch").is_some());
    for patch in BTreeSet::from_iter(
        patched
            .clone()
            .map(|issue| issue["patch"].as_str().unwrap()),
    ) {
        tree.patch(patch.trim_start_matches("ci/patches/"));
    }
    patched.for_each(|issue| drop(signatures(issue, 0)));
}
