// SPDX-License-Identifier: GPL-2.0-only

//! rxe makes requests on a reliable connection, and the peer answers. The MTU is 256 bytes.

use super::support::*;
use rdmatest_ops::Record;

tests! {
    "roce.requester" { devices: ["rxe"], sides: ["native"] }
    send {}
    send_variants {}
    write {}
    read {}
    atomics {}
    no_stale_bytes {}
    one_ack_for_many {}
    reads_in_flight {}
    fence {}
    window_of_psns {}
    drain {}
}

/// A SEND is gathered, cut at the MTU and padded, and completes only with its last ACK.
fn send(wire: &Wire) -> Result<()> {
    let (qp, peer) = wire.connect(IB_UVERBS_QPT_RC)?;
    let data = [wire.fill(0..100), wire.fill(4000..4501)].concat();
    qp.post(SendWr::new(
        1,
        Operation::Send,
        &[wire.mr.sge(0..100), wire.mr.sge(4000..4501)],
    ))?;
    peer.expect(packet(SEND_FIRST, 0).data(&data[..256]))?;
    peer.expect(packet(SEND_MIDDLE, 1).data(&data[256..512]))?;
    peer.expect(packet(SEND_LAST, 2).data(&data[512..]).asking())?;
    peer.send(ack(1, 0))?;
    wire.cq.expect_no_more()?;
    peer.send(ack(2, 1))?;
    wire.cq.expect_done(1, IB_WC_SEND, 601)?;
    Ok(())
}

/// Immediate data, a key to invalidate and the solicited bit go into a SEND's last packet.
fn send_variants(wire: &Wire) -> Result<()> {
    let (qp, peer) = wire.connect(IB_UVERBS_QPT_RC)?;
    let (data, long) = (wire.fill(0..512), [wire.mr.sge(0..512)]);
    let invalidate = Operation::SendAndInvalidate(THEIRS.rkey);
    qp.post(SendWr::new(1, Operation::Send, &[]))?;
    peer.expect(packet(SEND_ONLY, 0))?;
    qp.post(
        SendWr::new(2, Operation::Send, &[])
            .inline(&data[..63])
            .immediate(IMMEDIATE),
    )?;
    peer.expect(
        packet(SEND_ONLY_IMMEDIATE, 1)
            .word(IMMEDIATE)
            .data(&data[..63]),
    )?;
    qp.post(
        SendWr::new(3, Operation::Send, &long)
            .immediate(IMMEDIATE)
            .solicited(),
    )?;
    peer.expect(packet(SEND_FIRST, 2).data(&data[..256]))?;
    peer.expect(
        packet(SEND_LAST_IMMEDIATE, 3)
            .word(IMMEDIATE)
            .data(&data[256..])
            .changed(|bth| bth.solicited = true),
    )?;
    qp.post(SendWr::new(4, invalidate, &[]))?;
    peer.expect(packet(SEND_ONLY_INVALIDATE, 4).word(THEIRS.rkey))?;
    qp.post(SendWr::new(5, invalidate, &long))?;
    peer.expect(packet(SEND_FIRST, 5).data(&data[..256]))?;
    peer.expect(
        packet(SEND_LAST_INVALIDATE, 6)
            .word(THEIRS.rkey)
            .data(&data[256..]),
    )?;
    Ok(())
}

/// A WRITE has its RETH in the first packet, and its immediate data in the last.
fn write(wire: &Wire) -> Result<()> {
    let (qp, peer) = wire.connect(IB_UVERBS_QPT_RC)?;
    let data = wire.fill(0..601);
    let write = |id, len| SendWr::new(id, Operation::Write(THEIRS), &[wire.mr.sge(0..len)]);
    qp.post(write(1, 601))?;
    peer.expect(packet(WRITE_FIRST, 0).rdma(THEIRS, 601).data(&data[..256]))?;
    peer.expect(packet(WRITE_MIDDLE, 1).data(&data[256..512]))?;
    peer.expect(packet(WRITE_LAST, 2).data(&data[512..]).asking())?;
    qp.post(write(2, 256).solicited())?;
    peer.expect(packet(WRITE_ONLY, 3).rdma(THEIRS, 256).data(&data[..256]))?;
    qp.post(write(3, 2).immediate(IMMEDIATE))?;
    peer.expect(
        packet(WRITE_ONLY_IMMEDIATE, 4)
            .rdma(THEIRS, 2)
            .word(IMMEDIATE)
            .data(&data[..2]),
    )?;
    qp.post(write(4, 257).immediate(IMMEDIATE))?;
    peer.expect(packet(WRITE_FIRST, 5).rdma(THEIRS, 257).data(&data[..256]))?;
    peer.expect(
        packet(WRITE_LAST_IMMEDIATE, 6)
            .word(IMMEDIATE)
            .data(&data[256..257]),
    )?;
    peer.send(ack(6, 4))?;
    wire.cq.expect_done(1, IB_WC_RDMA_WRITE, 601)?;
    Ok(())
}

