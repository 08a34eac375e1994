// SPDX-License-Identifier: GPL-2.0-only

//! What each ioctl accepts and refuses.

use super::support::{expect_no_more, request};
use crate::tests::prelude::*;

tests! {
    "umad.ioctl" { devices: ["rxe", "sim"] }
    unknown {}
    bad_pointers {}
    unwritable_id {}
    writes_only_id {}
    bad_flags {}
    bad_qp_numbers {}
    bad_ids {}
    bad_classes {}
    class_zero {}
    class_versions {}
    agent_limit {}
    no_qp0_on_roce { devices: ["rxe"] }
}

/// An unknown command, or a known one with another size, gives ENOTTY.
fn unknown(port: &Port) -> Result<()> {
    let umad = port.open()?;
    for (what, number) in [
        ("an unassigned command", IB_USER_MAD_REGISTER_AGENT2 + 0x70),
        (
            "REGISTER_AGENT of 32 bytes",
            IB_USER_MAD_REGISTER_AGENT + (4 << 16),
        ),
        (
            "REGISTER_AGENT2 of 48 bytes",
            IB_USER_MAD_REGISTER_AGENT2 + (8 << 16),
        ),
    ] {
        expect_errno(
            what,
            umad.file
                .ioctl(number, Call::new("ioctl", Data::of([0_u8; 64])))
                .result,
            Errno::ENOTTY,
        )?;
    }
    Ok(())
}

/// A null or cut-off argument gives EFAULT, and one that just fits is read no further.
fn bad_pointers(port: &Port) -> Result<()> {
    let umad = port.open()?;
    let unregister = Call::new("IB_USER_MAD_UNREGISTER_AGENT", Data::of(0_u32));
    for (name, number, call) in [
        (
            "REGISTER_AGENT",
            IB_USER_MAD_REGISTER_AGENT,
            Registration::CLIENT.call(Ioctl::Agent),
        ),
        (
            "REGISTER_AGENT2",
            IB_USER_MAD_REGISTER_AGENT2,
            Registration::CLIENT.call(Ioctl::Agent2),
        ),
        ("UNREGISTER_AGENT", IB_USER_MAD_UNREGISTER_AGENT, unregister),
    ] {
        let len = call.argument.len();
        let placed = |placement| {
            umad.file
                .ioctl(number, call.clone().placed(placement))
                .result
        };
        expect_errno(
            &format!("{name} of null"),
            placed(Placement::Null),
            Errno::EFAULT,
        )?;
        expect_errno(
            &format!("{name} cut off"),
            placed(Placement::CutOffAt(len - 4)),
            Errno::EFAULT,
        )?;
        expect_ok(
            &format!("{name} at a page's end"),
            placed(Placement::CutOffAt(len)),
        )?;
    }
    Ok(())
}

/// A registration whose id cannot be written back gives EFAULT and leaves no agent.
fn unwritable_id(port: &Port) -> Result<()> {
    for ioctl in Ioctl::BOTH {
        let umad = port.open()?;
        let call = Registration::SERVER.call(ioctl).placed(Placement::ReadOnly);
        expect_errno(
            &format!("read-only {ioctl}"),
            umad.file.ioctl(ioctl.number(), call).result,
            Errno::EFAULT,
        )?;
        let again = umad.try_register(ioctl, Registration::SERVER);
        let agent = expect_ok(&format!("{ioctl} after EFAULT"), again)?;
        expect_eq("id of the first agent", agent.id, 0)?;
    }
    Ok(())
}

/// A registration writes the id into its argument, and nothing else there or after it.
fn writes_only_id(port: &Port) -> Result<()> {
    for ioctl in Ioctl::BOTH {
        let umad = port.open()?;
        umad.agent(Registration::CLIENT)?;
        let mut call = Registration::SERVER.call(ioctl);
        call.argument = call.argument.and([0xa5_u8; 16]);
        // Both structs start with the id.
        call.argument.bytes[..4].fill(0xff);
        let mut expected = call.argument.bytes.clone();
        expected[..4].copy_from_slice(&1_u32.bytes());
        let argument = umad
            .file
            .ioctl(ioctl.number(), call)
            .into_bytes()
            .context(ioctl)?;
        expect_bytes(&format!("the argument of {ioctl}"), &argument, &expected)?;
    }
    Ok(())
}

/// Each unknown flag gives EINVAL, and the flags that the kernel supports are written back.
fn bad_flags(port: &Port) -> Result<()> {
    let umad = port.open()?;
    for bit in 1..32 {
        let call = Registration {
            flags: 1 << bit,
            ..Registration::SERVER
        }
        .call(Ioctl::Agent2);
        let reply = umad.file.ioctl(IB_USER_MAD_REGISTER_AGENT2, call);
        expect_errno(&format!("flag {bit}"), reply.result, Errno::EINVAL)?;
        let supported = reply.data[0].parse::<ib_user_mad_reg_req2>().flags;
        expect_eq("supported flags", supported, IB_USER_MAD_USER_RMPP)?;
    }
    let classless = Registration {
        flags: IB_USER_MAD_USER_RMPP,
        ..Registration::CLIENT
    };
    expect_errno(
        "USER_RMPP with no class",
        umad.try_register(Ioctl::Agent2, classless),
        Errno::EINVAL,
    )
}

