// SPDX-License-Identifier: GPL-2.0-only

//! Connections that fail, in connected mode.

use super::support::*;
use crate::fixtures::ipoib::SEND_RING;
use crate::tests::prelude::*;
use ib_wire::cm::{self, Message};

tests! {
    "ipoib.connections" { devices: ["sim"], sides: ["native"], config: ["INFINIBAND_IPOIB_CM"] }
    send_error {
        log_sets: ["ipoib_cm_broken_before_rtu"],
        logs: ["ib0: ipoib_cm_handle_tx_wc: failed cm send event (status=4, wrid=* vend_err 0x0)"],
    }
    receive_error {
        log_sets: ["ipoib_cm_broken_before_rtu"],
        logs: ["ib0: ipoib_cm_handle_tx_wc: failed cm send event (status=9, wrid=* vend_err 0x0)"],
    }
    receive_error_without_srq {
        log_sets: ["ipoib_cm_broken_before_rtu"],
        logs: ["ib0: ipoib_cm_handle_tx_wc: failed cm send event (status=9, wrid=* vend_err 0x0)"],
    }
    refused_send { logs: ["ib0: IPoIB/CM:post_send failed, error -12"] }
    refused_receive { log_sets: ["ipoib_cm_refused_receive"] }
    full_ring {}
    late_handshake {}
    failed_set_up { log_sets: ["ipoib_cm_failed_set_up"] }
    no_srq_to_be_had { log_sets: ["ipoib_no_srq", "ipoib_failed_interface"] }
    too_many {}
    peer_restart { guards: "IPoIB/cm: Drain cq in ipoib_cm_dev_stop()" }
    link_flap {
        log_sets: ["ipoib_port_event"],
        logs: ["ib0: ipoib_cm_rep_handler:dev_queue_xmit failed to re-queue packet, ret:*"],
    }
}

/// Checks that the next large packets take a new connection, and that the old one goes.
fn expect_new_connection(net: &TwoHosts, requests: &Fault) -> Result<()> {
    net.a.reach(&net.b)?;
    requests.wait(1)?;
    net.a.ping_with(&net.b, Family::V4, CONNECTED_MTU)?;
    wait::until_eq("QPs of two connections", || fabric::objects("rc_qps"), 4)
}

fn break_connection(net: &TwoHosts, action: Action) -> Result<()> {
    let requests = Fault::set(REQUEST.watch())?;
    let error = Fault::set(Packets::RC.from(PORT_A).apply(action).once())?;
    let flow = Flow::new(&net.a, &net.b)?;
    flow.send(100)?;
    error.wait(1)?;
    flow.expect_no_more()?;
    expect_new_connection(net, &requests).context(action)
}

/// A connection whose send fails is replaced.
fn send_error(net: &TwoHosts) -> Result<()> {
    net.connect()?;
    for status in [
        Status::RetryExceeded,
        Status::RnrRetryExceeded,
        Status::LocalProtection,
    ] {
        break_connection(net, Action::SendError(status))?;
    }
    Ok(())
}

/// A connection whose receive fails is replaced, and the packet counts as dropped.
fn receive_error(net: &TwoHosts) -> Result<()> {
    net.connect()?;
    break_connection(net, Action::ReceiveError(Status::LocalLength))?;
    expect_that("a dropped packet", net.b.counter("rx_dropped")? > 0, 0)
}

/// Without an SRQ too, a connection whose receive fails is replaced and the packet counts as dropped.
fn receive_error_without_srq(net: &TwoHosts) -> Result<()> {
    net.replace_adapters(Limits::DEFAULT.max_srq(0))?;
    receive_error(net)
}

/// A send that the HCA will not take counts as an error, and the connection lives on.
fn refused_send(net: &TwoHosts) -> Result<()> {
    net.connect()?;
    let flow = Flow::new(&net.a, &net.b)?;
    let requests = Fault::set(REQUEST.watch())?;
    let failure = Fault::set(Verb::PostSend.on(0).fail().once())?;
    flow.send(100)?;
    failure.clear_after(1)?;
    flow.carry(CONNECTED_MTU)?;
    expect_eq("tx_errors", net.a.counter("tx_errors")?, 1)?;
    requests.expect_hits("connection requests", 0)
}

/// A buffer that cannot be posted again costs no packet, with or without an SRQ.
fn refused_receive(net: &TwoHosts) -> Result<()> {
    for (limits, verb) in [
        (Limits::DEFAULT, Verb::PostSrqRecv),
        (Limits::DEFAULT.max_srq(0), Verb::PostRecv),
    ] {
        net.replace_adapters(limits)?;
        net.connect()?;
        let flow = Flow::new(&net.a, &net.b)?;
        let failure = Fault::set(verb.on(1).fail().once())?;
        for _ in 0..20 {
            flow.carry(5000)?;
        }
        failure.clear_after(1)?;
    }
    Ok(())
}

/// The queue stops when the send ring is full, and wakes as the ring drains. No packet is lost.
fn full_ring(net: &TwoHosts) -> Result<()> {
    net.connect()?;
    let flow = Flow::new(&net.a, &net.b)?;
    let stall = Fault::set(Packets::RC.from(PORT_A).stall().once())?;
    let sent = flow.burst(2 * SEND_RING)?;
    stall.clear_after(1)?;
    flow.expect(&sent)?;
    expect_eq(
        "tx_errors and tx_dropped",
        (net.a.counter("tx_errors")?, net.a.counter("tx_dropped")?),
        (0, 0),
    )
}

