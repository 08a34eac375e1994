// SPDX-License-Identifier: GPL-2.0-only

//! What rdma_cm does only on InfiniBand: its own addresses, and paths and groups from the SA.

use super::support::*;
use crate::clients::Fault;
use crate::clients::link;
use crate::clients::local_service::LocalService;
use crate::clients::ucma::{Channel, Id, written};
use ib_wire::Layout;
use ib_wire::control::Packets;
use ib_wire::mad::class;
use ib_wire::sa::{PathRecord, attribute::PATH};
use rdmatest_ops::netlink::Body;
use rdmatest_ops::uapi::net::{AF_IB, sockaddr_ib};
use rdmatest_ops::uapi::rdma_netlink::*;
use rdmatest_ops::{Be16, Be64};

tests! {
    "rdmacm.fabric" { devices: ["sim"], manual_modules: ["ib_ipoib"] }
    path {}
    own_path {}
    native_addresses {}
    groups {}
    silent_administrator { idle: 30 }
    path_from_service {}
    service_without_path {}
    gid_from_service {}
}

const PATH_QUERIES: Packets = Packets::mads(class::SUBNET_ADMINISTRATION).attribute(PATH);
const PATH_FLAGS: u32 = IB_PATH_GMP | IB_PATH_PRIMARY | IB_PATH_BIDIRECTIONAL;

fn attribute(name: &str) -> Result<String> {
    files::read(format!("/sys/class/infiniband/ibdevsim0/ports/1/{name}"))
}

fn own_gid() -> Result<[u8; 16]> {
    Ok(attribute("gids/0")?.parse::<std::net::Ipv6Addr>()?.octets())
}

/// The only path of a resolved route.
fn path_of(id: Id<'_>) -> Result<ib_path_rec_data> {
    let room = Data::room::<rdma_ucm_query_path_resp>().chain(Data::room::<ib_path_rec_data>());
    let out = room.len();
    let query = written(
        RDMA_USER_CM_CMD_QUERY,
        Data::of(id.query(RDMA_USER_CM_QUERY_PATH)),
        room,
        out,
    );
    let got = id.channel.write(query)?.data.remove(1);
    expect_eq(
        "number of paths",
        got.parse::<rdma_ucm_query_path_resp>().num_paths,
        1,
    )?;
    Ok(Record::parse(&got.bytes[rdma_ucm_query_path_resp::LEN..]))
}

/// A resolved route has the SA's path, in the new query and in the old one.
fn path(device: &SoftDevice) -> Result<()> {
    let (channel, gid) = (device.channel()?, own_gid()?);
    let id = channel.id(RDMA_PS_TCP)?.reach(IPV4)?;
    let ib_path_rec_data {
        flags, path_rec, ..
    } = path_of(id)?;
    let got = PathRecord::decode(&path_rec);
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
    let old = id.query_route()?.ib_route[0];
    expect_eq(
        "path of QUERY_ROUTE",
        (old.dgid, old.sgid, old.dlid.0),
        (gid, gid, got.dlid),
    )?;
    let ends = channel.call(id.query(RDMA_USER_CM_QUERY_GID))?;
    expect_bytes(
        "the destination",
        &ends.dst_addr[..32],
        &native_address(gid, RDMA_PS_TCP, IPV4.port())[..32],
    )
}

/// A process that knows the path can give it, and the SA is then not asked.
fn own_path(device: &SoftDevice) -> Result<()> {
    let (near, far) = (device.channel()?, device.channel()?);
    let path = path_of(near.id(RDMA_PS_TCP)?.reach(IPV4)?)?;
    let (listener, client) = (far.id(RDMA_PS_TCP)?.serve(IPV4)?, near.id(RDMA_PS_TCP)?);
    let give = |path| client.set_at(RDMA_OPTION_IB, RDMA_OPTION_IB_PATH, path);
    expect_errno("a path before an address", give(path), Errno::EINVAL)?;
    client.resolve_address(IPV4)?;
    client.expect(RDMA_CM_EVENT_ADDR_RESOLVED)?;
    expect_errno(
        "a path of another kind",
        give(ib_path_rec_data {
            flags: IB_PATH_GMP,
            ..path
        }),
        Errno::EINVAL,
    )?;
    let silence = Fault::set(PATH_QUERIES.drop())?;
    expect_ok("a path", give(path))?;
    client.expect(RDMA_CM_EVENT_ROUTE_RESOLVED)?;
    client.connect(rdma_ucm_conn_param::new(1, &[]))?;
    listener.expect_request()?;
    silence.expect_hits("queries", 0)
}

