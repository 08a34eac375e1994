// SPDX-License-Identifier: GPL-2.0-only

//! What QPs share: a PD, a CQ, perhaps an SRQ, and memory.

use super::super::client::Port;
use super::super::sync::Signal;
use super::super::{bindings as c, convert};
use super::Shape;
use crate::wire::verbs::{Completion, Event};
use core::cell::{Cell, RefCell};
use core::ops::Range;
use core::ptr::{self, null_mut};
use core::sync::atomic::{AtomicU32, Ordering::SeqCst};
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
    signal: Signal,
}

/// What a successful [`Completion`] leaves out.
#[derive(Clone, Copy, Default)]
pub struct Details {
    /// An `enum ib_wc_opcode`.
    pub opcode: u32,
    /// Only for comparing, as the QP may be gone.
    pub(super) qp: usize,
}

/// # Invariants
///
/// Each pointer is null or an object of ours on `port`'s device, and after `new` only `srq` can be
/// null. Their context is `calls`. Work requests and regions name only `memory`, which has
/// [`MEMORY_LEN`] contiguous bytes and is never borrowed.
pub struct Resources {
    pub(super) pd: *mut c::ib_pd,
    pub(super) cq: *mut c::ib_cq,
    pub(super) srq: *mut c::ib_srq,
    pub(super) address_handles: RefCell<KVec<*mut c::ib_ah>>,
    pub(super) regions: RefCell<KVec<*mut c::ib_mr>>,
    memory: *mut u8,
    _allocation: KVec<u8>,
    calls: KBox<Calls>,
    /// Of the completion that was polled last.
    pub details: Cell<Details>,
    /// Added to the key of every SGE, to make it a wrong one.
    pub lkey_error: Cell<u32>,
    /// The port that they were made for.
    pub port: Port,
}

impl Resources {
    pub(super) fn new(port: &Port, shape: Shape) -> Result<Self> {
        let mut allocation = KVec::from_elem(0, MEMORY_LEN, GFP_KERNEL)?;
        let mut this = Self {
            pd: null_mut(),
            cq: null_mut(),
            srq: null_mut(),
            address_handles: RefCell::new(KVec::new()),
            regions: RefCell::new(KVec::new()),
            memory: allocation.as_mut_ptr(),
            _allocation: allocation,
            calls: KBox::new(Calls::default(), GFP_KERNEL)?,
            details: Cell::default(),
            lkey_error: Cell::new(0),
            port: port.clone(),
        };
        let (device, context) = (port.as_raw().0, this.context());
        // SAFETY: The port keeps the device registered, and `drop` destroys each object that was
        // made before `calls` goes.
        unsafe {
            if !c::shim_uses_virt_dma(device) {
                return Err(ENOTSUPP);
            }
            this.pd = from_err_ptr(c::shim_alloc_pd(device))?;
            let attr = c::ib_cq_init_attr {
                cqe: shape.completions,
                ..Default::default()
            };
            this.cq = from_err_ptr(c::shim_create_cq(
                device,
                Some(completed),
                Some(happened),
                context,
                &attr,
            ))?;
            if shape.shared {
                let attr = c::ib_srq_attr {
                    max_wr: shape.queue.requests,
                    max_sge: shape.queue.sges,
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
        // SAFETY: By the type's invariant.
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
        // SAFETY: The range is within `memory`, which the device may use at the same time.
        (0..bytes.len())
            .for_each(|offset| unsafe { start.add(offset).write_volatile(value(offset)) });
        Ok(())
    }

    /// A copy of `bytes`.
    pub fn read(&self, bytes: Range<usize>) -> Result<KVec<u8>> {
        let (start, mut copy) = (
            self.address_of(&bytes)?,
            KVec::from_elem(0, bytes.len(), GFP_KERNEL)?,
        );
        for (offset, byte) in copy.iter_mut().enumerate() {
            // SAFETY: The range is within `memory`, which the device may use at the same time.
            *byte = unsafe { start.add(offset).read_volatile() };
        }
        Ok(copy)
    }

    /// The CQ's oldest entry.
    pub fn poll(&self) -> Option<Completion> {
        let mut wc = c::ib_wc::default();
        // SAFETY: By the type's invariant.
        (unsafe { c::shim_poll_cq(self.cq, &mut wc) } == 1).then(|| {
            self.details.set(Details {
                opcode: wc.opcode,
                qp: wc.qp as usize,
            });
            convert::read_completion(&wc)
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
        // SAFETY: By the type's invariant.
        unsafe { c::shim_req_notify_cq(self.cq, flags) > 0 }
    }

    /// How often the completion handler has run.
    pub fn callbacks(&self) -> u32 {
        self.calls.completions.load(SeqCst)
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
}

impl Drop for Resources {
    fn drop(&mut self) {
        // SAFETY: By the type's invariant. The QPs are gone, and each object goes before those that it uses.
        unsafe {
            for &region in self.regions.get_mut().iter() {
                c::ib_dereg_mr_user(region, null_mut());
            }
            self.address_handles
                .get_mut()
                .iter()
                .for_each(|&ah| c::shim_destroy_ah(ah));
            if !self.srq.is_null() {
                c::ib_destroy_srq_user(self.srq, null_mut());
            }
            if !self.cq.is_null() {
                c::ib_destroy_cq_user(self.cq, null_mut());
            }
            if !self.pd.is_null() {
                c::ib_dealloc_pd_user(self.pd, null_mut());
            }
        }
    }
}

/// # Safety
///
/// `context` must be from [`Resources::context`].
unsafe extern "C" fn completed(_cq: *mut c::ib_cq, context: *mut c_void) {
    // SAFETY: By the caller's promise.
    let calls = unsafe { &*context.cast::<Calls>() };
    calls.completions.fetch_add(1, SeqCst);
    calls.signal.notify();
}

/// # Safety
///
/// `event` must be valid, and `context` must be from [`Resources::context`].
pub(super) unsafe extern "C" fn happened(event: *mut c::ib_event, context: *mut c_void) {
    // SAFETY: By the caller's promise.
    let (event, calls) = unsafe { ((*event).event, &*context.cast::<Calls>()) };
    calls
        .events
        .fetch_or(1_u32.checked_shl(event).unwrap_or(0), SeqCst);
    calls.signal.notify();
}
