// SPDX-License-Identifier: GPL-2.0-only

//! What QPs share: a PD, a CQ, perhaps an SRQ, and memory.

use super::super::client::Port;
use super::super::sync::Signal;
use super::super::work::{now_ms, spin_for};
use super::super::{bindings as c, convert};
use super::EndpointConfig;
use crate::wire::verbs::{Completion, Event};
use core::cell::{Cell, RefCell};
use core::mem::ManuallyDrop;
use core::ops::Range;
use core::ptr::{self, null_mut};
use core::sync::atomic::{AtomicBool, AtomicU32, Ordering::SeqCst};
use kernel::error::{from_err_ptr, to_result};
use kernel::ffi::c_void;
use kernel::prelude::*;

/// The bytes of memory. Work requests name ranges of them.
pub const MEMORY_LEN: usize = 32768;

/// What the handlers have seen.
#[derive(Default)]
struct Calls {
    completions: AtomicU32,
    /// A bit for each [`Event`].
    events: AtomicU32,
    /// For how many milliseconds the completion handler spins.
    linger_ms: AtomicU32,
    is_lingering: AtomicBool,
    signal: Signal,
}

/// The objects and the memory that the QPs of an [`Endpoint`](super::Endpoint) use.
///
/// # Invariants
///
/// - Each pointer to an object is null, or is live on `port`'s device until `drop` destroys it.
///   After `new`, only `srq` can be null. Each memory region (MR) is mapped.
/// - The objects' handlers have `calls` as their context.
/// - `memory` is the [`MEMORY_LEN`] contiguous bytes of `allocation`, and is never borrowed. Work
///   requests and MRs name no other memory.
/// - `calls` and `allocation` are freed only once every object is destroyed.
pub struct Resources {
    pub(super) pd: *mut c::ib_pd,
    pub(super) cq: *mut c::ib_cq,
    pub(super) srq: *mut c::ib_srq,
    pub(super) address_handles: RefCell<KVec<*mut c::ib_ah>>,
    pub(super) regions: RefCell<KVec<*mut c::ib_mr>>,
    memory: *mut u8,
    allocation: ManuallyDrop<KVec<u8>>,
    calls: ManuallyDrop<KBox<Calls>>,
    /// Whether the driver has refused to destroy a QP, which may then still use all of this.
    pub(super) has_leaked_qp: Cell<bool>,
    /// The QP of the completion that was polled last. It is only for comparing, as the QP may be gone.
    pub(super) last_qp: Cell<usize>,
    /// Added to the key of every SGE, to make it a wrong one.
    pub lkey_error: Cell<u32>,
    /// The port that the resources were made for.
    pub port: Port,
}

impl Resources {
    pub(super) fn new(port: &Port, config: EndpointConfig) -> Result<Self> {
        let mut allocation = KVec::from_elem(0, MEMORY_LEN, GFP_KERNEL)?;
        let calls = KBox::new(Calls::default(), GFP_KERNEL)?;
        let mut this = Self {
            pd: null_mut(),
            cq: null_mut(),
            srq: null_mut(),
            address_handles: RefCell::new(KVec::new()),
            regions: RefCell::new(KVec::new()),
            memory: allocation.as_mut_ptr(),
            allocation: ManuallyDrop::new(allocation),
            calls: ManuallyDrop::new(calls),
            has_leaked_qp: Cell::new(false),
            last_qp: Cell::new(0),
            lkey_error: Cell::new(0),
            port: port.clone(),
        };
        let (device, _) = port.as_raw();
        let context = this.context();
        // SAFETY: `port` keeps the device registered, and the core copies the attributes. The
        // context is the one that both handlers ask for, and `drop` destroys each object before
        // that goes.
        unsafe {
            if !c::shim_uses_virt_dma(device) {
                return Err(ENOTSUPP);
            }
            this.pd = from_err_ptr(c::shim_alloc_pd(device))?;
            let attr = c::ib_cq_init_attr {
                cqe: config.completions,
                ..Default::default()
            };
            this.cq = from_err_ptr(c::shim_create_cq(
                device,
                Some(completed),
                Some(happened),
                context,
                &attr,
            ))?;
            if config.shared {
                let attr = c::ib_srq_attr {
                    max_wr: config.queue.requests,
                    max_sge: config.queue.sges,
                    srq_limit: 0,
                };
                let mut init = c::ib_srq_init_attr {
                    event_handler: Some(happened),
                    srq_context: context,
                    attr,
                    ..Default::default()
                };
                this.srq = from_err_ptr(c::shim_create_srq(this.pd, &mut init))?;
            }
        }
        Ok(this)
    }

