// SPDX-License-Identifier: GPL-2.0-only

//! Messages of several MADs, which the kernel splits and joins unless the process asks to.

use super::support::{OUI, drain_port, expect_no_more, expect_timed_out, vendor_send};
use crate::clients::umad::Agent;
use crate::tests::prelude::*;
use ib_wire::mad::VendorHeader;
use ib_wire::rmpp::{RmppHeader, kind};

tests! {
    "umad.rmpp" { devices: ["rxe", "sim"] }
    lengths {}
    table_response {}
    read_too_small {}
    bad_pointers {}
    segments {}
    reassembly {}
    unacknowledged {}
    needs_rmpp_agent {}
    close_during_reassembly {}
}

/// Data bytes in one segment of a vendor class.
pub(super) const SEGMENT: usize = Mad::LEN - VendorHeader::DATA;
pub(super) const KERNEL_RMPP: Registration = Registration {
    rmpp_version: 1,
    ..Registration::vendor(OUI)
};
pub(super) const KERNEL_RMPP_CLIENT: Registration = Registration {
    rmpp_version: 1,
    ..Registration::CLIENT
};
pub(super) const USER_RMPP: Registration = Registration {
    flags: IB_USER_MAD_USER_RMPP,
    ..KERNEL_RMPP
};
pub(super) const USER_RMPP_CLIENT: Registration = Registration {
    methods: Methods::NONE,
    ..USER_RMPP
};

/// Messages around each segment boundary, and past one window, arrive whole and unpadded.
fn lengths(port: &Port) -> Result<()> {
    let umad = port.open()?;
    let agent = umad.agent(KERNEL_RMPP)?;
    let lengths = [
        1,
        SEGMENT - 1,
        SEGMENT,
        SEGMENT + 1,
        2 * SEGMENT,
        2 * SEGMENT + 1,
        70 * SEGMENT + 5,
    ];
    for (tid, len) in (1..).zip(lengths) {
        let sent = message(tid, len);
        send(port, agent, &sent)?;
        expect_message(
            &umad.receive_up_to(2 * sent.len() + Mad::LEN)?,
            &sent,
            VendorHeader::DATA,
        )
        .with_context(|| format!("{len} bytes of data"))?;
    }
    Ok(())
}

/// A single GetTable is answered by a long table, whose segments each repeat the SA header.
fn table_response(port: &Port) -> Result<()> {
    const SA_DATA: usize = 56;
    let client = port.open()?;
    let umad = port.open()?;
    let server = umad.agent(Registration {
        class: class::SUBNET_ADMINISTRATION,
        oui: 0,
        ..KERNEL_RMPP
    })?;
    let query = Mad::new(MadHeader::request(
        class::SUBNET_ADMINISTRATION,
        method::GET_TABLE,
        1,
    ));
    client
        .agent(KERNEL_RMPP_CLIENT)?
        .request(port.address, query)?;

    let received = umad.receive()?;
    let head = Mad::new(received.mad().response(0)).with(RmppHeader::OFFSET, &RmppHeader::DATA);
    let table = with_random_data(&head.0[..VendorHeader::OFFSET], 20 + 1001);
    send(port, server, &table)?;
    expect_message(&client.receive_up_to(2048)?, &table, SA_DATA)
}

/// Too small a buffer gives EINVAL below one segment, and above it ENOSPC with the length that is
/// needed. The message stays queued (UCX issue 8973).
fn read_too_small(port: &Port) -> Result<()> {
    let umad = port.open()?;
    let sent = message(1, 3 * SEGMENT + 7);
    send(port, umad.agent(KERNEL_RMPP)?, &sent)?;
    umad.wait_readable()?;

    let result = umad.read(&mut [0; ib_user_mad_hdr::LEN + Mad::LEN - 1]);
    expect_errno("read of less than a segment", result, Errno::EINVAL)?;
    for (what, room) in [
        ("read of one segment", Mad::LEN),
        ("read of all but a byte", sent.len() - 1),
    ] {
        let mut buffer = vec![0; ib_user_mad_hdr::LEN + room];
        expect_errno(what, umad.read(&mut buffer), Errno::ENOSPC)?;
        let needed = Header::decode(&buffer[..ib_user_mad_hdr::LEN]).length;
        expect_eq(
            "length that comes with ENOSPC",
            needed as usize,
            ib_user_mad_hdr::LEN + sent.len(),
        )?;
    }
    expect_message(&umad.receive_up_to(sent.len())?, &sent, VendorHeader::DATA)
}

