// SPDX-License-Identifier: GPL-2.0-only

//! Ids before any connection: commands, addresses, options and events.

use super::support::*;
use crate::clients::ucma::{Id, written};

tests! {
    "rdmacm.ids" { devices: ["rxe", "siw", "sim"], manual_modules: ["ib_ipoib"] }
    bad_commands {}
    wrong_states {}
    resolution {}
    old_commands {}
    ports {}
    options {}
    migration {}
    device_removal {}
    any_address { devices: ["rxe", "siw"] }
    own_event { features: ["ucma_own_event"] }
    silent_neighbour { idle: 10 }
}

/// The size of `rdma_ucm_event_resp` before it got `reserved` and `ece`.
const OLD_EVENT_LEN: usize = rdma_ucm_event_resp::SHAPE.offset_of("reserved");

/// A command with a wrong header, size or id is refused.
fn bad_commands(device: &SoftDevice) -> Result<()> {
    expect_eq(
        "abi_version",
        files::read("/sys/class/misc/rdma_cm/abi_version")?,
        RDMA_USER_CM_ABI_VERSION.to_string(),
    )?;
    let (channel, other) = (device.channel()?, device.channel()?);
    let bare = |cmd, request| written(cmd, request, Data::default(), 0);
    let create = |response, ps, out| {
        let request = rdma_ucm_create_id {
            uid: 1,
            response,
            ps,
            ..Record::ZERO
        };
        written(
            RDMA_USER_CM_CMD_CREATE_ID,
            Data::of(request),
            Data::room::<rdma_ucm_create_id_resp>(),
            out,
        )
    };
    let listen = |id| {
        bare(
            RDMA_USER_CM_CMD_LISTEN,
            Data::of(rdma_ucm_listen { id, backlog: 1 }),
        )
    };
    let short_connect =
        Data::of(rdma_ucm_connect::ZERO).resized(rdma_ucm_connect::SHAPE.offset_of("reserved"));
    for (what, call, errno) in [
        (
            "an unknown command",
            bare(200, Data::default()),
            Errno::EINVAL,
        ),
        (
            "GET_OPTION",
            bare(RDMA_USER_CM_CMD_GET_OPTION, Data::default()),
            Errno::ENOSYS,
        ),
        (
            "a short reply",
            create(Pointer::BUFFER, RDMA_PS_TCP, 3),
            Errno::ENOSPC,
        ),
        (
            "a null reply",
            create(Pointer::NULL, RDMA_PS_TCP, 4),
            Errno::EFAULT,
        ),
        (
            "an unknown port space",
            create(Pointer::BUFFER, 1, 4),
            Errno::EINVAL,
        ),
        ("an unknown id", listen(1 << 20), Errno::ENOENT),
        (
            "another file's id",
            listen(other.id(RDMA_PS_TCP)?.id),
            Errno::EINVAL,
        ),
        ("a short event", get_event(OLD_EVENT_LEN - 1), Errno::ENOSPC),
        ("no event", get_event(OLD_EVENT_LEN), Errno::EAGAIN),
        (
            "a short CONNECT",
            bare(RDMA_USER_CM_CMD_CONNECT, short_connect),
            Errno::EINVAL,
        ),
    ] {
        expect_errno(what, channel.write(call), errno)?;
    }
    let cut_off = |len| {
        let mut call = listen(0);
        call.argument = call.argument.resized(len);
        call
    };
    for (what, call, errno) in [
        ("half a header", cut_off(4), Errno::EINVAL),
        (
            "a missing request",
            cut_off(rdma_ucm_cmd_hdr::LEN),
            Errno::EINVAL,
        ),
        (
            "a null command",
            listen(0).placed(Placement::Null),
            Errno::EFAULT,
        ),
    ] {
        expect_errno(what, channel.file.write(call), errno)?;
    }
    Ok(())
}

/// A GET_EVENT that allows the kernel only `out` bytes of its room.
fn get_event(out: usize) -> rdmatest_ops::Call {
    written(
        RDMA_USER_CM_CMD_GET_EVENT,
        Data::of(rdma_ucm_get_event::ZERO),
        Data::room::<rdma_ucm_event_resp>(),
        out,
    )
}

