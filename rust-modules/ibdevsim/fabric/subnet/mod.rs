// SPDX-License-Identifier: GPL-2.0-only

//! The physical subnet, and everything that manages it.

mod adapter;
mod groups;
mod pma;
mod port;
mod routing;
mod sa;
mod sm;
mod sma;

pub use crate::wire::control::topology::{node_guid, Node, PortId, ADAPTERS, VENDOR_ID};
pub use crate::wire::control::{Limits, MAX_SGE};
pub use adapter::Adapter;
pub use port::{Port, PKEYS};

use super::collections::{table, Slab};
use super::packet::Packet;
use super::{Error, Owner, Result};
use crate::platform::Storage;
use crate::wire::control::topology::{SWITCH_GUID, SWITCH_PORTS};
use crate::wire::mad::class;
use crate::wire::smp::SwitchInfo;
use crate::wire::verbs::Event;
use crate::wire::Mad;
use core::fmt;
use groups::Group;

/// The device id of an HCA.
pub const DEVICE_ID: u16 = 1;

/// Unicast LIDs that the switch can forward.
const LIDS: usize = 1024;
/// Multicast LIDs that the switch can forward.
const MLIDS: usize = 256;
/// In the linear table: no route.
const NO_PORT: u8 = 0xff;

/// HCAs, switch and cables.
pub struct Subnet {
    adapters: Storage<Option<Adapter>>,
    /// By [`PortId::index`].
    ports: Storage<Port>,
    /// By number, from port 0.
    switch_ports: Storage<Port>,
    switch: SwitchInfo,
    /// The way out for each LID.
    linear: Storage<u8>,
    /// A mask of ways out for each multicast LID.
    multicast: Storage<u32>,
    /// Whether the built-in subnet manager is on.
    managed: bool,
    groups: Slab<Group>,
    trap_due: bool,
    traps: u64,
}

impl Subnet {
    pub(super) fn new() -> Option<Self> {
        let mut subnet = Self {
            adapters: table(ADAPTERS.into(), None)?,
            ports: table(SWITCH_PORTS.into(), Port::new())?,
            switch_ports: table(usize::from(SWITCH_PORTS) + 1, Port::new())?,
            switch: SwitchInfo::ZERO,
            linear: table(LIDS, NO_PORT)?,
            multicast: table(MLIDS, 0)?,
            managed: false,
            groups: Slab::new(MLIDS)?,
            trap_due: false,
            traps: 0,
        };
        subnet.restart(true);
        Some(subnet)
    }

    /// An HCA that is there.
    pub fn adapter(&self, adapter: u8) -> Result<&Adapter> {
        self.adapters
            .get(usize::from(adapter))
            .and_then(Option::as_ref)
            .ok_or(Error::Absent("no such adapter"))
    }

    /// An HCA that is there.
    pub fn adapter_mut(&mut self, adapter: u8) -> Result<&mut Adapter> {
        self.adapters
            .get_mut(usize::from(adapter))
            .and_then(Option::as_mut)
            .ok_or(Error::Absent("no such adapter"))
    }

    /// Checks that a port is there.
    pub fn port_id(&self, adapter: u8, number: u32) -> Result<PortId> {
        let exists = (1..=self.adapter(adapter)?.limits.ports).contains(&number);
        exists
            .then_some(PortId {
                adapter,
                number: number as u8,
            })
            .ok_or(Error::Invalid("no such port"))
    }

    /// The ports that are there.
    pub fn present(&self) -> impl Iterator<Item = PortId> + '_ {
        PortId::all().filter(|id| self.port_id(id.adapter, id.number.into()).is_ok())
    }

    /// The state of a port.
    pub fn port(&self, id: PortId) -> &Port {
        &self.ports[id.index()]
    }

    /// The state of a port.
    pub fn port_mut(&mut self, id: PortId) -> &mut Port {
        &mut self.ports[id.index()]
    }

    fn node(&self, node: Node) -> &Port {
        match node {
            Node::Switch => &self.switch_ports[0],
            Node::Port(id) => self.port(id),
        }
    }

    /// The switch and every port that is there.
    fn nodes(&self) -> impl Iterator<Item = Node> + '_ {
        [Node::Switch]
            .into_iter()
            .chain(self.present().map(Node::Port))
    }

    /// Who has a LID, whatever the forwarding table says.
    pub(super) fn owner_of(&self, lid: u16) -> Option<Node> {
        self.nodes()
            .find(|&node| lid != 0 && self.node(node).info.lid == lid)
    }

    pub(super) fn has_event(&self) -> bool {
        self.ports.iter().any(Port::has_event)
    }

    /// An event of a port whose HCA has an owner to tell, who is not `busy`.
    pub(super) fn take_event(
        &mut self,
        busy: impl Fn(Owner) -> bool,
    ) -> Option<(Owner, PortId, Event)> {
        let (index, owner) = self
            .ports
            .iter()
            .enumerate()
            .filter(|(_, port)| port.has_event())
            .filter_map(|(index, _)| Some((index, self.adapters[index / 2].as_ref()?.owner?)))
            .find(|&(_, owner)| !busy(owner))?;
        Some((
            owner,
            PortId::behind(index as u8 + 1)?,
            self.ports[index].take_event()?,
        ))
    }

    /// What an HCA's own agents say to a MAD. `None` leaves it to the kernel's clients.
    pub fn answer_at_port(&mut self, port: PortId, request: &Mad) -> Option<Mad> {
        match request.header().class {
            class::SUBNET_LID_ROUTED | class::SUBNET_DIRECTED => {
                self.answer_smp(Node::Port(port), port.number, request)
            }
            class::PERFORMANCE => self.answer_pma(Node::Port(port), request),
            _ => None,
        }
    }

    pub(super) fn answer_at_switch(&mut self, packet: &Packet, request: &Mad) -> Option<Mad> {
        let Node::Port(from) = packet.from else {
            return None;
        };
        match (packet.qpn, request.header().class) {
            (0, class::SUBNET_LID_ROUTED | class::SUBNET_DIRECTED) => {
                self.answer_smp(Node::Switch, from.switch_port(), request)
            }
            (1, class::PERFORMANCE) => self.answer_pma(Node::Switch, request),
            (1, class::SUBNET_ADMINISTRATION) if self.managed => self.answer_sa(from, request),
            _ => None,
        }
    }
}

impl fmt::Display for Subnet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(
            f,
            "switch guid={SWITCH_GUID:#018x} lid={} sm={}",
            self.switch_ports[0].info.lid,
            if self.managed { "on" } else { "off" }
        )?;
        self.present().try_for_each(|id| {
            writeln!(f, "port id={id} guid={:#018x} {}", id.guid(), self.port(id))
        })?;
        self.groups
            .iter()
            .try_for_each(|(_, group)| writeln!(f, "group {group}"))
    }
}
