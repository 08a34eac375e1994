// SPDX-License-Identifier: GPL-2.0-only

//! What siw sends for its own requests, and what it does with the answers.

use super::support::*;
use crate::clients::uverbs::MEMORY_LEN;

tests! {
    "iwarp.requester" { devices: ["siw"], sides: ["native"] }
    send {}
    send_variants {}
    long_messages {}
    empty_piece {}
    full_socket {}
    read {}
    reads_in_flight {}
    bad_responses {
        logs: [
            "siw: [QP *]: rresp stag: * != *",
            "siw: [QP *]: rresp off: * != *",
            "siw: [QP *]: rresp len: 7 != 8",
            "siw: [QP *]: ORQ empty, size 2",
        ],
    }
    bad_local_key {}
    local_invalidation {}
    terminated { logs: ["siw: got TERMINATE. layer 1, type 1, code 1"] }
    closed {}
}

/// Sends of every padding are numbered from 1.
fn send(wire: &TcpWire) -> Result<()> {
    let (Link { qp, peer, .. }, data) = (wire.connect()?, wire.fill(0..1000));
    for (nth, len) in (1..).zip([0, 1, 2, 3, 4, 301, 1000]) {
        qp.post(SendWr::new(
            nth.into(),
            Operation::Send,
            &[wire.mr.sge(0..len)],
        ))?;
        peer.expect(untagged(SEND, nth).data(&data[..len]))?;
        wire.cq.expect_done(nth.into(), IB_WC_SEND, len)?;
    }
    Ok(())
}

/// Inline data, solicited events and invalidations each have their opcode and header.
fn send_variants(wire: &TcpWire) -> Result<()> {
    let (Link { qp, peer, .. }, inline) = (wire.connect()?, random(64));
    let work = |operation| SendWr::new(0, operation, &[]).unsignalled();
    let invalidate = || work(Operation::SendAndInvalidate(THEIRS.rkey));
    for (work, expected) in [
        (
            work(Operation::Send).inline(&inline),
            untagged(SEND, 1).data(&inline),
        ),
        (
            work(Operation::Send).solicited(),
            untagged(SEND_SOLICITED, 2),
        ),
        (
            invalidate(),
            untagged(SEND_INVALIDATE, 3).invalidating(THEIRS.rkey),
        ),
        (
            invalidate().solicited(),
            untagged(SEND_SOLICITED_INVALIDATE, 4).invalidating(THEIRS.rkey),
        ),
        (
            work(Operation::Write(THEIRS)).inline(b"x"),
            tagged(WRITE, THEIRS).data(b"x"),
        ),
    ] {
        qp.post(work)?;
        peer.expect(expected)?;
    }
    wire.cq.expect_no_more()
}

/// A send and a write from several SGEs are cut into segments, each with its offset.
fn long_messages(wire: &TcpWire) -> Result<()> {
    let (Link { qp, peer, .. }, data) = (wire.connect()?, wire.fill(1..9000));
    let sges = [1..2, 2..5000, 5000..9000].map(|range| wire.mr.sge(range));
    qp.post(SendWr::new(1, Operation::Send, &sges))?;
    expect_eq(
        "segments of the send",
        peer.expect_message(&data, |offset| untagged(SEND, 1).at(offset))?,
        7,
    )?;
    wire.cq.expect_done(1, IB_WC_SEND, data.len())?;
    // siw lends the pages of an unsignalled request to TCP.
    qp.post(SendWr::new(2, Operation::Write(THEIRS), &sges).unsignalled())?;
    expect_eq(
        "segments of the write",
        peer.expect_message(&data, |offset| tagged(WRITE, THEIRS.plus(offset)))?,
        7,
    )
}

/// An SGE of no length adds nothing to a message.
fn empty_piece(wire: &TcpWire) -> Result<()> {
    let (Link { qp, peer, .. }, data) = (wire.connect()?, wire.fill(0..500));
    let sges = [0..100, 100..100, 100..500].map(|range| wire.mr.sge(range));
    qp.post(SendWr::new(1, Operation::Send, &sges))?;
    peer.expect(untagged(SEND, 1).data(&data))
}

/// Requests wait while the peer reads nothing, and then go out whole and in order.
fn full_socket(wire: &TcpWire) -> Result<()> {
    let _small = [
        crate::sys::Setting::change("/proc/sys/net/ipv4/tcp_wmem", "4096 8192 8192")?,
        crate::sys::Setting::change("/proc/sys/net/ipv4/tcp_rmem", "4096 8192 8192")?,
    ];
    let (Link { qp, peer, .. }, data) = (wire.connect()?, wire.fill(0..MEMORY_LEN));
    for nth in 1..=4 {
        let work = SendWr::new(nth, Operation::Send, &[wire.mr.sge(0..MEMORY_LEN)]);
        qp.post(if nth < 4 { work.unsignalled() } else { work })?;
    }
    wire.cq.expect_no_more()?;
    for nth in 1..=4 {
        peer.expect_message(&data, |offset| untagged(SEND, nth).at(offset))?;
    }
    wire.cq.expect_done(4, IB_WC_SEND, MEMORY_LEN)?;
    Ok(())
}

/// Posts the `nth` read, into `len` bytes at `offset`.
fn post_read(
    wire: &TcpWire,
    link: &Link<'_>,
    nth: u32,
    offset: usize,
    len: usize,
) -> Result<Segment> {
    link.qp.post(SendWr::new(
        nth.into(),
        Operation::Read(THEIRS),
        &[wire.mr.sge(offset..offset + len)],
    ))?;
    Ok(read_request(nth, wire.mr.at(offset), len, THEIRS))
}