/// Each command is refused in the states that are not meant for it.
fn wrong_states(device: &SoftDevice) -> Result<()> {
    let channel = device.channel()?;
    let (idle, bound, routed) = (
        channel.id(RDMA_PS_TCP)?,
        channel.id(RDMA_PS_TCP)?,
        channel.id(RDMA_PS_TCP)?.reach(IPV4)?,
    );
    bound.bind(IPV6)?;
    let listener = channel.id(RDMA_PS_TCP)?.serve(IPV4)?;
    let parameters = rdma_ucm_conn_param::new(1, &[]);
    for (state, id) in [
        ("idle", idle),
        ("bound", bound),
        ("routed", routed),
        ("listening", listener),
    ] {
        let refuse = |command: &str, result| {
            expect_errno(&format!("{command} when {state}"), result, Errno::EINVAL)
        };
        refuse("RESOLVE_ROUTE", id.resolve_route())?;
        refuse("ACCEPT", id.accept(parameters))?;
        refuse("JOIN_MCAST", id.join(([239, 1, 1, 1], 0).into()).map(drop))?;
        if state != "listening" {
            refuse("REJECT", id.reject(&[]))?;
            refuse("DISCONNECT", id.disconnect())?;
            refuse("NOTIFY", id.notify(IB_EVENT_COMM_EST))?;
        }
        if state != "routed" {
            refuse("CONNECT", id.connect(parameters))?;
        }
        if state != "idle" {
            refuse("BIND", id.bind(SocketAddr::new(IPV4.ip(), 9)))?;
        }
        if state == "routed" || state == "listening" {
            refuse("LISTEN", id.listen(1))?;
            refuse("RESOLVE_ADDR", id.resolve_address(IPV4))?;
        }
    }
    channel.expect_no_more()
}

/// Resolving an address binds the id to its device and to a source address.
fn resolution(device: &SoftDevice) -> Result<()> {
    let channel = device.channel()?;
    for to in [IPV4, IPV6] {
        let id = channel.id(RDMA_PS_TCP)?.reach(to)?;
        let (got, expected) = (id.addresses()?, socket_address(to));
        expect_bytes(
            "the destination",
            &got.dst_addr[..got.dst_size.into()],
            &expected,
        )?;
        expect_bytes(
            "the source",
            &got.src_addr[4..got.src_size.into()],
            &expected[4..],
        )?;
        expect_eq(
            "device and port",
            (got.ibdev_index, got.port_num),
            (crate::clients::nldev::index(device.name)?, 1),
        )?;
        expect_eq("count of events", id.destroy()?, 2)?;
        expect_errno("a second DESTROY_ID", id.destroy(), Errno::ENOENT)?;
    }
    let nowhere = ([203, 0, 113, 9], 1).into();
    expect_errno(
        "RESOLVE_ADDR with no route",
        channel.id(RDMA_PS_TCP)?.resolve_address(nowhere),
        Errno::ENETUNREACH,
    )
}

/// The commands and the shorter replies of old libraries still work.
fn old_commands(device: &SoftDevice) -> Result<()> {
    let channel = device.channel()?;
    let id = channel.id(RDMA_PS_TCP)?;
    let [from, to] = [SocketAddr::new(IPV4.ip(), 7000), IPV4]
        .map(|address| padded::<28>(&socket_address(address)));
    expect_ok(
        "BIND_IP",
        channel.call(rdma_ucm_bind_ip {
            response: Pointer::NULL,
            addr: from,
            id: id.id,
        }),
    )?;
    let resolve = rdma_ucm_resolve_ip {
        src_addr: from,
        dst_addr: to,
        id: id.id,
        timeout_ms: Id::TIMEOUT_MS,
    };
    expect_ok("RESOLVE_IP", channel.call(resolve))?;
    channel.has_event_within(wait::timeout())?;
    let room = expect_ok("GET_EVENT", channel.write(get_event(OLD_EVENT_LEN)))?
        .data
        .remove(1);
    let got: rdma_ucm_event_resp = room.parse();
    expect_eq(
        "event",
        (got.uid, got.id, got.event, got.status),
        (id.uid, id.id, RDMA_CM_EVENT_ADDR_RESOLVED, 0),
    )?;
    expect_bytes(
        "what follows a short event",
        &room.bytes[OLD_EVENT_LEN..],
        &[rdmatest_ops::UNWRITTEN; 12],
    )?;
    let old_len = rdma_ucm_query_route_resp::SHAPE.offset_of("ibdev_index");
    let query = written(
        RDMA_USER_CM_CMD_QUERY_ROUTE,
        Data::of(id.query(0)),
        Data::room::<rdma_ucm_query_route_resp>(),
        old_len,
    );
    let route: rdma_ucm_query_route_resp =
        expect_ok("QUERY_ROUTE", channel.write(query))?.data[1].parse();
    expect_eq("addresses", (route.src_addr, route.dst_addr), (from, to))
}

