// SPDX-License-Identifier: GPL-2.0-only

//! The controls. `docs/ibdevsim.md` is their reference.
//!
//! A control is parsed whole before any of it is applied, so a bad one changes nothing.

pub(super) mod words;

pub use crate::wire::control::View;

use super::faults::{Fault, Name};
use super::subnet::{Limits, PortId, ADAPTERS, PKEYS};
use super::{require, Error, Fabric, Result};
use core::fmt;
use words::Words;

/// The most workers that the `workers` control can ask for.
pub const MAX_WORKERS: usize = 4;

/// Who moves messages, and in which context callbacks are made.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Dispatch {
    /// From 1 to [`MAX_WORKERS`].
    pub workers: usize,
    /// Whether callbacks come from a hard interrupt, and not from the workers.
    pub interrupts: bool,
}

impl Dispatch {
    /// After loading, and after `reset`.
    pub const DEFAULT: Self = Self {
        workers: 1,
        interrupts: false,
    };
}

/// A control. Those that sleep or allocate are for the caller to carry out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Command {
    /// Plug an HCA in.
    Add(u8, Limits),
    /// Pull one out.
    Remove(u8),
    /// Pull all out, then [`Fabric::reset`].
    Reset,
    /// Sleep until a fault has this many hits, for this many milliseconds at most.
    Wait(Name, u32, u32),
    /// Return the text of [`Fabric::show`].
    Show(View),
    /// For [`Fabric::apply`].
    Change(Change),
}

/// A control that takes effect at once.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Change {
    Sm(bool),
    Link(PortId, bool),
    Lid(PortId, u16),
    Pkeys(PortId, [u16; PKEYS]),
    Mtu(PortId, u8),
    Partition {
        pkey: u16,
        mtu: Option<u8>,
        qkey: Option<u32>,
    },
    Reregister(Option<PortId>),
    Fault(Fault),
    Release(Name),
    Clear(Option<Name>),
    Workers(usize),
    Interrupts(bool),
}

impl Command {
    /// Reads one line.
    pub fn parse(text: &str) -> Result<Self> {
        require(
            !text.trim_ascii().contains('\n'),
            Error::Invalid("one control for each write"),
        )?;
        let words = &mut Words::new(text);
        let command = match words.next()? {
            "add" => {
                let adapter = words::adapter(words.next()?)?;
                let mut limits = Limits::DEFAULT;
                words.options(|key, value| set_limit(&mut limits, key, words::number(value)?))?;
                Self::Add(adapter, limits)
            }
            "remove" => Self::Remove(words::adapter(words.next()?)?),
            "reset" => Self::Reset,
            "wait" => {
                let name = Name::parse(words.next()?)?;
                let mut hits = 1;
                let mut ms = 10_000;
                words.options(|key, value| match key {
                    "hits" => words::number(value).map(|value| hits = value),
                    "ms" => words::in_range(value, 0..=i32::MAX as u32).map(|value| ms = value),
                    _ => Err(words::UNKNOWN_KEY),
                })?;
                Self::Wait(name, hits, ms)
            }
            "show" => {
                Self::Show(View::from_name(words.next()?).ok_or(Error::Invalid("no such view"))?)
            }
            other => Self::Change(Change::parse(other, words)?),
        };
        require(words.optional().is_none(), Error::Invalid("too many words")).map(|()| command)
    }
}

fn set_limit(limits: &mut Limits, name: &str, value: u32) -> Result {
    let (limit, range) = limits
        .by_name(name)
        .ok_or(Error::Invalid("no such limit"))?;
    require(
        range.contains(&value),
        Error::Invalid("a limit is out of range"),
    )?;
    *limit = value;
    Ok(())
}

