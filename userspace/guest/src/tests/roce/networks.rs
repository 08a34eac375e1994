// SPDX-License-Identifier: GPL-2.0-only

//! What lies under the transport: IPv4, IPv6 and VLANs.

use super::support::*;
use crate::peers::roce::Network;

tests! {
    "roce.networks" { devices: ["rxe"], sides: ["native"] }
    ipv4 {}
    ipv6 {}
    vlan { config: ["VLAN_8021Q"], modules: ["8021q"] }
}

fn both_ways(wire: &Wire, mut network: Network) -> Result<()> {
    network.path.traffic_class = 0x68;
    let (qp, peer) = wire.connect_over(network, IB_UVERBS_QPT_RC, Wire::SETTINGS)?;
    qp.post(SendWr::new(1, Operation::Send, &[]).inline(b"out"))?;
    let sent = peer.expect(packet(SEND_ONLY, 0).data(b"out"))?;
    expect_eq(
        "traffic class and hop limit",
        (sent.traffic_class, sent.hop_limit),
        (0x68, 64),
    )?;
    let write = packet(WRITE_ONLY, 0).rdma(wire.mr.at(0), 2).data(b"in");
    // A switch may mark congestion, and the ICRC stays the same.
    peer.exchange(write.changed(|bth| bth.congestion = 0x80), ack(0, 1))?;
    wire.expect_memory(0, b"in")
}

/// Packets go both ways over IPv4, with the path's traffic class and the route's hop limit.
fn ipv4(wire: &Wire) -> Result<()> {
    both_ways(wire, wire.ipv4)
}

/// Packets go both ways over IPv6, with the path's traffic class and the route's hop limit.
fn ipv6(wire: &Wire) -> Result<()> {
    both_ways(wire, wire.ipv6()?)
}

/// The device on an interface also serves the addresses of a VLAN above it.
fn vlan(wire: &Wire) -> Result<()> {
    both_ways(wire, wire.vlan()?)
}
