// SPDX-License-Identifier: GPL-2.0-only

//! A user of the verbs: one QP with all that it needs, on a device with virtual DMA.
//!
//! C header: [`include/rdma/ib_verbs.h`](srctree/include/rdma/ib_verbs.h)

use super::client::Port;
use super::sync::Signal;
use super::{bindings as c, convert};
use crate::wire::verbs::{Completion, Event, QpChanges, QpKind, QpState, QueueSize, SendRequest};
use crate::wire::Gid;
use core::cell::{Cell, RefCell};
use core::ops::Range;
use core::ptr::{self, null_mut};
use core::sync::atomic::{AtomicU32, Ordering::SeqCst};
use kernel::error::{from_err_ptr, to_result};
use kernel::ffi::c_void;
use kernel::prelude::*;

/// The bytes of an [`Endpoint`]'s memory. Work requests name ranges of them.
pub const MEMORY_LEN: usize = 32768;

/// What an [`Endpoint`] is made of.
#[derive(Clone, Copy)]
pub struct Shape {
    /// RC or UD.
    pub kind: QpKind,
    /// The size of each queue.
    pub queue: QueueSize,
    /// Entries of the one CQ.
    pub completions: u32,
    /// Whether receives go to an SRQ.
    pub shared: bool,
}

/// What the handlers have seen.
#[derive(Default)]
struct Calls {
    completions: AtomicU32,
    /// A bit for each [`Event`].
    events: AtomicU32,
    signal: Signal,
}

/// A PD, a CQ, a QP, perhaps an SRQ, and memory.
///
/// # Invariants
///
/// Each pointer is null or an object of ours on `port`'s device, and after `new` only `srq` can be
/// null. Their context is `calls`. Work requests name only `memory`, which has [`MEMORY_LEN`] bytes
/// and is never borrowed.
pub struct Endpoint {
    pd: *mut c::ib_pd,
    cq: *mut c::ib_cq,
    srq: *mut c::ib_srq,
    qp: *mut c::ib_qp,
    address_handles: RefCell<KVec<*mut c::ib_ah>>,
    attached: Cell<Option<(Gid, u16)>>,
    memory: *mut u8,
    _allocation: KVec<u8>,
    calls: KBox<Calls>,
    /// Added to the key of every SGE, to make it a wrong one.
    pub lkey_error: Cell<u32>,
    /// The port that it was made for.
    pub port: Port,
}