/// A port of one space has one owner, unless all its owners allow reuse and none of them listens.
fn ports(device: &SoftDevice) -> Result<()> {
    let channel = device.channel()?;
    let (first, second) = (channel.id(RDMA_PS_TCP)?, channel.id(RDMA_PS_TCP)?);
    first.bind(IPV4)?;
    expect_errno(
        "BIND to a port in use",
        second.bind(IPV4),
        Errno::EADDRINUSE,
    )?;
    expect_errno(
        "BIND to any address",
        second.bind(([0; 4], IPV4.port()).into()),
        Errno::EADDRNOTAVAIL,
    )?;
    expect_errno(
        "BIND to a foreign address",
        channel.id(RDMA_PS_TCP)?.bind(([203, 0, 113, 9], 1).into()),
        Errno::EADDRNOTAVAIL,
    )?;
    expect_ok("BIND in another space", channel.id(RDMA_PS_UDP)?.bind(IPV4))?;
    first.destroy()?;
    let third = channel.id(RDMA_PS_TCP)?;
    for id in [second, third] {
        id.set(RDMA_OPTION_ID_REUSEADDR, 1)?;
        expect_ok("BIND with reuse", id.bind(IPV4))?;
    }
    expect_errno(
        "LISTEN on a shared port",
        second.listen(1),
        Errno::EADDRINUSE,
    )?;
    third.destroy()?;
    expect_ok("LISTEN", second.listen(1))
}

/// Each option has one size. An id that keeps to IPv6 leaves its port free for IPv4.
fn options(device: &SoftDevice) -> Result<()> {
    let channel = device.channel()?;
    let id = channel.id(RDMA_PS_TCP)?;
    for option in [
        RDMA_OPTION_ID_TOS,
        RDMA_OPTION_ID_REUSEADDR,
        RDMA_OPTION_ID_AFONLY,
        RDMA_OPTION_ID_ACK_TIMEOUT,
    ] {
        expect_errno(
            &format!("option {option} of two bytes"),
            id.set(option, 1_u16),
            Errno::EINVAL,
        )?;
    }
    expect_errno("an unknown option", id.set(99, 1), Errno::ENOSYS)?;
    expect_errno(
        "an ACK timeout for datagrams",
        channel
            .id(RDMA_PS_UDP)?
            .set(RDMA_OPTION_ID_ACK_TIMEOUT, 1_u8),
        Errno::EINVAL,
    )?;
    id.set(RDMA_OPTION_ID_AFONLY, 1)?;
    id.bind(([0_u8; 16], IPV4.port()).into())?;
    expect_ok(
        "BIND beside an id of IPv6 only",
        channel.id(RDMA_PS_TCP)?.bind(IPV4),
    )
}

/// An id moves to another file with its pending events, and outlives the first file.
fn migration(device: &SoftDevice) -> Result<()> {
    let (old, new) = (device.channel()?, device.channel()?);
    let id = old.id(RDMA_PS_TCP)?;
    id.resolve_address(IPV4)?;
    id.expect(RDMA_CM_EVENT_ADDR_RESOLVED)?;
    id.resolve_route()?;
    old.has_event_within(wait::timeout())?;
    let moved = Id {
        channel: &new,
        id: id.id,
        uid: id.uid,
    };
    let migrate = |fd| {
        new.call(rdma_ucm_migrate_id {
            id: id.id,
            fd,
            ..Record::ZERO
        })
    };
    expect_errno(
        "MIGRATE_ID from a file of another kind",
        migrate(0),
        Errno::EINVAL,
    )?;
    expect_eq(
        "count of events",
        migrate(old.file.fd() as u32)?.events_reported,
        1,
    )?;
    old.expect_no_more()?;
    expect_errno("DESTROY_ID on the old file", id.destroy(), Errno::EINVAL)?;
    drop(old);
    moved.expect(RDMA_CM_EVENT_ROUTE_RESOLVED)?;
    Ok(())
}

