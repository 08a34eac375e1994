// SPDX-License-Identifier: GPL-2.0-only

//! Real bugs put back, and known ones fixed.

use crate::run::{run, start};
use crate::scratch::{Tree, USER_MAD};
use crate::support::{Ran, assert_has, rdmatest};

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

/// The tests of the chosen known issues are expected to fail, and all the patches together make them pass.
pub fn expect_patches_fix(kernel: [&str; 2], chosen: impl Fn(&toml::Value) -> bool) -> Tree {
    let file: toml::Value =
        toml::from_str(include_str!("../../../../ci/known-issues.toml")).unwrap();
    let issues: Vec<_> = file["issue"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|issue| issue.get("patch").is_some() && chosen(issue))
        .collect();
    assert!(!issues.is_empty());
    let tests = issues
        .iter()
        .flat_map(|issue| issue["tests"].as_array().unwrap())
        .map(|test| test.as_str().unwrap());
    // Where an issue shows only by chance, its test may pass with or without the patch.
    let lucky = issues
        .iter()
        .filter_map(|issue| issue.get("by_chance")?.as_array())
        .flatten();
    let lucky = lucky
        .map(|test| test.as_str().unwrap())
        .filter(|test| !test.starts_with('*'));
    let args: Vec<&str> = kernel
        .into_iter()
        .chain(tests)
        .chain(lucky.flat_map(|test| ["--exclude", test]))
        .collect();
    let statuses = |tree: &Tree| {
        let mut statuses = run(tree, &args, 0).distinct(&["status"]);
        statuses.retain(|status| status != "skip");
        statuses
    };
    let tree = Tree::pristine();
    assert_eq!(statuses(&tree), ["xfail"]);
    let patches = issues.iter().map(|issue| issue["patch"].as_str().unwrap());
    for patch in std::collections::BTreeSet::from_iter(patches) {
        tree.patch(patch.trim_start_matches("ci/patches/"));
    }
    assert_eq!(statuses(&tree), ["xpass"]);
    tree
}

/// Such an issue needs the full kernel, and several of them meet in one test. `ci/test --all` runs their suites with the patches.
pub fn is_of_protocol(issue: &toml::Value) -> bool {
    let suites = ["iser", "nfs", "nvme", "rds", "rtrs", "smc", "srp"];
    let test = issue["tests"][0].as_str().unwrap();
    suites
        .iter()
        .any(|suite| test.trim_start_matches('{').starts_with(suite))
}

#[test]
#[ignore = "builds kernels"]
fn the_patches_fix_the_issues_of_every_target() {
    let tree = expect_patches_fix(["--target", "x86_64"], |issue| {
        (issue.get("targets").is_none() || lists(issue, "targets", "x86_64"))
            && issue.get("config").is_none()
            && !is_of_protocol(issue)
    });
    let strict = ["umad.removal.blocked_read.*", "--strict"];
    run(&tree, &strict, 1);
    run(&tree, &[&strict[..], &["--no-known-issues"]].concat(), 0);

    const ID: &str = "umad-read-sleeps-after-removal";
    run(&tree, &[&strict[..], &["--without-issue", ID]].concat(), 0);
    let said = run(&tree, &[strict[0], "--fail-on-xpass"], 1).ran.stdout;
    assert_has(&said, &format!("known issue {ID} no longer shows"));
    let check = |code| {
        let mut command = rdmatest(&["known-issues", "--check", ID, "--tree"]);
        Ran::from(command.arg(tree.path()).output().unwrap())
            .exits(code)
            .stdout
    };
    assert_has(&check(1), &format!("These no longer show:\n  {ID}"));
    tree.undo();
    assert_has(&check(0), "UNCHANGED: 1 still show");
}

#[test]
#[ignore = "builds kernels"]
fn the_patches_fix_the_issues_of_ppc32() {
    expect_patches_fix(["--target", "ppc32"], |issue| is_only_on(issue, "ppc32"));
}

#[test]
#[ignore = "builds kernels"]
fn the_patches_fix_the_issues_of_ppc64() {
    expect_patches_fix(["--target", "ppc64"], |issue| is_only_on(issue, "ppc64"));
}

fn is_only_on(issue: &toml::Value, target: &str) -> bool {
    lists(issue, "targets", target) && !lists(issue, "targets", "x86_64")
}

pub fn lists(issue: &toml::Value, key: &str, value: &str) -> bool {
    let values = issue.get(key).and_then(toml::Value::as_array);
    values.is_some_and(|values| values.contains(&value.into()))
}

#[test]
#[ignore = "builds kernels"]
fn each_changed_timer_fails_its_own_test() {
    let tree = Tree::pristine();
    for (file, old, new) in [
        ("ulp/ipoib/ipoib_cm.c", "(3 * 256 * HZ)", "(9 * 256 * HZ)"),
        ("ulp/ipoib/ipoib_main.c", "dt = 2 * arp", "dt = 8 * arp"),
        (
            "ulp/ipoib/ipoib_multicast.c",
            "backoff *= 2",
            "backoff *= 1",
        ),
        ("ulp/ipoib/ipoib_main.c", "timeo\t = 10 * HZ", "timeo = HZ"),
        (
            "ulp/ipoib/ipoib_main.c",
            " 1000, GFP_ATOMIC",
            " 3000, GFP_ATOMIC",
        ),
        ("ulp/ipoib/ipoib_cm.c", "retries\t\t= 15", "retries = 7"),
        ("core/mad_rmpp.c", "jiffies(10000)", "jiffies(60000)"),
        ("core/mad_rmpp.c", "jiffies(2000)", "jiffies(200)"),
        ("core/mad_rmpp.c", "jiffies(40000)", "jiffies(4000)"),
    ] {
        tree.replace(&format!("drivers/infiniband/{file}"), old, new);
    }
    assert_eq!(
        run(&tree, &["*.timeouts.*.sim"], 1).column(&["signature"]),
        [
            "expected the end of an idle connection",
            "expected the end of an idle neighbour after 90s",
            "expected pauses that grow",
            "expected no transmit timeout before 10s",
            "expected the drop of a packet without a path after 1.1s",
            "expected the next REQ after 6.144s",
            "expected the second delivery after 10s",
            "expected no retry before 2s",
            "expected no ABORT before 40s",
        ]
    );
}
