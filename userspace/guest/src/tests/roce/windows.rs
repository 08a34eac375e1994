// SPDX-License-Identifier: GPL-2.0-only

//! Memory windows (MWs), as the peer meets them.

use super::support::*;
use crate::clients::uverbs::Qp;
use crate::sys::Errno;
use crate::tests::prelude::expect_errno;

tests! {
    "roce.windows" { devices: ["rxe"], sides: ["native"] }
    access {}
    zero_based {}
    other_qp {}
    bounds {}
    bad_binds { log_sets: ["rxe_failed_send"] }
    bound_twice { log_sets: ["rxe_failed_send"] }
    unbinding {}
    invalidation {}
    invalidation_of_free_window { log_sets: ["rxe_failed_receive"] }
    keeps_its_region {
        logs: ["rxe0: mr#* rxe_dereg_mr:  returned err = -22", "rxe_dereg_mr: * callbacks suppressed"],
    }
}

/// The request, with the id 9, that binds the MW with the key `old` under the key `new`.
fn binding(old: u32, new: u32, memory: ib_uverbs_sge, access: u32) -> SendWr {
    SendWr::new(
        9,
        Operation::Bind {
            old,
            new,
            memory,
            access,
        },
        &[],
    )
}

/// Binds a new MW of type `kind` to the bytes 1000 to 1016. Returns its handle and its start.
fn bind(wire: &Wire, qp: &Qp<'_>, kind: u8, access: u32) -> Result<(u32, Remote)> {
    let mw = wire.alloc_mw(kind)?;
    let (new, memory) = (mw.rkey ^ 0x55, wire.mr.sge(1000..1016));
    qp.post(binding(mw.rkey, new, memory, access))?;
    wire.cq.expect(9, Status::Success)?;
    Ok((
        mw.mw_handle,
        Remote {
            address: memory.addr,
            rkey: new,
        },
    ))
}

fn write(nth: u32, at: Remote) -> Packet {
    packet(WRITE_ONLY, nth).rdma(at, 16).data(&[1; 16])
}

/// An MW of either type gives the access that it was bound with, and no other.
fn access(wire: &Wire) -> Result<()> {
    for kind in [IB_MW_TYPE_1, IB_MW_TYPE_2] {
        let (qp, peer) = wire.connect(IB_UVERBS_QPT_RC)?;
        let (_, at) = bind(wire, &qp, kind, IB_UVERBS_ACCESS_REMOTE_READ)?;
        let data = wire.fill(1000..1016);
        peer.exchange(
            packet(READ, 0).rdma(at, 16),
            packet(RESPONSE_ONLY, 0).acking(1).data(&data),
        )?;
        peer.exchange(write(1, at), nak(syndrome::ACCESS, 1, 1))?;
    }
    Ok(())
}

/// The addresses of a zero-based MW count from its start.
fn zero_based(wire: &Wire) -> Result<()> {
    let (qp, peer) = wire.connect(IB_UVERBS_QPT_RC)?;
    let (_, at) = bind(
        wire,
        &qp,
        IB_MW_TYPE_2,
        IB_UVERBS_ACCESS_REMOTE_WRITE | IB_UVERBS_ACCESS_ZERO_BASED,
    )?;
    peer.exchange(write(0, Remote { address: 0, ..at }), ack(0, 1))?;
    wire.expect_memory(1000, &[1; 16])
}

/// An MW of type 1 serves every QP of its PD, and one of type 2 only the QP that bound it.
fn other_qp(wire: &Wire) -> Result<()> {
    let (binder, _) = wire.connect(IB_UVERBS_QPT_RC)?;
    let (_qp, peer) = wire.connect(IB_UVERBS_QPT_RC)?;
    peer.exchange(
        write(
            0,
            bind(wire, &binder, IB_MW_TYPE_1, IB_UVERBS_ACCESS_REMOTE_WRITE)?.1,
        ),
        ack(0, 1),
    )?;
    peer.exchange(
        write(
            1,
            bind(wire, &binder, IB_MW_TYPE_2, IB_UVERBS_ACCESS_REMOTE_WRITE)?.1,
        ),
        nak(syndrome::ACCESS, 1, 1),
    )
}

