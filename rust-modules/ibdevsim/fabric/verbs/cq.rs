// SPDX-License-Identifier: GPL-2.0-only

//! Completion queues.

use super::super::collections::Ring;
use super::super::faults::Verb;
use super::super::subnet::Limits;
use super::super::{require, Callback, Error, Fabric, Owner, Result};
use super::queues::NO_MEMORY;
use super::{CqId, Objects, QpId, User, FULL};
use crate::wire::verbs::{Completion, Event, Status};

/// Which entry is to cause the next callback.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Arm {
    /// One for a solicited message, or an error.
    Solicited,
    /// Any.
    Next,
}

#[derive(Clone, Copy)]
struct Entry {
    qp: QpId,
    completion: Completion,
    /// How many requests of the QP's queue it stands for.
    requests: u32,
}

/// A CQ.
pub struct CompletionQueue {
    adapter: u8,
    owner: Owner,
    user: User,
    entries: Ring<Entry>,
    armed: Option<Arm>,
    overrun: bool,
}

impl CompletionQueue {
    /// Allocates one with room for exactly `entries`.
    pub fn new(
        adapter: u8,
        limits: &Limits,
        owner: Owner,
        user: User,
        entries: u32,
    ) -> Result<Self> {
        require(
            (1..=limits.max_cqe).contains(&entries),
            Error::Invalid("no CQ has that size"),
        )?;
        Ok(Self {
            adapter,
            owner,
            user,
            entries: Ring::new(entries as usize).ok_or(NO_MEMORY)?,
            armed: None,
            overrun: false,
        })
    }

    pub(super) fn adapter(&self) -> u8 {
        self.adapter
    }
}

impl Objects {
    /// Takes a QP's entries out. A callback that only they called for is no longer made, since
    /// the CQ's user may be about to free what its handler needs.
    pub(super) fn purge(&mut self, cq: CqId, qp: QpId) {
        for _ in 0..self.cqs[cq].entries.len() {
            match self.cqs[cq].entries.pop() {
                Some(entry) if entry.qp == qp => self.retire(entry),
                Some(entry) => _ = self.cqs[cq].entries.push(entry),
                None => {}
            }
        }
        let cq = &mut self.cqs[cq];
        let callback = Callback::Completion(cq.owner);
        if cq.entries.is_empty() && self.callbacks.iter().any(|due| *due == callback) {
            self.callbacks.retain(|due| *due != callback);
            cq.armed = Some(Arm::Next);
        }
    }

    fn retire(&mut self, entry: Entry) {
        match entry.completion.arrival {
            Some(_) => self.receives(entry.qp).retire(entry.requests),
            None => self.qps[entry.qp].sends.retire(entry.requests),
        }
    }
}

impl Fabric {
    /// Adds a CQ.
    pub fn create_cq(&mut self, cq: &mut Option<CompletionQueue>) -> Result<CqId> {
        let adapter = cq.as_ref().ok_or(NO_MEMORY)?.adapter;
        self.admit(adapter, Verb::CreateCq, |usage, limits| {
            usage.cqs < limits.max_cq
        })?;
        let id = self.objects.cqs.vacancy().ok_or(FULL)?;
        self.objects.cqs.fill(id, cq.take().ok_or(NO_MEMORY)?);
        self.objects.usage_mut(adapter).cqs += 1;
        Ok(id)
    }

    /// Whom the CQ's callbacks are for.
    pub fn cq_owner(&self, id: CqId) -> Owner {
        self.objects.cqs[id].owner
    }

    /// Removes a CQ that no QP uses.
    pub fn destroy_cq(&mut self, id: CqId) -> Option<CompletionQueue> {
        let cq = self.objects.cqs.remove(id)?;
        self.objects.callbacks.retain(|due| !matches!(*due, Callback::Completion(owner) | Callback::Cq(owner, _) if owner == cq.owner));
        self.objects.usage_mut(cq.adapter).cqs -= 1;
        Some(cq)
    }

    /// The oldest entry, with its QP's owner.
    pub fn poll_cq(&mut self, id: CqId) -> Option<(Owner, Completion)> {
        let entry = self.objects.cqs[id].entries.pop()?;
        self.objects.retire(entry);
        Some((self.objects.qps[entry.qp].owner, entry.completion))
    }

    /// Asks for one callback, and returns whether there are entries already.
    pub fn arm_cq(&mut self, id: CqId, arm: Arm) -> bool {
        let cq = &mut self.objects.cqs[id];
        cq.armed = cq.armed.max(Some(arm));
        !cq.entries.is_empty()
    }

    /// Reports the request that was last taken off the QP's queue. Only a receive has an arrival.
    pub(super) fn complete(&mut self, qp: QpId, completion: Completion, solicited: bool) {
        let init = self.objects.qps[qp].init;
        let (id, requests) = match completion.arrival {
            Some(_) => (init.receive_cq, self.objects.receives(qp).report()),
            None => (init.send_cq, self.objects.qps[qp].sends.report()),
        };
        let cq = &mut self.objects.cqs[id];
        let adapter = cq.adapter;
        let (owner, user) = (cq.owner, cq.user);
        if cq.overrun {
            return;
        }
        if !cq.entries.push(Entry {
            qp,
            completion,
            requests,
        }) {
            cq.overrun = true;
            self.objects.announce(Callback::Cq(owner, Event::CqError));
            if user == User::Kernel {
                self.violation(adapter, format_args!("a CQ has overrun"));
            }
            return;
        }
        let urgent = solicited || completion.status != Status::Success;
        if cq
            .armed
            .take_if(|arm| *arm == Arm::Next || urgent)
            .is_some()
        {
            self.objects.announce(Callback::Completion(owner));
        }
    }
}
