// SPDX-License-Identifier: GPL-2.0-only

//! The nodes of ibdevsim's subnet.
//!
//! Port `p` of HCA `a` is cabled to port `2a + p` of the one switch.

use core::fmt;

/// How many HCAs the switch has room for.
pub const ADAPTERS: u8 = 8;
/// The external ports of the switch.
pub const SWITCH_PORTS: u8 = 2 * ADAPTERS;
/// The OUI in every GUID. It is a locally administered one, so no vendor's quirks apply.
pub const VENDOR_ID: u32 = 0x02_1b51;
/// The GUID of the switch.
pub const SWITCH_GUID: u64 = (VENDOR_ID as u64) << 40;

/// Port 0/1, which the fixtures call `a`.
pub const PORT_A: PortId = PortId::new(0, 1);
/// Port 0/2, which the fixtures call `a2`.
pub const PORT_A2: PortId = PortId::new(0, 2);
/// Port 1/1, which the fixtures call `b`.
pub const PORT_B: PortId = PortId::new(1, 1);

/// The GUID of an HCA.
pub fn node_guid(adapter: u8) -> u64 {
    SWITCH_GUID + ((u64::from(adapter) + 1) << 8)
}

/// A port of an HCA.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PortId {
    /// The HCA's number, below [`ADAPTERS`].
    pub adapter: u8,
    /// The port's number, 1 or 2.
    pub number: u8,
}

impl PortId {
    /// The port that controls write as `adapter/number`.
    pub const fn new(adapter: u8, number: u8) -> Self {
        Self { adapter, number }
    }

    /// Every place for a port, filled or not.
    pub fn all() -> impl Iterator<Item = Self> {
        (1..=SWITCH_PORTS).filter_map(Self::behind)
    }

    /// The port at the other end of a switch port's cable.
    pub fn behind(switch_port: u8) -> Option<Self> {
        (1..=SWITCH_PORTS)
            .contains(&switch_port)
            .then(|| Self::new((switch_port - 1) / 2, (switch_port - 1) % 2 + 1))
    }

    /// The switch port at the other end of this port's cable.
    pub fn switch_port(self) -> u8 {
        2 * self.adapter + self.number
    }

    /// The port's place in [`PortId::all`].
    pub fn index(self) -> usize {
        usize::from(self.switch_port() - 1)
    }

    /// The port's bit in a mask of switch ports.
    pub fn bit(self) -> u32 {
        1 << self.switch_port()
    }

    /// The port's GUID.
    pub fn guid(self) -> u64 {
        node_guid(self.adapter) + u64::from(self.number)
    }
}

impl fmt::Display for PortId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.adapter, self.number)
    }
}

/// Something that has a LID.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Node {
    /// Port 0 of the switch, where the built-in subnet manager lives.
    Switch,
    /// A port of an HCA.
    Port(PortId),
}

impl fmt::Display for Node {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Switch => f.write_str("switch"),
            Self::Port(port) => fmt::Display::fmt(port, f),
        }
    }
}