    /// What [`happened`] must be given.
    pub(super) fn context(&self) -> *mut c_void {
        ptr::from_ref::<Calls>(&self.calls).cast_mut().cast()
    }

    fn modify_srq(&self, mut attr: c::ib_srq_attr, mask: u32) -> Result {
        let srq = ptr::NonNull::new(self.srq).ok_or(EINVAL)?;
        // SAFETY: By the type's invariant an SRQ that is not null is live, and `attr` is a local.
        to_result(unsafe { c::ib_modify_srq(srq.as_ptr(), &mut attr, mask) })
    }

    /// Arms the SRQ's limit event.
    pub fn set_srq_limit(&self, srq_limit: u32) -> Result {
        self.modify_srq(
            c::ib_srq_attr {
                srq_limit,
                ..Default::default()
            },
            c::IB_SRQ_LIMIT,
        )
    }

    /// Gives the SRQ room for this many requests.
    pub fn resize_srq(&self, max_wr: u32) -> Result {
        self.modify_srq(
            c::ib_srq_attr {
                max_wr,
                ..Default::default()
            },
            c::IB_SRQ_MAX_WR,
        )
    }

    pub(super) fn address_of(&self, bytes: &Range<usize>) -> Result<*mut u8> {
        (bytes.start <= bytes.end && bytes.end <= MEMORY_LEN)
            .then(|| self.memory.wrapping_add(bytes.start))
            .ok_or(ERANGE)
    }

    /// Sets each byte of `bytes` from its offset in the range.
    pub fn fill(&self, bytes: Range<usize>, value: impl Fn(usize) -> u8) -> Result {
        let start = self.address_of(&bytes)?;
        for offset in 0..bytes.len() {
            let byte = value(offset);
            // SAFETY: `address_of` has checked that the range is within `memory`, which is never
            // borrowed. The write is volatile because the device may use the byte at the same time.
            unsafe { start.add(offset).write_volatile(byte) };
        }
        Ok(())
    }

    /// A copy of `bytes`.
    pub fn read(&self, bytes: Range<usize>) -> Result<KVec<u8>> {
        let start = self.address_of(&bytes)?;
        let mut copy = KVec::from_elem(0, bytes.len(), GFP_KERNEL)?;
        for (offset, byte) in copy.iter_mut().enumerate() {
            // SAFETY: `address_of` has checked that the range is within `memory`, which is
            // initialised. The read is volatile because the device may write the byte at the same
            // time.
            *byte = unsafe { start.add(offset).read_volatile() };
        }
        Ok(copy)
    }

    /// The CQ's oldest entry.
    pub fn poll(&self) -> Option<Completion> {
        let mut wc = c::ib_wc::default();
        // SAFETY: By the type's invariant the CQ is live, and the shim asks for one completion.
        (unsafe { c::shim_poll_cq(self.cq, &mut wc) } == 1).then(|| {
            self.last_qp.set(wc.qp as usize);
            // SAFETY: All of `wc` was zeroed before the driver wrote to it.
            unsafe { convert::read_completion(&wc) }
        })
    }

    /// Asks for one callback, and returns whether the CQ has entries already.
    pub fn arm(&self, solicited_only: bool) -> bool {
        let flags = c::IB_CQ_REPORT_MISSED_EVENTS
            | if solicited_only {
                c::IB_CQ_SOLICITED
            } else {
                c::IB_CQ_NEXT_COMP
            };
        // SAFETY: By the type's invariant the CQ is live.
        unsafe { c::shim_req_notify_cq(self.cq, flags) > 0 }
    }

    /// How often the completion handler has run.
    pub fn callbacks(&self) -> u32 {
        self.calls.completions.load(SeqCst)
    }

    /// Has the completion handler spin for `ms` before it returns. With 0, it returns at once.
    pub fn linger(&self, ms: u32) {
        self.calls.linger_ms.store(ms, SeqCst);
    }

