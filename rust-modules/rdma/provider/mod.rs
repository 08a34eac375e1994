// SPDX-License-Identifier: GPL-2.0-only

//! Providers: drivers of an InfiniBand host channel adapter (HCA) that exists in software.
//!
//! C header: [`include/rdma/ib_verbs.h`](srctree/include/rdma/ib_verbs.h)
//!
//! A driver implements [`Provider`], and makes a [`Registration`] for each of its HCAs. Such an HCA
//! reaches memory by [`VirtualDma`]. It serves the kernel's upper-layer protocols (ULPs), and
//! processes too, which post and poll by system calls and share no queue with it.

mod attributes;
pub mod callbacks;
mod dma;
mod layout;
mod objects;
mod ports;
mod regions;
mod registration;
mod requests;
mod table;

pub use attributes::{
    capability, DeviceAttributes, Identity, NodeDescription, PortAttributes, PortImmutable,
    QpInitAttributes,
};
pub use dma::VirtualDma;
pub use objects::Transitions;
pub use registration::Registration;
pub use requests::{CompletionSlots, ReceiveList, SendList};

use crate::wire::verbs::{AddressVector, Extent, QpChanges, QueueSize};
use crate::wire::{Gid, Mad};
use kernel::prelude::*;

/// The address of one of the core's objects. A provider only hands it back, in completions and to
/// the [`callbacks`].
pub type Handle = usize;

/// EOPNOTSUPP, which the `kernel` crate has not always had.
pub fn unsupported() -> Error {
    Error::from_errno(-(kernel::bindings::EOPNOTSUPP as i32))
}

