// SPDX-License-Identifier: GPL-2.0-only

//! A device that is removed under an open descriptor (linux-rdma list, 2021).

use super::support::{Sleeper, drain_port, poll_forever, read_one, request};
use crate::tests::prelude::*;
use rustix::event::PollFlags;

tests! {
    "umad.removal" {
        devices: ["rxe", "sim"],
        guards: "IB/umad: Return EIO in case of when device disassociated",
    }
    read_and_write {}
    ioctls { guards: "" }
    blocked_poll { guards: "IB/umad: Return EPOLLERR in case of when device disassociated" }
    blocked_read {}
}

/// Read and write give EIO, even with a MAD queued and a request in flight.
fn read_and_write(port: &Port) -> Result<()> {
    let (idle, umad) = (port.open()?, port.open()?);
    let agent = umad.agent(Registration::SERVER)?;
    agent.request(port.address, request(method::GET, 1))?;
    drain_port(port)?;
    port.remove_device()?;

    expect_errno(
        "read with a MAD queued",
        umad.read(&mut [0; 512]),
        Errno::EIO,
    )?;
    expect_errno(
        "read with nothing queued",
        idle.read(&mut [0; 512]),
        Errno::EIO,
    )?;
    expect_errno(
        "write",
        umad.write(agent.header(port.address), request(method::SEND, 2)),
        Errno::EIO,
    )
}

/// Registration gives EPIPE, the old agents are gone, and so is the device file.
fn ioctls(port: &Port) -> Result<()> {
    let umad = port.open()?;
    let agent = umad.agent(Registration::SERVER)?;
    port.remove_device()?;

    for ioctl in Ioctl::BOTH {
        expect_errno(
            &ioctl.to_string(),
            umad.try_register(ioctl, Registration::CLIENT),
            Errno::EPIPE,
        )?;
    }
    expect_errno("UNREGISTER_AGENT", umad.unregister(agent.id), Errno::EINVAL)?;
    expect_errno("open", Umad::open(&port.path()), Errno::ENOENT)
}

/// A `poll` that sleeps wakes with POLLERR.
fn blocked_poll(port: &Port) -> Result<()> {
    let umad = port.open()?;
    let sleeper = Sleeper::start(&umad, poll_forever)?;
    port.remove_device()?;
    expect_eq(
        "result of poll",
        sleeper.settle()?,
        Some(Ok(PollFlags::ERR)),
    )
}

/// A read that sleeps wakes with EIO, as one that starts after the removal does.
fn blocked_read(port: &Port) -> Result<()> {
    let umad = port.open()?;
    umad.agent(Registration::SERVER)?;
    let sleeper = Sleeper::start(&umad, read_one)?;
    port.remove_device()?;
    match sleeper.settle()? {
        Some(result) => expect_errno("blocked read", result, Errno::EIO),
        None => verdict(Some(Wrong {
            signature: "read sleeps on".into(),
            message: "expected the read to return EIO, but it sleeps on after its device is gone"
                .into(),
        })),
    }
}
