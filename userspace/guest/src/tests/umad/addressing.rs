// SPDX-License-Identifier: GPL-2.0-only

//! The parts of an address that only InfiniBand has, and ports that are not the first.

use super::support::{expect_no_more, request};
use crate::clients::umad::Route;
use crate::tests::prelude::*;
use ib_wire::Gid;

tests! {
    "umad.addressing" { devices: ["sim"] }
    lid_and_service_level {}
    global_route {}
    pkey_index {}
    old_header_has_no_pkey_index { log_sets: ["umad_old_header"] }
    second_port {}
}

/// The receiver reads the sender's LID, both bytes of it, and the service level.
fn lid_and_service_level(net: &Fabric) -> Result<()> {
    control(Control::Lid(PORT_A, 0x123))?;
    control(Control::Lid(PORT_B, 0x321))?;
    let got = send_across(
        net,
        &net.a.open()?,
        Address {
            sl: 11,
            ..Address::gsi(0x321)
        },
    )?;
    expect_eq(
        "sender's address",
        got,
        Address {
            sl: 11,
            ..Address::gsi(0x123)
        },
    )
}

/// The receiver reads the sender's GID, traffic class and flow label.
fn global_route(net: &Fabric) -> Result<()> {
    let route = |port: &Port, hop_limit| -> Result<_> {
        Ok(Some(Route {
            gid: Gid::new(Gid::DEFAULT_PREFIX, port.guid()?),
            gid_index: 0,
            hop_limit,
            traffic_class: 0xa5,
            flow_label: 0x1_2345,
        }))
    };
    let got = send_across(
        net,
        &net.a.open()?,
        Address {
            route: route(&net.b, 1)?,
            ..net.b.address
        },
    )?;
    expect_eq(
        "sender's address",
        got,
        Address {
            route: route(&net.a, 0xff)?,
            ..net.a.address
        },
    )
}

/// Each end names a partition by its own index.
fn pkey_index(net: &Fabric) -> Result<()> {
    let got = send_in_partition(net, &net.a.open()?)?;
    expect_eq("receiver's P_Key index", got.pkey_index, 3)
}

/// A 56-byte header sends with index 0, whatever follows it.
fn old_header_has_no_pkey_index(net: &Fabric) -> Result<()> {
    let got = send_in_partition(net, &net.a.open_plain()?)?;
    expect_eq("receiver's P_Key index", got.pkey_index, 1)
}

/// Each port has a umad device and agents of its own.
fn second_port(net: &Fabric) -> Result<()> {
    let first = net.a.open()?;
    let second = net.a2.open()?;
    let sender = first.agent(Registration::SERVER)?;
    expect_ok(
        "the same methods on port 2",
        second.try_register(Ioctl::Agent, Registration::SERVER),
    )?;
    sender.send(net.a2.address, request(method::SEND, 1))?;
    expect_eq(
        "sender's address",
        second.receive()?.header.address,
        net.a.address,
    )?;
    expect_no_more(&net.a, &first)
}

/// Sends from `umad` to port `b`, and returns the address that is read there.
fn send_across(net: &Fabric, umad: &Umad, to: Address) -> Result<Address> {
    let receiver = net.b.open()?;
    receiver.agent(Registration::SERVER)?;
    umad.agent(Registration::CLIENT)?
        .send(to, request(method::SEND, 1))?;
    Ok(receiver.receive()?.header.address)
}

/// Sends with index 2.
fn send_in_partition(net: &Fabric, umad: &Umad) -> Result<Address> {
    control(Control::Pkeys(PORT_A, &[0xffff, 0, 0x8042]))?;
    control(Control::Pkeys(PORT_B, &[0x8001, 0xffff, 0, 0x8042]))?;
    send_across(
        net,
        umad,
        Address {
            pkey_index: 2,
            ..net.b.address
        },
    )
}
