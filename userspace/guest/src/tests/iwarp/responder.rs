// SPDX-License-Identifier: GPL-2.0-only

//! What siw does with the peer's requests.

use super::support::*;

tests! {
    "iwarp.responder" { devices: ["siw"], sides: ["native"] }
    send {}
    send_in_segments {}
    write {}
    empty_first_segment {}
    read {}
    reads_in_a_row {}
    bytes_apart {}
    trailer_apart {}
    invalidation {}
}

/// Sends of every padding fill the receives in order.
fn send(wire: &TcpWire) -> Result<()> {
    let Link { qp, peer, .. } = wire.accept()?;
    for (nth, len) in (1..).zip([0, 1, 2, 3, 4, 1000]) {
        let data = random(len);
        qp.receive(nth.into(), &[wire.mr.sge(3500..4500)])?;
        peer.send(untagged(if len == 3 { SEND_SOLICITED } else { SEND }, nth).data(&data))?;
        wire.cq.expect_done(nth.into(), IB_WC_RECV, len)?;
        wire.expect_memory(3500, &data)?;
    }
    Ok(())
}

/// A send in segments is spread over the SGEs of its receive, and a write may come in between.
fn send_in_segments(wire: &TcpWire) -> Result<()> {
    let (Link { qp, peer, .. }, data, mr) = (wire.accept()?, random(900), wire.mr);
    qp.receive(1, &[mr.sge(0..100), mr.sge(0..0), mr.sge(4000..5000)])?;
    peer.send(untagged(SEND, 1).more().data(&data[..400]))?;
    peer.send(tagged(WRITE, mr.at(9000)).data(b"between"))?;
    wire.cq.expect_no_more()?;
    peer.send(untagged(SEND, 1).at(400).data(&data[400..]))?;
    wire.cq.expect_done(1, IB_WC_RECV, 900)?;
    wire.expect_memory(0, &data[..100])?;
    wire.expect_memory(4000, &data[100..])?;
    wire.expect_memory(9000, b"between")
}

/// A write in segments lands across pages, up to its MR's last byte. An empty one needs no key.
fn write(wire: &TcpWire) -> Result<()> {
    let (Link { peer, .. }, data) = (wire.accept()?, random(1201));
    let mr = wire.reg_mr(wire.request(
        3500..4701,
        IB_UVERBS_ACCESS_LOCAL_WRITE | IB_UVERBS_ACCESS_REMOTE_WRITE,
    ))?;
    peer.send(tagged(WRITE, THEIRS))?;
    peer.send(tagged(WRITE, mr.at(0)).more().data(&data[..800]))?;
    peer.send(tagged(WRITE, mr.at(800)).data(&data[800..]))?;
    peer.expect_silence()?;
    wire.expect_memory(3500, &data)?;
    wire.cq.expect_no_more()
}

/// The first segment of a write may be empty.
fn empty_first_segment(wire: &TcpWire) -> Result<()> {
    let Link { peer, .. } = wire.accept()?;
    peer.send(tagged(WRITE, wire.mr.at(0)).more())?;
    peer.send(tagged(WRITE, wire.mr.at(0)).data(b"late"))?;
    peer.expect_silence()?;
    wire.expect_memory(0, b"late")
}

/// A read is answered in segments that fit the path. A short one may lie across pages.
fn read(wire: &TcpWire) -> Result<()> {
    let (Link { peer, .. }, data) = (wire.accept()?, wire.fill(0..9000));
    peer.send(read_request(1, THEIRS, 0, THEIRS))?;
    peer.expect(tagged(RESPONSE, THEIRS))?;
    for (nth, (start, len, segments)) in (2..).zip([(10, 1, 1), (4090, 13, 1), (7, 8993, 7)]) {
        peer.send(read_request(nth, THEIRS, len, wire.mr.at(start)))?;
        let header = |offset| tagged(RESPONSE, THEIRS.plus(offset));
        if let Some(count) = go_on(peer.expect_message(&data[start..start + len], header)) {
            expect_eq("number of segments", count, segments)?;
        }
    }
    wire.cq.expect_no_more()
}

/// Reads that come in one TCP segment are answered in their order.
fn reads_in_a_row(wire: &TcpWire) -> Result<()> {
    let (Link { peer, .. }, data) = (wire.accept()?, wire.fill(0..400));
    for first in [1, 3] {
        let request =
            |nth: usize| peer.frame(&read_request(nth as u32, THEIRS, 100, wire.mr.at(nth * 50)));
        peer.write(&[request(first), request(first + 1)].concat())?;
        for nth in first..first + 2 {
            peer.expect(tagged(RESPONSE, THEIRS).data(&data[nth * 50..][..100]))?;
        }
    }
    Ok(())
}

/// Sends a write and a send, each cut into single bytes but for its first and last `whole` ones.
fn apart(wire: &TcpWire, whole: impl Fn(usize) -> (usize, usize)) -> Result<()> {
    let Link { qp, peer, .. } = wire.accept()?;
    qp.receive(1, &[wire.mr.sge(0..100)])?;
    for segment in [tagged(WRITE, wire.mr.at(200)), untagged(SEND, 1)] {
        let frame = peer.frame(&segment.data(b"bytes"));
        let (first, last) = whole(frame.len());
        let (start, rest) = frame.split_at(first);
        let (middle, end) = rest.split_at(rest.len() - last);
        peer.write_apart([start].into_iter().chain(middle.chunks(1)).chain([end]))?;
        peer.expect_silence()?;
    }
    wire.cq.expect_done(1, IB_WC_RECV, 5)?;
    for at in [0, 200] {
        wire.expect_memory(at, b"bytes")?;
    }
    Ok(())
}

/// TCP may cut a frame anywhere in its header or payload.
fn bytes_apart(wire: &TcpWire) -> Result<()> {
    apart(wire, |_| (0, 7))
}

/// It may also cut its padding and its CRC.
fn trailer_apart(wire: &TcpWire) -> Result<()> {
    apart(wire, |len| (len - 7, 0))
}

/// A send that invalidates a key makes it useless to the peer.
fn invalidation(wire: &TcpWire) -> Result<()> {
    for opcode in [SEND_INVALIDATE, SEND_SOLICITED_INVALIDATE] {
        let (link, mr) = (
            wire.accept()?,
            wire.reg_mr(wire.request(0..100, ALL_ACCESS))?,
        );
        link.qp.receive(1, &[])?;
        link.peer.send(untagged(opcode, 1).invalidating(mr.rkey))?;
        wire.cq.expect_done(1, IB_WC_RECV, 0)?;
        link.peer.send(tagged(WRITE, mr.at(0)).data(b"late"))?;
        expect_end(&link, Cause::STAG)?;
    }
    wire.expect_memory(0, &[])
}
