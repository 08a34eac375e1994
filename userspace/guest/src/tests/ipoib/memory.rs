// SPDX-License-Identifier: GPL-2.0-only

//! Allocations that fail, and memory that is lost. These need the `debug` flavour.

use crate::executor::failslab::Allocations;
use crate::harness::leaks;
use crate::harness::sweep;
use crate::tests::prelude::*;
use rdmatest_protocol::{Job, Verdict};

tests! {
    "ipoib.memory" {
        devices: ["sim"], sides: ["native"], seconds: 240, scans_leaks: true,
        config: ["FAILSLAB", "FAULT_INJECTION_DEBUG_FS", "DEBUG_KMEMLEAK"],
        log_sets: ["ipoib_no_memory", "ipoib_no_verbs_object", "ipoib_failed_interface"],
    }
    failed_allocations { logs: ["ib0: ib_sa_path_rec_get failed: -12"] }
    failed_allocations_after_qp {}
    faults_leak_nothing {
        config: ["DEBUG_KMEMLEAK", "INFINIBAND_IPOIB_CM"],
        log_sets: [
            "ipoib_port_event",
            "ipoib_refused_receive",
            "ipoib_cm_refused_receive",
            "ipoib_no_ah_for_group",
            "ipoib_no_attachment",
            "ipoib_failed_open",
            "ipoib_cm_failed_set_up",
            "ipoib_cm_broken_before_rtu",
            "ipoib_failed_interface",
            "ipoib_no_verbs_object",
            "ipoib_no_srq",
        ],
        logs: [
            "ib0: failed send event (status=4, wrid=* vend_err 0x0)",
            "ib0: failed recv event (status=4, wrid=* vend_err 0x0)",
            "ib0: post_send failed, error -12",
            "ibdevsim2: couldn't register ipoib port 1; error -12",
            "ib0: ipoib_cm_handle_tx_wc: failed cm send event (status=4, wrid=* vend_err 0x0)",
            "ib0: ipoib_cm_handle_tx_wc: failed cm send event (status=9, wrid=* vend_err 0x0)",
            "ib0: IPoIB/CM:post_send failed, error -12",
            "ib0: ipoib_cm_rep_handler:dev_queue_xmit failed to re-queue packet, ret:*",
        ],
    }
}

/// Makes a child of `a` for each allocation, with that one failing. Returns how many failed.
fn make_children(net: &TwoHosts, allocations: &Allocations) -> Result<u32> {
    sweep::fail_each_of(
        allocations,
        || net.a.add_child("blue", Options::default().body()),
        |child| Ok(child.map_or(Ok(()), |child| child.delete())?),
    )
}

/// Does [`make_children`] on an HCA that refuses the child's QP, which ends each attempt.
fn make_children_up_to_qp(net: &TwoHosts, allocations: &Allocations) -> Result<u32> {
    let no_qp = Fault::set(Verb::CreateQp.on(0).fail())?;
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
    let sent = sweep::fail_each_of(
        &allocations,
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

/// Whichever allocation fails once a new child has its QP, the HCA gets its objects back and nothing leaks.
fn failed_allocations_after_qp(net: &TwoHosts) -> Result<()> {
    leaks::forget()?;
    let objects = || fabric::view("state", "adapter id=0");
    let allocations = Allocations::of("ib_ipoib")?;
    let before = objects()?;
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

/// No test of events, of the SA, of errors or of connections loses memory.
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
