// SPDX-License-Identifier: GPL-2.0-only

//! Connections, datagram services and multicast by the InfiniBand CM, on RoCE and on the simulated fabric.

use super::support::*;
use crate::clients::ucma::Id;

tests! {
    "rdmacm.ib" { devices: ["rxe", "sim"], manual_modules: ["ib_ipoib"] }
    connection {}
    qp_attributes { devices: ["rxe"] }
    rejection {}
    too_much_data {}
    backlog { devices: ["rxe"] }
    abandoned {}
    after_interface_down { devices: ["rxe"], idle: 90 }
    unreachable { devices: ["rxe"], idle: 90 }
    datagram_service {}
    multicast { devices: ["rxe"] }
    old_join { devices: ["rxe"] }
    ipv6_group { devices: ["rxe"] }
}

const NO_LISTENER: i32 = 8;
const BY_CONSUMER: i32 = 28;
const UDP_QKEY: u32 = 0x0123_4567;

/// Each side's numbers differ from all others, so that a mix-up shows.
fn asked() -> rdma_ucm_conn_param {
    rdma_ucm_conn_param {
        responder_resources: 2,
        initiator_depth: 8,
        retry_count: 5,
        rnr_retry_count: 6,
        flow_control: 1,
        ..rdma_ucm_conn_param::new(0x11_1111, &[1; 56])
    }
}

fn granted() -> rdma_ucm_conn_param {
    rdma_ucm_conn_param {
        responder_resources: 4,
        initiator_depth: 1,
        rnr_retry_count: 3,
        srq: 1,
        ..rdma_ucm_conn_param::new(0x22_2222, &[2; 196])
    }
}

/// Connects `client` to `listener`. Returns the server's id, the request and the response.
fn establish<'a>(
    client: Id<'_>,
    listener: Id<'a>,
) -> Result<(Id<'a>, rdma_ucm_event_resp, rdma_ucm_event_resp)> {
    client.connect(asked()).context("CONNECT")?;
    let (server, request) = listener.expect_request()?;
    server.accept(granted()).context("ACCEPT")?;
    let response = client.expect(RDMA_CM_EVENT_CONNECT_RESPONSE)?;
    client
        .accept(rdma_ucm_conn_param::ZERO)
        .context("ACCEPT of the response")?;
    server.expect(RDMA_CM_EVENT_ESTABLISHED)?;
    Ok((server, request, response))
}

/// Each side learns the other's parameters and address, and both hear of the disconnection.
fn connection(device: &SoftDevice) -> Result<()> {
    for address in [IPV4, IPV6] {
        let (near, far) = (device.channel()?, device.channel()?);
        let client = near.id(RDMA_PS_TCP)?.reach(address)?;
        let (server, request, response) = establish(client, far.id(RDMA_PS_TCP)?.serve(address)?)?;
        let seen = |own: rdma_ucm_conn_param| rdma_ucm_conn_param {
            responder_resources: own.initiator_depth,
            initiator_depth: own.responder_resources,
            valid: 0,
            ..own
        };
        expect_eq("request", request.conn(), seen(asked()))?;
        expect_eq("response", response.conn(), seen(granted()))?;
        let (ours, theirs) = (client.addresses()?, server.addresses()?);
        expect_eq(
            "server's addresses",
            (theirs.src_addr, theirs.dst_addr),
            (ours.dst_addr, ours.src_addr),
        )?;
        client.disconnect()?;
        server.expect(RDMA_CM_EVENT_DISCONNECTED)?;
        server.disconnect()?;
        client.expect(RDMA_CM_EVENT_DISCONNECTED)?;
    }
    Ok(())
}

/// The attributes for the two QPs fit each other, and follow the client's options.
fn qp_attributes(device: &SoftDevice) -> Result<()> {
    let (near, far) = (device.channel()?, device.channel()?);
    let client = near.id(RDMA_PS_TCP)?;
    client.set(RDMA_OPTION_ID_TOS, 0x60_u8)?;
    client.set(RDMA_OPTION_ID_ACK_TIMEOUT, 13_u8)?;
    let (server, ..) = establish(client.reach(IPV4)?, far.id(RDMA_PS_TCP)?.serve(IPV4)?)?;
    for (own, other, given, taken) in [
        (client, server, asked(), granted()),
        (server, client, granted(), asked()),
    ] {
        let (rtr, rts) = (own.init_qp_attr(IB_QPS_RTR)?, own.init_qp_attr(IB_QPS_RTS)?);
        expect_eq(
            "peer's QP, MTU and traffic class",
            (rtr.dest_qp_num, rtr.path_mtu, rtr.ah_attr.grh.traffic_class),
            (taken.qp_num, 3, 0x60),
        )?;
        expect_eq(
            "first PSN",
            rts.sq_psn,
            other.init_qp_attr(IB_QPS_RTR)?.rq_psn,
        )?;
        expect_eq(
            "retries",
            (rts.retry_cnt, rts.rnr_retry),
            (asked().retry_count, taken.rnr_retry_count),
        )?;
        expect_that(
            "no more reads than both allow",
            rts.max_rd_atomic <= given.initiator_depth.min(taken.responder_resources),
            rts.max_rd_atomic,
        )?;
    }
    expect_eq("timeout", client.init_qp_attr(IB_QPS_RTS)?.timeout, 13)
}