/// `struct sockaddr_ib`.
fn native_address(gid: [u8; 16], space: u16, port: u16) -> Vec<u8> {
    let address = sockaddr_ib {
        sib_family: AF_IB,
        sib_pkey: Be16(0xffff),
        sib_addr: gid,
        sib_sid: Be64(u64::from(space) << 16 | u64::from(port)),
        sib_sid_mask: Be64(u64::MAX),
        ..Record::ZERO
    };
    address.bytes()
}

/// Ids connect by a GID and a service, with no IP header to shorten their private data.
fn native_addresses(device: &SoftDevice) -> Result<()> {
    let (near, far) = (device.channel()?, device.channel()?);
    let address = native_address(own_gid()?, RDMA_PS_TCP, 7000);
    let (listener, client) = (far.id(RDMA_PS_TCP)?, near.id(RDMA_PS_TCP)?);
    listener.bind_to(&address)?;
    listener.listen(1)?;
    client.resolve_to(&address)?;
    client.expect(RDMA_CM_EVENT_ADDR_RESOLVED)?;
    client.resolve_route()?;
    client.expect(RDMA_CM_EVENT_ROUTE_RESOLVED)?;
    // Both ends take the first byte for the version of rdma_cm's header.
    let data = [&[0][..], &[7; 91]].concat();
    client.connect(rdma_ucm_conn_param::new(1, &data))?;
    let (server, request) = listener.expect_request()?;
    expect_data(&request, &data, 92)?;
    expect_bytes(
        "the server's address",
        &server.addresses()?.src_addr[..32],
        &address[..32],
    )?;
    server.accept(rdma_ucm_conn_param::new(2, &[]))?;
    client.expect(RDMA_CM_EVENT_CONNECT_RESPONSE)?;
    expect_errno(
        "BIND to a foreign GID",
        far.id(RDMA_PS_TCP)?
            .bind_to(&native_address([0xfe; 16], RDMA_PS_TCP, 1)),
        Errno::ENODEV,
    )
}

