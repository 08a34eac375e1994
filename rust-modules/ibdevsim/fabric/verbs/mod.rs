// SPDX-License-Identifier: GPL-2.0-only

//! The objects that an HCA's users make, and the rules that strict hardware holds them to.
//!
//! Queues own memory, so the caller makes and drops them with the lock released: a `create_` verb
//! takes its queue out of an `Option`, and a `destroy_` verb hands it back.

mod cq;
mod deliver;
mod qp;
mod queues;
mod regions;
mod respond;
mod send;
mod srq;

pub use cq::{Arm, CompletionQueue};
pub use qp::{QpInit, QueuePair, MAX_READS};
pub use regions::{Region, Span, LOCAL_DMA_LKEY, MAX_FAST_PAGES};
pub use srq::SharedQueue;

use super::collections::{Id, Registry, Ring, Slab};
use super::faults::Verb;
use super::subnet::{Limits, ADAPTERS};
use super::{require, Callback, Error, Fabric, Owner, Result};
use crate::wire::verbs::AddressVector;
use crate::wire::Gid;
use core::fmt;
use regions::Regions;

/// Names a protection domain.
pub type PdId = Id<ProtectionDomain>;
/// Names a memory region.
pub type MrId = Id<Region>;
/// Names a completion queue.
pub type CqId = Id<CompletionQueue>;
/// Names a shared receive queue.
pub type SrqId = Id<SharedQueue>;
/// Names a queue pair.
pub type QpId = Id<QueuePair>;

/// Whom an object is for. A process has no key to the kernel's memory, and its mistakes are its own affair.
#[derive(Clone, Copy, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum User {
    Kernel,
    Process,
}

/// A protection domain, as the objects in it know it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Domain {
    id: PdId,
    user: User,
}

// For the whole fabric.
const MAX_PDS: usize = 1024;
const MAX_CQS: usize = 2048;
const MAX_QPS: usize = 2048;
const MAX_SRQS: usize = 256;
const MAX_ATTACHMENTS: usize = 2048;

/// A PD.
pub struct ProtectionDomain {
    adapter: u8,
    address_handles: u32,
}

#[derive(Clone, Copy, PartialEq, Eq)]
struct Attachment {
    qp: QpId,
    mgid: Gid,
    mlid: u16,
}

/// How many objects of each kind an HCA has.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Usage {
    pds: u32,
    ahs: u32,
    cqs: u32,
    qps: u32,
    rc_qps: u32,
    srqs: u32,
    attachments: u32,
    pub(super) mrs: u32,
}

impl fmt::Display for Usage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            pds,
            ahs,
            cqs,
            qps,
            rc_qps,
            srqs,
            attachments,
            ..
        } = self;
        write!(
            f,
            "pds={pds} ahs={ahs} cqs={cqs} qps={qps} srqs={srqs} attachments={attachments} rc_qps={rc_qps}"
        )
    }
}

pub(super) struct Objects {
    usage: [Usage; ADAPTERS as usize],
    pds: Registry<ProtectionDomain>,
    regions: Regions,
    cqs: Registry<CompletionQueue>,
    qps: Registry<QueuePair>,
    srqs: Registry<SharedQueue>,
    attachments: Slab<Attachment>,
    /// The places of QP0 and QP1 of each HCA's two ports.
    special: [[[Option<u16>; 2]; 2]; ADAPTERS as usize],
    /// The QPs that have something to send, each once.
    ready: Ring<QpId>,
    /// The QP whose message is partly across, with the bytes so far. Nothing else moves meanwhile, so no other
    /// message can take the receive that it is filling.
    moving: Option<(QpId, usize)>,
    /// No QP waits for an earlier time.
    pub(super) next_timer: Option<u64>,
    /// Each at most once, so there is room for all that the tables' objects can have.
    callbacks: Ring<Callback>,
    /// Keeps a new QP from getting the number of one that has just gone.
    generation: u32,
}

impl Objects {
    pub(super) fn new() -> Option<Self> {
        Some(Self {
            usage: Default::default(),
            pds: Registry::new(MAX_PDS)?,
            regions: Regions::new()?,
            cqs: Registry::new(MAX_CQS)?,
            qps: Registry::new(MAX_QPS)?,
            srqs: Registry::new(MAX_SRQS)?,
            attachments: Slab::new(MAX_ATTACHMENTS)?,
            special: Default::default(),
            ready: Ring::new(MAX_QPS)?,
            moving: None,
            next_timer: None,
            callbacks: Ring::new(2 * MAX_CQS + 3 * MAX_QPS + MAX_SRQS)?,
            generation: 0,
        })
    }

    pub(super) fn usage(&self, adapter: u8) -> Usage {
        self.usage[usize::from(adapter)]
    }