/// An id hears of its device's removal, and can then only be destroyed.
fn device_removal(device: &SoftDevice) -> Result<()> {
    let channels = [device.channel()?, device.channel()?];
    let ids = [
        channels[0].id(RDMA_PS_TCP)?.serve(IPV4)?,
        channels[1].id(RDMA_PS_TCP)?.reach(IPV4)?,
    ];
    device.remove()?;
    for id in ids {
        id.expect(RDMA_CM_EVENT_DEVICE_REMOVAL)?;
        expect_errno("LISTEN after removal", id.listen(1), Errno::ENXIO)?;
        expect_ok("DESTROY_ID after removal", id.destroy())?;
    }
    Ok(())
}

/// A listener on any address gets a free port, and serves each address of a device that comes later.
fn any_address(device: &SoftDevice) -> Result<()> {
    let (near, far) = (device.channel()?, device.channel()?);
    let listener = far.id(RDMA_PS_TCP)?;
    listener.listen(1)?;
    let port = listener.addresses()?.src_port();
    expect_that("a port of its own", port >= 1024, port)?;
    device.remove()?;
    far.expect_no_more()?;
    crate::clients::nldev::add(device.name, device.driver.name(), device.interface)?;
    wait::until_idle()?;
    let host = device.open(crate::clients::uverbs::Interface::Write)?;
    let client = near
        .id(RDMA_PS_TCP)?
        .reach(SocketAddr::new(IPV4.ip(), port))?;
    client.connect(rdma_ucm_conn_param::new(
        host.qp(IB_UVERBS_QPT_RC)?.qpn,
        &[],
    ))?;
    listener.expect_request()?.0.reject(&[]).context("REJECT")
}

/// A process can put an event of its own into an id's queue, but none of the kernel's.
fn own_event(device: &SoftDevice) -> Result<()> {
    const VALUE: u64 = 0x0102_0304_0506_0708;
    let channel = device.channel()?;
    let id = channel.id(RDMA_PS_TCP)?;
    let write = |event| {
        channel.call(rdma_ucm_write_cm_event {
            id: id.id,
            reserved: 0,
            event,
            status: 7,
            param: padded(&VALUE.bytes()),
        })
    };
    expect_errno(
        "an event of the kernel's",
        write(RDMA_CM_EVENT_ESTABLISHED),
        Errno::EINVAL,
    )?;
    expect_ok("an event of its own", write(RDMA_CM_EVENT_USER))?;
    expect_eq(
        "value",
        u64::parse(&id.expect_with(RDMA_CM_EVENT_USER, 7)?.param),
        VALUE,
    )
}

/// An address that nobody answers for fails after its timeout. An id may be destroyed while it waits.
fn silent_neighbour(device: &SoftDevice) -> Result<()> {
    // A dummy interface would take any address without asking.
    files::write(
        format!("/sys/class/net/{}/flags", device.interface),
        libc::IFF_UP | libc::IFF_MULTICAST,
    )?;
    let channel = device.channel()?;
    let [a, b, c, d] = ib_wire::subject::IPV4;
    let [patient, impatient] = [channel.id(RDMA_PS_TCP)?, channel.id(RDMA_PS_TCP)?];
    for id in [patient, impatient] {
        id.resolve_address(([a, b, c, d + 9], 1).into())?;
    }
    impatient.destroy()?;
    wait::expect_timer("end of the attempt", 2000..=2000, |time| {
        channel.has_event_within(time)
    })?;
    patient.expect_with(RDMA_CM_EVENT_ADDR_ERROR, -libc::ETIMEDOUT)?;
    Ok(())
}
