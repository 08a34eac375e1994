// SPDX-License-Identifier: GPL-2.0-only

//! Connections (RFC 4755). The subject is in connected mode.

use crate::connection::{intercept, Connection};
use crate::frames::ECHO4_LEN;
use crate::kunit_helpers::{Outcome, Test};
use crate::peer::{peer_gid, subject_gid, Peer, MTU, PEER_LID, SUBJECT_LID};
use crate::queue::BUFFER_LEN;
use crate::wire::cm::{reason, Drep, Dreq, Message, Rej, Rep, Req, Rtu};
use crate::wire::control::Control;
use crate::wire::ipoib::{service_id, LinkAddress, PrivateData};
use crate::wire::subject::PKEY;
use crate::wire::Mad;

crate::tests! {
    "ipoib.handshake" { devices: ["sim"], config: ["INFINIBAND_IPOIB_CM"] }
    request {}
    reply {}
    no_request_without_flag {}
    receive_mtu { logs: ["ib0: packet len * (> *) too long to send, dropping"] }
    useless_mtu { logs: ["ib0: Rejecting connection: mtu 4 <= 4"] }
    rejected {}
    bad_requests {}
    short_messages {}
    disconnect {}
}

fn new_peer<'a>(t: &'a Test<'a>, flags: u8) -> Outcome<Peer<'a>> {
    intercept(t)?;
    Peer::new(t, flags)
}

/// Has the subject send an echo reply, for which it needs a connection, and returns its REQ.
fn provoke_request(peer: &Peer<'_>) -> Outcome<Mad> {
    let earlier = peer.t.hits("REQ")?;
    peer.send(&peer.echo_request(ECHO4_LEN)?)?;
    peer.t.expect_mad("REQ", earlier + 1)
}

/// The subject takes the largest IP packet that its mode allows, and the encapsulation header.
fn expect_private_data<M: Message>(peer: &Peer<'_>, mad: &Mad) -> Outcome {
    let expected = PrivateData {
        reserved: 0,
        qpn: peer.subject.qpn,
        receive_mtu: 65524,
    };
    peer.t
        .expect_eq("private data", mad.get(M::PRIVATE_DATA), expected)
}

/// A REQ names the peer's UD QP in its service id, and the subject's in its private data. The
/// packet that waited for the connection is its first.
fn request(t: &Test<'_>) -> Outcome {
    let peer = new_peer(t, LinkAddress::RC)?;
    let mad = provoke_request(&peer)?;
    let got = Req::of(&mad);
    t.expect_bytes(
        "the service id",
        &got.service_id.to_be_bytes(),
        &service_id(peer.address.qpn).to_be_bytes(),
    )?;
    t.expect_eq("transport and P_Key", (got.transport, got.pkey), (0, PKEY))?;
    t.expect_eq(
        "path of a REQ",
        (got.local_lid, got.local_gid, got.remote_lid, got.remote_gid),
        (SUBJECT_LID, subject_gid(), PEER_LID, peer_gid()),
    )?;
    expect_private_data::<Req>(&peer, &mad)?;

    let connection = Connection::new(&peer)?;
    connection.accept(&got, BUFFER_LEN as u32)?;
    t.expect_eq(
        "ids of the RTU",
        Rtu::of(&t.expect_mad("RTU", 1)?),
        Rtu {
            local_id: got.local_id,
            remote_id: connection.id,
        },
    )?;
    peer.expect_echo(&connection.queue, ECHO4_LEN)
}

/// A REP has the subject's UD QP and MTU as its private data, and frames then arrive by the connection.
fn reply(t: &Test<'_>) -> Outcome {
    let peer = new_peer(t, 0)?;
    let connection = Connection::new(&peer)?;
    expect_private_data::<Rep>(&peer, &connection.connect()?)?;
    // The driver copies frames of under 256 bytes, and passes longer ones up.
    [ECHO4_LEN, 251, 252, MTU].into_iter().try_for_each(|len| {
        connection.send_frame(&peer.echo_request(len)?)?;
        peer.expect_echo(&peer.datagrams, len)
    })
}

/// A peer whose address has any flag but RC gets datagrams, and no REQ.
fn no_request_without_flag(t: &Test<'_>) -> Outcome {
    new_peer(t, !LinkAddress::RC)?.ping()?;
    t.expect_eq("REQs", t.hits("REQ")?, 0)
}

/// No message is longer than the peer's receive MTU, and one of just that length is sent.
fn receive_mtu(t: &Test<'_>) -> Outcome {
    let peer = new_peer(t, LinkAddress::RC)?;
    let connection = Connection::new(&peer)?;
    connection.accept(&Req::of(&provoke_request(&peer)?), 3004)?;
    peer.expect_echo(&connection.queue, ECHO4_LEN)?;
    peer.send(&peer.echo_request(3000)?)?;
    peer.expect_echo(&connection.queue, 3000)?;
    peer.send(&peer.echo_request(3001)?)?;
    peer.send(&peer.echo_request(100)?)?;
    peer.expect_echo(&connection.queue, 100)
}

