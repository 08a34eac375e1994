// SPDX-License-Identifier: GPL-2.0-only

//! The subnet and performance management agents, and the switch's tables.

use crate::tests::prelude::*;
use ib_wire::pma::{self, ExtendedCounters, PortCounters};
use ib_wire::smp::port_state::{ACTIVE, ARMED, DOWN, INIT};
use ib_wire::smp::{
    self, DirectedRoute, NodeInfo, Notice, PERMISSIVE_LID, PortInfo, SwitchInfo, attribute,
};

tests! {
    "sim.agents" { devices: ["sim"] }
    topology {}
    port_states {}
    forwarding_table {}
    link_trap {}
    counters {}
}

/// Directed routes find the switch, and each port behind the switch port that the manual names.
fn topology(net: &Fabric) -> Result<()> {
    let client = Requester::open(&net.b)?;
    let switch: NodeInfo = client.get(&[1], attribute::NODE_INFO, 0)?;
    expect_eq(
        "type, ports and ingress of the switch",
        (switch.node_type, switch.ports, switch.local_port),
        (2, 16, 3),
    )?;
    for (way, port) in (1..).zip(net.ports()) {
        let node: NodeInfo = client.get(&[1, way], attribute::NODE_INFO, 0)?;
        expect_eq(
            "port behind the switch",
            (node.node_type, node.port_guid, node.local_port),
            (1, port.guid()?, port.number),
        )?;
        expect_eq(
            "its LID",
            client
                .get::<PortInfo>(&[1, way], attribute::PORT_INFO, 0)?
                .lid,
            port.address.lid,
        )?;
    }
    expect_eq(
        "state of an empty switch port",
        client.get::<PortInfo>(&[1], attribute::PORT_INFO, 4)?.state,
        DOWN,
    )
}

/// A port goes from Init to Active only by way of Armed, and a refused Set changes nothing.
fn port_states(net: &Fabric) -> Result<()> {
    control(Control::SmOff)?;
    let client = Requester::open(&net.a)?;
    let info = PortInfo {
        physical_state: 0,
        ..client.get(&[], attribute::PORT_INFO, 0)?
    };
    expect_eq(
        "state and LID with no manager",
        (info.state, info.lid),
        (INIT, 0),
    )?;
    let set = |state, lid| {
        client.set(
            &[],
            attribute::PORT_INFO,
            0,
            &PortInfo {
                state,
                lid,
                sm_lid: 9,
                ..info
            },
        )
    };
    expect_eq(
        "status of Init to Active",
        set(ACTIVE, 5)?,
        status::INVALID_VALUE,
    )?;
    expect_eq(
        "status of a multicast LID",
        set(ARMED, 0xc000)?,
        status::INVALID_VALUE,
    )?;
    expect_eq("LID after refusals", net.a.number_of("lid")?, 0)?;
    expect_eq(
        "statuses of the right steps",
        [set(ARMED, 5)?, set(ACTIVE, 5)?],
        [0, 0],
    )?;
    expect_eq(
        "state, LID and SM's LID",
        [
            net.a.number_of("state")?,
            net.a.number_of("lid")?,
            net.a.number_of("sm_lid")?,
        ],
        [4, 5, 9],
    )
}

/// LID-routed packets go where the switch's table says, even where that is wrong.
fn forwarding_table(net: &Fabric) -> Result<()> {
    let client = Requester::open(&net.a)?;
    let directed = Address::smi(PERMISSIVE_LID);
    let request = |method| DirectedRoute::request(method, attribute::LINEAR_FORWARDING, 0, &[1]);
    let table = client.ask(directed, request(method::GET))?.data[smp::DATA..][..64].to_vec();
    expect_eq(
        "ways of the first LIDs",
        &table[..6],
        &[0xff, 0, 1, 2, 3, 0xff][..],
    )?;

    for (way, fate) in [
        (2, "fate=lost:wrong_lid"),
        (0xff, "fate=lost:no_route"),
        (3, "fate=delivered"),
    ] {
        let mut set = request(method::SET);
        set.0[smp::DATA..][..64].copy_from_slice(&table);
        set.0[smp::DATA + 4] = way;
        client.ask(directed, set)?;
        client.agent(net.b.address).send(
            net.b.address,
            Mad::new(MadHeader::request(class::VENDOR, method::SEND, way.into())),
        )?;
        wait::until("the packet's fate in the record", || {
            Ok(fabric::view("traffic", &format!("class=0x9 {fate}"))?.pop())
        })?;
    }
    Ok(())
}

