// SPDX-License-Identifier: GPL-2.0-only

//! Ids before any connection: commands, addresses, options and events.

use super::support::*;
use crate::sys::raw_io::BadBuffer;
use std::os::fd::AsRawFd;

tests! {
    "rdmacm.ids" { devices: ["rxe", "siw"] }
    bad_commands {}
    wrong_states {}
    resolution {}
    old_commands {}
    ports {}
    options {}
    migration {}
    device_removal {}
    any_address {}
    own_event { features: ["ucma_own_event"] }
    silent_neighbour { idle: 10 }
}

/// A command with a wrong header, size or id is refused.
fn bad_commands(device: &SoftDevice) -> Result<()> {
    expect_eq(
        "abi_version",
        sys::read_text("/sys/class/misc/rdma_cm/abi_version")?,
        "4".into(),
    )?;
    let (channel, other) = (device.channel()?, device.channel()?);
    let create = |reply: u64, space: u16| (1_u64, reply, space, [0; 6]).bytes();
    let listen = |id: u32| (id, 1_u32).bytes();
    for (what, command, request, reply_len, errno) in [
        ("an unknown command", 200, vec![], 0, Errno::EINVAL),
        ("GET_OPTION", command::GET_OPTION, vec![], 0, Errno::ENOSYS),
        (
            "a short reply",
            command::CREATE_ID,
            create(channel.reply(), TCP),
            3,
            Errno::ENOSPC,
        ),
        (
            "a null reply",
            command::CREATE_ID,
            create(0, TCP),
            4,
            Errno::EFAULT,
        ),
        (
            "an unknown port space",
            command::CREATE_ID,
            create(channel.reply(), 1),
            4,
            Errno::EINVAL,
        ),
        (
            "an unknown id",
            command::LISTEN,
            listen(1 << 20),
            0,
            Errno::ENOENT,
        ),
        (
            "another file's id",
            command::LISTEN,
            listen(other.id(TCP)?.number),
            0,
            Errno::EINVAL,
        ),
        (
            "a short event",
            command::GET_EVENT,
            channel.reply().bytes(),
            323,
            Errno::ENOSPC,
        ),
        (
            "no event",
            command::GET_EVENT,
            channel.reply().bytes(),
            324,
            Errno::EAGAIN,
        ),
        (
            "a short CONNECT",
            command::CONNECT,
            vec![0; 276],
            0,
            Errno::EINVAL,
        ),
    ] {
        expect_errno(what, channel.write(command, &request, reply_len), errno)?;
    }
    let write = |bytes: &[u8]| rustix::io::write(&channel.file, bytes).map_err(Errno::from);
    expect_errno("half a header", write(&[0; 4]), Errno::EINVAL)?;
    expect_errno(
        "a missing request",
        write(&(command::LISTEN, 8_u16, 0_u16).bytes()),
        Errno::EINVAL,
    )?;
    expect_errno(
        "a null command",
        BadBuffer::null().write(&channel.file, 16),
        Errno::EFAULT,
    )
}

/// Each command is refused in the states that are not meant for it.
fn wrong_states(device: &SoftDevice) -> Result<()> {
    let channel = device.channel()?;
    let (idle, bound, routed) = (
        channel.id(TCP)?,
        channel.id(TCP)?,
        channel.id(TCP)?.reach(IPV4)?,
    );
    bound.bind(IPV6)?;
    let listener = channel.id(TCP)?.serve(IPV4)?;
    let parameters = Parameters::new(1, &[]);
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
            refuse("NOTIFY", channel.call(command::NOTIFY, (id.number, 4_u32)))?;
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
        let id = channel.id(TCP)?.reach(to)?;
        let (got, expected) = (id.addresses()?, socket_address(to));
        expect_bytes(
            "the destination",
            &got.destination[..got.destination_len.into()],
            &expected,
        )?;
        expect_bytes(
            "the source",
            &got.source[4..got.source_len.into()],
            &expected[4..],
        )?;
        expect_eq(
            "device and port",
            (got.device_index, got.port),
            (crate::devices::nldev::index(device.name)?, 1),
        )?;
        expect_eq("count of events", id.destroy()?, 2)?;
        expect_errno("a second DESTROY_ID", id.destroy(), Errno::ENOENT)?;
    }
    let nowhere = ([203, 0, 113, 9], 1).into();
    expect_errno(
        "RESOLVE_ADDR with no route",
        channel.id(TCP)?.resolve_address(nowhere),
        Errno::ENETUNREACH,
    )
}

