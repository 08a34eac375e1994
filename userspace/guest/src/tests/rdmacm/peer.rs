// SPDX-License-Identifier: GPL-2.0-only

//! The InfiniBand CM against a scripted peer: its messages, and what it does when they are lost,
//! repeated or wrong.

use super::stage::*;
use super::support::*;
use crate::clients::ucma::Id;
use crate::fixtures::wire;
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
    let client = stage.client(RDMA_PS_TCP)?;
    client.connect(rdma_ucm_conn_param {
        responder_resources: 2,
        initiator_depth: 8,
        retry_count: 5,
        rnr_retry_count: 6,
        flow_control: 1,
        srq: 1,
        ..rdma_ucm_conn_param::new(OUR_QPN, b"hello")
    })?;
    let (got, data): (Req, _) = stage.peer.expect_with()?;
    let [theirs, ours] = stage.gids();
    expect_eq(
        "service, QP and transport",
        (got.service_id, got.qpn, got.transport),
        (service(RDMA_PS_TCP, PORT), OUR_QPN, 0),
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

    let header = Stage::ip_header(client.addresses()?.src_port(), [ours, theirs]);
    expect_bytes(
        "the private data",
        &data,
        &padded::<92>(&[&header, &b"hello"[..]].concat()),
    )?;

    stage
        .peer
        .send_with(stage.reply(got.local_id), b"welcome")?;
    expect_data(
        &client.expect(RDMA_CM_EVENT_CONNECT_RESPONSE)?,
        b"welcome",
        196,
    )?;
    let (rtr, rts) = (
        client.init_qp_attr(IB_QPS_RTR)?,
        client.init_qp_attr(IB_QPS_RTS)?,
    );
    expect_eq(
        "QP and PSNs",
        (rtr.dest_qp_num, rtr.rq_psn, rts.sq_psn),
        (stage.qpn, got.psn, 0x33_3333),
    )?;
    client.accept(rdma_ucm_conn_param::ZERO)?;
    stage.peer.expect::<Rtu>()?;

    stage.peer.expect_ignored(Dreq {
        remote_qpn: OUR_QPN + 1,
        ..stage.disconnect(got.local_id)
    })?;
    stage.channel.expect_no_more()?;
    stage.peer.send(stage.disconnect(got.local_id))?;
    client.expect(RDMA_CM_EVENT_DISCONNECTED)?;
    stage.peer.expect_ignored(stage.disconnect(got.local_id))?;
    client.disconnect()?;
    let answer = Drep {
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
        server.addresses()?.dst_addr,
        padded(&socket_address((stage.wire.ipv4.peer, 9).into())),
    )?;
    server.accept(rdma_ucm_conn_param {
        rnr_retry_count: 3,
        srq: 1,
        ..rdma_ucm_conn_param::new(OUR_QPN, b"welcome")
    })?;
    let (got, data): (Rep, _) = stage.peer.expect_with()?;
    expect_eq(
        "REP",
        (got.remote_id, got.qpn, got.rnr_retries, got.srq),
        (stage.id, OUR_QPN, 3, true),
    )?;
    expect_bytes("the private data", &data, &padded::<196>(b"welcome"))?;
    let rtr = server.init_qp_attr(IB_QPS_RTR)?;
    expect_eq(
        "QP, PSN and MTU",
        (rtr.dest_qp_num, rtr.rq_psn, rtr.path_mtu),
        (stage.qpn, got.psn, 2),
    )?;

    let ready = Rtu {
        local_id: stage.id,
        remote_id: got.local_id,
    };
    for _ in 0..2 {
        stage.peer.send(ready)?;
    }
    server.expect(RDMA_CM_EVENT_ESTABLISHED)?;
    stage.channel.expect_no_more()?;
    server.disconnect()?;
    expect_eq(
        "DREQ",
        stage.peer.expect()?,
        Dreq {
            local_id: got.local_id,
            remote_id: stage.id,
            remote_qpn: stage.qpn,
            reserved: 0,
        },
    )?;
    stage.peer.send(Drep {
        local_id: stage.id,
        remote_id: got.local_id,
    })?;
    server.expect(RDMA_CM_EVENT_DISCONNECTED)?;
    Ok(())
}

/// A REQ that comes again is no second request. While the server thinks, it is answered by an MRA.
fn duplicate_request(stage: &Stage) -> Result<()> {
    let server = stage.asked()?;
    stage.ask(stage.request())?;
    let got: Mra = stage.peer.expect()?;
    expect_eq("MRA", (got.remote_id, got.received), (stage.id, 0))?;
    server.accept(rdma_ucm_conn_param::new(OUR_QPN, &[]))?;
    stage.peer.expect::<Rep>()?;
    stage.ask(stage.request())?;
    stage.channel.expect_no_more()
}