/// A read names both buffers, and completes with the last segment of its response.
fn read(wire: &TcpWire) -> Result<()> {
    let (link, data) = (wire.connect()?, random(1001));
    link.peer.expect(post_read(wire, &link, 1, 3500, 1001)?)?;
    link.peer
        .send(tagged(RESPONSE, wire.mr.at(3500)).more().data(&data[..600]))?;
    wire.cq.expect_no_more()?;
    link.peer
        .send(tagged(RESPONSE, wire.mr.at(4100)).data(&data[600..]))?;
    wire.cq.expect_done(1, IB_WC_RDMA_READ, 1001)?;
    wire.expect_memory(3500, &data)
}

/// No more reads are under way than was agreed, and a fenced send waits for them all.
fn reads_in_flight(wire: &TcpWire) -> Result<()> {
    let link = wire.connect()?;
    let answer = |nth: u64| {
        link.peer.expect_silence()?;
        link.peer
            .send(tagged(RESPONSE, wire.mr.at(0)).data(b"1234"))?;
        wire.cq.expect_done(nth, IB_WC_RDMA_READ, 4)
    };
    for nth in 1..=2 {
        link.peer.expect(post_read(wire, &link, nth, 0, 4)?)?;
    }
    let third = post_read(wire, &link, 3, 0, 4)?;
    link.qp
        .post(SendWr::new(4, Operation::Send, &[]).fenced())?;
    answer(1)?;
    link.peer.expect(third)?;
    answer(2).and_then(|_| answer(3))?;
    link.peer.expect(untagged(SEND, 1))
}

/// A response for another buffer, of another length or to no read ends the connection, and is not stored.
fn bad_responses(wire: &TcpWire) -> Result<()> {
    let (own, response) = (wire.mr.at(0), |to, len| {
        tagged(RESPONSE, to).data(&vec![1; len])
    });
    for (what, segment, cause) in [
        (
            "another key",
            response(
                Remote {
                    rkey: own.rkey ^ 1,
                    ..own
                },
                8,
            ),
            Cause::STAG,
        ),
        ("another address", response(own.plus(1), 8), Cause::BOUNDS),
        ("a short one", response(own, 7), Cause::BOUNDS),
        ("a long one", response(own, 12).more(), Cause::BOUNDS),
    ] {
        let link = wire.connect()?;
        link.peer.expect(post_read(wire, &link, 1, 0, 8)?)?;
        link.peer.send(segment)?;
        expect_end(&link, cause).context(what)?;
        let got = wire.cq.next()?;
        expect_that(
            "a failed read",
            got.wr_id == 1 && got.status != 0,
            (what, got),
        )?;
        wire.cq.expect_no_more()?;
    }
    let link = wire.connect()?;
    link.peer.send(response(own, 8))?;
    expect_end(&link, Cause::PLACEMENT)?;
    wire.expect_memory(0, &[0; 16])
}

/// Posts an unsignalled send from `sge`, which must fail and end the connection.
fn expect_failed_send(wire: &TcpWire, link: &Link<'_>, sge: ib_uverbs_sge) -> Result<()> {
    link.qp
        .post(SendWr::new(9, Operation::Send, &[sge]).unsignalled())?;
    link.peer.expect_terminate(Cause::LOCAL)?;
    link.id.expect(RDMA_CM_EVENT_DISCONNECTED)?;
    let got = wire.cq.next()?;
    expect_that("a failed send", got.wr_id == 9 && got.status != 0, got)
}

/// A send from memory that its key does not cover fails, even if it is unsignalled, and sends nothing.
fn bad_local_key(wire: &TcpWire) -> Result<()> {
    let good = wire.mr.sge(0..8);
    for sge in [
        ib_uverbs_sge {
            lkey: good.lkey ^ 1,
            ..good
        },
        wire.mr.sge(MEMORY_LEN - 7..MEMORY_LEN + 1),
    ] {
        expect_failed_send(wire, &wire.connect()?, sge)?;
    }
    Ok(())
}

/// A key that its owner has invalidated no longer serves a send.
fn local_invalidation(wire: &TcpWire) -> Result<()> {
    let link = wire.connect()?;
    link.qp
        .post(SendWr::new(1, Operation::Invalidate(wire.mr.lkey), &[]))?;
    wire.cq.expect_done(1, IB_WC_LOCAL_INV, 0)?;
    expect_failed_send(wire, &link, wire.mr.sge(0..8))
}

/// Checks that a connection which `end` ends flushes its read, the send behind that, and its receive.
fn expect_flush(
    wire: &TcpWire,
    end: impl FnOnce(crate::peers::iwarp::Peer) -> Result<()>,
) -> Result<()> {
    let link = wire.connect()?;
    link.peer.expect(post_read(wire, &link, 1, 0, 8)?)?;
    link.qp
        .post(SendWr::new(2, Operation::Send, &[]).fenced())?;
    link.qp.post(SendWr::new(3, Operation::Send, &[]))?;
    link.qp.receive(4, &[])?;
    end(link.peer)?;
    link.id.expect(RDMA_CM_EVENT_DISCONNECTED)?;
    for id in 1..=4 {
        wire.cq.expect(id, Status::Flushed)?;
    }
    link.qp.expect_state(IB_QPS_ERR)
}

/// A TERMINATE of the peer ends the connection, and flushes all work.
fn terminated(wire: &TcpWire) -> Result<()> {
    expect_flush(wire, |peer| {
        peer.send(
            untagged(TERMINATE, 1)
                .data(&Cause::BOUNDS.encode())
                .data(&[0xc0, 0, 0, 14])
                .data(&tagged(WRITE, THEIRS).0),
        )?;
        peer.expect_closed()
    })
}

/// So does a peer that only closes its socket.
fn closed(wire: &TcpWire) -> Result<()> {
    expect_flush(wire, |_peer| Ok(()))
}
