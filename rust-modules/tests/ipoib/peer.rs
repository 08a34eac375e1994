// SPDX-License-Identifier: GPL-2.0-only

//! The subject's peer: host 2 of its network, with a UD QP on port 1/1.

use crate::frames::{self, icmp, ipv4, ECHO4_LEN, ICMP4};
use crate::kunit_helpers::pair::to_state;
use crate::kunit_helpers::{Outcome, Test};
use crate::queue::{Queue, Received};
use crate::rdma::client::Address;
use crate::rdma::mad::{Agent, Event};
use crate::wire::ipoib::{creating_join, ethertype, Arp, Encapsulation, LinkAddress};
use crate::wire::sa::{broadcast_gid, join, MemberRecord};
use crate::wire::subject::{self, PEER_PKEY_INDEX, PKEY, QKEY};
use crate::wire::verbs::{
    AddressVector, Destination, GlobalRoute, QpChanges, QpKind, QpState, MULTICAST_QPN,
};
use crate::wire::{Gid, Layout, MadHeader};
use core::cell::Cell;
use kernel::prelude::*;

pub(crate) const SUBJECT_LID: u16 = 2;
pub(crate) const PEER_LID: u16 = 4;
pub(crate) const BROADCAST: Gid = broadcast_gid(PKEY);
/// The broadcast group's 2048 bytes, less the encapsulation header.
pub(crate) const MTU: usize = 2044;
/// The subject accepts connections in either mode, if its kernel has them.
const SUBJECT_FLAGS: u8 = if cfg!(CONFIG_INFINIBAND_IPOIB_CM) {
    LinkAddress::RC
} else {
    0
};

pub(crate) fn subject_gid() -> Gid {
    Gid::new(Gid::DEFAULT_PREFIX, 0x021b_5100_0000_0101)
}

pub(crate) fn peer_gid() -> Gid {
    Gid::new(Gid::DEFAULT_PREFIX, 0x021b_5100_0000_0201)
}

pub(crate) fn path_to_subject() -> AddressVector {
    AddressVector {
        port: 1,
        dlid: SUBJECT_LID,
        ..Default::default()
    }
}

pub(crate) struct Peer<'a> {
    pub(crate) t: &'a Test<'a>,
    pub(crate) datagrams: Queue<'a>,
    pub(crate) agent: Agent,
    /// What it says that its address is.
    pub(crate) address: LinkAddress,
    /// The subject's address, with the QPN that its ARP reply came from.
    pub(crate) subject: LinkAddress,
    echoes: Cell<u8>,
}

impl<'a> Peer<'a> {
    /// A peer that the subject has not heard of.
    pub(crate) fn stranger(t: &'a Test<'a>, flags: u8) -> Result<Self> {
        let keys = QpChanges {
            pkey_index: Some(PEER_PKEY_INDEX),
            qkey: Some(QKEY),
            ..Default::default()
        };
        let datagrams = Queue::new(t, QpKind::Ud, keys)?;
        datagrams
            .endpoint
            .modify(to_state(QpState::ReadyToReceive))?;
        datagrams.endpoint.modify(QpChanges {
            send_psn: Some(0),
            ..to_state(QpState::ReadyToSend)
        })?;
        Ok(Self {
            t,
            agent: Agent::register(&t.port, None)?,
            address: LinkAddress {
                flags,
                qpn: datagrams.endpoint.number(),
                gid: peer_gid(),
            },
            subject: LinkAddress {
                flags: SUBJECT_FLAGS,
                qpn: 0,
                gid: subject_gid(),
            },
            datagrams,
            echoes: Cell::new(0),
        })
    }

    /// A peer that has asked for the subject by ARP, so that each knows the other.
    pub(crate) fn new(t: &'a Test<'a>, flags: u8) -> Outcome<Self> {
        let mut peer = Self::stranger(t, flags)?;
        peer.ask_for_subject()?;
        Ok(peer)
    }

    pub(crate) fn arp_request(&self) -> Arp {
        Arp {
            sender: self.address,
            sender_ip: ipv4(2),
            target_ip: subject::IPV4,
            ..Arp::REQUEST
        }
    }

