// SPDX-License-Identifier: GPL-2.0-only

//! Vendor classes. REGISTER_AGENT takes an OUI as three bytes, REGISTER_AGENT2 as a number.

use super::support::{OUI, expect_no_more, vendor_send};
use crate::harness::random;
use crate::tests::prelude::*;

tests! {
    "umad.vendor" { devices: ["rxe", "sim"] }
    routing {}
    conflict { logs: ["ib_core: Method * already in use"] }
    bad_ouis {}
    oui_ignored { logs: ["ib_core: Method * already in use"] }
    oui_slots { logs: ["infiniband *: All OUI slots in use"] }
}

/// A MAD goes to the agent with its class and OUI, and one with another OUI to nobody.
fn routing(port: &Port) -> Result<()> {
    for ioctl in Ioctl::BOTH {
        let umad = port.open()?;
        let mut agents = Vec::new();
        for class in [class::VENDOR_OUI, class::VENDOR_OUI_LAST] {
            for oui in [OUI, OUI.swap_bytes() >> 8, OUI ^ 1, OUI ^ 1 << 23] {
                agents.push((
                    class,
                    oui,
                    umad.register(
                        ioctl,
                        Registration {
                            class,
                            ..Registration::vendor(oui)
                        },
                    )?,
                ));
            }
        }
        for &(class, oui, agent) in &agents {
            agent.send(port.address, vendor_send(class, oui, 0))?;
            expect_eq(
                &format!("receiver of an OUI of {ioctl}"),
                umad.receive()?.header.agent,
                agent.id,
            )?;
        }
        agents[0].2.send(
            port.address,
            vendor_send(class::VENDOR_OUI, OUI ^ 1 << 8, 1),
        )?;
        expect_no_more(port, &umad)?;
    }
    Ok(())
}

/// The two ioctls mean the same by an OUI.
fn conflict(port: &Port) -> Result<()> {
    let umad = port.open()?;
    umad.register(Ioctl::Agent, Registration::vendor(OUI))?;
    let second = |oui| umad.try_register(Ioctl::Agent2, Registration::vendor(oui));
    expect_errno("the same OUI", second(OUI), Errno::EINVAL)?;
    expect_ok("the reversed OUI", second(OUI.swap_bytes() >> 8))?;
    Ok(())
}

/// Classes 0x30 to 0x4f need an OUI that is not zero and fits 24 bits.
fn bad_ouis(port: &Port) -> Result<()> {
    let umad = port.open()?;
    for ioctl in Ioctl::BOTH {
        for class in [class::VENDOR_OUI, class::VENDOR_OUI_LAST] {
            let result = umad.try_register(
                ioctl,
                Registration {
                    class,
                    ..Registration::vendor(0)
                },
            );
            expect_errno(
                &format!("{ioctl} of class {class:#x} with no OUI"),
                result,
                Errno::EINVAL,
            )?;
        }
    }
    let wide = umad.try_register(Ioctl::Agent2, Registration::vendor(1 << 24 | OUI));
    expect_errno("an OUI of 25 bits", wide, Errno::EINVAL)
}

/// Below class 0x30 an OUI means nothing: it neither routes nor keeps agents apart.
fn oui_ignored(port: &Port) -> Result<()> {
    const CLASS: u8 = class::VENDOR_OUI - 1;
    for ioctl in Ioctl::BOTH {
        let umad = port.open()?;
        let register = |oui| {
            umad.try_register(
                ioctl,
                Registration {
                    class: CLASS,
                    ..Registration::vendor(oui)
                },
            )
        };
        let agent = expect_ok(&format!("{ioctl} with no OUI"), register(0))?;
        expect_errno(
            &format!("{ioctl} with another OUI"),
            register(OUI),
            Errno::EINVAL,
        )?;
        agent.send(port.address, vendor_send(CLASS, OUI, 0))?;
        expect_eq("receiver", umad.receive()?.header.agent, agent.id)?;
    }
    Ok(())
}

/// A class has room for eight vendors, and one that leaves makes room for another.
fn oui_slots(port: &Port) -> Result<()> {
    let umad = port.open()?;
    let register = |oui| umad.try_register(Ioctl::Agent, Registration::vendor(oui));
    let agents = (1..=8)
        .map(|oui| expect_ok("one of eight OUIs", register(oui)))
        .collect::<Result<Vec<_>>>()?;
    expect_errno("a ninth OUI", register(OUI), Errno::ENOMEM)?;

    agents[random::below(8)].unregister()?;
    let agent = expect_ok("an OUI in a freed slot", register(OUI))?;
    agent.send(port.address, vendor_send(class::VENDOR_OUI, OUI, 0))?;
    expect_eq("receiver", umad.receive()?.header.agent, agent.id)
}
