// SPDX-License-Identifier: GPL-2.0-only

//! The subnet management agent of the HCAs and of the switch.

use super::{
    node_guid, Node, Port, PortId, Subnet, DEVICE_ID, LIDS, PKEYS, SWITCH_GUID, SWITCH_PORTS,
    VENDOR_ID,
};
use crate::wire::mad::status::{BAD_VERSION, INVALID_VALUE, UNSUPPORTED_ATTRIBUTE};
use crate::wire::mad::{class, method};
use crate::wire::smp::{self, attribute, NodeInfo, Notice, PortInfo, SmInfo, SwitchInfo};
use crate::wire::{Layout, Mad, MadHeader};

/// An error is a MAD status.
type Answer<T = ()> = Result<T, u16>;

/// A request, whose data becomes the response's.
struct Query<'a> {
    node: Node,
    /// The port of the node by which it came in.
    ingress: u8,
    set: bool,
    modifier: u32,
    data: &'a mut [u8],
}

impl Query<'_> {
    fn word(&self, index: usize) -> u16 {
        u16::from_be_bytes([self.data[2 * index], self.data[2 * index + 1]])
    }

    fn put_words(&mut self, words: impl Iterator<Item = u16>) {
        for (bytes, word) in self.data.chunks_exact_mut(2).zip(words) {
            bytes.copy_from_slice(&word.to_be_bytes());
        }
    }
}

impl Subnet {
    /// `None` for what is a subnet manager's business: responses, traps and an HCA's SMInfo.
    pub(super) fn answer_smp(&mut self, node: Node, ingress: u8, request: &Mad) -> Option<Mad> {
        let header = request.header();
        if !matches!(header.method, method::GET | method::SET)
            || header.attribute == attribute::SM_INFO && node != Node::Switch
        {
            return None;
        }
        let mut response = request.clone();
        let data = &mut response.0[smp::DATA..][..smp::DATA_LEN];
        let set = header.method == method::SET;
        if !set {
            data.fill(0);
        }
        let status = match header.class_version {
            1 => self
                .serve(
                    header.attribute,
                    &mut Query {
                        node,
                        ingress,
                        set,
                        modifier: header.modifier,
                        data,
                    },
                )
                .err(),
            _ => Some(BAD_VERSION),
        };
        let returning = if header.class == class::SUBNET_DIRECTED {
            0x8000
        } else {
            0
        };
        Some(response.with(0, &header.response(status.unwrap_or(0) | returning)))
    }

    fn serve(&mut self, id: u16, query: &mut Query<'_>) -> Answer {
        match (id, query.node, query.set) {
            (attribute::NODE_INFO, _, false) => {
                self.node_info(query.node, query.ingress).encode(query.data)
            }
            (attribute::NODE_DESCRIPTION, Node::Switch, false) => {
                query.data[..15].copy_from_slice(b"ibdevsim switch")
            }
            (attribute::NODE_DESCRIPTION, Node::Port(id), false) => {
                query.data.copy_from_slice(
                    &self
                        .adapter(id.adapter)
                        .map_err(|_| INVALID_VALUE)?
                        .description,
                );
            }
            (attribute::GUID_INFO, _, false) if query.modifier != 0 => return Err(INVALID_VALUE),
            (attribute::GUID_INFO, node, false) => {
                query.data[..8].copy_from_slice(&guid(node).to_be_bytes())
            }
            (attribute::PORT_INFO, ..) => self.serve_port_info(query)?,
            (attribute::PKEY_TABLE, ..) => self.serve_pkeys(query)?,
            (attribute::SWITCH_INFO, Node::Switch, _) => self.serve_switch_info(query)?,
            (attribute::LINEAR_FORWARDING, Node::Switch, _) => self.serve_linear(query)?,
            (attribute::MULTICAST_FORWARDING, Node::Switch, _) => self.serve_multicast(query)?,
            (attribute::SM_INFO, Node::Switch, false) if self.managed => {
                SmInfo {
                    guid: SWITCH_GUID,
                    state: 3,
                    ..SmInfo::ZERO
                }
                .encode(query.data);
            }
            _ => return Err(UNSUPPORTED_ATTRIBUTE),
        }
        Ok(())
    }

