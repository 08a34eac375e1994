// SPDX-License-Identifier: GPL-2.0-only

//! `run --base`.

use crate::history::{BEHIND_OBSTACLES, History, UMAD};
use crate::run::run;
use crate::scratch::{Tree, USER_MAD};
use crate::support::assert_has;

#[test]
#[ignore = "builds kernels"]
fn on_a_history_each_names_the_patch_that_broke_a_test() {
    let history = History::new();
    history.git("checkout -q series-5");
    let report = history
        .run(
            &[
                "run",
                "--base",
                "series-base",
                "--each",
                UMAD.1,
                BEHIND_OBSTACLES.1,
            ],
            1,
        )
        .stdout;
    let patches: Vec<bool> = report
        .lines()
        .filter(|line| line.starts_with("Patch "))
        .map(|line| line.ends_with("no change"))
        .collect();
    assert_eq!(patches, [true, true, false, true, true]);
    assert_has(
        &report,
        &format!("(\"series-3\")\n\nNEWLY FAILING {}", BEHIND_OBSTACLES.1),
    );
    assert!(!report.contains(UMAD.1));
    history.run(&["run", "--base", "HEAD~2", UMAD.1, BEHIND_OBSTACLES.1], 0);
}

#[test]
#[ignore = "builds kernels"]
fn against_saved_results_only_what_changed_counts() {
    let tree = Tree::pristine();
    let dir = tempfile::tempdir().unwrap();
    let [clean, broken] =
        ["clean", "broken"].map(|name| dir.path().join(name).display().to_string());
    let closing = |args: &[&str], code| {
        let finished = run(
            &tree,
            &[args, &[UMAD.1, "umad.abi.sysfs.sim"]].concat(),
            code,
        );
        finished.ran.stdout.lines().last().unwrap().to_owned()
    };
    closing(&["--json", &clean], 0);
    tree.replace(USER_MAD, "AGENTS = 32", "AGENTS = 31");
    assert_has(
        &closing(&["--base", &clean, "--json", &broken], 1),
        "2 newly failing, 0 no longer run, 0 fixed",
    );
    assert_has(
        &closing(&["--base", &broken], 0),
        "0 newly failing, 0 no longer run, 0 fixed",
    );
    tree.undo();
    assert_has(
        &closing(&["--base", &broken, "--no-modules"], 1),
        "0 newly failing, 2 no longer run, 2 fixed",
    );
}