/// The commands and the shorter replies of old libraries still work.
fn old_commands(device: &SoftDevice) -> Result<()> {
    let channel = device.channel()?;
    let id = channel.id(TCP)?;
    let [from, to] = [SocketAddr::new(IPV4.ip(), 7000), IPV4]
        .map(|address| padded::<28>(&socket_address(address)));
    expect_ok(
        "BIND_IP",
        channel.call::<()>(command::BIND_IP, (0_u64, from, id.number)),
    )?;
    expect_ok(
        "RESOLVE_IP",
        channel.call::<()>(command::RESOLVE_IP, (from, to, id.number, 2000_u32)),
    )?;
    channel.has_event_within(wait::timeout())?;
    channel.scratch.write(324, &[0xa5; 12]);
    let event: [u8; 324] = expect_ok(
        "GET_EVENT",
        channel.call(command::GET_EVENT, channel.reply()),
    )?;
    expect_eq(
        "event",
        Record::parse(&event),
        (id.cookie, id.number, event::ADDR_RESOLVED, 0),
    )?;
    expect_bytes(
        "what follows a short event",
        &channel.scratch.read(324..336),
        &[0xa5; 12],
    )?;
    let (_paths, source, destination, _): ([u8; 136], _, _, u64) =
        expect_ok("QUERY_ROUTE", id.ask(command::QUERY_ROUTE, 0))?;
    expect_eq("addresses", (source, destination), (from, to))
}

/// A port of one space has one owner, unless all its owners allow reuse and none of them listens.
fn ports(device: &SoftDevice) -> Result<()> {
    let channel = device.channel()?;
    let (first, second) = (channel.id(TCP)?, channel.id(TCP)?);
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
        channel.id(TCP)?.bind(([203, 0, 113, 9], 1).into()),
        Errno::EADDRNOTAVAIL,
    )?;
    expect_ok("BIND in another space", channel.id(UDP)?.bind(IPV4))?;
    first.destroy()?;
    let third = channel.id(TCP)?;
    for id in [second, third] {
        id.set(option::REUSE_ADDRESS, 1)?;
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
    let id = channel.id(TCP)?;
    for option in [
        option::TOS,
        option::REUSE_ADDRESS,
        option::ONE_FAMILY,
        option::ACK_TIMEOUT,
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
        channel.id(UDP)?.set(option::ACK_TIMEOUT, 1_u8),
        Errno::EINVAL,
    )?;
    id.set(option::ONE_FAMILY, 1)?;
    id.bind(([0_u8; 16], IPV4.port()).into())?;
    expect_ok(
        "BIND beside an id of IPv6 only",
        channel.id(TCP)?.bind(IPV4),
    )
}

/// An id moves to another file with its pending events, and outlives the first file.
fn migration(device: &SoftDevice) -> Result<()> {
    let (old, new) = (device.channel()?, device.channel()?);
    let id = old.id(TCP)?;
    id.resolve_address(IPV4)?;
    id.expect(event::ADDR_RESOLVED)?;
    id.resolve_route()?;
    old.has_event_within(wait::timeout())?;
    let moved = crate::ucma::Id {
        channel: &new,
        number: id.number,
        cookie: id.cookie,
    };
    expect_errno(
        "MIGRATE_ID from a file of another kind",
        moved.ask::<u32>(command::MIGRATE_ID, 0),
        Errno::EINVAL,
    )?;
    expect_eq(
        "count of events",
        moved.ask::<u32>(command::MIGRATE_ID, old.file.as_raw_fd() as u32)?,
        1,
    )?;
    old.expect_no_more()?;
    expect_errno("DESTROY_ID on the old file", id.destroy(), Errno::EINVAL)?;
    drop(old);
    moved.expect(event::ROUTE_RESOLVED).map(drop)
}

