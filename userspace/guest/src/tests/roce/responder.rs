// SPDX-License-Identifier: GPL-2.0-only

//! The peer makes requests on a reliable connection, and rxe answers. The MTU is 256 bytes.

use super::support::*;

tests! {
    "roce.responder" { devices: ["rxe"], sides: ["native"] }
    send_only {}
    send_in_segments {}
    write {}
    write_with_immediate {}
    empty_rdma {}
    read {}
    atomics {}
    atomic_write {}
    flush {}
    not_ready {}
    out_of_sequence {}
    duplicate_send_and_write {}
    duplicate_read {}
    duplicate_read_after_empty_write {}
    duplicate_atomic {}
}

/// A SEND of one packet arrives without its padding, and is acknowledged.
fn send_only(wire: &Wire) -> Result<()> {
    let (qp, peer) = wire.connect(IB_UVERBS_QPT_RC)?;
    for (n, len) in (0..).zip([0, 1, 2, 3, 4, 255, 256]) {
        let (at, data) = (n as usize * 512, random(len));
        qp.receive(n.into(), &[wire.mr.sge(at..at + 300)])?;
        peer.exchange(packet(SEND_ONLY, n).data(&data), ack(n, n + 1))?;
        expect_eq(
            "QP of the completion",
            wire.cq.expect_done(n.into(), IB_WC_RECV, len)?.qp_num,
            qp.qpn,
        )?;
        wire.expect_memory(at, &data)?;
    }
    peer.expect_silence()
}

/// A SEND of several packets is scattered over the receive's SGEs, and brings its immediate data.
fn send_in_segments(wire: &Wire) -> Result<()> {
    let (qp, peer) = wire.connect(IB_UVERBS_QPT_RC)?;
    let data = random(601);
    qp.receive(1, &[wire.mr.sge(0..100), wire.mr.sge(4000..4600)])?;
    peer.send(packet(SEND_FIRST, 0).data(&data[..256]))?;
    peer.exchange(packet(SEND_MIDDLE, 1).data(&data[256..512]), ack(1, 0))?;
    wire.cq.expect_no_more()?;
    peer.exchange(
        packet(SEND_LAST_IMMEDIATE, 2)
            .word(IMMEDIATE)
            .data(&data[512..]),
        ack(2, 1),
    )?;
    let got = wire.cq.expect_done(1, IB_WC_RECV, 601)?;
    expect_eq(
        "immediate data",
        (got.wc_flags & IB_WC_WITH_IMM != 0, got.ex),
        (true, IMMEDIATE.to_be_bytes()),
    )?;
    wire.expect_memory(0, &data[..100])?;
    wire.expect_memory(4000, &data[100..])
}

/// A WRITE lands at its address, across a page's end too, and completes nothing.
fn write(wire: &Wire) -> Result<()> {
    let (qp, peer) = wire.connect(IB_UVERBS_QPT_RC)?;
    let data = random(601);
    qp.receive(1, &[])?;
    peer.exchange(
        packet(WRITE_ONLY, 0)
            .rdma(wire.mr.at(3), 5)
            .data(&data[..5]),
        ack(0, 1),
    )?;
    wire.expect_memory(3, &data[..5])?;
    peer.send(
        packet(WRITE_FIRST, 1)
            .rdma(wire.mr.at(3801), 601)
            .data(&data[..256]),
    )?;
    peer.send(packet(WRITE_MIDDLE, 2).data(&data[256..512]))?;
    peer.exchange(packet(WRITE_LAST, 3).data(&data[512..]), ack(3, 2))?;
    wire.expect_memory(3801, &data)?;
    wire.cq.expect_no_more()
}

/// A WRITE with immediate data takes a receive, whose completion has the whole length.
fn write_with_immediate(wire: &Wire) -> Result<()> {
    let (qp, peer) = wire.connect(IB_UVERBS_QPT_RC)?;
    let data = random(300);
    for id in 1..=2 {
        qp.receive(id, &[])?;
    }
    peer.exchange(
        packet(WRITE_ONLY_IMMEDIATE, 0)
            .rdma(wire.mr.at(0), 9)
            .word(7)
            .data(&data[..9]),
        ack(0, 1),
    )?;
    peer.send(
        packet(WRITE_FIRST, 1)
            .rdma(wire.mr.at(0), 300)
            .data(&data[..256]),
    )?;
    peer.exchange(
        packet(WRITE_LAST_IMMEDIATE, 2)
            .word(IMMEDIATE)
            .data(&data[256..]),
        ack(2, 2),
    )?;
    for (id, len, immediate) in [(1, 9, 7), (2, 300, IMMEDIATE)] {
        let got = wire.cq.expect_done(id, IB_WC_RECV_RDMA_WITH_IMM, len)?;
        expect_eq("immediate data", got.ex, immediate.to_be_bytes())?;
    }
    wire.expect_memory(0, &data)
}

