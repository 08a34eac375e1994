// SPDX-License-Identifier: GPL-2.0-only

//! QP0 and directed routes. The kernel takes the first and the last step of each.

use crate::tests::prelude::*;
use ib_wire::smp::{self, DirectedRoute, NodeInfo, PERMISSIVE_LID, attribute};

tests! {
    "umad.smp" { devices: ["sim"] }
    classes {}
    local {}
    directed {}
    lid_routed {}
    to_a_manager {}
    bad_routes { logs: ["infiniband ibdevsim0: Invalid directed route"] }
}

/// QP0 takes the two subnet management classes, and no other.
fn classes(port: &Port) -> Result<()> {
    for ioctl in Ioctl::BOTH {
        let umad = port.open()?;
        let register = |class| {
            umad.try_register(
                ioctl,
                Registration {
                    qpn: 0,
                    class,
                    ..Registration::SERVER
                },
            )
        };
        expect_ok(
            &format!("{ioctl} of LID-routed SMPs"),
            register(class::SUBNET_LID_ROUTED),
        )?;
        expect_ok(
            &format!("{ioctl} of directed SMPs"),
            register(class::SUBNET_DIRECTED),
        )?;
        expect_errno(
            &format!("{ioctl} of a vendor class on QP0"),
            register(class::VENDOR),
            Errno::EINVAL,
        )?;
    }
    Ok(())
}

/// A route of no hops is answered by the port itself, even with its link down.
fn local(net: &Fabric) -> Result<()> {
    control(Control::LinkDown(PORT_A2))?;
    let info: NodeInfo = Requester::open(&net.a2)?.get(&[], attribute::NODE_INFO, 0)?;
    expect_eq(
        "port that answered",
        (info.port_guid, info.local_port),
        (net.a2.guid()?, 2),
    )
}

/// A directed SMP reaches the far HCA, and returns with each hop's port recorded.
fn directed(net: &Fabric) -> Result<()> {
    let request = DirectedRoute::request(method::GET, attribute::NODE_INFO, 0, &[2, 3]);
    let response = Requester::open(&net.a2)?.ask(Address::smi(PERMISSIVE_LID), request)?;
    expect_eq(
        "port that answered",
        response.get::<NodeInfo>(smp::DATA).port_guid,
        net.b.guid()?,
    )?;
    let route: DirectedRoute = response.get(DirectedRoute::OFFSET);
    expect_eq(
        "direction and hop pointer",
        (route.returning, route.hop_pointer),
        (true, 0),
    )?;
    expect_eq(
        "return path",
        response
            .data
            .get(smp::RETURN_PATH + 1..smp::RETURN_PATH + 3),
        Some(&[2, 1][..]),
    )
}

/// A LID-routed SMP is answered from QP0 of that LID.
fn lid_routed(net: &Fabric) -> Result<()> {
    let header = MadHeader {
        attribute: attribute::NODE_INFO,
        ..MadHeader::request(class::SUBNET_LID_ROUTED, method::GET, 0)
    };
    let to = Address::smi(net.b.address.lid);
    let response = Requester::open(&net.a)?.ask(to, Mad::new(header))?;
    expect_eq("sender of the response", response.header.address, to)?;
    expect_eq(
        "port that answered",
        response.get::<NodeInfo>(smp::DATA).port_guid,
        net.b.guid()?,
    )
}

/// An SMP that the HCA leaves alone reaches a process, whose answer finds the way back.
fn to_a_manager(net: &Fabric) -> Result<()> {
    let client = Requester::open(&net.a)?;
    let umad = net.b.open()?;
    let sm = umad.agent(Registration {
        qpn: 0,
        class: class::SUBNET_DIRECTED,
        ..Registration::SERVER
    })?;
    let to = Address::smi(PERMISSIVE_LID);
    client.agent(to).request(
        to,
        DirectedRoute::request(method::GET, attribute::SM_INFO, 0, &[1, 3]),
    )?;

    let request = umad.receive()?;
    expect_eq(
        "hop pointer at the end",
        request
            .get::<DirectedRoute>(DirectedRoute::OFFSET)
            .hop_pointer,
        3,
    )?;
    let mut response = request.data.clone();
    request.mad().response(0x8000).encode(&mut response);
    sm.send(request.header.address, response)?;
    expect_eq(
        "attribute of the response",
        client.umad.receive()?.mad().attribute,
        attribute::SM_INFO,
    )
}

/// A route that leaves by another port, is too long, or starts halfway gives EINVAL.
fn bad_routes(port: &Port) -> Result<()> {
    let client = Requester::open(port)?;
    let to = Address::smi(PERMISSIVE_LID);
    for (what, first, hop_pointer, hop_count) in [
        ("another port", 2, 0, 1),
        ("64 hops", 1, 0, 64),
        ("a pointer halfway", 1, 1, 3),
        ("a pointer past the end", 1, 3, 1),
    ] {
        let request = DirectedRoute::request(method::GET, attribute::NODE_INFO, 0, &[first, 1, 1]);
        let route = DirectedRoute {
            hop_pointer,
            hop_count,
            ..request.get(DirectedRoute::OFFSET)
        };
        let result = client.umad.write(
            client.agent(to).header(to),
            request.with(DirectedRoute::OFFSET, &route),
        );
        expect_errno(&format!("a route with {what}"), result, Errno::EINVAL)?;
    }
    Ok(())
}
