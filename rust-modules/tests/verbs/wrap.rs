// SPDX-License-Identifier: GPL-2.0-only

//! Rings and sequence numbers that wrap, as they do after hours of MPI.

use crate::kunit_helpers::pair::{pattern, Pair, Tuning, RC, UD};
use crate::kunit_helpers::{Outcome, Test};
use crate::rdma::verbs::EndpointConfig;
use crate::rdma_operations::Exposed;
use crate::wire::verbs::Status::{self, LocalProtection, Success};
use crate::wire::verbs::{access, Operation};
use crate::wire::verbs::{QpKind, QueueSize};

crate::tests! {
    "verbs.wrap" { devices: ["rxe", "sim"] }
    connected_rings {}
    datagram_rings {}
    shared_ring {}
    psn {}
    psn_with_retries {}
    psn_with_rdma { devices: ["rxe"] }
    malformed_request { log_sets: ["rxe_failed_send"] }
    malformed_request_status { log_sets: ["rxe_failed_send"] }
}

/// Takes every ring round at least 20 times, in batches of random size with random payloads.
fn spin(t: &Test<'_>, config: EndpointConfig) -> Outcome {
    const SLOT: usize = 1100;
    let pair = Pair::new(
        t,
        EndpointConfig {
            queue: QueueSize {
                requests: 7,
                sges: 1,
            },
            completions: 7,
            ..config
        },
    )?;
    let start = if config.kind == QpKind::Ud { 40 } else { 0 };
    let mut next = 0;
    while next < 170 {
        let mut batch = [(0, 0); 7];
        let batch = &mut batch[..=t.random() as usize % 7];
        batch.fill_with(|| (t.random() as usize % 4096, t.random() as usize % 257));
        for (slot, &(first, len)) in batch.iter().enumerate() {
            pair.b
                .fill(slot * SLOT..slot * SLOT + start + len + 1, |_| 0)?;
            pair.receive(next + slot as u64, slot * SLOT..(slot + 1) * SLOT)?;
            pair.a.send(
                pair.request(next + slot as u64)?,
                core::slice::from_ref(&(first..first + len)),
            )?;
        }
        for (slot, &(first, len)) in batch.iter().enumerate() {
            pair.expect_next(&pair.a, next, Success)?;
            t.expect_eq(
                "length of a message",
                pair.expect_next(&pair.b, next, Success)?.len as usize,
                start + len,
            )?;
            pair.expect_bytes(slot * SLOT + start..slot * SLOT + start + len, first)?;
            next += 1;
        }
    }
    Ok(())
}

/// A connection's send, receive and completion rings wrap without losing or reordering a message.
fn connected_rings(t: &Test<'_>) -> Outcome {
    spin(t, RC)
}

/// The rings of UD QPs wrap without losing or reordering a message.
fn datagram_rings(t: &Test<'_>) -> Outcome {
    spin(t, UD)
}

/// An SRQ's ring wraps without losing or reordering a message.
fn shared_ring(t: &Test<'_>) -> Outcome {
    spin(t, EndpointConfig { shared: true, ..RC })
}

/// First PSNs that put the wrap before, inside and after a message of three packets. The last is
/// where a signed comparison of 24 bits turns.
const FIRST_PSNS: [u32; 5] = [0xff_fffc, 0xff_fffd, 0xff_fffe, 0xff_ffff, 0x7f_ffff];
const THREE_PACKETS: usize = 2500;

/// Messages arrive whole wherever in them the 24-bit PSN wraps.
fn psn(t: &Test<'_>) -> Outcome {
    for first_psn in FIRST_PSNS {
        let pair = Pair::tuned(
            t,
            RC,
            Tuning {
                first_psn,
                ..Tuning::DEFAULT
            },
        )?;
        (0..3).try_for_each(|id| pair.carry(id, THREE_PACKETS).map(drop))?;
    }
    Ok(())
}

/// Messages that are sent again across the PSN's wrap arrive whole, each once and in order.
fn psn_with_retries(t: &Test<'_>) -> Outcome {
    for first_psn in FIRST_PSNS {
        let pair = Pair::tuned(
            t,
            RC,
            Tuning {
                first_psn,
                rnr_retries: 7,
                ..Tuning::DEFAULT
            },
        )?;
        (0..3).try_for_each(|id| {
            pair.a.send(
                pair.request(id)?,
                core::slice::from_ref(&(id as usize..id as usize + THREE_PACKETS)),
            )
        })?;
        for id in 0..3 {
            // Each message has found no receive while the one before it arrived.
            pair.receive(id, 0..4096)?;
            pair.expect_next(&pair.b, id, Success)?;
            pair.expect_bytes(0..THREE_PACKETS, id as usize)?;
        }
        (0..3).try_for_each(|id| pair.expect_next(&pair.a, id, Success).map(drop))?;
    }
    Ok(())
}

/// An RDMA READ or WRITE moves all of its data wherever in it the PSN wraps.
fn psn_with_rdma(t: &Test<'_>) -> Outcome {
    for (first_psn, read_first) in FIRST_PSNS
        .into_iter()
        .flat_map(|psn| [(psn, true), (psn, false)])
    {
        let ends = Exposed::tuned(
            t,
            Tuning {
                first_psn,
                ..Exposed::TUNING
            },
            access::ALL,
        )?;
        if read_first {
            ends.pair.b.fill(0..THREE_PACKETS, pattern)?;
        } else {
            ends.perform(Operation::Write(ends.remote), 0..THREE_PACKETS)?;
        }
        (0..2).try_for_each(|_| ends.expect_read(0, THREE_PACKETS))?;
        ends.pair.carry(1, 8)?;
    }
    Ok(())
}

/// Sends a request with a key that no region has between good ones, and returns its status.
fn send_malformed(t: &Test<'_>) -> Outcome<Status> {
    let pair = Pair::new(t, RC)?;
    pair.carry(1, 8)?;
    (2..5).try_for_each(|id| pair.receive(id, 0..8))?;
    pair.a.lkey_error.set(0x10_0000);
    pair.post(pair.request(2)?, 8)?;
    pair.a.lkey_error.set(0);
    (3..5).try_for_each(|id| pair.post(pair.request(id)?, 8))?;
    let status = pair.expect_failure(&pair.a, 2)?;
    pair.expect_flushed(&pair.a, 3..5)?;
    pair.expect_nothing_arrived().map(|()| status)
}

/// A malformed request fails, those after it are flushed, and none of them is sent.
fn malformed_request(t: &Test<'_>) -> Outcome {
    send_malformed(t).map(drop)
}

/// A malformed request has its own status, so that its sender can tell it from the flushed ones.
fn malformed_request_status(t: &Test<'_>) -> Outcome {
    t.expect_exactly(
        "status of a send with a wrong key",
        send_malformed(t)?,
        LocalProtection,
    )
}