/// A REP that comes again is answered by an MRA while the client thinks, and then by the RTU again.
fn duplicate_reply(stage: &Stage) -> Result<()> {
    let (client, ours) = stage.answered()?;
    stage.peer.send(stage.reply(ours))?;
    let got: Mra = stage.peer.expect()?;
    expect_eq(
        "MRA",
        (got.local_id, got.remote_id, got.received),
        (ours, stage.id, 1),
    )?;
    client.accept(rdma_ucm_conn_param::ZERO)?;
    let ready: Rtu = stage.peer.expect()?;
    stage.peer.exchange(stage.reply(ours), ready)?;
    stage.channel.expect_no_more()
}

/// A new request from a QP that is connected is rejected as stale, and the old connection is ended.
fn stale_request(stage: &Stage) -> Result<()> {
    let (_, ours) = stage.connected()?;
    stage.listen()?;
    stage.ask(Req {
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
        stage.peer.expect::<Dreq>()?.local_id,
        ours,
    )?;
    stage.channel.expect_no_more()
}

/// So is a reply from such a QP.
fn stale_reply(stage: &Stage) -> Result<()> {
    let ((_, old), (_, new)) = (stage.connected()?, stage.connecting()?);
    stage.peer.send(Rep {
        local_id: stage.id + 1,
        ..stage.reply(new)
    })?;
    stage.expect_reject(reason::STALE, 1)?;
    expect_eq("id of the DREQ", stage.peer.expect::<Dreq>()?.local_id, old)?;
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
            Req {
                service_id: service(RDMA_PS_TCP, 9),
                ..good
            },
            header.clone(),
            reason::INVALID_SERVICE_ID,
        ),
        (
            "another GID",
            Req {
                remote_gid: good.local_gid,
                ..good
            },
            header.clone(),
            reason::INVALID_GID,
        ),
        (
            "UC",
            Req {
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
            Req {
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
        stage.peer.expect_ignored(Rep {
            local_id,
            ..stage.reply(remote_id)
        })?;
        stage.peer.expect_ignored(Rtu {
            local_id,
            remote_id,
        })?;
        stage.peer.expect_ignored(Mra {
            local_id,
            remote_id,
            received: 1,
            ..Mra::ZERO
        })?;
        stage.peer.expect_ignored(Rej {
            local_id,
            remote_id,
            rejected: 1,
            reason: reason::CONSUMER,
            ..Rej::ZERO
        })?;
        stage.peer.expect_ignored(Drep {
            local_id,
            remote_id,
        })?;
        stage.peer.exchange(
            Dreq {
                local_id,
                ..stage.disconnect(remote_id)
            },
            Drep {
                local_id: remote_id,
                remote_id: local_id,
            },
        )?;
    }
    // These name the connection, but not in its state. RoCE has no other path to load.
    let (local_id, remote_id) = (stage.id, ours);
    stage.peer.expect_ignored(Drep {
        local_id,
        remote_id,
    })?;
    stage.peer.expect_ignored(Mra {
        local_id,
        remote_id,
        received: 2,
        ..Mra::ZERO
    })?;
    stage.peer.expect_ignored(Lap {
        local_id,
        remote_id,
        ..Lap::ZERO
    })?;
    stage.channel.expect_no_more()
}

/// A REJ reaches an id in each state of its set-up, with its reason and data.
fn rejected(stage: &Stage) -> Result<()> {
    let expect = |id: Id<'_>, remote_id: u32, rejected: u8, reason: u16| {
        let info = padded(&GUID.to_be_bytes());
        stage.peer.send_with(
            Rej {
                local_id: stage.id,
                remote_id,
                rejected,
                reason,
                info_len: 8,
                info,
                ..Rej::ZERO
            },
            b"no",
        )?;
        expect_data(
            &id.expect_with(RDMA_CM_EVENT_REJECTED, reason.into())?,
            b"no",
            148,
        )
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
    stage.expect_reject(reason::CONSUMER, 1)?;
    Ok(())
}

/// A server that sees data before the RTU can declare the connection established, once.
fn data_before_ready(stage: &Stage) -> Result<()> {
    let (server, _) = stage.accepted()?;
    expect_errno(
        "NOTIFY of another event",
        server.notify(IB_EVENT_QP_FATAL),
        Errno::EINVAL,
    )?;
    expect_ok("NOTIFY", server.notify(IB_EVENT_COMM_EST))?;
    server.expect(RDMA_CM_EVENT_ESTABLISHED)?;
    expect_errno(
        "a second NOTIFY",
        server.notify(IB_EVENT_COMM_EST),
        Errno::EISCONN,
    )
}

/// An id hears when its peer's address moves to another link address.
fn moved_neighbour(stage: &Stage) -> Result<()> {
    let (client, _) = stage.connected()?;
    crate::clients::link::pin_neighbour(wire::NEAR, stage.wire.ipv4.peer, &[2; 6])?;
    client.expect_with(RDMA_CM_EVENT_UNREACHABLE, -libc::ETIMEDOUT)?;
    Ok(())
}

/// A SIDR_REQ for a service that nobody offers is answered so.
fn unknown_service(stage: &Stage) -> Result<()> {
    const UNSUPPORTED: u8 = 1;
    let (request_id, service_id) = (stage.id, service(RDMA_PS_UDP, PORT));
    stage.peer.expect_ignored(SidrRep {
        request_id,
        ..SidrRep::ZERO
    })?;
    stage.peer.exchange(
        SidrReq {
            request_id,
            pkey: 0xffff,
            reserved: 0,
            service_id,
        },
        SidrRep {
            request_id,
            status: UNSUPPORTED,
            service_id,
            ..SidrRep::ZERO
        },
    )
}

/// With no RTU, the REP is sent again as often and as late as the REQ has said.
fn no_ready(stage: &Stage) -> Result<()> {
    let (server, _) = stage.accepted()?;
    stage.expect_retries::<Rep>(2, 1024)?;
    wait::expect_timer("end of the attempt", 1024..=1024, |time| {
        stage.channel.has_event_within(time)
    })?;
    server.expect_with(RDMA_CM_EVENT_UNREACHABLE, -libc::ETIMEDOUT)?;
    stage.peer.0.expect_silence()
}

/// After an MRA, a REQ or a REP waits for as long as that says, and then still takes its answer.
fn patience(stage: &Stage) -> Result<()> {
    let stall = |remote_id: u32, received: u8| {
        let message = Mra {
            local_id: stage.id,
            remote_id,
            received,
            timeout: 25,
            ..Mra::ZERO
        };
        for _ in 0..2 {
            stage.peer.send(message)?;
        }
        expect_eq(
            "whether it is sent again",
            stage.peer.0.hears_within(Duration::from_secs(120))?,
            false,
        )
    };
    let (client, ours) = stage.connecting()?;
    stall(ours, 0)?;
    stage.peer.send(Rep {
        local_id: stage.id + 1,
        qpn: stage.qpn + 1,
        ..stage.reply(ours)
    })?;
    client.expect(RDMA_CM_EVENT_CONNECT_RESPONSE)?;
    let (server, reply) = stage.accepted()?;
    stall(reply.local_id, 1)?;
    stage.peer.send(Rtu {
        local_id: stage.id,
        remote_id: reply.local_id,
    })?;
    server.expect(RDMA_CM_EVENT_ESTABLISHED)?;
    Ok(())
}

/// A DREQ that nobody answers is sent again, and the connection then ends all the same.
fn no_disconnected(stage: &Stage) -> Result<()> {
    let (client, _) = stage.connected()?;
    client.disconnect()?;
    stage.peer.expect::<Dreq>()?;
    stage.expect_retries_until_event::<Dreq>()?;
    client.expect_with(RDMA_CM_EVENT_DISCONNECTED, -libc::ETIMEDOUT)?;
    Ok(())
}

/// After a disconnection a repeated DREQ is still answered, and an event says when the QP can be used again.
fn time_wait(stage: &Stage) -> Result<()> {
    let (server, reply) = stage.accepted()?;
    stage.peer.send(stage.disconnect(reply.local_id))?;
    server.expect(RDMA_CM_EVENT_DISCONNECTED)?;
    server.disconnect()?;
    stage.peer.expect::<Drep>()?;
    stage.peer.send(stage.disconnect(reply.local_id))?;
    stage.peer.expect::<Drep>()?;
    server.expect(RDMA_CM_EVENT_TIMEWAIT_EXIT)?;
    stage.ask(stage.request())?;
    expect_that(
        "a new request",
        stage.channel.has_event_within(wait::timeout())?,
        "none",
    )
}

/// A SIDR_REQ that nobody answers is sent again, and the attempt then ends.
fn no_service_reply(stage: &Stage) -> Result<()> {
    let client = stage.client(RDMA_PS_UDP)?;
    client.connect(rdma_ucm_conn_param::new(1, &[]))?;
    expect_eq(
        "service",
        stage.peer.expect::<SidrReq>()?.service_id,
        service(RDMA_PS_UDP, PORT),
    )?;
    stage.expect_retries_until_event::<SidrReq>()?;
    client.expect_with(RDMA_CM_EVENT_UNREACHABLE, -libc::ETIMEDOUT)?;
    Ok(())
}
