// SPDX-License-Identifier: GPL-2.0-only

//! What only RDS has: messages, congestion, and RDMA that a process asks for.

use crate::fixtures::SoftDevice;
use crate::fixtures::protocols::rds::Rds;
use crate::fixtures::protocols::sockets::{Network, Socket, Sockets};
use crate::tests::headers;
use crate::tests::prelude::*;
use rdmatest_ops::Kind;
use rdmatest_ops::uapi::rds::{self, *};
use rdmatest_protocol::Job;
use std::net::SocketAddr;
use std::ops::Range;

tests! {
    "rds.messages" { devices: ["rxe"], sides: ["native"], seconds: 60 }

    layouts { devices: [] }
    boundaries {}
    short_ring { idle: 200 }
    pages { idle: 200 }
    refusals {}
    port_in_use {}
    addresses {}
    ping {}
    congestion {}
    cancel { idle: 200 }
    rdma {}
    rdma_refused { idle: 200, log_sets: ["rxe_failed_send"] }
    info {}
    latencies {}
    bad_control {}
}

/// The header has the layouts and the numbers that old binaries were built with.
fn layouts(job: &Job) -> Result<()> {
    headers::expect_unchanged(job, &[rds::STRUCTS], rds::ENUMS)
}

/// Messages keep their order and their ends. A look leaves one in place, and a short buffer loses its rest.
fn boundaries(rds: &Sockets<Rds>) -> Result<()> {
    let [near, far] = rds.pair()?;
    let data = near.fill(0..9000);
    for len in [9000, 0, 10] {
        expect_eq("length of a send", near.send(0..len, 0)?, len)?;
    }
    far.await_input()?;
    expect_eq(
        "whole length",
        far.receive(0..1, libc::MSG_PEEK | libc::MSG_TRUNC)?,
        9000,
    )?;
    for (room, len) in [(5000, 5000), (100, 0), (100, 10)] {
        far.await_input()?;
        expect_eq("length of a message", far.receive(0..room, 0)?, len)?;
        expect_bytes("a message", &far.bytes(0..len), &data[..len])?;
    }
    expect_errno(
        "receive with no message",
        far.receive(0..1, 0),
        Errno::EAGAIN,
    )
}

/// A socket needs an address of a device, and a message must fit its send buffer.
fn refusals(rds: &Sockets<Rds>) -> Result<()> {
    let (bound, other) = (Rds::socket()?, Rds::socket()?);
    let name = bound.file.bind_to(SocketAddr::new(Rds::ADDRESSES[0], 0))?;

    expect_refused(
        "bind to a foreign address",
        other.file.bind_to(([198, 51, 100, 7], 1).into()),
    )?;
    expect_refused(
        "bind twice",
        bound.file.bind_to(SoftDevice::with_fresh_port(name)),
    )?;
    expect_errno("send with no peer", bound.send(0..1, 0), Errno::ENOTCONN)?;
    let [near, far] = rds.pair()?;
    near.file
        .set_option(libc::SOL_SOCKET, libc::SO_SNDBUF, Data::of(8192_u32))?;
    expect_errno(
        "send more than the buffer takes",
        near.send(0..100_000, 0),
        Errno::EMSGSIZE,
    )?;
    near.transfer(&far, 1000)
}

/// A port has one socket, and the one that is refused keeps nothing.
fn port_in_use(_: &Sockets<Rds>) -> Result<()> {
    let (bound, other) = (Rds::socket()?, Rds::socket()?);
    let name = bound.file.bind_to(SocketAddr::new(Rds::ADDRESSES[0], 0))?;
    expect_errno(
        "bind to a port in use",
        other.file.bind_to(name),
        Errno::EADDRINUSE,
    )
}

/// Sockets at one address reach each other, over IPv4 and over IPv6.
fn addresses(_: &Sockets<Rds>) -> Result<()> {
    for address in [SoftDevice::IPV4.ip(), SoftDevice::IPV6.ip()] {
        let [near, far] = Rds::pair_at([address; 2])?;
        near.transfer(&far, 10_000)
            .and_then(|()| far.transfer(&near, 100))
            .with_context(|| format!("at {address}"))?;
    }
    Ok(())
}

