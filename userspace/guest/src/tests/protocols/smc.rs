// SPDX-License-Identifier: GPL-2.0-only

//! What only SMC has: the ways of a TCP socket, the fallback to TCP, and groups of links.

use crate::clients::genetlink::Family;
use crate::clients::{link, nldev};
use crate::fixtures::protocols::smc::{Smc, SocketKind};
use crate::fixtures::protocols::sockets::{Network, Socket, Sockets};
use crate::tests::prelude::*;
use rdmatest_ops::netlink::{Body, Message, attribute};
use rdmatest_ops::uapi::smc::*;
use rustix::event::PollFlags;
use std::net::SocketAddr;
use std::time::Duration;

tests! {
    "smc.streams" { devices: ["rxe"], sides: ["native"] }

    refusals {}
    fallback {}
    slow_client {}
    without_waiting {}
    errors_without_waiting {}
    internet_family {}
    half_close {}
    queues {}
    cork {}
    urgent {}
    virtual_buffers {}
    idle { idle: 1000 }
    netlink {}
    failover { idle: 600, log_sets: ["any_rxe_refused_modify_qp"] }
}

const SMC: SocketKind = SocketKind::SMC;
const TCP: SocketKind = SocketKind::TCP;

fn exchange([near, far]: &[Socket; 2], len: usize) -> Result<()> {
    near.transfer(far, len)
        .and_then(|()| far.transfer(near, len))
}

/// A port with no listener refuses, and a listener may close before it has accepted.
fn refusals(smc: &Sockets<Smc>) -> Result<()> {
    let (listener, address) = smc.listen(SMC)?;
    let waiting = Socket::new(smc.socket(Smc::CLIENT, SMC)?)?;
    waiting
        .file
        .request_connection(address)
        .context("connect")?;
    expect_errno(
        "connect twice",
        waiting.file.request_connection(address),
        Errno::EISCONN,
    )?;
    wait::until_idle()?;
    drop(listener);
    waiting.await_input()?;
    let received = waiting.receive(0..1, 0);
    expect_that(
        "the end of the connection",
        !matches!(received, Ok(1..) | Err(Errno::EAGAIN)),
        received,
    )?;
    let late = smc.socket(Smc::CLIENT, SMC)?;
    expect_errno(
        "connect to a closed port",
        late.request_connection(address),
        Errno::ECONNREFUSED,
    )
}

/// SMC talks TCP to a peer that knows no better, and when the two share no enterprise id.
fn fallback(smc: &Sockets<Smc>) -> Result<()> {
    Family::find(SMC_GENL_FAMILY_NAME)?.ask(SMC_NETLINK_REMOVE_UEID, Smc::enterprise_id())?;
    for kinds in [[SMC, TCP], [TCP, SMC], [SMC, SMC]] {
        let pair = smc.pair_of(kinds)?;
        let mut modes = [smc.modes(Smc::CLIENT)?, smc.modes(Smc::SERVER)?].concat();
        modes.dedup();
        expect_eq(
            "modes of the sockets",
            modes,
            vec![SMC_DIAG_MODE_FALLBACK_TCP],
        )?;
        exchange(&pair, 100_000)?;
        pair[0]
            .file
            .shut_down(libc::SHUT_RDWR)
            .context("shut down")?;
    }
    Ok(())
}

/// A client gets RDMA even if the server answers before it has run again.
fn slow_client(smc: &Sockets<Smc>) -> Result<()> {
    let (listener, address) = smc.listen(SMC)?;
    let client = smc.socket(Smc::CLIENT, SMC)?;
    sys::scheduler::at(sys::scheduler::Rank::Below, || {
        client.request_connection(address)
    })
    .context("connect")?;
    let _server = Smc::accept(&listener)?;
    drop(listener);
    smc.expect_rdma()
}

fn start_connecting(smc: &Smc, address: SocketAddr) -> Result<Socket> {
    let client = Socket::new(smc.socket(Smc::CLIENT, SMC)?)?;
    client.file.stop_blocking()?;
    expect_errno(
        "connect",
        client.file.request_connection(address),
        Errno::EINPROGRESS,
    )?;
    Ok(client)
}

/// A socket that does not block connects in the background, and says when it has.
fn without_waiting(smc: &Sockets<Smc>) -> Result<()> {
    let (listener, address) = smc.listen(SMC)?;
    let client = start_connecting(smc, address)?;
    expect_eq(
        "events of the client",
        client.file.poll(PollFlags::OUT, Some(wait::timeout()))?,
        PollFlags::OUT,
    )?;
    let server = Smc::accept(&listener)?;
    drop(listener);
    smc.expect_rdma()?;
    exchange(&[client, server], 100_000)
}

