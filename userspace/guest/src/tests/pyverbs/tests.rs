// SPDX-License-Identifier: GPL-2.0-only

//! rdma-core's `tests` folder, run by its own `run_tests.py`.

use crate::harness::fixture::subtest;
use crate::programs::{self, Adopted};
use crate::sys::scheduler::{self, Rank};
use crate::tests::prelude::*;
use std::fs;
use std::path::Path;
use std::process::Command;

tests! {
    "pyverbs.tests" { devices: ["rxe", "siw", "sim"], sides: ["native"], seconds: 1800, manual_modules: ["ib_ipoib"] }
    all {
        log_sets: ["rxe_failed_send"],
        logs: [
            "rxe0: rxe_create_cq: returned err = -95",
            "rxe0: rxe_create_qp: returned err = -95",
            // The cases with illegal capabilities.
            "rxe0: rxe_create_qp: returned err = -22",
            "rxe_create_cq: * callbacks suppressed",
            "rxe_create_qp: * callbacks suppressed",
            "rxe0: qp#* rxe_post_send: qp not ready to send",
        ],
    }
}

/// Debian ships them as documentation, the larger files compressed.
const PACKAGED: &str = "/usr/share/doc/rdma-core/tests";
/// unittest puts it before each report of a failure.
const REPORT: &str = "======================================================================\n";

/// Every case that applies to the device passes.
fn all(adopted: &Adopted) -> Result<()> {
    let mut runner = match adopted.paths.first() {
        Some(checkout) => programs::command(checkout.join("build/bin/run_tests.py"), ""),
        None => {
            programs::run("cp", &format!("-r {PACKAGED} /run/tests"))?;
            programs::run("gunzip", "-r /run/tests")?;
            programs::command("python3", "/run/tests/run_tests.py")
        }
    };
    runner.args(["-v", "--dev", &adopted.device()]);
    seed_python(&mut runner)?;
    // `test_resize_cq` counts on a send being complete once it is posted, and rxe has a worker do that.
    let (status, said) = scheduler::at(Rank::Below, || programs::output_of(&mut runner))?;
    let (progress, reports) = said.split_once(REPORT).unwrap_or((&said, ""));
    let cases = cases(progress);
    for (name, outcome) in &cases {
        subtest(name, || {
            match (*outcome, outcome.strip_prefix("skipped ")) {
                (_, Some(reason)) => Err(Skip(reason.trim_matches(['\'', '"']).into()).into()),
                ("ok" | "expected failure", _) => verdict(None),
                _ => verdict(Some(failure(name, outcome, reports))),
            }
        });
    }
    let ending = Vec::from_iter(said.lines().rev().take(8));
    let has_ended = ending
        .iter()
        .any(|line| line.starts_with(&format!("Ran {} tests", cases.len())));
    expect_that(
        "a result for every case",
        has_ended && !cases.is_empty(),
        (cases.len(), status, ending),
    )
}

/// Cases draw their sizes and flags at random, and some skip themselves for what they draw.
fn seed_python(runner: &mut Command) -> Result<()> {
    let environment = [("PYTHONUSERBASE", "/run/python"), ("PYTHONHASHSEED", "0")];
    let (_, site) =
        programs::output_of(programs::command("python3", "-m site --user-site").envs(environment))?;
    let site = Path::new(site.trim_end());
    fs::create_dir_all(site)?;
    let code = format!("import random\nrandom.seed({})\n", fastrand::u32(..));
    fs::write(site.join("usercustomize.py"), code)?;
    runner.envs(environment);
    Ok(())
}

/// Each case starts a line with `METHOD (ID)`. Its outcome ends the last line before the next case
/// that has one, since its docstring and its own output come in between.
fn cases(progress: &str) -> Vec<(&str, &str)> {
    let mut cases: Vec<(&str, &str)> = Vec::new();
    for line in progress.lines() {
        let id = line
            .split_once(" (tests.")
            .filter(|(method, _)| method.starts_with("test") && !method.contains(' '));
        cases.extend(id.and_then(|(_, rest)| Some((rest.split_once(')')?.0, "no outcome"))));
        let end = line.split_once(" ... ").map_or(line, |(_, end)| end);
        if let Some((_, outcome)) = cases.last_mut()
            && (["ok", "FAIL", "ERROR", "expected failure"].contains(&end)
                || end.starts_with("skipped "))
        {
            *outcome = end;
        }
    }
    cases
}

/// The exception of a case, whose report is printed.
fn failure(name: &str, outcome: &str, reports: &str) -> Failure {
    let report = reports
        .split(REPORT)
        .find(|report| report.contains(&format!("(tests.{name})")))
        .unwrap_or_default();
    println!("{report}");
    let trace = report
        .rsplit("Traceback (most recent call last):\n")
        .next()
        .unwrap_or_default();
    let exception = trace
        .lines()
        .find(|line| !line.starts_with(' '))
        .unwrap_or(outcome);
    Failure::new(exception.split(':').next().unwrap_or_default(), exception)
}