    /// Returns the reply.
    pub(crate) fn ask_for_subject(&mut self) -> Outcome<Received> {
        self.multicast(BROADCAST, &frames::arp(&self.arp_request())?)?;
        let reply = self.expect_arp("an ARP reply", Arp::REPLY)?;
        self.subject.qpn = reply.arrival.source_qpn;
        Ok(reply)
    }

    /// Waits for a frame with the operation of `like`.
    pub(crate) fn expect_arp(&self, what: &str, like: Arp) -> Outcome<Received> {
        let operation = |frame: &[u8]| frame.get(Encapsulation::LEN + 7).copied();
        self.datagrams.expect(what, |frame| {
            frames::has_kind(frame, ethertype::ARP)
                && operation(frame) == Some(like.operation as u8)
        })
    }

    pub(crate) fn to_subject(&self) -> Destination {
        Destination {
            address: path_to_subject(),
            qpn: self.subject.qpn,
            qkey: QKEY,
            pkey_index: 0,
        }
    }

    pub(crate) fn send(&self, frame: &[u8]) -> Outcome {
        self.datagrams.send(self.to_subject(), frame)
    }

    /// Sends to a group that the subject should be in.
    pub(crate) fn multicast(&self, mgid: Gid, frame: &[u8]) -> Outcome {
        let dlid = self.t.multicast_lid(mgid);
        self.t.check(
            dlid.is_ok(),
            format_args!("a group is missing"),
            format_args!("expected the subject to have joined {mgid:?}"),
        )?;
        let route = Some(GlobalRoute {
            dgid: mgid,
            ..Default::default()
        });
        let address = AddressVector {
            dlid: dlid?,
            route,
            ..path_to_subject()
        };
        self.datagrams.send(
            Destination {
                address,
                qpn: MULTICAST_QPN,
                ..self.to_subject()
            },
            frame,
        )
    }

    /// Joins a group, and receives it instead of the one before.
    pub(crate) fn listen_to(&self, mgid: Gid) -> Outcome {
        let record = MemberRecord {
            mgid,
            port_gid: peer_gid(),
            join_state: join::FULL,
            qkey: QKEY,
            pkey: PKEY,

            ..MemberRecord::ZERO
        };
        let request = creating_join(record);
        let header = MadHeader {
            tid: self.agent.tid(self.t.random()),
            ..request.header()
        };
        self.agent
            .send(Address::Lid(1), &request.with(0, &header), 1000, 30)?;
        let is_answer = |event: &Event| matches!(event, Event::Received(_));
        self.agent
            .events(self.t.timeout_ms, |events| events.iter().any(is_answer))?;
        Ok(self
            .datagrams
            .endpoint
            .attach(Some((mgid, self.t.multicast_lid(mgid)?)))?)
    }

    /// A new echo request for the subject, of `len` bytes without the encapsulation header.
    pub(crate) fn echo_request(&self, len: usize) -> Result<frames::Frame> {
        self.echoes.set(self.echoes.get() + 1);
        frames::echo4(
            icmp::REQUEST4,
            ipv4(2),
            subject::IPV4,
            self.echoes.get(),
            len,
        )
    }

    /// Checks that the oldest echo reply on `queue` answers the latest request.
    pub(crate) fn expect_echo(&self, queue: &Queue<'_>, len: usize) -> Outcome {
        let got = queue
            .expect("an echo reply", |frame| {
                frames::is_icmp(frame, icmp::REPLY4)
            })?
            .frame;
        let expected = frames::echo4(icmp::REPLY4, subject::IPV4, ipv4(2), self.echoes.get(), len)?;
        self.t.expect_bytes(
            "the encapsulation header",
            &got[..Encapsulation::LEN],
            &expected[..Encapsulation::LEN],
        )?;
        // The IP header has fields that are the sender's to choose.
        self.t
            .expect_bytes("an echo reply", &got[ICMP4..], &expected[ICMP4..])
    }

    /// Checks that the subject answers a datagram, and that it has answered no earlier request.
    pub(crate) fn ping(&self) -> Outcome {
        self.send(&self.echo_request(ECHO4_LEN)?)?;
        self.expect_echo(&self.datagrams, ECHO4_LEN)
    }
}
