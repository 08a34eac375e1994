// SPDX-License-Identifier: GPL-2.0-only

//! The invariant CRC, with no allowance for the CPU's byte order.

use super::support::*;

tests! {
    "roce.icrc" { devices: ["rxe"], sides: ["native"] }
    sent {}
    received {}
}

/// rxe sends the ICRC with its least significant byte first, as Ethernet sends its own CRC.
fn sent(wire: &Wire) -> Result<()> {
    let (qp, peer) = wire.connect(IB_UVERBS_QPT_RC)?;
    qp.post(SendWr::new(1, Operation::Send, &[]).inline(&random(33)))?;
    let (_, icrc, right) = peer.receive_unchecked()?;
    let how = if icrc.iter().rev().eq(&right) {
        "its bytes backwards"
    } else {
        "another"
    };
    expect_that("the specification's ICRC", icrc == right, how)
}

/// rxe accepts a packet with the specification's ICRC.
fn received(wire: &Wire) -> Result<()> {
    let (_qp, mut peer) = wire.connect(IB_UVERBS_QPT_RC)?;
    peer.backwards = false;
    peer.send(packet(WRITE_ONLY, 0).rdma(THEIRS, 0).asking())?;
    wait::until_idle()?;
    expect_that(
        "an ACK for a packet with the right ICRC",
        peer.hears_within(Default::default())?,
        "none",
    )
}