    fn node_info(&self, node: Node, local_port: u8) -> NodeInfo {
        let (node_type, ports, node_guid, device_id) = match node {
            Node::Switch => (2, SWITCH_PORTS, SWITCH_GUID, DEVICE_ID + 1),
            Node::Port(id) => (
                1,
                self.adapter(id.adapter)
                    .map_or(0, |adapter| adapter.limits.ports as u8),
                node_guid(id.adapter),
                DEVICE_ID,
            ),
        };
        NodeInfo {
            base_version: 1,
            class_version: 1,
            node_type,
            ports,
            system_image_guid: node_guid,
            node_guid,
            port_guid: guid(node),
            partition_cap: PKEYS as u16,
            device_id,
            revision: 1,
            local_port,
            vendor_id: VENDOR_ID,
        }
    }

    /// Port `number` of `node`, and the link that it is an end of. On an HCA, 0 is the port
    /// that was asked.
    pub(super) fn select_port(
        &mut self,
        node: Node,
        number: u32,
    ) -> Answer<(&mut Port, Option<PortId>)> {
        match node {
            Node::Switch => Ok((
                self.switch_ports
                    .get_mut(number as usize)
                    .ok_or(INVALID_VALUE)?,
                PortId::behind(number as u8),
            )),
            Node::Port(asked) => {
                let number = if number == 0 {
                    asked.number.into()
                } else {
                    number
                };
                let id = self
                    .port_id(asked.adapter, number)
                    .map_err(|_| INVALID_VALUE)?;
                Ok((self.port_mut(id), Some(id)))
            }
        }
    }

    /// Sets PortInfo, for a subnet manager outside or the one inside.
    pub(super) fn set_port_info(&mut self, node: Node, number: u32, new: &PortInfo) -> Answer {
        let (port, link) = self.select_port(node, number)?;
        // Port 0 of the switch has no link, and so no state to change.
        let new = if link.is_some() {
            *new
        } else {
            PortInfo {
                state: 0,
                physical_state: 0,
                ..*new
            }
        };
        if port.configure(&new, node != Node::Switch || number == 0)? {
            link.into_iter().for_each(|id| self.retrain(id));
        }
        Ok(())
    }

    fn serve_port_info(&mut self, query: &mut Query<'_>) -> Answer {
        // The top bits say which extensions the asker knows.
        let number = query.modifier & 0xff_ffff;
        let result = if query.set {
            self.set_port_info(query.node, number, &PortInfo::decode(query.data))
        } else {
            Ok(())
        };
        PortInfo {
            local_port: query.ingress,
            ..self.select_port(query.node, number)?.0.info
        }
        .encode(query.data);
        result
    }

    fn serve_pkeys(&mut self, query: &mut Query<'_>) -> Answer {
        // One block, and the switch enforces no partitions on its outer ports.
        let wanted = if query.node == Node::Switch {
            query.modifier
        } else {
            query.modifier & 0xffff
        };
        if wanted != 0 {
            return Err(INVALID_VALUE);
        }
        let (port, _) = self.select_port(query.node, 0)?;
        if query.set {
            port.set_pkeys(core::array::from_fn(|index| query.word(index)));
        }
        query.put_words(port.pkeys.into_iter());
        Ok(())
    }

    fn serve_switch_info(&mut self, query: &mut Query<'_>) -> Answer {
        let new = SwitchInfo::decode(query.data);
        let valid = usize::from(new.linear_top) < LIDS;
        if query.set && valid {
            let SwitchInfo {
                linear_top,
                default_port,
                default_multicast_primary,
                default_multicast_other,
                lifetime,
                ..
            } = new;
            // Writing a one clears it.
            let port_state_change = self.switch.port_state_change && !new.port_state_change;
            self.switch = SwitchInfo {
                linear_top,
                default_port,
                default_multicast_primary,
                default_multicast_other,
                lifetime,
                port_state_change,
                ..self.switch
            };
        }
        self.switch.encode(query.data);
        valid.then_some(()).ok_or(INVALID_VALUE)
    }

