// SPDX-License-Identifier: GPL-2.0-only

//! Port counters, and the performance management agent that shows them.

use super::super::packet::{Kind, Packet};
use super::{Node, Subnet};
use crate::wire::mad::status::{BAD_VERSION, UNSUPPORTED_ATTRIBUTE};
use crate::wire::mad::{method, ClassPortInfo};
use crate::wire::pma::{self, ExtendedCounters, PortCounters};
use crate::wire::{Layout, Mad};

/// The traffic of one direction.
#[derive(Clone, Copy, Default)]
pub(super) struct Flow {
    /// Units of four bytes, headers included.
    words: u64,
    packets: u64,
    unicast: u64,
    multicast: u64,
}

impl Flow {
    pub(super) fn count(&mut self, packet: &Packet) {
        // LRH, BTH and ICRC; then the DETH of a datagram, and a GRH.
        let headers =
            6 + if packet.kind() == Kind::Rc { 0 } else { 2 } + packet.grh.map_or(0, |_| 10);
        let packets = u64::from(packet.count());
        self.words += packet.len.div_ceil(4) as u64
            + u64::from(packet.immediate.is_some())
            + headers * packets;
        self.packets += packets;
        *(if packet.kind() == Kind::Multicast {
            &mut self.multicast
        } else {
            &mut self.unicast
        }) += packets;
    }
}

#[derive(Clone, Copy, Default)]
pub(super) struct Counters {
    pub(super) sent: Flow,
    pub(super) received: Flow,
    pub(super) discards: u16,
    pub(super) link_downed: u8,
}

impl Counters {
    /// In the order of the extended attribute's select bits.
    fn flows(&mut self) -> [&mut u64; 8] {
        let sent = &mut self.sent;
        let received = &mut self.received;
        [
            &mut sent.words,
            &mut received.words,
            &mut sent.packets,
            &mut received.packets,
            &mut sent.unicast,
            &mut received.unicast,
            &mut sent.multicast,
            &mut received.multicast,
        ]
    }

    fn clear_flows(&mut self, select: u16) {
        self.flows()
            .into_iter()
            .enumerate()
            .filter(|(bit, _)| select >> bit & 1 != 0)
            .for_each(|(_, counter)| *counter = 0);
    }

    fn basic(&mut self, port: u8, select: u16, set: bool) -> PortCounters {
        if set {
            self.clear_flows(select >> 12);
            self.link_downed *= u8::from(select & 1 << 2 == 0);
            self.discards *= u16::from(select & 1 << 6 == 0);
        }
        let [transmit_data, receive_data, transmit_packets, receive_packets, ..] = self
            .flows()
            .map(|count| u32::try_from(*count).unwrap_or(u32::MAX));
        PortCounters {
            port,
            select,
            link_downed: self.link_downed,
            transmit_discards: self.discards,
            transmit_data,
            receive_data,
            transmit_packets,
            receive_packets,
            ..PortCounters::ZERO
        }
    }

    fn extended(&mut self, port: u8, select: u16, set: bool) -> ExtendedCounters {
        if set {
            self.clear_flows(select);
        }
        ExtendedCounters {
            port,
            select,
            transmit_data: self.sent.words,
            receive_data: self.received.words,
            transmit_packets: self.sent.packets,
            receive_packets: self.received.packets,
            unicast_transmit_packets: self.sent.unicast,
            unicast_receive_packets: self.received.unicast,
            multicast_transmit_packets: self.sent.multicast,
            multicast_receive_packets: self.received.multicast,
            ..ExtendedCounters::ZERO
        }
    }
}

impl Subnet {
    pub(super) fn answer_pma(&mut self, node: Node, request: &Mad) -> Option<Mad> {
        let header = request.header();
        if !matches!(header.method, method::GET | method::SET) {
            return None;
        }
        let set = header.method == method::SET;
        let PortCounters { port, select, .. } = request.get(pma::DATA);
        let mut response = Mad::new(header);
        let data = &mut response.0[pma::DATA..];
        let counters = self
            .select_port(node, port.into())
            .map(|(port, _)| &mut port.counters);
        let result = match header.attribute {
            _ if header.class_version != 1 => Err(BAD_VERSION),
            ClassPortInfo::ATTRIBUTE if !set => {
                ClassPortInfo::new(1, pma::HAS_EXTENDED_COUNTERS, 0).encode(data);
                Ok(())
            }
            pma::PORT_COUNTERS => {
                counters.map(|counters| counters.basic(port, select, set).encode(data))
            }
            pma::EXTENDED_COUNTERS => {
                counters.map(|counters| counters.extended(port, select, set).encode(data))
            }
            _ => Err(UNSUPPORTED_ATTRIBUTE),
        };
        Some(response.with(0, &header.response(result.err().unwrap_or(0))))
    }
}
