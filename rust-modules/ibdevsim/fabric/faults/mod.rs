// SPDX-License-Identifier: GPL-2.0-only

//! Faults: named rules that choose packets or verbs, do something to them, and count their hits.

mod parse;

pub use crate::wire::control::Gate;
pub(super) use crate::wire::control::{Action, Verb};

use super::collections::Slab;
use super::packet::Packet;
use super::subnet::Node;
use super::{Error, Result};
use crate::platform::{self, Storage};
use crate::wire::control::{Effect, Packets, Rule};
use crate::wire::{Mad, MadHeader};
use core::fmt;

const MAX_FAULTS: usize = 32;
/// The bytes that a fault keeps of the latest packet that it hit: a whole MAD.
const KEPT: usize = Mad::LEN;

/// A fault's place in the table.
pub(super) type FaultId = usize;

/// A call that a fault has blocked.
#[derive(Clone, Copy, Debug)]
pub struct Blocked {
    fault: FaultId,
    releases: u32,
}

/// Whether `packet`, which is on its way to `to`, is among the `chosen` ones.
fn is_chosen(
    chosen: &Packets,
    packet: &Packet,
    payload: &[u8],
    mad: Option<MadHeader>,
    to: Option<Node>,
) -> bool {
    fn fits<T: PartialEq>(wanted: Option<T>, got: Option<T>) -> bool {
        wanted.is_none() || wanted == got
    }
    fits(chosen.kind, Some(packet.kind()))
        && fits(chosen.from, Some(packet.from))
        && fits(chosen.to, to)
        && fits(chosen.dlid, Some(packet.dlid))
        && fits(chosen.qpn, Some(packet.qpn))
        && fits(chosen.class, mad.map(|mad| mad.class))
        && fits(chosen.method, mad.map(|mad| mad.method))
        && fits(chosen.attribute, mad.map(|mad| mad.attribute))
        && chosen.bytes.is_none_or(|pattern| pattern.is_in(payload))
}

/// Up to 31 letters, digits, `_` and `-`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Name([u8; 31]);

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0
            .iter()
            .take_while(|&&byte| byte != 0)
            .try_for_each(|&byte| fmt::Write::write_char(f, byte.into()))
    }
}

/// One rule with its counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fault {
    name: Name,
    /// The rule's `skip` counts down.
    rule: Rule,
    hits: u32,
    /// How many bytes it keeps of its latest packet.
    kept: usize,
}

impl Fault {
    /// A fault that has not hit yet.
    pub fn new(name: Name, rule: Rule) -> Self {
        Self {
            name,
            rule,
            hits: 0,
            kept: 0,
        }
    }

    /// Counts a match, and returns whether it is a hit.
    fn strike(&mut self) -> bool {
        if self.rule.skip > 0 {
            self.rule.skip -= 1;
            return false;
        }
        let hit = self.rule.count.is_none_or(|count| self.hits < count);
        self.hits = self.hits.saturating_add(hit.into());
        hit
    }
}

/// The faults that are set, in the order in which they are tried.
pub struct Faults {
    table: Slab<Fault>,
    /// [`KEPT`] bytes for each fault.
    packets: Storage<u8>,
    /// Whether there was a hit since [`Faults::take_news`].
    news: bool,
    /// By place in the table, so that a blocked call still sees its release when the fault is gone.
    releases: [u32; MAX_FAULTS],
}

impl Faults {
    pub(super) fn new() -> Option<Self> {
        Some(Self {
            table: Slab::new(MAX_FAULTS)?,
            packets: platform::zeroed(MAX_FAULTS * KEPT)?,
            news: false,
            releases: [0; MAX_FAULTS],
        })
    }

    pub(super) fn is_empty(&self) -> bool {
        self.table.iter().next().is_none()
    }