/// The key and the address of a WRITE or READ of no bytes are not checked.
fn empty_rdma(wire: &Wire) -> Result<()> {
    let (_qp, peer) = wire.connect(IB_UVERBS_QPT_RC)?;
    peer.exchange(packet(WRITE_ONLY, 0).rdma(THEIRS, 0), ack(0, 1))?;
    peer.exchange(
        packet(READ, 1).rdma(THEIRS, 0),
        packet(RESPONSE_ONLY, 1).acking(2),
    )
}

/// A READ is answered in packets of the MTU, and takes one PSN for each.
fn read(wire: &Wire) -> Result<()> {
    let (_qp, peer) = wire.connect(IB_UVERBS_QPT_RC)?;
    let data = wire.fill(3801..4402);
    let from = wire.mr.at(3801);
    peer.exchange(
        packet(READ, 0).rdma(from, 256),
        packet(RESPONSE_ONLY, 0).acking(1).data(&data[..256]),
    )?;
    peer.exchange(
        packet(READ, 1).rdma(from, 601),
        packet(RESPONSE_FIRST, 1).acking(2).data(&data[..256]),
    )?;
    peer.expect(packet(RESPONSE_MIDDLE, 2).data(&data[256..512]))?;
    peer.expect(packet(RESPONSE_LAST, 3).acking(2).data(&data[512..]))?;
    peer.exchange(
        packet(READ, 4).rdma(from, 1),
        packet(RESPONSE_ONLY, 4).acking(3).data(&data[..1]),
    )
}

fn original(nth: u32, messages: u32, value: u64) -> Packet {
    packet(ATOMIC_ACKNOWLEDGE, nth)
        .acking(messages)
        .data(&value.to_be_bytes())
}

/// An atomic returns the old value, and works on memory in the CPU's byte order.
fn atomics(wire: &Wire) -> Result<()> {
    const OLD: u64 = 0x0102_0304_ffff_ffff;
    let (_qp, peer) = wire.connect(IB_UVERBS_QPT_RC)?;
    let at = wire.mr.at(4104);
    wire.memory.write(4104, &OLD.to_ne_bytes());
    peer.exchange(packet(FETCH_ADD, 0).atomic(at, 1, 0), original(0, 1, OLD))?;
    peer.exchange(
        packet(COMPARE_SWAP, 1).atomic(at, 5, OLD),
        original(1, 2, OLD + 1),
    )?;
    peer.exchange(
        packet(COMPARE_SWAP, 2).atomic(at, 6 << 40, OLD + 1),
        original(2, 3, OLD + 1),
    )?;
    wire.expect_memory(4104, &(6_u64 << 40).to_ne_bytes())
}

/// An ATOMIC WRITE stores its bytes as they come, and is answered by an empty response.
fn atomic_write(wire: &Wire) -> Result<()> {
    let (_qp, peer) = wire.connect(IB_UVERBS_QPT_RC)?;
    let (at, data) = (wire.mr.at(8), random(8));
    peer.exchange(
        packet(ATOMIC_WRITE, 0).rdma(at, 8).data(&data),
        packet(RESPONSE_ONLY, 0).acking(1),
    )?;
    wire.expect_memory(8, &data)
}

/// A FLUSH is answered by an empty response.
fn flush(wire: &Wire) -> Result<()> {
    const GLOBAL: u32 = 1;
    let (_qp, peer) = wire.connect(IB_UVERBS_QPT_RC)?;
    peer.send(packet(FLUSH, 0).word(GLOBAL).rdma(wire.mr.at(8), 8))?;
    wait::until_idle()?;
    expect_that(
        "an answer to a FLUSH",
        peer.hears_within(Default::default())?,
        "none",
    )?;
    peer.expect(packet(RESPONSE_ONLY, 0).acking(1))?;
    Ok(())
}

