// SPDX-License-Identifier: GPL-2.0-only

//! What the core offers to the kernel's clients alone, on a connection that rdma_cm has made.

use crate::cm;
use crate::kunit_helpers::pair::{pattern, RC};
use crate::kunit_helpers::{Outcome, Test};
use crate::rdma::verbs::{CountingQp, Direction, Endpoint, MrPool, SharedCq};
use crate::rdma_operations::{Exposed, LANDING, REGION};
use crate::wire::verbs::access;
use crate::wire::verbs::Operation::{Invalidate, Read, SendAndInvalidate, Write};
use crate::wire::verbs::Status::Success;
use core::ops::Range;
use kernel::prelude::*;

crate::tests! {
    "verbs.clients" { devices: ["rxe", "siw", "sim"], manual_modules: ["ib_ipoib"] }
    rw {}
    mr_pool {}
    cq_pool {}
    drain {}
    fast_registration { log_sets: ["rxe_failed_send"], logs: ["siw: got TERMINATE. layer 0, type 1, code 0"] }
    refused_requests { log_sets: ["rxe_too_many_sges"] }
}

/// rdma_rw moves one buffer, as many as a request holds, and more than that, from any offset on.
///
/// On iWARP it reads through MRs of its own, so the buffers follow each other as pages would.
fn rw(t: &Test<'_>) -> Outcome {
    const LEN: usize = 7000;
    let ends = Exposed::by_cm(t)?;
    let (a, b) = (&ends.pair.a, &ends.pair.b);
    for (count, skipped) in [(1, 0), (1, 9), (2, 0), (7, 0), (7, 9), (7, 2500)] {
        let cut = |start: usize| -> Result<KVec<Range<usize>>> {
            let mut pieces = KVec::new();
            for first in (start..start + LEN).step_by(LEN / count) {
                pieces.push(first..first + LEN / count, GFP_KERNEL)?;
            }
            Ok(pieces)
        };
        let len = LEN - skipped;
        b.fill(0..REGION, |_| 0)?;
        let written = a.transfer(
            Direction::Write,
            &cut(0)?,
            skipped,
            ends.remote.at(5),
            t.timeout_ms,
        )?;
        t.expect_eq("status of a write", written, Some(Success))?;
        ends.await_placement()?;
        ends.pair.expect_bytes(5..5 + len, skipped)?;

        b.fill(0..REGION, pattern)?;
        a.fill(LANDING..LANDING + LEN + 1, |_| 0)?;
        let read = a.transfer(
            Direction::Read,
            &cut(LANDING)?,
            skipped,
            ends.remote.at(3),
            t.timeout_ms,
        )?;
        t.expect_eq("status of a read", read, Some(Success))?;
        ends.expect_landed(LANDING + skipped, 3, len)?;
    }
    Ok(())
}

/// A pool lends each of its MRs to one user at a time.
fn mr_pool(t: &Test<'_>) -> Outcome {
    let endpoint = Endpoint::new(&t.port, RC)?;
    let pool = MrPool::new(&endpoint, 2, 4)?;
    let first = t.expect_some("a first MR", pool.take())?;
    let second = t.expect_some("a second MR", pool.take())?;
    t.expect_eq(
        "whether two MRs have one key",
        first.key() == second.key(),
        false,
    )?;
    t.expect_eq("a third MR", pool.take().map(|mr| mr.key()), None)?;
    let key = first.key();
    drop(first);
    t.expect_eq(
        "the MR that came back",
        pool.take().map(|mr| mr.key()),
        Some(key),
    )
}

/// Claims share a CQ for as long as it has room, and room that is given back is used again.
fn cq_pool(t: &Test<'_>) -> Outcome {
    let endpoint = Endpoint::new(&t.port, RC)?;
    let first = SharedCq::new(&endpoint, 16)?;
    let rest = SharedCq::new(&endpoint, first.capacity() - 16)?;
    t.expect_eq(
        "whether a claim that fits shares the CQ",
        rest.shares_with(&first),
        true,
    )?;
    let more = SharedCq::new(&endpoint, 1)?;
    t.expect_eq(
        "whether a claim past its end shares the CQ",
        more.shares_with(&first),
        false,
    )?;
    drop(rest);
    let whole = SharedCq::new(&endpoint, more.capacity() - 1)?;
    let again = SharedCq::new(&endpoint, 16)?;
    t.expect_eq(
        "whether freed room is used again",
        again.shares_with(&first) || whole.shares_with(&first),
        true,
    )
}

/// Draining returns only once each receive has been flushed, and can be done again.
fn drain(t: &Test<'_>) -> Outcome {
    let endpoint = Endpoint::new(&t.port, RC)?;
    let cq = SharedCq::new(&endpoint, 128)?;
    for receives in [0, 1, 100] {
        let qp = CountingQp::new(&cq, receives)?;
        t.expect_eq("flushed receives", [qp.drain(), qp.drain()], [receives; 2])?;
    }
    Ok(())
}

/// An MR serves again after its owner or the peer has invalidated it. An invalid one refuses a read.
fn fast_registration(t: &Test<'_>) -> Outcome {
    let mut ends = Exposed::by_cm(t)?;
    for by_peer in [true, false, true] {
        let (pair, key) = (&ends.pair, ends.remote.key);
        pair.b.fill(0..REGION, |_| 0)?;
        ends.perform(Write(ends.remote), 0..2000)?;
        pair.expect_bytes(0..2000, 0)?;
        if by_peer {
            pair.receive(2, LANDING..LANDING + 8)?;
            ends.perform(SendAndInvalidate(key), 0..8)?;
        } else {
            pair.b.perform(Invalidate(key), pair.request(2)?, &[])?;
        }
        let invalidated = pair.expect_next(&pair.b, 2, Success)?.invalidated;
        t.expect_eq(
            "the key that a message has invalidated",
            invalidated,
            by_peer.then_some(key),
        )?;
        let remote = pair
            .b
            .register_again(pair.request(3)?, access::WRITE | access::READ)?;
        pair.expect_next(&pair.b, 3, Success)?;
        ends.remote = remote;
    }
    let pair = &ends.pair;
    pair.b
        .perform(Invalidate(ends.remote.key), pair.request(2)?, &[])?;
    pair.expect_next(&pair.b, 2, Success)?;
    pair.a.perform(
        Read(ends.remote),
        pair.request(4)?,
        core::slice::from_ref(&(LANDING..LANDING + 8)),
    )?;
    pair.expect_failure(&pair.a, 4).map(drop)
}

/// A request with more SGEs than the device has is refused at once, and the connection goes on.
fn refused_requests(t: &Test<'_>) -> Outcome {
    let pair = cm::connect(t)?;
    let pieces: [Range<usize>; 33] = core::array::from_fn(|index| index..index + 1);
    t.expect_eq(
        "whether a send is refused",
        pair.a.send(pair.request(1)?, &pieces).is_err(),
        true,
    )?;
    pair.carry(2, 3000).map(drop)
}