    /// Whether the completion handler is spinning, or is within `ms`.
    pub fn is_lingering(&self, ms: u32) -> bool {
        let probe = || self.calls.is_lingering.load(SeqCst).then_some(());
        self.calls.signal.wait_for(ms, probe).is_some()
    }

    /// The next completion, within `ms`. This arms the CQ.
    pub fn wait(&self, ms: u32) -> Option<Completion> {
        self.calls.signal.wait_for(ms, || {
            self.arm(false);
            self.poll()
        })
    }

    /// Whether `event` has happened, or does within `ms`.
    pub fn saw(&self, event: Event, ms: u32) -> bool {
        self.calls
            .signal
            .wait_for(ms, || {
                (self.calls.events.load(SeqCst) & 1 << event as u32 != 0).then_some(())
            })
            .is_some()
    }

    /// Destroys each object before those that it uses, and stops at the first that the driver
    /// keeps.
    ///
    /// # Safety
    ///
    /// No QP may be left, and no object may be used afterwards.
    unsafe fn destroy_objects(&mut self) -> Result {
        // SAFETY: By the type's invariant each object that is not null is live, and the caller says
        // that nothing uses it any more.
        unsafe {
            for &region in self.regions.get_mut().iter() {
                to_result(c::ib_dereg_mr_user(region, null_mut()))?;
            }
            for &ah in self.address_handles.get_mut().iter() {
                c::shim_destroy_ah(ah);
            }
            if !self.srq.is_null() {
                to_result(c::ib_destroy_srq_user(self.srq, null_mut()))?;
            }
            if !self.cq.is_null() {
                to_result(c::ib_destroy_cq_user(self.cq, null_mut()))?;
            }
            if !self.pd.is_null() {
                to_result(c::ib_dealloc_pd_user(self.pd, null_mut()))?;
            }
        }
        Ok(())
    }
}

impl Drop for Resources {
    fn drop(&mut self) {
        if self.has_leaked_qp.get() {
            pr_err!("a QP could not be destroyed, so its resources are leaked\n");
            return;
        }
        // SAFETY: Each endpoint holds an `Arc` of this value and has destroyed its QP, and nothing
        // can use the objects after `drop`.
        if let Err(error) = unsafe { self.destroy_objects() } {
            pr_err!("a QP's resources could not be destroyed: {:?}\n", error);
            return;
        }
        // SAFETY: No object is left to name the memory or to call a handler, and this is the last
        // use of both members.
        unsafe {
            ManuallyDrop::drop(&mut self.calls);
            ManuallyDrop::drop(&mut self.allocation);
        }
    }
}

/// # Safety
///
/// `context` must be from [`Resources::context`], of resources that still have an object.
unsafe extern "C" fn completed(_cq: *mut c::ib_cq, context: *mut c_void) {
    // SAFETY: By the invariant of `Resources`, `calls` outlives the CQ, and a driver makes no
    // callback once it has destroyed that.
    let calls = unsafe { &*context.cast::<Calls>() };
    calls.completions.fetch_add(1, SeqCst);
    calls
        .is_lingering
        .store(calls.linger_ms.load(SeqCst) != 0, SeqCst);
    calls.signal.notify();
    let start = now_ms();
    while now_ms() - start < calls.linger_ms.load(SeqCst).into() {
        // Under UML's time travel, a plain spin would keep the clock from moving.
        spin_for(10);
    }
    calls.is_lingering.store(false, SeqCst);
}

/// # Safety
///
/// `event` must be valid for reads, and `context` must be from [`Resources::context`], of resources
/// that still have an object.
pub(super) unsafe extern "C" fn happened(event: *mut c::ib_event, context: *mut c_void) {
    // SAFETY: The driver passes an event that it keeps until we return.
    let event = unsafe { (*event).event };
    // SAFETY: By the invariant of `Resources`, `calls` outlives the object of the event, and a
    // driver makes no callback once it has destroyed that.
    let calls = unsafe { &*context.cast::<Calls>() };
    calls
        .events
        .fetch_or(1_u32.checked_shl(event).unwrap_or(0), SeqCst);
    calls.signal.notify();
}
