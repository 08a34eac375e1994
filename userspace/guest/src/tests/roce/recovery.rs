// SPDX-License-Identifier: GPL-2.0-only

//! What rxe's requester does about loss, NAKs and answers that make no sense.

use super::support::*;
use crate::sys::scheduler;

tests! {
    "roce.recovery" { devices: ["rxe"], sides: ["native"], log_sets: ["rxe_failed_send"] }
    go_back { log_sets: [] }
    lost_response { log_sets: [] }
    ack_for_atomic { log_sets: [] }
    ack_for_read { log_sets: [] }
    ack_during_retry { log_sets: [], idle: 2 }
    fatal_naks {}
    timeout { idle: 5 }
    not_ready { idle: 3 }
    post_while_not_ready { log_sets: [], idle: 1 }
    wrong_kind_of_response {}
}

/// After a NAK for a gap, rxe sends again from that PSN, in the middle of a message too.
fn go_back(wire: &Wire) -> Result<()> {
    let (qp, peer) = wire.connect(IB_UVERBS_QPT_RC)?;
    let data = [wire.fill(0..300), wire.fill(4000..4301)].concat();
    qp.post(SendWr::new(
        1,
        Operation::Write(THEIRS),
        &[wire.mr.sge(0..300), wire.mr.sge(4000..4301)],
    ))?;
    qp.post(SendWr::new(
        2,
        Operation::Write(THEIRS),
        &[wire.mr.sge(0..4)],
    ))?;
    let packets = [
        packet(WRITE_FIRST, 0).rdma(THEIRS, 601).data(&data[..256]),
        packet(WRITE_MIDDLE, 1).data(&data[256..512]),
        packet(WRITE_LAST, 2).data(&data[512..]),
        packet(WRITE_ONLY, 3).rdma(THEIRS, 4).data(&data[..4]),
    ];
    let expect_from = |first: usize| {
        for packet in packets[first..].iter() {
            peer.expect(packet.clone())?;
        }
        anyhow::Ok(())
    };
    expect_from(0)?;
    peer.send(nak(syndrome::SEQUENCE, 2, 0))?;
    expect_from(2)?;
    peer.send(ack(3, 2))?;
    for id in 1..=2 {
        wire.cq.expect(id, Status::Success)?;
    }
    Ok(())
}

/// An ACK that overtakes the end of a READ's response makes rxe ask for the rest.
fn lost_response(wire: &Wire) -> Result<()> {
    let (qp, peer) = wire.connect(IB_UVERBS_QPT_RC)?;
    let data = random(601);
    qp.post(SendWr::new(
        1,
        Operation::Read(THEIRS),
        &[wire.mr.sge(0..601)],
    ))?;
    qp.post(SendWr::new(2, Operation::Send, &[]))?;
    peer.expect(packet(READ, 0).rdma(THEIRS, 601))?;
    peer.expect(packet(SEND_ONLY, 3))?;
    peer.send(packet(RESPONSE_FIRST, 0).acking(0).data(&data[..256]))?;
    peer.send(ack(3, 2))?;
    peer.expect(packet(READ, 1).rdma(
        Remote {
            address: THEIRS.address + 256,
            ..THEIRS
        },
        345,
    ))?;
    peer.expect(packet(SEND_ONLY, 3))?;
    peer.send(packet(RESPONSE_FIRST, 1).acking(0).data(&data[256..512]))?;
    peer.send(packet(RESPONSE_LAST, 2).acking(1).data(&data[512..]))?;
    wire.cq.expect_done(1, IB_WC_RDMA_READ, 601)?;
    wire.expect_memory(0, &data)
}

/// A plain ACK does not stand in for the response to an atomic.
fn ack_for_atomic(wire: &Wire) -> Result<()> {
    let request = packet(FETCH_ADD, 0).atomic(THEIRS, 1, 0);
    ack_before_response(
        wire,
        Operation::FetchAdd(THEIRS, 1),
        request,
        ATOMIC_ACKNOWLEDGE,
    )
}

/// A plain ACK does not stand in for the response to a READ.
fn ack_for_read(wire: &Wire) -> Result<()> {
    let request = packet(READ, 0).rdma(THEIRS, 8);
    ack_before_response(wire, Operation::Read(THEIRS), request, RESPONSE_ONLY)
}

fn ack_before_response(
    wire: &Wire,
    operation: Operation,
    request: Packet,
    response: u8,
) -> Result<()> {
    const DATA: [u8; 8] = [1, 2, 3, 4, 4, 3, 2, 1];
    let (qp, peer) = wire.connect(IB_UVERBS_QPT_RC)?;
    wire.fill(0..8);
    qp.post(SendWr::new(1, operation, &[wire.mr.sge(0..8)]))?;
    peer.expect(request)?;
    // A responder sends this whenever an earlier SEND or WRITE comes twice.
    peer.send(ack(0, 1))?;
    wire.cq.expect_no_more()?;
    peer.send(packet(response, 0).acking(1).data(&DATA))?;
    wire.cq.expect(1, Status::Success)?;
    wire.expect_memory(0, &DATA)
}