/// The switch tells an outside SM of a link that goes down, by a trap and by a flag.
fn link_trap(net: &Fabric) -> Result<()> {
    control(Control::SmOff)?;
    let client = Requester::open(&net.a)?;
    let umad = net.a.open()?;
    umad.agent(Registration {
        qpn: 0,
        class: class::SUBNET_LID_ROUTED,
        ..Registration::SERVER
    })?;
    for (path, lid) in [(&[][..], 2), (&[1], 1)] {
        let info: PortInfo = client.get(path, attribute::PORT_INFO, 0)?;
        client.set(
            path,
            attribute::PORT_INFO,
            0,
            &PortInfo {
                lid,
                sm_lid: 2,
                state: 0,
                physical_state: 0,
                ..info
            },
        )?;
    }
    let mut table = DirectedRoute::request(method::SET, attribute::LINEAR_FORWARDING, 0, &[1]);
    table.0[smp::DATA + 2] = 1;
    client.ask(Address::smi(PERMISSIVE_LID), table)?;
    let changed = || {
        client
            .get::<SwitchInfo>(&[1], attribute::SWITCH_INFO, 0)
            .map(|info| info.port_state_change)
    };
    client.set(
        &[1],
        attribute::SWITCH_INFO,
        0,
        &SwitchInfo {
            linear_top: 2,
            port_state_change: true,
            ..SwitchInfo::ZERO
        },
    )?;
    expect_eq("flag after clearing it", changed()?, false)?;

    control(Control::LinkDown(PORT_B))?;
    let notice: Notice = umad.receive()?.get(smp::DATA);
    expect_eq(
        "number and LID of the trap",
        (notice.number, notice.lid),
        (128, 1),
    )?;
    expect_eq("flag after the change", changed()?, true)
}

/// Counters count packets and their words, sysfs shows them, and a Set clears the chosen ones.
fn counters(net: &Fabric) -> Result<()> {
    let client = Requester::open(&net.a)?;
    let ask = |method, attribute, select| {
        let header = MadHeader {
            attribute,
            ..MadHeader::request(class::PERFORMANCE, method, 0)
        };
        client.ask(
            net.a.address,
            Mad::new(header).with(
                pma::DATA,
                &PortCounters {
                    port: 2,
                    select,
                    ..PortCounters::ZERO
                },
            ),
        )
    };
    let receiver = net.a2.open()?;
    receiver.agent(Registration::SERVER)?;
    for tid in 0..3 {
        client.agent(net.a2.address).send(
            net.a2.address,
            Mad::new(MadHeader::request(class::VENDOR, method::SEND, tid)),
        )?;
        receiver.receive()?;
    }
    // LRH, BTH, DETH, the MAD and the ICRC are 288 bytes.
    let extended: ExtendedCounters = ask(method::GET, pma::EXTENDED_COUNTERS, 0)?.get(pma::DATA);
    expect_eq(
        "packets and words received",
        (extended.receive_packets, extended.receive_data),
        (3, 3 * 72),
    )?;
    expect_eq(
        "packets in sysfs",
        net.a2.number_of("counters/port_rcv_packets")?,
        3,
    )?;
    let basic: PortCounters = ask(method::SET, pma::PORT_COUNTERS, 1 << 15)?.get(pma::DATA);
    expect_eq(
        "packets and words after clearing packets",
        (basic.receive_packets, basic.receive_data),
        (0, 3 * 72),
    )
}
