// SPDX-License-Identifier: GPL-2.0-only

//! Work requests for a send queue.

use super::abi::Sge;

/// Memory of the peer.
#[derive(Clone, Copy, Debug)]
pub struct Remote {
    pub address: u64,
    pub rkey: u32,
}

impl Remote {
    pub fn plus(self, offset: usize) -> Self {
        Self {
            address: self.address + offset as u64,
            ..self
        }
    }
}

#[derive(Clone, Copy)]
pub enum Operation {
    Send,
    Datagram {
        ah: u32,
        qpn: u32,
        qkey: u32,
    },
    SendAndInvalidate(u32),
    Write(Remote),
    Read(Remote),
    CompareSwap(Remote, u64, u64),
    FetchAdd(Remote, u64),
    Invalidate(u32),
    /// Binds the window with the key `old` to `memory`, under the key `new`.
    Bind {
        old: u32,
        new: u32,
        memory: Sge,
        access: u32,
    },
}

#[derive(Clone)]
pub struct Work {
    pub(super) id: u64,
    pub(super) operation: Operation,
    pub(super) sges: Vec<Sge>,
    pub(super) inline: Option<Vec<u8>>,
    pub(super) immediate: Option<u32>,
    pub(super) signalled: bool,
    pub(super) solicited: bool,
    pub(super) fenced: bool,
}

impl Work {
    /// It is signalled.
    pub fn new(id: u64, operation: Operation, sges: &[Sge]) -> Self {
        Self {
            id,
            operation,
            sges: sges.into(),
            inline: None,
            immediate: None,
            signalled: true,
            solicited: false,
            fenced: false,
        }
    }

    pub fn inline(mut self, bytes: &[u8]) -> Self {
        self.inline = Some(bytes.into());
        self
    }

    pub fn immediate(mut self, value: u32) -> Self {
        self.immediate = Some(value);
        self
    }

    pub fn unsignalled(mut self) -> Self {
        self.signalled = false;
        self
    }

    pub fn solicited(mut self) -> Self {
        self.solicited = true;
        self
    }

    pub fn fenced(mut self) -> Self {
        self.fenced = true;
        self
    }
}
