// SPDX-License-Identifier: GPL-2.0-only

//! The built-in subnet manager (SM). It sets ports up through the same code as an outside one's SMPs.

use super::super::{require, Error, Result};
use super::{Node, Port, PortId, Subnet, LIDS, MLIDS, NO_PORT, PKEYS};
use crate::wire::smp::port_state::{ACTIVE, ARMED, DOWN, INIT};
use crate::wire::smp::{capability, physical_state, PortInfo, SwitchInfo};
use crate::wire::Gid;

const SM_LID: u16 = 1;
/// As OpenSM: about a second.
pub(super) const SUBNET_TIMEOUT: u8 = 18;

impl Subnet {
    /// Forgets the LIDs, routes, groups and disabled ports of any SM, and turns the built-in
    /// one on or off.
    pub(in super::super) fn restart(&mut self, managed: bool) {
        self.managed = false;
        self.groups.retain(|_| false);
        self.linear.fill(NO_PORT);
        self.multicast.fill(0);
        self.switch = SwitchInfo {
            linear_cap: LIDS as u16,
            multicast_cap: MLIDS as u16,
            ..SwitchInfo::ZERO
        };
        self.switch_ports.fill(Port::new());
        let own = &mut self.switch_ports[0].info;
        (own.state, own.physical_state) = (ACTIVE, physical_state::LINK_UP);
        own.capabilities = capability::TRAPS
            | capability::SYSTEM_IMAGE_GUID
            | if managed { capability::IS_SM } else { 0 };
        for id in PortId::all() {
            self.change(Node::Port(id), 0, |info| PortInfo {
                lid: 0,
                sm_lid: 0,
                state: DOWN,
                physical_state: physical_state::POLLING,
                ..info
            });
        }
        if managed {
            self.managed = true;
            self.change(Node::Switch, 0, |info| PortInfo {
                lid: SM_LID,
                sm_lid: SM_LID,
                ..info
            });
            self.add_partitions(&[0xffff]);
            self.sweep();
        }
    }

    /// Whether the built-in SM is on.
    pub(in super::super) fn is_managed(&self) -> bool {
        self.managed
    }

    fn change(&mut self, node: Node, number: u8, change: impl FnOnce(PortInfo) -> PortInfo) {
        if let Ok((port, _)) = self.select_port(node, number.into()) {
            let new = change(PortInfo {
                state: 0,
                physical_state: 0,
                ..port.info
            });
            // Only a port in the wrong state refuses, and then there is nothing to do.
            let _ = self.set_port_info(node, number.into(), &new);
        }
    }

    /// Gives each new link an address, brings it to Active, and writes the switch's tables.
    pub(super) fn sweep(&mut self) {
        if !self.managed {
            return;
        }
        for id in PortId::all() {
            if self.port(id).info.state != INIT {
                continue;
            }
            let preferred = SM_LID + u16::from(id.switch_port());
            let lid = match self.port(id).info.lid {
                0 => (preferred..LIDS as u16)
                    .find(|&lid| self.owner_of(lid).is_none())
                    .unwrap_or(0),
                kept => kept,
            };
            self.change(Node::Port(id), 0, |info| PortInfo {
                lid,
                sm_lid: SM_LID,
                gid_prefix: Gid::DEFAULT_PREFIX,
                subnet_timeout: SUBNET_TIMEOUT,
                ..info
            });
            for state in [ARMED, ACTIVE] {
                self.change(Node::Port(id), 0, |info| PortInfo { state, ..info });
                self.change(Node::Switch, id.switch_port(), |info| PortInfo {
                    state,
                    ..info
                });
            }
            let pkeys = self.port(id).pkeys;
            self.add_partitions(&pkeys);
        }
        self.linear.fill(NO_PORT);
        self.linear[usize::from(SM_LID)] = 0;
        self.switch.linear_top = SM_LID;
        for id in PortId::all() {
            let PortInfo { lid, state, .. } = self.port(id).info;
            if let Some(way) = self
                .linear
                .get_mut(usize::from(lid))
                .filter(|_| state == ACTIVE && lid > SM_LID)
            {
                *way = id.switch_port();
                self.switch.linear_top = self.switch.linear_top.max(lid);
            }
        }
        self.switch.port_state_change = false;
    }

    /// Moves a port to another LID. Its peers are not told.
    pub(in super::super) fn set_lid(&mut self, id: PortId, lid: u16) -> Result {
        require(
            self.managed,
            Error::Unsupported("LIDs belong to the outside subnet manager"),
        )?;
        require(
            (1..LIDS).contains(&lid.into()),
            Error::Invalid("a LID is 1 to 1023"),
        )?;
        require(
            self.owner_of(lid)
                .is_none_or(|owner| owner == Node::Port(id)),
            Error::Exists("that LID is taken"),
        )?;
        self.change(Node::Port(id), 0, |info| PortInfo { lid, ..info });
        self.sweep();
        Ok(())
    }

    /// Replaces a port's P_Key table. Each new partition gets its broadcast group.
    pub(in super::super) fn set_pkeys(&mut self, id: PortId, pkeys: [u16; PKEYS]) {
        self.port_mut(id).set_pkeys(pkeys);
        if self.managed {
            self.add_partitions(&pkeys);
        }
    }

    /// Changes what a port supports, and with it the MTU of its link.
    pub(in super::super) fn set_mtu(&mut self, id: PortId, mtu: u8) {
        self.port_mut(id).info.mtu_cap = mtu;
        self.change(Node::Port(id), 0, |info| PortInfo {
            neighbor_mtu: mtu,
            ..info
        });
        self.change(Node::Switch, id.switch_port(), |info| PortInfo {
            neighbor_mtu: mtu,
            ..info
        });
    }

    /// Does what a restarted SM does: forgets a port's memberships, and asks for them again.
    pub(in super::super) fn reregister(&mut self, id: PortId) {
        self.leave_all_groups(id);
        self.change(Node::Port(id), 0, |info| PortInfo {
            client_reregister: true,
            ..info
        });
    }
}
