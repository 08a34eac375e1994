// SPDX-License-Identifier: GPL-2.0-only

//! An interface's counters, as `Documentation/networking/statistics.rst` defines them.

use std::net::{IpAddr, Ipv4Addr};

use crate::tests::prelude::*;

tests! {
    "ipoib.counters" { devices: ["sim"], sides: ["native"] }
    multicast {}
}

const GROUP: IpAddr = IpAddr::V4(Ipv4Addr::new(239, 1, 2, 3));

/// `multicast` counts a packet that is received for a group, but none that is sent or unicast.
fn multicast(net: &TwoHosts) -> Result<()> {
    net.pin_neighbours()?;
    Flow::new(&net.a, &net.b)?.carry(100)?;
    expect_eq("count after a unicast", net.b.counter("multicast")?, 0)?;

    Flow::to(&net.a, &net.b, GROUP)?.carry(100)?;
    expect_eq("count at the receiver", net.b.counter("multicast")?, 1)?;
    expect_eq("count at the sender", net.a.counter("multicast")?, 0)
}
