// SPDX-License-Identifier: GPL-2.0-only

//! The far end of one QP of rxe, on a packet socket.

use super::{Datagram, Packet, encode, history};
use crate::clients::uverbs::abi::*;
use crate::executor::{self, File, trace};
use crate::harness::check::{expect_bytes, expect_eq, expect_that};
use crate::harness::wait;

use anyhow::{Context, Result};
use ib_wire::Layout;
use ib_wire::transport::Bth;
use rdmatest_ops::roce::{ETHERNET_LEN, Envelope};
use rdmatest_ops::uapi::padded;
use rdmatest_ops::{Data, Op, Via, packets};
use std::net::IpAddr;
use std::time::{Duration, Instant};

const PSNS: u32 = 0xff_ffff;
const MAX_FRAME_LEN: usize = 2048;

pub const OWN_MAC: [u8; 6] = [2, 0, 0, 0, 0, 1];
pub const PEER_MAC: [u8; 6] = [2, 0, 0, 0, 0, 2];

/// A subnet on the wire, with one address for rxe and one for the peer.
#[derive(Clone, Copy)]
pub struct Network {
    pub own: IpAddr,
    pub peer: IpAddr,
    /// From rxe to the peer.
    pub path: ib_uverbs_qp_dest,
    /// The index of the peer's interface.
    pub far_end: u32,
}

impl Network {
    fn ether_type(&self) -> u16 {
        match self.own {
            IpAddr::V4(_) => libc::ETH_P_IP as u16,
            IpAddr::V6(_) => libc::ETH_P_IPV6 as u16,
        }
    }
}

pub struct Peer {
    socket: File,
    pub network: Network,
    /// The bits of the transport in an opcode.
    transport: u8,
    /// Those of rxe's QP.
    qpn: u32,
    settings: ib_uverbs_modify_qp,
    /// Whether ICRCs are stored backwards, as a big-endian rxe has them.
    pub backwards: bool,
}

impl Peer {
    pub fn new(
        network: Network,
        kind: u8,
        qpn: u32,
        settings: ib_uverbs_modify_qp,
    ) -> Result<Self> {
        Ok(Self {
            socket: File::listen_for_frames(network.far_end, network.ether_type())
                .context("open a packet socket")?,
            network,
            transport: match kind {
                IB_UVERBS_QPT_RC => 0x00,
                IB_UVERBS_QPT_UC => 0x20,
                _ => 0x60,
            },
            qpn,
            settings,
            backwards: false,
        })
    }

    /// A response has the PSN of its request.
    fn first_psn(&self, of_rxes_request: bool) -> u32 {
        if of_rxes_request {
            self.settings.sq_psn
        } else {
            self.settings.rq_psn
        }
    }

    pub fn datagram(&self, packet: &Packet) -> Datagram {
        let bth = Bth {
            opcode: packet.bth.opcode ^ self.transport,
            qpn: packet.bth.qpn ^ self.qpn,
            psn: packet
                .bth
                .psn
                .wrapping_add(self.first_psn(packet.is_response())),
            ..packet.bth
        };
        Datagram {
            source: self.network.peer,
            destination: self.network.own,
            traffic_class: 0x28,
            hop_limit: 33,
            transport: [&encode(&bth)[..], &packet.body].concat(),
        }
    }

    fn envelope(&self, datagram: Datagram) -> Envelope {
        let ether_type = self.network.ether_type().to_be_bytes();
        Envelope {
            ifindex: self.network.far_end,
            ethernet: padded(&[&OWN_MAC[..], &PEER_MAC, &ether_type].concat()),
            datagram,
            has_icrc_backwards: self.backwards,
        }
    }

    pub fn send(&self, packet: Packet) -> Result<()> {
        let mut datagram = self.datagram(&packet);
        history::record(true, &datagram);
        let transport = std::mem::take(&mut datagram.transport);
        let packet = Data::from_bytes("", packets::TRANSPORT, transport);
        let via = Via::Roce(self.envelope(datagram));
        executor::step(Op::Send {
            fd: self.socket.fd(),
            name: "packet to rxe",
            packet,
            via,
        })
        .result
        .context("send a frame")?;
        Ok(())
    }

