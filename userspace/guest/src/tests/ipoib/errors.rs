// SPDX-License-Identifier: GPL-2.0-only

//! An HCA that fails sends, receives and verbs, in datagram mode.

use super::support::*;
use crate::fixtures::ipoib::SEND_RING;
use crate::harness::leaks;
use crate::tests::prelude::*;

tests! {
    "ipoib.errors" { devices: ["sim"], sides: ["native"] }
    send_error { logs: ["ib0: failed send event (status=4, wrid=* vend_err 0x0)"] }
    refused_send { logs: ["ib0: post_send failed, error -12"] }
    receive_error { logs: ["ib0: failed recv event (status=4, wrid=* vend_err 0x0)"] }
    refused_receive { log_sets: ["ipoib_refused_receive"] }
    full_ring {}
    no_handle_for_path {}
    no_handle_for_group { log_sets: ["ipoib_no_ah_for_group"] }
    no_attachment { log_sets: ["ipoib_no_attachment"] }
    failed_open { log_sets: ["ipoib_failed_open"] }
    failed_first_receives {
        scans_leaks: true,
        log_sets: ["ipoib_refused_receive"],
        // The last two come from the second open, whose failure is a known issue.
        logs: [
            "ib0: ipoib_ib_post_receives returned -5",
            "ib0: Failed to open dev",
            "ib0: failed to modify QP to init, ret = -22",
            "ib0: ipoib_init_qp returned -22",
        ],
    }
    failed_creation {
        log_sets: ["ipoib_no_verbs_object", "ipoib_failed_interface"],
        logs: ["ibdevsim2: couldn't register ipoib port 1; error -12"],
    }
}

/// A send that completes with an error stops the QP, and the driver starts it again.
fn send_error(net: &TwoHosts) -> Result<()> {
    net.pin_neighbours()?;
    let flow = Flow::new(&net.a, &net.b)?;
    let error = Fault::set(
        Packets::UD
            .from(PORT_A)
            .send_error(Status::LocalProtection)
            .once(),
    )?;
    flow.send(100)?;
    error.wait(1)?;
    flow.expect_no_more()?;
    flow.carry(100)
}

/// A send that the HCA will not take counts as an error, and takes no room in the ring.
fn refused_send(net: &TwoHosts) -> Result<()> {
    net.pin_neighbours()?;
    let flow = Flow::new(&net.a, &net.b)?;
    let failure = Fault::set(Verb::PostSend.on(0).fail())?;
    flow.burst(3)?;
    failure.clear_after(3)?;
    expect_eq("tx_errors", net.a.counter("tx_errors")?, 3)?;
    flow.expect(&flow.burst(SEND_RING + 1)?)
}

/// A receive that completes with an error passes nothing up, and the interface works after a restart.
fn receive_error(net: &TwoHosts) -> Result<()> {
    net.pin_neighbours()?;
    let flow = Flow::new(&net.a, &net.b)?;
    let error = Fault::set(
        Packets::UD
            .to(PORT_B)
            .receive_error(Status::LocalProtection)
            .once(),
    )?;
    flow.send(100)?;
    error.wait(1)?;
    flow.expect_no_more()?;
    net.b.set_up(false).and_then(|()| net.b.set_up(true))?;
    expect_recovery(net)
}

/// A buffer that cannot be posted again costs no packet, and does not hold up a later stop.
fn refused_receive(net: &TwoHosts) -> Result<()> {
    net.pin_neighbours()?;
    let flow = Flow::new(&net.a, &net.b)?;
    let failure = Fault::set(Verb::PostRecv.on(1).fail().count(2))?;
    for _ in 0..40 {
        flow.carry(100)?;
    }
    failure.wait(2)
}

/// The queue stops when the send ring is full, and wakes as the ring drains. No packet is lost.
fn full_ring(net: &TwoHosts) -> Result<()> {
    net.pin_neighbours()?;
    let flow = Flow::new(&net.a, &net.b)?;
    let stall = Fault::set(Packets::UD.from(PORT_A).stall().once())?;
    let frames = Fault::set(Packets::UD.from(PORT_A).bytes(0, [8, 0]).watch())?;
    let sent = flow.burst(2 * SEND_RING)?;
    stall.clear_after(1)?;
    // The watchdog would start the queue too, but only after ten seconds.
    wait::until_idle()?;
    let passed = frames.hits()? as usize;
    expect_that("a queue that wakes by itself", passed >= sent.len(), passed)?;
    flow.expect(&sent)?;
    expect_eq(
        "tx_errors and tx_dropped",
        (net.a.counter("tx_errors")?, net.a.counter("tx_dropped")?),
        (0, 0),
    )
}

