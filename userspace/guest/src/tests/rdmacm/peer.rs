// SPDX-License-Identifier: GPL-2.0-only

//! The InfiniBand CM against a scripted peer: its messages, and what it does when they are lost,
//! repeated or wrong.

use super::stage::*;
use super::support::*;
use crate::devices::wire;
use crate::ucma::Id;
use ib_wire::cm::*;
use std::time::Duration;

tests! {
    "rdmacm.peer" { devices: ["rxe"], sides: ["native"], config: ["VETH"] }
    active {}
    passive {}
    duplicate_request {}
    duplicate_reply {}
    stale_request {}
    stale_reply {}
    bad_requests {}
    strangers {}
    rejected {}
    destroyed {}
    data_before_ready {}
    moved_neighbour {}
    unknown_service {}
    no_ready { idle: 10 }
    patience { idle: 300 }
    no_disconnected { idle: 90 }
    time_wait { idle: 10 }
    no_service_reply { idle: 90 }
}

/// A REQ has the client's parameters, addresses and data, and a DREQ of the peer ends the connection.
fn active(stage: &Stage) -> Result<()> {
    let client = stage.client(TCP)?;
    client.connect(Parameters {
        reads_in: 2,
        reads_out: 8,
        retries: 5,
        rnr_retries: 6,
        flow_control: 1,
        srq: 1,
        ..Parameters::new(OUR_QPN, b"hello")
    })?;
    let (got, data): (Request, _) = stage.peer.expect_with()?;
    let [theirs, ours] = stage.gids();
    expect_eq(
        "service, QP and transport",
        (got.service_id, got.qpn, got.transport),
        (service(TCP, PORT), OUR_QPN, 0),
    )?;
    expect_eq(
        "parameters",
        (
            got.responder_resources,
            got.initiator_depth,
            got.retries,
            got.rnr_retries,
            got.flow_control,
            got.srq,
        ),
        (2, 8, 5, 6, true, true),
    )?;
    expect_eq(
        "path",
        (got.local_gid, got.remote_gid, got.pkey, got.mtu),
        (ours, theirs, 0xffff, 3),
    )?;
    expect_eq(
        "timers",
        (got.local_timeout, got.remote_timeout, got.cm_retries),
        (20, 20, 15),
    )?;
    let header = Stage::ip_header(client.addresses()?.source_port(), [ours, theirs]);
    expect_bytes(
        "the private data",
        &data,
        &padded::<92>(&[&header, &b"hello"[..]].concat()),
    )?;

    stage
        .peer
        .send_with(stage.reply(got.local_id), b"welcome")?;
    expect_data(&client.expect(event::CONNECT_RESPONSE)?, b"welcome", 196)?;
    let (rtr, rts) = (
        client.qp_attributes(state::RTR)?,
        client.qp_attributes(state::RTS)?,
    );
    expect_eq(
        "QP and PSNs",
        (rtr.peer_qpn, rtr.receive_psn, rts.send_psn),
        (stage.qpn, got.psn, 0x33_3333),
    )?;
    client.accept(Parameters::ZERO)?;
    stage.peer.expect::<Ready>()?;

    stage.peer.expect_ignored(Disconnect {
        remote_qpn: OUR_QPN + 1,
        ..stage.disconnect(got.local_id)
    })?;
    stage.channel.expect_no_more()?;
    stage.peer.send(stage.disconnect(got.local_id))?;
    client.expect(event::DISCONNECTED)?;
    stage.peer.expect_ignored(stage.disconnect(got.local_id))?;
    client.disconnect()?;
    let answer = Disconnected {
        local_id: got.local_id,
        remote_id: stage.id,
    };
    expect_eq("DREP", stage.peer.expect()?, answer)?;
    stage.peer.exchange(stage.disconnect(got.local_id), answer)
}

