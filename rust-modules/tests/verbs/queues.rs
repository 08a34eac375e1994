// SPDX-License-Identifier: GPL-2.0-only

//! Work queues and completion queues.

use crate::kunit_helpers::pair::{start_ud, to_state, Pair, Tuning, RC, UD};
use crate::kunit_helpers::{Outcome, Test};
use crate::rdma::verbs::{Endpoint, EndpointConfig};
use crate::wire::verbs::Status::Success;
use crate::wire::verbs::{Event, QpState, QueueSize, SendRequest};
use kernel::prelude::*;

crate::tests! {
    "verbs.queues" { devices: ["rxe", "sim"] }
    unsignalled {}
    scatter_gather {}
    path_mtus {}
    full {
        log_sets: ["rxe_too_many_sges"],
        logs: ["rxe0: qp#* post_one_send: send queue full", "post_one_send: * callbacks suppressed"],
    }
    lists { guards: "RDMA/rxe: Allow good work requests to be executed", log_sets: ["rxe_too_many_sges"] }
    solicited {}
    cq_overrun {
        logs: [
            "ibdevsim: ibdevsim0: a CQ has overrun",
            "rxe0: cq#* rxe_cq_post: queue full",
            "rxe_cq_post: * callbacks suppressed",
        ],
    }
}

/// Unsignalled sends arrive, complete unseen, and give their room back when a later one completes.
fn unsignalled(t: &Test<'_>) -> Outcome {
    for config in [RC, UD] {
        let pair = Pair::new(t, config)?;
        for id in 0..40 {
            pair.receive(id, 0..100)?;
            pair.post(
                SendRequest {
                    signalled: id & 3 == 3,
                    ..pair.request(id)?
                },
                8,
            )?;
            pair.expect_next(&pair.b, id, Success)?;
            if id & 3 == 3 {
                pair.expect_next(&pair.a, id, Success)?;
            }
        }
        t.expect_eq("completion of an unsignalled send", pair.a.poll(), None)?;
    }
    Ok(())
}

/// A message is gathered and scattered in order, wherever its pieces and its packets end.
fn scatter_gather(t: &Test<'_>) -> Outcome {
    let pair = Pair::new(t, RC)?;
    for (first, second) in [(1, 1), (1023, 1025), (1024, 2048), (0, 3000), (2999, 3000)] {
        pair.b.fill(0..12288, |_| 0)?;
        pair.b
            .receive(1, &[0..second - first, 4096..4096 + first, 8192..12288])?;
        pair.a
            .send(pair.request(1)?, &[0..first, first..second, second..3000])?;
        pair.expect_next(&pair.a, 1, Success)?;
        t.expect_eq(
            "length of a message",
            pair.expect_next(&pair.b, 1, Success)?.len,
            3000,
        )?;
        pair.expect_bytes(0..second - first, 0)?;
        pair.expect_bytes(4096..4096 + first, second - first)?;
        pair.expect_bytes(8192..8192 + 3000 - second, second)?;
    }
    Ok(())
}

/// At each path MTU, messages around one and two packets arrive whole, with each length of padding.
fn path_mtus(t: &Test<'_>) -> Outcome {
    for path_mtu in 1..=3 {
        let pair = Pair::tuned(
            t,
            RC,
            Tuning {
                path_mtu,
                ..Tuning::DEFAULT
            },
        )?;
        let mtu = 128 << path_mtu;
        [
            0,
            1,
            2,
            3,
            mtu - 1,
            mtu,
            mtu + 1,
            2 * mtu,
            2 * mtu + 2,
            8192,
        ]
        .into_iter()
        .try_for_each(|len| pair.carry(1, len).map(drop))?;
    }
    Ok(())
}

