// SPDX-License-Identifier: GPL-2.0-only

//! The core's pools of MRs and of CQs, and a QP on such a CQ.
//!
//! C header: [`include/rdma/mr_pool.h`](srctree/include/rdma/mr_pool.h)

use super::super::bindings as c;
use super::Endpoint;
use core::ptr::{self, null_mut};
use core::sync::atomic::{AtomicU32, Ordering::SeqCst};
use kernel::error::{from_err_ptr, to_result};
use kernel::ffi::c_int;
use kernel::prelude::*;

/// MRs that a QP keeps ready.
///
/// # Invariants
///
/// `list` is from a `KBox`, and is the head of a pool of `endpoint`'s QP.
pub struct MrPool<'a> {
    endpoint: &'a Endpoint,
    list: *mut c::list_head,
}

/// An MR that is taken from its pool until it is dropped.
pub struct PooledMr<'a>(&'a MrPool<'a>, *mut c::ib_mr);

impl<'a> MrPool<'a> {
    /// Makes `count` MRs of so many `pages`.
    pub fn new(endpoint: &'a Endpoint, count: u8, pages: u32) -> Result<Self> {
        let list = KBox::into_raw(KBox::new(c::list_head::default(), GFP_KERNEL)?);
        // SAFETY: The head has just been allocated, and an empty list points to itself.
        unsafe {
            list.write(c::list_head {
                next: list,
                prev: list,
            })
        };
        let this = Self { endpoint, list };
        // SAFETY: The endpoint's QP is live. After a failure the list is empty again.
        to_result(unsafe {
            c::ib_mr_pool_init(
                endpoint.qp,
                list,
                count.into(),
                c::IB_MR_TYPE_MEM_REG,
                pages,
                0,
            )
        })?;
        Ok(this)
    }

    /// An MR, unless all are taken.
    pub fn take(&self) -> Option<PooledMr<'_>> {
        // SAFETY: By the type's invariant the list is a pool of this QP.
        let mr = unsafe { c::ib_mr_pool_get(self.endpoint.qp, self.list) };
        (!mr.is_null()).then(|| PooledMr(self, mr))
    }
}

impl Drop for MrPool<'_> {
    fn drop(&mut self) {
        // SAFETY: Each MR that was taken has borrowed the pool, and so is back. The head is from a `KBox`.
        unsafe {
            c::ib_mr_pool_destroy(self.endpoint.qp, self.list);
            drop(KBox::from_raw(self.list));
        }
    }
}

impl PooledMr<'_> {
    /// Its rkey.
    pub fn key(&self) -> u32 {
        // SAFETY: The pool keeps its MRs live.
        unsafe { (*self.1).rkey }
    }
}

impl Drop for PooledMr<'_> {
    fn drop(&mut self) {
        // SAFETY: The MR was taken from this pool, and goes back once.
        unsafe { c::ib_mr_pool_put(self.0.endpoint.qp, self.0.list, self.1) }
    }
}

/// Some entries of a CQ that the core shares among a device's clients, and polls in a workqueue.
///
/// # Invariants
///
/// `cq` is from `ib_cq_pool_get`, for `entries` on the device of `endpoint`.
pub struct SharedCq<'a> {
    endpoint: &'a Endpoint,
    cq: *mut c::ib_cq,
    entries: u32,
}

impl<'a> SharedCq<'a> {
    /// Claims `entries` on the first completion vector.
    pub fn new(endpoint: &'a Endpoint, entries: u32) -> Result<Self> {
        // SAFETY: The endpoint's port keeps the device registered.
        let cq = from_err_ptr(unsafe {
            c::ib_cq_pool_get(endpoint.port.as_raw().0, entries, 0, c::IB_POLL_WORKQUEUE)
        })?;
        Ok(Self {
            endpoint,
            cq,
            entries,
        })
    }

    /// Whether both claims are on one CQ.
    pub fn shares_with(&self, other: &Self) -> bool {
        self.cq == other.cq
    }

