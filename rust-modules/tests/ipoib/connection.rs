// SPDX-License-Identifier: GPL-2.0-only

//! The peer's side of a connection. It speaks the connection manager's protocol itself.

use crate::kunit_helpers::pair::to_state;
use crate::kunit_helpers::{Outcome, Test};
use crate::peer::{path_to_subject, peer_gid, subject_gid, Peer, PEER_LID, SUBJECT_LID};
use crate::queue::{Queue, BUFFER_LEN};
use crate::rdma::client::Address;
use crate::wire::cm::{Drep, Dreq, Message, Rej, Rep, Req, Rtu};
use crate::wire::control::{Packets, PORT_B};
use crate::wire::ipoib::{service_id, PrivateData};
use crate::wire::mad::class;
use crate::wire::subject::{PEER_PKEY_INDEX, PKEY};
use crate::wire::verbs::{QpChanges, QpKind, QpState};
use crate::wire::Mad;
use kernel::prelude::*;

const FIRST_PSN: u32 = 0x12_3456;

/// Keeps the subject's messages from the kernel's own connection manager on the peer's port, in
/// faults that have the messages' names.
pub(crate) fn intercept(t: &Test<'_>) -> Result {
    let kinds = [
        ("REQ", Req::ATTRIBUTE),
        ("REP", Rep::ATTRIBUTE),
        ("REJ", Rej::ATTRIBUTE),
        ("RTU", Rtu::ATTRIBUTE),
        ("DREQ", Dreq::ATTRIBUTE),
        ("DREP", Drep::ATTRIBUTE),
    ];
    let messages = Packets::mads(class::COMMUNICATION).to(PORT_B);
    kinds
        .into_iter()
        .try_for_each(|(name, attribute)| t.fault(name, messages.attribute(attribute).drop()))
}

pub(crate) struct Connection<'a> {
    peer: &'a Peer<'a>,
    pub(crate) queue: Queue<'a>,
    /// The peer's communication id.
    pub(crate) id: u32,
}

impl<'a> Connection<'a> {
    pub(crate) fn new(peer: &'a Peer<'a>) -> Result<Self> {
        let changes = QpChanges {
            pkey_index: Some(PEER_PKEY_INDEX),
            access: Some(0),
            ..Default::default()
        };
        Ok(Self {
            peer,
            queue: Queue::new(peer.t, QpKind::Rc, changes)?,
            id: peer.t.random() | 1,
        })
    }

    fn post(&self, mad: &Mad) -> Result {
        self.peer.agent.send(Address::Lid(SUBJECT_LID), mad, 0, 0)
    }

    pub(crate) fn send<M: Message>(&self, message: &M) -> Result {
        self.post(&message.to_mad(self.id.into()))
    }

    /// Sends a REQ or a REP.
    pub(crate) fn offer<M: Message>(&self, message: &M, receive_mtu: u32) -> Result {
        let data = PrivateData {
            reserved: 0,
            qpn: self.peer.address.qpn,
            receive_mtu,
        };
        self.post(&message.to_mad(self.id.into()).with(M::PRIVATE_DATA, &data))
    }

    /// A REQ that the subject should accept.
    pub(crate) fn request(&self) -> Req {
        Req {
            local_id: self.id,
            service_id: service_id(self.peer.subject.qpn),
            ca_guid: 0x021b_5100_0000_0200,
            qpn: self.queue.endpoint.number(),
            psn: FIRST_PSN,
            remote_timeout: 22,
            local_timeout: 22,
            cm_retries: 15,
            pkey: PKEY,
            mtu: 4,
            local_lid: PEER_LID,
            remote_lid: SUBJECT_LID,
            local_gid: peer_gid(),
            remote_gid: subject_gid(),
            rate: 3,
            subnet_local: true,
            ack_timeout: 14,
            ..Req::ZERO
        }
    }

    /// Takes the QP to RTS. Each side starts to send at the PSN that the other has named.
    fn start(&self, mtu: u8, peer_qpn: u32, send_psn: u32) -> Result {
        self.queue.endpoint.modify(QpChanges {
            address: Some(path_to_subject()),
            path_mtu: Some(mtu),
            peer_qpn: Some(peer_qpn),
            receive_psn: Some(FIRST_PSN),
            reads_in: Some(0),
            rnr_timer: Some(1),
            ..to_state(QpState::ReadyToReceive)
        })?;
        self.queue.endpoint.modify(QpChanges {
            send_psn: Some(send_psn),
            timeout: Some(14),
            retries: Some(0),
            rnr_retries: Some(7),
            reads_out: Some(0),
            ..to_state(QpState::ReadyToSend)
        })
    }

    /// Connects to the subject, and returns its REP.
    pub(crate) fn connect(&self) -> Outcome<Mad> {
        let t = self.peer.t;
        let request = self.request();
        let earlier = t.hits("REP")?;
        self.offer(&request, BUFFER_LEN as u32)?;
        let mad = t.expect_mad("REP", earlier + 1)?;
        let reply = Rep::of(&mad);
        t.expect_eq("id that a REP answers", reply.remote_id, self.id)?;
        self.start(request.mtu, reply.qpn, reply.psn)?;
        self.send(&Rtu {
            local_id: self.id,
            remote_id: reply.local_id,
        })?;
        Ok(mad)
    }

    /// Answers the subject's `request`.
    pub(crate) fn accept(&self, request: &Req, receive_mtu: u32) -> Result {
        self.start(request.mtu, request.qpn, request.psn)?;
        let reply = Rep {
            local_id: self.id,
            remote_id: request.local_id,
            qpn: self.queue.endpoint.number(),
            psn: FIRST_PSN,
            ca_guid: self.request().ca_guid,
            ..Rep::ZERO
        };
        self.offer(&reply, receive_mtu)
    }

    pub(crate) fn send_frame(&self, frame: &[u8]) -> Outcome {
        self.queue.send(self.peer.to_subject(), frame)
    }
}
