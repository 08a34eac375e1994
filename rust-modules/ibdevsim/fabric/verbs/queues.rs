// SPDX-License-Identifier: GPL-2.0-only

//! A queue of work requests with their memory.

use super::super::collections::Ring;
use super::super::{require, Error, Memory, Result};
use super::LOCAL_DMA_LKEY;
use crate::wire::verbs::{QueueSize, Sge, Status};

pub(super) const NO_MEMORY: Error = Error::Exhausted("out of memory");

/// Requests and their SGEs are copied at the post, since callers reuse theirs.
pub(super) struct WorkQueue<T> {
    pub(super) size: QueueSize,
    /// Each with the number of its SGEs.
    requests: Ring<(T, u8)>,
    sges: Ring<Sge>,
}

impl<T: Copy> WorkQueue<T> {
    pub(super) fn new(size: QueueSize, most: QueueSize) -> Result<Self> {
        require(
            size.requests <= most.requests && size.sges <= most.sges,
            Error::Invalid("a queue is larger than the adapter allows"),
        )?;
        let requests = size.requests as usize;
        Ok(Self {
            size,
            requests: Ring::new(requests).ok_or(NO_MEMORY)?,
            sges: Ring::new(requests * size.sges as usize).ok_or(NO_MEMORY)?,
        })
    }

    pub(super) fn len(&self) -> usize {
        self.requests.len()
    }

    pub(super) fn post(&mut self, request: T, sges: &[Sge]) -> Result {
        require(
            sges.len() <= self.size.sges as usize,
            Error::Invalid("too many SGEs"),
        )?;
        require(
            self.requests.push((request, sges.len() as u8)),
            Error::Exhausted("the queue is full"),
        )?;
        for &sge in sges {
            self.sges.push(sge);
        }
        Ok(())
    }

    pub(super) fn head(&self) -> Option<T> {
        self.requests.iter().next().map(|&(request, _)| request)
    }

    pub(super) fn pop(&mut self) -> Option<T> {
        let (request, sges) = self.requests.pop()?;
        for _ in 0..sges {
            self.sges.pop();
        }
        Some(request)
    }

    pub(super) fn clear(&mut self) {
        self.requests.clear();
        self.sges.clear();
    }

    /// An empty SGE names no memory, so it needs no key.
    fn head_sges(&self) -> impl Iterator<Item = &Sge> {
        let count = self.requests.iter().next().map_or(0, |&(_, count)| count);
        self.sges
            .iter()
            .take(count.into())
            .filter(|sge| sge.len != 0)
    }

    /// The bytes of the first request, if it has the key to all of them.
    pub(super) fn head_len(&self) -> core::result::Result<usize, Status> {
        self.head_sges()
            .try_fold(0_usize, |len, sge| match sge.lkey {
                LOCAL_DMA_LKEY => Ok(len.saturating_add(sge.len as usize)),
                _ => Err(Status::LocalProtection),
            })
    }

    /// Fills `to`, which has [`WorkQueue::head_len`] bytes, from the first request.
    pub(super) fn gather(&self, memory: &impl Memory, mut to: &mut [u8]) {
        for sge in self.head_sges() {
            let (piece, rest) = to.split_at_mut(sge.len as usize);
            memory.read(sge, piece);
            to = rest;
        }
    }

    /// Writes `from` at `offset` of the first request, within its [`WorkQueue::head_len`].
    pub(super) fn scatter(&self, memory: &impl Memory, mut offset: usize, mut from: &[u8]) {
        for sge in self.head_sges() {
            let room = (sge.len as usize).saturating_sub(offset);
            let (piece, rest) = from.split_at(room.min(from.len()));
            if !piece.is_empty() {
                memory.write(sge, offset, piece);
            }
            (offset, from) = (offset.saturating_sub(sge.len as usize), rest);
        }
    }
}
