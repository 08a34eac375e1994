// SPDX-License-Identifier: GPL-2.0-only

//! MPA's start-up, with siw on each side of it.

use super::support::*;
use crate::executor::File;
use crate::fixtures::SoftDevice;
use crate::fixtures::tcp_wire::usual;
use crate::peers::iwarp::Startup;
use crate::sys::Errno;
use crate::sys::scheduler::{self, Rank};

tests! {
    "iwarp.startup" { devices: ["siw"], sides: ["native"] }
    active {}
    passive {}
    peer_to_peer {}
    rejection {}
    longest_data {}
    limits_of_reads {}
    bad_requests {}
    bad_replies {}
    reply_without_limits {}
    closed_at_once {}
    nobody_listens {}
    timeouts { idle: 20 }
}

/// Cuts a frame around the end of each part. Byte by byte, a slow kernel would reach siw's timeout.
fn pieces(frame: &[u8]) -> Vec<&[u8]> {
    let cuts = [0, 1, 16, 19, 20, 21, 24, frame.len() - 1, frame.len()];
    Vec::from_iter(cuts.windows(2).map(|cut| &frame[cut[0]..cut[1]]))
}

/// siw's request has its limits and data. It takes a reply that comes in pieces.
fn active(wire: &TcpWire) -> Result<()> {
    let Link { qp, id, peer } = wire.dial(b"hello")?;
    peer.expect_startup(usual(Startup::request()).data(b"hello"))?;
    peer.write_apart(pieces(&usual(Startup::reply()).data(b"hi").encode()))?;
    let got = id.expect(RDMA_CM_EVENT_ESTABLISHED)?.conn();
    expect_bytes(
        "the private data",
        &got.private_data[..got.private_data_len.into()],
        b"hi",
    )?;
    qp.expect_state(IB_QPS_RTS)?;
    id.disconnect()?;
    peer.expect_closed()
}

/// siw replies in the revision of the request, whether that comes at once or in pieces.
fn passive(wire: &TcpWire) -> Result<()> {
    for (request, reply, is_whole) in [
        (Startup::request(), Startup::reply(), true),
        (usual(Startup::request()), usual(Startup::reply()), false),
    ] {
        let (listener, peer) = wire.listen()?;
        let frame = request.data(b"hello").encode();
        peer.write_apart(if is_whole {
            vec![&frame[..]]
        } else {
            pieces(&frame)
        })?;
        let (server, event) = listener.expect_request()?;
        let got = event.conn();
        expect_bytes(
            "the private data",
            &got.private_data[..got.private_data_len.into()],
            b"hello",
        )?;
        server.accept(TcpWire::parameters(&wire.qp(IB_UVERBS_QPT_RC)?, b"hi"))?;
        peer.expect_startup(reply.data(b"hi"))?;
        server.expect(RDMA_CM_EVENT_ESTABLISHED)?;
        drop(peer);
        server.expect(RDMA_CM_EVENT_DISCONNECTED)?;
    }
    Ok(())
}

/// In peer-to-peer mode, the connection is established only by the empty write that was agreed on.
/// It ends when a send shows that the peer has gone.
fn peer_to_peer(wire: &TcpWire) -> Result<()> {
    // In the first limit this bit asks for the mode, and in the second it offers a write.
    let limit = 0x8000 | u16::from(TcpWire::READS);
    let (listener, peer) = wire.listen()?;
    peer.write(&Startup::request().reads(limit, limit).encode())?;
    let (server, _) = listener.expect_request()?;
    let qp = wire.qp(IB_UVERBS_QPT_RC)?;
    server.accept(TcpWire::parameters(&qp, &[]))?;
    peer.expect_startup(Startup::reply().reads(limit, limit))?;
    wire.channel.expect_no_more()?;
    peer.send(tagged(
        WRITE,
        Remote {
            address: 0,
            rkey: 1,
        },
    ))?;
    server.expect(RDMA_CM_EVENT_ESTABLISHED)?;
    // That write reached siw in a softirq, and the RST will from the socket's backlog. So lockdep sees both.
    peer.vanish()?;
    qp.post(SendWr::new(1, Operation::Send, &[]))?;
    server.expect(RDMA_CM_EVENT_DISCONNECTED)?;
    Ok(())
}

/// A rejection is a reply with a flag, after which the connection is closed.
fn rejection(wire: &TcpWire) -> Result<()> {
    let (listener, peer) = wire.listen()?;
    peer.write(&Startup::request().encode())?;
    listener.expect_request()?.0.reject(b"no")?;
    peer.expect_startup(Startup::reply().with(Startup::REJECT).data(b"no"))?;
    peer.expect_closed()
}

/// The longest private data that siw accepts goes out with its right length.
fn longest_data(wire: &TcpWire) -> Result<()> {
    let data = random(252);
    wire.dial(&data)?
        .peer
        .expect_startup(usual(Startup::request()).data(&data))
}

/// Each side sends no more reads than the other takes, and the QP says so.
fn limits_of_reads(wire: &TcpWire) -> Result<()> {
    let (listener, peer) = wire.listen()?;
    peer.write(&Startup::request().reads(4, 16).encode())?;
    let (qp, (server, _)) = (wire.qp(IB_UVERBS_QPT_RC)?, listener.expect_request()?);
    server.accept(rdma_ucm_conn_param {
        responder_resources: 16,
        initiator_depth: 8,
        ..rdma_ucm_conn_param::new(qp.qpn, &[])
    })?;
    peer.expect_startup(Startup::reply().reads(16, 4))?;
    let got = qp.query()?;
    expect_eq(
        "reads taken and sent",
        (got.max_dest_rd_atomic, got.max_rd_atomic),
        (16, 4),
    )
}

