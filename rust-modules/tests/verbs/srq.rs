// SPDX-License-Identifier: GPL-2.0-only

//! Shared receive queues, and the limits that an option bug once ran into.

use crate::kunit_helpers::pair::{connect, to_state, Pair, Tuning, RC, UD};
use crate::kunit_helpers::{Outcome, Test};
use crate::rdma::client::Device;
use crate::rdma::verbs::{Endpoint, EndpointConfig};
use crate::wire::control::{Control, Limits, View};
use crate::wire::verbs::Status::Success;
use crate::wire::verbs::{Event, QpKind, QpState, QueueSize, SendRequest};
use kernel::prelude::*;

crate::tests! {
    "verbs.srq" { devices: ["rxe", "sim"] }
    many_qps { seconds: 90 }
    datagrams {}
    limit_event {}
    last_wqe { guards: "RDMA/rxe: Send last wqe reached event on qp cleanup" }
    resize {
        devices: ["rxe"], guards: "RDMA/rxe: Fix resize_finish() in rxe_queue.c", seconds: 15,
        logs: ["rxe0: srq#* rxe_modify_srq: returned err = -22", "rxe_modify_srq: * callbacks suppressed"],
    }
    size_limits {
        devices: ["rxe"],
        logs: [
            "rxe0: rxe_create_qp: returned err = -22",
            "rxe_create_qp: * callbacks suppressed",
            "rxe0: rxe_create_srq: returned err = -22",
            "rxe_create_srq: * callbacks suppressed",
            "rxe0: rxe_create_cq: returned err = -22",
            "rxe_create_cq: * callbacks suppressed",
        ],
    }
    count_limits { devices: ["sim"] }
}

const SHARED: EndpointConfig = EndpointConfig { shared: true, ..RC };
const SMALLEST: QueueSize = QueueSize {
    requests: 1,
    sges: 1,
};

/// 512 QPs share one SRQ of eight entries, and each gets the message that was sent to it.
fn many_qps(t: &Test<'_>) -> Outcome {
    let first = Endpoint::new(&t.port, SHARED)?;
    let mut qps = KVec::new();
    for _ in 0..512 {
        qps.push(first.sibling(QpKind::Rc, SMALLEST, SMALLEST)?, GFP_KERNEL)?;
    }
    qps.chunks(2)
        .try_for_each(|ends| connect(&ends[0], &ends[1], Tuning::DEFAULT))?;
    let buffer = |id: u64| 1024 + 8 * id as usize..1024 + 8 * id as usize + 8;
    (0..8).try_for_each(|id| first.receive(id, &[buffer(id)]))?;
    for index in 0..qps.len() {
        let payload = (u64::from(t.random()) << 32 | index as u64).to_be_bytes();
        first.fill(0..8, |offset| payload[offset])?;
        qps[index].send(
            SendRequest {
                id: 99,
                signalled: true,
                ..Default::default()
            },
            core::slice::from_ref(&(0..8)),
        )?;
        for _ in 0..2 {
            let got = t.expect_some("a completion", first.wait(t.timeout_ms))?;
            let (id, owner) = if got.arrival.is_some() {
                (index as u64 & 7, index ^ 1)
            } else {
                (99, index)
            };
            t.expect_eq(
                "id, status and QP of a completion",
                (got.id, got.status, qps[owner].owns_last_completion()),
                (id, Success, true),
            )?;
        }
        t.expect_bytes(
            "a message",
            &first.read(buffer(index as u64 & 7))?,
            &payload,
        )?;
        first.receive(index as u64 & 7, &[buffer(index as u64 & 7)])?;
    }
    Ok(())
}

/// A UD QP takes its receives from an SRQ too.
fn datagrams(t: &Test<'_>) -> Outcome {
    let pair = Pair::new(t, EndpointConfig { shared: true, ..UD })?;
    (0..3).try_for_each(|id| pair.carry(id, 1000).map(drop))
}

/// The limit event comes when fewer receives than the limit are left, and not before.
fn limit_event(t: &Test<'_>) -> Outcome {
    let pair = Pair::new(t, SHARED)?;
    (0..4).try_for_each(|id| pair.receive(id, 0..8))?;
    pair.b.set_srq_limit(2)?;
    for id in 0..3 {
        t.expect_eq(
            "whether the limit event came early",
            pair.b.saw(Event::SrqLimit, 0),
            false,
        )?;
        pair.send(pair.request(id)?, 8, Success)?;
        pair.expect_next(&pair.b, id, Success)?;
    }
    t.expect_eq(
        "whether the limit event came",
        pair.b.saw(Event::SrqLimit, t.timeout_ms),
        true,
    )
}

