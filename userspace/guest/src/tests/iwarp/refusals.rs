// SPDX-License-Identifier: GPL-2.0-only

//! Requests that siw must refuse. Each ends its connection with a TERMINATE that names the cause.

use super::support::*;
use crate::clients::uverbs::Mr;

tests! {
    "iwarp.refusals" { devices: ["siw"], sides: ["native"] }
    layout {}
    writes {}
    write_that_wraps {}
    segments_of_a_write { logs: ["siw: [QP *]: write stag: * != *", "siw: [QP *]: write off: * != *"] }
    reads {}
    state_after_refused_read {}
    too_many_reads { logs: ["siw: [QP *]: IRQ exceeded or null, size 2"] }
    sends { logs: ["siw: [QP *]: invalid ddp qn 3 for send", "siw: [QP *]: send msn: 2 != 1", "siw: [QP *], send mo: 4 != 0"] }
    long_send {}
    invalidations {}
    headers {
        logs: [
            "siw: received ddp version unsupported 2",
            "siw: received rdmap version unsupported 2",
            "siw: received unknown packet type 8",
            "siw: short mpa_len 14 for opcode 3 (hdr_len 20)",
        ],
    }
    crc { logs: ["siw: crc error. in: *, own *, op 3"] }
}

/// Checks each case on a connection of its own, and that the first page stays empty.
fn expect_refusals(wire: &TcpWire, cases: Vec<(&str, Segment, Cause)>) -> Result<()> {
    for (what, segment, cause) in cases {
        let link = wire.accept()?;
        link.peer.send(segment)?;
        go_on(expect_end(&link, cause).context(what.to_owned()));
    }
    wire.expect_memory(0, &[0; 200])
}

/// A TERMINATE has its layer in the top four bits, its type below those, and then its code and flags.
fn layout(wire: &TcpWire) -> Result<()> {
    const WITH_DDP_HEADER: u8 = 0xc0;
    let link = wire.accept()?;
    link.peer.send(untagged(SEND, 1))?;
    let [first, code] = Cause::NO_BUFFER.encode();
    expect_bytes(
        "the cause",
        &link.peer.terminate()?,
        &[first, code, WITH_DDP_HEADER, 0],
    )
}

/// Bytes 100 to 200, with this `access`.
fn part(wire: &TcpWire, access: u32) -> Result<Mr> {
    Ok(wire.reg_mr(wire.request(100..200, access))?)
}

/// The same in another PD.
fn foreign(wire: &TcpWire) -> Result<Mr> {
    let pd = wire.context.alloc_pd()?;
    Ok(wire.reg_mr(ib_uverbs_reg_mr {
        pd_handle: pd,
        ..wire.request(100..200, ALL_ACCESS)
    })?)
}

fn with_key(at: Remote, flip: u32) -> Remote {
    Remote {
        rkey: at.rkey ^ flip,
        ..at
    }
}

/// A write needs the whole key of an MR of the QP's PD that allows it, and must stay within that.
fn writes(wire: &TcpWire) -> Result<()> {
    let (own, write) = (part(wire, ALL_ACCESS)?, |to| {
        tagged(WRITE, to).data(b"1234")
    });
    expect_refusals(
        wire,
        vec![
            (
                "an unknown key",
                write(with_key(own.at(0), 1 << 20)),
                Cause::STAG,
            ),
            (
                "another last byte",
                write(with_key(own.at(0), 1)),
                Cause::STAG,
            ),
            ("another PD", write(foreign(wire)?.at(0)), Cause::OWNER),
            // DDP has no code for this.
            (
                "no permission",
                write(
                    part(
                        wire,
                        IB_UVERBS_ACCESS_LOCAL_WRITE | IB_UVERBS_ACCESS_REMOTE_READ,
                    )?
                    .at(0),
                ),
                Cause::STAG,
            ),
            (
                "a byte before",
                write(Remote {
                    address: own.iova - 1,
                    ..own.at(0)
                }),
                Cause::BOUNDS,
            ),
            ("a byte after", write(own.at(97)), Cause::BOUNDS),
        ],
    )
}

/// An address whose end wraps round is out of bounds too.
fn write_that_wraps(wire: &TcpWire) -> Result<()> {
    let to = Remote {
        address: u64::MAX - 1,
        ..wire.mr.at(0)
    };
    expect_refusals(
        wire,
        vec![("a wrap", tagged(WRITE, to).data(b"1234"), Cause::BOUNDS)],
    )
}

/// A write's second segment must go on where the first has ended.
fn segments_of_a_write(wire: &TcpWire) -> Result<()> {
    for (to, cause) in [
        (part(wire, ALL_ACCESS)?.at(0), Cause::STAG),
        (wire.mr.at(100), Cause::BOUNDS),
    ] {
        let link = wire.accept()?;
        link.peer
            .send(tagged(WRITE, wire.mr.at(1000)).more().data(b"1234"))?;
        link.peer.send(tagged(WRITE, to).data(b"5678"))?;
        expect_end(&link, cause)?;
    }
    wire.expect_memory(100, &[])
}

