// SPDX-License-Identifier: GPL-2.0-only

//! User-Mode Linux and its sanitizers. One kernel has all the faults, each behind an argument that
//! only one test passes.

use crate::run::{Finished, run, start};
use crate::scratch::{Tree, USER_MAD};
use crate::support::{Ran, assert_has, rdmatest};

pub const UM: [&str; 2] = ["--target=um", "--flavour=debug"];

const FAULTS: &str = r#"
	if (ureq.flags == 2) {
		volatile int *freed = kmalloc(sizeof(int), GFP_KERNEL);

		kfree((void *)freed);
		*freed = 1; /* use after free */
	}
	if (file->agent[30])
		*(volatile int *)NULL = 1; /* null dereference */
	if (ureq.mgmt_class == 0x50) {
		static DEFINE_MUTEX(other);

		mutex_lock(&other);
		mutex_unlock(&file->mutex);
		mutex_lock(&file->mutex); /* inversion */
		mutex_unlock(&other);
	}
	if (ureq.mgmt_class_version == 7)
		BUG(); /* bug */
	if (ureq.mgmt_class == 0x2f)
		ureq.flags = 1 << ureq.mgmt_class; /* shift */
	WARN(!ureq.mgmt_class && ureq.method_mask[0], "its own text\n"); /* warning */
	while (ureq.oui == 0x10a1b2c)
		schedule_timeout_uninterruptible(HZ);
	if (ureq.oui == 0x2c1b0a && !file->agent[1])
		asm volatile("1: jmp 1b"); /* spin */
"#;
const FREED_CODE: &str = r#"
	if (id == IB_UMAD_MAX_AGENTS) {
		void (*volatile freed)(void) = vmalloc(PAGE_SIZE);

		vfree(freed);
		vm_unmap_aliases();
		freed();
	}
"#;
const LEAK: &str = "\tmemset(kmalloc(77, GFP_KERNEL | __GFP_NOFAIL), 1, 77); /* leak */";
const IPOIB_MAIN: &str = "drivers/infiniband/ulp/ipoib/ipoib_main.c";
const HEALTHY: &str = "umad.vendor.oui_slots.rxe";

fn faulty() -> Tree {
    let tree = Tree::named("faulty-um");
    let check_of_flags = "\tif (ureq.flags & ~IB_USER_MAD_REG_FLAGS_CAP) {";
    tree.insert(USER_MAD, check_of_flags, FAULTS);
    tree.insert(USER_MAD, "\tif (id >= IB_UMAD_MAX_AGENTS)\n", FREED_CODE);
    tree.insert(
        USER_MAD,
        "#include <linux/nospec.h>",
        "#include <linux/vmalloc.h>\n",
    );
    tree.insert(
        IPOIB_MAIN,
        "\tipoib_dbg(priv, \"bringing up interface",
        LEAK,
    );
    tree.insert(
        "drivers/infiniband/core/ucma.c",
        "\t\tif (file->filp->f_flags & O_NONBLOCK)\n",
        "\t\tWARN_ON(1);",
    );
    tree
}

/// `test` fails with `signature`, its report names the line with this `mark`, and the next test passes.
#[track_caller]
fn fails_at(mark: &str, test: &str, signature: &str, options: &[&str]) -> Finished {
    let tree = faulty();
    let file = if mark == "leak" { IPOIB_MAIN } else { USER_MAD };
    let text = std::fs::read_to_string(tree.path().join(file)).unwrap();
    let mark = format!("/* {mark} */");
    let line = 1 + text.lines().position(|line| line.ends_with(&mark)).unwrap();

    let finished = run(&tree, &[&UM[..], &[test, HEALTHY], options].concat(), 1);
    let mut expected = [
        format!("{test} fail {signature}"),
        format!("{HEALTHY} pass"),
    ];
    expected.sort();
    assert_eq!(
        finished.distinct(&["name", "status", "signature"]),
        expected
    );
    let (said, place) = (&finished.ran.stdout, format!("{file}:{line}"));
    assert!(
        said.split_whitespace().any(|word| word == place),
        "no {place} in {said}"
    );
    finished
}

