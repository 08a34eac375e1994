// SPDX-License-Identifier: GPL-2.0-only

//! An SA whose answers are lost, late or refusals.

use super::support::*;
use crate::tests::prelude::*;
use ib_wire::sa::{attribute, join};

tests! {
    "ipoib.administrator" { devices: ["sim"], sides: ["native"] }
    lost_path {}
    late_path {}
    doubled_path {}
    refused_path {}
    refused_path_for_arp {}
    unsendable_path_query {
        guards: "IPoIB: Fix hang in ipoib_flush_paths()", seconds: 15,
        logs: ["ib0: ib_sa_path_rec_get failed: -12"],
    }
    down_during_path_query {}
    lost_join {}
    refused_broadcast_join { logs: ["ib0: multicast join failed for *, status -22"] }
    refused_group_join { logs: ["ib0: multicast join failed for *, status -22"] }
    refused_send_only_join {}
}

const PATH_ANSWER: Packets = Packets::mads(class::SUBNET_ADMINISTRATION)
    .sent_by_switch()
    .to(PORT_A)
    .attribute(attribute::PATH);

/// Sends a first packet to `b`, and checks that `rule` hits and that traffic recovers.
fn first_contact(net: &TwoHosts, rule: Rule) -> Result<()> {
    net.a.pin(&net.b)?;
    let fault = Fault::set(rule)?;
    Flow::new(&net.a, &net.b)?.send(100)?;
    fault.wait(1)?;
    expect_recovery(net)
}

/// A path query whose answer is lost is made again.
fn lost_path(net: &TwoHosts) -> Result<()> {
    first_contact(net, PATH_ANSWER.drop().once())
}

/// An answer that comes after its query has been given up does no harm.
fn late_path(net: &TwoHosts) -> Result<()> {
    first_contact(net, PATH_ANSWER.hold().once())?;
    expect_recovery(net)
}

/// An answer that comes twice does no harm.
fn doubled_path(net: &TwoHosts) -> Result<()> {
    first_contact(net, PATH_ANSWER.duplicate())
}

/// The packet that waited for a refused path is dropped, and the next asks again.
fn refused_path(net: &TwoHosts) -> Result<()> {
    first_contact(net, PATH_QUERY.refuse(NO_RESOURCES).once())?;
    wait::until_eq(
        "whether a packet counts as dropped",
        || Ok(net.a.counter("tx_dropped")? > 0),
        true,
    )
}

/// An ARP reply whose path is refused goes out once a later query works.
fn refused_path_for_arp(net: &TwoHosts) -> Result<()> {
    let refusal = Fault::set(PATH_QUERY.refuse(NO_RESOURCES).once())?;
    net.b.reach(&net.a)?;
    refusal.wait(1)
}

/// After a path query that the HCA would not even take, the interface can go down.
fn unsendable_path_query(net: &TwoHosts) -> Result<()> {
    net.a.pin(&net.b)?;
    let failure = Fault::set(Verb::PostSend.on(0).fail())?;
    Flow::new(&net.a, &net.b)?.send(100)?;
    failure.clear_after(1)?;
    net.a.set_up(false).and_then(|()| net.a.set_up(true))?;
    expect_recovery(net)
}

/// Going down cancels a path query, and its late answer does no harm.
fn down_during_path_query(net: &TwoHosts) -> Result<()> {
    net.a.pin(&net.b)?;
    let answer = Fault::set(PATH_ANSWER.hold())?;
    Flow::new(&net.a, &net.b)?.send(100)?;
    answer.wait(1)?;
    net.a.set_up(false)?;
    drop(answer);
    net.a.set_up(true)?;
    expect_recovery(net)
}

/// Brings `a` up while its joins meet `action`, and checks that it gets its carrier only from a later join.
fn join_again(net: &TwoHosts, action: Action) -> Result<()> {
    net.a.set_up(false)?;
    // A worker sends the leave. Until it has, a new join finds the group still held, and asks nobody.
    wait::until_idle()?;
    let fault = Fault::set(JOIN.apply(action))?;
    net.a.set_up(true)?;
    fault.wait(1)?;
    wait::until_idle()?;
    expect_eq("carrier before the join", net.a.has_carrier()?, false)?;
    drop(fault);
    expect_recovery(net)
}

/// A lost join of the broadcast group is made again.
fn lost_join(net: &TwoHosts) -> Result<()> {
    join_again(net, Action::Drop)
}

/// A refused join of the broadcast group is made again.
fn refused_broadcast_join(net: &TwoHosts) -> Result<()> {
    join_again(net, Action::Refuse(NO_RESOURCES))
}

/// A refused join of another group is made again, and holds no traffic up meanwhile.
fn refused_group_join(net: &TwoHosts) -> Result<()> {
    let refusal = Fault::set(JOIN.refuse(NO_RESOURCES).once())?;
    let flow = Flow::joining(&net.b, &net.a, GROUP)?;
    refusal.wait(1)?;
    net.a.ping(&net.b)?;
    net.a.wait_until_member(GROUP)?;
    flow.carry(100)
}

/// After a second refusal a sender drops what it has queued, and the next packet brings a new join.
fn refused_send_only_join(net: &TwoHosts) -> Result<()> {
    let flow = Flow::to(&net.a, &net.b, GROUP)?;
    let refusal = Fault::set(JOIN.refuse(NO_RESOURCES))?;
    flow.send(100)?;
    wait::until_eq("tx_dropped", || net.a.counter("tx_dropped"), 1)?;
    refusal.clear_after(2)?;
    wait::until_idle()?;
    flow.carry(100)?;
    expect_eq(
        "join state of a sender",
        net.a.join_state(GROUP)?,
        join::SEND_ONLY_FULL,
    )
}
