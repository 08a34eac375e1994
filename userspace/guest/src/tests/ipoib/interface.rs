// SPDX-License-Identifier: GPL-2.0-only

//! What sysfs, netlink and the ioctls say about an interface.

use super::support::*;
use crate::clients::link;
use crate::tests::prelude::*;
use rdmatest_ops::netlink::Body;
use rdmatest_ops::{Kind, Op, Via};

tests! {
    "ipoib.interface" { devices: ["sim"] }
    sysfs {}
    attributes {}
    second_port {}
    ioctls {}
    umcast { logs: ["ib0: ignoring multicast groups joined directly by userspace"] }
    new_address {}
    unsupported_frames {}
}

/// sysfs shows an InfiniBand link whose address is its QPN and its port's GID.
fn sysfs(net: &TwoHosts) -> Result<()> {
    for (attribute, expected) in [
        ("type", "32"),
        ("addr_len", "20"),
        ("pkey", "0xffff"),
        ("umcast", "0"),
        ("dev_port", "0"),
        ("operstate", "up"),
        (
            "broadcast",
            "00:ff:ff:ff:ff:12:40:1b:ff:ff:00:00:00:00:00:00:ff:ff:ff:ff",
        ),
    ] {
        let value = net.a.read(attribute)?;
        observe(attribute, &value);
        expect_eq(attribute, &*value, expected)?;
    }
    net.a.ping(&net.b)?;
    let qpn: u32 = fabric::view("traffic", "kind=ud from=0/1")?
        .pop()
        .context("no frame")?
        .get("source_qp")
        .parse()?;
    let gid = crate::tests::queries::gid(&Port::simulated(0, 1, None)?)?;
    let address = net.a.link_address()?;
    expect_bytes(
        "the address",
        &address[1..],
        &[&qpn.to_be_bytes()[1..], &gid.0].concat(),
    )?;
    expect_eq(
        "address in sysfs",
        net.a.read("address")?,
        address
            .iter()
            .map(|byte| format!("{byte:02x}"))
            .collect::<Vec<_>>()
            .join(":"),
    )
}

/// An interface has the attributes that `ipoib.rst` and `if_link.h` give it, and only root may change them.
fn attributes(net: &TwoHosts) -> Result<()> {
    // The first port's interface has moved to its host, and the second's is still in our sysfs.
    net.replace_adapters(Limits::DEFAULT.ports(2))?;
    let mut modes = surface::sysfs_modes("/sys/class/net/ib1")?;
    let of_any = surface::sysfs_modes("/sys/class/net/lo")?;
    modes.retain(|name, _| !of_any.contains_key(name));
    surface::observe_modes("sysfs", &modes);
    let options = link::attribute("ib1", &[IFLA_LINKINFO, IFLA_INFO_DATA])?.unwrap_or_default();
    surface::observe_netlink("netlink", &options);

    for (name, mode) in [
        ("pkey", 0o444),
        ("umcast", 0o644),
        ("create_child", 0o200),
        ("delete_child", 0o200),
    ] {
        expect_eq(&format!("mode of {name}"), modes.get(name), Some(&mode))?;
    }
    for (kind, name, value) in [
        (IFLA_IPOIB_PKEY, "IFLA_IPOIB_PKEY", 0xffff_u16),
        (IFLA_IPOIB_MODE, "IFLA_IPOIB_MODE", 0),
        (IFLA_IPOIB_UMCAST, "IFLA_IPOIB_UMCAST", 0),
    ] {
        expect_eq(
            name,
            rdmatest_ops::netlink::attribute(&options, kind),
            Some(&value.to_ne_bytes()[..]),
        )?;
    }
    Ok(())
}

/// Each port has its own interface, which the other port's events leave alone.
fn second_port(net: &TwoHosts) -> Result<()> {
    net.replace_adapters(Limits::DEFAULT.ports(2))?;
    // The first port's interface has moved to its host.
    expect_eq(
        "dev_port and dev_id",
        ["dev_port", "dev_id"].map(|name| files::read(format!("/sys/class/net/ib1/{name}")).ok()),
        [Some("1".into()), Some("0x1".into())],
    )?;
    net.pin_neighbours()?;
    let requests = Fault::set(SA_REQUESTS.watch())?;
    for change in [
        Control::LinkDown(PORT_A2),
        Control::LinkUp(PORT_A2),
        Control::Reregister(PORT_A2),
        Control::Pkeys(PORT_A2, &[0x8001, 0xffff]),
    ] {
        control(change)?;
    }
    wait::until_idle()?;
    net.a.ping(&net.b)?;
    requests.expect_hits("requests to the administrator", 0)
}

