// SPDX-License-Identifier: GPL-2.0-only

//! An rxe device, the interface under it, and its namespace.

use crate::clients::{link, nldev};
use crate::tests::prelude::*;
use rdmatest_ops::netlink::Body;

tests! {
    "verbs.device" { devices: ["rxe"], sides: ["native"], modules: ["ib_umad"] }
    follows_interface {
        guards: "RDMA/rxe: Fix the parent sysfs read when the interface has 15 chars",
        // The last is the wording of Linux 6.1.
        logs: [
            "second: rxe_newlink: already configured on *",
            "rxe_newlink: * callbacks suppressed",
            "rdma_rxe: already configured on *",
        ],
    }
    new_namespace { features: ["rxe_disassociate"], log_sets: ["rxe_no_qp1"] }
}

/// An rxe device names its interface, however long that name is, shares its state, and goes with it.
fn follows_interface(_: &Port) -> Result<()> {
    const DIR: &str = "/sys/class/infiniband/second";
    for name in ["d", "fifteen-letters"] {
        link::create(name, link::kind("dummy", Body::default()))?;
        expect_ok("a new link", nldev::add("second", "rxe", name))?;
        let check = || {
            expect_errno(
                "a second link on one interface",
                nldev::add("third", "rxe", name),
                Errno::EEXIST,
            )?;
            expect_eq(
                "parent",
                files::try_read(format!("{DIR}/parent"))?,
                format!("{name}\n"),
            )?;
            for (up, state) in [(true, "4: ACTIVE"), (false, "1: DOWN")] {
                link::set_up(name, up)?;
                wait::until_eq(
                    "state of the port",
                    || files::read(format!("{DIR}/ports/1/state")),
                    state.into(),
                )?;
            }
            Ok(())
        };
        // The core queries the port for each event, and complains if the interface has gone by then.
        let checked = check().and(wait::until_idle());
        link::delete(name)?;
        wait::until_eq(
            "whether the device exists",
            || Ok(files::exists(DIR)?),
            false,
        )?;
        wait::until_idle().and(checked)?;
    }
    Ok(())
}

/// A device that has been in another namespace still has its QP1.
fn new_namespace(port: &Port) -> Result<()> {
    nldev::with_exclusive_devices(|| {
        nldev::move_to(&port.device, &crate::executor::Namespace::new()?)?;
        // It returns as the namespace dies.
        wait::until("the device to return", || {
            Ok(nldev::index(&port.device).ok())
        })
    })?;
    let umad = port.open()?;
    expect_ok(
        "REGISTER_AGENT after a move",
        umad.try_register(Ioctl::Agent, Registration::CLIENT),
    )?;
    Ok(())
}
