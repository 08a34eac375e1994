// SPDX-License-Identifier: GPL-2.0-only

//! How siw gets from the SGEs of a work request to memory, and lets go of it again.

use super::support::*;
use crate::clients::uverbs::MEMORY_LEN;
use crate::executor::{Memory, files};

tests! {
    "iwarp.sges" { devices: ["siw"], sides: ["native"] }
    too_many {}
    empty_in_receive {}
    bad_header_within_write { logs: ["siw: received unknown packet type 8", "siw: received rdmap version unsupported 2"] }
    short_send_by_iova {}
}

/// A send whose `num_sge` is more than its queue entry holds fails, and sends nothing.
fn too_many(wire: &TcpWire) -> Result<()> {
    for num_sge in [7, 255] {
        let Link { qp, id, peer } = wire.connect()?;
        let sges = vec![wire.mr.sge(0..1); num_sge];
        qp.post(SendWr::new(1, Operation::Send, &sges))?;
        peer.expect_terminate(Cause::LOCAL)?;
        id.expect(RDMA_CM_EVENT_DISCONNECTED)?;
        let got = wire.cq.next()?;
        expect_that("a failed send", got.wr_id == 1 && got.status != 0, got)?;
    }
    Ok(())
}

/// The line of this process's status that says how much of its memory is pinned.
fn pinned() -> Result<String> {
    let status = files::read("/proc/self/status")?;
    let amount = status.lines().find_map(|line| line.strip_prefix("VmPin:"));
    Ok(amount.context("no VmPin")?.trim().into())
}

/// A completed receive holds no MR, not even one that comes after an empty SGE.
fn empty_in_receive(wire: &TcpWire) -> Result<()> {
    let Link { qp, peer, .. } = wire.accept()?;
    let before = pinned()?;
    let mr = wire.reg_mr(wire.request(0..100, IB_UVERBS_ACCESS_LOCAL_WRITE))?;
    qp.receive(1, &[mr.sge(0..0), mr.sge(0..100)])?;
    peer.send(untagged(SEND, 1).data(b"data"))?;
    wire.cq.expect_done(1, IB_WC_RECV, 4)?;
    wire.expect_memory(0, b"data")?;
    wire.context.dereg_mr(mr.handle)?;
    wait::until_idle()?;
    expect_eq("pinned memory", pinned()?, before)
}

/// A write that a refused header cuts short lets go of its MR, whichever opcode that header has.
fn bad_header_within_write(wire: &TcpWire) -> Result<()> {
    let request = read_request(1, THEIRS, 4, wire.mr.at(0));
    for (segment, cause) in [
        (tagged(WRITE, wire.mr.at(4)).flip(1, 8), Cause::OPCODE),
        (request.flip(1, 0xc0), Cause::RDMAP_VERSION),
    ] {
        let link = wire.accept()?;
        let before = pinned()?;
        let mr = wire.reg_mr(wire.request(0..100, ALL_ACCESS))?;
        link.peer
            .send(tagged(WRITE, mr.at(0)).more().data(b"1234"))?;
        link.peer.send(segment)?;
        expect_end(&link, cause)?;
        wire.context.dereg_mr(mr.handle)?;
        wait::until_idle()?;
        expect_eq("pinned memory", pinned()?, before)?;
    }
    Ok(())
}

/// A send takes its bytes from the MR, and not from what the process has at the MR's IOVA.
/// siw has a path of its own for up to 32 bytes.
fn short_send_by_iova(wire: &TcpWire) -> Result<()> {
    const START: usize = 4090;
    let Link { qp, peer, .. } = wire.connect()?;
    let zeros = Memory::new(MEMORY_LEN)?;
    let data = wire.fill(START..START + 33);
    let mr = wire.reg_mr(ib_uverbs_reg_mr {
        hca_va: zeros.address(START),
        ..wire.request(START..START + 33, 0)
    })?;
    for (nth, len) in (1..).zip([33, 32, 1]) {
        qp.post(SendWr::new(nth.into(), Operation::Send, &[mr.sge(0..len)]))?;
        wire.cq.expect_done(nth.into(), IB_WC_SEND, len)?;
        peer.expect(untagged(SEND, nth).data(&data[..len]))?;
    }
    Ok(())
}