    /// The entries of the whole CQ.
    pub fn capacity(&self) -> u32 {
        // SAFETY: The pool keeps its CQs until the device goes, and never changes their size.
        unsafe { (*self.cq).cqe as u32 }
    }
}

impl Drop for SharedCq<'_> {
    fn drop(&mut self) {
        // SAFETY: By the type's invariant this returns exactly what was claimed.
        unsafe { c::ib_cq_pool_put(self.cq, self.entries) }
    }
}

#[repr(C)]
struct Counter {
    cqe: c::ib_cqe,
    flushes: AtomicU32,
}

/// An RC QP in Init, which counts the receives that are flushed.
///
/// # Invariants
///
/// `qp` is live, and each of its requests has `counter` as its `wr_cqe`.
pub struct CountingQp<'a> {
    qp: *mut c::ib_qp,
    counter: KBox<Counter>,
    _cq: &'a SharedCq<'a>,
}

/// # Safety
///
/// `wc` must be the completion of a request of a [`CountingQp`].
unsafe extern "C" fn count(_cq: *mut c::ib_cq, wc: *mut c::ib_wc) {
    // SAFETY: The `wr_cqe` is the start of a counter, which is freed only after its QP is drained.
    unsafe {
        let counter = &*(*wc).__bindgen_anon_1.wr_cqe.cast::<Counter>();
        counter
            .flushes
            .fetch_add(((*wc).status == c::IB_WC_WR_FLUSH_ERR).into(), SeqCst);
    }
}

impl<'a> CountingQp<'a> {
    /// Makes one, and posts so many `receives`. Draining takes two more entries of the CQ.
    pub fn new(cq: &'a SharedCq<'a>, receives: u32) -> Result<Self> {
        if receives.saturating_add(2) > cq.entries {
            return Err(EINVAL);
        }
        let counter = KBox::new(
            Counter {
                cqe: c::ib_cqe { done: Some(count) },
                flushes: AtomicU32::new(0),
            },
            GFP_KERNEL,
        )?;
        let mut init = c::ib_qp_init_attr {
            send_cq: cq.cq,
            recv_cq: cq.cq,
            cap: c::ib_qp_cap {
                max_send_wr: 1,
                max_recv_wr: receives + 1,
                max_send_sge: 1,
                max_recv_sge: 1,
                ..Default::default()
            },
            qp_type: c::IB_QPT_RC,
            ..Default::default()
        };
        // SAFETY: The PD and the CQ are live, and outlive this value.
        let qp = from_err_ptr(unsafe { c::shim_create_qp(cq.endpoint.pd, &mut init) })?;
        let this = Self {
            qp,
            counter,
            _cq: cq,
        };
        let mut attr = c::ib_qp_attr {
            qp_state: c::IB_QPS_INIT,
            port_num: cq.endpoint.port.as_raw().1,
            ..Default::default()
        };
        let mask = c::IB_QP_STATE | c::IB_QP_PORT | c::IB_QP_PKEY_INDEX | c::IB_QP_ACCESS_FLAGS;
        // SAFETY: The QP is live, and `attr` has all that the mask names.
        to_result(unsafe { c::ib_modify_qp(qp, &mut attr, mask as c_int) })?;
        let mut request = c::ib_recv_wr::default();
        request.__bindgen_anon_1.wr_cqe = ptr::from_ref::<Counter>(&this.counter).cast_mut().cast();
        // SAFETY: The QP is live, and the driver copies the request, which names no memory.
        (0..receives).try_for_each(|_| to_result(unsafe { c::shim_post_recv(qp, &request) }))?;
        Ok(this)
    }

    /// Calls `ib_drain_qp`, and returns how many receives have been flushed by then.
    pub fn drain(&self) -> u32 {
        // SAFETY: The QP is live, the core polls its CQ, and both queues have room for one more request.
        unsafe { c::ib_drain_qp(self.qp) };
        self.counter.flushes.load(SeqCst)
    }
}

impl Drop for CountingQp<'_> {
    fn drop(&mut self) {
        self.drain();
        // SAFETY: The QP is live, and no completion of it is left.
        unsafe { c::ib_destroy_qp_user(self.qp, null_mut()) };
    }
}
