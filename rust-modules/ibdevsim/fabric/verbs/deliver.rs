// SPDX-License-Identifier: GPL-2.0-only

//! The receiving end of a datagram, and what connections share with it: the checks that a packet must pass, and the buffer that it lands in.

use super::super::packet::{Packet, Transport};
use super::super::subnet::PortId;
use super::super::{Callback, Fabric, Memory};
use super::queues::WorkQueue;
use super::{Objects, QpId};
use crate::wire::grh::Grh;
use crate::wire::smp::pkeys_match;
use crate::wire::verbs::{
    access, Arrival, Completion, Event, Opcode, Operation, QpKind, Status, MULTICAST_QPN,
};
use crate::wire::Layout;

impl Objects {
    pub(super) fn receives(&mut self, id: QpId) -> &mut WorkQueue<u64> {
        match self.qps[id].init.srq {
            Some(srq) => &mut self.srqs[srq].receives,
            None => &mut self.qps[id].receives,
        }
    }

    /// Writes `bytes` at `offset` of a QP's next receive, which must have room for `total`. `None` if there is no
    /// receive.
    pub(super) fn land(
        &self,
        id: QpId,
        memory: &impl Memory,
        offset: usize,
        bytes: &[u8],
        total: usize,
    ) -> Option<Status> {
        let qp = &self.qps[id];
        let receives = qp
            .init
            .srq
            .map_or(&qp.receives, |srq| &self.srqs[srq].receives);
        receives.head()?;
        Some(
            match receives.head_len(&self.regions, access::LOCAL_WRITE) {
                Ok(room) if room < total => Status::LocalLength,
                Ok(_) => {
                    receives.scatter(&self.regions, memory, offset, bytes);
                    Status::Success
                }
                Err(status) => status,
            },
        )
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

    pub(super) fn check_gid(&self, port: PortId, packet: &Packet) -> Result<(), &'static str> {
        packet
            .grh
            .is_none_or(|grh| self.subnet.port(port).has_gid(port.guid(), grh.dgid))
            .then_some(())
            .ok_or("wrong_gid")
    }

    /// The index of the key by which a QP accepts a packet. QP1 may use any of its port's.
    pub(super) fn check_pkey(&mut self, id: QpId, packet: &Packet) -> Result<u16, &'static str> {
        let qp = &self.objects.qps[id];
        let own = qp.attributes.pkey_index;
        let port = self.subnet.port_mut(qp.port());
        let index = match qp.init.kind {
            QpKind::Smi => Some(0),
            QpKind::Gsi => port.find_pkey(packet.pkey).map(|index| index as u16),
            QpKind::Rc | QpKind::Uc | QpKind::Ud => {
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
        id: QpId,
        packet: &Packet,
        payload: &[u8],
        error: Option<Status>,
        memory: &impl Memory,
    ) -> Result<(), &'static str> {
        if self.objects.qps[id].init.kind.is_connected() {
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
        self.objects.receives(id).head().ok_or("no_buffer")?;
        let land = |offset: usize, bytes: &[u8]| {
            self.objects
                .land(id, memory, offset, bytes, Grh::LEN + payload.len())
        };
        let status = error
            .or_else(|| land(Grh::LEN, payload))
            .ok_or("no_buffer")?;
        match (status, packet.grh) {
            // Any stranger can send this, so it must not cost the receiver its QP.
            (Status::LocalLength, _) if error.is_none() => return Err("too_long"),
            (Status::Success, Some(grh)) => {
                let mut bytes = [0; Grh::LEN];
                grh.encode(&mut bytes);
                land(0, &bytes);
            }
            _ => {}
        }
        self.finish_receive(id, packet, Grh::LEN + payload.len(), pkey_index, status);
        (status == Status::Success)
            .then_some(())
            .ok_or(status.name())
    }

    pub(super) fn finish_receive(
        &mut self,
        id: QpId,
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
        let operation = match packet.transport {
            Transport::Connected(piece) => piece.operation,
            Transport::Datagram { .. } => Operation::Send,
        };
        let (opcode, invalidated) = match operation {
            Operation::Write(_) => (Opcode::ReceiveWrite, None),
            Operation::SendAndInvalidate(key) => (Opcode::Receive, Some(key)),
            _ => (Opcode::Receive, None),
        };
        let arrival = Arrival {
            len: len as u32,
            immediate: packet.immediate,
            invalidated,
            source_qpn: packet.source_qpn,
            slid: packet.slid,
            sl: packet.sl,
            pkey_index,
            port: qp.port().number,
            has_grh: packet.grh.is_some() && !init.kind.is_connected(),
        };
        self.complete(
            id,
            Completion {
                id: request,
                status,
                opcode,
                moved: 0,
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
