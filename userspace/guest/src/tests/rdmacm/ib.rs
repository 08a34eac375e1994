// SPDX-License-Identifier: GPL-2.0-only

//! Connections, datagram services and multicast by the InfiniBand CM, on RoCE and on the simulated fabric.

use super::support::*;
use crate::ucma::Id;

tests! {
    "rdmacm.ib" { devices: ["rxe", "sim"], manual_modules: ["ib_ipoib"] }
    connection {}
    qp_attributes { devices: ["rxe"] }
    rejection {}
    too_much_data {}
    backlog { devices: ["rxe"] }
    abandoned {}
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
fn asked() -> Parameters {
    Parameters {
        reads_in: 2,
        reads_out: 8,
        retries: 5,
        rnr_retries: 6,
        flow_control: 1,
        ..Parameters::new(0x11_1111, &[1; 56])
    }
}

fn granted() -> Parameters {
    Parameters {
        reads_in: 4,
        reads_out: 1,
        rnr_retries: 3,
        srq: 1,
        ..Parameters::new(0x22_2222, &[2; 196])
    }
}

/// Connects `client` to `listener`. Returns the server's id, the request and the response.
fn establish<'a>(client: Id<'_>, listener: Id<'a>) -> Result<(Id<'a>, Event, Event)> {
    client.connect(asked()).context("CONNECT")?;
    let (server, request) = listener.expect_request()?;
    server.accept(granted()).context("ACCEPT")?;
    let response = client.expect(event::CONNECT_RESPONSE)?;
    client
        .accept(Parameters::ZERO)
        .context("ACCEPT of the response")?;
    server.expect(event::ESTABLISHED)?;
    Ok((server, request, response))
}

/// Each side learns the other's parameters and address, and both hear of the disconnection.
fn connection(device: &SoftDevice) -> Result<()> {
    for address in [IPV4, IPV6] {
        let (near, far) = (device.channel()?, device.channel()?);
        let client = near.id(TCP)?.reach(address)?;
        let (server, request, response) = establish(client, far.id(TCP)?.serve(address)?)?;
        let seen = |own: Parameters| Parameters {
            reads_in: own.reads_out,
            reads_out: own.reads_in,
            valid: 0,
            ..own
        };
        expect_eq("request", request.parameters(), seen(asked()))?;
        expect_eq("response", response.parameters(), seen(granted()))?;
        let (ours, theirs) = (client.addresses()?, server.addresses()?);
        expect_eq(
            "server's addresses",
            (theirs.source, theirs.destination),
            (ours.destination, ours.source),
        )?;
        client.disconnect()?;
        server.expect(event::DISCONNECTED)?;
        server.disconnect()?;
        client.expect(event::DISCONNECTED)?;
    }
    Ok(())
}

/// The attributes for the two QPs fit each other, and follow the client's options.
fn qp_attributes(device: &SoftDevice) -> Result<()> {
    let (near, far) = (device.channel()?, device.channel()?);
    let client = near.id(TCP)?;
    client.set(option::TOS, 0x60_u8)?;
    client.set(option::ACK_TIMEOUT, 13_u8)?;
    let (server, ..) = establish(client.reach(IPV4)?, far.id(TCP)?.serve(IPV4)?)?;
    for (own, other, given, taken) in [
        (client, server, asked(), granted()),
        (server, client, granted(), asked()),
    ] {
        let (rtr, rts) = (
            own.qp_attributes(state::RTR)?,
            own.qp_attributes(state::RTS)?,
        );
        expect_eq(
            "peer's QP, MTU and traffic class",
            (rtr.peer_qpn, rtr.mtu, rtr.address.traffic_class),
            (taken.qpn, 3, 0x60),
        )?;
        expect_eq(
            "first PSN",
            rts.send_psn,
            other.qp_attributes(state::RTR)?.receive_psn,
        )?;
        expect_eq(
            "retries",
            (rts.retries, rts.rnr_retries),
            (asked().retries, taken.rnr_retries),
        )?;
        expect_that(
            "no more reads than both allow",
            rts.reads_out <= given.reads_out.min(taken.reads_in),
            rts.reads_out,
        )?;
    }
    expect_eq("timeout", client.qp_attributes(state::RTS)?.timeout, 13)
}

/// A client is told whether nobody listens or the server said no, and gets the server's words.
fn rejection(device: &SoftDevice) -> Result<()> {
    let (near, far) = (device.channel()?, device.channel()?);
    let client = near.id(TCP)?.reach(IPV4)?;
    client.connect(asked())?;
    client.expect_with(event::REJECTED, NO_LISTENER)?;

    let (listener, client) = (far.id(TCP)?.serve(IPV4)?, near.id(TCP)?.reach(IPV4)?);
    client.connect(asked())?;
    listener.expect_request()?.0.reject(b"not today")?;
    expect_data(
        &client.expect_with(event::REJECTED, BY_CONSUMER)?,
        b"not today",
        148,
    )
}