impl Endpoint {
    /// The QP starts in Reset.
    pub fn new(port: &Port, shape: Shape) -> Result<Self> {
        let mut allocation = KVec::from_elem(0, MEMORY_LEN, GFP_KERNEL)?;
        let mut this = Self {
            pd: null_mut(),
            cq: null_mut(),
            srq: null_mut(),
            qp: null_mut(),
            address_handles: RefCell::new(KVec::new()),
            attached: Cell::new(None),
            memory: allocation.as_mut_ptr(),
            _allocation: allocation,
            calls: KBox::new(Calls::default(), GFP_KERNEL)?,
            lkey_error: Cell::new(0),
            port: port.clone(),
        };
        let (device, context) = (
            port.as_raw().0,
            ptr::from_ref::<Calls>(&this.calls).cast_mut().cast(),
        );
        let QueueSize { requests, sges } = shape.queue;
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
                    max_wr: requests,
                    max_sge: sges,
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
            let mut init = c::ib_qp_init_attr {
                event_handler: Some(happened),
                qp_context: context,
                send_cq: this.cq,
                recv_cq: this.cq,
                srq: this.srq,
                cap: c::ib_qp_cap {
                    max_send_wr: requests,
                    max_recv_wr: requests,
                    max_send_sge: sges,
                    max_recv_sge: sges,
                    ..Default::default()
                },
                sq_sig_type: c::IB_SIGNAL_REQ_WR,
                qp_type: shape.kind as u32,
                ..Default::default()
            };
            this.qp = from_err_ptr(c::shim_create_qp(this.pd, &mut init))?;
        }
        Ok(this)
    }

    /// The QP's number.
    pub fn number(&self) -> u32 {
        // SAFETY: By the type's invariant.
        unsafe { (*self.qp).qp_num }
    }

    /// `ib_modify_qp`.
    pub fn modify(&self, changes: QpChanges) -> Result {
        // The core uses a kernel caller's port number as an index, unchecked.
        let ports = [changes.port, changes.address.map(|address| address.port)];
        if ports
            .iter()
            .flatten()
            .any(|&port| u32::from(port) != self.port.as_raw().1)
        {
            return Err(EINVAL);
        }
        let mut attr = c::ib_qp_attr::default();
        let mask = convert::write_changes(&changes, &mut attr);
        // SAFETY: By the type's invariant.
        to_result(unsafe { c::ib_modify_qp(self.qp, &mut attr, mask as c_int) })
    }

    /// The QP's state, from `ib_query_qp`.
    pub fn state(&self) -> Result<QpState> {
        let (mut attr, mut init) = (c::ib_qp_attr::default(), c::ib_qp_init_attr::default());
        // SAFETY: By the type's invariant.
        to_result(unsafe {
            c::ib_query_qp(self.qp, &mut attr, c::IB_QP_STATE as c_int, &mut init)
        })?;
        QpState::from_number(attr.qp_state).ok_or(ERANGE)
    }

    /// Arms the SRQ's limit event.
    pub fn set_srq_limit(&self, srq_limit: u32) -> Result {
        let srq = ptr::NonNull::new(self.srq).ok_or(EINVAL)?;
        // SAFETY: By the type's invariant.
        to_result(unsafe {
            c::ib_modify_srq(
                srq.as_ptr(),
                &mut c::ib_srq_attr {
                    srq_limit,
                    ..Default::default()
                },
                c::IB_SRQ_LIMIT,
            )
        })
    }

    /// Attaches the QP to a multicast group instead of the one before, or to none.
    pub fn attach(&self, group: Option<(Gid, u16)>) -> Result {
        if let Some((mgid, mlid)) = self.attached.take() {
            // SAFETY: By the type's invariant.
            to_result(unsafe {
                c::ib_detach_mcast(self.qp, &mut c::ib_gid { raw: mgid.0 }, mlid)
            })?;
        }
        if let Some((mgid, mlid)) = group {
            // SAFETY: By the type's invariant.
            to_result(unsafe {
                c::ib_attach_mcast(self.qp, &mut c::ib_gid { raw: mgid.0 }, mlid)
            })?;
        }
        self.attached.set(group);
        Ok(())
    }

    fn address_of(&self, bytes: &Range<usize>) -> Result<*mut u8> {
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

    fn sges(&self, pieces: &[Range<usize>]) -> Result<KVec<c::ib_sge>> {
        // SAFETY: By the type's invariant.
        let lkey = unsafe { (*self.pd).local_dma_lkey }.wrapping_add(self.lkey_error.get());
        let mut sges = KVec::new();
        for piece in pieces {
            sges.push(
                c::ib_sge {
                    addr: self.address_of(piece)? as usize as u64,
                    length: piece.len() as u32,
                    lkey,
                },
                GFP_KERNEL,
            )?;
        }
        Ok(sges)
    }

    /// Posts a receive, to the SRQ if there is one.
    pub fn receive(&self, id: u64, pieces: &[Range<usize>]) -> Result {
        let mut sges = self.sges(pieces)?;
        let mut request = c::ib_recv_wr {
            sg_list: sges.as_mut_ptr(),
            num_sge: sges.len() as c_int,
            ..Default::default()
        };
        request.__bindgen_anon_1.wr_id = id;
        // SAFETY: The request is copied, and its memory outlives the queue.
        to_result(unsafe {
            if self.srq.is_null() {
                c::shim_post_recv(self.qp, &request)
            } else {
                c::shim_post_srq_recv(self.srq, &request)
            }
        })
    }

    /// Posts a SEND.
    pub fn send(&self, request: SendRequest, pieces: &[Range<usize>]) -> Result {
        if u32::from(request.to.address.port) != self.port.as_raw().1 {
            return Err(EINVAL);
        }
        let mut sges = self.sges(pieces)?;
        let flags = if request.signalled {
            c::IB_SEND_SIGNALED
        } else {
            0
        } | if request.solicited {
            c::IB_SEND_SOLICITED
        } else {
            0
        };
        let mut wr = c::ib_send_wr {
            sg_list: sges.as_mut_ptr(),
            num_sge: sges.len() as c_int,
            opcode: request
                .immediate
                .map_or(c::IB_WR_SEND, |_| c::IB_WR_SEND_WITH_IMM),
            send_flags: flags,
            ..Default::default()
        };
        wr.__bindgen_anon_1.wr_id = request.id;
        wr.ex.imm_data = request.immediate.unwrap_or(0).to_be();
        let mut wr = c::ib_ud_wr {
            wr,
            remote_qpn: request.to.qpn,
            remote_qkey: request.to.qkey,
            ..Default::default()
        };
        let mut handles = self.address_handles.borrow_mut();
        handles.reserve(1, GFP_KERNEL)?;
        // SAFETY: The request is copied, and its memory and address handle outlive the queue.
        unsafe {
            if (*self.qp).qp_type == c::IB_QPT_UD {
                wr.ah = from_err_ptr(c::rdma_create_ah(
                    self.pd,
                    &mut convert::address(&request.to.address),
                    c::RDMA_CREATE_AH_SLEEPABLE,
                ))?;
                handles.push(wr.ah, GFP_KERNEL)?;
            }
            to_result(c::shim_post_send(self.qp, (&raw const wr).cast()))
        }
    }

    /// The CQ's oldest entry.
    pub fn poll(&self) -> Option<Completion> {
        let mut wc = c::ib_wc::default();
        // SAFETY: By the type's invariant.
        (unsafe { c::shim_poll_cq(self.cq, &mut wc) } == 1).then(|| convert::read_completion(&wc))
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

impl Drop for Endpoint {
    fn drop(&mut self) {
        let _ = self.attach(None);
        // SAFETY: By the type's invariant. Each object goes before those that it uses.
        unsafe {
            if !self.qp.is_null() {
                c::ib_destroy_qp_user(self.qp, null_mut());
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
/// `context` must be an [`Endpoint`]'s `calls`.
unsafe extern "C" fn completed(_cq: *mut c::ib_cq, context: *mut c_void) {
    // SAFETY: By the caller's promise.
    let calls = unsafe { &*context.cast::<Calls>() };
    calls.completions.fetch_add(1, SeqCst);
    calls.signal.notify();
}

/// # Safety
///
/// `event` must be valid, and `context` must be an [`Endpoint`]'s `calls`.
unsafe extern "C" fn happened(event: *mut c::ib_event, context: *mut c_void) {
    // SAFETY: By the caller's promise.
    let (event, calls) = unsafe { ((*event).event, &*context.cast::<Calls>()) };
    calls
        .events
        .fetch_or(1_u32.checked_shl(event).unwrap_or(0), SeqCst);
    calls.signal.notify();
}
