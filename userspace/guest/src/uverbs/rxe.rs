// SPDX-License-Identifier: GPL-2.0-only

//! The queues of `rdma_user_rxe.h`.

use super::abi::{Completion, Sge};
use super::{Operation, Queue, Remote, Role, Work};
use crate::harness::step;
use crate::record::Record;
use crate::sys::{Errno, Mapping};
use anyhow::{Result, ensure};
use std::fs::File;

const LOG_ENTRY_LEN: usize = 0;
const INDEX_MASK: usize = 4;
const PRODUCER: usize = 128;
const CONSUMER: usize = 256;
const ENTRIES: usize = 384;

/// `struct rxe_queue_buf`. One slot always stays free.
pub struct Ring(Mapping);

impl Ring {
    pub fn map(file: &File, role: Role, reply: &[u8]) -> Result<Self, Errno> {
        let place = if role == Role::Sends { 16 } else { 0 };
        let (offset, len): (u64, u32) = Record::parse(&reply[place..]);
        Mapping::of(file, offset, len as usize).map(Self)
    }

    fn entry(&self, index: u32) -> usize {
        ENTRIES + ((index as usize) << self.0.index(LOG_ENTRY_LEN))
    }

    fn push(&self, entry: &[u8]) -> Result<()> {
        let index = self.0.index(PRODUCER);
        let next = (index + 1) & self.capacity();
        ensure!(next != self.0.index(CONSUMER), "the queue is full");
        ensure!(
            entry.len() <= self.entry(1) - ENTRIES,
            "the queue's entries are too short"
        );
        step::send(entry, |entry| self.0.write(self.entry(index), entry));
        self.0.set_index(PRODUCER, next);
        Ok(())
    }
}

impl Queue for Ring {
    fn capacity(&self) -> u32 {
        self.0.index(INDEX_MASK)
    }

    fn send(&self, work: &Work) -> Result<()> {
        self.push(&send_entry(work))
    }

    fn receive(&self, id: u64, sges: &[Sge]) -> Result<()> {
        self.push(&[(id, 0_u64).bytes(), gather(sges)].concat())
    }

    fn pop(&self) -> Option<Completion> {
        let index = self.0.index(CONSUMER);
        (index != self.0.index(PRODUCER)).then(|| {
            let start = self.entry(index);
            let entry = Record::parse(&self.0.read(start..start + Completion::LEN));
            self.0.set_index(CONSUMER, (index + 1) & self.capacity());
            entry
        })
    }
}

/// `struct rxe_dma_info`.
fn data(len: u32, sges: usize, contents: &[u8]) -> Vec<u8> {
    [&(len, len, 0_u32, sges as u32, 0_u64).bytes(), contents].concat()
}

fn gather(sges: &[Sge]) -> Vec<u8> {
    let list = Vec::from_iter(sges.iter().flat_map(Sge::bytes));
    data(sges.iter().map(|sge| sge.len).sum(), sges.len(), &list)
}

/// `struct rxe_send_wqe`.
fn send_entry(work: &Work) -> Vec<u8> {
    let rdma = |opcode, to: Remote| (opcode, 0, to.address, (to.address, to.rkey).bytes());
    let atomic = |opcode, to: Remote, a: u64, b: u64| {
        (opcode, 0, to.address, (to.address, a, b, to.rkey).bytes())
    };
    let (opcode, rkey, address, parameters): (u32, u32, u64, _) = match work.operation {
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
    let flags = u32::from(work.fenced)
        | u32::from(work.signalled) << 1
        | u32::from(work.solicited) << 2
        | u32::from(work.inline.is_some()) << 3;
    let opcode = opcode + u32::from(work.immediate.is_some());
    let extra = work.immediate.map_or(rkey, u32::to_be);
    let mut entry = [(work.id, 0_u32, opcode, flags, extra).bytes(), parameters].concat();
    entry.resize(144, 0);
    // The rest is the kernel's own state, but for the address.
    (0_u64, address, [0_u8; 24]).put(&mut entry);
    entry.extend(match &work.inline {
        Some(bytes) => data(bytes.len() as u32, 0, bytes),
        None => gather(&work.sges),
    });
    entry
}
