// SPDX-License-Identifier: GPL-2.0-only

//! Frames of datagram mode (RFC 4391).

use crate::frames::{self, icmp, ipv4, ipv6, solicited_node, ECHO4_LEN, ICMP6};
use crate::kunit_helpers::{Outcome, Test};
use crate::peer::{subject_gid, Peer, BROADCAST, MTU, SUBJECT_LID};
use crate::queue::Received;
use crate::wire::ipoib::{multicast_gid, Arp, Encapsulation, LinkAddress};
use crate::wire::subject::{self, PKEY};
use crate::wire::{Gid, Layout};

crate::tests! {
    "ipoib.wire" { devices: ["sim"] }
    arp_reply {}
    arp_request { guards: "IB/IPoIB: Set ah valid flag in multicast send flow" }
    encapsulation {}
    reserved_bits {}
    neighbour_advertisement {}
    neighbour_solicitation {}
    all_hosts_groups {}
}

/// A broadcast request draws a unicast reply, whose 20-byte address holds the flags, the QPN and the GID.
fn arp_reply(t: &Test<'_>) -> Outcome {
    let mut peer = Peer::stranger(t, 0)?;
    let reply = peer.ask_for_subject()?;
    let expected = Arp {
        sender: peer.subject,
        sender_ip: subject::IPV4,
        target: peer.address,
        target_ip: ipv4(2),
        ..Arp::REPLY
    };
    t.expect_bytes("an ARP reply", &reply.frame, &frames::arp(&expected)?)?;
    t.expect_eq(
        "source LID and GRH of a unicast frame",
        (reply.arrival.slid, reply.grh),
        (SUBJECT_LID, None),
    )
}

fn expect_sent_to(t: &Test<'_>, received: &Received, mgid: Gid) -> Outcome {
    t.expect_eq(
        "GIDs of a multicast frame",
        received.grh.map(|grh| (grh.sgid, grh.dgid)),
        Some((subject_gid(), mgid)),
    )
}

/// Every request goes to the partition's broadcast group.
fn arp_request(t: &Test<'_>) -> Outcome {
    let peer = Peer::new(t, 0)?;
    peer.listen_to(BROADCAST)?;
    for host in 3..6 {
        peer.send(&frames::echo4(
            icmp::REQUEST4,
            ipv4(host),
            subject::IPV4,
            0,
            ECHO4_LEN,
        )?)?;
        let request = peer
            .datagrams
            .expect("an ARP request", |frame| frame.ends_with(&ipv4(host)))?;
        let expected = Arp {
            sender: peer.subject,
            sender_ip: subject::IPV4,
            target_ip: ipv4(host),
            ..Arp::REQUEST
        };
        // The target's address means nothing in a request.
        let known = Encapsulation::LEN + Arp::LEN - LinkAddress::LEN - 4;
        t.expect_eq(
            "length of an ARP request",
            request.frame.len(),
            Encapsulation::LEN + Arp::LEN,
        )?;
        t.expect_bytes(
            "an ARP request",
            &request.frame[..known],
            &frames::arp(&expected)?[..known],
        )?;
        expect_sent_to(t, &request, BROADCAST)?;
    }
    Ok(())
}

/// A frame is four bytes of header and the IP packet, with no padding, up to the group's MTU.
fn encapsulation(t: &Test<'_>) -> Outcome {
    let peer = Peer::new(t, 0)?;
    [
        ECHO4_LEN,
        ECHO4_LEN + 1,
        ECHO4_LEN + 2,
        ECHO4_LEN + 3,
        MTU - 1,
        MTU,
    ]
    .into_iter()
    .try_for_each(|len| {
        peer.send(&peer.echo_request(len)?)?;
        peer.expect_echo(&peer.datagrams, len)
    })
}

/// Reserved bits of the header and of an address are ignored, and so is the RC flag in datagram mode.
fn reserved_bits(t: &Test<'_>) -> Outcome {
    let peer = Peer::new(t, 0xff)?;
    let mut request = peer.echo_request(ECHO4_LEN)?;
    request[2..4].fill(0xff);
    peer.send(&request)?;
    peer.expect_echo(&peer.datagrams, ECHO4_LEN)
}

