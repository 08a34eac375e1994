// SPDX-License-Identifier: GPL-2.0-only

//! The receiving end: the checks that a packet must pass, and the buffer that it lands in.

use super::super::packet::{Packet, Transport};
use super::super::subnet::{Node, PortId};
use super::super::{Callback, Fabric, Memory};
use super::queues::WorkQueue;
use super::{Id, Objects};
use crate::wire::grh::Grh;
use crate::wire::smp::{mtu_bytes, pkeys_match};
use crate::wire::verbs::{Arrival, Completion, Event, QpKind, QpState, Status, MULTICAST_QPN};
use crate::wire::Layout;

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

impl Objects {
    pub(super) fn receives(&mut self, id: Id) -> &mut WorkQueue<u64> {
        match self.qps[id].init.srq {
            Some(srq) => &mut self.srqs[srq].receives,
            None => &mut self.qps[id].receives,
        }
    }
}

impl Fabric {
    pub(in super::super) fn receive_datagram(
        &mut self,
        port: PortId,
        packet: &Packet,
        payload: &[u8],
        error: Option<Status>,
        memory: &impl Memory,
    ) -> Result<(), &'static str> {
        self.check_gid(port, packet)?;
        // SMPs have a lane of their own, which only joins QP0 to QP0.
        let id = self
            .objects
            .find_qp(port, packet.qpn)
            .filter(|_| (packet.qpn == 0) == (packet.source_qpn == 0));
        self.land_datagram(id.ok_or("no_qp")?, packet, payload, error, memory)
    }

    pub(in super::super) fn receive_multicast(
        &mut self,
        port: PortId,
        packet: &Packet,
        payload: &[u8],
        error: Option<Status>,
        memory: &impl Memory,
    ) -> Result<(), &'static str> {
        let grh = packet
            .grh
            .filter(|_| packet.qpn == MULTICAST_QPN)
            .ok_or("malformed")?;
        let mut result = Err("no_member");
        for index in self.objects.attachments.ids() {
            let attachment = self
                .objects
                .attachments
                .get(index)
                .filter(|own| (own.mgid, own.mlid) == (grh.dgid, packet.dlid));
            let id = attachment.map(|own| own.qp).filter(|&id| {
                self.objects.qps[id].port() == port && self.objects.qps[id].can_receive()
            });
            if let Some(id) = id {
                let landed = self.land_datagram(id, packet, payload, error, memory);
                result = result.or(landed);
            }
        }
        result
    }

    fn check_gid(&self, port: PortId, packet: &Packet) -> Result<(), &'static str> {
        packet
            .grh
            .is_none_or(|grh| self.subnet.port(port).has_gid(port.guid(), grh.dgid))
            .then_some(())
            .ok_or("wrong_gid")
    }

    /// The index of the key by which a QP accepts a packet. QP1 may use any of its port's.
    fn check_pkey(&mut self, id: Id, packet: &Packet) -> Result<u16, &'static str> {
        let qp = &self.objects.qps[id];
        let own = qp.attributes.pkey_index;
        let port = self.subnet.port_mut(qp.port());
        let index = match qp.init.kind {
            QpKind::Smi => Some(0),
            QpKind::Gsi => port.find_pkey(packet.pkey).map(|index| index as u16),
            QpKind::Rc | QpKind::Ud => {
                pkeys_match(port.pkeys[usize::from(own)], packet.pkey).then_some(own)
            }
        };
        port.info.pkey_violations = port
            .info
            .pkey_violations
            .saturating_add(index.is_none().into());
        index.ok_or("pkey")
    }

    fn land_datagram(
        &mut self,
        id: Id,
        packet: &Packet,
        payload: &[u8],
        error: Option<Status>,
        memory: &impl Memory,
    ) -> Result<(), &'static str> {
        if self.objects.qps[id].init.kind == QpKind::Rc {
            return Err("no_qp");
        }
        let pkey_index = self.check_pkey(id, packet)?;
        let qp = &self.objects.qps[id];
        if qp.init.kind != QpKind::Smi
            && packet.transport
                != (Transport::Datagram {
                    qkey: qp.attributes.qkey,
                })
        {
            let info = &mut self.subnet.port_mut(qp.port()).info;
            info.qkey_violations = info.qkey_violations.saturating_add(1);
            return Err("qkey");
        }
        let receives = self.objects.receives(id);
        receives.head().ok_or("no_buffer")?;
        let status = match error.map_or_else(|| receives.head_len(), Err) {
            // Any stranger can send this, so it must not cost the receiver its QP.
            Ok(room) if room < Grh::LEN + payload.len() => return Err("too_long"),
            Ok(_) => {
                if let Some(grh) = packet.grh {
                    let mut bytes = [0; Grh::LEN];
                    grh.encode(&mut bytes);
                    receives.scatter(memory, 0, &bytes);
                }
                receives.scatter(memory, Grh::LEN, payload);
                Status::Success
            }
            Err(status) => status,
        };
        self.finish_receive(id, packet, Grh::LEN + payload.len(), pkey_index, status);
        (status == Status::Success)
            .then_some(())
            .ok_or(status.name())
    }

    pub(super) fn receive_connected(
        &mut self,
        port: PortId,
        packet: &Packet,
        payload: &[u8],
        error: Option<Status>,
        memory: &impl Memory,
    ) -> Result<(), Refusal> {
        self.check_gid(port, packet).map_err(Refusal::Silent)?;
        let id = self
            .objects
            .find_qp(port, packet.qpn)
            .filter(|&id| self.objects.qps[id].init.kind == QpKind::Rc);
        let id = id.ok_or(Refusal::Silent("no_qp"))?;
        let pkey_index = self.check_pkey(id, packet).map_err(Refusal::Silent)?;
        let own = self.objects.qps[id].attributes;
        // The acknowledgement must find its way back.
        if own.peer_qpn != packet.source_qpn
            || own.address.dlid != packet.slid
            || packet.from == Node::Switch
        {
            return Err(Refusal::Silent("wrong_peer"));
        }
        let Transport::Connected { psn, mtu } = packet.transport else {
            return Err(Refusal::Silent("no_qp"));
        };
        if psn != own.receive_psn {
            return Err(Refusal::Silent("psn"));
        }

        let qp = &mut self.objects.qps[id];
        if !core::mem::replace(&mut qp.established, true) && qp.state == QpState::ReadyToReceive {
            let callback = Callback::Qp(qp.owner, Event::Established);
            self.objects.announce(callback);
        }
        // Every packet but the last must be exactly the receiver's MTU, and none longer.
        let fits_mtu =
            mtu == mtu_bytes(own.path_mtu) || payload.len() <= mtu.min(mtu_bytes(own.path_mtu));
        let receives = self.objects.receives(id);
        receives.head().ok_or(Refusal::NotReady(own.rnr_timer))?;
        let status = match error.map_or_else(|| receives.head_len(), Err) {
            Ok(room) if room < payload.len() || !fits_mtu => Status::LocalLength,
            Ok(_) => {
                receives.scatter(memory, 0, payload);
                self.objects.qps[id].attributes.receive_psn = (psn + packet.count()) & 0xff_ffff;
                Status::Success
            }
            Err(status) => status,
        };
        self.finish_receive(id, packet, payload.len(), pkey_index, status);
        match status {
            Status::Success => Ok(()),
            Status::LocalLength => Err(Refusal::Nak(Status::RemoteInvalidRequest)),
            _ => Err(Refusal::Nak(Status::RemoteOperation)),
        }
    }

    fn finish_receive(
        &mut self,
        id: Id,
        packet: &Packet,
        len: usize,
        pkey_index: u16,
        status: Status,
    ) {
        let Some(request) = self.objects.receives(id).pop() else {
            return;
        };
        let qp = &self.objects.qps[id];
        let init = qp.init;
        let arrival = Arrival {
            len: len as u32,
            immediate: packet.immediate,
            source_qpn: packet.source_qpn,
            slid: packet.slid,
            sl: packet.sl,
            pkey_index,
            port: qp.port().number,
            has_grh: packet.grh.is_some() && init.kind != QpKind::Rc,
        };
        self.complete(
            id,
            Completion {
                id: request,
                status,
                arrival: Some(arrival),
            },
            packet.solicited,
        );
        if let Some(srq) = init
            .srq
            .map(|srq| &mut self.objects.srqs[srq])
            .filter(|srq| srq.receives.len() < srq.limit as usize)
        {
            srq.limit = 0;
            let callback = Callback::Srq(srq.owner, Event::SrqLimit);
            self.objects.announce(callback);
        }
        if status != Status::Success {
            self.enter_error(id);
        }
    }
}
