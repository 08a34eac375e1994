// SPDX-License-Identifier: GPL-2.0-only

//! Requests that rxe must refuse with a NAK, and packets that it must drop in silence.

use super::support::*;

tests! {
    "roce.refusals" { devices: ["rxe"], sides: ["native"] }
    keys {}
    bounds {}
    permissions {}
    invalid_requests {}
    data_in_empty_write {}
    opcode_sequence { log_sets: ["rxe_failed_receive"] }
    malformed {}
}

/// On a new QP, the last of `packets` gets a NAK, and the QP ends in error with no byte at 1000 written.
fn expect_nak(
    wire: &Wire,
    settings: ib_uverbs_modify_qp,
    syndrome: u8,
    packets: &[Packet],
) -> Result<()> {
    let (qp, peer) = wire.connect_with(settings)?;
    qp.receive(1, &[wire.mr.sge(8192..9000)])?;
    for packet in packets.iter() {
        peer.send(packet.clone())?;
    }
    peer.expect(nak(syndrome, packets.len() as u32 - 1, 0))?;
    qp.expect_state(IB_QPS_ERR)?;
    wire.expect_memory(992, &[0; 32])
}

fn accesses(at: Remote) -> [Packet; 3] {
    [
        packet(WRITE_ONLY, 0).rdma(at, 8).data(&[1; 8]),
        packet(READ, 0).rdma(at, 8),
        packet(FETCH_ADD, 0).atomic(at, 1, 0),
    ]
}

fn expect_no_access(wire: &Wire, what: &str, at: Remote) -> Result<()> {
    for request in accesses(at) {
        expect_nak(wire, Wire::SETTINGS, syndrome::ACCESS, &[request])
            .with_context(|| what.to_owned())?;
    }
    Ok(())
}

/// A key is refused if its low byte is wrong, if its MR is gone, or if it is of another PD.
fn keys(wire: &Wire) -> Result<()> {
    let good = wire.mr.at(1000);
    expect_no_access(
        wire,
        "a wrong low byte",
        Remote {
            rkey: good.rkey ^ 1,
            ..good
        },
    )?;
    let cookie = wire.usual_qp(IB_UVERBS_QPT_RC).user_handle;
    go_on(
        wire.context
            .expect_events(&[(cookie, IB_EVENT_QP_ACCESS_ERR); 3]),
    );

    let gone = wire.reg_mr(wire.request(0..2000, ALL_ACCESS))?;
    wire.context.dereg_mr(gone.handle)?;
    expect_no_access(wire, "a region that is gone", gone.at(1000))?;
    let pd = wire.context.alloc_pd()?;
    let foreign = wire.reg_mr(ib_uverbs_reg_mr {
        pd_handle: pd,
        ..wire.request(0..2000, ALL_ACCESS)
    })?;
    expect_no_access(wire, "another PD", foreign.at(1000))
}

/// An MR can be used up to its last byte, and not a byte beyond either end.
fn bounds(wire: &Wire) -> Result<()> {
    let mr = |range| wire.reg_mr(wire.request(range, ALL_ACCESS));
    expect_no_access(wire, "past the end", mr(0..1007)?.at(1000))?;
    let late = mr(1001..2000)?.at(0);
    expect_no_access(
        wire,
        "before the start",
        Remote {
            address: late.address - 1,
            ..late
        },
    )?;
    expect_no_access(
        wire,
        "a sum that wraps",
        Remote {
            address: u64::MAX - 7,
            ..late
        },
    )?;

    let (_qp, peer) = wire.connect(IB_UVERBS_QPT_RC)?;
    peer.exchange(
        packet(WRITE_ONLY, 0)
            .rdma(mr(1000..1008)?.at(0), 8)
            .data(&[1; 8]),
        ack(0, 1),
    )?;
    wire.expect_memory(1000, &[1; 8])
}

/// A WRITE of no bytes needs no key, so it must not carry any data.
fn data_in_empty_write(wire: &Wire) -> Result<()> {
    let write = packet(WRITE_ONLY, 0).rdma(wire.mr.at(1000), 0);
    expect_nak(
        wire,
        Wire::SETTINGS,
        syndrome::INVALID_REQUEST,
        &[write.data(&[1; 8])],
    )
}

/// Each kind of access needs its own permission, from both the MR and the QP.
fn permissions(wire: &Wire) -> Result<()> {
    for (index, bit) in [
        IB_UVERBS_ACCESS_REMOTE_WRITE,
        IB_UVERBS_ACCESS_REMOTE_READ,
        IB_UVERBS_ACCESS_REMOTE_ATOMIC,
    ]
    .into_iter()
    .enumerate()
    {
        let mr = wire.reg_mr(wire.request(0..2000, ALL_ACCESS & !bit))?;
        expect_nak(
            wire,
            Wire::SETTINGS,
            syndrome::ACCESS,
            &accesses(mr.at(1000))[index..=index],
        )?;
        let settings = ib_uverbs_modify_qp {
            qp_access_flags: REMOTE_ACCESS & !bit,
            ..Wire::SETTINGS
        };
        expect_nak(
            wire,
            settings,
            syndrome::INVALID_REQUEST,
            &accesses(wire.mr.at(1000))[index..=index],
        )?;
    }
    Ok(())
}

