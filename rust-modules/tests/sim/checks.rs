// SPDX-License-Identifier: GPL-2.0-only

//! What the HCA holds its users to.

use crate::adapters::{across, second_port};
use crate::kunit_helpers::pair::{start_ud, to_state, RC, UD};
use crate::kunit_helpers::{Outcome, Test};
use crate::rdma::verbs::{Endpoint, EndpointConfig};
use crate::rdma::work::online_cpus;
use crate::wire::control::{Control, Limits, Packets, View};
use crate::wire::verbs::Status::{Flushed, LocalProtection, RemoteOperation, Success};
use crate::wire::verbs::{Event, QpChanges, QpState, QueueSize, SendRequest};
use kernel::prelude::*;

crate::tests! {
    "sim.checks" { devices: ["sim"] }
    send_key {}
    receive_key {}
    transitions {}
    full_queues {}
    room_at_poll {}
    room_after_reset {}
    cq_overrun { logs: ["ibdevsim: ibdevsim0: a CQ has overrun"] }
    arming {}
    handler_beside_destruction { cpus: 2 }
    limits {}
}

/// A send with a wrong lkey fails, and nothing leaves.
fn send_key(t: &Test<'_>) -> Outcome {
    let pair = across(t, RC)?;
    pair.receive(1, 0..8)?;
    pair.a.lkey_error.set(1);
    pair.send(pair.request(1)?, 8, LocalProtection)?;
    pair.expect_nothing_arrived()
}

/// A receive with a wrong lkey fails at both ends, and nothing is written.
fn receive_key(t: &Test<'_>) -> Outcome {
    let pair = across(t, RC)?;
    pair.b.lkey_error.set(1);
    pair.receive(1, 0..8)?;
    pair.send(pair.request(1)?, 8, RemoteOperation)?;
    pair.expect_next(&pair.b, 1, LocalProtection)?;
    pair.expect_bytes(0..0, 0)
}

/// A QP takes only the steps, attributes and requests that its state allows.
fn transitions(t: &Test<'_>) -> Outcome {
    let pair = across(t, UD)?;
    let qp = &pair.a;
    qp.modify(to_state(QpState::Reset))?;
    let init = QpChanges {
        port: Some(1),
        pkey_index: Some(0),
        qkey: Some(1),
        ..to_state(QpState::Init)
    };
    t.expect_error("a receive in Reset", qp.receive(1, &[]), EINVAL)?;
    t.expect_error(
        "Reset to RTR",
        qp.modify(to_state(QpState::ReadyToReceive)),
        EINVAL,
    )?;
    t.expect_error(
        "Init with no Q_Key",
        qp.modify(QpChanges { qkey: None, ..init }),
        EINVAL,
    )?;

    t.expect_error(
        "Init with P_Key index 32",
        qp.modify(QpChanges {
            pkey_index: Some(32),
            ..init
        }),
        EINVAL,
    )?;
    t.expect_eq("state after refusals", qp.state()?, QpState::Reset)?;

    qp.modify(init)?;
    t.expect_error("a send in Init", pair.post(pair.request(1)?, 8), EINVAL)?;
    qp.receive(2, &[])?;
    qp.modify(to_state(QpState::Error))?;
    pair.expect_next(qp, 2, Flushed)?;
    qp.receive(3, &[])?;
    qp.modify(to_state(QpState::Reset))?;
    t.expect_eq("completion after a reset", qp.poll(), None)
}

/// Each queue takes exactly the requests and SGEs that it was made for.
fn full_queues(t: &Test<'_>) -> Outcome {
    let pair = across(t, UD)?;
    t.expect_error(
        "four SGEs",
        pair.b.receive(0, &[0..1, 1..2, 2..3, 3..4]),
        EINVAL,
    )?;
    t.fault("stop", Packets::UD.stall())?;
    for id in 0..8 {
        pair.receive(id, 0..100)?;
        pair.post(pair.request(id)?, 8)?;
    }
    t.expect_error("a ninth receive", pair.receive(8, 0..100), ENOMEM)?;
    t.expect_error("a ninth send", pair.post(pair.request(8)?, 8), ENOMEM)?;
    t.control(Control::Clear("stop"))?;
    (0..8).try_for_each(|id| pair.expect_next(&pair.a, id, Success).map(drop))
}

/// A request keeps its room until its completion is polled, and an unsignalled send until a later one is.
fn room_at_poll(t: &Test<'_>) -> Outcome {
    for shared in [false, true] {
        let pair = across(t, EndpointConfig { shared, ..RC })?;
        let send = |id: u64| {
            let signalled = id & 3 == 3;
            let request = pair.request(id)?;
            pair.post(
                SendRequest {
                    signalled,
                    ..request
                },
                8,
            )
        };
        (0..8).try_for_each(|id| pair.receive(id, 0..8).and_then(|()| send(id)))?;
        t.expect_error("a ninth send", send(8), ENOMEM)?;
        pair.expect_next(&pair.a, 3, Success)?;
        pair.expect_next(&pair.a, 7, Success)?;
        t.expect_error("a ninth receive", pair.receive(8, 0..8), ENOMEM)?;
        (0..8).try_for_each(|id| pair.expect_next(&pair.b, id, Success).map(drop))?;

        for id in 0..8 {
            pair.receive(id, 0..8)?;
            send(0)?;
            pair.expect_next(&pair.b, id, Success)?;
        }
        t.expect_error("a ninth unsignalled send", send(0), ENOMEM)?;
    }
    Ok(())
}

