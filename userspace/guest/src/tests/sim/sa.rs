// SPDX-License-Identifier: GPL-2.0-only

//! The built-in subnet administrator. `interop.sa.*` holds its answers against OpenSM's.

use crate::tests::prelude::*;
use crate::tests::queries::{self, GROUP};
use ib_wire::sa::{self, MemberRecord, PathRecord, broadcast_gid, join, status};

tests! {
    "sim.sa" { devices: ["sim"] }
    paths {}
    broadcast_groups {}
    group_life {}
}

/// A path has both LIDs and the smaller MTU, and needs a live port in a shared partition.
fn paths(net: &Fabric) -> Result<()> {
    let client = Requester::open(&net.a)?;
    let path = |pkey| client.ask(Address::gsi(1), queries::path(&net.a, &net.b, pkey)?);
    control(Control::Mtu(PORT_B, 1024))?;
    let found: PathRecord = path(0xffff)?.get(sa::DATA);
    expect_eq(
        "LIDs and MTU",
        (found.slid, found.dlid, found.mtu),
        (net.a.address.lid, net.b.address.lid, 3),
    )?;

    for (own, peer, expected) in [
        (0x8001, 1, 0),
        (1, 1, status::NO_RECORDS),
        (0x8001, 0x8002, status::NO_RECORDS),
    ] {
        control(Control::Pkeys(PORT_A, &[0xffff, own]))?;
        control(Control::Pkeys(PORT_B, &[0xffff, peer]))?;
        expect_eq(
            "keys and status",
            (own, peer, path(0x8001)?.mad().status),
            (own, peer, expected),
        )?;
    }
    control(Control::LinkDown(PORT_B))?;
    expect_eq(
        "status for a dead port",
        path(0xffff)?.mad().status,
        status::NO_RECORDS,
    )
}

/// Each partition has a broadcast group, which only its members with a large enough MTU can join.
fn broadcast_groups(net: &Fabric) -> Result<()> {
    let client = Requester::open(&net.a)?;
    let join = || {
        client.ask(
            Address::gsi(1),
            queries::membership(method::SET, &net.a, broadcast_gid(0x8001), join::FULL)?,
        )
    };
    control(Control::Partition {
        pkey: 1,
        mtu: Some(4096),
        qkey: Some(77),
    })?;
    expect_eq(
        "status for a stranger",
        join()?.mad().status,
        status::INVALID_REQUEST,
    )?;
    control(Control::Pkeys(PORT_A, &[0xffff, 0x8001]))?;
    let group: MemberRecord = join()?.get(sa::DATA);
    expect_eq(
        "P_Key, Q_Key and MTU",
        (group.pkey, group.qkey, group.mtu),
        (0x8001, 77, 5),
    )?;
    control(Control::Mtu(PORT_A, 2048))?;
    expect_eq(
        "status for a small link",
        join()?.mad().status,
        status::INVALID_REQUEST,
    )
}

/// A group lives from its creation until its last owner leaves, or is asked to register again.
fn group_life(net: &Fabric) -> Result<()> {
    let members = || {
        Ok::<_, anyhow::Error>(
            fabric::view("state", &format!("mgid={GROUP:?}"))?
                .pop()
                .map(|group| group.get("members").to_owned()),
        )
    };
    let ask = |port: &Port, request| {
        Ok::<_, anyhow::Error>(
            Requester::open(port)?
                .ask(Address::gsi(1), request)?
                .mad()
                .status,
        )
    };
    let change =
        |method, port: &Port, state| ask(port, queries::membership(method, port, GROUP, state)?);

    expect_eq(
        "status of a join before creation",
        change(method::SET, &net.a, join::FULL)?,
        status::INSUFFICIENT_COMPONENTS,
    )?;
    expect_eq(
        "status of the creation",
        ask(&net.a, queries::creation(&net.a, GROUP, join::FULL)?)?,
        0,
    )?;
    change(method::SET, &net.b, join::SEND_ONLY_FULL)?;
    expect_eq("members", members()?.as_deref(), Some("0/1:1,1/1:8"))?;
    change(method::DELETE, &net.a, join::FULL)?;
    expect_eq(
        "members after a leave",
        members()?.as_deref(),
        Some("1/1:8"),
    )?;
    control(Control::Reregister(PORT_B))?;
    expect_eq("members after re-registration", members()?, None)
}
