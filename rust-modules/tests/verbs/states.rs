// SPDX-License-Identifier: GPL-2.0-only

//! The states of a QP (InfiniBand Architecture, volume 1, section 10.3).

use crate::kunit_helpers::pair::{connect, rc_steps, to_state, Pair, Tuning, RC, UD};
use crate::kunit_helpers::{Outcome, Test};
use crate::rdma::verbs::Endpoint;
use crate::wire::verbs::QpState::{self, Error, Init, ReadyToReceive, ReadyToSend, Reset};
use crate::wire::verbs::Status::{Flushed, RetryExceeded};
use crate::wire::verbs::{QpChanges, SendRequest, Status};
use kernel::prelude::*;

crate::tests! {
    "verbs.states" { devices: ["rxe", "sim"] }
    transitions { log_sets: ["rxe_refused_modify_qp"] }
    required_attributes { log_sets: ["rxe_refused_modify_qp"] }
    early_posts {
        logs: ["rxe0: qp#* rxe_post_send: qp not ready to send", "rxe_post_send: * callbacks suppressed"],
    }
    flush {}
    posts_in_error {}
    reuse {}
    dead_peer { log_sets: ["rxe_failed_send"] }
    dead_peer_status { log_sets: ["rxe_failed_send"] }
}

/// Takes `qp` from any state to `state`.
fn enter(qp: &Endpoint, state: QpState) -> Result {
    qp.modify(to_state(Reset))?;
    let steps = rc_steps(qp, Tuning::DEFAULT)?;
    steps
        .into_iter()
        .take(state as usize)
        .try_for_each(|step| qp.modify(step))?;
    if state == Error {
        qp.modify(to_state(Error))?;
    }
    Ok(())
}

/// A QP goes up one state at a time, and down only to Reset or Error. A refused change changes nothing.
fn transitions(t: &Test<'_>) -> Outcome {
    let qp = Endpoint::new(&t.port, RC)?;
    let [init, receive, send] = rc_steps(&qp, Tuning::DEFAULT)?;
    for from in [Reset, Init, ReadyToReceive, ReadyToSend, Error] {
        for (to, change) in [
            (Reset, to_state(Reset)),
            (Init, init),
            (ReadyToReceive, receive),
            (ReadyToSend, send),
            (Error, to_state(Error)),
        ] {
            let (change, allowed) = match (from, to) {
                // HCAs differ.
                (Reset, Error) => continue,
                (ReadyToSend, ReadyToSend) => (to_state(to), true),
                _ => (
                    change,
                    matches!(to, Reset | Error)
                        || to as u32 == from as u32 + 1
                        || (from, to) == (Init, Init),
                ),
            };
            enter(&qp, from)?;
            let expected = if allowed {
                (Ok(()), to)
            } else {
                (Err(EINVAL), from)
            };
            t.expect_eq(
                "result of a change of state",
                (from, to, (qp.modify(change), qp.state()?)),
                (from, to, expected),
            )?;
        }
    }
    Ok(())
}

/// Each step is refused without any one of the attributes that it requires, or with one that it does not take.
fn required_attributes(t: &Test<'_>) -> Outcome {
    let qp = Endpoint::new(&t.port, RC)?;
    let steps = rc_steps(&qp, Tuning::DEFAULT)?;
    let spoilers: [fn(&mut QpChanges); 15] = [
        |c| c.port = None,
        |c| c.pkey_index = None,
        |c| c.access = None,
        |c| c.address = None,
        |c| c.path_mtu = None,
        |c| c.peer_qpn = None,
        |c| c.receive_psn = None,
        |c| c.reads_in = None,
        |c| c.rnr_timer = None,
        |c| c.send_psn = None,
        |c| c.timeout = None,
        |c| c.retries = None,
        |c| c.rnr_retries = None,
        |c| c.reads_out = None,
        |c| c.qkey = Some(1),
    ];
    for step in steps {
        for spoil in spoilers {
            let mut spoilt = step;
            spoil(&mut spoilt);
            if spoilt != step {
                t.expect_error("a step with wrong attributes", qp.modify(spoilt), EINVAL)?;
            }
        }
        qp.modify(step)?;
    }
    Ok(())
}

