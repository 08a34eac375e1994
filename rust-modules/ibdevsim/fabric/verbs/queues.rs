// SPDX-License-Identifier: GPL-2.0-only

//! A queue of work requests with their memory.

use super::super::collections::Ring;
use super::super::{require, Error, Memory, Result};
use super::LOCAL_DMA_LKEY;
use crate::wire::verbs::{QueueSize, Sge, Status};

pub(super) const NO_MEMORY: Error = Error::Exhausted("out of memory");

/// Requests and their SGEs are copied at the post, since callers reuse theirs.
///
/// As on mlx4 and mlx5, a request keeps its room until its completion is polled, or for an
/// unsignalled send a later one.
pub(super) struct WorkQueue<T> {
    pub(super) size: QueueSize,
    /// Each with the number of its SGEs.
    requests: Ring<(T, u8)>,
    sges: Ring<Sge>,
    /// Requests that are done, and still take room.
    done: u32,
    /// Those of them that no completion stands for yet.
    unreported: u32,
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
            done: 0,
            unreported: 0,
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
            self.len() as u32 + self.done < self.size.requests,
            Error::Exhausted("the queue is full"),
        )?;
        self.requests.push((request, sges.len() as u8));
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
        self.done += 1;
        self.unreported += 1;
        Some(request)
    }

    /// How many requests a completion that is made now stands for.
    pub(super) fn report(&mut self) -> u32 {
        core::mem::take(&mut self.unreported)
    }

    /// Frees the room of the requests that a completion stood for.
    pub(super) fn retire(&mut self, count: u32) {
        self.done -= count;
    }

    pub(super) fn clear(&mut self) {
        (self.done, self.unreported) = (0, 0);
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
