// SPDX-License-Identifier: GPL-2.0-only

//! Broadcast and multicast (RFC 4391, sections 4 and 10).

use super::support::*;
use crate::harness::random;
use crate::sys::Setting;
use crate::tests::prelude::*;
use ib_wire::sa::join;
use std::net::{Ipv4Addr, Ipv6Addr};

tests! {
    "ipoib.multicast" { devices: ["sim"] }
    broadcast { guards: "IB/IPoIB: Set ah valid flag in multicast send flow" }
    join_and_leave {}
    many_groups {}
    link_addresses { guards: "IPoIB: Check multicast address format" }
    send_only {}
    send_only_expiry { guards: "IB/ipoib: Expire sendonly multicast joins", sides: ["native"] }
    burst_during_join {}
}

/// Packets that wait for a join. More are dropped.
const JOIN_QUEUE: usize = 64;

/// Every broadcast reaches the peer once, and the sender does not hear its own.
fn broadcast(net: &TwoHosts) -> Result<()> {
    let flow = Flow::to(&net.a, &net.b, Ipv4Addr::BROADCAST.into())?;
    for len in [29, 1000, DATAGRAM_MTU, DATAGRAM_MTU + 1] {
        flow.carry(len)?;
    }
    flow.expect_no_more()?;
    expect_eq(
        "packets and multicasts at the peer",
        (net.b.counter("rx_packets")?, net.b.counter("multicast")?),
        (5, 0),
    )?;
    expect_eq("packets at the sender", net.a.counter("rx_packets")?, 0)
}

/// A socket's membership is a full join at the SA, and ends with the socket.
fn join_and_leave(net: &TwoHosts) -> Result<()> {
    net.enable_ipv6()?;
    for group in [
        GROUP,
        Ipv6Addr::new(0xff02, 0, 0, 0, 0, 0, 0x1234, 0x5678).into(),
    ] {
        let attached = fabric::objects("attachments")?;
        let heard = net.b.counter("multicast")?;
        let flow = Flow::to(&net.a, &net.b, group)?;
        for len in [100, DATAGRAM_MTU, 100] {
            flow.carry(len)?;
        }
        let counted = net.b.counter("multicast")? - heard;
        expect_that("three multicasts in the statistics", counted >= 3, counted)?;
        drop(flow);
        wait::until_eq("join state after a leave", || net.b.join_state(group), 0)?;
        wait::until_eq(
            "attached groups",
            || fabric::objects("attachments"),
            attached,
        )?;
    }
    Ok(())
}

/// Each of many groups gets its own packets, and leaving some does not disturb the others.
fn many_groups(net: &TwoHosts) -> Result<()> {
    let mut groups: Vec<_> = (30..42)
        .map(|last| Ipv4Addr::new(224, 0, 0, last).into())
        .collect();
    random::shuffle(&mut groups);
    let mut flows = groups
        .iter()
        .map(|&group| Flow::joining(&net.a, &net.b, group))
        .collect::<Result<Vec<_>>>()?;
    for kept in [groups.len(), groups.len() / 2] {
        flows.truncate(kept);
        wait::until_eq(
            "groups that the peer is in",
            || {
                Ok(groups
                    .iter()
                    .map(|&group| net.b.join_state(group))
                    .collect::<Result<Vec<_>>>()?
                    .iter()
                    .rposition(|&state| state != 0))
            },
            Some(kept - 1),
        )?;
        net.wait_until_ready()?;
        for flow in flows.iter() {
            flow.carry(100)?;
        }
    }
    Ok(())
}

/// Of the link addresses that a socket subscribes to, only those of IPoIB's own form and partition are joined.
fn link_addresses(net: &TwoHosts) -> Result<()> {
    let joins = Fault::set(JOIN.watch())?;
    let socket = net.a.packet_socket()?;
    let good = [
        &[0, 0xff, 0xff, 0xff][..],
        &ib_wire::ipoib::multicast_gid(0xffff, GROUP).0,
    ]
    .concat();
    let subscribe = |address: &[u8]| {
        expect_ok(
            "PACKET_ADD_MEMBERSHIP",
            socket.join_link_group(net.a.with_link(crate::clients::link::index)?, address),
        )
    };
    // The flags, the QPN, the GID's prefix and scope, the signature, and the P_Key.
    for at in [0, 3, 4, 5, 7, 9] {
        let mut bad = good.clone();
        bad[at] ^= 1;
        subscribe(&bad)?;
    }
    joins.expect_hits("joins for addresses of another form", 0)?;
    subscribe(&good)?;
    net.a.wait_until_member(GROUP)
}

/// A sender joins without receiving, and becomes a full member when a socket of its own joins.
fn send_only(net: &TwoHosts) -> Result<()> {
    let out = Flow::to(&net.a, &net.b, GROUP)?;
    out.carry(100)?;
    expect_eq(
        "join state of a sender",
        net.a.join_state(GROUP)?,
        join::SEND_ONLY_FULL,
    )?;
    let back = Flow::joining(&net.b, &net.a, GROUP)?;
    wait::until_eq(
        "join state of a sender that listens",
        || net.a.join_state(GROUP),
        join::FULL,
    )?;
    wait::until_idle()?;
    back.carry(100)?;
    out.carry(100)
}

/// A sender leaves a group that it has not used for two of ARP's collection periods, and joins again for the next packet.
fn send_only_expiry(net: &TwoHosts) -> Result<()> {
    // An interface reads the period when it is made.
    let _period = Setting::change("/proc/sys/net/ipv4/neigh/default/gc_interval", 1)?;
    net.replace_adapters(Limits::DEFAULT)?;
    let flow = Flow::to(&net.a, &net.b, GROUP)?;
    let joins = Fault::set(JOIN.watch())?;
    flow.carry(100)?;
    wait::until_eq(
        "join state of an idle sender",
        || net.a.join_state(GROUP),
        0,
    )?;
    expect_eq(
        "join state of an idle listener",
        net.b.join_state(GROUP)?,
        join::FULL,
    )?;
    flow.carry(100)?;
    joins.wait(2)
}

/// Of a burst to a group whose join is late, the queue's worth arrives in order, and the rest counts as dropped.
fn burst_during_join(net: &TwoHosts) -> Result<()> {
    let flow = Flow::to(&net.a, &net.b, GROUP)?;
    let join = Fault::set(JOIN.stall())?;
    let sent = flow.burst(JOIN_QUEUE + 10)?;
    join.clear_after(1)?;
    flow.expect(&sent[..JOIN_QUEUE])?;
    flow.expect_no_more()?;
    expect_eq("tx_dropped", net.a.counter("tx_dropped")?, 10)
}
