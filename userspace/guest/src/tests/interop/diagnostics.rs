// SPDX-License-Identifier: GPL-2.0-only

//! infiniband-diags on a fabric that OpenSM runs. Each tool must agree with what OpenSM set up.

use super::managed::Managed;
use crate::programs::{self, Daemon};
use crate::tests::prelude::*;

tests! {
    "interop.diagnostics" { devices: ["sim"], sides: ["native"], seconds: 90 }
    ibstat {}
    ibnetdiscover {}
    smpquery {}
    perfquery {}
    saquery {}
    ibping {}
}

/// ibstat shows an active InfiniBand port with its LIDs and GUID.
fn ibstat(Managed { net, .. }: &Managed) -> Result<()> {
    let said = programs::run("ibstat", "ibdevsim1 1")?;
    let lids = [
        format!("Base lid: {}", net.b.address.lid),
        format!("SM lid: {}", net.a.address.lid),
        format!("Port GUID: {:#018x}", net.b.guid()?),
    ];
    expect_lines(
        &said,
        [
            "State: Active",
            "Physical state: LinkUp",
            "Rate: 40",
            "Link layer: InfiniBand",
        ]
        .map(String::from)
        .into_iter()
        .chain(lids),
    )
}

/// ibnetdiscover finds the switch, and each port on its cable with its LID.
fn ibnetdiscover(Managed { net, .. }: &Managed) -> Result<()> {
    let said = programs::run("ibnetdiscover", "")?;
    let count = |start| said.lines().filter(|line| line.starts_with(start)).count();
    expect_eq(
        "switches and adapters",
        (count("Switch\t16"), count("Ca\t")),
        (1, 2),
    )?;
    for (way, port) in (1..).zip(net.ports()) {
        let guid = port.guid()?;
        let lid = port.address.lid;
        let start = format!(
            "[{way}]\t\"H-{:016x}\"[{}]({guid:x})",
            guid & !0xff,
            port.number
        );
        let end = format!("\"{}\" lid {lid} 4xQDR", port.device);
        expect_that(
            "a line for each cable",
            said.lines()
                .any(|line| line.starts_with(&start) && line.ends_with(&end)),
            &said,
        )?;
    }
    Ok(())
}

/// smpquery reads a far port by its LID, and the switch by a directed route.
fn smpquery(Managed { net, .. }: &Managed) -> Result<()> {
    let lid = net.b.address.lid;
    let port = [
        format!("Lid: {lid}"),
        format!("SMLid: {}", net.a.address.lid),
        "LinkState: Active".into(),
        "NeighborMTU: 4096".into(),
        "LinkSpeedActive: 10.0 Gbps".into(),
    ];
    expect_lines(
        &programs::run("smpquery", &format!("portinfo {lid} 1"))?,
        port,
    )?;
    expect_lines(
        &programs::run("smpquery", &format!("nodeinfo {lid}"))?,
        [
            format!("PortGuid: {:#018x}", net.b.guid()?),
            "VendorId: 0x021b51".into(),
        ],
    )?;
    expect_lines(
        &programs::run("smpquery", "-D switchinfo 0,1")?,
        ["LinearFdbCap: 1024".into(), "McastFdbCap: 256".into()],
    )
}

/// perfquery reads the counters that sysfs shows, and resets them.
fn perfquery(Managed { net, .. }: &Managed) -> Result<()> {
    // Asked through the HCA's other port, so that asking does not count.
    let query = |options: &str| {
        programs::run(
            "perfquery",
            &format!("-C ibdevsim0 -P 1 {options} {} 2", net.a.address.lid),
        )
    };
    let received = || net.a2.number_of("counters/port_rcv_packets");
    for options in ["", "-x"] {
        let before = received()?;
        let said = query(options)?;
        let after = received()?;
        let lines: Vec<String> = said.lines().map(tidy).collect();
        expect_that(
            "the packets that sysfs counts",
            before > 0
                && (before..=after).any(|count| lines.contains(&format!("PortRcvPkts: {count}"))),
            said,
        )?;
    }
    let before = received()?;
    query("-R")?;
    let after = received()?;
    expect_that("fewer packets after a reset", after < before, after)
}

/// saquery gets OpenSM's table of nodes and a path, over RMPP from the other HCA.
fn saquery(Managed { net, .. }: &Managed) -> Result<()> {
    let nodes = programs::run("saquery", "-C ibdevsim1 NodeRecord")?;
    expect_eq("node records", nodes.matches("NodeRecord dump").count(), 4)?;
    expect_lines(
        &nodes,
        net.ports()
            .into_iter()
            .map(|port| Ok(format!("port_guid {:#018x}", port.guid()?)))
            .collect::<Result<Vec<_>>>()?,
    )?;
    let from = net.b.address.lid;
    let to = net.a2.address.lid;
    let path = programs::run("saquery", &format!("-C ibdevsim1 --src-to-dst {from}:{to}"))?;
    expect_lines(
        &path,
        [
            format!("slid {from}"),
            format!("dlid {to}"),
            "rate 0x87".into(),
        ],
    )
}

/// ibping is answered by its server on the other HCA.
fn ibping(Managed { net, .. }: &Managed) -> Result<()> {
    let server = Daemon::start("ibping", "-S -C ibdevsim1")?;
    let probe = net.b.address;
    let class = class::VENDOR_OUI + 2;
    let client = Requester::open(&net.a)?;
    // Until the server has registered, the kernel answers for it with an error.
    wait::until("ibping's server", || {
        let request = Mad::new(MadHeader::request(class, method::GET, 0)).with(
            36,
            &ib_wire::mad::VendorHeader {
                reserved: 0,
                oui: 0x1405,
            },
        );
        Ok((client.ask(probe, request)?.mad().status == 0).then_some(()))
    })?;
    let said = programs::run(
        "ibping",
        &format!(
            "-C ibdevsim0 -P 1 -t {} -f -c 5 -L {}",
            wait::timeout().as_millis(),
            probe.lid
        ),
    )?;
    expect_that(
        "five answers",
        said.contains("5 packets transmitted, 5 received"),
        said,
    )?;
    server.stop()
}

/// A line with its runs of dots and spaces made one space, except within a number.
fn tidy(line: &str) -> String {
    line.replace("..", "  ")
        .replace(" .", " ")
        .split_whitespace()
        .collect::<Vec<_>>()
        .join(" ")
}

fn expect_lines(said: &str, lines: impl IntoIterator<Item = String>) -> Result<()> {
    for line in lines {
        expect_that(
            "a line in the output",
            said.lines().any(|own| tidy(own) == line),
            said,
        )
        .with_context(|| format!("no {line:?}"))?;
    }
    Ok(())
}