/// A misaligned atomic, a length that does not fit, and a READ with no resources are invalid.
fn invalid_requests(wire: &Wire) -> Result<()> {
    let at = wire.mr.at(1000);
    for (what, request) in [
        (
            "a misaligned atomic",
            packet(FETCH_ADD, 0).atomic(wire.mr.at(1004), 1, 0),
        ),
        (
            "more data than the RETH says",
            packet(WRITE_ONLY, 0).rdma(at, 4).data(&[1; 8]),
        ),
        (
            "less data than the RETH says",
            packet(WRITE_ONLY, 0).rdma(at, 12).data(&[1; 8]),
        ),
        (
            "more than the MTU",
            packet(WRITE_ONLY, 0).rdma(at, 260).data(&[1; 260]),
        ),
        (
            "a short first packet",
            packet(WRITE_FIRST, 0).rdma(at, 600).data(&[1; 252]),
        ),
        ("more than 2 GiB", packet(READ, 0).rdma(at, (1 << 31) + 1)),
        (
            "a short ATOMIC WRITE",
            packet(ATOMIC_WRITE, 0).rdma(at, 4).data(&[1; 4]),
        ),
    ] {
        expect_nak(wire, Wire::SETTINGS, syndrome::INVALID_REQUEST, &[request]).context(what)?;
    }
    let settings = ib_uverbs_modify_qp {
        max_dest_rd_atomic: 0,
        ..Wire::SETTINGS
    };
    expect_nak(
        wire,
        settings,
        syndrome::INVALID_REQUEST,
        &[packet(READ, 0).rdma(at, 8)],
    )
}

/// A message must start with a first packet, and end with a last one of its own kind.
fn opcode_sequence(wire: &Wire) -> Result<()> {
    let full = |opcode, nth| packet(opcode, nth).data(&[1; 256]);
    let write = packet(WRITE_FIRST, 0)
        .rdma(wire.mr.at(4096), 512)
        .data(&[1; 256]);
    for packets in [
        vec![full(SEND_MIDDLE, 0)],
        vec![full(WRITE_LAST, 0)],
        vec![full(SEND_FIRST, 0), full(SEND_ONLY, 1)],
        vec![full(SEND_FIRST, 0), packet(SEND_LAST, 1)],
        vec![write, full(SEND_LAST, 1)],
    ] {
        let opcodes = Vec::from_iter(packets.iter().map(|packet| packet.bth.opcode));
        expect_nak(wire, Wire::SETTINGS, syndrome::INVALID_REQUEST, &packets)
            .context(format!("opcodes {opcodes:?}"))?;
    }
    Ok(())
}

/// A damaged or misaddressed packet has no answer and no effect, and the connection goes on.
fn malformed(wire: &Wire) -> Result<()> {
    let (qp, peer) = wire.connect(IB_UVERBS_QPT_RC)?;
    let good = packet(WRITE_ONLY, 0)
        .rdma(wire.mr.at(0), 4)
        .data(&[1; 4])
        .asking();
    let with = |change: &dyn Fn(&mut ib_wire::transport::Bth)| {
        peer.datagram(&good.clone().changed(change)).encode()
    };
    let cut = |len| {
        let mut datagram = peer.datagram(&good);
        datagram.transport.truncate(len);
        datagram.encode()
    };
    let mut damaged = with(&|_| ());
    *damaged.iter_mut().nth_back(4).context("no payload")? ^= 1;
    let mut stranger = peer.datagram(&good);
    stranger.source = [198, 51, 100, 3].into();
    for (what, bytes) in [
        ("a wrong ICRC", damaged),
        ("another sender", stranger.encode()),
        ("another P_Key", with(&|bth| bth.pkey = 0x8001)),
        ("another version", with(&|bth| bth.version = 1)),
        ("a reserved opcode", with(&|bth| bth.opcode = 0x1f)),
        ("an opcode of UC", with(&|bth| bth.opcode |= 0x20)),
        ("QP0", with(&|bth| bth.qpn = qp.qpn)),
        ("a QP that does not exist", with(&|bth| bth.qpn = 0x100)),
        ("half a BTH", cut(6)),
        ("half a RETH", cut(20)),
        (
            "padding with no payload",
            peer.datagram(&packet(SEND_ONLY, 0).changed(|bth| bth.pad = 3))
                .encode(),
        ),
    ] {
        peer.send_bytes(bytes)?;
        peer.expect_silence()
            .and_then(|()| wire.expect_memory(0, &[]))
            .context(what)?;
    }
    expect_eq("count of bad P_Keys", wire.port()?.bad_pkey_cntr, 1)?;
    peer.exchange(good, ack(0, 1))
}
