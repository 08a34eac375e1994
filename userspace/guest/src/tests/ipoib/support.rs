// SPDX-License-Identifier: GPL-2.0-only

//! What several groups need: the usual choices of packets for a fault, and a group to send to.

use crate::tests::prelude::*;
use ib_wire::cm::{self, Message};
use ib_wire::sa;
pub use ib_wire::sa::status::NO_RESOURCES;
use std::net::{IpAddr, Ipv4Addr};

// To keep a request waiting, `stall` it. With `hold`, its timeout would be running.

/// The requests of host `a` to the subnet administrator (SA).
pub const SA_REQUESTS: Packets = Packets::mads(class::SUBNET_ADMINISTRATION).from(PORT_A);
/// The path queries of host `a`.
pub const PATH_QUERY: Packets = SA_REQUESTS
    .method(method::GET)
    .attribute(sa::attribute::PATH);
/// The multicast joins of host `a`.
pub const JOIN: Packets = SA_REQUESTS
    .method(method::SET)
    .attribute(sa::attribute::MEMBER);
/// The messages of the connection manager (CM).
pub const CM: Packets = Packets::mads(class::COMMUNICATION);
/// The connection requests of host `a`.
pub const REQUEST: Packets = CM.from(PORT_A).attribute(cm::Req::ATTRIBUTE);

/// A group that IGMP says nothing about.
pub const GROUP: IpAddr = IpAddr::V4(Ipv4Addr::new(224, 0, 0, 99));

/// Packets that wait for a path or a connection. More are dropped.
pub const PATH_QUEUE: usize = 3;

/// The MTU in datagram mode: the broadcast group's 2048 bytes, less the encapsulation header.
pub const DATAGRAM_MTU: usize = 2044;
/// The largest MTU in connected mode.
pub const CONNECTED_MTU: usize = 65520;

/// Puts the hosts' ports into a partition, beside the default one.
pub fn add_partition(hosts: &[&Host], pkey: u16) -> Result<()> {
    for host in hosts.iter() {
        control(Control::Pkeys(host.port(), &[0xffff, pkey]))?;
    }
    wait::until_idle()
}

/// The child that `create_child` has made. The kernel puts it into the initial namespace, so this fetches it.
pub fn sysfs_child(parent: &Host, name: &str) -> Result<Host> {
    let child = parent.child(name);
    if !child.exists()? {
        crate::clients::link::move_to(name, &child.space)?;
    }
    Ok(child)
}

/// A child that is up and ready.
pub fn running_child(parent: &Host, name: &str, options: Options) -> Result<Host> {
    let child = expect_ok(
        "creation of a child",
        parent.add_child(name, options.body()),
    )?;
    child.bring_up()?;
    TwoHosts::wait_for(&[&child]).map(|()| child)
}

/// Checks that packets of the full MTU get across again, in both directions.
pub fn expect_recovery(net: &TwoHosts) -> Result<()> {
    net.wait_until_ready()?;
    net.a.reach(&net.b)?;
    net.b.ping_with(&net.a, Family::V4, net.b.mtu()?)
}
