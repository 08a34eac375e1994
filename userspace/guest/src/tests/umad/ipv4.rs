// SPDX-License-Identifier: GPL-2.0-only

//! MADs over RoCEv2 and IPv4, where a receive buffer holds an IPv4 header in place of the GRH.

use super::rmpp::{KERNEL_RMPP, KERNEL_RMPP_CLIENT, SEGMENT, expect_message, message};
use super::support::{OUI, expect_request, random_request, request, vendor_send};
use crate::clients::link;
use crate::clients::umad::Route;
use crate::fixtures::rxe;
use crate::harness::fixture::Fixture;
use crate::tests::prelude::*;
use ib_wire::Gid;
use ib_wire::mad::VendorHeader;
use rdmatest_protocol::Job;
use rustix::event::PollFlags;
use std::net::Ipv4Addr;
use std::time::Duration;

tests! {
    "umad.ipv4" { devices: ["rxe"] }
    sender_address {}
    response {}
    rmpp_response {}
}

/// A port with two IPv4 GIDs, so that a mix-up of source and destination shows.
struct TwoGids {
    port: Port,
    /// From the client's GID to the server's.
    to_server: Route,
    /// From the server's GID to the client's.
    to_client: Route,
}

impl Fixture for TwoGids {
    fn set_up(job: &Job) -> Result<Self> {
        let port = Port::set_up(job)?;
        let (client, client_index) = add_gid(Ipv4Addr::new(192, 0, 2, 1))?;
        let (server, server_index) = add_gid(Ipv4Addr::new(192, 0, 2, 2))?;
        let route = |gid_index, gid| Route {
            gid,
            gid_index,
            hop_limit: 64,
            ..Route::default()
        };
        Ok(Self {
            port,
            to_server: route(client_index, server),
            to_client: route(server_index, client),
        })
    }

    fn tear_down(self) -> Result<()> {
        self.port.tear_down()?;
        link::delete(rxe::CARRIER).context("delete the dummy interface")
    }
}

impl TwoGids {
    /// Where the client sends to.
    fn server(&self) -> Address {
        Address {
            route: Some(self.to_server),
            ..self.port.address
        }
    }
}

/// Gives rxe's interface an address, and returns its GID and that GID's index.
fn add_gid(address: Ipv4Addr) -> Result<(Gid, u8)> {
    link::add_address(rxe::CARRIER, address.into(), 24)?;
    let mapped = address.to_ipv6_mapped();
    Ok((Gid(mapped.octets()), rxe::wait_for_gid(mapped)?))
}

/// Checks that `client` has something to read once all MADs have arrived.
fn expect_response(client: &Umad) -> Result<()> {
    wait::until_idle()?;
    let readable = !client.poll(PollFlags::IN, Duration::ZERO)?.is_empty();
    expect_that("a response over IPv4", readable, "none")
}

/// The receiver of a request reads the sender's GID, and the index of the GID that it came to.
fn sender_address(net: &TwoGids) -> Result<()> {
    let umad = net.port.open()?;
    let sent = random_request(method::SEND, 1);
    umad.agent(Registration::SERVER)?
        .send(net.server(), &sent)?;
    let got = umad.receive()?;
    expect_request(&got, sent)?;
    let ends = |route: Route| (route.gid, route.gid_index);
    expect_eq(
        "sender's GID and receiver's GID index",
        got.header.address.route.map(ends),
        Some(ends(net.to_client)),
    )
}

/// A response is matched to its request.
fn response(net: &TwoGids) -> Result<()> {
    let client = net.port.open()?;
    let umad = net.port.open()?;
    let server = umad.agent(Registration::SERVER)?;
    client
        .agent(Registration::CLIENT)?
        .request(net.server(), request(method::GET, 1))?;
    let received = umad.receive()?;
    server.answer(&received)?;
    expect_response(&client)?;
    expect_eq(
        "response",
        client.receive()?.mad(),
        received.mad().response(0),
    )
}

/// A response of several segments arrives whole, so the client's ACKs are matched to it too.
fn rmpp_response(net: &TwoGids) -> Result<()> {
    let client = net.port.open()?;
    let umad = net.port.open()?;
    let server = umad.agent(KERNEL_RMPP)?;
    let query = vendor_send(class::VENDOR_OUI, OUI, 1)
        .with(0, &MadHeader::request(class::VENDOR_OUI, method::GET, 1));
    client
        .agent(KERNEL_RMPP_CLIENT)?
        .request(net.server(), query)?;
    let received = umad.receive()?;

    let mut sent = message(1, 3 * SEGMENT);
    received.mad().response(0).encode(&mut sent);
    // The kernel waits only two seconds for an ACK on any host.
    let header = Header {
        retries: 100,
        ..server.header(received.header.address)
    };
    server.send_with(header, &sent)?;
    expect_response(&client)?;
    let got = client.receive_up_to(sent.len())?;
    expect_message(&got, &sent, VendorHeader::DATA)
}
