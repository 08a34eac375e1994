// SPDX-License-Identifier: GPL-2.0-only

//! The kernel's side of RMPP, against a process that speaks it itself, and not always well
//! (InfiniBand Architecture, volume 1, section 13.6).

use super::rmpp::{
    KERNEL_RMPP, KERNEL_RMPP_CLIENT, SEGMENT, USER_RMPP, USER_RMPP_CLIENT, expect_message, message,
    segment_of, send,
};
use super::support::{OUI, drain_port, expect_no_more, queued, vendor_send};
use crate::clients::umad::Agent;
use crate::tests::prelude::*;
use ib_wire::mad::VendorHeader;
use ib_wire::rmpp::{RmppHeader, kind, status};

tests! {
    "umad.rmpp_protocol" { devices: ["rxe", "sim"] }
    bad_segments {}
    bad_acknowledgements {}
    stop_and_abort {}
    repeated_segments {}
    direction_switch { guards: "IB/mad: Add support for dual-sided RMPP transfers" }
    response_window {}
    unasked_response { guards: "IB/mad: Drop unmatched RMPP responses before reassembly" }
}

const DATA: RmppHeader = RmppHeader::DATA;
const ACK: RmppHeader = RmppHeader {
    kind: kind::ACK,
    ..DATA
};

fn with_header(mut segment: Vec<u8>, header: RmppHeader) -> Vec<u8> {
    header.encode(&mut segment[RmppHeader::OFFSET..]);
    segment
}

/// `message` with another common header.
fn reheaded(mut message: Vec<u8>, header: MadHeader) -> Vec<u8> {
    header.encode(&mut message);
    message
}

/// The next packet of a `kind`. A slow guest may draw retries of data before it.
fn next(umad: &Umad, kind: u8) -> Result<(Packet, RmppHeader)> {
    loop {
        let packet = umad.receive()?;
        let header: RmppHeader = packet.get(RmppHeader::OFFSET);
        if header.kind == kind || header.kind != kind::DATA {
            return expect_eq("kind of an RMPP packet", header.kind, kind)
                .map(|()| (packet, header));
        }
    }
}

/// Sends `header` back for `packet`, which has the method with its response bit turned over.
fn reply(agent: Agent<'_>, packet: &Packet, header: RmppHeader) -> Result<()> {
    let common = MadHeader {
        method: packet.mad().method ^ 0x80,
        ..packet.mad()
    };
    agent.send(
        packet.header.address,
        vendor_send(class::VENDOR_OUI, OUI, 0)
            .with(0, &common)
            .with(RmppHeader::OFFSET, &header),
    )
}

/// A packet that breaks the protocol is answered by an ABORT that says why, and is not passed on.
fn bad_segments(port: &Port) -> Result<()> {
    let client = port.open()?;
    let umad = port.open()?;
    umad.agent(KERNEL_RMPP)?;
    let sender = client.register(Ioctl::Agent2, USER_RMPP_CLIENT)?;
    let first = RmppHeader {
        segment: 1,
        first: true,
        ..DATA
    };
    for (tid, (header, expected)) in (1..).zip([
        (
            RmppHeader {
                version: 2,
                ..first
            },
            status::UNSUPPORTED_VERSION,
        ),
        (RmppHeader { kind: 5, ..first }, status::BAD_TYPE),
        (RmppHeader { status: 1, ..first }, status::ILLEGAL_STATUS),
        (
            RmppHeader {
                first: false,
                ..first
            },
            status::BAD_FIRST_OR_SEGMENT,
        ),
        (
            RmppHeader {
                segment: 2,
                ..first
            },
            status::BAD_FIRST_OR_SEGMENT,
        ),
    ]) {
        sender.send(port.address, with_header(message(tid, SEGMENT), header))?;
        let (packet, abort) = next(&client, kind::ABORT)?;
        expect_eq(
            "id and status of an ABORT",
            (packet.tid(), abort.status),
            (tid, expected),
        )?;
    }
    expect_no_more(port, &umad)
}

/// Answers the first segment of a long message with each of `answers`. The kernel must then give
/// the message up, and send an ABORT with the status that is named.
fn expect_given_up(port: &Port, answers: &[(RmppHeader, Option<u8>)]) -> Result<()> {
    let umad = port.open()?;
    let receiver = umad.register(Ioctl::Agent2, USER_RMPP)?;
    for (tid, &(answer, abort)) in (1..).zip(answers) {
        let client = port.open()?;
        send(
            port,
            client.agent(KERNEL_RMPP_CLIENT)?,
            &message(tid, 3 * SEGMENT),
        )?;
        let (first, _) = next(&umad, kind::DATA)?;
        reply(receiver, &first, answer)?;
        if let Some(status) = abort {
            expect_eq(
                "status of an ABORT",
                next(&umad, kind::ABORT)?.1.status,
                status,
            )?;
        }
        // A window would draw the second segment from a sender that goes on.
        reply(
            receiver,
            &first,
            RmppHeader {
                segment: 1,
                length: 3,
                ..ACK
            },
        )?;
        for _ in 0..2 {
            drain_port(port)?;
        }
        let later: Vec<_> = queued(&umad)?
            .iter()
            .map(|packet| packet.get::<RmppHeader>(RmppHeader::OFFSET))
            .filter(|header| !header.first)
            .collect();
        expect_that(
            "nothing more of a transfer that has ended",
            later.is_empty(),
            later,
        )?;
    }
    Ok(())
}