/// A read needs all that a write does, and the next number.
fn reads(wire: &TcpWire) -> Result<()> {
    let (own, read) = (part(wire, ALL_ACCESS)?, |from| {
        read_request(1, THEIRS, 4, from)
    });
    let cases = [
        (
            "an unknown key",
            read(with_key(own.at(0), 1 << 20)),
            Cause::READ_STAG,
        ),
        (
            "another last byte",
            read(with_key(own.at(0), 1)),
            Cause::READ_STAG,
        ),
        ("another PD", read(foreign(wire)?.at(0)), Cause::READ_OWNER),
        (
            "no permission",
            read(
                part(
                    wire,
                    IB_UVERBS_ACCESS_LOCAL_WRITE | IB_UVERBS_ACCESS_REMOTE_WRITE,
                )?
                .at(0),
            ),
            Cause::READ_RIGHTS,
        ),
        ("a byte after", read(own.at(97)), Cause::READ_BOUNDS),
        (
            "the second number",
            read_request(2, THEIRS, 4, own.at(0)),
            Cause::SEQUENCE,
        ),
    ];
    for (what, segment, cause) in cases {
        let Link { peer, id, .. } = &wire.accept()?;
        peer.send(segment)?;
        if go_on(peer.expect_terminate(cause).context(what)).is_some() {
            id.expect(RDMA_CM_EVENT_DISCONNECTED)?;
        }
        id.destroy()?;
    }
    Ok(())
}

/// A refused read puts the QP into the error state, as any other refusal does.
fn state_after_refused_read(wire: &TcpWire) -> Result<()> {
    let read = read_request(1, THEIRS, 4, with_key(wire.mr.at(0), 1));
    expect_refusals(wire, vec![("a read", read, Cause::READ_STAG)])
}

/// The peer may not have more reads under way than was agreed.
fn too_many_reads(wire: &TcpWire) -> Result<()> {
    let link = wire.accept()?;
    let frames = (1..=4).flat_map(|nth| {
        link.peer
            .frame(&read_request(nth, THEIRS, 4, wire.mr.at(0)))
    });
    link.peer.write(&Vec::from_iter(frames))?;
    expect_end(&link, Cause::STREAM)
}

/// Checks that `segment` ends the connection, and that the receive on `into` fails.
fn expect_failed_receive(wire: &TcpWire, into: Mr, segment: Segment, cause: Cause) -> Result<u32> {
    let link = wire.accept()?;
    link.qp.receive(1, &[into.sge(0..100)])?;
    link.peer.send(segment)?;
    go_on(expect_end(&link, cause));
    let got = wire.cq.next()?;
    expect_that("a failed receive", got.wr_id == 1 && got.status != 0, got)?;
    // A connection that has wrongly gone on would send its events to the next case.
    link.id.destroy()?;
    Ok(got.status)
}

/// A send needs a receive that may be written, its own queue, the next number and the next offset.
fn sends(wire: &TcpWire) -> Result<()> {
    let send = |nth| untagged(SEND, nth).data(b"1234");
    for (into, segment, cause) in [
        (wire.mr, send(1).in_queue(3), Cause::QUEUE),
        (wire.mr, send(2), Cause::SEQUENCE),
        (wire.mr, send(1).at(4), Cause::OFFSET),
        (part(wire, 0)?, send(1), Cause::PLACEMENT),
    ] {
        expect_failed_receive(wire, into, segment, cause)?;
    }
    expect_refusals(wire, vec![("no receive", send(1), Cause::NO_BUFFER)])
}

/// A send that is one byte too long for its receive is named so on both sides.
fn long_send(wire: &TcpWire) -> Result<()> {
    let status = expect_failed_receive(
        wire,
        wire.mr,
        untagged(SEND, 1).data(&[1; 101]),
        Cause::TOO_LONG,
    )?;
    expect_eq(
        "status",
        Status::from_number(status),
        Some(Status::LocalLength),
    )?;
    wire.expect_memory(100, &[])
}

/// A send cannot invalidate a key that does not exist, or one of another PD.
fn invalidations(wire: &TcpWire) -> Result<()> {
    for (stag, cause) in [
        (wire.mr.rkey ^ 1 << 20, Cause::INVALIDATION),
        (foreign(wire)?.rkey, Cause::FOREIGN_INVALIDATION),
    ] {
        expect_failed_receive(
            wire,
            wire.mr,
            untagged(SEND_INVALIDATE, 1).invalidating(stag),
            cause,
        )?;
    }
    Ok(())
}

/// Other versions, an unknown opcode and a frame that is shorter than its header are refused.
fn headers(wire: &TcpWire) -> Result<()> {
    let write = || tagged(WRITE, wire.mr.at(0)).data(b"1234");
    expect_refusals(
        wire,
        vec![
            ("DDP 2, tagged", write().flip(0, 3), Cause::TAGGED_VERSION),
            (
                "DDP 2, untagged",
                untagged(SEND, 1).flip(0, 3),
                Cause::UNTAGGED_VERSION,
            ),
            ("RDMAP 2", write().flip(1, 0xc0), Cause::RDMAP_VERSION),
            ("opcode 8", write().flip(1, 8), Cause::OPCODE),
            (
                "a short frame",
                Segment(untagged(SEND, 1).0[..14].into()),
                Cause::FRAMING,
            ),
        ],
    )
}

/// A frame with a wrong CRC fails its receive.
fn crc(wire: &TcpWire) -> Result<()> {
    let link = wire.accept()?;
    link.qp.receive(1, &[wire.mr.sge(0..100)])?;
    let mut frame = link.peer.frame(&untagged(SEND, 1).data(b"1234"));
    frame[21] ^= 1;
    link.peer.write(&frame)?;
    expect_end(&link, Cause::CRC)?;
    let got = wire.cq.next()?;
    expect_that("a failed receive", got.status != 0, got)
}
