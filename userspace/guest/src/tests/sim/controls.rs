// SPDX-License-Identifier: GPL-2.0-only

//! Controls of the subnet, and what the kernel then shows.

use crate::tests::prelude::*;

tests! {
    "sim.controls" { devices: ["sim"] }
    adapters {}
    link {}
    lid {}
    pkeys {}
    reregister {}
    manager {}
    dispatch {}
    bytes {}
    refusals {}
}

/// Every HCA can be added, gets its umad and issm devices, and takes them along when it goes.
fn adapters(net: &Fabric) -> Result<()> {
    let limits = Limits::DEFAULT.ports(2).grh_required(1);
    for adapter in 2..8 {
        control(Control::Add(adapter, limits))?;
    }
    let last = Port::simulated(7, 2, None)?;
    expect_eq(
        "state and LID of the last port",
        (last.number_of("state")?, last.address.lid),
        (4, 17),
    )?;
    expect_that("an issm device", last.issm()?.is_some(), "none")?;
    control(Control::Remove(1))?;
    expect_errno(
        "open of a removed port",
        Umad::open(&net.b.path()),
        Errno::ENOENT,
    )
}

/// A link that goes down and comes back is Active again with its LID, and each step is an event.
fn link(net: &Fabric) -> Result<()> {
    for (change, state, event) in [
        (Control::LinkDown(PORT_A2), 1, "port_err"),
        (Control::LinkUp(PORT_A2), 4, "port_active"),
    ] {
        control(change)?;
        expect_eq(
            "states of both ports",
            [net.a.number_of("state")?, net.a2.number_of("state")?],
            [4, state],
        )?;
        wait_for_event("0/2", event)?;
    }
    expect_eq("LID", net.a2.number_of("lid")?, net.a2.address.lid.into())
}

/// A port answers to its new LID.
fn lid(net: &Fabric) -> Result<()> {
    control(Control::Lid(PORT_B, 1023))?;
    wait_for_event("1/1", "lid_change")?;
    let response = Requester::open(&net.a)?.ask(
        Address::gsi(1023),
        Mad::new(MadHeader::request(class::VENDOR, method::GET, 0)),
    )?;
    expect_eq("LID of the answer", response.header.address.lid, 1023)
}

/// A new P_Key table replaces the whole of the old one.
fn pkeys(net: &Fabric) -> Result<()> {
    control(Control::Pkeys(PORT_B, &[0xffff, 0x8001, 0x8002]))?;
    control(Control::Pkeys(PORT_B, &[0x7fff, 3]))?;
    wait_for_event("1/1", "pkey_change")?;
    let table = (0..3)
        .map(|index| net.b.number_of(&format!("pkeys/{index}")))
        .collect::<Result<Vec<_>>>()?;
    expect_eq("P_Key table", table, vec![0x7fff, 3, 0])
}

/// With no port named, every port is asked to register again.
fn reregister(_: &Fabric) -> Result<()> {
    control(Control::ReregisterAll)?;
    for port in ["0/1", "0/2", "1/1"] {
        wait_for_event(port, "client_reregister")?;
    }
    expect_eq("events", fabric::view("traffic", "event")?.len(), 3)
}

/// With the SM off, ports wait in Init with no LID.
fn manager(net: &Fabric) -> Result<()> {
    for (setting, expected) in [(Control::SmOff, [2, 0, 0]), (Control::SmOn, [4, 4, 1])] {
        control(setting)?;
        expect_eq(
            "state, LID and SM's LID",
            [
                net.b.number_of("state")?,
                net.b.number_of("lid")?,
                net.b.number_of("sm_lid")?,
            ],
            expected,
        )?;
    }
    Ok(())
}

/// Requests are answered with any number of workers, and with callbacks from an interrupt or not.
fn dispatch(net: &Fabric) -> Result<()> {
    let client = Requester::open(&net.a)?;
    for (workers, interrupts) in [(4, "off"), (4, "on"), (1, "on")] {
        control(Control::Workers(workers))?;
        control(Control::Interrupts(interrupts == "on"))?;
        expect_eq(
            "such lines of state",
            fabric::view(
                "state",
                &format!("workers={workers} interrupts={interrupts}"),
            )?
            .len(),
            1,
        )?;
        for _ in 0..8 {
            client.ask(
                net.b.address,
                Mad::new(MadHeader::request(class::VENDOR, method::GET, 0)),
            )?;
        }
    }
    Ok(())
}

/// A fault can choose packets by their bytes, and shows the latest MAD that it hit.
fn bytes(net: &Fabric) -> Result<()> {
    let client = Requester::open(&net.a)?;
    control(Control::Fault(
        "chosen",
        Packets::ALL.from(PORT_A).bytes(16, [0x12, 0x34]).watch(),
    ))?;
    for attribute in [0x3412, 0x1234, 0x1235] {
        client.ask(
            net.b.address,
            Mad::new(MadHeader {
                attribute,
                ..MadHeader::request(class::VENDOR, method::GET, 0)
            }),
        )?;
    }
    fabric::expect_hits("chosen", 1)?;
    let fault = fabric::view("faults", "name=chosen")?.remove(0);
    expect_eq(
        "length and attribute of the latest MAD",
        (fault.get("latest").len(), fault.get("latest").get(32..36)),
        (512, Some("1234")),
    )
}

/// A bad control gets its errno and changes nothing.
fn refusals(_: &Fabric) -> Result<()> {
    control(Control::Fault(
        "taken",
        Packets::mads(class::VENDOR).watch(),
    ))?;
    let before = fabric::settings()?;
    for (text, errno) in [
        ("explode", Errno::EINVAL),
        ("add 8", Errno::EINVAL),
        ("add 0", Errno::EEXIST),
        ("add 2 ports=3", Errno::EINVAL),
        ("add 2 ports=1 ports=2", Errno::EINVAL),
        ("add 2\nadd 3", Errno::EINVAL),
        ("remove 2", Errno::ENOENT),
        ("link 1/2 down", Errno::ENOENT),
        ("link 0/1 down now", Errno::EINVAL),
        ("lid 0/1 4", Errno::EEXIST),
        ("lid 0/1 1024", Errno::EINVAL),
        ("pkeys 0/1 1,2,0x10000", Errno::EINVAL),
        ("mtu 0/1 1500", Errno::EINVAL),
        ("partition 0x8000", Errno::EINVAL),
        ("workers 5", Errno::EINVAL),
        ("fault new drop bytes=0:123", Errno::EINVAL),
        ("fault taken drop", Errno::EEXIST),
        ("fault new drop errno=1", Errno::EINVAL),
        ("release absent", Errno::ENOENT),
        ("wait taken ms=1", Errno::ETIMEDOUT),
    ] {
        expect_errno(&text.replace('\n', "; "), fabric::try_control(text), errno)?;
    }
    expect_errno(
        "a control of 1025 bytes",
        fabric::try_control(format_args!("{:1025}", "sm off")),
        Errno::E2BIG,
    )?;
    expect_eq("state after the refusals", fabric::settings()?, before)
}

fn wait_for_event(port: &str, event: &str) -> Result<()> {
    wait::until(&format!("the event {event}"), || {
        Ok(fabric::view("traffic", &format!("port={port} event={event}"))?.pop())
    })?;
    Ok(())
}
