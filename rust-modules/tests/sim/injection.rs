// SPDX-License-Identifier: GPL-2.0-only

//! Faults on verbs and completions, set from inside the kernel.

use crate::adapters::across;
use crate::kunit_helpers::pair::{RC, UD};
use crate::kunit_helpers::{Outcome, Test};
use crate::rdma::verbs::{Endpoint, EndpointConfig};
use crate::wire::control::{Control, Packets, Verb, PORT_A, PORT_B};
use crate::wire::sa::broadcast_gid;
use crate::wire::verbs::Status::{Flushed, General, LocalAccess, RemoteOperation, Success};
use crate::wire::verbs::{QpChanges, QpState};
use kernel::prelude::*;

crate::tests! {
    "sim.injection" { devices: ["sim"] }
    verbs {}
    send_error {}
    receive_error {}
    connected_drop {}
    connected_hold {}
}

/// Each verb that can be chosen fails once, with the chosen errno, and then works.
fn verbs(t: &Test<'_>) -> Outcome {
    let pair = across(t, UD)?;
    let shared = Endpoint::new(&t.port, EndpointConfig { shared: true, ..RC })?;
    let create = || Endpoint::new(&t.port, EndpointConfig { shared: true, ..RC }).map(drop);
    let send = || pair.post(pair.request(1)?, 8);
    let calls: [(Verb, &dyn Fn() -> Result); 10] = [
        (Verb::AllocPd, &create),
        (Verb::CreateCq, &create),
        (Verb::CreateSrq, &create),
        (Verb::CreateQp, &create),
        (Verb::CreateAh, &send),
        (Verb::PostSend, &send),
        (Verb::PostRecv, &|| pair.a.receive(1, &[])),
        (Verb::PostSrqRecv, &|| shared.receive(1, &[])),
        (Verb::ModifyQp, &|| {
            pair.a.modify(QpChanges {
                qkey: Some(1),
                ..Default::default()
            })
        }),
        (Verb::AttachMcast, &|| {
            pair.a.attach(Some((broadcast_gid(0xffff), 0xc000)))
        }),
    ];
    for (verb, call) in calls {
        t.fault("elsewhere", verb.on(7).fail())?;
        t.fault("here", verb.on(0).fail_with(-EBUSY.to_errno()).once())?;
        t.expect_error(verb.name(), call(), EBUSY)?;
        call()?;
        t.expect_eq("hits", t.hits("here")?, 1)?;
        t.control(Control::ClearAll)?;
    }
    Ok(())
}

/// The chosen send fails with the chosen status, and its queue stops as after a real error.
fn send_error(t: &Test<'_>) -> Outcome {
    let pair = across(t, UD)?;
    let error = Packets::UD.from(PORT_A).send_error(General);
    t.fault("second", error.skip(1).once())?;
    for (id, status) in [(1, Success), (2, General), (3, Flushed)] {
        pair.send(pair.request(id)?, 8, status)?;
    }
    t.expect_eq("state", pair.a.state()?, QpState::SendQueueError)
}

/// The chosen receive fails with the chosen status, and the sender of a connection hears of it.
fn receive_error(t: &Test<'_>) -> Outcome {
    let pair = across(t, RC)?;
    let arrivals = Packets::ALL.to(PORT_B).qp(pair.b.number());
    t.fault("bad", arrivals.receive_error(LocalAccess))?;
    pair.receive(1, 0..8)?;
    pair.send(pair.request(1)?, 8, RemoteOperation)?;
    pair.expect_next(&pair.b, 1, LocalAccess).map(drop)
}

/// A connection sends a dropped message again, and it arrives once.
fn connected_drop(t: &Test<'_>) -> Outcome {
    let pair = across(t, RC)?;
    t.fault("lossy", Packets::RC.drop().count(2))?;
    (1..=2).try_for_each(|id| pair.receive(id, 0..8))?;
    pair.send(pair.request(1)?, 8, Success)?;
    t.expect_eq("hits", t.hits("lossy")?, 2)?;
    pair.expect_next(&pair.b, 1, Success)?;
    pair.expect_nothing_arrived()
}

/// A held message keeps those behind it waiting, and all arrive in order when it is released.
fn connected_hold(t: &Test<'_>) -> Outcome {
    let pair = across(t, RC)?;
    t.fault("gate", Packets::RC.hold().once())?;
    for id in [1, 2] {
        pair.receive(id, 0..8)?;
        pair.post(pair.request(id)?, id as usize)?;
    }
    t.wait_for_hits("gate", 1)?;
    pair.expect_nothing_arrived()?;
    t.control(Control::Release("gate"))?;
    [1, 2].into_iter().try_for_each(|id| {
        t.expect_eq(
            "length",
            pair.expect_next(&pair.b, id, Success)?.len,
            id as u32,
        )
    })
}
