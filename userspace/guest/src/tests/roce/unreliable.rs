// SPDX-License-Identifier: GPL-2.0-only

//! Unreliable connections and datagrams.

use super::support::*;
use std::net::Ipv6Addr;

tests! {
    "roce.unreliable" { devices: ["rxe"], sides: ["native"] }
    connection_out {}
    connection_in {}
    connection_with_loss {}
    message_after_loss {}
    datagram_out {}
    datagram_in {}
    multicast {}
}

/// On UC, a request completes with no ACK.
fn connection_out(wire: &Wire) -> Result<()> {
    let (qp, peer) = wire.connect(IB_UVERBS_QPT_UC)?;
    let (data, all) = (wire.fill(0..601), [wire.mr.sge(0..601)]);
    qp.post(SendWr::new(1, Operation::Send, &all))?;
    qp.post(SendWr::new(2, Operation::Write(THEIRS), &all).immediate(IMMEDIATE))?;
    peer.expect(packet(SEND_FIRST, 0).data(&data[..256]))?;
    peer.expect(packet(SEND_MIDDLE, 1).data(&data[256..512]))?;
    peer.expect(packet(SEND_LAST, 2).data(&data[512..]))?;
    peer.expect(packet(WRITE_FIRST, 3).rdma(THEIRS, 601).data(&data[..256]))?;
    peer.expect(packet(WRITE_MIDDLE, 4).data(&data[256..512]))?;
    peer.expect(
        packet(WRITE_LAST_IMMEDIATE, 5)
            .word(IMMEDIATE)
            .data(&data[512..]),
    )?;
    wire.cq.expect_done(1, IB_WC_SEND, 601)?;
    wire.cq.expect_done(2, IB_WC_RDMA_WRITE, 601)?;
    Ok(())
}

/// On UC, nothing is answered: neither a good request nor a refused one.
fn connection_in(wire: &Wire) -> Result<()> {
    let (qp, peer) = wire.connect(IB_UVERBS_QPT_UC)?;
    let data = random(300);
    qp.receive(1, &[wire.mr.sge(0..400)])?;
    peer.send(
        packet(WRITE_ONLY, 0)
            .rdma(THEIRS, 4)
            .data(&data[..4])
            .asking(),
    )?;
    peer.send(
        packet(WRITE_FIRST, 1)
            .rdma(wire.mr.at(1000), 300)
            .data(&data[..256]),
    )?;
    peer.send(packet(WRITE_LAST, 2).data(&data[256..]))?;
    peer.send(packet(SEND_FIRST, 3).data(&data[..256]))?;
    peer.send(packet(SEND_LAST, 4).data(&data[256..]).asking())?;
    wire.cq.expect_done(1, IB_WC_RECV, 300)?;
    wire.expect_memory(0, &data)?;
    wire.expect_memory(1000, &data)?;
    peer.expect_silence()
}

/// Sends a message with a gap, and then whole ones of 200 and 201 bytes. Returns what arrives first.
fn first_after_loss(wire: &Wire) -> Result<Vec<u8>> {
    let (qp, peer) = wire.connect(IB_UVERBS_QPT_UC)?;
    qp.receive(1, &[wire.mr.sge(0..1000)])?;
    peer.send(packet(SEND_FIRST, 0).data(&[1; 256]))?;
    peer.send(packet(SEND_LAST, 2).data(&[1; 256]))?;
    wire.cq.expect_no_more()?;
    peer.send(packet(SEND_ONLY, 3).data(&[2; 200]))?;
    peer.send(packet(SEND_ONLY, 4).data(&[2; 201]))?;
    let len = wire.cq.expect(1, Status::Success)?.byte_len;
    Ok(wire.memory.read(0..len as usize))
}

/// On UC, a message with a gap is dropped, and its receive takes a later one from its start.
fn connection_with_loss(wire: &Wire) -> Result<()> {
    let message = first_after_loss(wire)?;
    expect_bytes(
        "the message",
        &message,
        &vec![2; message.len().clamp(200, 201)],
    )
}

/// On UC, the first packet of a new message ends the effect of a loss.
fn message_after_loss(wire: &Wire) -> Result<()> {
    expect_eq(
        "length of the first message",
        first_after_loss(wire)?.len(),
        200,
    )
}