/// A REP has the server's parameters and data, and its DREQ names the peer's QP.
fn passive(stage: &Stage) -> Result<()> {
    let server = stage.asked()?;
    expect_eq(
        "peer's address",
        server.addresses()?.destination,
        padded(&socket_address((stage.wire.ipv4.peer, 9).into())),
    )?;
    server.accept(Parameters {
        rnr_retries: 3,
        srq: 1,
        ..Parameters::new(OUR_QPN, b"welcome")
    })?;
    let (got, data): (Reply, _) = stage.peer.expect_with()?;
    expect_eq(
        "REP",
        (got.remote_id, got.qpn, got.rnr_retries, got.srq),
        (stage.id, OUR_QPN, 3, true),
    )?;
    expect_bytes("the private data", &data, &padded::<196>(b"welcome"))?;
    let rtr = server.qp_attributes(state::RTR)?;
    expect_eq(
        "QP, PSN and MTU",
        (rtr.peer_qpn, rtr.receive_psn, rtr.mtu),
        (stage.qpn, got.psn, 2),
    )?;

    let ready = Ready {
        local_id: stage.id,
        remote_id: got.local_id,
    };
    (0..2).try_for_each(|_| stage.peer.send(ready))?;
    server.expect(event::ESTABLISHED)?;
    stage.channel.expect_no_more()?;
    server.disconnect()?;
    expect_eq(
        "DREQ",
        stage.peer.expect()?,
        Disconnect {
            local_id: got.local_id,
            remote_id: stage.id,
            remote_qpn: stage.qpn,
            reserved: 0,
        },
    )?;
    stage.peer.send(Disconnected {
        local_id: stage.id,
        remote_id: got.local_id,
    })?;
    server.expect(event::DISCONNECTED).map(drop)
}

/// A REQ that comes again is no second request. While the server thinks, it is answered by an MRA.
fn duplicate_request(stage: &Stage) -> Result<()> {
    let server = stage.asked()?;
    stage.ask(stage.request())?;
    let got: Received = stage.peer.expect()?;
    expect_eq(
        "MRA",
        (got.remote_id, got.received, got.timeout),
        (stage.id, 0, 24),
    )?;
    server.accept(Parameters::new(OUR_QPN, &[]))?;
    stage.peer.expect::<Reply>()?;
    stage.ask(stage.request())?;
    stage.channel.expect_no_more()
}

/// A REP that comes again is answered by an MRA while the client thinks, and then by the RTU again.
fn duplicate_reply(stage: &Stage) -> Result<()> {
    let (client, ours) = stage.answered()?;
    stage.peer.exchange(
        stage.reply(ours),
        Received {
            local_id: ours,
            remote_id: stage.id,
            received: 1,
            timeout: 24,
            ..Received::ZERO
        },
    )?;
    client.accept(Parameters::ZERO)?;
    let ready: Ready = stage.peer.expect()?;
    stage.peer.exchange(stage.reply(ours), ready)?;
    stage.channel.expect_no_more()
}

/// A new request from a QP that is connected is rejected as stale, and the old connection is ended.
fn stale_request(stage: &Stage) -> Result<()> {
    let (_, ours) = stage.connected()?;
    stage.listen()?;
    stage.ask(Request {
        local_id: stage.id + 1,
        ..stage.request()
    })?;
    expect_eq(
        "rejected id",
        stage.expect_reject(reason::STALE, 0)?.remote_id,
        stage.id + 1,
    )?;
    expect_eq(
        "id of the DREQ",
        stage.peer.expect::<Disconnect>()?.local_id,
        ours,
    )?;
    stage.channel.expect_no_more()
}

/// So is a reply from such a QP.
fn stale_reply(stage: &Stage) -> Result<()> {
    let ((_, old), (_, new)) = (stage.connected()?, stage.connecting()?);
    stage.peer.send(Reply {
        local_id: stage.id + 1,
        ..stage.reply(new)
    })?;
    stage.expect_reject(reason::STALE, 1)?;
    expect_eq(
        "id of the DREQ",
        stage.peer.expect::<Disconnect>()?.local_id,
        old,
    )?;
    stage.channel.expect_no_more()
}

/// A request that fits no listener is rejected with its reason, and the listener hears nothing.
fn bad_requests(stage: &Stage) -> Result<()> {
    stage.listen()?;
    let header = Stage::ip_header(9, stage.gids());
    let with = |at: usize, byte: u8| [&header[..at], &[byte], &header[at + 1..]].concat();
    let good = stage.request();
    let cases = [
        (
            "another port",
            Request {
                service_id: service(TCP, 9),
                ..good
            },
            header.clone(),
            reason::INVALID_SERVICE_ID,
        ),
        (
            "another GID",
            Request {
                remote_gid: good.local_gid,
                ..good
            },
            header.clone(),
            reason::INVALID_GID,
        ),
        (
            "UC",
            Request {
                transport: 1,
                ..good
            },
            header.clone(),
            reason::CONSUMER,
        ),
        ("a later header", good, with(0, 0x10), reason::CONSUMER),
        ("IPv5", good, with(1, 0x50), reason::CONSUMER),
        ("another address", good, with(35, 77), reason::CONSUMER),
    ];
    for (n, (what, request, header, reason)) in (0..).zip(cases) {
        stage.peer.send_with(
            Request {
                local_id: stage.id + n,
                qpn: stage.qpn + n,
                ..request
            },
            &header,
        )?;
        stage.expect_reject(reason, 0).context(what)?;
    }
    stage.channel.expect_no_more()
}

