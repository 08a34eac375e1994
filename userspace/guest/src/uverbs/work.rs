// SPDX-License-Identifier: GPL-2.0-only

//! The entries of a send queue: `struct rxe_send_wqe`.

use super::abi::Sge;
use crate::record::Record;

/// Memory of the peer.
#[derive(Clone, Copy, Debug)]
pub struct Remote {
    pub address: u64,
    pub rkey: u32,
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

/// A signalled work request.
#[derive(Clone)]
pub struct Work {
    id: u64,
    operation: Operation,
    flags: u32,
    immediate: Option<u32>,
    /// `struct rxe_dma_info`.
    data: Vec<u8>,
}

const FENCED: u32 = 1;
const SIGNALLED: u32 = 2;
const SOLICITED: u32 = 4;
const INLINE: u32 = 8;

fn data(len: u32, sges: usize, contents: &[u8]) -> Vec<u8> {
    [&(len, len, 0_u32, sges as u32, 0_u64).bytes(), contents].concat()
}

pub(super) fn gather(sges: &[Sge]) -> Vec<u8> {
    let list = Vec::from_iter(sges.iter().flat_map(Sge::bytes));
    data(sges.iter().map(|sge| sge.len).sum(), sges.len(), &list)
}

impl Work {
    pub fn new(id: u64, operation: Operation, sges: &[Sge]) -> Self {
        Self {
            id,
            operation,
            flags: SIGNALLED,
            immediate: None,
            data: gather(sges),
        }
    }

    pub fn inline(self, bytes: &[u8]) -> Self {
        Self {
            data: data(bytes.len() as u32, 0, bytes),
            flags: self.flags | INLINE,
            ..self
        }
    }

    pub fn immediate(self, value: u32) -> Self {
        Self {
            immediate: Some(value),
            ..self
        }
    }

    pub fn unsignalled(self) -> Self {
        Self {
            flags: self.flags & !SIGNALLED,
            ..self
        }
    }

    pub fn solicited(self) -> Self {
        Self {
            flags: self.flags | SOLICITED,
            ..self
        }
    }

    pub fn fenced(self) -> Self {
        Self {
            flags: self.flags | FENCED,
            ..self
        }
    }

    pub(super) fn entry(&self) -> Vec<u8> {
        let rdma = |opcode, to: Remote| (opcode, 0, to.address, (to.address, to.rkey).bytes());
        let atomic = |opcode, to: Remote, a: u64, b: u64| {
            (opcode, 0, to.address, (to.address, a, b, to.rkey).bytes())
        };
        let (opcode, rkey, address, parameters): (u32, u32, u64, _) = match self.operation {
            Operation::Write(to) => rdma(0, to),
            Operation::Send => (2, 0, 0, Vec::new()),
            Operation::Datagram { ah, qpn, qkey } => (2, 0, 0, (qpn, qkey, 0_u32, ah).bytes()),
            Operation::Read(from) => rdma(4, from),
            Operation::CompareSwap(at, compare, swap) => atomic(5, at, compare, swap),
            Operation::FetchAdd(at, add) => atomic(6, at, add, 0),
            Operation::Invalidate(rkey) => (7, rkey, 0, Vec::new()),
            Operation::Bind {
                old,
                new,
                memory,
                access,
            } => {
                let range = (memory.address, u64::from(memory.len));
                (8, 0, 0, (range, memory.lkey, old, new, access).bytes())
            }
            Operation::SendAndInvalidate(rkey) => (9, rkey, 0, Vec::new()),
        };
        let opcode = opcode + u32::from(self.immediate.is_some());
        let extra = self.immediate.map_or(rkey, u32::to_be);
        let mut entry = [
            (self.id, 0_u32, opcode, self.flags, extra).bytes(),
            parameters,
        ]
        .concat();
        entry.resize(144, 0);
        // The rest is the kernel's own state, but for the address.
        (0_u64, address, [0_u8; 24]).put(&mut entry);
        entry.extend(&self.data);
        entry
    }
}
