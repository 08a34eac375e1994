// SPDX-License-Identifier: GPL-2.0-only

//! The GID table of a RoCE port, which follows the addresses of its interfaces.

use super::support::*;
use crate::clients::uverbs::Interface;
use crate::clients::uverbs::abi::*;
use crate::fixtures::rxe;
use rdmatest_ops::uapi::net::{IFLA_ADDRESS, IFLA_LINK};
use std::net::Ipv6Addr;

tests! {
    "nldev.gids" { devices: ["rxe"], sides: ["native"] }
    addresses {}
    link_address {}
    vlan { config: ["VLAN_8021Q"], modules: ["8021q"] }
    macvlan { config: ["MACVLAN", "VLAN_8021Q"], modules: ["8021q", "macvlan"] }
    in_use {}
}

const NEW: Ipv6Addr = Ipv6Addr::new(0x2001, 0xdb8, 0, 0, 0, 0, 0, 7);

/// The interface of the entry that has `gid`, once the kernel is idle.
fn interface_of(device: &SoftDevice, gid: Ipv6Addr) -> Result<Option<String>> {
    wait::until_idle()?;
    let index = (0..8).find(|index| {
        sysfs(device, &format!("ports/1/gids/{index}")).is_ok_and(|own| own.parse() == Ok(gid))
    });
    index
        .map(|index| sysfs(device, &format!("ports/1/gid_attrs/ndevs/{index}")))
        .transpose()
}

/// Each address of the interface is a GID, for as long as the interface has it.
fn addresses(device: &SoftDevice) -> Result<()> {
    let ipv4 = std::net::Ipv4Addr::new(203, 0, 113, 7);
    for (address, gid, prefix_len) in [
        (NEW.into(), NEW, 64),
        (ipv4.into(), ipv4.to_ipv6_mapped(), 24),
    ] {
        link::add_address(device.interface, address, prefix_len)?;
        expect_eq(
            "interface of a new GID",
            interface_of(device, gid)?,
            Some(device.interface.into()),
        )?;
        link::delete_address(device.interface, address, prefix_len)?;
        expect_eq(
            "interface of a deleted GID",
            interface_of(device, gid)?,
            None,
        )?;
    }
    link::set_up(device.interface, false)?;
    expect_eq(
        "interface of a GID that is down",
        interface_of(device, rxe::ADDRESS)?,
        None,
    )
}

/// The first GID is made of the link address, and changes with it.
fn link_address(device: &SoftDevice) -> Result<()> {
    link::change(
        device.interface,
        Body::default().bytes(IFLA_ADDRESS, &[2, 1, 2, 3, 4, 5]),
    )?;
    wait::until_eq(
        "first GID",
        || sysfs(device, "ports/1/gids/0"),
        "fe80:0000:0000:0000:0001:02ff:fe03:0405".into(),
    )?;
    expect_eq(
        "interface of an older GID",
        interface_of(device, rxe::ADDRESS)?,
        Some(device.interface.into()),
    )
}

/// The addresses of a VLAN are GIDs of the device under it, and go with the VLAN.
fn vlan(device: &SoftDevice) -> Result<()> {
    let name = link::add_vlan(device.interface)?;
    serves(device, &name)
}

/// The same holds for a macvlan, on the interface or on its VLAN.
fn macvlan(device: &SoftDevice) -> Result<()> {
    let vlan = link::add_vlan(device.interface)?;
    link::set_up_quietly(&vlan)?;
    for lower in [device.interface, &vlan] {
        let kind = link::kind("macvlan", Body::default());
        expect_ok(
            "a new macvlan",
            link::create("upper", kind.number(IFLA_LINK, link::index(lower)?)),
        )?;
        serves(device, "upper")?;
    }
    Ok(link::delete(&vlan)?)
}

/// Checks that an address of the `upper` interface is a GID of the device, until that interface is deleted.
fn serves(device: &SoftDevice, upper: &str) -> Result<()> {
    link::set_up_quietly(upper)?;
    link::add_address(upper, NEW.into(), 64)?;
    expect_eq(
        "interface of the GID",
        interface_of(device, NEW)?,
        Some(upper.into()),
    )?;
    link::delete(upper)?;
    expect_eq(
        "interface of the GID after that",
        interface_of(device, NEW)?,
        None,
    )
}

/// An entry that an address handle uses is not given to another address, until that is destroyed.
fn in_use(device: &Loopback) -> Result<()> {
    let host = device.open(Interface::Write)?;
    let (old, index) = (device.path, device.path.sgid_index);
    let handle = host.create_ah(old)?.handle;
    link::delete_address(device.interface, rxe::ADDRESS.into(), 64)?;
    wait::until_idle()?;
    expect_that(
        "no new handle on a deleted GID",
        host.create_ah(ib_uverbs_qp_dest {
            dgid: [0xff; 16],
            ..old
        })
        .is_err(),
        "one",
    )?;
    link::add_address(device.interface, NEW.into(), 64)?;
    expect_that("another entry", rxe::wait_for_gid(NEW)? != index, index)?;
    host.context.destroy_ah(handle)?;
    wait::until_idle()?;
    link::add_address(device.interface, rxe::ADDRESS.into(), 64)?;
    expect_eq(
        "entry once it is free",
        rxe::wait_for_gid(rxe::ADDRESS)?,
        index,
    )
}