/// An MW opens only its own bytes of the MR.
fn bounds(wire: &Wire) -> Result<()> {
    let mut written = Vec::new();
    for offset in [984, 1001] {
        let (qp, peer) = wire.connect(IB_UVERBS_QPT_RC)?;
        let (_, at) = bind(wire, &qp, IB_MW_TYPE_2, IB_UVERBS_ACCESS_REMOTE_WRITE)?;
        peer.send(write(
            0,
            Remote {
                rkey: at.rkey,
                ..wire.mr.at(offset)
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

/// Has a bind fail on a QP of its own. Returns the key that it has asked for.
fn fail_to_bind(wire: &Wire, old: u32, memory: ib_uverbs_sge, access: u32) -> Result<u32> {
    let (qp, _) = wire.connect(IB_UVERBS_QPT_RC)?;
    let new = old ^ 0x33;
    qp.post(binding(old, new, memory, access))?;
    let got: ib_uverbs_wc = wire.cq.next()?;
    expect_that("a failed bind", got.status != 0, got).map(|()| new)
}

/// A bind fails, and its key opens nothing.
fn expect_no_bind(wire: &Wire, old: u32, memory: ib_uverbs_sge, access: u32) -> Result<()> {
    let at = Remote {
        address: memory.addr,
        rkey: fail_to_bind(wire, old, memory, access)?,
    };
    let (_qp, peer) = wire.connect(IB_UVERBS_QPT_RC)?;
    peer.exchange(write(0, at), nak(syndrome::ACCESS, 0, 0))
}

/// A bind needs the right keys, bytes within an MR of the MW's PD, and that MR's consent.
fn bad_binds(wire: &Wire) -> Result<()> {
    const WRITE: u32 = IB_UVERBS_ACCESS_REMOTE_WRITE;
    let of = |request| {
        wire.reg_mr(request).map(|mr| ib_uverbs_sge {
            lkey: mr.lkey,
            ..wire.mr.sge(1000..1016)
        })
    };
    let usual = wire.request(1000..1016, ALL_ACCESS);
    let good = of(usual)?;
    let pd = wire.context.alloc_pd()?;
    let (before, past) = (good.addr - 1, good.addr + 1);
    for (what, kind, memory, access) in [
        (
            "a byte before the region",
            IB_MW_TYPE_2,
            ib_uverbs_sge {
                addr: before,
                ..good
            },
            WRITE,
        ),
        (
            "a byte past the region",
            IB_MW_TYPE_2,
            ib_uverbs_sge { addr: past, ..good },
            WRITE,
        ),
        (
            "too many bytes from zero",
            IB_MW_TYPE_2,
            ib_uverbs_sge { length: 17, ..good },
            WRITE | IB_UVERBS_ACCESS_ZERO_BASED,
        ),
        (
            "no bytes",
            IB_MW_TYPE_2,
            ib_uverbs_sge { length: 0, ..good },
            WRITE,
        ),
        (
            "type 1 from zero",
            IB_MW_TYPE_1,
            good,
            WRITE | IB_UVERBS_ACCESS_ZERO_BASED,
        ),
        (
            "a wrong lkey",
            IB_MW_TYPE_2,
            ib_uverbs_sge {
                lkey: good.lkey ^ 1,
                ..good
            },
            WRITE,
        ),
        (
            "no such region",
            IB_MW_TYPE_2,
            ib_uverbs_sge {
                lkey: u32::MAX,
                ..good
            },
            WRITE,
        ),
        (
            "a region of another PD",
            IB_MW_TYPE_2,
            of(ib_uverbs_reg_mr {
                pd_handle: pd,
                ..usual
            })?,
            WRITE,
        ),
        (
            "a region that takes no windows",
            IB_MW_TYPE_2,
            of(wire.request(1000..1016, IB_UVERBS_ACCESS_LOCAL_WRITE))?,
            WRITE,
        ),
        (
            "a region that is not writable",
            IB_MW_TYPE_2,
            of(wire.request(1000..1016, IB_UVERBS_ACCESS_MW_BIND))?,
            WRITE,
        ),
    ] {
        let mw = wire.alloc_mw(kind)?;
        go_on(expect_no_bind(wire, mw.rkey, memory, access).context(what));
        // An MW that was bound after all can hold its QP for longer than the test may take.
        wire.context
            .dealloc_mw(mw.mw_handle)
            .context("DEALLOC_MW")?;
    }
    let request = ib_uverbs_alloc_mw {
        pd_handle: pd,
        mw_type: IB_MW_TYPE_2,
        ..rdmatest_ops::Record::ZERO
    };
    let foreign = wire.context.call(request)?.rkey;
    for (what, old) in [
        ("a window of another PD", foreign),
        ("a wrong rkey", wire.alloc_mw(IB_MW_TYPE_2)?.rkey ^ 1),
        ("no such window", u32::MAX),
    ] {
        expect_no_bind(wire, old, good, WRITE).context(what)?;
    }
    Ok(())
}

/// An MW of type 2 cannot be bound again before it is invalidated, and stays as it was.
fn bound_twice(wire: &Wire) -> Result<()> {
    let (qp, peer) = wire.connect(IB_UVERBS_QPT_RC)?;
    let (_, at) = bind(wire, &qp, IB_MW_TYPE_2, IB_UVERBS_ACCESS_REMOTE_WRITE)?;
    fail_to_bind(
        wire,
        at.rkey,
        wire.mr.sge(0..16),
        IB_UVERBS_ACCESS_REMOTE_WRITE,
    )?;
    peer.exchange(write(0, at), ack(0, 1))?;
    wire.expect_memory(1000, &[1; 16])
}

/// A bind of no bytes closes an MW of type 1, and lets go of its MR.
fn unbinding(wire: &Wire) -> Result<()> {
    let (qp, peer) = wire.connect(IB_UVERBS_QPT_RC)?;
    let (_, at) = bind(wire, &qp, IB_MW_TYPE_1, IB_UVERBS_ACCESS_REMOTE_WRITE)?;
    qp.post(binding(
        at.rkey,
        at.rkey,
        wire.mr.sge(0..0),
        IB_UVERBS_ACCESS_REMOTE_WRITE,
    ))?;
    wire.cq.expect(9, Status::Success)?;
    peer.exchange(write(0, at), nak(syndrome::ACCESS, 0, 0))?;
    wire.context.dereg_mr(wire.mr.handle).context("DEREG_MR")
}

/// After the peer or the owner has invalidated an MW, its key is refused.
fn invalidation(wire: &Wire) -> Result<()> {
    let (qp, peer) = wire.connect(IB_UVERBS_QPT_RC)?;
    let (_, at) = bind(wire, &qp, IB_MW_TYPE_2, IB_UVERBS_ACCESS_REMOTE_WRITE)?;
    qp.receive(1, &[])?;
    peer.exchange(packet(SEND_ONLY_INVALIDATE, 0).word(at.rkey), ack(0, 1))?;
    let got = wire.cq.expect(1, Status::Success)?;
    expect_eq(
        "invalidated key",
        (got.wc_flags & IB_WC_WITH_INVALIDATE != 0, got.ex),
        (true, at.rkey.to_ne_bytes()),
    )?;
    peer.exchange(write(1, at), nak(syndrome::ACCESS, 1, 1))?;

    let (qp, peer) = wire.connect(IB_UVERBS_QPT_RC)?;
    let (_, at) = bind(wire, &qp, IB_MW_TYPE_2, IB_UVERBS_ACCESS_REMOTE_WRITE)?;
    qp.post(SendWr::new(2, Operation::Invalidate(at.rkey), &[]))?;
    wire.cq.expect(2, Status::Success)?;
    peer.exchange(write(0, at), nak(syndrome::ACCESS, 0, 0))
}

/// A SEND that invalidates an MW which is not bound ends its receive, with whatever status.
fn invalidation_of_free_window(wire: &Wire) -> Result<()> {
    let (qp, peer) = wire.connect(IB_UVERBS_QPT_RC)?;
    qp.receive(1, &[])?;
    peer.send(packet(SEND_ONLY_INVALIDATE, 0).word(wire.alloc_mw(IB_MW_TYPE_2)?.rkey))?;
    let got: ib_uverbs_wc = wire.cq.next()?;
    expect_eq("completed request", got.wr_id, 1)
}

/// An MR cannot be deregistered while an MW is bound to it.
fn keeps_its_region(wire: &Wire) -> Result<()> {
    let (qp, _) = wire.connect(IB_UVERBS_QPT_RC)?;
    let (mw, _) = bind(wire, &qp, IB_MW_TYPE_1, IB_UVERBS_ACCESS_REMOTE_READ)?;
    let deregister = || wire.context.dereg_mr(wire.mr.handle);
    expect_errno("DEREG_MR under a window", deregister(), Errno::EINVAL)?;
    wire.context.dealloc_mw(mw)?;
    deregister().context("DEREG_MR")
}
