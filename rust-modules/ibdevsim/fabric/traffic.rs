// SPDX-License-Identifier: GPL-2.0-only

//! The record of the latest packets and port events.

use super::capture::Capture;
use super::collections::Ring;
use super::packet::{Fate, Packet, Transport};
use super::subnet::PortId;
use crate::wire::verbs::Event;
use crate::wire::{Layout, MadHeader};
use core::fmt;

const ENTRIES: usize = 512;
/// Port events that are kept after packets have pushed them out.
const EVENTS: usize = 16;
/// The bytes of each payload that are kept.
const HEAD: usize = MadHeader::LEN;

#[derive(Clone, Copy)]
#[allow(clippy::large_enum_variant)] // Nothing may be allocated under the lock.
enum Entry {
    Packet(Packet, [u8; HEAD], Fate),
    Event(PortId, Event),
}

pub(super) struct Traffic {
    /// Each with its time. This and `total` have 32 bits and wrap, because a 32-bit PowerPC kernel
    /// oopses when Rust prints a large `u64` in decimal.
    entries: Ring<(u32, Entry)>,
    /// The latest events again, each with its number.
    events: Ring<(u32, (u32, Entry))>,
    /// Entries so far, so that a reader can see what has scrolled away.
    total: u32,
    pub(super) capture: Option<Capture>,
}

impl Traffic {
    pub(super) fn new() -> Option<Self> {
        Some(Self {
            entries: Ring::new(ENTRIES)?,
            events: Ring::new(EVENTS)?,
            total: 0,
            capture: None,
        })
    }

    pub(super) fn clear(&mut self) {
        self.entries.clear();
        self.events.clear();
        self.total = 0;
    }

    pub(super) fn record(&mut self, now_ms: u64, packet: &Packet, payload: &[u8], fate: Fate) {
        // A packet that a fault lets go on is recorded again.
        if let (Some(capture), Fate::Delivered | Fate::Lost(_)) = (&mut self.capture, fate) {
            capture.add(now_ms as u32, packet, payload, fate == Fate::Delivered);
        }
        let mut head = [0; HEAD];
        let len = payload.len().min(HEAD);
        head[..len].copy_from_slice(&payload[..len]);
        self.push(now_ms, Entry::Packet(*packet, head, fate));
    }

    pub(super) fn record_event(&mut self, now_ms: u64, port: PortId, event: Event) {
        if self.events.is_full() {
            self.events.pop();
        }
        self.events
            .push((self.total, (now_ms as u32, Entry::Event(port, event))));
        self.push(now_ms, Entry::Event(port, event));
    }

    pub(super) fn latest(&self, count: usize) -> impl Iterator<Item = impl fmt::Display + '_> {
        let first = self.total.wrapping_sub(self.entries.len() as u32);
        let lines = (0..)
            .zip(self.entries.iter())
            .map(move |(index, entry)| Line(first.wrapping_add(index), entry));
        lines.skip(self.entries.len().saturating_sub(count))
    }

    /// The latest events that are not among the latest `count` entries.
    pub(super) fn events_before(
        &self,
        count: usize,
    ) -> impl Iterator<Item = impl fmt::Display + '_> {
        let older = self
            .events
            .iter()
            .filter(move |(number, _)| self.total.wrapping_sub(*number) as usize > count);
        older.map(|(number, entry)| Line(*number, entry))
    }

    fn push(&mut self, now_ms: u64, entry: Entry) {
        if self.entries.is_full() {
            self.entries.pop();
        }
        self.entries.push((now_ms as u32, entry));
        self.total = self.total.wrapping_add(1);
    }
}

impl fmt::Display for Traffic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.latest(ENTRIES)
            .try_for_each(|line| writeln!(f, "{line}"))
    }
}

/// An entry with its number and time.
struct Line<'a>(u32, &'a (u32, Entry));

impl fmt::Display for Line<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self(number, (ms, entry)) = self;
        match entry {
            Entry::Event(port, event) => write!(
                f,
                "event n={number} ms={ms} port={port} event={}",
                event.name()
            ),
            Entry::Packet(packet, head, fate) => {
                write!(f, "packet n={number} ms={ms} ")?;
                describe(f, packet, head, *fate)
            }
        }
    }
}

fn describe(
    f: &mut fmt::Formatter<'_>,
    packet: &Packet,
    head: &[u8; HEAD],
    fate: Fate,
) -> fmt::Result {
    let Packet {
        from,
        slid,
        dlid,
        source_qpn,
        qpn,
        pkey,
        len,
        ..
    } = *packet;
    write!(
        f,
        "kind={} from={from} slid={slid:#x} dlid={dlid:#x} ",
        packet.kind().name()
    )?;
    write!(
        f,
        "source_qp={source_qpn} qp={qpn} pkey={pkey:#x} len={len} "
    )?;
    if let Transport::Connected(piece) = packet.transport {
        write!(f, "operation={} ", piece.operation.opcode().name())?;
    }
    if packet.carries_mad() {
        let MadHeader {
            class,
            method,
            attribute,
            status,
            ..
        } = MadHeader::decode(head);
        write!(
            f,
            "class={class:#x} method={method:#x} attribute={attribute:#x} status={status:#x}"
        )?;
    } else {
        f.write_str("data=")?;
        head.iter()
            .take(len)
            .try_for_each(|byte| write!(f, "{byte:02x}"))?;
    }
    match fate {
        Fate::Delivered => write!(f, " fate=delivered"),
        Fate::Lost(why) => write!(f, " fate=lost:{why}"),
        Fate::Faulted(how) => write!(f, " fate=fault:{how}"),
    }
}
