// SPDX-License-Identifier: GPL-2.0-only

//! Sends that the MAD layer or the HCA cannot carry out at once, or at all.

use super::support::{OUI, expect_timed_out, request, vendor_send};
use crate::tests::prelude::*;
use ib_wire::mad::VendorHeader;

tests! {
    "umad.send_errors" { devices: ["sim"] }
    short_of_class_header { devices: ["rxe", "sim"], guards: "RDMA/umad: Reject negative data_len in ib_umad_write" }
    refused_by_adapter {}
    failed_completion {}
    full_send_queue {}
    many_requests {}
    duplicate_responses {}
    timeout_into_small_buffer { devices: ["rxe", "sim"] }
}

/// A write that ends inside the header of its class is refused, and one that ends with it is sent.
fn short_of_class_header(port: &Port) -> Result<()> {
    let umad = port.open()?;
    let agent = umad.agent(Registration {
        rmpp_version: 1,
        ..Registration::vendor(OUI)
    })?;
    for rmpp in [
        ib_wire::rmpp::RmppHeader::ZERO,
        ib_wire::rmpp::RmppHeader::DATA,
    ] {
        let mad =
            vendor_send(class::VENDOR_OUI, OUI, 1).with(ib_wire::rmpp::RmppHeader::OFFSET, &rmpp);
        for len in VendorHeader::OFFSET..VendorHeader::DATA {
            expect_errno(
                "a write short of its class's header",
                umad.write(agent.header(port.address), &mad.0[..len]),
                Errno::EINVAL,
            )?;
        }
    }
    agent.send(
        port.address,
        &vendor_send(class::VENDOR_OUI, OUI, 2).0[..VendorHeader::DATA],
    )?;
    expect_eq("id of the first MAD to arrive", umad.receive()?.tid(), 2)
}

/// A write fails with the error of the HCA, and its transaction id is free for the next.
fn refused_by_adapter(port: &Port) -> Result<()> {
    let umad = port.open()?;
    let agent = umad.agent(Registration::SERVER)?;
    for verb in [Verb::CreateAh, Verb::PostSend] {
        let failure = Fault::set(verb.anywhere().fail_with(libc::EBUSY).once())?;
        expect_errno(
            &format!("a write whose {} fails", verb.name()),
            umad.write(agent.request_header(port.address), request(method::GET, 1)),
            Errno::EBUSY,
        )?;
        failure.clear_after(1)?;
    }
    agent.request(port.address, request(method::GET, 1))?;
    expect_eq("id of the MAD", umad.receive()?.tid(), 1)
}

/// A send that fails stops the port's QP. The MADs behind it are sent all the same, in order.
fn failed_completion(port: &Port) -> Result<()> {
    let umad = port.open()?;
    let agent = umad.agent(Registration::SERVER)?;
    let stall = Fault::set(Packets::GMP.stall().once())?;
    for tid in 1..=4 {
        agent.send(port.address, request(method::SEND, tid))?;
    }
    stall.wait(1)?;
    let error = Fault::set(
        Packets::GMP
            .bytes(15, [2])
            .send_error(Status::LocalProtection)
            .once(),
    )?;
    drop(stall);
    for tid in [1, 3, 4] {
        expect_eq("id of a MAD", umad.receive()?.tid(), tid)?;
    }
    error.wait(1)
}

/// MADs past the QP's send queue wait their turn, and arrive in order.
fn full_send_queue(port: &Port) -> Result<()> {
    const COUNT: u32 = 200;
    let umad = port.open()?;
    let agent = umad.agent(Registration::SERVER)?;
    let stall = Fault::set(Packets::GMP.stall().once())?;
    for tid in 0..COUNT {
        agent.send(port.address, request(method::SEND, tid))?;
    }
    stall.clear_after(1)?;
    for tid in 0..COUNT {
        expect_eq("id of a MAD", umad.receive()?.tid(), tid)?;
    }
    Ok(())
}

/// Each of more requests than the port takes answers for ends once: by its timeout, or with its descriptor.
fn many_requests(port: &Port) -> Result<()> {
    const COUNT: u32 = 300;
    let umad = port.open()?;
    let _loss = Fault::set(Packets::GMP.drop())?;
    let agent = umad.agent(Registration::CLIENT)?;
    let send_all = |timeout_ms| {
        for tid in 0..COUNT {
            agent.send_with(
                Header {
                    timeout_ms,
                    ..agent.header(port.address)
                },
                request(method::GET, tid),
            )?;
        }
        Ok(())
    };
    send_all(50)?;
    let mut ended = (0..COUNT)
        .map(|_| umad.receive())
        .collect::<Result<Vec<_>>>()?;
    ended.sort_by_key(Packet::tid);
    for (tid, packet) in (0..).zip(&ended) {
        expect_timed_out(packet, tid)?;
    }
    send_all(60_000)
}

/// While a response is under way, another with its id is refused for the same destination and taken for any other.
fn duplicate_responses(port: &Port) -> Result<()> {
    let umad = port.open()?;
    let agent = umad.agent(Registration::SERVER)?;
    let _stall = Fault::set(Packets::GMP.stall())?;
    let response = Mad::new(MadHeader::request(class::VENDOR, method::GET, 1).response(0));
    let global = |guid| Address {
        route: Some(crate::clients::umad::Route {
            gid: ib_wire::Gid::new(ib_wire::Gid::DEFAULT_PREFIX, guid),
            ..Default::default()
        }),
        ..port.address
    };
    for to in [port.address, Address::gsi(9), global(1), global(2)] {
        expect_ok(
            "a response to a new destination",
            umad.write(agent.header(to), &response),
        )?;
        expect_errno(
            "a second response to a destination",
            umad.write_duplicate(agent.header(to), &response),
            Errno::EINVAL,
        )?;
    }
    let sent = umad.write(agent.header(port.address), request(method::GET, 1));
    expect_ok("a request with the id of a response", sent)?;
    Ok(())
}

/// The report of a timeout stays queued when a read has no room for it, or faults.
fn timeout_into_small_buffer(port: &Port) -> Result<()> {
    let umad = port.open()?;
    let agent = umad.agent(Registration::CLIENT)?;
    // Nobody answers a method that is neither Get nor Set.
    agent.send_with(
        Header {
            timeout_ms: 1,
            ..agent.header(port.address)
        },
        request(method::SEND, 7),
    )?;
    umad.wait_readable()?;
    expect_errno(
        "a read with no room for the MAD's header",
        umad.read(&mut [0; ib_user_mad_hdr::LEN + MadHeader::LEN - 1]),
        Errno::EINVAL,
    )?;
    for room in [
        ib_user_mad_hdr::LEN - 1,
        ib_user_mad_hdr::LEN + MadHeader::LEN - 1,
    ] {
        let result = umad.read_by(
            umad.reading(ib_user_mad_hdr::LEN + Mad::LEN)
                .placed(Placement::CutOffAt(room)),
        );
        expect_errno(&format!("read cut off at {room}"), result, Errno::EFAULT)?;
    }
    expect_timed_out(&umad.receive()?, 7)
}