/// An id hears of its device's removal, and can then only be destroyed.
fn device_removal(device: &SoftDevice) -> Result<()> {
    let channels = [device.channel()?, device.channel()?];
    let ids = [
        channels[0].id(TCP)?.serve(IPV4)?,
        channels[1].id(TCP)?.reach(IPV4)?,
    ];
    device.remove()?;
    ids.into_iter().try_for_each(|id| {
        id.expect(event::DEVICE_REMOVAL)?;
        expect_errno("LISTEN after removal", id.listen(1), Errno::ENXIO)?;
        expect_ok("DESTROY_ID after removal", id.destroy()).map(drop)
    })
}

/// A listener on any address gets a free port, and serves each address of a device that comes later.
fn any_address(device: &SoftDevice) -> Result<()> {
    let (near, far) = (device.channel()?, device.channel()?);
    let listener = far.id(TCP)?;
    listener.listen(1)?;
    let port = listener.addresses()?.source_port();
    expect_that("a port of its own", port >= 1024, port)?;
    device.remove()?;
    far.expect_no_more()?;
    crate::devices::nldev::add(device.name, &device.name[..3], device.interface)?;
    wait::until_idle()?;
    let host = crate::uverbs::Host::open(device.name, crate::uverbs::Interface::Write)?;
    let client = near.id(TCP)?.reach(SocketAddr::new(IPV4.ip(), port))?;
    client.connect(Parameters::new(host.qp(crate::uverbs::abi::RC)?.qpn, &[]))?;
    listener.expect_request()?.0.reject(&[]).context("REJECT")
}

/// A process can put an event of its own into an id's queue, but none of the kernel's.
fn own_event(device: &SoftDevice) -> Result<()> {
    const VALUE: u64 = 0x0102_0304_0506_0708;
    let channel = device.channel()?;
    let id = channel.id(TCP)?;
    let write = |kind: u32| {
        channel.call::<()>(
            command::WRITE_CM_EVENT,
            ((id.number, 0_u32, kind, 7_u32), VALUE, [0; 296]),
        )
    };
    expect_errno(
        "an event of the kernel's",
        write(event::ESTABLISHED),
        Errno::EINVAL,
    )?;
    expect_ok("an event of its own", write(event::USER))?;
    expect_eq(
        "value",
        u64::parse(&id.expect_with(event::USER, 7)?.details),
        VALUE,
    )
}

/// An address that nobody answers for fails after its timeout. An id may be destroyed while it waits.
fn silent_neighbour(device: &SoftDevice) -> Result<()> {
    // A dummy interface would take any address without asking.
    sys::write_text(
        format!("/sys/class/net/{}/flags", device.interface),
        libc::IFF_UP | libc::IFF_MULTICAST,
    )?;
    let channel = device.channel()?;
    let [a, b, c, d] = ib_wire::subject::IPV4;
    let [patient, impatient] = [channel.id(TCP)?, channel.id(TCP)?];
    [patient, impatient]
        .into_iter()
        .try_for_each(|id| id.resolve_address(([a, b, c, d + 9], 1).into()))?;
    impatient.destroy()?;
    wait::expect_timer("end of the attempt", 2000..=2000, |time| {
        channel.has_event_within(time)
    })?;
    patient
        .expect_with(event::ADDR_ERROR, -libc::ETIMEDOUT)
        .map(drop)
}
