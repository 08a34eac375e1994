// SPDX-License-Identifier: GPL-2.0-only

//! A ring that rxe shares with the process: `struct rxe_queue_buf`.

use super::abi::{QueuePlace, Sge};
use super::{Context, work};
use crate::record::Record;
use crate::sys::{Errno, Mapping};
use anyhow::{Result, ensure};

const LOG_ENTRY_LEN: usize = 0;
const INDEX_MASK: usize = 4;
const PRODUCER: usize = 128;
const CONSUMER: usize = 256;
const ENTRIES: usize = 384;

pub struct Queue(Mapping);

impl Queue {
    pub fn map(context: &Context, place: QueuePlace) -> Result<Self, Errno> {
        Mapping::of(&context.file, place.offset, place.len as usize).map(Self)
    }

    /// How many entries it can hold. One slot always stays free.
    pub fn capacity(&self) -> u32 {
        self.0.index(INDEX_MASK)
    }

    fn entry(&self, index: u32) -> usize {
        ENTRIES + ((index as usize) << self.0.index(LOG_ENTRY_LEN))
    }

    pub fn push(&self, entry: &[u8]) -> Result<()> {
        let index = self.0.index(PRODUCER);
        let next = (index + 1) & self.capacity();
        ensure!(next != self.0.index(CONSUMER), "the queue is full");
        ensure!(
            entry.len() <= self.entry(1) - ENTRIES,
            "the queue's entries are too short"
        );
        self.0.write(self.entry(index), entry);
        self.0.set_index(PRODUCER, next);
        Ok(())
    }

    /// Posts to a receive queue, which may be a shared one.
    pub fn receive(&self, id: u64, sges: &[Sge]) -> Result<()> {
        self.push(&[(id, 0_u64).bytes(), work::gather(sges)].concat())
    }

    pub fn pop<T: Record>(&self) -> Option<T> {
        let index = self.0.index(CONSUMER);
        (index != self.0.index(PRODUCER)).then(|| {
            let start = self.entry(index);
            let entry = T::parse(&self.0.read(start..start + T::LEN));
            self.0.set_index(CONSUMER, (index + 1) & self.capacity());
            entry
        })
    }
}
