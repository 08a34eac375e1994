// SPDX-License-Identifier: GPL-2.0-only

//! Seeded nonsense. Any kernel report fails these, as it does every test.

use crate::tests::prelude::*;
use ib_wire::smp::{self, DirectedRoute, NodeInfo, PERMISSIVE_LID, attribute};

tests! {
    "sim.fuzz" { devices: ["sim"], seconds: 60 }
    mads {
        // The core prints these for a port that has been set up badly.
        logs: [
            "Couldn't create new SM AH",
            "Couldn't find index for default PKey",
            "infiniband ibdevsim0: Invalid directed route",
            "infiniband ibdevsim*: ib_create_ah_from_wc error -*",
        ],
    }
    controls { logs: ["Couldn't find index for default PKey"] }
}

/// After random MADs to every agent, the fabric can be set up again and answers.
fn mads(net: &Fabric) -> Result<()> {
    const COUNT: u64 = 600;
    let client = Requester::open(&net.a)?;
    let mut accepted = 0;
    for tid in 0..COUNT {
        // Random Sets soon take the fabric apart, and then nothing more would get through.
        if tid % 40 == 0 {
            repair()?;
        }
        let (to, mad) = random_mad(tid);
        accepted += usize::from(client.umad.write(client.agent(to).header(to), mad).is_ok());
    }
    expect_that("most MADs to be accepted", accepted > 300, accepted)?;
    // This one is last in QP0's queue, whatever becomes of it.
    control(Control::Fault(
        "last",
        Packets::SMP.attribute(0xffff).watch(),
    ))?;
    let last = DirectedRoute::request(method::SEND, 0xffff, 0, &[1]);
    let header = MadHeader {
        tid: COUNT,
        ..last.header()
    };
    client
        .agent(Address::smi(0))
        .send(Address::smi(PERMISSIVE_LID), last.with(0, &header))?;
    fabric::expect_hits("last", 1)?;
    // A Set that has arrived at another HCA takes effect only when its MAD layer gets to it.
    wait::until_idle()?;
    repair()?;
    let switch: NodeInfo = Requester::open(&net.b)?.get(&[1], attribute::NODE_INFO, 0)?;
    expect_eq("type of the switch", switch.node_type, 2)
}

/// Random words and bytes are either a control, or an error that changes nothing.
fn controls(_: &Fabric) -> Result<()> {
    const STARTS: &[&str] = &[
        "add",
        "remove",
        "sm",
        "link",
        "lid",
        "pkeys",
        "mtu",
        "partition",
        "reregister",
        "fault",
        "release",
        "clear",
        "show",
        "",
    ];
    const WORDS: &[&str] = &[
        "0/1",
        "0/2",
        "1/1",
        "1/2",
        "9/9",
        "0",
        "2",
        "-1",
        "256",
        "0x8001",
        "0xffff,1",
        "4294967296",
        "on",
        "off",
        "up",
        "down",
        "f",
        "watch",
        "drop",
        "delay=1",
        "fail=create_qp",
        "count=1",
        "ports=2",
        "max_qp=4",
        "mtu=512",
        "kind=rc",
        "=",
        "é",
        "\0",
        "%s%n",
    ];
    let mut refused = 0;
    for _ in 0..400 {
        let mut text = fastrand::choice(STARTS).unwrap_or(&"").to_string();
        for _ in 0..fastrand::usize(..4) {
            text += " ";
            text += fastrand::choice(WORDS).unwrap_or(&"");
        }
        if fastrand::u8(..10) == 0 {
            text.extend(std::iter::repeat_with(|| fastrand::char(..)).take(fastrand::usize(..400)));
        }
        // An HCA that cannot make its QPs is a fault at work, and is not what this looks for.
        if text.starts_with("add") {
            control(Control::ClearAll)?;
        }
        let before = fabric::settings()?;
        if fabric::try_control(&text).is_err() {
            refused += 1;
            expect_eq("state after a refusal", fabric::settings()?, before)
                .with_context(|| format!("{text:?}"))?;
        }
    }
    expect_that(
        "both refused and accepted controls",
        (100..400).contains(&refused),
        refused,
    )
}

fn repair() -> Result<()> {
    for setting in [
        Control::SmOff,
        Control::SmOn,
        Control::Pkeys(PORT_A, &[0xffff]),
        Control::Pkeys(PORT_A2, &[0xffff]),
        Control::Pkeys(PORT_B, &[0xffff]),
    ] {
        control(setting)?;
    }
    Ok(())
}

/// Random bytes under a header that is likely to reach an agent.
fn random_mad(tid: u64) -> (Address, Mad) {
    let pick = |values: &[u16]| {
        if fastrand::u8(..10) == 0 {
            fastrand::u16(..0xffff)
        } else {
            values[fastrand::usize(..values.len())]
        }
    };
    let mut mad = Mad([0; Mad::LEN]);
    // Mostly zeros, since a field of random bits is nearly always refused.
    let density = fastrand::u8(..);
    mad.0
        .iter_mut()
        .filter(|_| fastrand::u8(..) < density)
        .for_each(|byte| *byte = fastrand::u8(..) >> fastrand::u8(..8));

    let (class, class_version, attributes): (u8, u8, &[u16]) = match fastrand::u8(..4) {
        0 => (
            class::SUBNET_DIRECTED,
            1,
            &[0x10, 0x11, 0x12, 0x14, 0x15, 0x16, 0x19, 0x1b, 0x20],
        ),
        1 => (
            class::SUBNET_LID_ROUTED,
            1,
            &[0x11, 0x12, 0x15, 0x16, 0x19, 0x1b],
        ),
        2 => (class::PERFORMANCE, 1, &[0x01, 0x12, 0x1d]),
        _ => (class::SUBNET_ADMINISTRATION, 2, &[0x01, 0x35, 0x38]),
    };
    let method = pick(&[1, 2, 2, 0x15]) as u8;
    let modifier = if fastrand::bool() {
        fastrand::u32(..4)
    } else {
        fastrand::u32(..)
    };
    mad.put(
        0,
        &MadHeader {
            class_version,
            attribute: pick(attributes),
            modifier,
            ..MadHeader::request(class, method, tid)
        },
    );
    let lid = pick(&[1, 1, 2, 3, 4]);
    let to = match class {
        class::SUBNET_DIRECTED => {
            let route = DirectedRoute {
                hop_count: pick(&[0, 1, 2]) as u8,
                slid: PERMISSIVE_LID,
                dlid: pick(&[PERMISSIVE_LID]),
                ..mad.get(DirectedRoute::OFFSET)
            };
            mad.put(DirectedRoute::OFFSET, &route);
            mad.0[smp::INITIAL_PATH + 1..][..2].copy_from_slice(&[1, pick(&[1, 2, 3, 4]) as u8]);
            Address::smi(PERMISSIVE_LID)
        }
        class::SUBNET_LID_ROUTED => Address::smi(lid),
        _ => Address::gsi(lid),
    };
    (to, mad)
}