/// Private data that does not fit its message is refused, and the id can try again.
fn too_much_data(device: &SoftDevice) -> Result<()> {
    let (near, far) = (device.channel()?, device.channel()?);
    let (listener, client) = (far.id(TCP)?.serve(IPV4)?, near.id(TCP)?.reach(IPV4)?);
    for len in [57, 220, 255] {
        expect_errno(
            &format!("CONNECT with {len} bytes"),
            client.connect(Parameters::new(1, &vec![1; len])),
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
        server.accept(Parameters::new(2, &[1; 197])),
        Errno::EINVAL,
    )?;
    client.expect_with(event::REJECTED, BY_CONSUMER).map(drop)
}

/// A listener holds no more unread requests than its backlog, and reading one makes room.
fn backlog(device: &SoftDevice) -> Result<()> {
    let (near, far) = (device.channel()?, device.channel()?);
    let listener = far.id(TCP)?;
    listener.bind(([0; 4], IPV4.port()).into())?;
    listener.listen(1)?;
    let connect = |qpn| -> Result<()> {
        near.id(TCP)?
            .reach(IPV4)?
            .connect(Parameters::new(qpn, &[]))?;
        wait::until_idle()
    };
    connect(1).and_then(|()| connect(2))?;
    expect_eq(
        "first client's QP",
        listener.expect_request()?.1.parameters().qpn,
        1,
    )?;
    far.expect_no_more()?;
    connect(3)?;
    expect_eq(
        "third client's QP",
        listener.expect_request()?.1.parameters().qpn,
        3,
    )
}

/// Closing a file rejects the requests that it has not read, and ends its connections.
fn abandoned(device: &SoftDevice) -> Result<()> {
    let (near, other, far) = (device.channel()?, device.channel()?, device.channel()?);
    let listener = far.id(TCP)?.serve(IPV4)?;
    let (connected, waiting) = (near.id(TCP)?.reach(IPV4)?, other.id(TCP)?.reach(IPV4)?);
    establish(connected, listener)?;
    waiting.connect(Parameters::new(3, &[]))?;
    far.has_event_within(wait::timeout())?;
    wait::until_idle()?;
    drop(far);
    waiting.expect_with(event::REJECTED, BY_CONSUMER)?;
    connected.expect(event::DISCONNECTED).map(drop)
}

/// A request that nobody answers is sent 16 times, each with a timeout of 4.6 seconds.
fn unreachable(device: &SoftDevice) -> Result<()> {
    let channel = device.channel()?;
    let silent = SocketAddr::new(
        std::net::Ipv6Addr::new(0xfd00, 0, 0, 0, 0, 0, 0, 9).into(),
        1,
    );
    crate::devices::link::pin_neighbour(crate::devices::rxe::CARRIER, silent.ip(), &[2; 6])?;
    let client = channel.id(TCP)?.reach(silent)?;
    client.connect(asked())?;
    wait::expect_timer("end of the attempt", 73_728..=73_728, |time| {
        channel.has_event_within(time)
    })?;
    client
        .expect_with(event::UNREACHABLE, -libc::ETIMEDOUT)
        .map(drop)
}

/// A client of a datagram service learns the server's QP, Q_Key and address, or that it was refused.
fn datagram_service(device: &SoftDevice) -> Result<()> {
    const REFUSED: i32 = 2;
    let (near, far) = (device.channel()?, device.channel()?);
    let listener = far.id(UDP)?.serve(IPV6)?;
    let [first, second] = [near.id(UDP)?.reach(IPV6)?, near.id(UDP)?.reach(IPV6)?];
    first.connect(Parameters::new(1, b"ask"))?;
    let (server, request) = listener.expect_request()?;
    expect_bytes(
        "the request's data",
        &request.destination().data[..4],
        b"ask\0",
    )?;
    server.accept(Parameters::new(0x22_2222, b"answer"))?;
    let got = first.expect(event::ESTABLISHED)?.destination();
    expect_eq("destination", (got.qpn, got.qkey), (0x22_2222, UDP_QKEY))?;
    let address = got.address;
    let is_own = if device.name == "rxe0" {
        address.dgid == crate::devices::rxe::GID.0
    } else {
        address.dlid != 0
    };
    expect_that("the server's address", is_own, address)?;
    expect_bytes("the answer's data", &got.data[..7], b"answer\0")?;

    second.connect(Parameters::new(1, &[]))?;
    listener.expect_request()?.0.reject(&[])?;
    second.expect_with(event::UNREACHABLE, REFUSED).map(drop)
}

/// A join gives the group's address, and makes the interface a member until the group is left.
fn multicast(device: &SoftDevice) -> Result<()> {
    let group = std::net::Ipv4Addr::new(239, 1, 2, 3);
    let is_member = || {
        Ok(sys::read_text("/proc/net/igmp")?
            .contains(&format!("{:08X}", u32::from_ne_bytes(group.octets()))))
    };
    let channel = device.channel()?;
    let id = channel.id(UDP)?;
    id.bind(IPV4)?;
    let number = expect_ok("JOIN_MCAST", id.join((group, 0).into()))?;
    let event = channel.expect(event::MULTICAST_JOIN, 0, id.cookie.wrapping_add(1))?;
    let got = event.destination();
    expect_eq(
        "group",
        (event.id, got.qpn, got.qkey, got.address.dgid),
        (number, 0xff_ffff, UDP_QKEY, group.to_ipv6_mapped().octets()),
    )?;
    wait::until_eq("membership", is_member, true)?;
    let leave = || channel.call::<u32>(command::LEAVE_MCAST, (channel.reply(), number, 0_u32));
    expect_eq("count of events", leave()?, 1)?;
    expect_errno("a second LEAVE_MCAST", leave(), Errno::ENOENT)?;
    wait::until_eq("membership after leaving", is_member, false)
}

/// The join of old libraries still works, and a group whose event is unread goes with its id.
fn old_join(device: &SoftDevice) -> Result<()> {
    let channel = device.channel()?;
    let id = channel.id(UDP)?;
    id.bind(IPV4)?;
    let join = |group: &[u8]| {
        channel.call::<u32>(
            command::JOIN_IP_MCAST,
            (channel.reply(), 7_u64, padded::<28>(group), id.number),
        )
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
    let id = channel.id(UDP)?;
    id.bind(IPV6)?;
    let joined = id.join("[ff0e::1]:0".parse()?).map(drop);
    expect_that(
        "a join or EOPNOTSUPP",
        [Ok(()), Err(Errno::EOPNOTSUPP)].contains(&joined),
        joined,
    )
}