/// The ioctls agree with netlink, and those that need hardware are refused.
fn ioctls(net: &TwoHosts) -> Result<()> {
    let ioctl = |request, number: u32| net.a.with_link(|name| link::ioctl(name, request, number));
    let address = net
        .a
        .with_link(|name| link::ioctl(name, SIOCGIFHWADDR, sockaddr::ZERO));
    let address = expect_ok("SIOCGIFHWADDR", address)?.bytes();
    // A `struct sockaddr` has room for only 14 bytes of it.
    expect_bytes(
        "the address",
        &address,
        &[
            &libc::ARPHRD_INFINIBAND.to_ne_bytes(),
            &net.a.link_address()?[..14],
        ]
        .concat(),
    )?;
    expect_ok("SIOCSIFMTU", ioctl(SIOCSIFMTU, 1500))?;
    expect_errno("SIOCSIFMTU of 4093", ioctl(SIOCSIFMTU, 4093), Errno::EINVAL)?;
    expect_eq("MTUs", (ioctl(SIOCGIFMTU, 0)?, net.a.mtu()?), (1500, 1500))?;
    let flags = expect_ok(
        "SIOCGIFFLAGS",
        net.a
            .with_link(|name| link::ioctl(name, SIOCGIFFLAGS, 0_u16)),
    )?;
    expect_eq(
        "flags",
        i32::from(flags),
        libc::IFF_UP | libc::IFF_BROADCAST | libc::IFF_RUNNING | libc::IFF_MULTICAST,
    )?;
    expect_errno("SIOCGMIIPHY", ioctl(SIOCGMIIPHY, 0), Errno::EOPNOTSUPP)?;
    for (call, request) in [
        ("SIOCGHWTSTAMP", SIOCGHWTSTAMP),
        ("SIOCSHWTSTAMP", SIOCSHWTSTAMP),
    ] {
        expect_errno(
            call,
            net.a
                .with_link(|name| link::ioctl_with_data(name, request, hwtstamp_config::ZERO)),
            Errno::EOPNOTSUPP,
        )?;
    }
    Ok(())
}

/// `umcast` is one setting for sysfs and netlink, and leaves the groups of sockets alone.
fn umcast(net: &TwoHosts) -> Result<()> {
    expect_ok("umcast by sysfs", net.b.write("umcast", 1))?;
    expect_eq("umcast in netlink", net.b.options()?.umcast, Some(1))?;
    let flow = Flow::to(&net.a, &net.b, GROUP)?;
    flow.carry(100)?;
    expect_ok(
        "umcast by netlink",
        net.b.change(
            Options {
                umcast: Some(0),
                ..Options::default()
            }
            .body(),
        ),
    )?;
    expect_eq("umcast in sysfs", &*net.b.read("umcast")?, "0")
}

/// Only the GUID of an address can change, and only while the interface is down. With a GUID that
/// the port does not have, there is no carrier.
fn new_address(net: &TwoHosts) -> Result<()> {
    let own = net.a.link_address()?;
    let child = net.a.add_child("blue", Options::default().body())?;
    let set = |address: &[u8]| net.a.change(Body::default().bytes(IFLA_ADDRESS, address));
    let flipped = |at: usize| {
        let mut address = own.clone();
        address[at] ^= 0x40;
        address
    };
    expect_errno("a new address while up", set(&flipped(19)), Errno::EBUSY)?;
    net.a.set_up(false)?;
    for (part, address) in [
        ("QPN", flipped(3)),
        ("prefix", flipped(11)),
        ("GUID of zero", [&own[..12], &[0; 8]].concat()),
    ] {
        expect_errno(&format!("a new {part}"), set(&address), Errno::EINVAL)?;
    }
    for (address, carrier) in [(flipped(19), false), (own.clone(), true)] {
        net.a.set_up(false)?;
        wait::until_idle()?;
        expect_ok("a new GUID", set(&address))?;
        expect_bytes(
            "the child's GID",
            &child.link_address()?[4..],
            &address[4..],
        )?;
        wait::until_idle()?;
        net.a.set_up(true)?;
        wait::until_idle()?;
        wait::until_eq("carrier", || net.a.has_carrier(), carrier)?;
    }
    expect_recovery(net)
}

/// A packet socket's frame of a protocol that IPoIB does not carry is dropped, and counted.
fn unsupported_frames(net: &TwoHosts) -> Result<()> {
    const EXPERIMENTAL: [u8; 4] = [0x88, 0xb5, 0, 0];
    let frames = Fault::set(Packets::ALL.from(PORT_A).watch())?;
    let broadcast = net
        .a
        .with_link(|name| link::attribute(name, &[IFLA_BROADCAST]))?
        .context("no broadcast address")?;
    let socket = net.a.packet_socket()?;
    for address in [net.b.link_address()?, broadcast] {
        // The driver takes the destination from 20 bytes in front of the frame.
        let frame = [&address[..], &EXPERIMENTAL, &[0; 40]].concat();
        let packet = Data::from_bytes("", Kind::Ignored, frame);
        let via = Via::Link {
            ifindex: net.a.with_link(link::index)?,
        };
        let send = Op::Send {
            fd: socket.fd(),
            name: "sendto",
            packet,
            via,
        };
        expect_ok("sendto", crate::executor::execute(send).result)?;
    }
    frames.expect_hits("frames on the wire", 0)?;
    expect_eq("tx_dropped", net.a.counter("tx_dropped")?, 2)
}