/// With no receive posted, a SEND gets an RNR NAK with the QP's timer, and can be sent again.
fn not_ready(wire: &Wire) -> Result<()> {
    let (qp, peer) = wire.connect(IB_UVERBS_QPT_RC)?;
    peer.exchange(
        packet(SEND_ONLY, 0),
        nak(syndrome::RNR | Wire::SETTINGS.min_rnr_timer, 0, 0),
    )?;
    qp.receive(1, &[])?;
    peer.exchange(packet(SEND_ONLY, 0), ack(0, 1))?;
    wire.cq.expect(1, Status::Success)?;
    Ok(())
}

/// Each gap in the PSNs gets one NAK, and nothing past the gap is carried out.
fn out_of_sequence(wire: &Wire) -> Result<()> {
    let (_qp, peer) = wire.connect(IB_UVERBS_QPT_RC)?;
    let write = |nth, byte| packet(WRITE_ONLY, nth).rdma(wire.mr.at(0), 1).data(&[byte]);
    for gap in [0, 1] {
        peer.exchange(write(gap + 1, 9), nak(syndrome::SEQUENCE, gap, gap))?;
        peer.send(write(gap + 2, 9).asking())?;
        peer.expect_silence()?;
        wire.expect_memory(0, &[0])?;
        peer.exchange(write(gap, 0), ack(gap, gap + 1))?;
    }
    Ok(())
}

/// A duplicate SEND or WRITE is not carried out, and gets the latest ACK.
fn duplicate_send_and_write(wire: &Wire) -> Result<()> {
    let (qp, peer) = wire.connect(IB_UVERBS_QPT_RC)?;
    for id in 1..=2 {
        qp.receive(id, &[])?;
    }
    let write = packet(WRITE_ONLY, 1).rdma(wire.mr.at(0), 1).data(&[9]);
    peer.exchange(packet(SEND_ONLY, 0), ack(0, 1))?;
    peer.exchange(write.clone(), ack(1, 2))?;
    wire.memory.write(0, &[0]);
    peer.exchange(packet(SEND_ONLY, 0), ack(1, 2))?;
    peer.exchange(write, ack(1, 2))?;
    wire.cq.expect(1, Status::Success)?;
    wire.cq.expect_no_more()?;
    wire.expect_memory(0, &[0])
}

/// A duplicate READ is answered again, but not if it asks for more than the original did.
fn duplicate_read(wire: &Wire) -> Result<()> {
    let (_qp, peer) = wire.connect(IB_UVERBS_QPT_RC)?;
    let data = wire.fill(0..300);
    for _ in 0..2 {
        peer.exchange(
            packet(READ, 0).rdma(wire.mr.at(0), 300),
            packet(RESPONSE_FIRST, 0).acking(1).data(&data[..256]),
        )?;
        peer.expect(packet(RESPONSE_LAST, 1).acking(1).data(&data[256..]))?;
    }
    peer.send(packet(READ, 0).rdma(wire.mr.at(0), 301))?;
    peer.expect_silence()?;
    peer.exchange(packet(WRITE_ONLY, 2).rdma(THEIRS, 0), ack(2, 2))
}

/// The answer to a duplicate READ does not depend on the request that came in between.
fn duplicate_read_after_empty_write(wire: &Wire) -> Result<()> {
    let (_qp, peer) = wire.connect(IB_UVERBS_QPT_RC)?;
    let (read, data) = (packet(READ, 0).rdma(wire.mr.at(0), 8), wire.fill(0..8));
    peer.exchange(read.clone(), packet(RESPONSE_ONLY, 0).acking(1).data(&data))?;
    peer.exchange(packet(WRITE_ONLY, 1).rdma(THEIRS, 0), ack(1, 2))?;
    peer.exchange(read, packet(RESPONSE_ONLY, 0).acking(2).data(&data))
}

/// A duplicate atomic gets the saved answer, and is not carried out again.
fn duplicate_atomic(wire: &Wire) -> Result<()> {
    let (_qp, peer) = wire.connect(IB_UVERBS_QPT_RC)?;
    let add = |nth| packet(FETCH_ADD, nth).atomic(wire.mr.at(0), 1, 0);
    for n in 0..4 {
        peer.exchange(add(n), original(n, n + 1, n.into()))?;
    }
    for n in 0..4 {
        peer.exchange(add(n), original(n, 4, n.into()))?;
    }
    wire.expect_memory(0, &4_u64.to_ne_bytes())
}