/// Messages with an id of another connection change nothing. A DREQ is still answered, so that its sender can finish.
fn strangers(stage: &Stage) -> Result<()> {
    let (_, ours) = stage.connected()?;
    for (local_id, remote_id) in [(stage.id + 1, ours), (stage.id, ours ^ 1 << 30)] {
        stage.peer.expect_ignored(Reply {
            local_id,
            ..stage.reply(remote_id)
        })?;
        stage.peer.expect_ignored(Ready {
            local_id,
            remote_id,
        })?;
        stage.peer.expect_ignored(Received {
            local_id,
            remote_id,
            received: 1,
            ..Received::ZERO
        })?;
        stage.peer.expect_ignored(Reject {
            local_id,
            remote_id,
            rejected: 1,
            reason: reason::CONSUMER,
            ..Reject::ZERO
        })?;
        stage.peer.expect_ignored(Disconnected {
            local_id,
            remote_id,
        })?;
        stage.peer.exchange(
            Disconnect {
                local_id,
                ..stage.disconnect(remote_id)
            },
            Disconnected {
                local_id: remote_id,
                remote_id: local_id,
            },
        )?;
    }
    // These name the connection, but not in its state. RoCE has no other path to load.
    let (local_id, remote_id) = (stage.id, ours);
    stage.peer.expect_ignored(Disconnected {
        local_id,
        remote_id,
    })?;
    stage.peer.expect_ignored(Received {
        local_id,
        remote_id,
        received: 2,
        ..Received::ZERO
    })?;
    stage.peer.expect_ignored(LoadPath {
        local_id,
        remote_id,
        ..LoadPath::ZERO
    })?;
    stage.channel.expect_no_more()
}

/// A REJ reaches an id in each state of its set-up, with its reason and data.
fn rejected(stage: &Stage) -> Result<()> {
    let expect = |id: Id<'_>, remote_id: u32, rejected: u8, reason: u16| {
        let info = padded(&GUID.to_be_bytes());
        stage.peer.send_with(
            Reject {
                local_id: stage.id,
                remote_id,
                rejected,
                reason,
                info_len: 8,
                info,
                ..Reject::ZERO
            },
            b"no",
        )?;
        expect_data(&id.expect_with(event::REJECTED, reason.into())?, b"no", 148)
    };
    let (client, ours) = stage.connecting()?;
    expect(client, ours, 0, reason::CONSUMER)?;
    // A peer that gives up may not know our id, and names its own adapter.
    let (server, _) = stage.accepted()?;
    expect(server, 0, 2, reason::TIMEOUT)?;
    let (client, ours) = stage.answered()?;
    expect(client, ours, 2, reason::CONSUMER)
}

/// An id that is destroyed tells its peer, in the way that fits its state.
fn destroyed(stage: &Stage) -> Result<()> {
    let (client, _) = stage.connecting()?;
    let guid = client.addresses()?.node_guid;
    client.destroy()?;
    let got = stage.expect_reject(reason::TIMEOUT, 2)?;
    expect_bytes(
        "the adapter in the REJ",
        &got.info[..got.info_len.into()],
        &guid,
    )?;
    stage.asked()?.destroy()?;
    stage.expect_reject(reason::CONSUMER, 0)?;
    stage.answered()?.0.destroy()?;
    stage.expect_reject(reason::CONSUMER, 1).map(drop)
}

/// A server that sees data before the RTU can declare the connection established, once.
fn data_before_ready(stage: &Stage) -> Result<()> {
    const ESTABLISHED: u32 = 4;
    let (server, _) = stage.accepted()?;
    let notify = |event: u32| {
        stage
            .channel
            .call::<()>(command::NOTIFY, (server.number, event))
    };
    expect_errno("NOTIFY of another event", notify(1), Errno::EINVAL)?;
    expect_ok("NOTIFY", notify(ESTABLISHED))?;
    server.expect(event::ESTABLISHED)?;
    expect_errno("a second NOTIFY", notify(ESTABLISHED), Errno::EISCONN)
}

