// SPDX-License-Identifier: GPL-2.0-only

//! Changes to the subnet under a running interface.

use super::support::*;
use crate::tests::prelude::*;
use ib_wire::sa::join;

tests! {
    "ipoib.events" { devices: ["sim"], sides: ["native"], log_sets: ["ipoib_port_event"] }
    link_flap {}
    own_lid_change {}
    peer_lid_change { guards: "RDMA/ipoib: Update paths on CLIENT_REREG/SM_CHANGE events" }
    reregistration { guards: "IPoIB: Handle client reregister events" }
    failed_path_refresh { log_sets: [] }
    manager_restart {}
    pkey_change { guards: "c2904141696e (\"IPoIB: Fix pkey change flow for virtualization environments\")" }
    pkey_change_while_down {}
    new_qkey_and_mtu {}
    down_during_reregistration {}
    new_subnet_prefix {}
}

/// The carrier follows the cable, and traffic recovers after each flap.
fn link_flap(net: &TwoHosts) -> Result<()> {
    net.pin_neighbours()?;
    let flow = Flow::new(&net.a, &net.b)?;
    for host in net.hosts() {
        flow.keep_sending(|| {
            control(Control::LinkDown(host.port()))?;
            wait::until_eq("carrier", || host.has_carrier(), false)?;
            control(Control::LinkUp(host.port()))
        })?;
        expect_recovery(net)?;
    }
    Ok(())
}

/// A host whose own LID changes joins again, asks for its paths again, and still ignores its own broadcasts.
fn own_lid_change(net: &TwoHosts) -> Result<()> {
    net.pin_neighbours()?;
    let joins = Fault::set(JOIN.watch())?;
    let queries = Fault::set(PATH_QUERY.watch())?;
    control(Control::Lid(PORT_A, 20))?;
    joins.wait(1)?;
    net.wait_until_ready()?;
    let heard = net.a.counter("rx_packets")?;
    Flow::new(&net.a, &net.b)?.carry(100)?;
    Flow::to(&net.a, &net.b, std::net::Ipv4Addr::BROADCAST.into())?.carry(100)?;
    queries.wait(1)?;
    wait::until_idle()?;
    expect_eq("packets at the sender", net.a.counter("rx_packets")?, heard)
}

/// A peer that gets a new LID under traffic is reached again after the SM asks for re-registration.
fn peer_lid_change(net: &TwoHosts) -> Result<()> {
    net.pin_neighbours()?;
    let query = Fault::set(PATH_QUERY.watch())?;
    Flow::new(&net.a, &net.b)?.keep_sending(|| {
        control(Control::Lid(PORT_B, 20))?;
        control(Control::ReregisterAll)?;
        query.wait(1)
    })?;
    expect_recovery(net)
}

/// Asked to register again, a host joins every group that its sockets are in.
fn reregistration(net: &TwoHosts) -> Result<()> {
    let flow = Flow::to(&net.b, &net.a, GROUP)?;
    control(Control::Reregister(PORT_A))?;
    wait::until_eq(
        "join state after re-registration",
        || net.a.join_state(GROUP),
        join::FULL,
    )?;
    expect_recovery(net)?;
    flow.carry(100)
}

/// After an event, a refresh of a path that fails and then one that works, traffic resumes with no warning.
fn failed_path_refresh(net: &TwoHosts) -> Result<()> {
    net.pin_neighbours()?;
    control(Control::Reregister(PORT_A))?;
    net.wait_until_ready()?;
    let queries = Fault::set(PATH_QUERY.watch())?;
    let refusal = Fault::set(PATH_QUERY.refuse(NO_RESOURCES).once())?;
    expect_recovery(net)?;
    refusal.wait(1)?;
    queries.wait(2)
}

/// Hosts lose their carrier with the SM, and find each other under the next one.
fn manager_restart(net: &TwoHosts) -> Result<()> {
    net.pin_neighbours()?;
    control(Control::SmOff)?;
    wait::until_eq("carrier", || net.a.has_carrier(), false)?;
    control(Control::SmOn)?;
    expect_recovery(net)
}

