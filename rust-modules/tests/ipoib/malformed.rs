// SPDX-License-Identifier: GPL-2.0-only

//! Datagrams that a peer should not send. None is answered, and the next good one is.

use crate::frames::{self, ipv4, ECHO4_LEN};
use crate::kunit_helpers::pair::to_state;
use crate::kunit_helpers::{Outcome, Test};
use crate::peer::{Peer, BROADCAST, MTU};
use crate::queue::Queue;
use crate::wire::ipoib::{ethertype, Arp};
use crate::wire::subject::QKEY;
use crate::wire::verbs::{Destination, QpChanges, QpKind, QpState};
use kernel::prelude::*;

crate::tests! {
    "ipoib.malformed" { devices: ["sim"] }
    short_frames {}
    oversize_frames {}
    unknown_types {}
    wrong_keys {}
    foreign_arp {}
    random_frames {}
}

/// A frame that is cut off anywhere is dropped, whatever the buffer held before.
fn short_frames(t: &Test<'_>) -> Outcome {
    let peer = Peer::new(t, 0)?;
    let echo = peer.echo_request(ECHO4_LEN)?;
    let arp = frames::arp(&peer.arp_request())?;
    for frame in [echo, arp] {
        (0..frame.len()).try_for_each(|len| peer.send(&frame[..len]))?;
        peer.ping()?;
    }
    Ok(())
}

/// A frame past the interface's MTU, up to the port's, costs the interface no buffer.
fn oversize_frames(t: &Test<'_>) -> Outcome {
    let peer = Peer::new(t, 0)?;
    for len in [MTU + 1, 4092] {
        // For another host, so that nothing depends on whether the driver passes it up.
        let frame = frames::echo4(frames::icmp::REQUEST4, ipv4(2), ipv4(9), 0, len)?;
        (0..130).try_for_each(|_| peer.send(&frame))?;
        peer.ping()?;
    }
    Ok(())
}

/// An IP packet under another type is not taken for one.
fn unknown_types(t: &Test<'_>) -> Outcome {
    let peer = Peer::new(t, 0)?;
    for kind in [
        0,
        ethertype::IPV4.swap_bytes(),
        ethertype::IPV6,
        ethertype::ARP,
        0x88b5,
        0xffff,
    ] {
        peer.send(&frames::frame(kind, &peer.echo_request(ECHO4_LEN)?[4..])?)?;
    }
    peer.ping()
}

/// The interface's QP has the broadcast group's Q_Key and its own partition's P_Key.
fn wrong_keys(t: &Test<'_>) -> Outcome {
    let peer = Peer::new(t, 0)?;
    for qkey in [0, QKEY.swap_bytes(), QKEY ^ 1] {
        peer.datagrams.send(
            Destination {
                qkey,
                ..peer.to_subject()
            },
            &peer.echo_request(ECHO4_LEN)?,
        )?;
    }
    // Both ports are in the default partition too.
    let outsider = Queue::new(
        t,
        QpKind::Ud,
        QpChanges {
            pkey_index: Some(0),
            qkey: Some(QKEY),
            ..Default::default()
        },
    )?;
    outsider
        .endpoint
        .modify(to_state(QpState::ReadyToReceive))?;
    outsider.endpoint.modify(QpChanges {
        send_psn: Some(0),
        ..to_state(QpState::ReadyToSend)
    })?;
    outsider.send(peer.to_subject(), &peer.echo_request(ECHO4_LEN)?)?;
    peer.ping()
}

/// ARP for another kind of link is not answered.
fn foreign_arp(t: &Test<'_>) -> Outcome {
    let peer = Peer::new(t, 0)?;
    let good = peer.arp_request();
    let bad = Arp {
        sender_ip: ipv4(3),
        ..good
    };
    for request in [
        Arp { hardware: 1, ..bad },
        Arp {
            hardware_len: 6,
            ..bad
        },
        Arp {
            protocol_len: 16,
            ..bad
        },
        good,
    ] {
        peer.multicast(BROADCAST, &frames::arp(&request)?)?;
    }
    let reply = peer.expect_arp("an ARP reply", Arp::REPLY)?.frame;
    t.expect_bytes(
        "the target of the first ARP reply",
        &reply[reply.len() - 4..],
        &good.sender_ip,
    )
}

/// Random bytes under each known type do no harm.
fn random_frames(t: &Test<'_>) -> Outcome {
    let peer = Peer::new(t, 0)?;
    for kind in [ethertype::IPV4, ethertype::IPV6, ethertype::ARP] {
        for _ in 0..40 {
            let mut payload = KVec::from_elem(0, t.random() as usize % 128, GFP_KERNEL)?;
            payload.iter_mut().for_each(|byte| *byte = t.random() as u8);
            peer.send(&frames::frame(kind, &payload)?)?;
        }
        peer.ping()?;
    }
    Ok(())
}