/// The kernel answers a message to port 0 with an empty one.
fn ping(_: &Sockets<Rds>) -> Result<()> {
    let socket = Rds::socket()?;
    socket.file.bind_to(SocketAddr::new(Rds::ADDRESSES[0], 0))?;
    socket
        .file
        .request_connection(SocketAddr::new(Rds::ADDRESSES[1], 0))?;
    socket.send(0..0, 0).context("send")?;
    socket.await_input()?;
    expect_eq("length of the answer", socket.receive(0..100, 0)?, 0)
}

/// Takes what a socket has next. Returns its length, and its control message.
fn receive(socket: &Socket) -> Result<(usize, Vec<u8>)> {
    socket.await_input()?;
    let room = Data::from_bytes("", CONTROL, [0; 64]).output();
    socket
        .file
        .receive_into(&socket.memory, 0..4096, 0, room)
        .context("receive")
}

/// The data of the control message of a type that a socket has next.
fn expect_control<R: Record>(socket: &Socket, cmsg_type: i32) -> Result<R> {
    let (_, control) = receive(socket)?;
    let (own, data) = first_control(&control).unwrap_or_default();
    expect_eq("type of a control message", own, cmsg_type).map(|()| R::parse(data))
}

/// A port whose buffer is full refuses more, and a sender that has asked hears when it has room again.
fn congestion(rds: &Sockets<Rds>) -> Result<()> {
    let [near, far] = rds.pair()?;
    near.file.turn_on(SOL_RDS, RDS_CONG_MONITOR)?;
    far.file
        .set_option(libc::SOL_SOCKET, libc::SO_RCVBUF, Data::of(4096_u32))?;
    near.send(0..16384, 0).context("send")?;
    far.await_input()?;
    wait::until_idle()?;
    expect_errno("send to a full port", near.send(0..100, 0), Errno::ENOBUFS)?;
    receive(&far)?;
    expect_that(
        "a port with room",
        expect_control::<u64>(&near, RDS_CMSG_CONG_UPDATE)? != 0,
        0,
    )?;
    near.transfer(&far, 100)
}

/// Messages that were cancelled while the link was down never arrive, and later ones do.
fn cancel(rds: &Sockets<Rds>) -> Result<()> {
    let [near, far] = [Rds::socket()?, Rds::socket()?];
    near.file.bind_to(SocketAddr::new(Rds::ADDRESSES[0], 0))?;
    let name = far.file.bind_to(SocketAddr::new(Rds::ADDRESSES[1], 0))?;
    near.file.request_connection(name)?;
    rds.set_link(false)?;
    near.send(0..7, 0).context("send")?;
    near.file.set_option(
        SOL_RDS,
        RDS_CANCEL_SENT_TO,
        Data::from_bytes("", SOCKADDR, socket_address(name)),
    )?;
    rds.set_link(true)?;
    near.send(0..9, 0).context("send")?;
    expect_eq("length of the first message", receive(&far)?.0, 9)
}

fn control(cmsg_type: i32, value: impl Record) -> Data {
    let value = Data::of(value);
    Data::field("cmsg_len", Kind::Plain, CMSG_HEADER_LEN + value.len())
        .chain(Data::field("cmsg_level", Kind::Plain, SOL_RDS))
        .chain(Data::field("cmsg_type", Kind::Plain, cmsg_type))
        .chain(value)
}

fn iovec(socket: &Socket, range: Range<usize>) -> rds_iovec {
    rds_iovec {
        addr: socket.memory.address(range.start),
        bytes: range.len() as u64,
    }
}

/// Where the data for RDMA starts. Messages and lists of `rds_iovec` come before it.
const REGION: usize = 8192 + 100;

/// Has `owner` register `len` bytes, and returns the cookie that its `peer` gets for them.
fn lend(owner: &Socket, peer: &Socket, len: usize, flags: u64) -> Result<u64> {
    let map = rds_get_mr_args {
        vec: iovec(owner, REGION..REGION + len),
        cookie_addr: 0,
        flags: flags | RDS_RDMA_READWRITE,
    };
    owner
        .file
        .send_from(&owner.memory, 0..1, 0, control(RDS_CMSG_RDMA_MAP, map))
        .context("send a cookie")?;
    expect_control(peer, RDS_CMSG_RDMA_DEST)
}