/// The completions that a reset drops give their room back to the SRQ.
fn room_after_reset(t: &Test<'_>) -> Outcome {
    let pair = across(t, EndpointConfig { shared: true, ..RC })?;
    for id in 0..8 {
        pair.receive(id, 0..8)?;
        pair.send(pair.request(id)?, 8, Success)?;
    }
    pair.b.modify(to_state(QpState::Reset))?;
    (0..8).try_for_each(|id| pair.receive(id, 0..8))?;
    t.expect_error("a ninth receive", pair.receive(8, 0..8), ENOMEM)
}

/// One completion too many raises an event, and is reported.
fn cq_overrun(t: &Test<'_>) -> Outcome {
    let qp = Endpoint::new(
        &t.port,
        EndpointConfig {
            completions: 2,
            ..UD
        },
    )?;
    start_ud(&qp, 0)?;
    (0..3).try_for_each(|id| qp.receive(id, &[]))?;
    qp.modify(to_state(QpState::Error))?;
    t.expect_eq("CQ error event", qp.saw(Event::CqError, t.timeout_ms), true)?;
    t.expect_eq(
        "violations",
        t.number(View::State, "fabric", "violations")?,
        1,
    )
}

/// A CQ calls back once for each arming, and for solicited messages alone if asked so.
fn arming(t: &Test<'_>) -> Outcome {
    let pair = across(t, UD)?;
    // Callbacks come before the next packet moves, so a send after the one in question settles it.
    let callbacks_after = |solicited| -> Outcome<u32> {
        pair.receive(1, 0..100)?;
        pair.send(
            SendRequest {
                solicited,
                ..pair.request(1)?
            },
            8,
            Success,
        )?;
        pair.send(pair.request(2)?, 8, Success)?;
        Ok(pair.b.callbacks())
    };
    t.expect_eq("callbacks while unarmed", callbacks_after(true)?, 0)?;
    t.expect_eq("report of a missed entry", pair.b.arm(true), true)?;
    t.expect_eq("callbacks for a plain message", callbacks_after(false)?, 0)?;
    t.expect_eq("callbacks for a solicited one", callbacks_after(true)?, 1)?;
    t.expect_eq("callbacks with no new arming", callbacks_after(true)?, 1)?;
    pair.b.arm(false);
    t.expect_eq("callbacks when armed for any", callbacks_after(false)?, 2)
}

/// The destruction of a QP does not wait for its CQ's handler, where another CPU can run that.
fn handler_beside_destruction(t: &Test<'_>) -> Outcome {
    let qp = Endpoint::new(&t.port, UD)?;
    let sibling = qp.sibling(UD.kind, UD.queue, UD.queue)?;
    let has_other_cpu = online_cpus() > 1;
    let ms = if has_other_cpu { t.timeout_ms } else { 10 };
    start_ud(&qp, 0)?;
    qp.receive(1, &[])?;
    qp.linger(ms);
    qp.arm(false);
    qp.modify(to_state(QpState::Error))?;
    let before = qp.is_lingering(ms);
    drop(sibling);
    let after = qp.is_lingering(0);
    qp.linger(0);
    t.expect_eq(
        "whether the handler runs before and after",
        [before, after],
        [has_other_cpu; 2],
    )
}

/// An HCA has the limits that it was given, and a freed object makes room.
fn limits(t: &Test<'_>) -> Outcome {
    // ib_mad has two of the QPs.
    let limits = Limits {
        max_qp: 4,
        max_sge: 3,
        max_qp_wr: 512,
        max_cqe: 2000,
        max_srq: 0,
        ..Limits::DEFAULT
    };
    let port = second_port(t, limits)?;
    let new = |config| Endpoint::new(&port, config);
    let queue = |requests, sges| EndpointConfig {
        queue: QueueSize { requests, sges },
        ..UD
    };
    t.expect_error("513 requests", new(queue(513, 1)), EINVAL)?;
    t.expect_error("4 SGEs", new(queue(1, 4)), EINVAL)?;
    t.expect_error(
        "2001 completions",
        new(EndpointConfig {
            completions: 2001,
            ..UD
        }),
        EINVAL,
    )?;
    t.expect_eq(
        "an SRQ is refused",
        new(EndpointConfig { shared: true, ..RC }).is_err(),
        true,
    )?;
    let first = new(queue(512, 3))?;
    let _second = new(EndpointConfig {
        completions: 2000,
        ..UD
    })?;
    t.expect_error("a fifth QP", new(UD), ENOMEM)?;
    drop(first);
    new(UD)?;
    t.expect_eq("PDs left", t.number(View::State, "adapter id=1", "pds")?, 2)
}