/// Only QP0 and QP1 carry MADs, and no wider number is cut down to one of them.
fn bad_qp_numbers(port: &Port) -> Result<()> {
    let umad = port.open()?;
    let narrow = [2, 3, 0x81, 0xff].map(|qpn| (Ioctl::Agent, qpn));
    let wide = [2, 0x100, 0x101, 0x1_0001, 0x100_0000, u32::MAX].map(|qpn| (Ioctl::Agent2, qpn));
    for (ioctl, qpn) in narrow.into_iter().chain(wide) {
        let result = umad.try_register(
            ioctl,
            Registration {
                qpn,
                ..Registration::CLIENT
            },
        );
        expect_errno(&format!("{ioctl} on QP {qpn:#x}"), result, Errno::EINVAL)?;
    }
    Ok(())
}

/// UNREGISTER_AGENT refuses an id that is out of range, free, or another descriptor's.
fn bad_ids(port: &Port) -> Result<()> {
    let umad = port.open()?;
    let other = port.open()?;
    let agent = umad.agent(Registration::CLIENT)?;
    for id in [1, 31, 32, 0x100, 0x100_0000, 0x8000_0000, u32::MAX] {
        expect_errno(
            &format!("unregister id {id:#x}"),
            umad.unregister(id),
            Errno::EINVAL,
        )?;
    }
    expect_errno(
        "unregister on another descriptor",
        other.unregister(agent.id),
        Errno::EINVAL,
    )?;
    expect_ok("unregister", umad.unregister(agent.id))?;
    expect_errno("unregister twice", umad.unregister(agent.id), Errno::EINVAL)
}

/// Reserved classes, subnet management on QP1, and RMPP where a class has none give EINVAL.
fn bad_classes(port: &Port) -> Result<()> {
    let umad = port.open()?;
    let of_class = |class| Registration {
        class,
        ..Registration::SERVER
    };
    let refused = [
        ("class 0x50", of_class(0x50)),
        ("class 0xff", of_class(0xff)),
        ("LID-routed SMPs on QP1", of_class(class::SUBNET_LID_ROUTED)),
        ("directed SMPs on QP1", of_class(class::SUBNET_DIRECTED)),
        (
            "class version 0xff",
            Registration {
                class_version: 0xff,
                ..Registration::SERVER
            },
        ),
        (
            "RMPP in a class without it",
            Registration {
                rmpp_version: 1,
                ..Registration::SERVER
            },
        ),
        (
            "RMPP version 2",
            Registration {
                rmpp_version: 2,
                ..Registration::vendor(1)
            },
        ),
    ];
    for ioctl in Ioctl::BOTH {
        for (what, registration) in refused {
            expect_errno(
                &format!("{ioctl} of {what}"),
                umad.try_register(ioctl, registration),
                Errno::EINVAL,
            )?;
        }
    }
    Ok(())
}

/// Class 0 means no class: its mask is ignored, and it receives no request.
fn class_zero(port: &Port) -> Result<()> {
    let umad = port.open()?;
    for ioctl in [Ioctl::BOTH; 2].into_iter().flatten() {
        let result = umad.try_register(
            ioctl,
            Registration {
                class: 0,
                ..Registration::SERVER
            },
        );
        let agent = expect_ok(&format!("{ioctl} of class 0 with a full mask"), result)?;
        agent.send(port.address, request(method::SEND, agent.id))?;
    }
    expect_no_more(port, &umad)
}

/// Each version of a class has its own agents.
fn class_versions(port: &Port) -> Result<()> {
    for ioctl in Ioctl::BOTH {
        let umad = port.open()?;
        let register = |class_version| {
            umad.register(
                ioctl,
                Registration {
                    class_version,
                    ..Registration::SERVER
                },
            )
        };
        for (class_version, agent) in [(1, register(1)?), (2, register(2)?), (7, register(7)?)] {
            let header = MadHeader {
                class_version,
                ..request(method::SEND, 0).header()
            };
            agent.send(port.address, Mad::new(header))?;
            expect_eq(
                "receiver of a class version",
                umad.receive()?.header.agent,
                agent.id,
            )?;
        }
    }
    Ok(())
}

/// A descriptor holds 32 agents or more. Past its limit the next gets ENOMEM until one leaves, and then takes its id.
fn agent_limit(port: &Port) -> Result<()> {
    const PROMISED: u32 = 32;
    for ioctl in Ioctl::BOTH {
        let umad = port.open()?;
        let register = || umad.try_register(ioctl, Registration::CLIENT);
        for id in 0..PROMISED {
            expect_eq(
                "agent id",
                expect_ok(&format!("{ioctl} within the limit"), register())?.id,
                id,
            )?;
        }
        let refusal = (PROMISED..4096).map(|_| register()).find(Result::is_err);
        expect_errno(
            &format!("{ioctl} past the limit"),
            refusal.unwrap_or_else(register),
            Errno::ENOMEM,
        )?;
        expect_ok(
            "another descriptor",
            port.open()?.try_register(ioctl, Registration::CLIENT),
        )?;

        let freed = fastrand::u32(..PROMISED);
        umad.unregister(freed).context("UNREGISTER_AGENT")?;
        expect_eq(
            "reused id",
            expect_ok(&format!("{ioctl} after one left"), register())?.id,
            freed,
        )?;
    }
    Ok(())
}

/// A RoCE port has no QP0 and no issm device, and QP1 works (infiniband_exporter issue 26).
fn no_qp0_on_roce(port: &Port) -> Result<()> {
    let umad = port.open()?;
    for ioctl in Ioctl::BOTH {
        let on_qp = |qpn| {
            umad.try_register(
                ioctl,
                Registration {
                    qpn,
                    ..Registration::CLIENT
                },
            )
        };
        expect_errno(&format!("{ioctl} on QP0"), on_qp(0), Errno::EPROTONOSUPPORT)?;
        expect_ok(&format!("{ioctl} on QP1"), on_qp(1))?;
    }
    expect_eq("issm device", port.issm()?, None)
}
