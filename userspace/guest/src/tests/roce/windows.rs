// SPDX-License-Identifier: GPL-2.0-only

//! Memory windows, as the peer meets them.

use super::support::*;
use crate::sys::Errno;
use crate::tests::prelude::expect_errno;
use crate::uverbs::Qp;
use crate::uverbs::abi::command;

tests! {
    "roce.windows" { devices: ["rxe"], sides: ["native"] }
    access {}
    zero_based {}
    other_qp {}
    bounds {}
    invalidation {}
    invalidation_of_free_window { log_sets: ["rxe_failed_receive"] }
    keeps_its_region { logs: ["rxe0: mr#* rxe_dereg_mr:  returned err = -22"] }
}

/// Binds a new window of type `kind` to the bytes 1000 to 1016. Returns its handle and its start.
fn bind(wire: &Wire, qp: &Qp<'_>, kind: u8, access: u32) -> Result<(u32, Remote)> {
    let (handle, old) = wire.window(kind)?;
    let (new, memory) = (old ^ 0x55, wire.region.sge(1000..1016));
    qp.post(Work::new(
        9,
        Operation::Bind {
            old,
            new,
            memory,
            access,
        },
        &[],
    ))?;
    wire.cq.expect(9, Status::Success)?;
    Ok((
        handle,
        Remote {
            address: memory.address,
            rkey: new,
        },
    ))
}

fn write(nth: u32, at: Remote) -> Packet {
    packet(WRITE_ONLY, nth).rdma(at, 16).data(&[1; 16])
}

/// A window of either type gives the access that it was bound with, and no other.
fn access(wire: &Wire) -> Result<()> {
    for kind in [1, 2] {
        let (qp, peer) = wire.connect(RC)?;
        let (_, at) = bind(wire, &qp, kind, access::REMOTE_READ)?;
        let data = wire.fill(1000..1016);
        peer.exchange(
            packet(READ, 0).rdma(at, 16),
            packet(RESPONSE_ONLY, 0).acking(1).data(&data),
        )?;
        peer.exchange(write(1, at), nak(syndrome::ACCESS, 1, 1))?;
    }
    Ok(())
}

/// The addresses of a zero-based window count from its start.
fn zero_based(wire: &Wire) -> Result<()> {
    let (qp, peer) = wire.connect(RC)?;
    let (_, at) = bind(wire, &qp, 2, access::REMOTE_WRITE | access::ZERO_BASED)?;
    peer.exchange(write(0, Remote { address: 0, ..at }), ack(0, 1))?;
    wire.expect_memory(1000, &[1; 16])
}

/// A window of type 1 serves every QP of its PD, and one of type 2 only the QP that bound it.
fn other_qp(wire: &Wire) -> Result<()> {
    let (binder, _) = wire.connect(RC)?;
    let (_qp, peer) = wire.connect(RC)?;
    peer.exchange(
        write(0, bind(wire, &binder, 1, access::REMOTE_WRITE)?.1),
        ack(0, 1),
    )?;
    peer.exchange(
        write(1, bind(wire, &binder, 2, access::REMOTE_WRITE)?.1),
        nak(syndrome::ACCESS, 1, 1),
    )
}

/// A window opens only its own bytes of the region.
fn bounds(wire: &Wire) -> Result<()> {
    let mut written = Vec::new();
    for offset in [984, 1001] {
        let (qp, peer) = wire.connect(RC)?;
        let (_, at) = bind(wire, &qp, 2, access::REMOTE_WRITE)?;
        peer.send(write(
            0,
            Remote {
                rkey: at.rkey,
                ..wire.region.at(offset)
            },
        ))?;
        wait::until_idle()?;
        written.extend((wire.memory.read(offset..offset + 1) != [0]).then_some(offset));
    }
    expect_that(
        "no write outside the window from 1000 to 1016",
        written.is_empty(),
        written,
    )
}

/// After the peer or the owner has invalidated a window, its key is refused.
fn invalidation(wire: &Wire) -> Result<()> {
    let (qp, peer) = wire.connect(RC)?;
    let (_, at) = bind(wire, &qp, 2, access::REMOTE_WRITE)?;
    qp.receive(1, &[])?;
    peer.exchange(packet(SEND_ONLY_INVALIDATE, 0).word(at.rkey), ack(0, 1))?;
    let got = wire.cq.expect(1, Status::Success)?;
    expect_eq(
        "invalidated key",
        (got.flags & completed::WITH_INVALIDATE != 0, got.extra),
        (true, at.rkey.to_ne_bytes()),
    )?;
    peer.exchange(write(1, at), nak(syndrome::ACCESS, 1, 1))?;

    let (qp, peer) = wire.connect(RC)?;
    let (_, at) = bind(wire, &qp, 2, access::REMOTE_WRITE)?;
    qp.post(Work::new(2, Operation::Invalidate(at.rkey), &[]))?;
    wire.cq.expect(2, Status::Success)?;
    peer.exchange(write(0, at), nak(syndrome::ACCESS, 0, 0))
}

/// A SEND that invalidates a window which is not bound ends its receive, with whatever status.
fn invalidation_of_free_window(wire: &Wire) -> Result<()> {
    let (qp, peer) = wire.connect(RC)?;
    qp.receive(1, &[])?;
    peer.send(packet(SEND_ONLY_INVALIDATE, 0).word(wire.window(2)?.1))?;
    let got: crate::uverbs::abi::Completion = wire.cq.next()?;
    expect_eq("completed request", got.id, 1)
}

/// A region cannot be deregistered while a window is bound to it.
fn keeps_its_region(wire: &Wire) -> Result<()> {
    let (qp, _) = wire.connect(RC)?;
    let (window, _) = bind(wire, &qp, 1, access::REMOTE_READ)?;
    let deregister = || wire.context.tell(command::DEREG_MR, wire.region.handle);
    expect_errno("DEREG_MR under a window", deregister(), Errno::EINVAL)?;
    wire.context.tell(command::DEALLOC_MW, window)?;
    deregister().context("DEREG_MR")
}