fn expect_partition(net: &TwoHosts) -> Result<()> {
    wait::until_eq("P_Key", || net.a.read("pkey"), "0x8001".into())?;
    wait::until_eq(
        "broadcast address",
        || net.a.read("broadcast"),
        "00:ff:ff:ff:ff:12:40:1b:80:01:00:00:00:00:00:00:ff:ff:ff:ff".into(),
    )?;
    expect_recovery(net)
}

/// A parent follows the first entry of its port's P_Key table, and pays no heed to the others.
fn pkey_change(net: &TwoHosts) -> Result<()> {
    net.pin_neighbours()?;
    let joins = Fault::set(JOIN.watch())?;
    add_partition(&net.hosts(), 0x8002)?;
    joins.expect_hits("joins after a change of another entry", 0)?;
    for change in [
        Control::Pkeys(PORT_A, &[0x8001, 0xffff]),
        Control::Pkeys(PORT_B, &[0x8001, 0xffff]),
    ] {
        control(change)?;
    }
    expect_partition(net)
}

/// A parent follows the first entry of its port's P_Key table while it is down too.
fn pkey_change_while_down(net: &TwoHosts) -> Result<()> {
    net.stop()?;
    for change in [
        Control::Pkeys(PORT_A, &[0x8001, 0xffff]),
        Control::Pkeys(PORT_B, &[0x8001, 0xffff]),
        Control::ReregisterAll,
        Control::Lid(PORT_A, 20),
    ] {
        control(change)?;
    }
    wait::until_idle()?;
    for host in net.hosts() {
        host.bring_up()?;
    }
    expect_partition(net)
}

/// An SM that restarts with another Q_Key and MTU for the partition is followed in both.
fn new_qkey_and_mtu(net: &TwoHosts) -> Result<()> {
    net.pin_neighbours()?;
    control(Control::Partition {
        pkey: 0xffff,
        mtu: Some(1024),
        qkey: Some(0x1234),
    })?;
    control(Control::ReregisterAll)?;
    wait::until_eq("MTUs", || Ok((net.a.mtu()?, net.b.mtu()?)), (1020, 1020))?;
    expect_recovery(net)
}

/// An interface can go down and be deleted while a re-registration waits for one of its joins.
fn down_during_reregistration(net: &TwoHosts) -> Result<()> {
    let child = running_child(&net.a, "blue", Options::default())?;
    let join = Fault::set(JOIN.stall())?;
    let _member = Flow::joining(&net.b, &child, GROUP)?;
    join.wait(1)?;
    control(Control::Reregister(PORT_A))?;
    // The flush is now stuck behind the join.
    wait::until("a flush to wait for a join", || {
        Ok(sys::scheduler::is_blocked("ipoib_flush")?.then_some(()))
    })?;
    std::thread::scope(|scope| {
        let stopper = scope.spawn(|| child.set_up(false).and_then(|()| Ok(child.delete()?)));
        let waiting = wait::until("the interface to go down", || {
            Ok((stopper.is_finished() || sys::scheduler::own_thread_is_blocked()?).then_some(()))
        });
        drop(join);
        waiting.and(stopper.join().expect("the other thread"))
    })?;
    expect_recovery(net)
}

/// An interface that waits for its port to get its GUID hears of each change to the port's GIDs.
fn new_subnet_prefix(net: &TwoHosts) -> Result<()> {
    use ib_wire::smp::{PortInfo, attribute};
    const PREFIX: u64 = 0xfec0_0000_0000_0001;
    let mut address = net.a.link_address()?;
    address[19] ^= 0x40;
    net.a.set_up(false)?;
    net.a
        .change(rdmatest_ops::netlink::Body::default().bytes(IFLA_ADDRESS, &address))?;
    wait::until_idle()?;

    let sm = Requester::open(&Port::simulated(0, 1, None)?)?;
    let info = PortInfo {
        gid_prefix: PREFIX,
        state: 0,
        physical_state: 0,
        ..sm.get(&[], attribute::PORT_INFO, 0)?
    };
    expect_eq(
        "status of the Set",
        sm.set(&[], attribute::PORT_INFO, 0, &info)?,
        0,
    )?;
    wait::until_idle()?;
    expect_eq(
        "GID events of the adapter",
        fabric::view("traffic", "event=gid_change")?.len(),
        1,
    )?;
    expect_bytes(
        "the prefix of the address",
        &net.a.link_address()?[4..12],
        &PREFIX.to_be_bytes(),
    )
}
