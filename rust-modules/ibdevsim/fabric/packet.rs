// SPDX-License-Identifier: GPL-2.0-only

//! What travels through the fabric: a message or a large piece of one, with the headers of its first packet.

pub(super) use crate::wire::control::Kind;

use super::subnet::Node;
use crate::wire::grh::Grh;
use crate::wire::smp::{MULTICAST_LID, PERMISSIVE_LID};
use crate::wire::verbs::Operation;
use crate::wire::Mad;

#[derive(Clone, Copy, Debug)]
pub(super) struct Packet {
    pub(super) from: Node,
    pub(super) slid: u16,
    pub(super) dlid: u16,
    pub(super) sl: u8,
    pub(super) grh: Option<Grh>,
    pub(super) pkey: u16,
    pub(super) source_qpn: u32,
    pub(super) qpn: u32,
    pub(super) transport: Transport,
    pub(super) immediate: Option<u32>,
    pub(super) solicited: bool,
    pub(super) len: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Transport {
    Datagram { qkey: u32 },
    Connected(Piece),
}

/// Which part of which message a connection carries.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Piece {
    pub(super) operation: Operation,
    pub(super) is_reliable: bool,
    /// That of the message's first packet.
    pub(super) psn: u32,
    pub(super) mtu: usize,
    pub(super) offset: usize,
    /// The length of the whole message.
    pub(super) total: usize,
}

impl Piece {
    /// The PSN that follows the message.
    pub(super) fn next_psn(&self) -> u32 {
        (self.psn + self.total.div_ceil(self.mtu).max(1) as u32) & 0xff_ffff
    }
}

impl Packet {
    pub(super) fn kind(&self) -> Kind {
        match self.transport {
            Transport::Connected(_) => Kind::Rc,
            _ if self.source_qpn == 0 => Kind::Smp,
            _ if (MULTICAST_LID..PERMISSIVE_LID).contains(&self.dlid) => Kind::Multicast,
            _ if self.qpn == 1 => Kind::Gmp,
            _ => Kind::Ud,
        }
    }

    /// The payload of its largest packet.
    pub(super) fn largest(&self) -> usize {
        match self.transport {
            Transport::Connected(Piece { mtu, .. }) => self.len.min(mtu),
            Transport::Datagram { .. } => self.len,
        }
    }

    /// How many packets it takes.
    pub(super) fn count(&self) -> u32 {
        match self.transport {
            Transport::Connected(Piece { mtu, .. }) => self.len.div_ceil(mtu).max(1) as u32,
            Transport::Datagram { .. } => 1,
        }
    }

    pub(super) fn carries_mad(&self) -> bool {
        matches!(self.kind(), Kind::Smp | Kind::Gmp) && self.len == Mad::LEN
    }

    /// The MAD that it carries.
    pub(super) fn mad(&self, payload: &[u8]) -> Option<Mad> {
        payload
            .first_chunk()
            .filter(|_| self.carries_mad())
            .copied()
            .map(Mad)
    }

    /// The datagram in which `from` answers this one.
    pub(super) fn reply(&self, from: Node) -> Self {
        Self {
            from,
            slid: self.dlid,
            dlid: self.slid,
            grh: self.grh.map(|grh| Grh {
                sgid: grh.dgid,
                dgid: grh.sgid,
                ..grh
            }),
            // The SM and SA are full members, so that limited ones can hear them.
            pkey: self.pkey | 0x8000,
            source_qpn: self.qpn,
            qpn: self.source_qpn,
            immediate: None,
            ..*self
        }
    }
}

/// What became of a packet.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Fate {
    Delivered,
    /// The word says why.
    Lost(&'static str),
    /// The word says what a fault did with it.
    Faulted(&'static str),
}

/// What a broken adapter does behind the checksums.
pub(super) fn corrupt(payload: &mut [u8]) {
    if let Some(byte) = payload.get_mut(payload.len() / 2) {
        *byte = !*byte;
    }
}