/// An ACK with a status, with a window below its segment, or for a segment that was not sent ends the transfer.
fn bad_acknowledgements(port: &Port) -> Result<()> {
    expect_given_up(
        port,
        &[
            (
                RmppHeader {
                    status: 1,
                    segment: 1,
                    length: 2,
                    ..ACK
                },
                Some(status::ILLEGAL_STATUS),
            ),
            (
                RmppHeader {
                    segment: 1,
                    length: 0,
                    ..ACK
                },
                Some(status::WINDOW_TOO_SMALL),
            ),
            (
                RmppHeader {
                    segment: 2,
                    length: 3,
                    ..ACK
                },
                Some(status::SEGMENT_TOO_BIG),
            ),
        ],
    )
}

/// A STOP or an ABORT ends the transfer. One with a status that is not its own draws an ABORT too.
fn stop_and_abort(port: &Port) -> Result<()> {
    let ending = |kind, status| RmppHeader {
        kind,
        status,
        ..DATA
    };
    expect_given_up(
        port,
        &[
            (ending(kind::STOP, status::RESOURCES_EXHAUSTED), None),
            (
                ending(kind::STOP, status::UNSPECIFIED),
                Some(status::ILLEGAL_STATUS),
            ),
            (ending(kind::ABORT, status::UNSPECIFIED), None),
            (
                ending(kind::ABORT, status::RESOURCES_EXHAUSTED),
                Some(status::ILLEGAL_STATUS),
            ),
        ],
    )
}

/// A segment that was acknowledged already is acknowledged again, and one past the window or of no
/// message is dropped. The message arrives once.
fn repeated_segments(port: &Port) -> Result<()> {
    let client = port.open()?;
    let umad = port.open()?;
    umad.agent(KERNEL_RMPP)?;
    let sender = client.register(Ioctl::Agent2, USER_RMPP_CLIENT)?;
    let whole = message(1, 2 * SEGMENT);
    sender.send(port.address, segment_of(&whole, 2))?;
    for (segment, acknowledged) in [(1, 1), (1, 1), (2, 2), (2, 2), (1, 2)] {
        sender.send(port.address, segment_of(&whole, segment))?;
        let (_, ack) = next(&client, kind::ACK)?;
        expect_eq("segment of an ACK", ack.segment, acknowledged)?;
        sender.send(
            port.address,
            with_header(
                segment_of(&whole, 2),
                RmppHeader {
                    segment: ack.length + 1,
                    ..DATA
                },
            ),
        )?;
    }
    expect_message(&umad.receive_up_to(2048)?, &whole, VendorHeader::DATA)?;
    expect_no_more(port, &umad)?;
    expect_no_more(port, &client)
}

fn get(tid: u32, len: usize) -> Vec<u8> {
    reheaded(
        message(tid, len),
        MadHeader::request(class::VENDOR_OUI, method::GET, tid.into()),
    )
}

/// The sender of a long request answers the last ACK with one of its own, and then takes a long response.
fn direction_switch(port: &Port) -> Result<()> {
    let client = port.open()?;
    let umad = port.open()?;
    let asker = client.agent(KERNEL_RMPP_CLIENT)?;
    let server = umad.register(Ioctl::Agent2, USER_RMPP)?;
    asker.send_with(
        Header {
            retries: 100,
            ..asker.request_header(port.address)
        },
        get(1, SEGMENT),
    )?;
    let (request, _) = next(&umad, kind::DATA)?;
    // The second stands for an ACK that is sent again because the switch was lost.
    for _ in 0..2 {
        drain_port(port)?;
        reply(
            server,
            &request,
            RmppHeader {
                segment: 1,
                length: 1,
                ..ACK
            },
        )?;
        let (_, switch) = next(&umad, kind::ACK)?;
        expect_eq(
            "segment and window of the switch",
            (switch.segment, switch.length),
            (0, 1),
        )?;
    }
    let response = reheaded(message(1, SEGMENT + 9), request.mad().response(0));
    server.send(request.header.address, segment_of(&response, 1))?;
    next(&umad, kind::ACK)?;
    server.send(request.header.address, segment_of(&response, 2))?;
    expect_message(&client.receive_up_to(2048)?, &response, VendorHeader::DATA)
}

/// The response to a long request starts with the window that the switch of direction has granted.
fn response_window(port: &Port) -> Result<()> {
    let client = port.open()?;
    let umad = port.open()?;
    let asker = client.register(Ioctl::Agent2, USER_RMPP_CLIENT)?;
    let server = umad.agent(KERNEL_RMPP)?;
    asker.send(port.address, segment_of(&get(1, SEGMENT), 1))?;
    reply(
        asker,
        &next(&client, kind::ACK)?.0,
        RmppHeader {
            segment: 0,
            length: 3,
            ..ACK
        },
    )?;
    let request = umad.receive()?;
    drain_port(port)?;
    send(
        port,
        server,
        &reheaded(message(1, 4 * SEGMENT), request.mad().response(0)),
    )?;
    for segment in 1..=3 {
        expect_eq(
            "segment of the response",
            next(&client, kind::DATA)?.1.segment,
            segment,
        )?;
    }
    Ok(())
}

/// A long response that no request waits for is not even acknowledged.
fn unasked_response(port: &Port) -> Result<()> {
    let client = port.open()?;
    let umad = port.open()?;
    let server = umad.register(Ioctl::Agent2, USER_RMPP)?;
    // A request with no timeout waits for nothing, but tells the server which id would be routed to its agent.
    client
        .agent(KERNEL_RMPP_CLIENT)?
        .send(port.address, with_header(get(1, SEGMENT), RmppHeader::ZERO))?;
    let request = umad.receive()?;
    drain_port(port)?;
    server.send(
        request.header.address,
        segment_of(
            &reheaded(message(1, 2 * SEGMENT), request.mad().response(0)),
            1,
        ),
    )?;
    drain_port(port)?;
    expect_no_more(port, &umad)?;
    expect_no_more(port, &client)
}