/// Such a socket also says why it could not connect, as one of TCP does.
fn errors_without_waiting(smc: &Sockets<Smc>) -> Result<()> {
    let (_, closed_port) = smc.listen(SMC)?;
    let no_host = SocketAddr::new(Smc::UNUSED_ADDRESS.into(), closed_port.port());
    for (address, errno) in [
        (closed_port, Errno::ECONNREFUSED),
        (no_host, Errno::EHOSTUNREACH),
    ] {
        let client = start_connecting(smc, address)?;
        // ARP gives up after three seconds.
        let events = client.file.poll(PollFlags::OUT, Some(wait::timeout()))?;
        expect_that(
            "an error among the events",
            events.contains(PollFlags::ERR),
            events,
        )?;
        let (_, error) = client.file.option(libc::SOL_SOCKET, libc::SO_ERROR, 4)?;
        expect_eq("error of the socket", Errno(i32::parse(&error)), errno)?;
    }
    Ok(())
}

/// `IPPROTO_SMC` gives a socket of `AF_INET` the same connection.
fn internet_family(smc: &Sockets<Smc>) -> Result<()> {
    let pair = smc.pair_of([SocketKind::SMC_IN_INET; 2])?;
    smc.expect_rdma()?;
    exchange(&pair, 100_000)
}

/// After one side has shut its writing down, its peer reads the rest and then the end, and can still answer.
fn half_close(smc: &Sockets<Smc>) -> Result<()> {
    for first in [Smc::CLIENT, Smc::SERVER] {
        let pair = smc.pair()?;
        let (near, far) = (&pair[first], &pair[1 - first]);
        near.send(0..10, 0).context("send")?;
        near.file.shut_down(libc::SHUT_WR).context("shut down")?;
        expect_errno("send after the shutdown", near.send(0..1, 0), Errno::EPIPE)?;
        wait::until_idle()?;
        expect_eq(
            "rest and end",
            [far.receive(0..100, 0)?, far.receive(0..100, 0)?],
            [10, 0],
        )?;
        far.transfer(near, 5000)?;
        far.file.shut_down(libc::SHUT_RDWR).context("shut down")?;
        near.await_input()?;
        expect_eq("end", near.receive(0..100, 0)?, 0)?;
    }
    Ok(())
}

fn count(socket: &Socket, name: &'static str, request: u32) -> Result<u32> {
    Ok(socket
        .file
        .ioctl(request, Call::new(name, Data::room::<u32>()))
        .ok()
        .context(name)?
        .data[0]
        .parse())
}

/// A sender fills both buffers and must then wait. The two queues hold what it has sent, and a look leaves them alone.
fn queues(smc: &Sockets<Smc>) -> Result<()> {
    let [near, far] = smc.pair()?;
    let data = near.fill(0..Socket::ROOM);
    let mut sent = 0;
    while let Ok(len @ 1..) = near.send(sent..data.len(), 0) {
        sent += len;
        wait::until_idle()?;
    }
    expect_errno(
        "send with full buffers",
        near.send(sent..data.len(), 0),
        Errno::EAGAIN,
    )?;
    let queued = count(&near, "SIOCOUTQ", libc::TIOCOUTQ as u32)?
        + count(&far, "SIOCINQ", libc::FIONREAD as u32)?;
    expect_eq("bytes in the queues", queued as usize, sent)?;
    expect_eq(
        "length of a look",
        far.receive(0..100, libc::MSG_PEEK)?,
        100,
    )?;
    let mut received = 0;
    while received < sent {
        far.await_input()?;
        received += far.receive(received..sent, 0).context("receive")?;
    }
    expect_bytes("the data", &far.bytes(0..sent), &data[..sent])
}

/// A corked socket holds a little data back until it is uncorked.
fn cork(smc: &Sockets<Smc>) -> Result<()> {
    let [near, far] = smc.pair()?;
    near.file.turn_on(libc::IPPROTO_TCP, libc::TCP_CORK)?;
    near.send(0..10, 0).context("send")?;
    wait::until_idle()?;
    expect_errno(
        "receive from a corked peer",
        far.receive(0..100, 0),
        Errno::EAGAIN,
    )?;
    near.file
        .set_option(libc::IPPROTO_TCP, libc::TCP_CORK, Data::of(0_u32))?;
    far.await_input()?;
    expect_eq("length of the data", far.receive(0..100, 0)?, 10)
}

/// The last byte of urgent data is announced, can be read ahead of the rest, and is left out of the stream.
fn urgent(smc: &Sockets<Smc>) -> Result<()> {
    let [near, far] = smc.pair()?;
    let data = near.fill(0..10);
    near.send(0..10, libc::MSG_OOB).context("send")?;
    expect_eq(
        "events",
        far.file.poll(PollFlags::PRI, Some(wait::timeout()))?,
        PollFlags::PRI,
    )?;
    expect_eq(
        "length of the urgent data",
        far.receive(9..20, libc::MSG_OOB)?,
        1,
    )?;
    expect_eq("length of the rest", far.receive(0..9, 0)?, 9)?;
    expect_bytes("the data", &far.bytes(0..10), &data)
}

/// Buffers that are not contiguous are registered page by page, and carry the right data.
fn virtual_buffers(smc: &Sockets<Smc>) -> Result<()> {
    for namespace in &smc.namespaces {
        namespace.set("smc/smcr_buf_type", 1)?;
    }
    exchange(&smc.pair()?, 300_000)
}

