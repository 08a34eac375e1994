// SPDX-License-Identifier: GPL-2.0-only

//! What the subject asks of the subnet administrator (RFC 4391, sections 5 and 9.1.2).

use crate::frames::{self, icmp, ipv6, solicited_node};
use crate::kunit_helpers::{Outcome, Test};
use crate::peer::{peer_gid, subject_gid, Peer, BROADCAST};
use crate::wire::control::{Control, Packets, PORT_A};
use crate::wire::ipoib::multicast_gid;
use crate::wire::mad::method;
use crate::wire::sa::{
    self, attribute, components, join, selector, MemberRecord, PathRecord, SaHeader,
};
use crate::wire::subject::{self, PKEY, QKEY};
use crate::wire::{Gid, Layout, Mad};
use kernel::prelude::*;

crate::tests! {
    "ipoib.requests" { devices: ["sim"] }
    broadcast_join { guards: "IPoIB: Handle client reregister events" }
    group_join {}
    send_only_join {}
    leave {}
    path {}
}

const MEMBERSHIP: [&str; 3] = ["mgid", "port_gid", "join_state"];

fn watch_membership(t: &Test<'_>, method: u8, mgid: Gid) -> Result {
    let requests = Packets::ALL
        .from(PORT_A)
        .attribute(attribute::MEMBER)
        .method(method);
    t.fault("request", requests.bytes(sa::DATA as u16, mgid.0).watch())
}

/// The record of a request, which must give all of `fields`.
fn expect_record<T: Layout>(t: &Test<'_>, request: &Mad, fields: &[&str]) -> Outcome<T> {
    let given = request.get::<SaHeader>(SaHeader::OFFSET).components;
    let needed = components::<T>(fields);
    t.expect_eq("class version", request.header().class_version, sa::VERSION)?;
    t.check(
        given & needed == needed,
        format_args!("wrong component mask"),
        format_args!("expected a component mask with {needed:#x}, got {given:#x}"),
    )?;
    Ok(request.get(sa::DATA))
}

fn expect_membership(t: &Test<'_>, join_state: u8) -> Outcome<Mad> {
    let request = t.expect_mad("request", 1)?;
    let record: MemberRecord = expect_record(t, &request, &MEMBERSHIP)?;
    t.expect_eq(
        "port GID and join state",
        (record.port_gid, record.join_state),
        (subject_gid(), join_state),
    )?;
    Ok(request)
}

/// A join that may create its group must repeat the parameters of the broadcast group.
fn expect_creation(t: &Test<'_>, join_state: u8) -> Outcome {
    let fields = [
        "qkey",
        "pkey",
        "mtu_selector",
        "mtu",
        "sl",
        "traffic_class",
        "flow_label",
        "hop_limit",
    ];
    let got: MemberRecord = expect_record(t, &expect_membership(t, join_state)?, &fields)?;
    t.expect_eq(
        "keys and MTU of a join",
        (got.qkey, got.pkey, got.mtu_selector, got.mtu),
        (QKEY, PKEY, selector::EXACTLY, 4),
    )
}

/// Asked to register again, the subject joins the broadcast group as a full member, and takes its Q_Key and MTU as they come.
fn broadcast_join(t: &Test<'_>) -> Outcome {
    watch_membership(t, method::SET, BROADCAST)?;
    t.control(Control::Reregister(PORT_A))?;
    let request = expect_membership(t, join::FULL)?;
    t.expect_eq(
        "P_Key of a join",
        expect_record::<MemberRecord>(t, &request, &["pkey"])?.pkey,
        PKEY,
    )?;
    let demands = request.get::<SaHeader>(SaHeader::OFFSET).components
        & components::<MemberRecord>(&["qkey", "mtu"]);
    t.expect_eq("demands on the broadcast group", demands as u32, 0)
}

/// Any other group is joined with the broadcast group's keys and MTU.
fn group_join(t: &Test<'_>) -> Outcome {
    watch_membership(
        t,
        method::SET,
        multicast_gid(PKEY, solicited_node(subject::IPV6).into()),
    )?;
    t.control(Control::Reregister(PORT_A))?;
    expect_creation(t, join::FULL)
}

/// A group that the subject only sends to is joined as a send-only full member.
fn send_only_join(t: &Test<'_>) -> Outcome {
    let peer = Peer::new(t, 0)?;
    watch_membership(
        t,
        method::SET,
        multicast_gid(PKEY, solicited_node(ipv6(7)).into()),
    )?;
    peer.send(&frames::echo6(icmp::REQUEST6, ipv6(7), subject::IPV6, 48)?)?;
    expect_creation(t, join::SEND_ONLY_FULL)
}

/// An interface that goes away leaves its broadcast group.
fn leave(t: &Test<'_>) -> Outcome {
    watch_membership(t, method::DELETE, BROADCAST)?;
    t.control(Control::Remove(0))?;
    expect_membership(t, join::FULL).map(drop)
}

/// The path to a peer is asked for once, by both GIDs and the partition.
fn path(t: &Test<'_>) -> Outcome {
    let queries = Packets::ALL.from(PORT_A).attribute(attribute::PATH);
    t.fault("request", queries.method(method::GET).watch())?;
    let peer = Peer::new(t, 0)?;
    let got: PathRecord = expect_record(
        t,
        &t.expect_mad("request", 1)?,
        &["sgid", "dgid", "pkey", "paths"],
    )?;
    t.expect_eq(
        "ends, P_Key and count of a path",
        (got.sgid, got.dgid, got.pkey, got.paths),
        (subject_gid(), peer_gid(), PKEY, 1),
    )?;
    let asked = t.hits("request")?;
    peer.ping()?;
    t.expect_eq(
        "path requests for a known path",
        t.hits("request")? - asked,
        0,
    )
}
