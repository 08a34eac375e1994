// SPDX-License-Identifier: GPL-2.0-only

//! The far end of one QP of rxe, on a packet socket.

use super::{Datagram, Packet, encode, history};
use crate::devices::wire::{Network, OWN_MAC, PEER_MAC};
use crate::harness::check::{expect_bytes, expect_eq, expect_that};
use crate::harness::{step, wait};
use crate::sys::packet;
use crate::uverbs::Settings;
use crate::uverbs::abi::{RC, UC};
use anyhow::{Context, Result};
use ib_wire::Layout;
use ib_wire::transport::Bth;
use rustix::event::{PollFd, PollFlags, poll};
use rustix::net::{RecvFlags, recv};
use std::os::fd::OwnedFd;
use std::time::Duration;

const ETHERNET_LEN: usize = 14;
const PSNS: u32 = 0xff_ffff;

pub struct Peer {
    socket: OwnedFd,
    pub network: Network,
    /// The bits of the transport in an opcode.
    transport: u8,
    /// Those of rxe's QP.
    qpn: u32,
    settings: Settings,
    /// Whether ICRCs are stored backwards, as a big-endian rxe has them.
    pub backwards: bool,
}

impl Peer {
    pub fn new(network: Network, kind: u8, qpn: u32, settings: Settings) -> Result<Self> {
        Ok(Self {
            socket: packet::listen(network.far_end, network.ether_type())
                .context("open a packet socket")?,
            network,
            transport: match kind {
                RC => 0x00,
                UC => 0x20,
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
            self.settings.send_psn
        } else {
            self.settings.receive_psn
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

    pub fn send(&self, packet: Packet) -> Result<()> {
        let whole = self.datagram(&packet);
        step::send(&whole.transport, |transport| {
            let datagram = Datagram {
                transport: transport.into(),
                ..whole
            };
            history::record(true, &datagram);
            self.send_bytes(datagram.encode())
        })
    }

    /// Sends an IP packet.
    pub fn send_bytes(&self, mut bytes: Vec<u8>) -> Result<()> {
        if self.backwards {
            bytes
                .last_chunk_mut::<4>()
                .context("a packet with no ICRC")?
                .reverse();
        }
        let frame = [
            &OWN_MAC[..],
            &PEER_MAC,
            &self.network.ether_type().to_be_bytes(),
            &bytes,
        ]
        .concat();
        packet::send(&self.socket, self.network.far_end, &frame).context("send a frame")?;
        Ok(())
    }

    /// Whether a RoCE packet is there to be read within `time`. Other frames are dropped.
    pub fn hears_within(&self, time: Duration) -> Result<bool> {
        let end = std::time::Instant::now() + time;
        let mut frame = [0; 2048];
        loop {
            let left = end.saturating_duration_since(std::time::Instant::now());
            if poll(
                &mut [PollFd::new(&self.socket, PollFlags::IN)],
                Some(&left.try_into()?),
            )? == 0
            {
                return Ok(false);
            }
            let (len, _) = recv(&self.socket, &mut frame, RecvFlags::PEEK)?;
            if Datagram::decode(&frame[ETHERNET_LEN..len]).is_some() {
                return Ok(true);
            }
            recv(&self.socket, &mut frame, RecvFlags::empty())?;
        }
    }

    /// Waits for a RoCE packet. Also returns the ICRC that it has, and the one that it should have.
    pub fn receive_unchecked(&self) -> Result<(Datagram, [u8; 4], [u8; 4])> {
        if !self.hears_within(wait::timeout())? {
            return Err(wait::timed_out("a packet from rxe"));
        }
        let mut frame = [0; 2048];
        let (len, _) = recv(&self.socket, &mut frame, RecvFlags::empty())?;
        let bytes = &frame[ETHERNET_LEN..len];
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
            qpn: self.settings.peer_qpn,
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