/// A client is told whether nobody listens or the server said no, and gets the server's words.
fn rejection(device: &SoftDevice) -> Result<()> {
    let (near, far) = (device.channel()?, device.channel()?);
    let client = near.id(RDMA_PS_TCP)?.reach(IPV4)?;
    client.connect(asked())?;
    client.expect_with(RDMA_CM_EVENT_REJECTED, NO_LISTENER)?;

    let (listener, client) = (
        far.id(RDMA_PS_TCP)?.serve(IPV4)?,
        near.id(RDMA_PS_TCP)?.reach(IPV4)?,
    );
    client.connect(asked())?;
    listener.expect_request()?.0.reject(b"not today")?;
    expect_data(
        &client.expect_with(RDMA_CM_EVENT_REJECTED, BY_CONSUMER)?,
        b"not today",
        148,
    )
}

/// Private data that does not fit its message is refused, and the id can try again.
fn too_much_data(device: &SoftDevice) -> Result<()> {
    let (near, far) = (device.channel()?, device.channel()?);
    let (listener, client) = (
        far.id(RDMA_PS_TCP)?.serve(IPV4)?,
        near.id(RDMA_PS_TCP)?.reach(IPV4)?,
    );
    for len in [57, 220, 255] {
        expect_errno(
            &format!("CONNECT with {len} bytes"),
            client.connect(rdma_ucm_conn_param::new(1, &vec![1; len])),
            Errno::EINVAL,
        )?;
    }
    client.connect(asked())?;
    let (server, _) = listener.expect_request()?;
    expect_errno(
        "REJECT with 149 bytes",
        server.reject(&[1; 149]),
        Errno::EINVAL,
    )?;
    expect_errno(
        "ACCEPT with 197 bytes",
        server.accept(rdma_ucm_conn_param::new(2, &[1; 197])),
        Errno::EINVAL,
    )?;
    client.expect_with(RDMA_CM_EVENT_REJECTED, BY_CONSUMER)?;
    Ok(())
}

/// A listener holds no more unread requests than its backlog, and reading one makes room.
fn backlog(device: &SoftDevice) -> Result<()> {
    let (near, far) = (device.channel()?, device.channel()?);
    let listener = far.id(RDMA_PS_TCP)?;
    listener.bind(([0; 4], IPV4.port()).into())?;
    listener.listen(1)?;
    let connect = |qpn| -> Result<()> {
        near.id(RDMA_PS_TCP)?
            .reach(IPV4)?
            .connect(rdma_ucm_conn_param::new(qpn, &[]))?;
        wait::until_idle()
    };
    connect(1).and_then(|()| connect(2))?;
    expect_eq(
        "first client's QP",
        listener.expect_request()?.1.conn().qp_num,
        1,
    )?;
    far.expect_no_more()?;
    connect(3)?;
    expect_eq(
        "third client's QP",
        listener.expect_request()?.1.conn().qp_num,
        3,
    )
}

/// Closing a file rejects the requests that it has not read, and ends its connections.
fn abandoned(device: &SoftDevice) -> Result<()> {
    let (near, other, far) = (device.channel()?, device.channel()?, device.channel()?);
    let listener = far.id(RDMA_PS_TCP)?.serve(IPV4)?;
    let (connected, waiting) = (
        near.id(RDMA_PS_TCP)?.reach(IPV4)?,
        other.id(RDMA_PS_TCP)?.reach(IPV4)?,
    );
    establish(connected, listener)?;
    waiting.connect(rdma_ucm_conn_param::new(3, &[]))?;
    far.has_event_within(wait::timeout())?;
    wait::until_idle()?;
    drop(far);
    waiting.expect_with(RDMA_CM_EVENT_REJECTED, BY_CONSUMER)?;
    connected.expect(RDMA_CM_EVENT_DISCONNECTED)?;
    Ok(())
}

/// A request that nobody answers is given up, but not at once.
fn unreachable(device: &SoftDevice) -> Result<()> {
    let channel = device.channel()?;
    let silent = SocketAddr::new(
        std::net::Ipv6Addr::new(0xfd00, 0, 0, 0, 0, 0, 0, 9).into(),
        1,
    );
    crate::clients::link::pin_neighbour(crate::fixtures::rxe::CARRIER, silent.ip(), &[2; 6])?;
    let client = channel.id(RDMA_PS_TCP)?.reach(silent)?;
    client.connect(asked())?;
    wait::expect_timer("end of the attempt", 1000..=75_000, |time| {
        channel.has_event_within(time)
    })?;
    client.expect_with(RDMA_CM_EVENT_UNREACHABLE, -libc::ETIMEDOUT)?;
    Ok(())
}