    /// Sends an IP packet, which may be malformed.
    pub fn send_bytes(&self, bytes: Vec<u8>) -> Result<()> {
        let frame = self
            .envelope(self.datagram(&super::packet::packet(0, 0)))
            .frame(bytes);
        let packet = Data::from_bytes("", packets::ROCE_FRAME, frame);
        let via = Via::Link {
            ifindex: self.network.far_end,
        };
        executor::execute(Op::Send {
            fd: self.socket.fd(),
            name: "frame to rxe",
            packet,
            via,
        })
        .result
        .context("send a frame")?;
        Ok(())
    }

    fn next_frame(&self, flags: i32) -> Result<Vec<u8>> {
        Ok(self
            .socket
            .receive("packet from rxe", packets::ROCE_FRAME, MAX_FRAME_LEN, flags)?)
    }

    /// Whether a RoCE packet is there to be read within `time`. Other frames are dropped.
    pub fn hears_within(&self, time: Duration) -> Result<bool> {
        let end = Instant::now() + time;
        trace::without(|| {
            while self
                .socket
                .is_readable_within(end.saturating_duration_since(Instant::now()))?
            {
                if Datagram::decode(&self.next_frame(libc::MSG_PEEK)?[ETHERNET_LEN..]).is_some() {
                    return Ok(true);
                }
                self.next_frame(0)?;
            }
            Ok(false)
        })
    }

    /// Waits for a RoCE packet. Also returns the ICRC that it has, and the one that it should have.
    pub fn receive_unchecked(&self) -> Result<(Datagram, [u8; 4], [u8; 4])> {
        if !self.hears_within(wait::timeout())? {
            return Err(wait::timed_out("a packet from rxe"));
        }
        let frame = self.next_frame(0)?;
        let bytes = &frame[ETHERNET_LEN..];
        let (datagram, (covered, icrc)) = Datagram::decode(bytes)
            .zip(bytes.split_last_chunk())
            .context("another frame")?;
        history::record(false, &datagram);
        Ok((datagram, *icrc, Datagram::icrc(covered)))
    }

    /// Waits for a packet, and checks its ICRC and its IP addresses.
    pub fn receive(&self) -> Result<Datagram> {
        let (datagram, mut icrc, right) = self.receive_unchecked()?;
        if self.backwards {
            icrc.reverse();
        }
        expect_eq("ICRC", icrc, right)?;
        let Network { own, peer, .. } = self.network;
        expect_eq(
            "IP addresses",
            (datagram.source, datagram.destination),
            (own, peer),
        )?;
        Ok(datagram)
    }

    /// Waits for a packet, and checks that it is `expected`. It may ask for an ACK in any case.
    #[track_caller]
    pub fn expect(&self, expected: Packet) -> Result<Datagram> {
        let datagram = self.receive()?;
        let (bth, body) = datagram.transport.split_at(Bth::LEN);
        let mut got = Packet {
            bth: Bth::decode(bth),
            body: body.into(),
        };
        got.bth.opcode ^= self.transport;
        got.bth.psn = got.bth.psn.wrapping_sub(self.first_psn(!got.is_response())) & PSNS;
        let place = |bth: Bth| format!("{:#04x} at +{}", bth.opcode, bth.psn);
        expect_eq("opcode and PSN", place(got.bth), place(expected.bth))?;
        let bth = Bth {
            qpn: self.settings.dest_qp_num,
            ack_request: got.bth.ack_request || expected.bth.ack_request,
            migrated: got.bth.migrated,
            ..expected.bth
        };
        expect_eq("BTH", got.bth, bth)?;
        expect_bytes("what follows the BTH", &got.essence(), &expected.essence())?;
        Ok(datagram)
    }

    /// Sends `request`, and checks the answer.
    pub fn exchange(&self, request: Packet, answer: Packet) -> Result<()> {
        self.send(request.asking())?;
        self.expect(answer).map(drop)
    }

    #[track_caller]
    pub fn expect_silence(&self) -> Result<()> {
        wait::until_idle()?;
        let heard = self
            .hears_within(Duration::ZERO)?
            .then(|| self.receive_unchecked())
            .transpose()?;
        expect_that(
            "no packet",
            heard.is_none(),
            heard.map(|(datagram, ..)| Bth::decode(&datagram.transport)),
        )
    }
}