/// A message keeps its PSNs if its ACK comes while it is being sent again.
fn ack_during_retry(wire: &Wire) -> Result<()> {
    let (qp, peer) = wire.connect_with(ib_uverbs_modify_qp {
        timeout: 18,
        retry_cnt: 7,
        ..Wire::SETTINGS
    })?;
    let data = wire.fill(0..300);
    let write = Operation::Write(THEIRS);
    qp.post(SendWr::new(1, write, &[wire.mr.sge(0..300)]))?;
    qp.post(SendWr::new(2, Operation::Send, &[]))?;
    let sent = [
        peer.expect(packet(WRITE_FIRST, 0).rdma(THEIRS, 300).data(&data[..256]))?,
        peer.expect(packet(WRITE_LAST, 1).data(&data[256..]))?,
        peer.expect(packet(SEND_ONLY, 2))?,
    ]
    .map(|datagram| datagram.transport);
    // rxe then takes the ACK between the first two packets of its retry.
    scheduler::ahead_of_workers(|| {
        peer.send(nak(syndrome::SEQUENCE, 0, 0))?;
        peer.send(ack(1, 1))
    })?;
    // It may accept that ACK or ignore it. Either way, the fourth packet is from a further retry.
    for nth in 1.. {
        let got = peer.receive()?.transport;
        expect_that("a copy of an earlier packet", sent.contains(&got), got[0])?;
        // rxe may ignore an ACK for what that retry has yet to send.
        if nth >= 4 && got == sent[2] {
            break;
        }
    }
    peer.send(ack(2, 2))?;
    for id in 1..=2 {
        wire.cq.expect(id, Status::Success)?;
    }
    Ok(())
}

/// A fatal NAK gives its request a status, even an unsignalled one, and flushes the rest.
fn fatal_naks(wire: &Wire) -> Result<()> {
    for (syndrome, status) in [
        (syndrome::INVALID_REQUEST, Status::RemoteInvalidRequest),
        (syndrome::ACCESS, Status::RemoteAccess),
        (syndrome::OPERATION, Status::RemoteOperation),
    ] {
        let (qp, peer) = wire.connect(IB_UVERBS_QPT_RC)?;
        let send = |id| SendWr::new(id, Operation::Send, &[]);
        for work in [send(0), send(1).unsignalled(), send(2)] {
            qp.post(work)?;
        }
        for n in 0..3 {
            peer.expect(packet(SEND_ONLY, n))?;
        }
        peer.send(nak(syndrome, 1, 1))?;
        for (id, status) in [(0, Status::Success), (1, status), (2, Status::Flushed)] {
            wire.cq.expect(id, status)?;
        }
        qp.expect_state(IB_QPS_ERR)?;
    }
    Ok(())
}

/// An unanswered request is sent again after each timeout, as often as the QP says, and then fails.
fn timeout(wire: &Wire) -> Result<()> {
    let (qp, peer) = wire.connect_with(ib_uverbs_modify_qp {
        timeout: 18,
        retry_cnt: 2,
        ..Wire::SETTINGS
    })?;
    qp.post(SendWr::new(1, Operation::Send, &[]))?;
    for _ in 0..2 {
        peer.expect(packet(SEND_ONLY, 0))?;
        wait::expect_timer("retry", 1074..=1074, |time| peer.hears_within(time))?;
    }
    peer.expect(packet(SEND_ONLY, 0))?;
    wire.cq.expect(1, Status::RetryExceeded)?;
    peer.expect_silence()
}

/// After an RNR NAK rxe waits as long as that says, until its retries are used up.
fn not_ready(wire: &Wire) -> Result<()> {
    let (qp, peer) = wire.connect_with(ib_uverbs_modify_qp {
        rnr_retry: 2,
        ..Wire::SETTINGS
    })?;
    qp.post(SendWr::new(1, Operation::Send, &[]))?;
    for (timer, ms) in [(0, 655), (29, 245)] {
        peer.expect(packet(SEND_ONLY, 0))?;
        peer.send(nak(syndrome::RNR | timer, 0, 0))?;
        wait::expect_timer("retry", ms..=ms, |time| peer.hears_within(time))?;
    }
    peer.expect(packet(SEND_ONLY, 0))?;
    peer.send(nak(syndrome::RNR, 0, 0))?;
    wire.cq.expect(1, Status::RnrRetryExceeded)?;
    Ok(())
}

/// A request that is posted during the wait after an RNR NAK does not cut that wait short.
fn post_while_not_ready(wire: &Wire) -> Result<()> {
    let (qp, peer) = wire.connect_with(ib_uverbs_modify_qp {
        rnr_retry: 1,
        ..Wire::SETTINGS
    })?;
    qp.post(SendWr::new(1, Operation::Send, &[]))?;
    peer.expect(packet(SEND_ONLY, 0))?;
    // The timer 0 stands for 655 ms.
    peer.send(nak(syndrome::RNR, 0, 0))?;
    peer.expect_silence()?;
    qp.post(SendWr::new(2, Operation::Send, &[]))?;
    wait::until_idle()?;
    // The new request may go out at once.
    if peer.hears_within(std::time::Duration::ZERO)? {
        peer.expect(packet(SEND_ONLY, 1))?;
    }
    peer.expect_silence()?;
    peer.expect(packet(SEND_ONLY, 0))?;
    Ok(())
}

/// A SEND that is answered as if it were an atomic fails with a bad response.
fn wrong_kind_of_response(wire: &Wire) -> Result<()> {
    let (qp, peer) = wire.connect(IB_UVERBS_QPT_RC)?;
    qp.post(SendWr::new(1, Operation::Send, &[]))?;
    peer.expect(packet(SEND_ONLY, 0))?;
    peer.send(packet(ATOMIC_ACKNOWLEDGE, 0).acking(1).data(&[0; 8]))?;
    wire.cq.expect(1, Status::BadResponse)?;
    Ok(())
}