    fn usage_mut(&mut self, adapter: u8) -> &mut Usage {
        &mut self.usage[usize::from(adapter)]
    }

    pub(super) fn has_work(&self) -> bool {
        self.moving.is_some() || !self.ready.is_empty() || !self.callbacks.is_empty()
    }

    pub(super) fn has_callback(&self) -> bool {
        !self.callbacks.is_empty()
    }

    pub(super) fn take_callback(&mut self, busy: impl Fn(Owner) -> bool) -> Option<Callback> {
        let callback = *self
            .callbacks
            .iter()
            .find(|callback| !busy(callback.owner()))?;
        self.callbacks.retain(|due| *due != callback);
        Some(callback)
    }

    fn announce(&mut self, callback: Callback) {
        if self.callbacks.iter().all(|due| *due != callback) {
            self.callbacks.push(callback);
        }
    }
}

impl Fabric {
    /// What every verb that makes something checks first.
    fn admit(&mut self, adapter: u8, verb: Verb, room: fn(&Usage, &Limits) -> bool) -> Result {
        let limits = self.subnet.adapter(adapter)?.limits;
        self.faults.hit_verb(adapter, verb)?;
        require(room(&self.objects.usage(adapter), &limits), FULL)
    }

    /// Makes a protection domain.
    pub fn alloc_pd(&mut self, adapter: u8, user: User) -> Result<Domain> {
        self.admit(adapter, Verb::AllocPd, |usage, limits| {
            usage.pds < limits.max_pd
        })?;
        let id = self.objects.pds.vacancy().ok_or(FULL)?;
        self.objects.pds.fill(
            id,
            ProtectionDomain {
                adapter,
                address_handles: 0,
            },
        );
        self.objects.usage_mut(adapter).pds += 1;
        Ok(Domain { id, user })
    }

    /// Frees a protection domain.
    pub fn dealloc_pd(&mut self, Domain { id: pd, .. }: Domain) {
        let Some(ProtectionDomain {
            adapter,
            address_handles,
        }) = self.objects.pds.remove(pd)
        else {
            return;
        };
        let usage = self.objects.usage_mut(adapter);
        usage.pds -= 1;
        usage.ahs -= address_handles;
        if address_handles != 0 {
            self.violation(
                adapter,
                format_args!("a PD is freed with {address_handles} address handles left"),
            );
        }
    }

    fn check_address(&self, adapter: u8, address: &AddressVector) -> Result {
        self.subnet.port_id(adapter, address.port.into())?;
        require(address.sl < 16, Error::Invalid("no such service level"))?;
        require(
            address.route.is_none_or(|route| route.sgid_index == 0),
            Error::Invalid("no such GID index"),
        )
    }

    /// Counts an address handle. The caller keeps the vector, and copies it into each send.
    pub fn create_ah(&mut self, Domain { id: pd, .. }: Domain, address: &AddressVector) -> Result {
        let adapter = self.objects.pds[pd].adapter;
        self.admit(adapter, Verb::CreateAh, |usage, limits| {
            usage.ahs < limits.max_ah
        })?;
        self.check_address(adapter, address)?;
        self.objects.pds[pd].address_handles += 1;
        self.objects.usage_mut(adapter).ahs += 1;
        Ok(())
    }

    /// Undoes [`Fabric::create_ah`], unless the PD went first, which was reported then.
    pub fn destroy_ah(&mut self, Domain { id: pd, .. }: Domain) {
        if let Some(adapter) = self
            .objects
            .pds
            .get(pd)
            .filter(|pd| pd.address_handles > 0)
            .map(|pd| pd.adapter)
        {
            self.objects.pds[pd].address_handles -= 1;
            self.objects.usage_mut(adapter).ahs -= 1;
        }
    }

    /// Pulls an HCA out, after its users have been told to go. Whatever they have left is
    /// reported, and its queues never run or call back again.
    pub fn remove_adapter(&mut self, adapter: u8) -> Result {
        self.subnet.remove_adapter(adapter)?;
        let left = self.objects.usage(adapter);
        if left != Usage::default() {
            match left.mrs {
                0 => self.violation(adapter, format_args!("removed with objects left: {left}")),
                mrs => self.violation(
                    adapter,
                    format_args!("removed with objects left: {left} mrs={mrs}"),
                ),
            }
            self.objects.regions.revoke_all(adapter);
            for place in self.objects.qps.places() {
                match self.objects.qps.at(place) {
                    Some((id, qp)) if qp.adapter == adapter => self.objects.reset_qp(id),
                    _ => {}
                }
            }
            self.objects.special[usize::from(adapter)] = Default::default();
        }
        Ok(())
    }
}

const FULL: Error = Error::Exhausted("the adapter has no room for another");