    fn serve_linear(&mut self, query: &mut Query<'_>) -> Answer {
        let block = self
            .linear
            .chunks_exact_mut(64)
            .nth(query.modifier as usize)
            .ok_or(INVALID_VALUE)?;
        if query.set {
            block.copy_from_slice(query.data);
        }
        query.data.copy_from_slice(block);
        Ok(())
    }

    /// A block is 32 LIDs of one group of 16 ports.
    fn serve_multicast(&mut self, query: &mut Query<'_>) -> Answer {
        let shift = 16 * (query.modifier >> 28);
        let block = self
            .multicast
            .chunks_exact_mut(32)
            .nth((query.modifier & 0x1ff) as usize);
        let block = block
            .filter(|_| shift <= SWITCH_PORTS.into())
            .ok_or(INVALID_VALUE)?;
        if query.set {
            for (index, ways) in block.iter_mut().enumerate() {
                *ways = (*ways & !(0xffff << shift) | u32::from(query.word(index)) << shift)
                    & ((2 << SWITCH_PORTS) - 1);
            }
        }
        query.put_words(block.iter().map(|ways| (ways >> shift) as u16));
        Ok(())
    }

    /// Changes an HCA's NodeDescription, which each of its ports then tells the SM.
    pub fn describe(&mut self, adapter: u8, description: [u8; 64]) -> super::super::Result {
        self.adapter_mut(adapter)?.description = description;
        for id in PortId::all().filter(|id| id.adapter == adapter) {
            self.port_mut(id).has_new_description = true;
        }
        Ok(())
    }

    /// A trap of which an outside SM has yet to be told, with its sender and its source and destination LIDs.
    ///
    /// The switch sends trap 128 when a link changes, and a port trap 144 when its description does.
    pub(in super::super) fn take_trap(&mut self) -> Option<(Node, u16, u16, Mad)> {
        let from = match core::mem::take(&mut self.trap_due) {
            true => Node::Switch,
            false => Node::Port(
                PortId::all()
                    .find(|&id| core::mem::take(&mut self.port_mut(id).has_new_description))?,
            ),
        };
        let PortInfo {
            lid,
            sm_lid,
            capabilities,
            ..
        } = self.node(from).info;
        if self.managed || sm_lid == 0 {
            return self.take_trap();
        }
        self.traps += 1;
        let trap = Mad::new(MadHeader {
            attribute: attribute::NOTICE,
            ..MadHeader::request(class::SUBNET_LID_ROUTED, method::TRAP, self.traps)
        });
        let notice = Notice {
            generic: true,
            issuer_lid: lid,
            ..Notice::ZERO
        };
        let trap = match from {
            Node::Switch => trap.with(
                smp::DATA,
                &Notice {
                    kind: 1,
                    producer: 2,
                    number: 128,
                    lid,
                    ..notice
                },
            ),
            Node::Port(_) => {
                let changes = smp::LocalChanges {
                    lid,
                    has_others: true,
                    capabilities,
                    description: true,
                    ..smp::LocalChanges::ZERO
                };
                trap.with(
                    smp::DATA,
                    &Notice {
                        kind: 4,
                        producer: 1,
                        number: 144,
                        ..notice
                    },
                )
                .with(smp::DATA + Notice::LEN, &changes)
            }
        };
        Some((from, lid, sm_lid, trap))
    }
}

/// The GUID of a node's addressable port.
pub(super) fn guid(node: Node) -> u64 {
    match node {
        Node::Switch => SWITCH_GUID,
        Node::Port(id) => id.guid(),
    }
}
