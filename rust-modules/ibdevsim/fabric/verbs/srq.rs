// SPDX-License-Identifier: GPL-2.0-only

//! Shared receive queues.

use super::super::faults::Verb;
use super::super::subnet::Limits;
use super::super::{require, Callback, Error, Fabric, Owner, Result};
use super::queues::{WorkQueue, NO_MEMORY};
use super::{Domain, SrqId, FULL};
use crate::wire::verbs::{QueueSize, Sge};

/// An SRQ.
pub struct SharedQueue {
    pub(super) adapter: u8,
    pub(super) owner: Owner,
    pub(super) receives: WorkQueue<u64>,
    /// An event is due when fewer receives than this are left.
    pub(super) limit: u32,
}

impl SharedQueue {
    /// Allocates one.
    pub fn new(
        adapter: u8,
        limits: &Limits,
        owner: Owner,
        domain: Domain,
        size: QueueSize,
    ) -> Result<Self> {
        require(
            limits.max_srq != 0,
            Error::Unsupported("the adapter has no SRQs"),
        )?;
        require(size.requests != 0, Error::Invalid("an SRQ cannot be empty"))?;
        let receives = WorkQueue::new(
            domain,
            size,
            QueueSize {
                requests: limits.max_srq_wr,
                sges: limits.max_srq_sge,
            },
        )?;
        Ok(Self {
            adapter,
            owner,
            receives,
            limit: 0,
        })
    }
}

impl Fabric {
    /// Adds an SRQ.
    pub fn create_srq(&mut self, srq: &mut Option<SharedQueue>) -> Result<SrqId> {
        let adapter = srq.as_ref().ok_or(NO_MEMORY)?.adapter;
        self.admit(adapter, Verb::CreateSrq, |usage, limits| {
            usage.srqs < limits.max_srq
        })?;
        let id = self.objects.srqs.vacancy().ok_or(FULL)?;
        self.objects.srqs.fill(id, srq.take().ok_or(NO_MEMORY)?);
        self.objects.usage_mut(adapter).srqs += 1;
        Ok(id)
    }

    /// Whom the SRQ's callbacks are for.
    pub fn srq_owner(&self, id: SrqId) -> Owner {
        self.objects.srqs[id].owner
    }

    /// Removes an SRQ that no QP uses.
    pub fn destroy_srq(&mut self, id: SrqId) -> Option<SharedQueue> {
        let srq = self.objects.srqs.remove(id)?;
        self.objects
            .callbacks
            .retain(|due| !matches!(*due, Callback::Srq(owner, _) if owner == srq.owner));
        self.objects.usage_mut(srq.adapter).srqs -= 1;
        Some(srq)
    }

    /// Arms the limit event, or with 0 disarms it.
    pub fn set_srq_limit(&mut self, id: SrqId, limit: u32) -> Result {
        let srq = &mut self.objects.srqs[id];
        require(
            limit <= srq.receives.size.requests,
            Error::Invalid("the limit is past the queue's size"),
        )?;
        srq.limit = limit;
        Ok(())
    }

    /// An SRQ's size and limit.
    pub fn query_srq(&self, id: SrqId) -> (QueueSize, u32) {
        (
            self.objects.srqs[id].receives.size,
            self.objects.srqs[id].limit,
        )
    }

    /// Posts a receive.
    pub fn post_srq_receive(&mut self, id: SrqId, request: u64, sges: &[Sge]) -> Result {
        let srq = &mut self.objects.srqs[id];
        self.faults.hit_verb(srq.adapter, Verb::PostSrqRecv)?;
        srq.receives.post(request, sges)
    }
}