/// A write that faults in any segment gives EFAULT and sends nothing. Such a read leaves the message queued.
fn bad_pointers(port: &Port) -> Result<()> {
    let umad = port.open()?;
    let agent = umad.agent(KERNEL_RMPP)?;
    let sent = message(1, 2 * SEGMENT + 7);
    let write = umad.writing(agent.header(port.address), &sent);
    let read = umad.reading(write.argument.len());
    let cuts = [
        VendorHeader::DATA - 1,
        Mad::LEN - 1,
        Mad::LEN + 1,
        sent.len() - 1,
    ];
    let cut_off = |at: usize| Placement::CutOffAt(ib_user_mad_hdr::LEN + at);
    for at in cuts {
        expect_errno(
            &format!("write cut off at {at}"),
            umad.file.write(write.clone().placed(cut_off(at))),
            Errno::EFAULT,
        )?;
    }
    expect_no_more(port, &umad)?;

    send(port, agent, &sent)?;
    umad.wait_readable()?;
    for at in cuts {
        expect_errno(
            &format!("read cut off at {at}"),
            umad.read_by(read.clone().placed(cut_off(at))),
            Errno::EFAULT,
        )?;
    }
    expect_message(&umad.receive_up_to(sent.len())?, &sent, VendorHeader::DATA)
}

/// A process with USER_RMPP sees the segments that the kernel sends, within the window it grants.
fn segments(port: &Port) -> Result<()> {
    const TAIL: usize = 10;
    let client = port.open()?;
    let umad = port.open()?;
    let receiver = umad.register(Ioctl::Agent2, USER_RMPP)?;
    let sent = message(1, 2 * SEGMENT + TAIL);
    send(port, client.agent(KERNEL_RMPP_CLIENT)?, &sent)?;

    let mut data = Vec::new();
    for (segment, length) in [
        (1, 2 * RmppHeader::PAYLOAD + 4 + TAIL),
        (2, 0),
        (3, 4 + TAIL),
    ] {
        // A slow guest may draw a retry of the segment before.
        let (packet, got) = loop {
            let packet = umad.receive()?;
            let got: RmppHeader = packet.get(RmppHeader::OFFSET);
            if segment == 1 || got.segment != segment - 1 {
                break (packet, got);
            }
        };
        let expected = RmppHeader {
            response_time: got.response_time,
            ..segment_header(segment, 3, length)
        };
        expect_eq("RMPP header of a segment", got, expected)?;
        data.extend_from_slice(packet.data.get(VendorHeader::DATA..).unwrap_or_default());

        let ack = RmppHeader {
            kind: kind::ACK,
            segment,
            length: segment + 1,
            ..RmppHeader::DATA
        };
        let head = vendor_send(class::VENDOR_OUI, OUI, 0).with(0, &packet.mad().response(0));
        receiver.send(packet.header.address, head.with(RmppHeader::OFFSET, &ack))?;
    }
    let mut padded = sent[VendorHeader::DATA..].to_vec();
    padded.resize(3 * SEGMENT, 0);
    expect_bytes("the segments' data", &data, &padded)
}

/// The kernel joins segments that a process sends itself, out of order and with a duplicate.
fn reassembly(port: &Port) -> Result<()> {
    let client = port.open()?;
    let umad = port.open()?;
    umad.agent(KERNEL_RMPP)?;
    let sender = client.register(
        Ioctl::Agent2,
        Registration {
            methods: Methods::NONE,
            ..USER_RMPP
        },
    )?;
    let whole = message(1, 3 * SEGMENT + 9);

    sender.send(port.address, segment_of(&whole, 1))?;
    let ack: RmppHeader = client.receive()?.get(RmppHeader::OFFSET);
    expect_eq(
        "answer to the first segment",
        (ack.kind, ack.segment),
        (kind::ACK, 1),
    )?;
    expect_that(
        "a window for the other segments",
        ack.length >= 4,
        ack.length,
    )?;
    for segment in [4, 2, 2] {
        sender.send(port.address, segment_of(&whole, segment))?;
    }
    expect_no_more(port, &umad)?;
    sender.send(port.address, segment_of(&whole, 3))?;
    expect_message(&umad.receive_up_to(2048)?, &whole, VendorHeader::DATA)
}

/// A message whose first segment nobody acknowledges times out.
fn unacknowledged(port: &Port) -> Result<()> {
    let umad = port.open()?;
    let agent = umad.agent(KERNEL_RMPP_CLIENT)?;
    agent.send_with(
        Header {
            timeout_ms: 10,
            retries: 1,
            ..agent.header(port.address)
        },
        message(5, 1000),
    )?;
    expect_timed_out(&umad.receive()?, 5)
}