/// A QP that enters the error state says that it has taken its last receive, and leaves the rest to the others.
fn last_wqe(t: &Test<'_>) -> Outcome {
    let pair = Pair::new(t, SHARED)?;
    let doomed = pair.b.sibling(QpKind::Rc, SMALLEST, SMALLEST)?;
    connect(
        &doomed,
        &pair.a.sibling(QpKind::Rc, SMALLEST, SMALLEST)?,
        Tuning::DEFAULT,
    )?;
    pair.receive(1, 0..8)?;
    doomed.modify(to_state(QpState::Error))?;
    t.expect_eq(
        "whether the last WQE event came",
        doomed.saw(Event::LastWqe, t.timeout_ms),
        true,
    )?;
    pair.send(pair.request(1)?, 8, Success)?;
    pair.expect_next(&pair.b, 1, Success).map(drop)
}

/// An SRQ keeps its receives, in order, when it grows or shrinks, wherever they lie in its ring.
fn resize(t: &Test<'_>) -> Outcome {
    let pair = Pair::new(t, SHARED)?;
    let mut next = 0;
    for (used, size) in [(0, 60), (62, 7), (6, 20)] {
        (0..used).try_for_each(|id| pair.carry(id, 8).map(drop))?;
        (next..next + 5).try_for_each(|id| pair.receive(id, 0..8))?;
        t.expect_error("shrinking below the contents", pair.b.resize_srq(2), EINVAL)?;
        pair.b.resize_srq(size)?;
        (next + 5..next + 7).try_for_each(|id| pair.receive(id, 0..8))?;
        for id in next..next + 7 {
            pair.send(pair.request(id)?, 8, Success)?;
            pair.expect_next(&pair.b, id, Success)?;
        }
        next += 7;
    }
    Ok(())
}

/// An object of the largest size that the device names can be made, and one past it is refused.
///
/// Queues of the most requests would not fit into a guest, so only their refusal is checked.
fn size_limits(t: &Test<'_>) -> Outcome {
    let most = t.port.limits();
    let plain = Endpoint::new(&t.port, RC)?;
    let sges = |sges| QueueSize { sges, ..SMALLEST };
    let requests = |requests| QueueSize {
        requests,
        ..SMALLEST
    };
    let qp = |sends, receives| plain.sibling(QpKind::Rc, sends, receives).map(drop);
    let new = |config| Endpoint::new(&t.port, config).map(drop);
    for (past, expected) in [(0, Ok(())), (1, Err(EINVAL))] {
        t.expect_eq(
            "result for send SGEs",
            qp(sges(most.send_sges + past), SMALLEST),
            expected,
        )?;
        t.expect_eq(
            "result for receive SGEs",
            qp(SMALLEST, sges(most.receive_sges + past)),
            expected,
        )?;
        t.expect_eq(
            "result for an SRQ's SGEs",
            new(EndpointConfig {
                queue: sges(most.srq_sges + past),
                ..SHARED
            }),
            expected,
        )?;
        t.expect_eq(
            "result for completions",
            new(EndpointConfig {
                completions: most.completions + past,
                ..RC
            }),
            expected,
        )?;
    }
    t.expect_error(
        "too many sends",
        qp(requests(most.requests + 1), SMALLEST),
        EINVAL,
    )?;
    t.expect_error(
        "too many receives",
        qp(SMALLEST, requests(most.requests + 1)),
        EINVAL,
    )?;
    t.expect_error(
        "too large an SRQ",
        new(EndpointConfig {
            queue: requests(most.srq_requests + 1),
            ..SHARED
        }),
        EINVAL,
    )?;
    t.expect_error(
        "an SRQ of no entries",
        new(EndpointConfig {
            queue: requests(0),
            ..SHARED
        }),
        EINVAL,
    )?;
    Pair::new(t, SHARED)?.carry(1, 8).map(drop)
}

/// As many objects of each kind as the device allows can be made. One more is refused, and leaves nothing behind.
fn count_limits(t: &Test<'_>) -> Outcome {
    // The MAD layer has one PD, one CQ and two QPs of each HCA.
    for (limits, kind, room) in [
        (Limits::DEFAULT.max_pd(4), "pds", 3),
        (Limits::DEFAULT.max_cq(4), "cqs", 3),
        (Limits::DEFAULT.max_qp(5), "qps", 3),
        (Limits::DEFAULT.max_srq(3), "srqs", 3),
    ] {
        t.control(Control::Add(1, limits))?;
        let port = Device::open("ibdevsim1")?.port(1)?;
        let mut made = KVec::new();
        let before = t.number(View::State, "adapter id=1", kind)?;
        for _ in 1..room {
            made.push(Endpoint::new(&port, SHARED)?, GFP_KERNEL)?;
        }
        let last = Endpoint::new(&port, SHARED)?;
        t.expect_error(
            "an object past the limit",
            Endpoint::new(&port, SHARED),
            ENOMEM,
        )?;
        drop(last);
        drop((Endpoint::new(&port, SHARED)?, made));
        t.expect_eq(
            "objects that are left",
            t.number(View::State, "adapter id=1", kind)?,
            before,
        )?;
        drop(port);
        t.control(Control::Remove(1))?;
    }
    Ok(())
}
