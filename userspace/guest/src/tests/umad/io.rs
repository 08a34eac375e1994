// SPDX-License-Identifier: GPL-2.0-only

//! `read`, `write` and `poll`, for single MADs.

use super::support::*;
use crate::tests::prelude::*;
use rustix::event::PollFlags;
use std::time::Duration;

tests! {
    "umad.io" { devices: ["rxe", "sim"] }
    order {}
    write_lengths {}
    write_bad_agents {}
    write_bad_pointers {}
    read_empty {}
    read_too_small {}
    read_bad_pointers {}
    read_blocks {}
    poll_states {}
    poll_blocks {}
}

/// More MADs than the send queue holds arrive whole and in order, one for each read.
fn order(port: &Port) -> Result<()> {
    let umad = port.open()?;
    let agent = umad.agent(Registration::SERVER)?;
    let sent: Vec<Mad> = (0..200)
        .map(|tid| random_request(method::SEND, tid))
        .collect();
    for mad in sent.iter() {
        agent.send(port.address, mad)?;
    }
    for mad in sent.iter() {
        expect_request(&umad.receive_up_to(4 * Mad::LEN)?, mad)?;
    }
    expect_no_more(port, &umad)
}

/// A write holds 36 to 256 bytes of MAD. A short one is padded with zeros.
fn write_lengths(port: &Port) -> Result<()> {
    let umad = port.open()?;
    let agent = umad.agent(Registration::SERVER)?;
    let bytes = |len: usize| random_request(method::SEND, len as u32).0.repeat(2)[..len].to_vec();
    for len in [0, 24, 35, 257, 512] {
        let result = umad.write(agent.header(port.address), bytes(len));
        expect_errno(&format!("write of {len} bytes"), result, Errno::EINVAL)?;
    }
    for len in [256, 255, 37, 36] {
        let mut sent = bytes(len);
        expect_ok(
            &format!("write of {len} bytes"),
            umad.write(agent.header(port.address), &sent),
        )?;
        sent.resize(Mad::LEN, 0);
        expect_request(&umad.receive()?, sent)?;
    }
    expect_no_more(port, &umad)
}

/// A write for an id past the table gives EINVAL, and for a free id EIO.
fn write_bad_agents(port: &Port) -> Result<()> {
    let umad = port.open()?;
    let agent = umad.agent(Registration::SERVER)?;
    for (id, errno) in [
        (1, Errno::EIO),
        (31, Errno::EIO),
        (32, Errno::EINVAL),
        (u32::MAX, Errno::EINVAL),
    ] {
        let result = umad.write(
            Header {
                agent: id,
                ..agent.header(port.address)
            },
            request(method::SEND, 0),
        );
        expect_errno(&format!("write for agent {id:#x}"), result, errno)?;
    }
    expect_no_more(port, &umad)
}

/// A write that faults in the header or anywhere in the MAD gives EFAULT and sends nothing.
fn write_bad_pointers(port: &Port) -> Result<()> {
    let umad = port.open()?;
    let agent = umad.agent(Registration::SERVER)?;
    let call = umad.writing(agent.header(port.address), &request(method::SEND, 0).0);
    let write = |placement| umad.file.write(call.clone().placed(placement));
    expect_errno("write from null", write(Placement::Null), Errno::EFAULT)?;
    for readable in [32, ib_user_mad_hdr::LEN + 8, call.argument.len() - 1] {
        let result = write(Placement::CutOffAt(readable));
        expect_errno(
            &format!("write cut off at {readable}"),
            result,
            Errno::EFAULT,
        )?;
    }
    expect_no_more(port, &umad)
}

/// With nothing queued, a read that may not block gives EAGAIN, or EINVAL below a header's size.
fn read_empty(port: &Port) -> Result<()> {
    let umad = port.open()?;
    expect_errno(
        "read of an empty queue",
        umad.read(&mut [0; 512]),
        Errno::EAGAIN,
    )?;
    expect_errno(
        "read of less than a header",
        umad.read(&mut [0; ib_user_mad_hdr::LEN - 1]),
        Errno::EINVAL,
    )
}

/// A buffer below one MAD gives EINVAL, and the MAD stays first in the queue (UCX issue 8973).
fn read_too_small(port: &Port) -> Result<()> {
    expect_mad_survives(port, |umad| {
        for room in [0, MadHeader::LEN, Mad::LEN - 1] {
            let result = umad.read(&mut vec![0; ib_user_mad_hdr::LEN + room]);
            expect_errno(
                &format!("read with room for {room} bytes"),
                result,
                Errno::EINVAL,
            )?;
        }
        Ok(())
    })
}

/// A read that faults gives EFAULT, and the MAD stays first in the queue.
fn read_bad_pointers(port: &Port) -> Result<()> {
    const LEN: usize = ib_user_mad_hdr::LEN + Mad::LEN;
    expect_mad_survives(port, |umad| {
        for (what, placement) in [
            ("read into null", Placement::Null),
            ("read into read-only memory", Placement::ReadOnly),
            ("read cut off in the MAD", Placement::CutOffAt(LEN - 1)),
        ] {
            expect_errno(
                what,
                umad.read_by(umad.reading(LEN).placed(placement)),
                Errno::EFAULT,
            )?;
        }
        Ok(())
    })
}

/// A blocking read sleeps until a MAD arrives.
fn read_blocks(port: &Port) -> Result<()> {
    expect_eq(
        "read after a MAD arrived",
        woken_by_mad(port, read_one)?,
        Some(Ok(ib_user_mad_hdr::LEN + Mad::LEN)),
    )
}

/// A descriptor is always writable, and readable while a MAD is queued.
fn poll_states(port: &Port) -> Result<()> {
    let writable = PollFlags::OUT | PollFlags::WRNORM;
    let readable = PollFlags::IN | PollFlags::RDNORM;
    let umad = port.open()?;
    let state = || umad.poll(writable | readable, Duration::ZERO);
    expect_eq("events of an empty queue", state()?, writable)?;
    umad.agent(Registration::SERVER)?
        .send(port.address, request(method::SEND, 0))?;
    drain_port(port)?;
    expect_eq("events with a MAD queued", state()?, writable | readable)?;
    umad.receive()?;
    expect_eq("events after the read", state()?, writable)
}

/// A `poll` for input sleeps until a MAD arrives.
fn poll_blocks(port: &Port) -> Result<()> {
    expect_eq(
        "poll after a MAD arrived",
        woken_by_mad(port, poll_forever)?,
        Some(Ok(PollFlags::IN)),
    )
}

fn expect_mad_survives(port: &Port, bad_reads: impl Fn(&Umad) -> Result<()>) -> Result<()> {
    let umad = port.open()?;
    let agent = umad.agent(Registration::SERVER)?;
    let sent = [1, 2].map(|tid| random_request(method::SEND, tid));
    for mad in sent.iter() {
        agent.send(port.address, mad)?;
    }
    drain_port(port)?;
    bad_reads(&umad)?;
    let left = queued(&umad)?;
    expect_eq(
        "MADs left in the queue",
        left.iter().map(Packet::tid).collect(),
        vec![1, 2],
    )?;
    expect_request(&left[0], &sent[0])
}

fn woken_by_mad<T: Send + 'static>(
    port: &Port,
    call: fn(crate::executor::File) -> T,
) -> Result<Option<T>> {
    let umad = port.open()?;
    let agent = umad.agent(Registration::SERVER)?;
    let sleeper = Sleeper::start(&umad, call)?;
    agent.send(port.address, request(method::SEND, 0))?;
    drain_port(port)?;
    sleeper.settle()
}
