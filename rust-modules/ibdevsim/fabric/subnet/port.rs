// SPDX-License-Identifier: GPL-2.0-only

//! One end of a link, and the rules by which a subnet manager changes it.

use super::pma::Counters;
use super::{PortId, Subnet};
use crate::wire::mad::status::INVALID_VALUE;
use crate::wire::smp::port_state::{ACTIVE, ARMED, DOWN, INIT};
use crate::wire::smp::{
    capability, mtu_bytes, physical_state, pkeys_match, PortInfo, MULTICAST_LID,
};
use crate::wire::verbs::Event;
use crate::wire::Gid;
use core::fmt;

/// Entries of a P_Key table.
pub const PKEYS: usize = 32;

/// A port of an HCA or of the switch.
#[derive(Clone)]
pub struct Port {
    /// As the SMA reports it.
    pub info: PortInfo,
    /// The partitions that it is in.
    pub pkeys: [u16; PKEYS],
    pub(super) counters: Counters,
    /// Whether it has yet to send a trap about that.
    pub(super) has_new_description: bool,
    /// Whether its cable is plugged in.
    cabled: bool,
    /// A bit for each [`Event`] that is still to be told.
    events: u32,
}

impl Port {
    /// A 4x QDR port with one data VL and no link.
    pub(super) fn new() -> Self {
        let info = PortInfo {
            gid_prefix: Gid::DEFAULT_PREFIX,
            state: DOWN,
            physical_state: physical_state::POLLING,
            link_down_default: physical_state::POLLING,
            width_supported: 3,
            width_enabled: 3,
            width_active: 2,
            speed_supported: 7,
            speed_enabled: 7,
            speed_active: 4,
            mtu_cap: 5,
            neighbor_mtu: 5,
            vl_cap: 1,
            operational_vls: 1,
            guid_cap: 1,
            response_time: 16,
            ..PortInfo::ZERO
        };
        let mut pkeys = [0; PKEYS];
        pkeys[0] = 0xffff;
        Self {
            info,
            pkeys,
            counters: Counters::default(),
            has_new_description: false,
            cabled: false,
            events: 0,
        }
    }

    pub(super) fn of_adapter() -> Self {
        let mut port = Self::new();
        port.info.capabilities = capability::SYSTEM_IMAGE_GUID | capability::CLIENT_REREGISTRATION;
        port
    }

    /// The longest payload on its link.
    pub fn mtu(&self) -> usize {
        mtu_bytes(self.info.neighbor_mtu)
    }

    /// The port's one GID.
    pub fn gid(&self, guid: u64) -> Gid {
        Gid::new(self.info.gid_prefix, guid)
    }

    /// Whether it answers to `gid`. Every port also has the one with the default prefix.
    pub(in super::super) fn has_gid(&self, guid: u64, gid: Gid) -> bool {
        gid == self.gid(guid) || gid == Gid::new(Gid::DEFAULT_PREFIX, guid)
    }

    /// The index of a key that may talk to `pkey`, a full member's if there is one.
    pub(in super::super) fn find_pkey(&self, pkey: u16) -> Option<usize> {
        let exact = |wanted: u16| {
            self.pkeys
                .iter()
                .position(|&own| own == wanted && pkeys_match(own, pkey))
        };
        exact(pkey | 0x8000).or_else(|| exact(pkey & 0x7fff))
    }

    pub(super) fn raise(&mut self, event: Event) {
        self.events |= 1 << event as u32;
    }

    pub(super) fn has_event(&self) -> bool {
        self.events != 0
    }

    /// A port that went down and came back tells it in that order.
    pub(super) fn take_event(&mut self) -> Option<Event> {
        use Event::*;
        let order = [
            PortError,
            GidChange,
            LidChange,
            SmChange,
            PkeyChange,
            PortActive,
            ClientReregister,
        ];
        let event = order
            .into_iter()
            .find(|&event| self.events & 1 << event as u32 != 0)?;
        self.events &= !(1 << event as u32);
        Some(event)
    }

    pub(super) fn set_state(&mut self, state: u8) {
        match (self.info.state, state) {
            (ACTIVE, ACTIVE) => {}
            (ACTIVE, _) => {
                self.events &= !(1 << Event::PortActive as u32);
                self.raise(Event::PortError);
            }
            (_, ACTIVE) => self.raise(Event::PortActive),
            _ => {}
        }
        self.info.state = state;
    }

    pub(super) fn set_pkeys(&mut self, pkeys: [u16; PKEYS]) {
        if core::mem::replace(&mut self.pkeys, pkeys) != pkeys {
            self.raise(Event::PkeyChange);
        }
    }