/// Only an active RMPP write from an agent whose RMPP the kernel does may pass 256 bytes.
fn needs_rmpp_agent(port: &Port) -> Result<()> {
    let active = message(1, SEGMENT + 1);
    let mut inactive = active.clone();
    RmppHeader::ZERO.encode(&mut inactive[RmppHeader::OFFSET..]);
    for (what, registration, bytes) in [
        (
            "long write without RMPP",
            Registration::vendor(OUI),
            &active,
        ),
        ("long write with USER_RMPP", USER_RMPP, &active),
        ("long write that is not active", KERNEL_RMPP, &inactive),
    ] {
        let umad = port.open()?;
        let header = umad
            .register(Ioctl::Agent2, registration)?
            .header(port.address);
        expect_errno(what, umad.write(header, bytes), Errno::EINVAL)?;
    }
    Ok(())
}

/// A receiver that closes in mid-message takes the part with it, and the next one starts afresh.
fn close_during_reassembly(port: &Port) -> Result<()> {
    let client = port.open()?;
    let sender = client.register(
        Ioctl::Agent2,
        Registration {
            methods: Methods::NONE,
            ..USER_RMPP
        },
    )?;
    let send_segments = |whole: &[u8], count| -> Result<Umad> {
        let umad = port.open()?;
        umad.agent(KERNEL_RMPP)?;
        for segment in 1..=count {
            sender.send(port.address, segment_of(whole, segment))?;
        }
        drain_port(port)?;
        Ok(umad)
    };
    drop(send_segments(&message(1, 3 * SEGMENT), 2)?);
    let second = message(1, 3 * SEGMENT);
    expect_message(
        &send_segments(&second, 3)?.receive_up_to(2048)?,
        &second,
        VendorHeader::DATA,
    )
}

fn with_random_data(head: &[u8], len: usize) -> Vec<u8> {
    head.iter()
        .copied()
        .chain(std::iter::repeat_with(|| fastrand::u8(..)).take(len))
        .collect()
}

/// A vendor message with `len` bytes of random data.
pub(super) fn message(tid: u32, len: usize) -> Vec<u8> {
    let head = vendor_send(class::VENDOR_OUI, OUI, tid).with(RmppHeader::OFFSET, &RmppHeader::DATA);
    with_random_data(&head.0[..VendorHeader::DATA], len)
}

/// Sends with retries, since the kernel waits only two seconds for an ACK on any host.
pub(super) fn send(port: &Port, agent: Agent<'_>, message: &[u8]) -> Result<()> {
    agent.send_with(
        Header {
            retries: 100,
            ..agent.header(port.address)
        },
        message,
    )
}

fn segment_header(segment: u32, count: u32, length: usize) -> RmppHeader {
    RmppHeader {
        segment,
        first: segment == 1,
        last: segment == count,
        length: length as u32,
        ..RmppHeader::DATA
    }
}

/// One segment of `message`, counting from 1.
pub(super) fn segment_of(message: &[u8], segment: u32) -> Vec<u8> {
    let (head, data) = message.split_at(VendorHeader::DATA);
    let chunks: Vec<&[u8]> = data.chunks(SEGMENT).collect();
    let count = chunks.len() as u32;
    let chunk = chunks[segment as usize - 1];
    // The payload counts the vendor header of each segment.
    let length = match segment {
        1 => data.len() + chunks.len() * VendorHeader::LEN,
        _ if segment == count => chunk.len() + VendorHeader::LEN,
        _ => 0,
    };
    let mut bytes = [head, chunk].concat();
    segment_header(segment, count, length).encode(&mut bytes[RmppHeader::OFFSET..]);
    bytes
}

/// Checks the class's header, which ends at `data`, and all that follows it.
pub(super) fn expect_message(got: &Packet, sent: &[u8], data: usize) -> Result<()> {
    expect_eq("length of the message", got.data.len(), sent.len())?;
    expect_eq(
        "length in the header",
        got.header.length as usize,
        ib_user_mad_hdr::LEN + sent.len(),
    )?;
    let class_header = VendorHeader::OFFSET..data;
    expect_bytes(
        "the class's header",
        &got.data[class_header.clone()],
        &sent[class_header],
    )?;
    expect_bytes("the data", &got.data[data..], &sent[data..])
}