/// The state of each link that is active, or is still being set up.
fn link_states() -> Result<Vec<u32>> {
    let replies = Family::find(SMC_GENL_FAMILY_NAME)?.dump(SMC_NETLINK_GET_LINK_SMCR)?;
    let state = |reply: &Message| {
        let link = attribute(&reply.0, SMC_GEN_LINK_SMCR)?;
        attribute(link, SMC_NLA_LINK_STATE).map(u32::parse)
    };
    Ok(replies.iter().filter_map(state).collect())
}

fn links() -> Result<usize> {
    Ok(link_states()?.len())
}

/// Only these can take over a stream.
fn active_links() -> Result<usize> {
    let states = link_states()?.into_iter();
    Ok(states.filter(|state| *state == SMC_LNK_ACTIVE).count())
}

/// A silent link answers its tests and stays. Ten minutes after its last connection, it goes.
fn idle(smc: &Sockets<Smc>) -> Result<()> {
    let pair = smc.pair()?;
    std::thread::sleep(Duration::from_secs(100));
    exchange(&pair, 100)?;
    drop(pair);
    std::thread::sleep(Duration::from_secs(700));
    expect_eq("links", links()?, 0)
}

fn name_network(names: &Family, name: &str, attribute: u16, member: &str) -> Result<(), Errno> {
    names
        .ask(
            SMC_PNETID_ADD,
            Body::default()
                .string(SMC_PNETID_NAME, name)
                .string(attribute, member),
        )
        .map(drop)
}

/// Each dump lists what there is, and the table of networks takes and gives up its entries.
fn netlink(smc: &Sockets<Smc>) -> Result<()> {
    exchange(&smc.pair()?, 100)?;
    let family = Family::find(SMC_GENL_FAMILY_NAME)?;
    let dumps = [
        (SMC_NETLINK_GET_SYS_INFO, 1),
        (SMC_NETLINK_GET_LGR_SMCR, 2),
        (SMC_NETLINK_GET_DEV_SMCR, 2),
        (SMC_NETLINK_GET_STATS, 1),
        (SMC_NETLINK_GET_FBACK_STATS, 0),
        (SMC_NETLINK_DUMP_UEID, 1),
    ];
    for (cmd, count) in dumps {
        let name = smc_commands.name(cmd.into()).unwrap_or_default();
        expect_eq(
            &format!("replies to {name}"),
            family.dump(cmd).context(name)?.len(),
            count,
        )?;
    }
    expect_errno(
        "add an enterprise id twice",
        family.ask(SMC_NETLINK_ADD_UEID, Smc::enterprise_id()),
        Errno::EEXIST,
    )?;

    let names = Family::find(SMCR_GENL_FAMILY_NAME)?;
    expect_errno(
        "a name with a space",
        name_network(&names, "A B", SMC_PNETID_ETHNAME, "lo"),
        Errno::EINVAL,
    )?;
    name_network(&names, "ONE", SMC_PNETID_ETHNAME, &Smc::interface(0))?;
    name_network(
        &names,
        "TWO",
        SMC_PNETID_IBNAME,
        &Smc::device(0, Smc::CLIENT),
    )?;
    expect_eq("networks", names.dump(SMC_PNETID_GET)?.len(), 2)?;
    let one = || Body::default().string(SMC_PNETID_NAME, "ONE");
    expect_eq(
        "networks of one name",
        names.ask(SMC_PNETID_GET, one())?.len(),
        1,
    )?;
    names.ask(SMC_PNETID_DEL, one())?;
    expect_errno(
        "delete a network twice",
        names.ask(SMC_PNETID_DEL, one()),
        Errno::ENOENT,
    )?;
    names.ask(SMC_PNETID_FLUSH, Body::default())?;
    expect_eq("networks", names.dump(SMC_PNETID_GET)?.len(), 0)
}

/// With two devices on each side, a group gets a second link, and a stream goes on when either link is lost.
fn failover(smc: &Sockets<Smc>) -> Result<()> {
    smc.add_wire()?;
    let names = Family::find(SMCR_GENL_FAMILY_NAME)?;
    for (side, name) in [(Smc::CLIENT, "CLIENT"), (Smc::SERVER, "SERVER")] {
        for wire in 0..2 {
            name_network(&names, name, SMC_PNETID_IBNAME, &Smc::device(wire, side))?;
        }
        smc.namespaces[side]
            .enter(|| name_network(&names, name, SMC_PNETID_ETHNAME, &Smc::interface(0)))?;
    }
    wait::until_idle()?;
    let pairs = [smc.pair()?, smc.pair()?];
    let exchange_all = || pairs.iter().try_for_each(|pair| exchange(pair, 100_000));
    wait::until_eq("links of both sides", active_links, 4)?;
    exchange_all()?;
    link::set_up(&Smc::interface(1), false)?;
    wait::until_eq("links after a loss", links, 2)?;
    exchange_all()?;
    link::set_up(&Smc::interface(1), true)?;
    wait::until_eq("links after the return", active_links, 4)?;
    nldev::delete(&Smc::device(0, Smc::CLIENT))?;
    exchange_all().context("on the link that has returned")
}