/// An id hears when its peer's address moves to another link address.
fn moved_neighbour(stage: &Stage) -> Result<()> {
    let (client, _) = stage.connected()?;
    crate::devices::link::pin_neighbour(wire::NEAR, stage.wire.ipv4.peer, &[2; 6])?;
    client
        .expect_with(event::UNREACHABLE, -libc::ETIMEDOUT)
        .map(drop)
}

/// A SIDR_REQ for a service that nobody offers is answered so.
fn unknown_service(stage: &Stage) -> Result<()> {
    const UNSUPPORTED: u8 = 1;
    let (request_id, service_id) = (stage.id, service(UDP, PORT));
    stage.peer.expect_ignored(ServiceReply {
        request_id,
        ..ServiceReply::ZERO
    })?;
    stage.peer.exchange(
        ServiceRequest {
            request_id,
            pkey: 0xffff,
            reserved: 0,
            service_id,
        },
        ServiceReply {
            request_id,
            status: UNSUPPORTED,
            service_id,
            ..ServiceReply::ZERO
        },
    )
}

/// With no RTU, the REP is sent again as often and as late as the REQ has said.
fn no_ready(stage: &Stage) -> Result<()> {
    let (server, _) = stage.accepted()?;
    stage.expect_retries::<Reply>(2, 1024)?;
    wait::expect_timer("end of the attempt", 1024..=1024, |time| {
        stage.channel.has_event_within(time)
    })?;
    server.expect_with(event::UNREACHABLE, -libc::ETIMEDOUT)?;
    stage.peer.0.expect_silence()
}

/// After an MRA, a REQ or a REP waits for as long as that says, and then still takes its answer.
fn patience(stage: &Stage) -> Result<()> {
    let stall = |remote_id: u32, received: u8| {
        let message = Received {
            local_id: stage.id,
            remote_id,
            received,
            timeout: 25,
            ..Received::ZERO
        };
        (0..2).try_for_each(|_| stage.peer.send(message))?;
        expect_eq(
            "whether it is sent again",
            stage.peer.0.hears_within(Duration::from_secs(120))?,
            false,
        )
    };
    let (client, ours) = stage.connecting()?;
    stall(ours, 0)?;
    stage.peer.send(Reply {
        local_id: stage.id + 1,
        qpn: stage.qpn + 1,
        ..stage.reply(ours)
    })?;
    client.expect(event::CONNECT_RESPONSE)?;
    let (server, reply) = stage.accepted()?;
    stall(reply.local_id, 1)?;
    stage.peer.send(Ready {
        local_id: stage.id,
        remote_id: reply.local_id,
    })?;
    server.expect(event::ESTABLISHED).map(drop)
}

/// A DREQ that nobody answers is sent 16 times, and the connection then ends all the same.
fn no_disconnected(stage: &Stage) -> Result<()> {
    let (client, _) = stage.connected()?;
    client.disconnect()?;
    stage.peer.expect::<Disconnect>()?;
    stage.expect_retries::<Disconnect>(15, 4608)?;
    client
        .expect_with(event::DISCONNECTED, -libc::ETIMEDOUT)
        .map(drop)
}

/// After a disconnection a repeated DREQ is still answered, and an event says when the QP can be used again.
fn time_wait(stage: &Stage) -> Result<()> {
    let (server, reply) = stage.accepted()?;
    stage.peer.send(stage.disconnect(reply.local_id))?;
    server.expect(event::DISCONNECTED)?;
    server.disconnect()?;
    stage.peer.expect::<Disconnected>()?;
    stage.peer.send(stage.disconnect(reply.local_id))?;
    stage.peer.expect::<Disconnected>()?;
    server.expect(event::TIMEWAIT_EXIT)?;
    stage.ask(stage.request())?;
    expect_that(
        "a new request",
        stage.channel.has_event_within(wait::timeout())?,
        "none",
    )
}

/// A SIDR_REQ that nobody answers is sent 16 times.
fn no_service_reply(stage: &Stage) -> Result<()> {
    let client = stage.client(UDP)?;
    client.connect(Parameters::new(1, &[]))?;
    expect_eq(
        "service",
        stage.peer.expect::<ServiceRequest>()?.service_id,
        service(UDP, PORT),
    )?;
    stage.expect_retries::<ServiceRequest>(15, 4096)?;
    client
        .expect_with(event::UNREACHABLE, -libc::ETIMEDOUT)
        .map(drop)
}