/// The operations of one HCA, as in `struct ib_device_ops`.
///
/// An operation with a default body is optional, and the core sees a null pointer in its place. Any
/// operation may run on several CPUs at once. Ports count from 1.
#[vtable]
pub trait Provider: Send + Sync + Sized + 'static {
    /// What the provider keeps in a protection domain (PD).
    type Pd: Copy + Send + Sync;
    /// What the provider keeps in a memory region (MR).
    type Mr: Copy + Send + Sync;
    /// What the provider keeps in an address handle (AH), beside the address.
    type Ah: Copy + Send + Sync;
    /// What the provider keeps in a completion queue (CQ).
    type Cq: Copy + Send + Sync;
    /// What the provider keeps in a shared receive queue (SRQ).
    type Srq: Copy + Send + Sync;
    /// What the provider keeps in a queue pair (QP).
    type Qp: Copy + Send + Sync;

    /// A work request with more scatter/gather entries (SGEs) than this is refused with `EINVAL`.
    const MAX_SGE: u32;

    /// The `enum rdma_driver_id` by which libibverbs chooses its library for the HCA.
    const DRIVER_ID: u32;
    /// The version of the ABI between that library and the driver.
    const ABI_VERSION: u32;
    /// The major, minor and subminor version of the firmware.
    const FIRMWARE: [u16; 3];

    /// Describes the HCA.
    fn query_device(&self) -> DeviceAttributes;

    /// Sets the HCA's NodeDescription.
    fn modify_device(&self, _description: NodeDescription) -> Result {
        Err(unsupported())
    }

    /// Describes what never changes about a port.
    fn get_port_immutable(&self, port: u32) -> PortImmutable;

    /// Describes a port as it is now.
    fn query_port(&self, port: u32) -> Result<PortAttributes>;

    /// Sets, and then clears, bits of a port's capability mask.
    fn modify_port(&self, _port: u32, _set: u32, _clear: u32) -> Result {
        Err(unsupported())
    }

    /// Returns an entry of a port's GID table.
    fn query_gid(&self, port: u32, index: usize) -> Result<Gid>;

    /// Returns an entry of a port's P_Key table.
    fn query_pkey(&self, port: u32, index: usize) -> Result<u16>;

    /// Answers a MAD for the HCA's own agents. `None` passes the MAD on to the kernel's agents.
    fn process_mad(&self, _port: u32, _request: &Mad) -> Option<Mad> {
        None
    }

    /// Makes a PD. The requests of one that is `for_process` come unchecked from user space.
    fn alloc_pd(&self, for_process: bool) -> Result<Self::Pd>;

    /// Frees a PD.
    fn dealloc_pd(&self, pd: Self::Pd);

    /// Makes an MR that is not valid yet, with room for `max_pages`. Returns it with its key.
    fn create_mr(&self, pd: Self::Pd, max_pages: usize) -> Result<(Self::Mr, u32)>;

    /// Empties an MR's list of pages, in any context.
    fn clear_pages(&self, mr: Self::Mr);

    /// Adds the page at a DMA address to an MR's list, in any context.
    fn add_page(&self, mr: Self::Mr, address: u64) -> Result;

    /// Makes a process's MR valid. That of a ULP becomes so by a work request.
    fn enable_mr(&self, mr: Self::Mr, extent: Extent) -> Result;

    /// Destroys an MR.
    fn destroy_mr(&self, mr: Self::Mr);

    /// Makes an AH. It must not sleep unless `sleepable` is set.
    fn create_ah(&self, pd: Self::Pd, address: &AddressVector, sleepable: bool)
        -> Result<Self::Ah>;

    /// Destroys an AH, in any context.
    fn destroy_ah(&self, ah: Self::Ah);

    /// Makes a CQ with room for exactly `entries`.
    fn create_cq(&self, handle: Handle, entries: u32, for_process: bool) -> Result<Self::Cq>;

    /// Destroys a CQ.
    fn destroy_cq(&self, cq: Self::Cq);

    /// Makes an SRQ. A provider that has this operation needs the other four of an SRQ too.
    fn create_srq(&self, _handle: Handle, _pd: Self::Pd, _size: QueueSize) -> Result<Self::Srq> {
        Err(unsupported())
    }

    /// Arms an SRQ's limit event. No other change to an SRQ is passed on.
    fn modify_srq(&self, _srq: Self::Srq, _limit: u32) -> Result {
        Err(unsupported())
    }

    /// Returns an SRQ's size and its limit.
    fn query_srq(&self, _srq: Self::Srq) -> Result<(QueueSize, u32)> {
        Err(unsupported())
    }

    /// Destroys an SRQ.
    fn destroy_srq(&self, _srq: Self::Srq) {}

    /// Makes a QP, and returns it with its number.
    fn create_qp(
        &self,
        handle: Handle,
        pd: Self::Pd,
        init: QpInitAttributes<Self>,
    ) -> Result<(Self::Qp, u32)>;

    /// Changes a QP, if `transitions` allows the step from its state to the new one.
    fn modify_qp(&self, qp: Self::Qp, changes: &QpChanges, transitions: Transitions) -> Result;

    /// Returns what a QP was made with, and all of its attributes.
    fn query_qp(&self, _qp: Self::Qp) -> Result<(QpInitAttributes<Self>, QpChanges)> {
        Err(unsupported())
    }

    /// Destroys a QP.
    fn destroy_qp(&self, qp: Self::Qp);

    /// Attaches a QP to a multicast group.
    fn attach_mcast(&self, _qp: Self::Qp, _mgid: Gid, _mlid: u16) -> Result {
        Err(unsupported())
    }

    /// Detaches a QP from a multicast group.
    fn detach_mcast(&self, _qp: Self::Qp, _mgid: Gid, _mlid: u16) -> Result {
        Err(unsupported())
    }

    /// Posts to a QP's send queue, in any context.
    fn post_send(&self, qp: Self::Qp, list: SendList<'_, Self>) -> Result;

    /// Posts to a QP's receive queue, in any context.
    fn post_recv(&self, qp: Self::Qp, list: ReceiveList<'_, Self>) -> Result;

    /// Posts to an SRQ, in any context.
    fn post_srq_recv(&self, _srq: Self::Srq, _list: ReceiveList<'_, Self>) -> Result {
        Err(unsupported())
    }

    /// Moves a CQ's oldest entries to `slots`, in any context.
    fn poll_cq(&self, cq: Self::Cq, slots: CompletionSlots<'_>);

    /// Asks for one completion callback, in any context. Returns whether the CQ has entries
    /// already.
    fn req_notify_cq(&self, cq: Self::Cq, solicited_only: bool) -> bool;
}

/// Returns 0, or the errno of `result`.
fn errno(result: Result) -> kernel::ffi::c_int {
    result.map_or_else(Error::to_errno, |()| 0)
}
