// SPDX-License-Identifier: GPL-2.0-only

//! The rule of a fault: what it chooses, what it does, and how often.

use super::calls::ENOMEM;
use super::{option, Action, Calls, Gate, Packets, Verb};
use core::fmt;

/// What a fault chooses, and what it does to that.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    /// Acts on packets.
    Packet(Action, Packets),
    /// Fails calls with a positive errno.
    Fail(Calls<Verb>, i32),
    /// Puts callers to sleep.
    Block(Calls<Gate>),
}

impl Effect {
    /// The name of the action in controls and records.
    pub const fn name(&self) -> &'static str {
        match self {
            Self::Packet(action, _) => action.name(),
            Self::Fail(..) => "fail",
            Self::Block(_) => "block",
        }
    }
}

/// All of a fault but its name. The methods of [`Packets`] and [`Calls`] make one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct Rule {
    /// What the fault chooses and does.
    pub effect: Effect,
    /// How many matches it lets through before its first hit.
    pub skip: u32,
    /// The most hits that it makes.
    pub count: Option<u32>,
}

impl Rule {
    pub(super) const fn new(effect: Effect) -> Self {
        Self {
            effect,
            skip: 0,
            count: None,
        }
    }

    /// Lets the first `skip` matches through.
    pub const fn skip(self, skip: u32) -> Self {
        Self { skip, ..self }
    }

    /// Stops after `count` hits.
    pub const fn count(self, count: u32) -> Self {
        Self {
            count: Some(count),
            ..self
        }
    }

    /// Stops after one hit.
    pub const fn once(self) -> Self {
        self.count(1)
    }
}

/// Writes what follows the name in the `fault` control.
impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.effect {
            Effect::Packet(action, packets) => {
                write!(f, "{action}")?;
                packets.write_options(f)?;
            }
            Effect::Fail(calls, errno) => {
                write!(f, "fail={}", calls.verb.name())?;
                option(f, "adapter", calls.adapter)?;
                option(f, "errno", (errno != ENOMEM).then_some(errno))?;
            }
            Effect::Block(calls) => {
                write!(f, "block={}", calls.verb.name())?;
                option(f, "adapter", calls.adapter)?;
            }
        }
        option(f, "skip", (self.skip != 0).then_some(self.skip))?;
        option(f, "count", self.count)
    }
}