/// A REP whose MTU has no room for a packet is rejected.
fn useless_mtu(t: &Test<'_>) -> Outcome {
    let peer = new_peer(t, LinkAddress::RC)?;
    let connection = Connection::new(&peer)?;
    connection.accept(&Req::of(&provoke_request(&peer)?), 4)?;
    let got = Rej::of(&t.expect_mad("REJ", 1)?);
    t.expect_eq(
        "id, message and reason of a REJ",
        (got.remote_id, got.rejected, got.reason),
        (connection.id, 1, reason::CONSUMER),
    )?;
    t.expect_eq("RTUs", t.hits("RTU")?, 0)
}

/// After a REJ, a later packet brings a new REQ.
fn rejected(t: &Test<'_>) -> Outcome {
    let peer = new_peer(t, LinkAddress::RC)?;
    let connection = Connection::new(&peer)?;
    let first = Req::of(&provoke_request(&peer)?);
    connection.send(&Rej {
        remote_id: first.local_id,
        reason: reason::CONSUMER,
        ..Rej::ZERO
    })?;
    // Packets that come before the REJ is handled are lost with the connection.
    for _ in 0..200 {
        peer.send(&peer.echo_request(ECHO4_LEN)?)?;
        let ms = t.timeout_ms / 200;
        if t.control(Control::Wait {
            fault: "REQ",
            hits: 2,
            ms,
        })
        .is_ok()
        {
            break;
        }
    }
    let second = Req::of(&t.expect_mad("REQ", 2)?);
    t.expect_eq(
        "whether the next REQ is a new one",
        second.local_id != first.local_id,
        true,
    )
}

/// A REQ for another service, port or partition is rejected, and a good one still works.
fn bad_requests(t: &Test<'_>) -> Outcome {
    let peer = new_peer(t, 0)?;
    type Spoil = fn(&mut Req);
    let cases: [(Spoil, u16); 4] = [
        (
            |request| request.service_id ^= 1 << 23,
            reason::INVALID_SERVICE_ID,
        ),
        (
            |request| request.service_id = request.service_id.swap_bytes(),
            reason::INVALID_SERVICE_ID,
        ),
        (
            |request| request.remote_gid.0[15] ^= 0x40,
            reason::INVALID_GID,
        ),
        (|request| request.pkey ^= 0x0100, reason::INVALID_GID),
    ];
    for (number, (spoil, reason)) in (1..).zip(cases) {
        let connection = Connection::new(&peer)?;
        let mut request = connection.request();
        spoil(&mut request);
        connection.offer(&request, BUFFER_LEN as u32)?;
        let got = Rej::of(&t.expect_mad("REJ", number)?);
        t.expect_eq(
            "id and reason of a REJ",
            (got.remote_id, got.reason),
            (connection.id, reason),
        )?;
    }
    t.expect_eq("REPs", t.hits("REP")?, 0)?;
    Connection::new(&peer)?.connect().map(drop)
}

/// A message that is cut off anywhere is dropped, and the connection lives on.
fn short_messages(t: &Test<'_>) -> Outcome {
    let peer = new_peer(t, 0)?;
    let connection = Connection::new(&peer)?;
    let frame = peer.echo_request(ECHO4_LEN)?;
    connection.connect()?;
    (0..frame.len()).try_for_each(|len| connection.send_frame(&frame[..len]))?;
    connection.send_frame(&peer.echo_request(ECHO4_LEN)?)?;
    peer.expect_echo(&peer.datagrams, ECHO4_LEN)
}

/// A DREQ is answered, and the peer can connect again.
fn disconnect(t: &Test<'_>) -> Outcome {
    let peer = new_peer(t, 0)?;
    for round in 1..=2 {
        let connection = Connection::new(&peer)?;
        let reply = Rep::of(&connection.connect()?);
        connection.send_frame(&peer.echo_request(ECHO4_LEN)?)?;
        peer.expect_echo(&peer.datagrams, ECHO4_LEN)?;
        connection.send(&Dreq {
            local_id: connection.id,
            remote_id: reply.local_id,
            remote_qpn: reply.qpn,
            reserved: 0,
        })?;
        let expected = Drep {
            local_id: reply.local_id,
            remote_id: connection.id,
        };
        t.expect_eq(
            "ids of the DREP",
            Drep::of(&t.expect_mad("DREP", round)?),
            expected,
        )?;
    }
    Ok(())
}
