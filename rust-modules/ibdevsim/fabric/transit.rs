// SPDX-License-Identifier: GPL-2.0-only

//! A datagram's way from its sender: through the faults and the switch, to QPs and agents.

use super::collections::Slab;
use super::faults::{Action, FaultId};
use super::packet::{corrupt, Fate, Kind, Packet, Transport};
use super::subnet::{Node, PortId};
use super::{Fabric, Memory};
use crate::platform::{self, Storage};
use crate::wire::mad::{class, GSI_QKEY};
use crate::wire::smp::{self, DirectedRoute};
use crate::wire::verbs::Status;
use crate::wire::Mad;

/// Datagrams that can be held, delayed or waiting as replies at one time.
const PLACES: usize = 64;
const MAX_DATAGRAM: usize = smp::mtu_bytes(5);

/// When something that waits may go on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Until {
    Time(u64),
    Released(FaultId),
}

struct Parked {
    packet: Packet,
    until: Until,
    /// Whether the faults have yet to see it.
    fresh: bool,
    order: u64,
}

/// Datagrams that have left their sender and not yet arrived.
pub(super) struct Parking {
    places: Slab<Parked>,
    payloads: Storage<u8>,
    parked: u64,
}

impl Parking {
    pub(super) fn new() -> Option<Self> {
        Some(Self {
            places: Slab::new(PLACES)?,
            payloads: platform::zeroed(PLACES * MAX_DATAGRAM)?,
            parked: 0,
        })
    }

    pub(super) fn next_timer(&self) -> Option<u64> {
        self.times().map(|(time, ..)| time).min()
    }

    fn times(&self) -> impl Iterator<Item = (u64, u64, usize)> + '_ {
        self.places
            .iter()
            .filter_map(|(id, parked)| match parked.until {
                Until::Time(time) => Some((time, parked.order, id)),
                Until::Released(_) => None,
            })
    }

    pub(super) fn release(&mut self, fault: FaultId) {
        for (_, parked) in self
            .places
            .iter_mut()
            .filter(|(_, parked)| parked.until == Until::Released(fault))
        {
            parked.until = Until::Time(0);
        }
    }

    pub(super) fn clear(&mut self) {
        self.places.retain(|_| false);
    }
}

impl Fabric {
    fn park(&mut self, packet: &Packet, payload: &[u8], until: Until, fresh: bool) {
        let parking = &mut self.parking;
        let Some(id) = parking.places.vacancy() else {
            return self
                .traffic
                .record(self.now_ms, packet, payload, Fate::Lost("no_room"));
        };
        parking.payloads[id * MAX_DATAGRAM..][..payload.len()].copy_from_slice(payload);
        parking.parked += 1;
        parking.places.fill(
            id,
            Parked {
                packet: *packet,
                until,
                fresh,
                order: parking.parked,
            },
        );
    }

    /// Sends on the parked datagram that has been due for longest.
    pub(super) fn resume_parked(&mut self, wire: &mut [u8], memory: &impl Memory) -> bool {
        let due = self
            .parking
            .times()
            .min()
            .filter(|&(time, ..)| time <= self.now_ms);
        let Some((id, parked)) =
            due.and_then(|(.., id)| Some((id, self.parking.places.remove(id)?)))
        else {
            return false;
        };
        let payload = &mut wire[..parked.packet.len];
        payload.copy_from_slice(&self.parking.payloads[id * MAX_DATAGRAM..][..parked.packet.len]);
        let action = parked
            .fresh
            .then(|| self.screen(&parked.packet, payload))
            .flatten();
        self.launch(&parked.packet, payload, action, memory);
        true
    }

    /// Tells the subnet manager of a change.
    pub(super) fn send_trap(&mut self) -> bool {
        let Some((from, slid, dlid, mad)) = self.subnet.take_trap() else {
            return false;
        };
        let packet = Packet {
            from,
            slid,
            dlid,
            sl: 0,
            grh: None,
            pkey: 0xffff,
            source_qpn: 0,
            qpn: 0,
            transport: Transport::Datagram { qkey: 0 },
            immediate: None,
            solicited: false,
            len: Mad::LEN,
        };
        self.park(&packet, &mad.0, Until::Time(0), true);
        true
    }