/// A READ leaves a PSN for each packet of its response, which is scattered into memory.
fn read(wire: &Wire) -> Result<()> {
    let (qp, peer) = wire.connect(IB_UVERBS_QPT_RC)?;
    let data = random(601);
    qp.post(SendWr::new(
        1,
        Operation::Read(THEIRS),
        &[wire.mr.sge(0..100), wire.mr.sge(4000..4501)],
    ))?;
    qp.post(SendWr::new(2, Operation::Send, &[]))?;
    peer.expect(packet(READ, 0).rdma(THEIRS, 601))?;
    peer.expect(packet(SEND_ONLY, 3))?;
    peer.send(packet(RESPONSE_FIRST, 0).acking(0).data(&data[..256]))?;
    peer.send(packet(RESPONSE_MIDDLE, 1).data(&data[256..512]))?;
    peer.send(packet(RESPONSE_LAST, 2).acking(1).data(&data[512..]))?;
    wire.cq.expect_done(1, IB_WC_RDMA_READ, 601)?;
    wire.expect_memory(0, &data[..100])?;
    wire.expect_memory(4000, &data[100..])
}

/// An atomic carries its operands big-endian, and stores the old value in the CPU's order.
fn atomics(wire: &Wire) -> Result<()> {
    const OLD: u64 = 0x3132_3334_3536_3738;
    let (qp, peer) = wire.connect(IB_UVERBS_QPT_RC)?;
    for (n, operation, request, opcode) in [
        (
            0,
            Operation::CompareSwap(THEIRS, 5 << 40, 6),
            packet(COMPARE_SWAP, 0).atomic(THEIRS, 6, 5 << 40),
            IB_WC_COMP_SWAP,
        ),
        (
            1,
            Operation::FetchAdd(THEIRS, 7 << 40),
            packet(FETCH_ADD, 1).atomic(THEIRS, 7 << 40, 0),
            IB_WC_FETCH_ADD,
        ),
    ] {
        qp.post(SendWr::new(n.into(), operation, &[wire.mr.sge(0..8)]))?;
        peer.expect(request)?;
        let old = OLD + u64::from(n);
        peer.send(
            packet(ATOMIC_ACKNOWLEDGE, n)
                .acking(n + 1)
                .data(&old.to_be_bytes()),
        )?;
        wire.cq.expect_done(n.into(), opcode, 8)?;
        wire.expect_memory(0, &old.to_ne_bytes())?;
    }
    Ok(())
}

/// The field that a FETCH ADD does not use shows nothing of the kernel's memory.
fn no_stale_bytes(wire: &Wire) -> Result<()> {
    let (qp, peer) = wire.connect(IB_UVERBS_QPT_RC)?;
    let mut stale = 0;
    // A new packet often gets the memory of the one before it.
    for n in 0..32 {
        let (operation, request) = match n % 2 {
            0 => (
                Operation::CompareSwap(THEIRS, !0, !0),
                packet(COMPARE_SWAP, n).atomic(THEIRS, !0, !0),
            ),
            _ => (
                Operation::FetchAdd(THEIRS, 1),
                packet(FETCH_ADD, n).atomic(THEIRS, 1, 0),
            ),
        };
        qp.post(SendWr::new(1, operation, &[wire.mr.sge(0..8)]))?;
        let sent = peer.expect(request)?;
        stale += usize::from(n % 2 == 1 && !sent.transport.ends_with(&[0; 8]));
        peer.send(packet(ATOMIC_ACKNOWLEDGE, n).acking(n + 1).data(&[0xff; 8]))?;
        wire.cq.expect(1, Status::Success)?;
    }
    expect_eq("number of packets with stale bytes", stale, 0)
}

