// SPDX-License-Identifier: GPL-2.0-only

//! A queue of work requests with their memory.

use super::super::collections::Ring;
use super::super::{require, Error, Memory, Result};
use super::regions::{Regions, Window};
use super::Domain;
use crate::wire::verbs::{access, QueueSize, Remote, Sge, Status};

pub(super) const NO_MEMORY: Error = Error::Exhausted("out of memory");

/// Requests and their SGEs are copied at the post, since callers reuse theirs.
///
/// As on mlx4 and mlx5, a request keeps its room until its completion is polled, or for an
/// unsignalled send a later one.
pub(super) struct WorkQueue<T> {
    domain: Domain,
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
    pub(super) fn new(domain: Domain, size: QueueSize, most: QueueSize) -> Result<Self> {
        require(
            size.requests <= most.requests && size.sges <= most.sges,
            Error::Invalid("a queue is larger than the adapter allows"),
        )?;
        let requests = size.requests as usize;
        Ok(Self {
            domain,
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

    /// The memory of each SGE of the first request, or `None` for one whose key does not give these `rights`.
    fn windows<'a>(
        &'a self,
        regions: &'a Regions,
        rights: i32,
    ) -> impl Iterator<Item = Option<Window<'a>>> {
        let count = self.requests.iter().next().map_or(0, |&(_, count)| count);
        self.sges.iter().take(count.into()).map(move |sge| {
            let at = Remote {
                address: sge.address,
                key: sge.lkey,
            };
            regions.open(self.domain, at, sge.len as usize, rights)
        })
    }

    /// The bytes of the first request, if it has these `rights` to all of them.
    pub(super) fn head_len(
        &self,
        regions: &Regions,
        rights: i32,
    ) -> core::result::Result<usize, Status> {
        self.windows(regions, rights)
            .try_fold(0_usize, |len, window| {
                Some(len.saturating_add(window?.len()))
            })
            .ok_or(Status::LocalProtection)
    }

    /// Fills `to` from `offset` of the first request, within its [`WorkQueue::head_len`].
    pub(super) fn gather(
        &self,
        regions: &Regions,
        memory: &impl Memory,
        mut offset: usize,
        mut to: &mut [u8],
    ) {
        for window in self.windows(regions, 0).flatten() {
            let len = window.len().saturating_sub(offset).min(to.len());
            let (part, rest) = to.split_at_mut(len);
            window.read(memory, offset, part);
            (offset, to) = (offset.saturating_sub(window.len()), rest);
        }
    }

    /// Writes `from` at `offset` of the first request, within its [`WorkQueue::head_len`].
    pub(super) fn scatter(
        &self,
        regions: &Regions,
        memory: &impl Memory,
        mut offset: usize,
        mut from: &[u8],
    ) {
        for window in self.windows(regions, access::LOCAL_WRITE).flatten() {
            let len = window.len().saturating_sub(offset).min(from.len());
            let (part, rest) = from.split_at(len);
            window.write(memory, offset, part);
            (offset, from) = (offset.saturating_sub(window.len()), rest);
        }
    }
}