/// A join goes through the SA, and gives the group's LID and its GID with rdma_cm's signature.
fn groups(device: &SoftDevice) -> Result<()> {
    let channel = device.channel()?;
    for (own, group, signature) in [(IPV4, "239.1.2.3", 0x40), (IPV6, "ff0e::1:203", 0x60)] {
        let id = channel.id(RDMA_PS_UDP)?;
        id.bind(own)?;
        id.join(SocketAddr::new(group.parse()?, 0))?;
        let got = channel
            .expect(RDMA_CM_EVENT_MULTICAST_JOIN, 0, id.uid.wrapping_add(1))?
            .ud()
            .ah_attr;
        expect_bytes(
            "the ends of the group's GID",
            &[&got.grh.dgid[2..6], &got.grh.dgid[13..]].concat(),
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
    let [patient, impatient] = [channel.id(RDMA_PS_TCP)?, channel.id(RDMA_PS_TCP)?];
    for id in [patient, impatient] {
        id.resolve_address(IPV4)?;
        id.expect(RDMA_CM_EVENT_ADDR_RESOLVED)?;
    }
    let silence = Fault::set(PATH_QUERIES.drop())?;
    for id in [patient, impatient] {
        id.resolve_route()?;
    }
    impatient.destroy()?;
    channel.has_event_within(std::time::Duration::from_secs(30))?;
    patient.expect_with(RDMA_CM_EVENT_ROUTE_ERROR, -libc::ETIMEDOUT)?;
    silence.clear_after(2)?;
    patient.resolve_route()?;
    patient.expect(RDMA_CM_EVENT_ROUTE_RESOLVED)?;
    Ok(())
}

/// An id that has asked for its route.
fn asking(channel: &Channel) -> Result<Id<'_>> {
    let id = channel.id(RDMA_PS_TCP)?;
    id.resolve_address(IPV4)?;
    id.expect(RDMA_CM_EVENT_ADDR_RESOLVED)?;
    id.resolve_route()?;
    Ok(id)
}

/// A local service such as ibacm is asked for a path first, and its answer spares the SA.
fn path_from_service(device: &SoftDevice) -> Result<()> {
    let channel = device.channel()?;
    let mut path = path_of(channel.id(RDMA_PS_TCP)?.reach(IPV4)?)?;
    // The service level, by which the two paths differ.
    path.path_rec[53] ^= 5;
    let (service, silence) = (LocalService::open()?, Fault::set(PATH_QUERIES.drop())?);
    let id = asking(&channel)?;
    let request = service.next_request()?;
    expect_eq("operation", request.operation(), RDMA_NL_LS_OP_RESOLVE)?;
    expect_bytes(
        "the destination",
        request.attribute(LS_NLA_TYPE_DGID),
        &own_gid()?,
    )?;
    service.answer(
        &request,
        0,
        Body::default().bytes(LS_NLA_TYPE_PATH_RECORD, &path.bytes()),
    )?;
    id.expect(RDMA_CM_EVENT_ROUTE_RESOLVED)?;
    expect_bytes("the path", &path_of(id)?.path_rec, &path.path_rec)?;
    silence.expect_hits("queries", 0)
}

/// The SA is asked if the service refuses or says nothing. An answer may come too late, or for an id that is gone.
fn service_without_path(device: &SoftDevice) -> Result<()> {
    let (channel, service) = (device.channel()?, LocalService::open()?);
    let refuse = |request| service.answer(&request, RDMA_NL_LS_F_ERR, Body::default());
    let refused = asking(&channel)?;
    refuse(service.next_request()?)?;
    refused.expect(RDMA_CM_EVENT_ROUTE_RESOLVED)?;

    let ignored = asking(&channel)?;
    let late = service.next_request()?;
    // The kernel's default, and the least that it takes.
    service.set_timeout(100)?;
    ignored.expect(RDMA_CM_EVENT_ROUTE_RESOLVED)?;
    refuse(late)?;

    let destroyed = asking(&channel)?;
    let unwanted = service.next_request()?;
    destroyed.destroy()?;
    refuse(unwanted)?;
    expect_that("no further message", !service.has_message()?, "one")?;
    channel.expect_no_more()
}

/// The GID of an address behind a router comes from the local service.
fn gid_from_service(device: &SoftDevice) -> Result<()> {
    let (far, gid) = (std::net::Ipv4Addr::new(203, 0, 113, 9), [0xfd; 16]);
    let [a, b, c, _] = ib_wire::subject::IPV4;
    link::add_route(far.into(), [a, b, c, 254].into())?;
    let (channel, service) = (device.channel()?, LocalService::open()?);
    let id = channel.id(RDMA_PS_TCP)?;
    id.resolve_address((far, IPV4.port()).into())?;
    let request = service.next_request()?;
    expect_eq("operation", request.operation(), RDMA_NL_LS_OP_IP_RESOLVE)?;
    expect_bytes(
        "the address",
        request.attribute(LS_NLA_TYPE_IPV4),
        &far.octets(),
    )?;
    service.answer(&request, 0, Body::default().bytes(LS_NLA_TYPE_DGID, &gid))?;
    id.expect(RDMA_CM_EVENT_ADDR_RESOLVED)?;
    let ends = channel.call(id.query(RDMA_USER_CM_QUERY_GID))?;
    expect_bytes(
        "the GID",
        &sockaddr_ib::parse(&ends.dst_addr).sib_addr,
        &gid,
    )
}