    pub(super) fn find(&self, name: Name) -> Result<FaultId> {
        self.table
            .iter()
            .find(|(_, fault)| fault.name == name)
            .map(|(id, _)| id)
            .ok_or(Error::Absent("no such fault"))
    }

    pub(super) fn add(&mut self, fault: Fault) -> Result {
        if self.find(fault.name).is_ok() {
            return Err(Error::Exists("a fault has that name already"));
        }
        let id = self
            .table
            .vacancy()
            .ok_or(Error::Exhausted("there are 32 faults already"))?;
        self.table.fill(id, fault);
        Ok(())
    }

    pub(super) fn ids(&self) -> core::ops::Range<FaultId> {
        self.table.ids()
    }

    pub(super) fn remove(&mut self, id: FaultId) {
        self.table.remove(id);
    }

    /// How often a fault has hit.
    pub fn hits(&self, name: Name) -> Result<u32> {
        Ok(self.table[self.find(name)?].hits)
    }

    /// Whether someone who waits for hits should look again.
    pub fn take_news(&mut self) -> bool {
        core::mem::take(&mut self.news)
    }

    /// Every watch counts the packet. Of the other faults, only the first that takes it acts.
    pub(super) fn hit_packet(
        &mut self,
        packet: &Packet,
        payload: &[u8],
        to: Option<Node>,
    ) -> Option<(FaultId, Action)> {
        let mad = packet.mad(payload).map(|mad| mad.header());
        let mut acting = None;
        for (id, fault) in self.table.iter_mut() {
            let Effect::Packet(action, chosen) = fault.rule.effect else {
                continue;
            };
            let applies = match action {
                Action::Watch => true,
                Action::Refuse(_) => {
                    acting.is_none() && mad.is_some_and(|mad| !mad.is_response()) && to.is_some()
                }
                _ => acting.is_none(),
            };
            if applies && is_chosen(&chosen, packet, payload, mad, to) && fault.strike() {
                fault.kept = payload.len().min(KEPT);
                self.packets[id * KEPT..][..fault.kept].copy_from_slice(&payload[..fault.kept]);
                self.news = true;
                acting = acting.or((action != Action::Watch).then_some((id, action)));
            }
        }
        acting
    }

    /// Fails if a fault chooses this call.
    pub(super) fn hit_verb(&mut self, on: u8, called: Verb) -> Result {
        for (_, fault) in self.table.iter_mut() {
            let Effect::Fail(calls, errno) = fault.rule.effect else {
                continue;
            };
            if calls.include(called, on) && fault.strike() {
                self.news = true;
                return Err(Error::Injected(errno as u8));
            }
        }
        Ok(())
    }

    /// If a fault chooses this call, the caller must sleep until [`Faults::is_released`].
    pub fn hit_gate(&mut self, on: u8, called: Gate) -> Option<Blocked> {
        let fault = self.table.iter_mut().find_map(|(id, fault)| {
            let chosen =
                matches!(fault.rule.effect, Effect::Block(calls) if calls.include(called, on));
            (chosen && fault.strike()).then_some(id)
        })?;
        self.news = true;
        Some(Blocked {
            fault,
            releases: self.releases[fault],
        })
    }

    /// Whether a blocked call may go on.
    pub fn is_released(&self, call: Blocked) -> bool {
        self.releases[call.fault] != call.releases
    }

    pub(super) fn release(&mut self, id: FaultId) {
        self.releases[id] = self.releases[id].wrapping_add(1);
    }
}

impl fmt::Display for Faults {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.table.iter().try_for_each(|(id, fault)| {
            let action = fault.rule.effect.name();
            write!(
                f,
                "fault name={} action={action} hits={}",
                fault.name, fault.hits
            )?;
            if fault.kept != 0 {
                f.write_str(" latest=")?;
                self.packets[id * KEPT..][..fault.kept]
                    .iter()
                    .try_for_each(|byte| write!(f, "{byte:02x}"))?;
            }
            writeln!(f)
        })
    }
}
