// SPDX-License-Identifier: GPL-2.0-only

//! Datagrams at and past the MTU, which once broke a ping-pong.

use crate::kunit_helpers::pair::{to_state, Pair, Tuning, UD};
use crate::kunit_helpers::{Outcome, Test};
use crate::rdma::client::Address;
use crate::wire::control::{Control, PORT_A};
use crate::wire::verbs::Status::Success;
use crate::wire::verbs::{QpState, SendRequest};
use kernel::prelude::*;

crate::tests! {
    "verbs.ud_mtu" { devices: ["rxe", "sim"] }
    up_to_mtu {}
    past_mtu {}
    small_receive { guards: "RDMA/rxe: Fix responder length checking for UD request packets" }
    no_receive {}
    wrong_qkey {}
    arrival {}
    network_header { devices: ["rxe"], guards: "RDMA/rxe: Fix a bug in rxe_fill_ip_info()" }
}

const MTUS: [u16; 5] = [256, 512, 1024, 2048, 4096];
const GRH: usize = 40;

/// A pair on a port with this MTU. IPv6 would not run on the smallest.
fn pair_at<'a>(t: &'a Test<'a>, mtu: u16) -> Result<Pair<'a>> {
    // The most that RoCE puts around a payload.
    const HEADERS: u16 = 80;
    match t.port.address_in(true)? {
        Address::Lid(_) => t.control(Control::Mtu(PORT_A, mtu))?,
        Address::Gid(..) => t.port.set_netdev_mtu(mtu + HEADERS)?,
    }
    Pair::tuned(
        t,
        UD,
        Tuning {
            ipv4: true,
            ..Tuning::DEFAULT
        },
    )
}

/// At each MTU, a datagram of one byte less and one of just that size arrive whole.
fn up_to_mtu(t: &Test<'_>) -> Outcome {
    for mtu in MTUS {
        let pair = pair_at(t, mtu)?;
        [0, usize::from(mtu) - 1, mtu.into()]
            .into_iter()
            .try_for_each(|len| pair.carry(1, len).map(drop))?;
    }
    Ok(())
}

/// Checks that the posted receive 1 is still free: a datagram of eight bytes takes it.
fn expect_dropped(t: &Test<'_>, pair: &Pair<'_>) -> Outcome {
    pair.send(
        SendRequest {
            immediate: Some(2),
            ..pair.request(2)?
        },
        8,
        Success,
    )?;
    let got = pair.expect_next(&pair.b, 1, Success)?;
    t.expect_eq(
        "length and mark of the first datagram to arrive",
        (got.len as usize, got.immediate),
        (GRH + 8, Some(2)),
    )?;
    pair.expect_bytes(GRH..GRH + 8, 0)
}

/// At each MTU, no part of a datagram of one byte more is delivered, however its send completes.
fn past_mtu(t: &Test<'_>) -> Outcome {
    for mtu in MTUS {
        let pair = pair_at(t, mtu)?;
        pair.receive(1, 0..8192)?;
        pair.post(pair.request(1)?, usize::from(mtu) + 1)?;
        t.expect_some("the send to complete", pair.a.wait(t.timeout_ms))?;
        if pair.a.state()? == QpState::SendQueueError {
            pair.a.modify(to_state(QpState::ReadyToSend))?;
        }
        expect_dropped(t, &pair)?;
    }
    Ok(())
}

/// A datagram too large for the posted receive is dropped, and the next one arrives.
fn small_receive(t: &Test<'_>) -> Outcome {
    for (room, len) in [(8, 9), (8, 48), (500, 1024)] {
        let pair = Pair::new(t, UD)?;
        pair.b.receive(1, &[0..20, 20..GRH + room])?;
        pair.send(pair.request(1)?, len, Success)?;
        expect_dropped(t, &pair)?;
    }
    Ok(())
}

/// A datagram that finds no receive is lost, and the QP works on.
fn no_receive(t: &Test<'_>) -> Outcome {
    let pair = Pair::new(t, UD)?;
    let witness = Pair::new(t, UD)?;
    pair.send(pair.request(1)?, 100, Success)?;
    // Traffic that started later has arrived, so the first datagram has been dealt with.
    (0..4).try_for_each(|id| witness.carry(id, 8).map(drop))?;
    pair.receive(1, 0..200)?;
    expect_dropped(t, &pair)
}

/// A datagram with another Q_Key, or for a QP that does not exist, is dropped.
fn wrong_qkey(t: &Test<'_>) -> Outcome {
    let pair = Pair::new(t, UD)?;
    pair.receive(1, 0..200)?;
    let mut other_key = pair.request(1)?;
    let mut other_qp = pair.request(1)?;
    other_key.to.qkey = other_key.to.qkey.swap_bytes();
    other_qp.to.qpn ^= 0x8_0000;
    [other_key, other_qp]
        .into_iter()
        .try_for_each(|request| pair.send(request, 100, Success))?;
    expect_dropped(t, &pair)
}

/// A datagram's completion names the QP that sent it and the port that took it.
fn arrival(t: &Test<'_>) -> Outcome {
    let pair = Pair::new(t, UD)?;
    let got = pair.carry(1, 100)?;
    t.expect_eq(
        "source QP, port and immediate data",
        (got.source_qpn, got.port, got.immediate),
        (pair.a.number(), 1, None),
    )
}

/// The room for the GRH holds the packet's IP header, of the version and with the addresses of its GIDs.
fn network_header(t: &Test<'_>) -> Outcome {
    // An IPv4 header takes the last 20 bytes. Both kinds end with the two addresses.
    for (ipv4, start, version, address_len) in [(false, 0, 6, 16), (true, 20, 4, 4)] {
        let pair = Pair::tuned(
            t,
            UD,
            Tuning {
                ipv4,
                ..Tuning::DEFAULT
            },
        )?;
        t.expect_eq("whether there is a GRH", pair.carry(1, 100)?.has_grh, true)?;
        let header = pair.b.read(0..GRH)?;
        let gid = pair.request(1)?.to.address.route.ok_or(EINVAL)?.dgid;
        t.expect_eq("IP version", header[start] >> 4, version)?;
        header[GRH - 2 * address_len..]
            .chunks(address_len)
            .try_for_each(|address| {
                t.expect_bytes("an address", address, &gid.0[16 - address_len..])
            })?;
    }
    Ok(())
}
