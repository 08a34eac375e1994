// SPDX-License-Identifier: GPL-2.0-only

//! The simulator carries the kernel's own IPoIB, which takes nearly all of it: the SA,
//! multicast, UD, and the connection manager with RC.

use crate::fixtures::ipoib::Interfaces;
use crate::tests::prelude::*;

tests! {
    "sim.ipoib" { devices: ["sim"], manual_modules: ["ib_ipoib"], sides: ["native"] }
    datagram {}
    connected { config: ["INFINIBAND_IPOIB_CM"] }
    connected_without_srq { config: ["INFINIBAND_IPOIB_CM"] }
}

/// A packet of the full MTU crosses as one datagram.
fn datagram(net: &Interfaces) -> Result<()> {
    carry(net, Limits::DEFAULT, "datagram", 1996, "kind=ud len=2048")
}

/// A packet of 60000 bytes crosses as one message of a connection.
fn connected(net: &Interfaces) -> Result<()> {
    carry(
        net,
        Limits::DEFAULT,
        "connected",
        60_000,
        "kind=rc len=60052",
    )
}

/// A packet of 60000 bytes crosses as one message where the HCAs have no SRQ.
fn connected_without_srq(net: &Interfaces) -> Result<()> {
    carry(
        net,
        Limits::DEFAULT.max_srq(0),
        "connected",
        60_000,
        "kind=rc len=60052",
    )
}

fn carry(net: &Interfaces, limits: Limits, mode: &str, len: usize, record: &str) -> Result<()> {
    net.plug_in(limits, mode)?.exchange(len)?;
    expect_eq(
        "such packets in the record",
        fabric::view("traffic", &format!("{record} fate=delivered"))?.len(),
        2,
    )
}
