// SPDX-License-Identifier: GPL-2.0-only

//! The fixture of `rdmacm.peer`: rdma_cm on one end of a wire, a scripted CM on the other, and the
//! steps that bring a connection into each state.

use super::support::*;
use crate::clients::ucma::{Channel, Id};
use crate::fixtures::wire::{self, Wire};
use crate::harness::fixture::Fixture;
use crate::peers::roce::Manager;
use ib_wire::Gid;
use ib_wire::cm::*;
use std::time::Duration;

pub const PORT: u16 = 7471;
pub const GUID: u64 = 0x0102_0304_0506_0708;
pub const OUR_QPN: u32 = 0x11_1111;

pub struct Stage {
    pub wire: Wire,
    pub peer: Manager,
    pub channel: Channel,
    /// The peer's id and QP. They differ from test to test, since the CM remembers them for a while.
    pub id: u32,
    pub qpn: u32,
}

impl Fixture for Stage {
    fn set_up(job: &rdmatest_protocol::Job) -> Result<Self> {
        let wire = Wire::set_up(job)?;
        Ok(Self {
            peer: wire.manager()?,
            channel: Channel::open()?,
            wire,
            id: fastrand::u32(1..1 << 31),
            qpn: fastrand::u32(2..1 << 23),
        })
    }

    fn tear_down(self) -> Result<()> {
        drop(self.channel);
        self.wire.tear_down()
    }
}

pub fn service(space: u16, port: u16) -> u64 {
    u64::from(space) << 16 | u64::from(port)
}

impl Stage {
    /// The peer's, then ours.
    pub fn gids(&self) -> [Gid; 2] {
        [self.wire.ipv4.peer, self.wire.ipv4.own].map(|address| Gid(wire::gid(address).octets()))
    }

    /// What starts the private data of a request for an IP address: Annex A11 of the specification.
    pub fn ip_header(port: u16, [from, to]: [Gid; 2]) -> Vec<u8> {
        [
            &[0, 0x40][..],
            &port.to_be_bytes(),
            &[0; 12],
            &from.0[12..],
            &[0; 12],
            &to.0[12..],
        ]
        .concat()
    }

    /// The peer's. It allows two retries of 1.15 seconds each.
    pub fn request(&self) -> Req {
        let [local_gid, remote_gid] = self.gids();
        Req {
            local_id: self.id,
            service_id: service(RDMA_PS_TCP, PORT),
            ca_guid: GUID,
            qpn: self.qpn,
            psn: 0x33_3333,
            local_timeout: 18,
            cm_retries: 2,
            pkey: 0xffff,
            mtu: 2,
            local_lid: 0xffff,
            remote_lid: 0xffff,
            local_gid,
            remote_gid,
            hop_limit: 64,
            ack_timeout: 15,
            ..Req::ZERO
        }
    }

    pub fn ask(&self, request: Req) -> Result<()> {
        self.peer
            .send_with(request, &Self::ip_header(9, self.gids()))
    }

    pub fn listen(&self) -> Result<Id<'_>> {
        self.channel
            .id(RDMA_PS_TCP)?
            .serve((self.wire.ipv4.own, PORT).into())
    }

    /// An id that has the peer's request.
    pub fn asked(&self) -> Result<Id<'_>> {
        let listener = self.listen()?;
        self.ask(self.request())?;
        let (server, _) = listener.expect_request()?;
        wait::until_idle().map(|()| server)
    }

    /// An id that has replied to the peer's request.
    pub fn accepted(&self) -> Result<(Id<'_>, Rep)> {
        let server = self.asked()?;
        server.accept(rdma_ucm_conn_param::new(OUR_QPN, &[]))?;
        Ok((server, self.peer.expect()?))
    }

    pub fn client(&self, space: u16) -> Result<Id<'_>> {
        self.channel
            .id(space)?
            .reach((self.wire.ipv4.peer, PORT).into())
    }

    /// An id that has sent a request, and its number on the wire.
    pub fn connecting(&self) -> Result<(Id<'_>, u32)> {
        let client = self.client(RDMA_PS_TCP)?;
        client.connect(rdma_ucm_conn_param::new(OUR_QPN, &[]))?;
        Ok((client, self.peer.expect::<Req>()?.local_id))
    }

    pub fn reply(&self, remote_id: u32) -> Rep {
        Rep {
            local_id: self.id,
            remote_id,
            qpn: self.qpn,
            psn: 0x33_3333,
            ca_guid: GUID,
            ..Rep::ZERO
        }
    }

    /// The same, once it has the peer's reply.
    pub fn answered(&self) -> Result<(Id<'_>, u32)> {
        let (client, ours) = self.connecting()?;
        self.peer.send(self.reply(ours))?;
        client
            .expect(RDMA_CM_EVENT_CONNECT_RESPONSE)
            .map(|_| (client, ours))
    }

    pub fn connected(&self) -> Result<(Id<'_>, u32)> {
        let (client, ours) = self.answered()?;
        client.accept(rdma_ucm_conn_param::ZERO)?;
        expect_eq(
            "RTU",
            self.peer.expect()?,
            Rtu {
                local_id: ours,
                remote_id: self.id,
            },
        )?;
        Ok((client, ours))
    }

    pub fn disconnect(&self, remote_id: u32) -> Dreq {
        Dreq {
            local_id: self.id,
            remote_id,
            remote_qpn: OUR_QPN,
            reserved: 0,
        }
    }

    /// Waits for a REJ, and checks its reason and which message it is about.
    pub fn expect_reject(&self, reason: u16, rejected: u8) -> Result<Rej> {
        let got: Rej = self.peer.expect()?;
        expect_eq(
            "reason and rejected message",
            (got.reason, got.rejected),
            (reason, rejected),
        )
        .map(|()| got)
    }

    /// Checks that a message comes again until rdma_cm has an event. How often is the CM's
    /// own choice, and only recorded.
    pub fn expect_retries_until_event<M: Message>(&self) -> Result<()> {
        self.channel.has_event_within(Duration::from_secs(85))?;

        let mut retries = 0;
        while self.peer.0.hears_within(Duration::ZERO)? {
            self.peer.expect::<M>()?;
            retries += 1;
        }
        observe("retries", retries);
        expect_that("a retry", retries > 0, "none")
    }

    /// Checks that a message comes again `count` times, `ms` apart.
    pub fn expect_retries<M: Message>(&self, count: u32, ms: u64) -> Result<()> {
        for _ in 0..count {
            wait::expect_timer("retry", ms..=ms, |time| self.peer.0.hears_within(time))?;
            self.peer.expect::<M>()?;
        }
        Ok(())
    }
}