/// One ACK completes all that came before it, in order. An old one completes nothing.
fn one_ack_for_many(wire: &Wire) -> Result<()> {
    let (qp, peer) = wire.connect(IB_UVERBS_QPT_RC)?;
    let send = |id| SendWr::new(id, Operation::Send, &[]);
    for work in [send(0), send(1).unsignalled(), send(2), send(3)] {
        qp.post(work)?;
    }
    for n in 0..4 {
        peer.expect(packet(SEND_ONLY, n))?;
    }
    peer.send(ack(2, 3))?;
    wire.cq.expect(0, Status::Success)?;
    wire.cq.expect(2, Status::Success)?;
    peer.send(ack(1, 2))?;
    wire.cq.expect_no_more()
}

fn read_of_four(wire: &Wire, id: u64) -> SendWr {
    SendWr::new(id, Operation::Read(THEIRS), &[wire.mr.sge(0..4)])
}

/// No more READs are outstanding than the QP allows.
fn reads_in_flight(wire: &Wire) -> Result<()> {
    let (qp, peer) = wire.connect_with(ib_uverbs_modify_qp {
        max_rd_atomic: 2,
        ..Wire::SETTINGS
    })?;
    for id in 0..3 {
        qp.post(read_of_four(wire, id))?;
    }
    for n in 0..2 {
        peer.expect(packet(READ, n).rdma(THEIRS, 4))?;
    }
    peer.expect_silence()?;
    peer.send(packet(RESPONSE_ONLY, 0).acking(1).data(&[1; 4]))?;
    peer.expect(packet(READ, 2).rdma(THEIRS, 4))?;
    Ok(())
}

/// A fenced request waits for the READ before it, and so sends what that has brought.
fn fence(wire: &Wire) -> Result<()> {
    let (qp, peer) = wire.connect(IB_UVERBS_QPT_RC)?;
    qp.post(read_of_four(wire, 1))?;
    qp.post(SendWr::new(2, Operation::Send, &[wire.mr.sge(0..4)]).fenced())?;
    peer.expect(packet(READ, 0).rdma(THEIRS, 4))?;
    peer.expect_silence()?;
    peer.send(packet(RESPONSE_ONLY, 0).acking(1).data(b"data"))?;
    peer.expect(packet(SEND_ONLY, 1).data(b"data"))?;
    Ok(())
}

/// A message that is longer than rxe sends ahead goes on whenever the peer gives the ACKs it asks for.
fn window_of_psns(wire: &Wire) -> Result<()> {
    const LEN: usize = 40 * 256;
    let (qp, peer) = wire.connect(IB_UVERBS_QPT_RC)?;
    qp.post(SendWr::new(
        1,
        Operation::Send,
        &[0; 4].map(|_| wire.mr.sge(0..LEN)),
    ))?;
    for n in 0..160 {
        let opcode = match n {
            0 => SEND_FIRST,
            159 => SEND_LAST,
            _ => SEND_MIDDLE,
        };
        let bth: ib_wire::transport::Bth =
            ib_wire::Layout::decode(&peer.expect(packet(opcode, n).data(&[0; 256]))?.transport);
        if bth.ack_request {
            peer.send(ack(n, n / 159))?;
        }
    }
    wire.cq.expect_done(1, IB_WC_SEND, 4 * LEN)?;
    Ok(())
}

/// A QP in SQD says that it has drained only when its last request is acknowledged.
fn drain(wire: &Wire) -> Result<()> {
    let (qp, peer) = wire.connect(IB_UVERBS_QPT_RC)?;
    qp.post(SendWr::new(1, Operation::Send, &[]))?;
    peer.expect(packet(SEND_ONLY, 0))?;
    let settings = ib_uverbs_modify_qp {
        qp_state: IB_QPS_SQD,
        en_sqd_async_notify: 1,
        ..ib_uverbs_modify_qp::ZERO
    };
    qp.modify(
        IB_QP_STATE | IB_QP_EN_SQD_ASYNC_NOTIFY,
        ib_uverbs_qp_dest::ZERO,
        settings,
    )?;
    wire.context.expect_events(&[])?;
    peer.send(ack(0, 1))?;
    wire.cq.expect(1, Status::Success)?;
    wire.context
        .expect_events(&[(qp.request.user_handle, IB_EVENT_SQ_DRAINED)])
}
