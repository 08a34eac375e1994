// SPDX-License-Identifier: GPL-2.0-only

//! MPA replies whose private data is not as it should be. The event has no more than the peer sent.

use super::support::*;
use crate::fixtures::tcp_wire::usual;
use crate::peers::iwarp::Startup;

tests! {
    "iwarp.private_data" { devices: ["siw"], sides: ["native"] }
    short_reply {}
    short_rejection {}
    cut_off {}
    too_long {}
}

/// Answers siw's request with `bytes`, hangs up, and checks the event that ends the attempt.
fn expect_refusal(wire: &TcpWire, bytes: &[u8], kind: u32, errno: i32) -> Result<()> {
    let Link { id, peer, .. } = wire.dial(&[])?;
    peer.expect_startup(usual(Startup::request()))?;
    peer.write_apart([bytes])?;
    drop(peer);
    let len = id.expect_with(kind, -errno)?.conn().private_data_len;
    expect_that(
        "no more private data than the peer sent",
        usize::from(len) <= bytes.len() - Startup::HEADER_LEN,
        len,
    )
}

/// An enhanced reply with three of the four bytes that its IRD and ORD take.
fn short(flags: u8) -> Vec<u8> {
    // This ORD is too high whatever its missing byte is taken to be.
    let mut reply = Startup::reply().reads(2, 0x3f00).with(flags);
    reply.data.pop();
    reply.encode()
}

/// A reply that is too short for its IRD and ORD is refused.
fn short_reply(wire: &TcpWire) -> Result<()> {
    expect_refusal(wire, &short(0), RDMA_CM_EVENT_CONNECT_ERROR, libc::EINVAL)
}

/// A rejection that is too short for its IRD and ORD is still a rejection.
fn short_rejection(wire: &TcpWire) -> Result<()> {
    let reply = short(Startup::REJECT);
    expect_refusal(wire, &reply, RDMA_CM_EVENT_REJECTED, libc::ECONNRESET)
}

/// A peer may hang up in the middle of the private data that it has announced.
fn cut_off(wire: &TcpWire) -> Result<()> {
    let reply = usual(Startup::reply()).data(&random(200)).encode();
    let start = &reply[..Startup::HEADER_LEN + 8];
    expect_refusal(wire, start, RDMA_CM_EVENT_REJECTED, libc::ECONNRESET)
}

/// A reply that announces more than MPA's 512 bytes is refused by its header.
fn too_long(wire: &TcpWire) -> Result<()> {
    let reply = usual(Startup::reply()).data(&random(509)).encode();
    let header = &reply[..Startup::HEADER_LEN];
    expect_refusal(wire, header, RDMA_CM_EVENT_CONNECT_ERROR, libc::EINVAL)
}