/// A queue takes at least the requests that it was made for, refuses one too many, and loses none.
fn full(t: &Test<'_>) -> Outcome {
    let config = EndpointConfig {
        queue: QueueSize {
            requests: 7,
            sges: 2,
        },
        ..RC
    };
    let pair = Pair::tuned(
        t,
        config,
        Tuning {
            rnr_retries: 7,
            ..Tuning::DEFAULT
        },
    )?;
    t.expect_error(
        "a send of too many pieces",
        pair.a.send(pair.request(0)?, &[0..1, 1..2, 2..3]),
        EINVAL,
    )?;
    t.expect_error(
        "a receive of too many pieces",
        pair.b.receive(0, &[0..1, 1..2, 2..3]),
        EINVAL,
    )?;
    // A device may round the size up.
    let fill = |post: &dyn Fn(u64) -> Result| {
        let taken = (0..16).take_while(|&id| post(id).is_ok()).count() as u64;
        t.check(
            taken >= 7,
            format_args!("a queue is too small"),
            format_args!("expected room for 7 requests, got {}", taken as u32),
        )?;
        t.expect_error("a request past the queue's end", post(taken), ENOMEM)
            .map(|()| taken)
    };
    fill(&|id| pair.a.receive(id, &[]))?;
    for id in 0..fill(&|id| pair.post(pair.request(id)?, 8))? {
        pair.receive(id, 0..8)?;
        pair.expect_next(&pair.b, id, Success)?;
        pair.expect_next(&pair.a, id, Success)?;
    }
    Ok(())
}

/// A list of sends is posted up to its first bad request. Those before it are sent, and those after it are not.
fn lists(t: &Test<'_>) -> Outcome {
    let good: &[_] = &[0..4, 4..8];
    let bad: &[_] = &[0..1, 1..2, 2..3, 3..4];
    for before in 0..=3 {
        // On a QP that has just sent, the sender may still be running, and take the list unasked.
        let pair = Pair::new(t, RC)?;
        let mut list = [
            (pair.request(0)?, good),
            (pair.request(1)?, good),
            (pair.request(2)?, good),
        ];
        list.get_mut(before)
            .into_iter()
            .for_each(|(_, pieces)| *pieces = bad);
        (0..before as u64).try_for_each(|id| pair.receive(id, 0..8))?;
        t.expect_eq(
            "result of a list",
            pair.a.send_list(&list),
            if before == list.len() {
                Ok(())
            } else {
                Err(EINVAL)
            },
        )?;
        for id in 0..before as u64 {
            pair.expect_next(&pair.a, id, Success)?;
            pair.expect_next(&pair.b, id, Success)?;
        }
        pair.carry(9, 100)?;
    }
    Ok(())
}

/// A CQ calls back once for each arming, and if asked so, only for a solicited message.
fn solicited(t: &Test<'_>) -> Outcome {
    let pair = Pair::new(t, RC)?;
    let witness = Pair::new(t, RC)?;
    let callbacks_after = |solicited| -> Outcome<u32> {
        pair.receive(1, 0..2500)?;
        pair.send(
            SendRequest {
                solicited,
                ..pair.request(1)?
            },
            2500,
            Success,
        )?;
        // A callback may come a little after the acknowledgement.
        witness.carry(1, 8).map(|_| pair.b.callbacks())
    };
    t.expect_eq(
        "whether an empty CQ reports a missed entry",
        pair.b.arm(true),
        false,
    )?;
    t.expect_eq("callbacks for a plain message", callbacks_after(false)?, 0)?;
    t.expect_eq("callbacks for a solicited one", callbacks_after(true)?, 1)?;
    t.expect_eq("callbacks with no new arming", callbacks_after(true)?, 1)?;
    t.expect_eq(
        "whether a CQ with entries reports them",
        pair.b.arm(false),
        true,
    )?;
    t.expect_eq("callbacks when armed for any", callbacks_after(false)?, 2)?;
    // The wider arming wins, in either order.
    for (total, first) in [(3, true), (4, false)] {
        pair.b.arm(first);
        pair.b.arm(!first);
        t.expect_eq(
            "callbacks when armed for both",
            callbacks_after(false)?,
            total,
        )?;
    }
    Ok(())
}

/// More completions than a CQ holds raise its error event.
fn cq_overrun(t: &Test<'_>) -> Outcome {
    let qp = Endpoint::new(
        &t.port,
        EndpointConfig {
            completions: 3,
            ..UD
        },
    )?;
    start_ud(&qp, 0)?;
    (0..8).try_for_each(|id| qp.receive(id, &[]))?;
    qp.modify(to_state(QpState::Error))?;
    t.expect_eq(
        "whether the CQ's error event came",
        qp.saw(Event::CqError, t.timeout_ms),
        true,
    )
}
