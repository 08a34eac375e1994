// SPDX-License-Identifier: GPL-2.0-only

//! The controls and faults of ibdevsim, as types.
//!
//! A [`Control`] or a [`Rule`] prints as the text that `docs/ibdevsim.md` describes, and the simulator
//! parses that text. So the compiler checks a test's words, and the simulator the ranges of its numbers.

mod calls;
mod limits;
mod packets;
mod rule;
pub mod topology;

pub use calls::{Calls, Gate, Verb};
pub use limits::{Limits, MAX_SGE};
pub use packets::{Action, Kind, Packets, Pattern};
pub use rule::{Effect, Rule};
pub use topology::{Node, PortId, PORT_A, PORT_A2, PORT_B};

use super::verbs::named;
use core::fmt::{self, Display};

named! {
    /// The parts of the simulator's state that can be read.
    View {
        State = 0 "state",
        Faults = 1 "faults",
        Traffic = 2 "traffic",
    }
}

/// One control.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub enum Control<'a> {
    /// Plugs in the HCA with this number.
    Add(u8, Limits),
    /// Unregisters an HCA, and returns when its clients have gone.
    Remove(u8),
    /// Clears all faults, removes all HCAs, and returns to the state after loading.
    Reset,
    /// Starts the built-in subnet manager (SM).
    SmOn,
    /// Stops the built-in SM.
    SmOff,
    /// Plugs a port's cable in.
    LinkUp(PortId),
    /// Pulls a port's cable.
    LinkDown(PortId),
    /// Moves a port to a LID, and tells no peer.
    Lid(PortId, u16),
    /// Replaces a port's P_Key table.
    Pkeys(PortId, &'a [u16]),
    /// Sets the MTU of a port and its link, in bytes.
    Mtu(PortId, u16),
    /// Sets up a partition's broadcast group, for later joins.
    Partition {
        /// The partition.
        pkey: u16,
        /// The group's MTU in bytes, if that is to change.
        mtu: Option<u16>,
        /// The group's Q_Key, if that is to change.
        qkey: Option<u32>,
    },
    /// Forgets a port's memberships, and asks its clients to register again.
    Reregister(PortId),
    /// Does [`Control::Reregister`] to every port.
    ReregisterAll,
    /// Sets how many workers move messages.
    Workers(usize),
    /// Sets whether callbacks come from a hard interrupt.
    Interrupts(bool),
    /// Sets a fault with this name.
    Fault(&'a str, Rule),
    /// Sleeps until a fault has hit often enough.
    Wait {
        /// The fault's name.
        fault: &'a str,
        /// How many hits are enough.
        hits: u32,
        /// After how many milliseconds the control fails with `ETIMEDOUT`.
        ms: u32,
    },
    /// Lets go of what a fault holds. The fault stays set.
    Release(&'a str),
    /// Releases and removes a fault.
    Clear(&'a str),
    /// Releases and removes every fault.
    ClearAll,
    /// Returns the text of a view to the caller of `ibdevsim_control()`.
    Show(View),
}

impl Display for Control<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Add(adapter, limits) => {
                write!(f, "add {adapter}")?;
                limits.write_options(f)
            }
            Self::Remove(adapter) => write!(f, "remove {adapter}"),
            Self::Reset => f.write_str("reset"),
            Self::SmOn => f.write_str("sm on"),
            Self::SmOff => f.write_str("sm off"),
            Self::LinkUp(port) => write!(f, "link {port} up"),
            Self::LinkDown(port) => write!(f, "link {port} down"),
            Self::Lid(port, lid) => write!(f, "lid {port} {lid}"),
            Self::Pkeys(port, pkeys) => {
                write!(f, "pkeys {port} {:#x}", pkeys.first().unwrap_or(&0))?;
                pkeys
                    .iter()
                    .skip(1)
                    .try_for_each(|pkey| write!(f, ",{pkey:#x}"))
            }
            Self::Mtu(port, bytes) => write!(f, "mtu {port} {bytes}"),
            Self::Partition { pkey, mtu, qkey } => {
                write!(f, "partition {pkey:#x}")?;
                option(f, "mtu", mtu)?;
                option(f, "qkey", qkey)
            }
            Self::Reregister(port) => write!(f, "reregister {port}"),
            Self::ReregisterAll => f.write_str("reregister"),
            Self::Workers(count) => write!(f, "workers {count}"),
            Self::Interrupts(true) => f.write_str("interrupts on"),
            Self::Interrupts(false) => f.write_str("interrupts off"),
            Self::Fault(name, rule) => write!(f, "fault {name} {rule}"),
            Self::Wait { fault, hits, ms } => write!(f, "wait {fault} hits={hits} ms={ms}"),
            Self::Release(fault) => write!(f, "release {fault}"),
            Self::Clear(fault) => write!(f, "clear {fault}"),
            Self::ClearAll => f.write_str("clear"),
            Self::Show(view) => write!(f, "show {}", view.name()),
        }
    }
}

/// Writes ` KEY=VALUE` if there is a value.
fn option(f: &mut fmt::Formatter<'_>, key: &str, value: Option<impl Display>) -> fmt::Result {
    value.map_or(Ok(()), |value| write!(f, " {key}={value}"))
}