/// A datagram has the Q_Key of its request and the number of its QP.
fn datagram_out(wire: &Wire) -> Result<()> {
    let (qp, peer) = wire.connect(IB_UVERBS_QPT_UD)?;
    let to = Operation::Datagram {
        ah: wire.create_ah(wire.ipv4.path)?.ah_num,
        qpn: Wire::SETTINGS.dest_qp_num,
        qkey: 77,
    };
    let data = wire.fill(0..1024);
    qp.post(SendWr::new(1, to, &[wire.mr.sge(0..1024)]))?;
    peer.expect(packet(SEND_ONLY, 0).word(77).word(qp.qpn).data(&data))?;
    qp.post(SendWr::new(2, to, &[wire.mr.sge(0..1)]).immediate(IMMEDIATE))?;
    peer.expect(
        packet(SEND_ONLY_IMMEDIATE, 1)
            .word(77)
            .word(qp.qpn)
            .word(IMMEDIATE)
            .data(&data[..1]),
    )?;
    wire.cq.expect_done(1, IB_WC_SEND, 1024)?;
    Ok(())
}

/// A datagram with the right Q_Key arrives after 40 bytes that end with its IP header.
fn datagram_in(wire: &Wire) -> Result<()> {
    for (network, header_len) in [(wire.ipv4, 20), (wire.ipv6()?, 40)] {
        let (qp, peer) = wire.connect_over(network, IB_UVERBS_QPT_UD, Wire::SETTINGS)?;
        qp.receive(1, &[wire.mr.sge(0..45)])?;
        peer.send(packet(SEND_ONLY, 0).word(77).word(0x12_3456).data(b"wrong"))?;
        let bytes = peer
            .datagram(
                &packet(SEND_ONLY, 9)
                    .word(Wire::SETTINGS.qkey)
                    .word(0x12_3456)
                    .data(b"right"),
            )
            .encode();
        peer.send_bytes(bytes.clone())?;
        expect_eq(
            "sender's QP",
            wire.cq.expect_done(1, IB_WC_RECV, 45)?.src_qp,
            0x12_3456,
        )?;
        wire.expect_memory(40 - header_len, &[&bytes[..header_len], b"right"].concat())?;
    }
    expect_eq("count of bad Q_Keys", wire.port()?.qkey_viol_cntr, 2)
}

/// Each QP that is attached to a group gets a copy of its datagrams, until it is detached.
fn multicast(wire: &Wire) -> Result<()> {
    // The IP stack takes this group's packets with no join.
    const ALL_NODES: Ipv6Addr = Ipv6Addr::new(0xff02, 0, 0, 0, 0, 0, 0, 1);
    let network = wire.ipv6()?;
    let (a, peer) = wire.connect_over(network, IB_UVERBS_QPT_UD, Wire::SETTINGS)?;
    let (b, _) = wire.connect_over(network, IB_UVERBS_QPT_UD, Wire::SETTINGS)?;
    let to_group = packet(SEND_ONLY, 0)
        .word(Wire::SETTINGS.qkey)
        .word(5)
        .changed(|bth| bth.qpn = a.qpn ^ 0xff_ffff);
    let mut datagram = peer.datagram(&to_group);
    datagram.destination = ALL_NODES.into();
    let receivers = || -> Result<Vec<u32>> {
        peer.send_bytes(datagram.encode())?;
        wait::until_idle()?;
        let mut qpns =
            Vec::from_iter(std::iter::from_fn(|| wire.cq.queue.pop()).map(|got| got.qp_num));
        qpns.sort_unstable();
        Ok(qpns)
    };
    for qp in [&a, &b, &a, &b] {
        qp.receive(1, &[wire.mr.sge(0..40)])?;
        qp.attach_mcast(ALL_NODES.octets(), MLID)?;
    }
    expect_eq("receivers", receivers()?, vec![a.qpn, b.qpn])?;
    a.detach_mcast(ALL_NODES.octets(), MLID)?;
    expect_eq("receivers after one has left", receivers()?, vec![b.qpn])
}