/// Has `socket` write or read `len` bytes of a peer's region, from or into two parts of its memory. Returns the status.
fn access(socket: &Socket, cookie: u64, len: usize, flags: u64) -> Result<i32> {
    const LIST: usize = 4096;
    let parts = [REGION..REGION + len / 2, REGION + len / 2..REGION + len]
        .map(|range| iovec(socket, range));
    socket
        .memory
        .post("local_vec", LIST, Data::of(parts[0]).and(parts[1]), None);
    let args = rds_rdma_args {
        cookie,
        remote_vec: rds_iovec {
            addr: 0,
            bytes: len as u64,
        },
        local_vec_addr: socket.memory.address(LIST),
        nr_local: 2,
        flags: flags | RDS_RDMA_NOTIFY_ME | RDS_RDMA_FENCE,
        user_token: 7,
    };
    socket
        .file
        .send_from(&socket.memory, 0..1, 0, control(RDS_CMSG_RDMA_ARGS, args))
        .context("send an RDMA request")?;
    let notice: rds_rdma_notify = expect_control(socket, RDS_CMSG_RDMA_STATUS)?;
    expect_eq("token", notice.user_token, 7).map(|()| notice.status)
}

/// A socket writes and reads memory whose cookie its peer has sent, in a small and in a large region.
fn rdma(rds: &Sockets<Rds>) -> Result<()> {
    let [owner, user] = rds.pair()?;
    owner.transfer(&user, 1)?;
    for len in [1000, 200_000] {
        let region = REGION..REGION + len;
        let cookie = lend(&owner, &user, len, 0)?;
        let written = user.fill(region.clone());
        expect_eq(
            "status of a write",
            access(&user, cookie, len, RDS_RDMA_READWRITE)?,
            RDS_RDMA_SUCCESS,
        )?;
        receive(&owner)?;
        expect_bytes("the written data", &owner.bytes(region.clone()), &written)?;
        take_back(&owner, cookie)?;

        let offered = owner.fill(region.clone());
        let cookie = lend(&owner, &user, len, RDS_RDMA_USE_ONCE)?;
        expect_eq(
            "status of a read",
            access(&user, cookie, len, 0)?,
            RDS_RDMA_SUCCESS,
        )?;
        receive(&owner)?;
        expect_bytes("the read data", &user.bytes(region), &offered)?;
    }
    Ok(())
}

/// A write to a region that was freed fails, changes nothing, and does not end the connection for good.
fn rdma_refused(rds: &Sockets<Rds>) -> Result<()> {
    let [owner, user] = rds.pair()?;
    owner.transfer(&user, 1)?;
    user.file.turn_on(SOL_RDS, RDS_RECVERR)?;
    let before = owner.fill(REGION..REGION + 1000);
    let cookie = lend(&owner, &user, 1000, 0)?;
    // The message that carried the cookie holds the region until it is acknowledged.
    user.transfer(&owner, 1)?;
    take_back(&owner, cookie)?;
    wait::until_idle()?;
    user.fill(REGION..REGION + 1000);
    let status = access(&user, cookie, 1000, RDS_RDMA_READWRITE)?;
    expect_that("a failed write", status != RDS_RDMA_SUCCESS, status)?;
    expect_bytes(
        "the freed region",
        &owner.bytes(REGION..REGION + 1000),
        &before,
    )?;
    let [near, far] = rds.pair()?;
    near.transfer(&far, 5000)
}

/// A message arrives though it has more fragments than the receiver's ring has places.
fn short_ring(rds: &Sockets<Rds>) -> Result<()> {
    files::write("/proc/sys/net/rds/ib/max_recv_wr", 32)?;
    let [near, far] = rds.pair()?;
    [100_000, 300_000]
        .into_iter()
        .try_for_each(|len| near.transfer(&far, len))
}

/// The pages of a connection's receive ring are free again once it has gone.
fn pages(rds: &Sockets<Rds>) -> Result<()> {
    // Each round has two rings of 4 MiB, and KASAN keeps up to 24 MiB of freed objects back.
    const ROUNDS: u64 = 12;
    let available_mib = || {
        let text = sys::read_text("/proc/meminfo")?;
        let line = text
            .lines()
            .find_map(|line| line.strip_prefix("MemAvailable:"));
        let kib: u64 = line
            .context("no MemAvailable")?
            .trim_end_matches("kB")
            .trim()
            .parse()?;
        anyhow::Ok(kib >> 10)
    };
    let before = available_mib()?;
    for _ in 0..ROUNDS {
        let [near, far] = rds.pair()?;
        near.transfer(&far, 100)?;
        drop((near, far));
        rds.unload().and_then(|()| rds.load())?;
    }
    let lost = before.saturating_sub(available_mib()?);
    expect_that(
        "the rings' memory to come back",
        lost < 4 * ROUNDS,
        format_args!("{lost} MiB lost"),
    )
}