#[test]
#[ignore = "builds kernels"]
fn each_sanitizer_names_the_line() {
    for (mark, test, signature) in [
        (
            "use after free",
            "umad.ioctl.bad_flags.rxe",
            "BUG: KASAN: slab-use-after-free in ib_umad_ioctl [ib_umad]",
        ),
        (
            "inversion",
            "umad.ioctl.bad_classes.rxe",
            "WARNING: possible circular locking dependency detected",
        ),
        (
            "leak",
            "ipoib.memory.failed_allocations.sim",
            "leak in ipoib_open",
        ),
    ] {
        fails_at(mark, test, signature, &[]);
    }
    let finished = run(&faulty(), &[UM[0], UM[1], "umad.vendor.oui_ignored.rxe"], 1);
    assert_eq!(
        finished.column(&["signature"]),
        [format!("UBSAN: shift-out-of-bounds in {USER_MAD}:N:N")]
    );
}

#[test]
#[ignore = "builds kernels"]
fn an_oops_a_bug_and_a_warn_have_the_signatures_of_other_targets() {
    let oops = "oops in ib_umad_ioctl";
    for (mark, test, signature, message) in [
        (
            "null dereference",
            "agent_limit",
            oops,
            "got: Kernel mode fault at addr 0x0,",
        ),
        (
            "bug",
            "class_versions",
            "oops in ib_umad_reg_agent2",
            "got: BUG: failure at ",
        ),
        (
            "warning",
            "class_zero",
            "WARNING in ib_umad_ioctl",
            "got: its own text; WARNING",
        ),
    ] {
        let finished = fails_at(mark, &format!("umad.ioctl.{test}.rxe"), signature, &[]);
        assert_has(&finished.column(&["message"])[0], message);
    }
}

#[test]
#[ignore = "builds kernels"]
fn a_call_into_freed_code_is_an_oops() {
    let finished = run(&faulty(), &[UM[0], UM[1], "umad.ioctl.bad_ids.rxe"], 1);
    assert_eq!(finished.column(&["signature"]), ["oops"]);
}

#[test]
#[ignore = "builds kernels"]
fn a_guest_that_sleeps_or_spins_is_ended_and_shows_where() {
    let asleep = run(&faulty(), &[UM[0], UM[1], "umad.vendor.bad_ouis.rxe"], 1);
    assert_eq!(asleep.column(&["signature"]), ["hang"]);
    assert_has(&asleep.report(), "ib_umad_ioctl+0x");
    let (_, blocked) = asleep
        .ran
        .stdout
        .split_once("blocked:   the test's init")
        .unwrap();
    assert_has(blocked, &format!("ib_umad_reg_agent2 at {USER_MAD}:"));
    fails_at(
        "spin",
        "umad.vendor.conflict.rxe",
        "hang",
        &["--timeout-scale=0.2"],
    );
}

#[test]
#[ignore = "builds kernels"]
fn a_failure_is_replayed_from_a_bundle_with_no_other_program() {
    let dir = tempfile::tempdir().unwrap();
    let alone = |args: &[&str], code| {
        let mut command = rdmatest(args);
        Ran::from(command.env("PATH", "").current_dir(&dir).output().unwrap()).exits(code)
    };
    let tree = faulty();
    let mut build = rdmatest(&["build", UM[0], UM[1], "--out=um.tar", "--tree"]);
    Ran::from(build.arg(tree.path()).current_dir(&dir).output().unwrap()).exits(0);

    let test = "umad.ioctl.bad_flags.rxe";
    alone(
        &["run", "--bundle=um.tar", "--json=saved", "umad.io.*", test],
        1,
    );
    let replayed = alone(&["replay", "--bundle=um.tar", "saved", test], 1);
    assert_has(&replayed.stdout, "byte for byte");
    assert_has(&replayed.stdout, "patched from ci/targets/um: ");
}

#[test]
#[ignore = "builds kernels"]
fn a_tree_that_our_patches_do_not_fit_has_no_um_and_its_mutants_go_to_x86() {
    let tree = Tree::pristine();
    tree.replace(
        "arch/um/kernel/trap.c",
        "Kernel mode signal %d",
        "Signal %d",
    );
    let refused = start(Some(&tree), &[UM[0], HEALTHY]).finish(2);
    assert_has(
        &refused.ran.stdout,
        "um needs ci/targets/um/kernel-mode-signal.patch",
    );

    let mutant = tempfile::NamedTempFile::new().unwrap();
    let entry =
        format!("[[mutant]]\nid='a'\nfile='{USER_MAD}'\nfind='AGENTS = 32'\nreplace='AGENTS = 31'");
    std::fs::write(&mutant, entry).unwrap();
    let mutate = || {
        let mut command = rdmatest(&["mutate", "--tree"]);
        command.args([&tree.path(), mutant.path()]);
        Ran::from(command.arg("umad.ioctl.agent_limit.rxe").output().unwrap()).exits(0)
    };
    let without = mutate();
    assert_has(&without.stderr, "going on without um");
    assert_has(&without.stdout, "CAUGHT a (x86_64 fast)");
    tree.undo();
    assert_has(&mutate().stdout, "CAUGHT a (um debug)");
}