    /// Shows a new packet to the faults, and records what one of them does to it.
    pub(super) fn screen(&mut self, packet: &Packet, payload: &[u8]) -> Option<(FaultId, Action)> {
        if self.faults.is_empty() {
            return None;
        }
        let (id, action) =
            self.faults
                .hit_packet(packet, payload, self.subnet.owner_of(packet.dlid))?;
        self.traffic
            .record(self.now_ms, packet, payload, Fate::Faulted(action.name()));
        Some((id, action))
    }

    /// Puts a datagram on its way, as far as `fault` lets it.
    pub(super) fn launch(
        &mut self,
        packet: &Packet,
        payload: &mut [u8],
        fault: Option<(FaultId, Action)>,
        memory: &impl Memory,
    ) {
        let mut receive_error = None;
        match fault {
            // A datagram from the switch has no completion that could fail.
            Some((_, Action::Drop | Action::SendError(_))) => return,
            Some((id, Action::Hold | Action::Stall)) => {
                return self.park(packet, payload, Until::Released(id), false)
            }
            Some((_, Action::Delay(ms))) => {
                return self.park(
                    packet,
                    payload,
                    Until::Time(self.now_ms + u64::from(ms)),
                    false,
                )
            }
            Some((_, Action::Refuse(status))) => return self.refuse(packet, payload, status),
            Some((_, Action::Duplicate)) => self.park(packet, payload, Until::Time(0), false),
            Some((_, Action::ReceiveError(status))) => receive_error = Some(status),
            Some((_, Action::Corrupt)) => corrupt(payload),
            Some((_, Action::Watch)) | None => {}
        }
        let fate = self
            .forward(packet, payload, receive_error, memory)
            .map_or_else(Fate::Lost, |()| Fate::Delivered);
        self.traffic.record(self.now_ms, packet, payload, fate);
    }

    /// Answers a LID-routed request with `status`, in the name of its destination.
    fn refuse(&mut self, packet: &Packet, payload: &[u8], status: u16) {
        if let (Some(mad), Some(node)) = (packet.mad(payload), self.subnet.owner_of(packet.dlid)) {
            let header = mad.header().response(status);
            self.park(
                &packet.reply(node),
                &mad.with(0, &header).0,
                Until::Time(0),
                false,
            );
        }
    }

    fn forward(
        &mut self,
        packet: &Packet,
        payload: &mut [u8],
        error: Option<Status>,
        memory: &impl Memory,
    ) -> Result<(), &'static str> {
        if packet.kind() == Kind::Multicast {
            let mut result = Err("no_member");
            let ports = self.subnet.multicast(packet)?;
            for port in PortId::all().filter(|port| ports & port.bit() != 0) {
                result = self
                    .receive_multicast(port, packet, payload, error, memory)
                    .or(result);
            }
            return result;
        }
        let directed = packet
            .mad(payload)
            .filter(|mad| packet.qpn == 0 && mad.header().class == class::SUBNET_DIRECTED);
        let to = match directed {
            Some(mut mad) => {
                let to = self.subnet.directed(packet, &mut mad)?;
                payload.copy_from_slice(&mad.0);
                to
            }
            None => self.subnet.unicast(packet)?,
        };
        match to {
            Node::Port(port) => self.receive_datagram(port, packet, payload, error, memory),
            Node::Switch => self.receive_at_switch(packet, payload),
        }
    }

    fn receive_at_switch(&mut self, packet: &Packet, payload: &[u8]) -> Result<(), &'static str> {
        let request = packet.mad(payload).ok_or("no_qp")?;
        if packet.qpn != packet.source_qpn.min(1) {
            return Err("no_qp");
        }
        if packet.qpn == 1 && packet.transport != (Transport::Datagram { qkey: GSI_QKEY }) {
            return Err("qkey");
        }
        if packet.qpn == 1 && !smp::pkeys_match(packet.pkey, 0xffff) {
            return Err("pkey");
        }
        if let Some(mut response) = self.subnet.answer_at_switch(packet, &request) {
            if request.header().class == class::SUBNET_DIRECTED {
                let route: DirectedRoute = response.get(DirectedRoute::OFFSET);
                response.put(
                    DirectedRoute::OFFSET,
                    &DirectedRoute {
                        hop_pointer: route.hop_count + 1,
                        ..route
                    },
                );
            }
            self.park(
                &packet.reply(Node::Switch),
                &response.0,
                Until::Time(0),
                true,
            );
        }
        Ok(())
    }
}