/// Each table has whole entries, and says how much room it needs. Those of connections and sockets list ours.
fn info(rds: &Sockets<Rds>) -> Result<()> {
    let [near, far] = rds.pair()?;
    near.send(0..10, 0).context("send")?;
    far.await_input()?;
    wait::until_idle()?;
    let tables = [
        (RDS_INFO_CONNECTIONS, Some(2)),
        (RDS6_INFO_CONNECTIONS, Some(2)),
        (RDS_INFO_IB_CONNECTIONS, Some(2)),
        (RDS6_INFO_IB_CONNECTIONS, Some(2)),
        (RDS_INFO_SOCKETS, Some(2)),
        (RDS6_INFO_SOCKETS, Some(2)),
        (RDS_INFO_RECV_MESSAGES, Some(1)),
        (RDS6_INFO_RECV_MESSAGES, Some(1)),
        (RDS_INFO_SEND_MESSAGES, Some(0)),
        (RDS_INFO_RETRANS_MESSAGES, None),
        (RDS_INFO_COUNTERS, None),
    ];
    for (table, count) in tables {
        let name = rds_options.name(table as u64).unwrap_or_default();
        let (entry_len, bytes) = near.file.option(SOL_RDS, table, 16384).context(name)?;
        expect_eq(
            &format!("rest of {name}"),
            bytes.len().checked_rem(entry_len),
            Some(0),
        )?;
        if let Some(count) = count {
            expect_eq(
                &format!("entries of {name}"),
                bytes.len() / entry_len,
                count,
            )?;
        }
    }
    expect_errno(
        "a table with too little room",
        near.file.option(SOL_RDS, RDS_INFO_SOCKETS, 1),
        Errno::ENOSPC,
    )
}

/// A socket is told the latencies that it has asked for, and can ask only for those that exist.
fn latencies(rds: &Sockets<Rds>) -> Result<()> {
    let [near, far] = rds.pair()?;
    let ask = |rx_traces, rx_trace_pos| {
        let wish = rds_rx_trace_so {
            rx_traces,
            rx_trace_pos,
        };
        far.file
            .set_option(SOL_RDS, SO_RDS_MSG_RXPATH_LATENCY, Data::of(wish))
    };
    let stages = [
        RDS_MSG_RX_DGRAM_DELIVERED,
        RDS_MSG_RX_HDR_TO_DGRAM_START,
        RDS_MSG_RX_DGRAM_REASSEMBLE,
    ];
    expect_refused(
        "ask for too many latencies",
        ask(RDS_MSG_RX_DGRAM_TRACE_MAX + 1, stages),
    )?;
    expect_refused(
        "ask for an unknown latency",
        ask(1, [RDS_MSG_RX_DGRAM_TRACE_MAX, 0, 0]),
    )?;
    ask(3, stages).context("ask for all latencies")?;
    near.send(0..10, 0).context("send")?;
    // A `struct rds_cmsg_rx_trace` starts as the wish does.
    let told: rds_rx_trace_so = expect_control(&far, RDS_CMSG_RXPATH_LATENCY)?;
    expect_eq("stages", (told.rx_traces, told.rx_trace_pos), (3, stages))
}

/// A receive whose control message cannot be stored fails, and keeps no hold on its message.
fn bad_control(rds: &Sockets<Rds>) -> Result<()> {
    let [near, far] = rds.pair()?;
    far.file.turn_on(libc::SOL_SOCKET, libc::SO_TIMESTAMP)?;
    near.send(0..10, 0).context("send")?;
    far.await_input()?;
    expect_errno(
        "receive",
        far.file.receive_with_bad_control(&far.memory, 0..10),
        Errno::EFAULT,
    )?;
    // The module warns at its unloading of a message that is still held.
    near.transfer(&far, 100)
}

/// Frees and invalidates a region that `owner` has lent.
fn take_back(owner: &Socket, cookie: u64) -> Result<()> {
    let free = rds_free_mr_args {
        cookie,
        flags: RDS_RDMA_INVALIDATE,
    };
    Ok(owner
        .file
        .set_option(SOL_RDS, RDS_FREE_MR, Data::of(free))?)
}