/// The faulty kernel warns of a look at an empty list of events.
#[test]
#[ignore = "builds kernels"]
fn only_a_program_in_a_hurry_is_ahead_of_the_worker_that_it_wakes() {
    const PROGRAM: &str = r#"world native
  control text="add 0"
  wait us=100000
program
  open path="/dev/infiniband/rdma_cm" flags=0x802 -> fd=rdma_cm#1
  write RDMA_USER_CM_CMD_CREATE_ID fd=rdma_cm#1 in:rdma_ucm_cmd_hdr in=24 out=4 in:rdma_ucm_create_id uid=1 response=next ps=RDMA_PS_TCP | out:rdma_ucm_create_id_resp -> id=id#1
  hurry
  write RDMA_USER_CM_CMD_RESOLVE_ADDR fd=rdma_cm#1 in:rdma_ucm_cmd_hdr cmd=21 in=272 in:rdma_ucm_resolve_addr @144=[02] id=id#1 timeout_ms=2000 dst_size=16 dst_addr.sin_family=2 |
  write RDMA_USER_CM_CMD_GET_EVENT fd=rdma_cm#1 in:rdma_ucm_cmd_hdr cmd=12 in=8 out=336 in:rdma_ucm_get_event response=next | out:rdma_ucm_event_resp
"#;
    let (tree, file) = (faulty(), tempfile::NamedTempFile::new().unwrap());
    let path = file.path().to_str().unwrap();
    let args = [UM[0], UM[1], "--seed=1", "--program", path];
    std::fs::write(&file, PROGRAM.replace("hurry", "")).unwrap();
    run(&tree, &args, 0);
    std::fs::write(&file, PROGRAM).unwrap();
    assert_eq!(
        run(&tree, &args, 1).column(&["signature"]),
        ["WARNING in ucma_get_event"]
    );
}

#[test]
#[ignore = "builds kernels"]
fn a_program_of_a_compat_process_has_no_verdict() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("program");
    std::fs::write(&file, "test uverbs.cq.sizes.rxe compat 1\n").unwrap();
    let args = [UM[0], UM[1], "--program", file.to_str().unwrap()];
    let result = &run(&Tree::pristine(), &args, 2).results[0];
    assert_eq!(result["status"], "skip");
    assert_has(
        result["message"].as_str().unwrap(),
        "needs a compat process",
    );
}

#[test]
#[ignore = "builds kernels"]
fn a_known_race_that_comes_or_goes_by_luck_is_no_change() {
    const TEST: &str = "umad.header.enable_pkey_after_refusal.sim";
    const START: &str = "static long ib_umad_enable_pkey(struct ib_umad_file *file)\n{";
    let tree = Tree::pristine();
    let one_time_in_four = "if (!hash_64(ktime_get_ns(), 2)) return -EIO;";
    tree.replace(USER_MAD, START, &format!("{START}\n{one_time_in_four}"));
    let folder = tempfile::tempdir().unwrap();
    let file = |name: &str| folder.path().join(name).display().to_string();
    let issue =
        format!("schema = 1\n[[issue]]\nid = 'race'\ntests = ['{TEST}']\nsignature = '*EIO'");
    std::fs::write(file("known"), issue).unwrap();
    let run_with = |more: &[&str]| {
        let known = ["--known-issues", &file("known"), TEST];
        run(&tree, &[&UM[..], &known, more].concat(), 0)
    };
    // Each needs its own search: --base records the answers, which gives a seed another timing.
    let first_run_that_gives = |status: &str, option: &str| {
        (1..100)
            .map(|seed| run_with(&["--seed", &seed.to_string(), option, &file("base")]))
            .find(|finished| finished.results[0]["status"] == status)
            .unwrap()
    };
    first_run_that_gives("xpass", "--json");
    let finished = first_run_that_gives("xfail", "--base");
    assert_has(
        &finished.ran.stdout,
        "0 newly failing, 0 no longer run, 0 fixed",
    );
}