/// Packets wait for a connection, and flow even if the RTU is lost and the REQ comes twice.
fn late_handshake(net: &TwoHosts) -> Result<()> {
    net.set_mode(Mode::Connected)?;
    net.a.pin(&net.b)?;
    let twice = Fault::set(REQUEST.duplicate())?;
    let reply = Fault::set(CM.to(PORT_A).attribute(cm::Rep::ATTRIBUTE).hold())?;
    let ready = Fault::set(CM.from(PORT_A).attribute(cm::Rtu::ATTRIBUTE).drop())?;
    let flow = Flow::new(&net.a, &net.b)?;
    let sent = flow.burst(PATH_QUEUE)?;
    twice.wait(1)?;
    flow.expect_no_more()?;
    reply.clear_after(1)?;
    flow.expect(&sent)?;
    ready.wait(1)?;
    expect_eq("QPs of one connection", fabric::objects("rc_qps")?, 2)
}

/// A connection that either end fails to set up is made again, and the failed one leaves no QP.
fn failed_set_up(net: &TwoHosts) -> Result<()> {
    net.a.pin(&net.b)?;
    for (calls, skip) in [
        (Verb::CreateQp.on(0), 0),
        (Verb::ModifyQp.on(0), 0),
        (Verb::CreateQp.on(1), 0),
        (Verb::ModifyQp.on(1), 0),
        (Verb::ModifyQp.on(1), 1),
    ] {
        net.a.set_mode(Mode::Connected)?;
        // For ENOMEM the peer would send no REJ, and wait for the REQ to be sent again.
        let rule = calls.fail_with(libc::EINVAL).skip(skip).once();
        let failure = Fault::set(rule)?;
        net.a.reach(&net.b).context(rule)?;
        failure.clear_after(1)?;
        wait::until_eq("QPs of one connection", || fabric::objects("rc_qps"), 2).context(rule)?;
        wait::until_idle()?;
        net.a.set_mode(Mode::Datagram)?;
        wait::until_eq("QPs in datagram mode", || fabric::objects("rc_qps"), 0)?;
    }
    Ok(())
}

/// An interface that gets no SRQ does without, and one whose SRQ takes no buffers is refused.
fn no_srq_to_be_had(net: &TwoHosts) -> Result<()> {
    let options = Options::mode(Mode::Connected);
    let failure = Fault::set(Verb::PostSrqRecv.anywhere().fail().skip(3).once())?;
    expect_errno(
        "creation of a child",
        net.a.add_child("blue", options.body()),
        Errno::ENOMEM,
    )?;
    failure.clear_after(1)?;
    let failure = Fault::set(Verb::CreateSrq.anywhere().fail())?;
    let a = running_child(&net.a, "blue", options)?;
    let b = running_child(&net.b, "blue", options)?;
    failure.clear_after(2)?;
    expect_eq("SRQs", fabric::objects("srqs")?, 2)?;
    a.ping_with(&b, Family::V4, CONNECTED_MTU)
}

/// Without an SRQ, a connection past `max_nonsrq_conn_qp` is rejected until another has gone.
fn too_many(OneConnection(net): &OneConnection) -> Result<()> {
    net.replace_adapters(Limits::DEFAULT.max_srq(0))?;
    let second = net
        .a
        .add_child("blue", Options::mode(Mode::Connected).body())?
        .move_to(Host::quiet_namespace()?)?;
    let second = Host {
        network: 0,
        number: 3,
        ..second
    };
    second.bring_up()?;
    TwoHosts::wait_for(&[&second])?;
    net.a.set_mode(Mode::Connected)?;
    net.a.ping(&net.b)?;

    let flow = Flow::new(&second, &net.b)?;
    let rejection = Fault::set(CM.from(PORT_B).attribute(cm::Rej::ATTRIBUTE).watch())?;
    flow.send(100)?;
    rejection.wait(1)?;
    flow.expect_no_more()?;
    net.a.set_mode(Mode::Datagram)?;
    second.reach(&net.b)?;
    wait::until_idle()?;
    second.set_up(false)?;
    crate::fixtures::ipoib::wait_until_stopped()?;
    Ok(second.delete()?)
}

/// [`TwoHosts`] whose interfaces accept one connection each if they have no SRQ.
struct OneConnection(TwoHosts);

impl crate::harness::fixture::Fixture for OneConnection {
    fn set_up(_: &rdmatest_protocol::Job) -> Result<Self> {
        TwoHosts::new("max_nonsrq_conn_qp=1").map(Self)
    }

    fn tear_down(self) -> Result<()> {
        self.0.tear_down()
    }
}

/// An interface with open connections goes down at once, and its peer connects again when it is back.
fn peer_restart(net: &TwoHosts) -> Result<()> {
    net.connect()?;
    let requests = Fault::set(REQUEST.watch())?;
    net.b.set_up(false).and_then(|()| net.b.set_up(true))?;
    net.wait_until_ready()?;
    expect_new_connection(net, &requests)
}

/// Connections are made again after the cable was out.
fn link_flap(net: &TwoHosts) -> Result<()> {
    net.connect()?;
    let requests = Fault::set(REQUEST.watch())?;
    control(Control::LinkDown(PORT_A))?;
    wait::until_eq("carrier", || net.a.has_carrier(), false)?;
    control(Control::LinkUp(PORT_A))?;
    expect_recovery(net)?;
    requests.wait(1)
}
