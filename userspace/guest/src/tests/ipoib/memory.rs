// SPDX-License-Identifier: GPL-2.0-only

//! Allocations that fail, and memory that is lost. These need the `debug` flavour.

use crate::harness::failslab::Allocations;
use crate::harness::leaks;
use crate::tests::prelude::*;
use rdmatest_protocol::{Job, Verdict};

tests! {
    "ipoib.memory" {
        devices: ["sim"], sides: ["native"], seconds: 240,
        config: ["FAILSLAB", "FAULT_INJECTION_DEBUG_FS", "DEBUG_KMEMLEAK"],
        logs: ["*fail*", "*Failed to open dev", "workqueue: Failed to *", "* callbacks suppressed"],
    }
    failed_allocations {}
    failed_allocations_after_qp {}
    faults_leak_nothing { config: ["DEBUG_KMEMLEAK", "INFINIBAND_IPOIB_CM"], logs: ["*fail*", "*Failed to open dev", "*ipoib_init_qp returned*", "*couldn't *", "*already attached"] }
}

/// Makes a child of `a` once for each allocation, with that one failing. Returns how many failed.
fn make_children(net: &TwoHosts, allocations: &Allocations) -> Result<u32> {
    allocations.fail_each(
        || net.a.add_child("blue", Options::default().body()),
        |child| Ok(child.map_or(Ok(()), |child| child.delete())?),
    )
}

/// The same on an adapter that refuses the child's QP, which ends each attempt.
fn make_children_up_to_qp(net: &TwoHosts, allocations: &Allocations) -> Result<u32> {
    let no_qp = Fault::set("fail=create_qp adapter=0")?;
    let failed = make_children(net, allocations)?;
    no_qp.clear_after(1).map(|()| failed)
}

/// Whichever of the driver's allocations fails, in making a child up to its QP or in a first send,
/// traffic recovers and nothing leaks.
fn failed_allocations(net: &TwoHosts) -> Result<()> {
    leaks::forget()?;
    let allocations = Allocations::of("ib_ipoib")?;
    let made = make_children_up_to_qp(net, &allocations)?;

    net.pin_neighbours()?;
    let flow = Flow::new(&net.a, &net.b)?;
    let forget_path = || {
        net.a.set_up(false).and_then(|()| net.a.set_up(true))?;
        net.wait_until_ready()?;
        net.a.pin(&net.b)
    };
    forget_path()?;
    let sent = allocations.fail_each(
        || flow.send(100),
        |_| {
            net.a.reach(&net.b)?;
            wait::until_idle()?;
            forget_path()
        },
    )?;
    expect_that(
        "allocations that failed",
        made > 0 && sent > 0,
        (made, sent),
    )?;
    net.stop()?;
    leaks::expect_none()
}

/// Whichever fails once a new child has its QP, the adapter gets its objects back and nothing leaks.
fn failed_allocations_after_qp(net: &TwoHosts) -> Result<()> {
    leaks::forget()?;
    let objects = || fabric::view("state", "adapter id=0");
    let (allocations, before) = (Allocations::of("ib_ipoib")?, objects()?);
    let up_to_qp = make_children_up_to_qp(net, &allocations)?;
    let all = make_children(net, &allocations)?;
    expect_that(
        "allocations that failed after the QP",
        all > up_to_qp,
        (up_to_qp, all),
    )?;
    expect_eq("objects of the adapter", objects()?, before)?;
    net.stop()?;
    leaks::expect_none()
}

/// No test of events, of the administrator, of errors or of connections loses memory.
fn faults_leak_nothing(job: &Job) -> Result<()> {
    const SCANS_FOR_ITSELF: &str = "ipoib.errors.failed_first_receives";
    leaks::forget()?;
    for test in [
        super::events::TESTS,
        super::administrator::TESTS,
        super::errors::TESTS,
        super::connections::TESTS,
    ]
    .into_iter()
    .flatten()
    .filter(|test| test.name != SCANS_FOR_ITSELF)
    {
        // A wrong answer is that test's own to report.
        let outcome = (test.run)(job);
        anyhow::ensure!(
            matches!(outcome.verdict, Verdict::Pass | Verdict::Fail),
            HarnessError(format!("{}: {}", test.name, outcome.message))
        );
    }
    leaks::expect_none()
}
