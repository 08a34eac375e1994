// SPDX-License-Identifier: GPL-2.0-only

//! A device that is removed under an open descriptor (linux-rdma list, 2021), or under a request.

use super::support::{Sleeper, drain_port, poll_forever, read_one, request};
use crate::sys::scheduler;
use crate::tests::prelude::*;
use rustix::event::PollFlags;
use std::sync::mpsc;

tests! {
    "umad.removal" {
        devices: ["rxe", "sim"],
        guards: "IB/umad: Return EIO in case of when device disassociated",
    }
    read_and_write {}
    ioctls { guards: "" }
    blocked_poll { guards: "IB/umad: Return EPOLLERR in case of when device disassociated" }
    blocked_read {}
    during_answer {
        devices: ["sim"], guards: "",
        logs: ["infiniband ibdevsim1: ib_create_ah_from_wc error -*"],
    }
}

/// Read and write give EIO, even with a MAD queued and a request in flight.
fn read_and_write(port: &Port) -> Result<()> {
    let idle = port.open()?;
    let umad = port.open()?;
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
        None => verdict(Some(Failure::new(
            "read sleeps on",
            "expected the read to return EIO, but it sleeps on after its device is gone",
        ))),
    }
}

/// A port keeps its QPs until the kernel has finished with a request that it is answering itself.
fn during_answer(net: &Fabric) -> Result<()> {
    let client = Requester::open(&net.a)?;
    wait::until_idle()?;
    let destruction = Fault::set(Gate::DestroyQp.on(1).block())?;
    let answer = Fault::set(Gate::CreateAh.on(1).block().once())?;
    client
        .agent(net.b.address)
        .send(net.b.address, request(method::GET, 1))?;
    answer.wait(1)?;

    let (send_id, id) = mpsc::channel();
    let removal = std::thread::spawn(move || {
        let _ = send_id.send(rustix::thread::gettid());
        control(Control::Remove(1))
    });
    let thread = id.recv()?;
    wait::until("the removal to go as far as it can", || {
        let stuck = !files::exists(net.b.path())? && scheduler::is_stuck(thread)?;
        Ok((stuck || destruction.hits()? > 0).then_some(()))
    })?;
    let early = destruction.hits()?;

    // The answer ends here, and before the QP does, so that a kernel with the bug survives.
    let failure = Fault::set(Verb::CreateAh.on(1).fail())?;
    drop(answer);
    failure.wait(1)?;
    wait::until("the answer to end", || {
        Ok(scheduler::runs_alone()?.then_some(()))
    })?;
    drop(destruction);
    removal.join().expect("a panic ends the process")?;
    expect_eq("count of QPs destroyed under a request", early, 0)
}
