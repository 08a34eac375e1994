// SPDX-License-Identifier: GPL-2.0-only

//! Runs a test of the kernel side: a KUnit suite of one case, through debugfs.

use super::check::{self, Failure, HarnessError};
use super::wait;
use crate::sys;
use anyhow::Result;
use rdmatest_protocol::{Job, Outcome, Verdict, kunit};

/// Runs the suite of `job` on a device that exists.
pub fn run_on(job: &Job, device: &str) -> Result<()> {
    let results = run_suite(job, device).map_err(|error| HarnessError(format!("{error:#}")))?;
    let outcome = kunit::outcome(&job.test, &results);
    let Outcome {
        verdict,
        signature,
        message,
    } = outcome.ok_or_else(|| HarnessError(format!("KUnit gave no verdict: {results}")))?;
    if verdict == Verdict::Pass {
        return check::verdict(None);
    }
    let places = results
        .lines()
        .filter_map(|line| line.find("failed at ").map(|at| &line[at..]));
    places.take(1).for_each(|place| println!("{place}"));
    Err(Failure::new(signature, message).into())
}

fn run_suite(job: &Job, device: &str) -> Result<String> {
    let area = job.test.split('.').next().unwrap_or_default();
    let parameters = format!("/sys/module/rdmatest_{area}/parameters");
    sys::write_text(format!("{parameters}/device"), device)?;
    sys::write_text(format!("{parameters}/seed"), job.seed)?;
    sys::write_text(
        format!("{parameters}/timeout_ms"),
        wait::timeout().as_millis(),
    )?;

    let suite = format!("/sys/kernel/debug/kunit/{}", job.test);
    sys::write_text(format!("{suite}/run"), "1")?;
    sys::read_text(format!("{suite}/results"))
}