/// A request that siw cannot serve never reaches the listener, and its connection is closed.
fn bad_requests(wire: &TcpWire) -> Result<()> {
    let request = Startup::request;
    let refusal = || Some(Startup::reply().with(Startup::REJECT));
    let no_limits = |frame| {
        Startup {
            revision: 2,
            ..frame
        }
        .with(Startup::ENHANCED)
    };
    for (what, bytes, reply) in [
        ("a reply's key", Startup::reply().encode(), None),
        (
            "revision 3",
            Startup {
                revision: 3,
                ..request()
            }
            .encode(),
            None,
        ),
        ("too much data", request().data(&[0; 513]).encode(), None),
        (
            "a byte after it",
            [request().encode(), vec![0]].concat(),
            None,
        ),
        (
            "a byte after its data",
            [request().data(b"x").encode(), vec![0]].concat(),
            None,
        ),
        (
            "markers",
            request().with(Startup::MARKERS).data(b"x").encode(),
            refusal(),
        ),
        (
            "no limits",
            no_limits(request()).encode(),
            refusal().map(no_limits),
        ),
    ] {
        let (_, peer) = wire.listen()?;
        peer.write(&bytes)?;
        reply
            .map_or(Ok(()), |reply| peer.expect_startup(reply))
            .and_then(|()| peer.expect_closed())
            .context(what)?;
    }
    // A peer that says nothing, and hangs up once it is accepted. `closed_at_once` hangs up before.
    let silent = wire.listen()?;
    wait::until_idle()?;
    drop(silent);
    wire.channel.expect_no_more()
}

fn expect_refusal(wire: &TcpWire, reply: Option<Startup>, kind: u32, errno: i32) -> Result<()> {
    let Link { id, peer, .. } = wire.dial(&[])?;
    peer.expect_startup(usual(Startup::request()))?;
    match reply {
        Some(reply) => peer.write(&reply.encode())?,
        None => drop(peer),
    }
    id.expect_with(kind, -errno)?;
    Ok(())
}

/// A reply that siw cannot go on with ends the attempt, with an event that fits.
fn bad_replies(wire: &TcpWire) -> Result<()> {
    let good = || usual(Startup::reply());
    for (what, reply, kind, errno) in [
        (
            "a request's key",
            Some(usual(Startup::request())),
            RDMA_CM_EVENT_CONNECT_ERROR,
            libc::EINVAL,
        ),
        (
            "revision 3",
            Some(Startup {
                revision: 3,
                ..good()
            }),
            RDMA_CM_EVENT_CONNECT_ERROR,
            libc::EINVAL,
        ),
        (
            "too many reads",
            Some(Startup::reply().reads(2, 0x3fff)),
            RDMA_CM_EVENT_CONNECT_ERROR,
            libc::EINVAL,
        ),
        (
            "markers",
            Some(good().with(Startup::MARKERS)),
            RDMA_CM_EVENT_REJECTED,
            libc::ECONNREFUSED,
        ),
        (
            "a rejection",
            Some(good().with(Startup::REJECT)),
            RDMA_CM_EVENT_REJECTED,
            libc::ECONNRESET,
        ),
        ("a close", None, RDMA_CM_EVENT_REJECTED, libc::ECONNRESET),
    ] {
        expect_refusal(wire, reply, kind, errno).context(what)?;
    }
    Ok(())
}

/// So does one that says that it has limits for reads, and has no data at all.
fn reply_without_limits(wire: &TcpWire) -> Result<()> {
    expect_refusal(
        wire,
        Some(Startup {
            data: Vec::new(),
            ..usual(Startup::reply())
        }),
        RDMA_CM_EVENT_CONNECT_ERROR,
        libc::EINVAL,
    )
}

/// A connection to a closed port fails at once.
fn nobody_listens(wire: &TcpWire) -> Result<()> {
    let client = wire
        .channel
        .id(RDMA_PS_TCP)?
        .reach(SoftDevice::with_fresh_port(SoftDevice::IPV4))?;
    expect_errno(
        "CONNECT",
        client.connect(TcpWire::parameters(&wire.qp(IB_UVERBS_QPT_RC)?, &[])),
        Errno::ECONNREFUSED,
    )
}

/// siw waits five seconds for a request, and ten for a reply.
fn timeouts(wire: &TcpWire) -> Result<()> {
    let (_, peer) = wire.listen()?;
    wait::expect_timer("close", 5000..=5000, |time| peer.hears_within(time))?;
    let link = wire.dial(&[])?;
    wait::expect_timer("end of the attempt", 10_000..=10_000, |time| {
        wire.channel.has_event_within(time)
    })?;
    link.id
        .expect_with(RDMA_CM_EVENT_UNREACHABLE, -libc::ETIMEDOUT)?;
    Ok(())
}

/// A listener outlives a peer that hangs up before siw has accepted its socket.
fn closed_at_once(wire: &TcpWire) -> Result<()> {
    let address = SoftDevice::with_fresh_port(SoftDevice::IPV4);
    let listener = wire.channel.id(RDMA_PS_TCP)?.serve(address)?;
    let connect = || <File>::dial(address);
    // This peer holds a reference to the listener. A kernel that drops one too many then fails in
    // the same way each time, and does not call through freed memory.
    let silent = connect()?;
    wait::until_idle()?;
    scheduler::at(Rank::Above, || connect().map(drop))?;
    wait::until_idle()?;
    let second = expect_ok("a second connection", connect());
    wait::until_idle()?;
    listener.destroy()?;
    drop(silent);
    wait::until_idle().and(second.map(drop))
}