/// A path for which there is no address handle is asked for again.
fn no_handle_for_path(net: &TwoHosts) -> Result<()> {
    net.a.pin(&net.b)?;
    let failure = Fault::set(Verb::CreateAh.on(0).fail().once())?;
    Flow::new(&net.a, &net.b)?.send(100)?;
    failure.wait(1)?;
    expect_recovery(net)
}

/// A group for which there is no address handle is joined again, and can then be sent to.
fn no_handle_for_group(net: &TwoHosts) -> Result<()> {
    let out = Flow::to(&net.a, &net.b, GROUP)?;
    let failure = Fault::set(Verb::CreateAh.on(0).fail().once())?;
    let _member = Flow::joining(&net.b, &net.a, GROUP)?;
    failure.wait(1)?;
    wait::until_idle()?;
    net.a.wait_until_member(GROUP)?;
    let frames = Fault::set(Packets::MULTICAST.from(PORT_A).watch())?;
    let sent = out.burst(1)?;
    frames.expect_hits("frames to the group", 1)?;
    out.expect(&sent)
}

/// A group that the QP could not be attached to is joined again.
fn no_attachment(net: &TwoHosts) -> Result<()> {
    let failure = Fault::set(Verb::AttachMcast.on(0).fail().once())?;
    let flow = Flow::joining(&net.b, &net.a, GROUP)?;
    failure.wait(1)?;
    wait::until_idle()?;
    net.a.wait_until_member(GROUP)?;
    flow.carry(100)
}

/// Checks that `a` stays down when a `verb` fails after `skip` calls, and comes up at the next try.
fn open_twice(net: &TwoHosts, verb: Verb, skip: u32) -> Result<()> {
    let open = || {
        net.a
            .with_link(|name| crate::clients::link::try_set_up(name, true))
    };
    net.a.set_up(false)?;
    wait::until_idle()?;
    let failure = Fault::set(verb.on(0).fail().skip(skip).once())?;
    expect_errno("an open that the adapter fails", open(), Errno::EINVAL)?;
    failure.clear_after(1)?;
    if go_on(expect_ok("the next open", open())).is_none() {
        expect_ok("the open after that", open())?;
    }
    expect_recovery(net)
}

/// An open that fails at any change of the QP's state leaves the interface fit for the next.
fn failed_open(net: &TwoHosts) -> Result<()> {
    for skip in 0..3 {
        open_twice(net, Verb::ModifyQp, skip)?;
    }
    Ok(())
}

/// An open that fails while it fills the receive ring frees the buffers that it has posted, and
/// leaves the interface fit for the next.
fn failed_first_receives(net: &TwoHosts) -> Result<()> {
    leaks::forget()?;
    open_twice(net, Verb::PostRecv, 3)?;
    leaks::expect_none()
}

/// A child for which any object cannot be made is refused, and leaves none behind.
fn failed_creation(net: &TwoHosts) -> Result<()> {
    let objects = || fabric::view("state", "adapter id=0");
    let before = objects()?;
    for (verb, skip) in [
        (Verb::AllocPd, 0),
        (Verb::CreateCq, 0),
        (Verb::CreateCq, 1),
        (Verb::CreateQp, 0),
    ] {
        let rule = verb.anywhere().fail().skip(skip).once();
        let failure = Fault::set(rule)?;
        expect_errno(
            "creation of a child",
            net.a.add_child("blue", Options::default().body()),
            Errno::ENOMEM,
        )
        .context(rule)?;
        failure.clear_after(1)?;
        expect_eq("objects of the adapter", &objects()?, &before).context(rule)?;
    }
    // The MAD layer makes its CQ first.
    let failure = Fault::set(Verb::CreateCq.on(2).fail().skip(1))?;
    control(Control::Add(2, Limits::DEFAULT))?;
    failure.clear_after(1)?;
    expect_eq(
        "whether a port that failed has an interface",
        files::exists("/sys/class/net/ib0")?,
        false,
    )?;
    running_child(&net.a, "blue", Options::default())?;
    Ok(())
}
