// SPDX-License-Identifier: GPL-2.0-only

//! What rxe's requester does about loss, NAKs and answers that make no sense.

use super::support::*;

tests! {
    "roce.recovery" { devices: ["rxe"], sides: ["native"], log_sets: ["rxe_failed_send"] }
    go_back { log_sets: [] }
    lost_response { log_sets: [] }
    fatal_naks {}
    timeout { idle: 5 }
    not_ready { idle: 3 }
    wrong_kind_of_response {}
}

/// After a NAK for a gap, rxe sends again from that PSN, in the middle of a message too.
fn go_back(wire: &Wire) -> Result<()> {
    let (qp, peer) = wire.connect(RC)?;
    let data = [wire.fill(0..300), wire.fill(4000..4301)].concat();
    qp.post(Work::new(
        1,
        Operation::Write(THEIRS),
        &[wire.region.sge(0..300), wire.region.sge(4000..4301)],
    ))?;
    qp.post(Work::new(
        2,
        Operation::Write(THEIRS),
        &[wire.region.sge(0..4)],
    ))?;
    let packets = [
        packet(WRITE_FIRST, 0).rdma(THEIRS, 601).data(&data[..256]),
        packet(WRITE_MIDDLE, 1).data(&data[256..512]),
        packet(WRITE_LAST, 2).data(&data[512..]),
        packet(WRITE_ONLY, 3).rdma(THEIRS, 4).data(&data[..4]),
    ];
    let expect_from = |first: usize| {
        packets[first..]
            .iter()
            .try_for_each(|packet| peer.expect(packet.clone()).map(drop))
    };
    expect_from(0)?;
    peer.send(nak(syndrome::SEQUENCE, 2, 0))?;
    expect_from(2)?;
    peer.send(ack(3, 2))?;
    (1..=2).try_for_each(|id| wire.cq.expect(id, Status::Success).map(drop))
}

/// An ACK that overtakes the end of a READ's response makes rxe ask for the rest.
fn lost_response(wire: &Wire) -> Result<()> {
    let (qp, peer) = wire.connect(RC)?;
    let data = random(601);
    qp.post(Work::new(
        1,
        Operation::Read(THEIRS),
        &[wire.region.sge(0..601)],
    ))?;
    qp.post(Work::new(2, Operation::Send, &[]))?;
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
    wire.cq.expect_done(1, completed::READ, 601)?;
    wire.expect_memory(0, &data)
}

/// A fatal NAK gives its request a status, even an unsignalled one, and flushes the rest.
fn fatal_naks(wire: &Wire) -> Result<()> {
    for (syndrome, status) in [
        (syndrome::INVALID_REQUEST, Status::RemoteInvalidRequest),
        (syndrome::ACCESS, Status::RemoteAccess),
        (syndrome::OPERATION, Status::RemoteOperation),
    ] {
        let (qp, peer) = wire.connect(RC)?;
        let send = |id| Work::new(id, Operation::Send, &[]);
        [send(0), send(1).unsignalled(), send(2)]
            .into_iter()
            .try_for_each(|work| qp.post(work))?;
        (0..3).try_for_each(|n| peer.expect(packet(SEND_ONLY, n)).map(drop))?;
        peer.send(nak(syndrome, 1, 1))?;
        for (id, status) in [(0, Status::Success), (1, status), (2, Status::Flushed)] {
            wire.cq.expect(id, status)?;
        }
        qp.expect_state(state::ERROR)?;
    }
    Ok(())
}

/// An unanswered request is sent again after each timeout, as often as the QP says, and then fails.
fn timeout(wire: &Wire) -> Result<()> {
    let (qp, peer) = wire.connect_with(Settings {
        timeout: 18,
        retries: 2,
        ..Wire::SETTINGS
    })?;
    qp.post(Work::new(1, Operation::Send, &[]))?;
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
    let (qp, peer) = wire.connect_with(Settings {
        rnr_retries: 2,
        ..Wire::SETTINGS
    })?;
    qp.post(Work::new(1, Operation::Send, &[]))?;
    for (timer, ms) in [(0, 655), (29, 245)] {
        peer.expect(packet(SEND_ONLY, 0))?;
        peer.send(nak(syndrome::RNR | timer, 0, 0))?;
        wait::expect_timer("retry", ms..=ms, |time| peer.hears_within(time))?;
    }
    peer.expect(packet(SEND_ONLY, 0))?;
    peer.send(nak(syndrome::RNR, 0, 0))?;
    wire.cq.expect(1, Status::RnrRetryExceeded).map(drop)
}

/// A SEND that is answered as if it were an atomic fails with a bad response.
fn wrong_kind_of_response(wire: &Wire) -> Result<()> {
    let (qp, peer) = wire.connect(RC)?;
    qp.post(Work::new(1, Operation::Send, &[]))?;
    peer.expect(packet(SEND_ONLY, 0))?;
    peer.send(packet(ATOMIC_ACKNOWLEDGE, 0).acking(1).data(&[0; 8]))?;
    wire.cq.expect(1, Status::BadResponse).map(drop)
}