fn group_of(address: [u8; 16]) -> Gid {
    multicast_gid(PKEY, address.into())
}

/// Compares frames of IPv6, but for the flow label and the hop limit.
fn expect_ipv6(t: &Test<'_>, what: &str, mut got: frames::Frame, expected: &[u8]) -> Outcome {
    got[5..8].fill(0);
    got[11] = expected[11];
    t.expect_bytes(what, &got, expected)
}

fn introduce_ipv6(peer: &Peer<'_>) -> Outcome<Received> {
    let solicitation = frames::solicitation(ipv6(2), peer.address, subject::IPV6)?;
    peer.multicast(group_of(solicited_node(subject::IPV6)), &solicitation)?;
    peer.datagrams.expect("a neighbour advertisement", |frame| {
        frames::is_icmp(frame, icmp::ADVERTISEMENT)
    })
}

fn expect_echo6(peer: &Peer<'_>, len: usize) -> Outcome {
    let reply = peer.datagrams.expect("an echo reply", |frame| {
        frames::is_icmp(frame, icmp::REPLY6)
    })?;
    expect_ipv6(
        peer.t,
        "an echo reply",
        reply.frame,
        &frames::echo6(icmp::REPLY6, subject::IPV6, ipv6(2), len)?,
    )
}

/// An advertisement holds the address after two bytes of padding, and a solicitation's is read from there.
fn neighbour_advertisement(t: &Test<'_>) -> Outcome {
    let peer = Peer::new(t, 0)?;
    let expected = frames::advertisement(subject::IPV6, peer.subject, ipv6(2))?;
    expect_ipv6(
        t,
        "a neighbour advertisement",
        introduce_ipv6(&peer)?.frame,
        &expected,
    )?;
    peer.send(&frames::echo6(icmp::REQUEST6, ipv6(2), subject::IPV6, MTU)?)?;
    expect_echo6(&peer, MTU)
}

/// A solicitation goes to the GID of the solicited-node group, and the advertised address is used.
fn neighbour_solicitation(t: &Test<'_>) -> Outcome {
    let peer = Peer::new(t, 0)?;
    let group = group_of(solicited_node(ipv6(2)));
    peer.listen_to(group)?;
    peer.send(&frames::echo6(
        icmp::REQUEST6,
        ipv6(2),
        subject::IPV6,
        ICMP6 + 8,
    )?)?;
    let got = peer.datagrams.expect("a neighbour solicitation", |frame| {
        frames::is_icmp(frame, icmp::SOLICITATION)
    })?;
    expect_sent_to(t, &got, group)?;
    expect_ipv6(
        t,
        "a neighbour solicitation",
        got.frame,
        &frames::solicitation(subject::IPV6, peer.subject, ipv6(2))?,
    )?;
    peer.send(&frames::advertisement(
        ipv6(2),
        peer.address,
        subject::IPV6,
    )?)?;
    expect_echo6(&peer, ICMP6 + 8)
}

/// The subject hears the GIDs of 224.0.0.1 and ff02::1, with its partition's key in them.
fn all_hosts_groups(t: &Test<'_>) -> Outcome {
    const IPV4: [u8; 4] = [224, 0, 0, 1];
    const IPV6: [u8; 16] = [0xff, 2, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1];
    let peer = Peer::new(t, 0)?;
    peer.multicast(
        multicast_gid(PKEY, IPV4.into()),
        &frames::echo4(icmp::REQUEST4, ipv4(2), IPV4, 0, ECHO4_LEN)?,
    )?;
    peer.expect_echo(&peer.datagrams, ECHO4_LEN)?;
    introduce_ipv6(&peer)?;
    peer.multicast(
        group_of(IPV6),
        &frames::echo6(icmp::REQUEST6, ipv6(2), IPV6, 100)?,
    )?;
    expect_echo6(&peer, 100)
}