    /// Applies a Set of PortInfo, or nothing of it. Returns whether the link must train again.
    pub(super) fn configure(&mut self, new: &PortInfo, addressable: bool) -> Result<bool, u16> {
        let old = self.info;
        let state_ok = matches!(
            (old.state, new.state),
            (_, 0 | DOWN) | (INIT, ARMED) | (ARMED | ACTIVE, ACTIVE)
        );
        let physical_ok = matches!(
            new.physical_state,
            0 | physical_state::POLLING | physical_state::DISABLED
        );
        let addresses_ok =
            !addressable || new.lid < MULTICAST_LID && new.sm_lid < MULTICAST_LID && new.lmc == 0;
        if !(state_ok
            && physical_ok
            && addresses_ok
            && new.neighbor_mtu <= old.mtu_cap
            && new.operational_vls <= old.vl_cap)
        {
            return Err(INVALID_VALUE);
        }

        let or_old = |new: u8, old: u8| if new == 0 { old } else { new };
        self.info = PortInfo {
            neighbor_mtu: or_old(new.neighbor_mtu, old.neighbor_mtu),
            link_down_default: or_old(new.link_down_default, old.link_down_default),
            physical_state: or_old(new.physical_state, old.physical_state),
            vl_high_limit: new.vl_high_limit,
            vl_stall_count: new.vl_stall_count,
            head_of_queue_life: new.head_of_queue_life,
            local_phy_errors: new.local_phy_errors,
            overrun_errors: new.overrun_errors,
            // These counters can only be cleared.
            pkey_violations: old.pkey_violations * u16::from(new.pkey_violations != 0),
            qkey_violations: old.qkey_violations * u16::from(new.qkey_violations != 0),
            ..old
        };
        if addressable {
            let PortInfo {
                m_key,
                m_key_lease,
                gid_prefix,
                lid,
                sm_lid,
                sm_sl,
                subnet_timeout,
                ..
            } = *new;
            self.info = PortInfo {
                m_key,
                m_key_lease,
                gid_prefix,
                lid,
                sm_lid,
                sm_sl,
                subnet_timeout,
                ..self.info
            };
            let events = [
                (gid_prefix != old.gid_prefix, Event::GidChange),
                (lid != old.lid, Event::LidChange),
                ((sm_lid, sm_sl) != (old.sm_lid, old.sm_sl), Event::SmChange),
                (new.client_reregister, Event::ClientReregister),
            ];
            events
                .into_iter()
                .filter(|(due, _)| *due)
                .for_each(|(_, event)| self.raise(event));
        }
        if new.state > DOWN {
            self.set_state(new.state);
        }
        Ok(new.state == DOWN || new.physical_state != 0)
    }
}

impl fmt::Display for Port {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let state = ["down", "init", "armed", "active"][usize::from(self.info.state - DOWN)];
        write!(
            f,
            "state={state} lid={} sm_lid={} mtu={} pkeys=",
            self.info.lid,
            self.info.sm_lid,
            self.mtu()
        )?;
        let used = self.pkeys.iter().rposition(|&pkey| pkey != 0).unwrap_or(0);
        self.pkeys[..used]
            .iter()
            .try_for_each(|pkey| write!(f, "{pkey:#x},"))?;
        write!(f, "{:#x}", self.pkeys[used])
    }
}

impl Subnet {
    /// Plugs a port's cable in or pulls it.
    pub(in super::super) fn set_cable(&mut self, id: PortId, plugged: bool) {
        if core::mem::replace(&mut self.port_mut(id).cabled, plugged) != plugged {
            self.retrain(id);
        }
    }

    /// Takes a link down, and up to Init if nothing prevents that.
    pub(super) fn retrain(&mut self, id: PortId) {
        let ends = [
            &mut self.ports[id.index()],
            &mut self.switch_ports[usize::from(id.switch_port())],
        ];
        let disabled = |port: &Port| port.info.physical_state == physical_state::DISABLED;
        let was_up = ends[0].info.state != DOWN;
        let up = ends[0].cabled && !ends.iter().any(|port| disabled(port));
        let mtu = ends[0].info.mtu_cap.min(ends[1].info.mtu_cap);
        for port in ends {
            port.counters.link_downed = port.counters.link_downed.saturating_add(was_up.into());
            port.set_state(if up { INIT } else { DOWN });
            port.info.neighbor_mtu = mtu;
            if !disabled(port) {
                port.info.physical_state = if up {
                    physical_state::LINK_UP
                } else {
                    physical_state::POLLING
                };
            }
        }
        if was_up || up {
            self.switch.port_state_change = true;
            self.trap_due = true;
            self.leave_all_groups(id);
            self.sweep();
        }
    }
}
