// SPDX-License-Identifier: GPL-2.0-only

//! The responder of a connection.

use super::super::packet::{Packet, Piece};
use super::super::subnet::{Node, PortId};
use super::super::{Callback, Fabric, Memory};
use super::regions::Window;
use super::QpId;
use crate::wire::smp::mtu_bytes;
use crate::wire::verbs::{access, Event, Operation, QpKind, QpState, Remote, Status};

/// Why a connected QP did not take a message.
#[derive(Clone, Copy)]
pub(super) enum Refusal {
    /// The sender hears nothing. The word is for the record.
    Silent(&'static str),
    /// There is no buffer. The number is the receiver's RNR timer.
    NotReady(u8),
    /// The sender completes with this.
    Nak(Status),
}

impl Fabric {
    /// Takes a piece of a message at `port`. What a read or an atomic returns goes into `payload`. `error` is for
    /// the receive that the message uses.
    pub(super) fn respond(
        &mut self,
        port: PortId,
        packet: &Packet,
        piece: Piece,
        payload: &mut [u8],
        error: Option<Status>,
        memory: &impl Memory,
    ) -> Result<(), Refusal> {
        let (id, pkey_index) = self
            .find_responder(port, packet, piece)
            .map_err(Refusal::Silent)?;
        let qp = &mut self.objects.qps[id];
        let (own, domain) = (qp.attributes, qp.init.domain);
        if !core::mem::replace(&mut qp.established, true) && qp.state == QpState::ReadyToReceive {
            let callback = Callback::Qp(qp.owner, Event::Established);
            self.objects.announce(callback);
        }
        // Every packet but the last must be exactly the receiver's MTU, and none longer.
        let mtu = mtu_bytes(own.path_mtu);
        let fits_mtu = piece.mtu == mtu || piece.total <= piece.mtu.min(mtu);
        let is_send = matches!(
            piece.operation,
            Operation::Send | Operation::SendAndInvalidate(_)
        );
        let uses_receive = is_send || packet.immediate.is_some();
        let not_ready = Refusal::NotReady(own.rnr_timer);
        if uses_receive {
            self.objects.receives(id).head().ok_or(not_ready)?;
        }

        let mut status = error.filter(|_| uses_receive).unwrap_or(Status::Success);
        if is_send && status == Status::Success {
            status = match fits_mtu {
                true => self
                    .objects
                    .land(id, memory, piece.offset, payload, piece.total)
                    .ok_or(not_ready)?,
                false => Status::LocalLength,
            };
        } else if status == Status::Success {
            let accessed = match fits_mtu {
                true => self.access_region(id, piece, payload, memory),
                false => Err(Event::InvalidRequest),
            };
            accessed.map_err(|event| self.refuse_request(id, piece, event))?;
        }
        if status == Status::Success && piece.offset + payload.len() < piece.total {
            return Ok(());
        }
        if let (Operation::SendAndInvalidate(key), Status::Success) = (piece.operation, status) {
            status = self
                .objects
                .regions
                .invalidate(domain, key)
                .map_or(Status::RemoteInvalidRequest, |()| status);
        }
        self.objects.qps[id].attributes.receive_psn = piece.next_psn();
        if uses_receive {
            self.finish_receive(id, packet, piece.total, pkey_index, status);
        }
        match status {
            Status::Success => Ok(()),
            Status::LocalLength | Status::RemoteInvalidRequest => {
                Err(Refusal::Nak(Status::RemoteInvalidRequest))
            }
            _ => Err(Refusal::Nak(Status::RemoteOperation)),
        }
    }

    /// The QP that takes a packet, and the index of its P_Key.
    fn find_responder(
        &mut self,
        port: PortId,
        packet: &Packet,
        piece: Piece,
    ) -> Result<(QpId, u16), &'static str> {
        self.check_gid(port, packet)?;
        let kind = if piece.is_reliable {
            QpKind::Rc
        } else {
            QpKind::Uc
        };
        let id = self.objects.find_qp(port, packet.qpn);
        let id = id
            .filter(|&id| self.objects.qps[id].init.kind == kind)
            .ok_or("no_qp")?;
        let pkey_index = self.check_pkey(id, packet)?;
        let own = &self.objects.qps[id].attributes;
        // The acknowledgement must find its way back.
        if own.peer_qpn != packet.source_qpn
            || own.address.dlid != packet.slid
            || packet.from == Node::Switch
        {
            return Err("wrong_peer");
        }
        // An unreliable connection starts afresh with each message.
        if piece.is_reliable && piece.psn != own.receive_psn {
            return Err("psn");
        }
        Ok((id, pkey_index))
    }

    /// The memory of a whole message, if both the QP and the MR give the peer this `right`.
    fn open_for_peer(
        &self,
        id: QpId,
        at: Remote,
        piece: Piece,
        right: i32,
    ) -> Result<Window<'_>, Event> {
        let qp = &self.objects.qps[id];
        let own = &qp.attributes;
        let is_aligned = right != access::ATOMIC || at.address & 7 == 0;
        if own.access & right == 0 || piece.operation.fetches() && own.reads_in == 0 || !is_aligned
        {
            return Err(Event::InvalidRequest);
        }
        let window = self
            .objects
            .regions
            .open(qp.init.domain, at, piece.total, right);
        window.ok_or(Event::AccessError)
    }

    /// Carries out a piece of a write, a read or an atomic. The error is what the responder's owner hears.
    fn access_region(
        &self,
        id: QpId,
        piece: Piece,
        payload: &mut [u8],
        memory: &impl Memory,
    ) -> Result<(), Event> {
        let open = |at: Remote, right: i32| self.open_for_peer(id, at, piece, right);
        let mut atomic = |at: Remote, change: &dyn Fn(u64) -> Option<u64>| {
            let window = open(at, access::ATOMIC)?;
            let mut old = [0; 8];
            window.read(memory, 0, &mut old);
            if let Some(new) = change(u64::from_ne_bytes(old)) {
                window.write(memory, 0, &new.to_ne_bytes());
            }
            payload.copy_from_slice(&old);
            Ok(())
        };
        match piece.operation {
            Operation::FetchAdd(at, add) => atomic(at, &|old| Some(old.wrapping_add(add))),
            Operation::CompareSwap(at, expected, new) => {
                atomic(at, &|old| (old == expected).then_some(new))
            }
            Operation::Write(at) => {
                open(at, access::WRITE).map(|window| window.write(memory, piece.offset, payload))
            }
            Operation::Read(at) => {
                open(at, access::READ).map(|window| window.read(memory, piece.offset, payload))
            }
            _ => Err(Event::InvalidRequest),
        }
    }

    /// A bad request ends a reliable connection. An unreliable one only loses it.
    fn refuse_request(&mut self, id: QpId, piece: Piece, event: Event) -> Refusal {
        if !piece.is_reliable {
            return Refusal::Silent(event.name());
        }
        let callback = Callback::Qp(self.objects.qps[id].owner, event);
        self.objects.announce(callback);
        let status = match event {
            Event::AccessError => Status::RemoteAccess,
            _ => Status::RemoteInvalidRequest,
        };
        self.enter_error(id);
        Refusal::Nak(status)
    }
}