/// A receive can be posted from Init on, and a send only from RTS on.
fn early_posts(t: &Test<'_>) -> Outcome {
    let qp = Endpoint::new(&t.port, RC)?;
    for state in [Reset, Init, ReadyToReceive] {
        enter(&qp, state)?;
        t.expect_error(
            "a send before RTS",
            qp.send(SendRequest::default(), &[]),
            EINVAL,
        )?;
        t.expect_eq(
            "result of a receive",
            (state, qp.receive(1, &[]).is_ok()),
            (state, state != Reset),
        )?;
    }
    Ok(())
}

/// A QP that is put into Error flushes each waiting request once, in order, signalled or not.
fn flush(t: &Test<'_>) -> Outcome {
    let pair = Pair::tuned(
        t,
        RC,
        Tuning {
            rnr_retries: 7,
            ..Tuning::DEFAULT
        },
    )?;
    (0..6).try_for_each(|id| {
        pair.post(
            SendRequest {
                signalled: id & 1 == 0,
                ..pair.request(id)?
            },
            8,
        )
    })?;
    pair.a.modify(to_state(Error))?;
    pair.expect_flushed(&pair.a, 0..6)?;
    for config in [RC, UD] {
        let pair = Pair::new(t, config)?;
        (0..8).try_for_each(|id| pair.receive(id, 0..100))?;
        pair.b.modify(to_state(Error))?;
        pair.expect_flushed(&pair.b, 0..8)?;
    }
    Ok(())
}

/// A request that is posted long after a QP has entered Error is flushed too. Draining a QP relies on it.
fn posts_in_error(t: &Test<'_>) -> Outcome {
    for config in [RC, UD] {
        let pair = Pair::new(t, config)?;
        let witness = Pair::new(t, config)?;
        pair.a.modify(to_state(Error))?;
        for id in 0..3 {
            // Meanwhile the QP comes to rest.
            witness.carry(id, 8)?;
            pair.a.receive(id, &[])?;
            pair.expect_next(&pair.a, id, Flushed)?;
            pair.send(pair.request(id)?, 8, Flushed)?;
        }
        pair.expect_nothing_arrived()?;
    }
    Ok(())
}

/// QPs that are reset in the middle of their work forget it, and can be connected again.
fn reuse(t: &Test<'_>) -> Outcome {
    let pair = Pair::new(t, RC)?;
    for (first_psn, through_error) in [(5, false), (0x12_3456, true), (0, false)] {
        pair.carry(1, 2500)?;
        pair.receive(2, 0..8)?;
        if through_error {
            pair.b.modify(to_state(Error))?;
            pair.expect_flushed(&pair.b, 2..3)?;
        }
        [&pair.a, &pair.b]
            .into_iter()
            .try_for_each(|qp| qp.modify(to_state(Reset)))?;
        connect(
            &pair.a,
            &pair.b,
            Tuning {
                first_psn,
                ..Tuning::DEFAULT
            },
        )?;
    }
    pair.carry(3, 2500).map(drop)
}

fn send_to_dead_peer(t: &Test<'_>) -> Outcome<Status> {
    let pair = Pair::tuned(
        t,
        RC,
        Tuning {
            timeout: 10,
            retries: 2,
            ..Tuning::DEFAULT
        },
    )?;
    pair.b.modify(to_state(Reset))?;
    (1..4).try_for_each(|id| pair.post(pair.request(id)?, 8))?;
    let status = pair.expect_failure(&pair.a, 1)?;
    pair.expect_flushed(&pair.a, 2..4).map(|()| status)
}

/// A send that is never acknowledged fails, and those after it are flushed.
fn dead_peer(t: &Test<'_>) -> Outcome {
    send_to_dead_peer(t).map(drop)
}

/// A send that is never acknowledged completes as out of retries.
fn dead_peer_status(t: &Test<'_>) -> Outcome {
    t.expect_exactly(
        "status of a send to a dead peer",
        send_to_dead_peer(t)?,
        RetryExceeded,
    )
}