/// A client of a datagram service learns the server's QP, Q_Key and address, or that it was refused.
fn datagram_service(device: &SoftDevice) -> Result<()> {
    const REFUSED: i32 = 2;
    let (near, far) = (device.channel()?, device.channel()?);
    let listener = far.id(RDMA_PS_UDP)?.serve(IPV6)?;
    let [first, second] = [
        near.id(RDMA_PS_UDP)?.reach(IPV6)?,
        near.id(RDMA_PS_UDP)?.reach(IPV6)?,
    ];
    first.connect(rdma_ucm_conn_param::new(1, b"ask"))?;
    let (server, request) = listener.expect_request()?;
    expect_bytes(
        "the request's data",
        &request.ud().private_data[..4],
        b"ask\0",
    )?;
    server.accept(rdma_ucm_conn_param::new(0x22_2222, b"answer"))?;
    let got = first.expect(RDMA_CM_EVENT_ESTABLISHED)?.ud();
    expect_eq("destination", (got.qp_num, got.qkey), (0x22_2222, UDP_QKEY))?;
    let address = got.ah_attr;
    let is_own = if device.driver == Driver::Rxe {
        address.grh.dgid == crate::fixtures::rxe::GID.0
    } else {
        address.dlid != 0
    };
    expect_that("the server's address", is_own, address)?;
    expect_bytes("the answer's data", &got.private_data[..7], b"answer\0")?;

    second.connect(rdma_ucm_conn_param::new(1, &[]))?;
    listener.expect_request()?.0.reject(&[])?;
    second.expect_with(RDMA_CM_EVENT_UNREACHABLE, REFUSED)?;
    Ok(())
}

/// A join gives the group's address, and makes the interface a member until the group is left.
fn multicast(device: &SoftDevice) -> Result<()> {
    let group = std::net::Ipv4Addr::new(239, 1, 2, 3);
    let is_member = || {
        Ok(files::read("/proc/net/igmp")?
            .contains(&format!("{:08X}", u32::from_ne_bytes(group.octets()))))
    };
    let channel = device.channel()?;
    let id = channel.id(RDMA_PS_UDP)?;
    id.bind(IPV4)?;
    let number = expect_ok("JOIN_MCAST", id.join((group, 0).into()))?;
    let event = channel.expect(RDMA_CM_EVENT_MULTICAST_JOIN, 0, id.uid.wrapping_add(1))?;
    let got = event.ud();
    expect_eq(
        "group",
        (event.id, got.qp_num, got.qkey, got.ah_attr.grh.dgid),
        (number, 0xff_ffff, UDP_QKEY, group.to_ipv6_mapped().octets()),
    )?;
    wait::until_eq("membership", is_member, true)?;
    let request = rdma_ucm_destroy_id {
        id: number,
        ..Record::ZERO
    };
    let leave =
        || channel.call_as::<rdma_ucm_destroy_id_resp>(RDMA_USER_CM_CMD_LEAVE_MCAST, request);
    expect_eq("count of events", leave()?.events_reported, 1)?;
    expect_errno("a second LEAVE_MCAST", leave(), Errno::ENOENT)?;
    wait::until_eq("membership after leaving", is_member, false)
}

/// The join of old libraries still works, and a group whose event is unread goes with its id.
fn old_join(device: &SoftDevice) -> Result<()> {
    let channel = device.channel()?;
    let id = channel.id(RDMA_PS_UDP)?;
    id.bind(IPV4)?;
    let join = |group: &[u8]| {
        channel.call(rdma_ucm_join_ip_mcast {
            uid: 7,
            addr: padded(group),
            id: id.id,
            ..Record::ZERO
        })
    };
    expect_errno("JOIN_IP_MCAST with no family", join(&[]), Errno::EINVAL)?;
    expect_ok(
        "JOIN_IP_MCAST",
        join(&socket_address("239.1.2.3:0".parse()?)),
    )?;
    expect_that(
        "an event",
        channel.has_event_within(wait::timeout())?,
        "none",
    )?;
    expect_eq("count of events", id.destroy()?, 0)?;
    channel.expect_no_more()
}

/// An IPv6 group on RoCEv2 is joined, or refused with an errno that a process knows.
fn ipv6_group(device: &SoftDevice) -> Result<()> {
    let channel = device.channel()?;
    let id = channel.id(RDMA_PS_UDP)?;
    id.bind(IPV6)?;
    let joined = id.join("[ff0e::1]:0".parse()?).map(drop);
    expect_that(
        "a join or EOPNOTSUPP",
        [Ok(()), Err(Errno::EOPNOTSUPP)].contains(&joined),
        joined,
    )
}

/// A request reaches its listener after the interface has been down.
fn after_interface_down(device: &SoftDevice) -> Result<()> {
    for up in [false, true] {
        crate::clients::link::set_up(device.interface, up)?;
        wait::until_idle()?;
    }
    let address = SoftDevice::with_fresh_port(IPV4);
    let (near, far) = (device.channel()?, device.channel()?);
    let (listener, client) = (
        far.id(RDMA_PS_TCP)?.serve(address)?,
        near.id(RDMA_PS_TCP)?.reach(address)?,
    );
    client.connect(asked()).context("CONNECT")?;
    let (_server, request) = listener.expect_request()?;
    expect_data(&request, &[1; 56], 56)
}
