// SPDX-License-Identifier: GPL-2.0-only

//! Faults on packets, as sender and receiver see them.

use crate::clients::umad::Agent;
use crate::tests::prelude::*;
use ib_wire::control::Kind;
use ib_wire::sa;
use std::time::{Duration, Instant};

tests! {
    "sim.faults" { devices: ["sim"] }
    drop_chosen {}
    duplicate {}
    hold {}
    delay {}
    refuse {}
    filters {}
}

/// The MADs of a [`Line`].
const LINE: Packets = Packets::mads(class::VENDOR);

/// Only the packets after the skipped ones, and only so many, are lost. The record says which.
fn drop_chosen(net: &Fabric) -> Result<()> {
    let line = Line::open(net)?;
    control(Control::Fault("lossy", LINE.drop().skip(1).count(2)))?;
    line.send(1..=4)?;
    line.expect(&[1, 4])?;
    fabric::expect_hits("lossy", 2)?;
    let fates: Vec<String> = fabric::view("traffic", "class=0x9")?
        .iter()
        .map(|packet| packet.get("fate").into())
        .collect();
    expect_eq(
        "fates in the record",
        fates.join(" ").as_str(),
        "delivered fault:drop fault:drop delivered",
    )
}

/// A duplicated packet arrives twice.
fn duplicate(net: &Fabric) -> Result<()> {
    let line = Line::open(net)?;
    control(Control::Fault("twice", LINE.duplicate().once()))?;
    line.send(1..=2)?;
    line.expect(&[1, 1, 2])
}

/// Held packets are overtaken, and arrive in their order once they are released.
fn hold(net: &Fabric) -> Result<()> {
    let line = Line::open(net)?;
    control(Control::Fault("gate", LINE.hold().count(2)))?;
    line.send(1..=3)?;
    line.expect(&[3])?;
    fabric::expect_hits("gate", 2)?;
    control(Control::Release("gate"))?;
    line.expect(&[1, 2])
}

/// A delayed packet arrives with no further control, and not early.
fn delay(net: &Fabric) -> Result<()> {
    let line = Line::open(net)?;
    control(Control::Fault("slow", LINE.delay_ms(50)))?;
    let start = Instant::now();
    line.send(1..=1)?;
    line.expect(&[1])?;
    expect_that(
        "no arrival before its time",
        start.elapsed() >= Duration::from_millis(49),
        start.elapsed(),
    )
}

/// A refused request is answered with the chosen status, in the name of its destination.
fn refuse(net: &Fabric) -> Result<()> {
    let queries = Packets::ALL.to_switch().attribute(sa::attribute::PATH);
    control(Control::Fault("busy", queries.refuse(0x100).once()))?;
    let client = Requester::open(&net.a)?;
    let status = || {
        Ok::<_, anyhow::Error>(
            client
                .ask(
                    Address::gsi(1),
                    crate::tests::queries::path(&net.a, &net.b, 0xffff)?,
                )?
                .mad()
                .status,
        )
    };
    expect_eq("statuses", [status()?, status()?], [0x100, 0])
}

/// Each key of a filter takes the packets that it names, and no others.
fn filters(net: &Fabric) -> Result<()> {
    let keys = [
        ("kind", LINE.kind(Kind::Gmp), LINE.kind(Kind::Smp)),
        ("from", LINE.from(PORT_A), LINE.from(PORT_A2)),
        ("to", LINE.to(PORT_B), LINE.to_switch()),
        ("dlid", LINE.dlid(4), LINE.dlid(2)),
        ("qp", LINE.qp(1), LINE.qp(2)),
        (
            "method",
            LINE.method(method::SEND),
            LINE.method(method::GET),
        ),
        ("attribute", LINE.attribute(0), LINE.attribute(1)),
    ];
    let line = Line::open(net)?;
    for (key, right, wrong) in keys {
        control(Control::Fault(&format!("right_{key}"), right.watch()))?;
        control(Control::Fault(&format!("wrong_{key}"), wrong.drop()))?;
    }
    line.send(1..=1)?;
    line.expect(&[1])?;
    for (key, ..) in keys {
        fabric::expect_hits(&format!("right_{key}"), 1).context(key)?;
    }
    Ok(())
}

/// Numbered MADs from port `a` to port `b`.
struct Line {
    sender: Requester,
    receiver: Umad,
    to: Address,
}

impl Line {
    fn open(net: &Fabric) -> Result<Self> {
        let receiver = net.b.open()?;
        receiver.agent(Registration::SERVER)?;
        Ok(Self {
            sender: Requester::open(&net.a)?,
            receiver,
            to: net.b.address,
        })
    }

    fn send(&self, numbers: std::ops::RangeInclusive<u64>) -> Result<()> {
        let agent: Agent<'_> = self.sender.agent(self.to);
        for tid in numbers {
            agent.send(
                self.to,
                Mad::new(MadHeader::request(class::VENDOR, method::SEND, tid)),
            )?;
        }
        Ok(())
    }

    fn expect(&self, numbers: &[u32]) -> Result<()> {
        let got = numbers
            .iter()
            .map(|_| Ok(self.receiver.receive()?.tid()))
            .collect::<Result<Vec<_>>>()?;
        expect_eq("MADs that arrived", &got[..], numbers)
    }
}