impl Change {
    fn parse(verb: &str, words: &mut Words<'_>) -> Result<Self> {
        Ok(match verb {
            "sm" => Self::Sm(words::either(words.next()?, "on", "off")?),
            "link" => Self::Link(
                words::port(words.next()?)?,
                words::either(words.next()?, "up", "down")?,
            ),
            "lid" => Self::Lid(words::port(words.next()?)?, words::number(words.next()?)?),
            "mtu" => Self::Mtu(words::port(words.next()?)?, words::mtu(words.next()?)?),
            "pkeys" => {
                let port = words::port(words.next()?)?;
                let mut pkeys = [0; PKEYS];
                for (index, pkey) in words.next()?.split(',').enumerate() {
                    *pkeys
                        .get_mut(index)
                        .ok_or(Error::Invalid("a table has 32 P_Keys"))? = words::number(pkey)?;
                }
                Self::Pkeys(port, pkeys)
            }
            "partition" => {
                let pkey = words::number(words.next()?)?;
                let mut mtu = None;
                let mut qkey = None;
                words.options(|key, value| match key {
                    "mtu" => words::mtu(value).map(|value| mtu = Some(value)),
                    "qkey" => words::number(value).map(|value| qkey = Some(value)),
                    _ => Err(words::UNKNOWN_KEY),
                })?;
                Self::Partition { pkey, mtu, qkey }
            }
            "reregister" => Self::Reregister(words.optional().map(words::port).transpose()?),
            "workers" => Self::Workers(words::in_range(words.next()?, 1..=MAX_WORKERS)?),
            "interrupts" => Self::Interrupts(words::either(words.next()?, "on", "off")?),
            "fault" => Self::Fault(Fault::parse(words)?),
            "release" => Self::Release(Name::parse(words.next()?)?),
            "clear" => Self::Clear(words.optional().map(Name::parse).transpose()?),
            _ => return Err(Error::Invalid("no such control")),
        })
    }
}

impl Fabric {
    /// Carries a change out, or refuses all of it.
    pub fn apply(&mut self, change: Change) -> Result {
        use Change::*;
        if let Link(port, _)
        | Lid(port, _)
        | Pkeys(port, _)
        | Mtu(port, _)
        | Reregister(Some(port)) = change
        {
            self.subnet
                .port_id(port.adapter, port.number.into())
                .map_err(|_| Error::Absent("no such port"))?;
        }
        match change {
            Sm(on) if on == self.subnet.is_managed() => {}
            Sm(on) => self.subnet.restart(on),
            Link(port, up) => self.subnet.set_cable(port, up),
            Lid(port, lid) => self.subnet.set_lid(port, lid)?,
            Pkeys(port, pkeys) => self.subnet.set_pkeys(port, pkeys),
            Mtu(port, mtu) => self.subnet.set_mtu(port, mtu),
            Partition { pkey, mtu, qkey } => self.subnet.set_partition(pkey, mtu, qkey)?,
            Reregister(only) => PortId::all()
                .filter(|&port| only.is_none_or(|only| only == port))
                .for_each(|port| self.subnet.reregister(port)),
            Workers(count) => self.dispatch.workers = count,
            Interrupts(on) => self.dispatch.interrupts = on,
            Fault(fault) => self.faults.add(fault)?,
            Release(name) => self.release(self.faults.find(name)?),
            Clear(Some(name)) => self.clear(self.faults.find(name)?),
            Clear(None) => self.faults.ids().for_each(|id| self.clear(id)),
        }
        Ok(())
    }

    fn release(&mut self, fault: usize) {
        self.parking.release(fault);
        self.objects.release(fault);
        self.faults.release(fault);
    }

    fn clear(&mut self, fault: usize) {
        self.release(fault);
        self.faults.remove(fault);
    }

    /// Returns to the state after loading. The caller has removed every HCA.
    pub fn reset(&mut self) {
        self.faults.ids().for_each(|id| self.clear(id));
        self.parking.clear();
        self.subnet.restart(true);
        self.traffic.clear();
        self.violations = 0;
        self.dispatch = Dispatch::DEFAULT;
    }

    /// Writes a view: one line for each thing, of its kind and then `KEY=VALUE` words.
    pub fn show(&self, view: View, out: &mut dyn fmt::Write) -> fmt::Result {
        match view {
            View::Faults => write!(out, "{}", self.faults),
            View::Traffic => write!(out, "{}", self.traffic),
            View::State => {
                let Dispatch {
                    workers,
                    interrupts,
                } = self.dispatch;
                writeln!(
                    out,
                    "fabric violations={} workers={workers} interrupts={}",
                    self.violations,
                    if interrupts { "on" } else { "off" }
                )?;
                for adapter in (0..ADAPTERS).filter(|&adapter| self.subnet.adapter(adapter).is_ok())
                {
                    let usage = self.objects.usage(adapter);
                    writeln!(out, "adapter id={adapter} {usage} mrs={}", usage.mrs)?;
                }
                write!(out, "{}", self.subnet)
            }
        }
    }
}
