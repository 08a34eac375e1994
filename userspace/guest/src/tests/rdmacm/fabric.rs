// SPDX-License-Identifier: GPL-2.0-only

//! What rdma_cm does only on InfiniBand: its own addresses, and paths and groups from the SA.

use super::support::*;
use crate::devices::Fault;
use crate::ucma::Id;
use ib_wire::Layout;
use ib_wire::control::Packets;
use ib_wire::mad::class;
use ib_wire::sa::{PathRecord, attribute::PATH};

tests! {
    "rdmacm.fabric" { devices: ["sim"], manual_modules: ["ib_ipoib"] }
    path {}
    own_path {}
    native_addresses {}
    groups {}
    silent_administrator { idle: 30 }
}

const PATH_QUERIES: Packets = Packets::mads(class::SUBNET_ADMINISTRATION).attribute(PATH);
const QUERY_PATH: u32 = 1;
const QUERY_GID: u32 = 2;
/// For management datagrams, primary, and both ways.
const PATH_FLAGS: u32 = 0x2b;

fn attribute(name: &str) -> Result<String> {
    sys::read_text(format!("/sys/class/infiniband/ibdevsim0/ports/1/{name}"))
}

fn own_gid() -> Result<[u8; 16]> {
    Ok(attribute("gids/0")?.parse::<std::net::Ipv6Addr>()?.octets())
}

/// `struct ib_path_rec_data`.
fn path_of(id: Id<'_>) -> Result<(u32, u32, [u8; 64])> {
    let (count, _, path): (u32, u32, _) = id.ask(command::QUERY, QUERY_PATH)?;
    expect_eq("number of paths", count, 1).map(|()| path)
}

/// A resolved route has the SA's path, in the new query and in the old one.
fn path(device: &SoftDevice) -> Result<()> {
    let (channel, gid) = (device.channel()?, own_gid()?);
    let id = channel.id(TCP)?.reach(IPV4)?;
    let (flags, _, bytes) = path_of(id)?;
    let got = PathRecord::decode(&bytes);
    expect_eq(
        "path",
        (
            flags,
            got.sgid.0,
            got.dgid.0,
            format!("{:#x}", got.dlid),
            got.pkey,
        ),
        (PATH_FLAGS, gid, gid, attribute("lid")?, 0xffff),
    )?;
    type Ends = ([u8; 16], [u8; 16], [u8; 2]);
    let (_guid, old, _): (u64, Ends, [u8; 158]) = id.ask(command::QUERY_ROUTE, 0)?;
    expect_eq(
        "path of QUERY_ROUTE",
        old,
        (gid, gid, got.dlid.to_be_bytes()),
    )?;
    let ends: Addresses = id.ask(command::QUERY, QUERY_GID)?;
    expect_bytes(
        "the destination",
        &ends.destination[..32],
        &native_address(gid, TCP, IPV4.port())[..32],
    )
}

/// A process that knows the path can give it, and the SA is then not asked.
fn own_path(device: &SoftDevice) -> Result<()> {
    let (near, far) = (device.channel()?, device.channel()?);
    let path = path_of(near.id(TCP)?.reach(IPV4)?)?;
    let (listener, client) = (far.id(TCP)?.serve(IPV4)?, near.id(TCP)?);
    let give = |path| client.set_at(1, 1, path);
    expect_errno("a path before an address", give(path), Errno::EINVAL)?;
    client.resolve_address(IPV4)?;
    client.expect(event::ADDR_RESOLVED)?;
    expect_errno(
        "a path of another kind",
        give((1, 0, path.2)),
        Errno::EINVAL,
    )?;
    let silence = Fault::set(PATH_QUERIES.drop())?;
    expect_ok("a path", give(path))?;
    client.expect(event::ROUTE_RESOLVED)?;
    client.connect(Parameters::new(1, &[]))?;
    listener.expect_request()?;
    silence.expect_hits("queries", 0)
}

/// `struct sockaddr_ib`.
fn native_address(gid: [u8; 16], space: u16, port: u16) -> Vec<u8> {
    const AF_IB: u16 = 27;
    let service = u64::from(space) << 16 | u64::from(port);
    (
        (AF_IB, 0xffff_u16, 0_u32),
        gid,
        service.to_be_bytes(),
        u64::MAX,
        0_u64,
    )
        .bytes()
}

/// Ids connect by a GID and a service, with no IP header to shorten their private data.
fn native_addresses(device: &SoftDevice) -> Result<()> {
    let (near, far) = (device.channel()?, device.channel()?);
    let address = native_address(own_gid()?, TCP, 7000);
    let (listener, client) = (far.id(TCP)?, near.id(TCP)?);
    listener.bind_to(&address)?;
    listener.listen(1)?;
    client.resolve_to(&address)?;
    client.expect(event::ADDR_RESOLVED)?;
    client.resolve_route()?;
    client.expect(event::ROUTE_RESOLVED)?;
    // Both ends take the first byte for the version of rdma_cm's header.
    let data = [&[0][..], &[7; 91]].concat();
    client.connect(Parameters::new(1, &data))?;
    let (server, request) = listener.expect_request()?;
    expect_data(&request, &data, 92)?;
    expect_bytes(
        "the server's address",
        &server.addresses()?.source[..32],
        &address[..32],
    )?;
    server.accept(Parameters::new(2, &[]))?;
    client.expect(event::CONNECT_RESPONSE)?;
    expect_errno(
        "BIND to a foreign GID",
        far.id(TCP)?.bind_to(&native_address([0xfe; 16], TCP, 1)),
        Errno::ENODEV,
    )
}

/// A join goes through the SA, and gives the group's LID and its GID with rdma_cm's signature.
fn groups(device: &SoftDevice) -> Result<()> {
    let channel = device.channel()?;
    for (own, group, signature) in [(IPV4, "239.1.2.3", 0x40), (IPV6, "ff0e::1:203", 0x60)] {
        let id = channel.id(UDP)?;
        id.bind(own)?;
        id.join(SocketAddr::new(group.parse()?, 0))?;
        let got = channel
            .expect(event::MULTICAST_JOIN, 0, id.cookie.wrapping_add(1))?
            .destination()
            .address;
        expect_bytes(
            "the ends of the group's GID",
            &[&got.dgid[2..6], &got.dgid[13..]].concat(),
            &[signature, 0x01, 0xff, 0xff, 1, 2, 3],
        )?;
        expect_that("a multicast LID", got.dlid >= 0xc000, got.dlid)?;
        id.destroy()?;
    }
    Ok(())
}

/// With no answer from the SA a route fails, and can be resolved later. An id may be destroyed while it waits.
fn silent_administrator(device: &SoftDevice) -> Result<()> {
    let channel = device.channel()?;
    let [patient, impatient] = [channel.id(TCP)?, channel.id(TCP)?];
    for id in [patient, impatient] {
        id.resolve_address(IPV4)?;
        id.expect(event::ADDR_RESOLVED)?;
    }
    let silence = Fault::set(PATH_QUERIES.drop())?;
    [patient, impatient]
        .into_iter()
        .try_for_each(|id| id.resolve_route())?;
    impatient.destroy()?;
    channel.has_event_within(std::time::Duration::from_secs(30))?;
    patient.expect_with(event::ROUTE_ERROR, -libc::ETIMEDOUT)?;
    silence.clear_after(2)?;
    patient.resolve_route()?;
    patient.expect(event::ROUTE_RESOLVED).map(drop)
}
