// SPDX-License-Identifier: GPL-2.0-only

//! Reliable connections.

use crate::adapters::{across, with_rnr_retries};
use crate::kunit_helpers::pair::{to_state, RC};
use crate::kunit_helpers::{Outcome, Test};
use crate::rdma::verbs::EndpointConfig;
use crate::wire::control::{Control, Packets, PORT_B};
use crate::wire::verbs::Status::{
    Flushed, LocalLength, RemoteInvalidRequest, RetryExceeded, RnrRetryExceeded, Success,
};
use crate::wire::verbs::{Event, QpState, SendRequest};

crate::tests! {
    "sim.rc" { devices: ["sim"] }
    lengths {}
    stream {}
    overrun {}
    late_buffer {}
    no_buffer {}
    unreachable {}
    shared_queue {}
}

/// Messages of none to several packets arrive whole, through the wrap of the PSN. Only signalled
/// sends complete.
fn lengths(t: &Test<'_>) -> Outcome {
    let pair = across(t, RC)?;
    for (id, len) in (0..).zip([0, 1, 1024, 1025, 5000]) {
        let signalled = len == 5000;
        let immediate = (id & 1 != 0).then(|| t.random());
        pair.receive(id, 0..8192)?;
        pair.post(
            SendRequest {
                signalled,
                immediate,
                ..pair.request(id)?
            },
            len,
        )?;
        let arrival = pair.expect_next(&pair.b, id, Success)?;
        t.expect_eq(
            "length and immediate data",
            (arrival.len as usize, arrival.immediate),
            (len, immediate),
        )?;
        pair.expect_bytes(0..len, 0)?;
    }
    pair.expect_next(&pair.a, 4, Success).map(drop)
}

/// 256 messages go through queues of eight, each with its own bytes.
fn stream(t: &Test<'_>) -> Outcome {
    let pair = with_rnr_retries(t, RC, 7)?;
    for id in 0..256 {
        let first = t.random() as usize % 4096;
        pair.receive(id, 0..1500)?;
        pair.a.send(
            pair.request(id)?,
            core::slice::from_ref(&(first..first + 1500)),
        )?;
        pair.expect_next(&pair.a, id, Success)?;
        pair.expect_next(&pair.b, id, Success)?;
        pair.expect_bytes(0..1500, first)?;
    }
    Ok(())
}

/// A message past its buffer fails at both ends, writes nothing, and flushes what follows.
fn overrun(t: &Test<'_>) -> Outcome {
    let pair = across(t, RC)?;
    pair.receive(1, 0..100)?;
    pair.receive(2, 0..200)?;
    pair.post(pair.request(1)?, 101)?;
    pair.post(pair.request(2)?, 1)?;
    for (endpoint, status) in [(&pair.a, RemoteInvalidRequest), (&pair.b, LocalLength)] {
        pair.expect_next(endpoint, 1, status)?;
        pair.expect_next(endpoint, 2, Flushed)?;
        t.expect_eq("state", endpoint.state()?, QpState::Error)?;
    }
    pair.expect_bytes(0..0, 0)
}

/// A message with retries left waits for a receiver that has no buffer yet.
fn late_buffer(t: &Test<'_>) -> Outcome {
    let pair = with_rnr_retries(t, RC, 7)?;
    t.fault("first", Packets::RC.watch())?;
    pair.post(pair.request(1)?, 8)?;
    t.wait_for_hits("first", 1)?;
    pair.receive(1, 0..8)?;
    pair.expect_next(&pair.b, 1, Success)?;
    pair.expect_next(&pair.a, 1, Success).map(drop)
}

/// A receiver that stays without a buffer fails the send, and is unharmed itself.
fn no_buffer(t: &Test<'_>) -> Outcome {
    let pair = across(t, RC)?;
    pair.send(pair.request(1)?, 8, RnrRetryExceeded)?;
    t.expect_eq(
        "states",
        (pair.a.state()?, pair.b.state()?),
        (QpState::Error, QpState::ReadyToSend),
    )
}

/// A send to a dead link is tried once more for each retry, and then fails.
fn unreachable(t: &Test<'_>) -> Outcome {
    let pair = across(t, RC)?;
    pair.receive(1, 0..8)?;
    t.fault("tries", Packets::RC.watch())?;
    t.control(Control::LinkDown(PORT_B))?;
    pair.send(pair.request(1)?, 8, RetryExceeded)?;
    t.expect_eq("attempts", t.hits("tries")?, 3)?;
    pair.expect_nothing_arrived()
}

/// An SRQ tells when it runs low. A QP on it that fails says so, and flushes none of its buffers.
fn shared_queue(t: &Test<'_>) -> Outcome {
    let pair = across(t, EndpointConfig { shared: true, ..RC })?;
    (1..=3).try_for_each(|id| pair.receive(id, 0..8))?;
    pair.b.set_srq_limit(2)?;
    for id in [1, 2] {
        t.expect_eq("early limit event", pair.b.saw(Event::SrqLimit, 0), false)?;
        pair.send(pair.request(id)?, 8, Success)?;
        pair.expect_next(&pair.b, id, Success)?;
    }
    t.expect_eq(
        "limit event",
        pair.b.saw(Event::SrqLimit, t.timeout_ms),
        true,
    )?;
    pair.b.modify(to_state(QpState::Error))?;
    t.expect_eq(
        "last WQE event",
        pair.b.saw(Event::LastWqe, t.timeout_ms),
        true,
    )?;
    pair.expect_nothing_arrived()
}
