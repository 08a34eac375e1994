// SPDX-License-Identifier: GPL-2.0-only

//! The timers of RMPP, each at its real value.

use super::rmpp::{
    KERNEL_RMPP, KERNEL_RMPP_CLIENT, SEGMENT, USER_RMPP, USER_RMPP_CLIENT, expect_message, message,
    segment_of,
};
use super::support::{drain_port, expect_no_more, expect_timed_out};
use crate::tests::prelude::*;
use ib_wire::mad::VendorHeader;
use ib_wire::rmpp::{RmppHeader, kind, status};
use rustix::event::PollFlags;
use std::time::Duration;

tests! {
    "umad.timeouts" { devices: ["rxe", "sim"], sides: ["native"] }
    unfinished_message { idle: 50 }
    finished_message { idle: 15 }
    unacknowledged_segment { idle: 10 }
}

/// Checks that the next MAD comes after `ms`, and returns it.
fn receive_after(what: &str, ms: u64, umad: &Umad) -> Result<Packet> {
    wait::expect_timer(what, ms..=ms, |time| {
        Ok(!umad.poll(PollFlags::IN, time)?.is_empty())
    })?;
    umad.receive()
}

/// A message that is still not whole after 40 seconds draws an ABORT, and is not passed on.
fn unfinished_message(port: &Port) -> Result<()> {
    let client = port.open()?;
    let umad = port.open()?;
    umad.agent(KERNEL_RMPP)?;
    let sender = client.register(Ioctl::Agent2, USER_RMPP_CLIENT)?;
    sender.send(port.address, segment_of(&message(1, 2 * SEGMENT), 1))?;
    client.receive()?;
    let abort: RmppHeader = receive_after("ABORT", 40_000, &client)?.get(RmppHeader::OFFSET);
    expect_eq(
        "kind and status of the answer",
        (abort.kind, abort.status),
        (kind::ABORT, status::TOTAL_TIME_TOO_LONG),
    )?;
    expect_no_more(port, &umad)
}

/// For ten seconds after a message is whole, a copy of it counts as a retry. After that it is a new message.
fn finished_message(port: &Port) -> Result<()> {
    let client = port.open()?;
    let umad = port.open()?;
    umad.agent(KERNEL_RMPP)?;
    let sender = client.register(Ioctl::Agent2, USER_RMPP_CLIENT)?;
    let whole = message(1, SEGMENT);
    let is_passed_on = || {
        sender.send(port.address, segment_of(&whole, 1))?;
        client.receive()?;
        drain_port(port)?;
        Ok(!umad.poll(PollFlags::IN, Duration::ZERO)?.is_empty())
    };
    is_passed_on()?;
    expect_message(&umad.receive()?, &whole, VendorHeader::DATA)?;
    wait::expect_timer(
        "second delivery",
        10_000..=10_000,
        wait::by_sleeping(is_passed_on),
    )
}

/// A segment waits two seconds for its ACK, however long its message may wait for a response.
fn unacknowledged_segment(port: &Port) -> Result<()> {
    let client = port.open()?;
    let umad = port.open()?;
    umad.register(Ioctl::Agent2, USER_RMPP)?;
    let sender = client.agent(KERNEL_RMPP_CLIENT)?;
    let header = Header {
        timeout_ms: 60_000,
        retries: 2,
        ..sender.header(port.address)
    };
    sender.send_with(header, message(1, 2 * SEGMENT))?;
    umad.receive()?;
    for _ in 0..header.retries {
        let again: RmppHeader = receive_after("retry", 2000, &umad)?.get(RmppHeader::OFFSET);
        expect_eq("segment of a retry", again.segment, 1)?;
    }
    expect_timed_out(&receive_after("timeout", 2000, &client)?, 1)
}
