// SPDX-License-Identifier: GPL-2.0-only

//! Unreliable datagrams.

use crate::adapters::across;
use crate::kunit_helpers::pair::{address, start_ud, to_state, UD};
use crate::kunit_helpers::{Outcome, Test};
use crate::wire::control::{Control, PORT_A, PORT_B};
use crate::wire::grh::Grh;
use crate::wire::sa::broadcast_gid;
use crate::wire::verbs::Status::{Flushed, LocalLength, Success};
use crate::wire::verbs::{Arrival, GlobalRoute, QpState, SendRequest, MULTICAST_QPN};
use crate::wire::{Gid, Layout};

crate::tests! {
    "sim.ud" { devices: ["sim"] }
    scatter_gather {}
    global_route {}
    qkey {}
    pkey {}
    mtu {}
    small_buffer {}
    multicast_loopback {}
}

/// A gathered message is scattered after the room for a GRH, and its completion names the sender.
fn scatter_gather(t: &Test<'_>) -> Outcome {
    let pair = across(t, UD)?;
    pair.b.receive(7, &[0..30, 100..120, 200..400])?;
    let mut request = SendRequest {
        immediate: Some(0x0102_0304),
        ..pair.request(1)?
    };
    request.to.address.sl = 5;
    pair.a.send(request, &[0..3, 3..3, 3..100])?;
    pair.expect_next(&pair.a, 1, Success)?;

    let slid = address(&pair.a, false)?.dlid;
    let expected = Arrival {
        len: 140,
        immediate: request.immediate,
        invalidated: None,
        source_qpn: pair.a.number(),
        slid,
        sl: 5,
        pkey_index: 0,
        port: 1,
        has_grh: false,
    };
    t.expect_eq("arrival", pair.expect_next(&pair.b, 7, Success)?, expected)?;
    pair.expect_bytes(110..120, 0)?;
    pair.expect_bytes(200..290, 10)
}

/// A GRH arrives as it was sent, and only at the port that it names.
fn global_route(t: &Test<'_>) -> Outcome {
    let pair = across(t, UD)?;
    let gid = |guid| Gid::new(Gid::DEFAULT_PREFIX, guid);
    let sgid = gid(0x021b_5100_0000_0101);
    let dgid = gid(0x021b_5100_0000_0201);
    pair.receive(1, 0..100)?;
    let mut request = pair.request(1)?;
    for dgid in [sgid, dgid] {
        pair.expect_nothing_arrived()?;
        request.to.address.route = Some(GlobalRoute {
            dgid,
            flow_label: 0xabcde,
            sgid_index: 0,
            hop_limit: 9,
            traffic_class: 0x5a,
        });
        pair.send(request, 8, Success)?;
    }
    t.expect_eq(
        "GRH flag",
        pair.expect_next(&pair.b, 1, Success)?.has_grh,
        true,
    )?;
    let expected = Grh {
        traffic_class: 0x5a,
        flow_label: 0xabcde,
        payload_len: 32,
        hop_limit: 9,
        sgid,
        dgid,
        ..Grh::INFINIBAND
    };
    t.expect_eq("GRH", Grh::decode(&pair.b.read(0..Grh::LEN)?), expected)
}

/// A wrong Q_Key is dropped, and one with its top bit set stands for the sender's own.
fn qkey(t: &Test<'_>) -> Outcome {
    let pair = across(t, UD)?;
    pair.receive(1, 0..100)?;
    let mut request = pair.request(1)?;
    for qkey in [request.to.qkey + 1, 0x8000_0000] {
        pair.expect_nothing_arrived()?;
        request.to.qkey = qkey;
        pair.send(request, 8, Success)?;
    }
    pair.expect_next(&pair.b, 1, Success).map(drop)
}

/// Keys must name one partition, and one of the two must be a full member's.
fn pkey(t: &Test<'_>) -> Outcome {
    let pair = across(t, UD)?;
    for (own, peer, arrives) in [
        (0x8001, 0x8001, true),
        (0x8001, 1, true),
        (1, 0x8001, true),
        (1, 1, false),
        (0x8001, 0x8002, false),
        (0x8000, 0x8000, false),
    ] {
        t.control(Control::Pkeys(PORT_A, &[0xffff, own]))?;
        t.control(Control::Pkeys(PORT_B, &[0xffff, 0, peer]))?;
        for (endpoint, index) in [(&pair.a, 1), (&pair.b, 2)] {
            endpoint.modify(to_state(QpState::Reset))?;
            start_ud(endpoint, index)?;
        }
        pair.receive(1, 0..100)?;
        pair.send(pair.request(1)?, 8, Success)?;
        let index = pair
            .b
            .poll()
            .and_then(|got| got.arrival)
            .map(|arrival| arrival.pkey_index);
        t.expect_eq(
            "keys and index of arrival",
            (own, peer, index),
            (own, peer, arrives.then_some(2)),
        )?;
    }
    Ok(())
}

/// A send past the port's MTU fails and stops the send queue until it is restarted. One past the
/// receiver's link is lost.
fn mtu(t: &Test<'_>) -> Outcome {
    let pair = across(t, UD)?;
    t.control(Control::Mtu(PORT_A, 1024))?;
    pair.receive(1, 0..4096)?;
    pair.send(pair.request(1)?, 1025, LocalLength)?;
    t.expect_eq("state", pair.a.state()?, QpState::SendQueueError)?;
    pair.send(pair.request(2)?, 1, Flushed)?;
    pair.a.modify(to_state(QpState::ReadyToSend))?;

    for peer_mtu in [512, 1024] {
        pair.expect_nothing_arrived()?;
        t.control(Control::Mtu(PORT_B, peer_mtu))?;
        pair.send(pair.request(3)?, 1024, Success)?;
    }
    pair.expect_next(&pair.b, 1, Success)?;
    pair.expect_bytes(40..1064, 0)
}

/// A datagram that does not fit is dropped whole, and the buffer takes the next.
fn small_buffer(t: &Test<'_>) -> Outcome {
    let pair = across(t, UD)?;
    pair.receive(1, 0..50)?;
    pair.send(pair.request(1)?, 11, Success)?;
    pair.expect_nothing_arrived()?;
    pair.send(pair.request(2)?, 10, Success)?;
    pair.expect_next(&pair.b, 1, Success)?;
    pair.expect_bytes(40..50, 0)
}

/// An attached sender hears its own multicast. The switch forwards none to a port that has
/// attached but not joined.
fn multicast_loopback(t: &Test<'_>) -> Outcome {
    let pair = across(t, UD)?;
    let dgid = broadcast_gid(0xffff);
    let mlid = 0xc000;
    let mut request = pair.request(1)?;
    (request.to.qpn, request.to.address.dlid) = (MULTICAST_QPN, mlid);
    request.to.address.route = Some(GlobalRoute {
        dgid,
        ..Default::default()
    });
    for endpoint in [&pair.a, &pair.b] {
        endpoint.receive(2, core::slice::from_ref(&(9000..9100)))?;
        endpoint.attach(Some((dgid, mlid)))?;
    }
    pair.post(request, 8)?;
    t.expect_eq(
        "GRH flag",
        pair.expect_next(&pair.a, 2, Success)?.has_grh,
        true,
    )?;
    pair.expect_next(&pair.a, 1, Success)?;
    pair.expect_nothing_arrived()?;

    pair.a.attach(None)?;
    pair.a.receive(3, core::slice::from_ref(&(9000..9100)))?;
    pair.send(request, 8, Success)
}
