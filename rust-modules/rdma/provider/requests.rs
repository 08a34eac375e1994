// SPDX-License-Identifier: GPL-2.0-only

//! The core's calls on the data path. [`layout`](super::layout) defines *live*.
//!
//! A list of work requests is *well formed* if it is null, or if its first request is initialised,
//! has `num_sge` SGEs in `sg_list`, and leads by `next` to a well formed list. Each request must also
//! start the struct that its opcode calls for, which for a SEND on a datagram QP is a
//! `struct ib_ud_wr`, and any AH or MR in that is null or live. The ULP that posts a list, or uverbs
//! for a process, promises this, and leaves the list alone until the call returns.

use super::super::bindings::{self as c, ib_cq, ib_qp, ib_recv_wr, ib_send_wr};
use super::super::convert;
use super::layout::{data, parts};
use super::{Handle, Provider};
use crate::wire::verbs::{Completion, Destination, Extent, Operation, Remote, SendRequest, Sge};
use core::marker::PhantomData;
use core::mem::offset_of;
use kernel::ffi::c_int;
use kernel::prelude::*;

const _: () = assert!(
    size_of::<Sge>() == size_of::<c::ib_sge>()
        && align_of::<Sge>() <= align_of::<c::ib_sge>()
        && offset_of!(Sge, address) == offset_of!(c::ib_sge, addr)
        && offset_of!(Sge, len) == offset_of!(c::ib_sge, length)
        && offset_of!(Sge, lkey) == offset_of!(c::ib_sge, lkey)
);

/// # Safety
///
/// If `count` is from 1 to `T::MAX_SGE`, `list` must hold that many SGEs, unchanged for all of
/// `'a`.
unsafe fn sges<'a, T: Provider>(list: *const c::ib_sge, count: c_int) -> Result<&'a [Sge]> {
    match u32::try_from(count) {
        Ok(0) => Ok(&[]),
        Ok(count) if count <= T::MAX_SGE => {
            // SAFETY: The caller vouches for `count` SGEs, and the layouts are asserted to be
            // equal.
            Ok(unsafe { core::slice::from_raw_parts(list.cast(), count as usize) })
        }
        _ => Err(EINVAL),
    }
}

/// What a request does, if a provider can do that.
///
/// # Safety
///
/// `wr` must be the first request of a well formed list.
unsafe fn operation(wr: *const ib_send_wr) -> Option<Operation> {
    let rdma = wr.cast::<c::ib_rdma_wr>();
    let atomic = wr.cast::<c::ib_atomic_wr>();
    let registration = wr.cast::<c::ib_reg_wr>();
    // SAFETY: Each struct is read only for an opcode that calls for it, and any bits are valid in the union.
    unsafe {
        let place = || Remote {
            address: (*rdma).remote_addr,
            key: (*rdma).rkey,
        };
        let word = || Remote {
            address: (*atomic).remote_addr,
            key: (*atomic).rkey,
        };
        Some(match (*wr).opcode {
            c::IB_WR_SEND | c::IB_WR_SEND_WITH_IMM => Operation::Send,
            c::IB_WR_SEND_WITH_INV => Operation::SendAndInvalidate((*wr).ex.invalidate_rkey),
            c::IB_WR_RDMA_WRITE | c::IB_WR_RDMA_WRITE_WITH_IMM => Operation::Write(place()),
            c::IB_WR_RDMA_READ => Operation::Read(place()),
            c::IB_WR_ATOMIC_FETCH_AND_ADD => Operation::FetchAdd(word(), (*atomic).compare_add),
            c::IB_WR_ATOMIC_CMP_AND_SWP => {
                Operation::CompareSwap(word(), (*atomic).compare_add, (*atomic).swap)
            }
            c::IB_WR_LOCAL_INV => Operation::Invalidate((*wr).ex.invalidate_rkey),
            c::IB_WR_REG_MR => {
                let c::ib_reg_wr {
                    mr, key, access, ..
                } = *registration;
                // Only the low byte of a key is its owner's to choose.
                if mr.is_null() || (key ^ (*mr).lkey) >> 8 != 0 {
                    return None;
                }
                Operation::Register(
                    key,
                    Extent {
                        iova: (*mr).iova,
                        len: (*mr).length,
                        page_size: (*mr).page_size,
                        access,
                    },
                )
            }
            _ => return None,
        })
    }
}

/// The work requests of one call of `ib_post_send`.
///
/// # Invariants
///
/// `rest` is a well formed list for a QP of `T` with the type `qp_type`.
pub struct SendList<'a, T> {
    rest: &'a mut *const ib_send_wr,
    qp_type: c::ib_qp_type,
    provider: PhantomData<T>,
}

impl<T: Provider> SendList<'_, T> {
    /// Gives `post` each request in turn, until it refuses one.
    ///
    /// A request has no operation if its opcode is unknown, or if it has inline data.
    pub fn try_for_each(
        self,
        mut post: impl FnMut(SendRequest, Option<Operation>, &[Sge]) -> Result,
    ) -> Result {
        while !self.rest.is_null() {
            // SAFETY: The first request of a well formed list is initialised, and nobody changes
            // it.
            let wr = unsafe { &**self.rest };
            let is_inline = wr.send_flags & c::IB_SEND_INLINE != 0;
            // SAFETY: By the type's invariant the list is well formed.
            let operation = unsafe { operation(*self.rest) };
            // SAFETY: A request of a well formed list has `num_sge` SGEs. A ULP need not set them for a request
            // that moves no data.
            let sges = unsafe {
                match operation {
                    Some(Operation::Register(..) | Operation::Invalidate(_)) => &[],
                    _ => sges::<T>(wr.sg_list, wr.num_sge)?,
                }
            };
            let operation = operation.filter(|_| !is_inline || sges.iter().all(|sge| sge.len == 0));
            let is_datagram = !matches!(self.qp_type, c::IB_QPT_RC | c::IB_QPT_UC);
            let to = if is_datagram && operation == Some(Operation::Send) {
                // SAFETY: In a well formed list, a SEND on a datagram QP is a `struct ib_ud_wr`.
                unsafe { self.destination(self.rest.cast()) }
            } else {
                Destination::default()
            };
            let request = SendRequest {
                // SAFETY: The ULP has cleared the union, or set it to an id or to a pointer that is
                // only handed back, and any bits are a valid `u64`.
                id: unsafe { wr.__bindgen_anon_1.wr_id },
                signalled: wr.send_flags & c::IB_SEND_SIGNALED != 0,
                solicited: wr.send_flags & c::IB_SEND_SOLICITED != 0,
                immediate: matches!(
                    wr.opcode,
                    c::IB_WR_SEND_WITH_IMM | c::IB_WR_RDMA_WRITE_WITH_IMM
                )
                // SAFETY: With these opcodes, the ULP has set `imm_data`.
                .then(|| u32::from_be(unsafe { wr.ex.imm_data })),
                to,
            };
            post(request, operation, sges)?;
            // INVARIANT: The rest of a well formed list is well formed.
            *self.rest = wr.next;
        }
        Ok(())
    }

    /// # Safety
    ///
    /// `wr` must be a datagram's request, whose AH is null or a live object of `T`.
    unsafe fn destination(&self, wr: *const c::ib_ud_wr) -> Destination {
        // SAFETY: A datagram's request has its AH, QP number and Q_Key set, and on QP1 its P_Key
        // index too. The AH is followed only if it is not null, and so is live.
        unsafe {
            if (*wr).ah.is_null() {
                return Destination::default();
            }
            Destination {
                address: data::<T, _>((*wr).ah).0,
                qpn: (*wr).remote_qpn,
                qkey: (*wr).remote_qkey,
                pkey_index: match self.qp_type {
                    c::IB_QPT_GSI => (*wr).pkey_index,
                    _ => 0,
                },
            }
        }
    }
}

/// The work requests of one call of `ib_post_recv` or `ib_post_srq_recv`.
///
/// # Invariants
///
/// `rest` is a well formed list.
pub struct ReceiveList<'a, T> {
    rest: &'a mut *const ib_recv_wr,
    provider: PhantomData<T>,
}

impl<T: Provider> ReceiveList<'_, T> {
    /// Gives `post` the id and the SGEs of each request in turn, until it refuses one.
    pub fn try_for_each(self, mut post: impl FnMut(u64, &[Sge]) -> Result) -> Result {
        while !self.rest.is_null() {
            // SAFETY: The first request of a well formed list is initialised, and nobody changes
            // it.
            let wr = unsafe { &**self.rest };
            // SAFETY: The ULP has cleared the union, or set it to an id or to a pointer that is
            // only handed back, and any bits are a valid `u64`.
            let id = unsafe { wr.__bindgen_anon_1.wr_id };
            // SAFETY: A request of a well formed list has `num_sge` SGEs.
            post(id, unsafe { sges::<T>(wr.sg_list, wr.num_sge) }?)?;
            // INVARIANT: The rest of a well formed list is well formed.
            *self.rest = wr.next;
        }
        Ok(())
    }
}

/// Returns 0, or points `bad` at the request that was `refused` and returns the errno.
///
/// # Safety
///
/// `bad` must be valid for writes.
unsafe fn report<W>(result: Result, refused: *const W, bad: *mut *const W) -> c_int {
    // SAFETY: The caller says that `bad` is valid for writes.
    super::errno(result.inspect_err(|_| unsafe { bad.write(refused) }))
}

/// # Safety
///
/// `qp` must be a live object of `T`, `rest` a well formed list for it, and `bad` valid for writes.
pub(super) unsafe extern "C" fn post_send<T: Provider>(
    qp: *mut ib_qp,
    mut rest: *const ib_send_wr,
    bad: *mut *const ib_send_wr,
) -> c_int {
    // SAFETY: The caller of `ib_post_send` keeps its QP live.
    let (provider, own) = unsafe { parts::<T, _>(qp) };
    // SAFETY: The QP is live, and its type never changes.
    let qp_type = unsafe { (*qp).qp_type };
    // INVARIANT: The caller of `ib_post_send` passes a well formed list.
    let list = SendList {
        rest: &mut rest,
        qp_type,
        provider: PhantomData,
    };
    let result = provider.post_send(own, list);
    // SAFETY: `ib_post_send` passes a local of its own if its caller gives no place.
    unsafe { report(result, rest, bad) }
}

/// # Safety
///
/// `qp` must be a live object of `T`, `rest` a well formed list, and `bad` valid for writes.
pub(super) unsafe extern "C" fn post_recv<T: Provider>(
    qp: *mut ib_qp,
    mut rest: *const ib_recv_wr,
    bad: *mut *const ib_recv_wr,
) -> c_int {
    // SAFETY: The caller of `ib_post_recv` keeps its QP live.
    let (provider, qp) = unsafe { parts::<T, _>(qp) };
    // INVARIANT: The same caller passes a well formed list.
    let list = ReceiveList {
        rest: &mut rest,
        provider: PhantomData,
    };
    let result = provider.post_recv(qp, list);
    // SAFETY: `ib_post_recv` passes a local of its own if its caller gives no place.
    unsafe { report(result, rest, bad) }
}

/// # Safety
///
/// `srq` must be a live object of `T`, `rest` a well formed list, and `bad` valid for writes.
pub(super) unsafe extern "C" fn post_srq_recv<T: Provider>(
    srq: *mut c::ib_srq,
    mut rest: *const ib_recv_wr,
    bad: *mut *const ib_recv_wr,
) -> c_int {
    // SAFETY: The caller of `ib_post_srq_recv` keeps its SRQ live.
    let (provider, srq) = unsafe { parts::<T, _>(srq) };
    // INVARIANT: The same caller passes a well formed list.
    let list = ReceiveList {
        rest: &mut rest,
        provider: PhantomData,
    };
    let result = provider.post_srq_recv(srq, list);
    // SAFETY: `ib_post_srq_recv` passes a local of its own if its caller gives no place.
    unsafe { report(result, rest, bad) }
}

/// The room for work completions in one call of `ib_poll_cq`.
///
/// # Invariants
///
/// `entries` is valid for writes of `room` completions, and `filled` is not negative.
pub struct CompletionSlots<'a> {
    entries: *mut c::ib_wc,
    room: c_int,
    filled: &'a mut c_int,
}

impl CompletionSlots<'_> {
    /// Takes completions from `next`, each with the handle of its QP, until it has none or the room
    /// is used up.
    pub fn fill(self, mut next: impl FnMut() -> Option<(Handle, Completion)>) {
        while *self.filled < self.room {
            let Some((qp, completion)) = next() else {
                return;
            };
            let wc = convert::work_completion(&completion, qp as *mut ib_qp);
            // SAFETY: `filled` is from 0 to below `room`, for which `entries` is valid.
            unsafe { self.entries.add(*self.filled as usize).write(wc) };
            *self.filled += 1;
        }
    }
}

/// # Safety
///
/// `cq` must be a live object of `T`, and `entries` valid for writes of `room` completions.
pub(super) unsafe extern "C" fn poll_cq<T: Provider>(
    cq: *mut ib_cq,
    room: c_int,
    entries: *mut c::ib_wc,
) -> c_int {
    // SAFETY: The caller of `ib_poll_cq` keeps its CQ live.
    let (provider, cq) = unsafe { parts::<T, _>(cq) };
    let mut filled = 0;
    // INVARIANT: The same caller passes an array of `room` completions.
    let slots = CompletionSlots {
        entries,
        room,
        filled: &mut filled,
    };
    provider.poll_cq(cq, slots);
    filled
}

/// # Safety
///
/// `cq` must be a live object of `T`.
pub(super) unsafe extern "C" fn req_notify_cq<T: Provider>(
    cq: *mut ib_cq,
    flags: c::ib_cq_notify_flags,
) -> c_int {
    // SAFETY: The caller of `ib_req_notify_cq` keeps its CQ live.
    let (provider, cq) = unsafe { parts::<T, _>(cq) };
    let missed = provider.req_notify_cq(cq, flags & c::IB_CQ_SOLICITED_MASK == c::IB_CQ_SOLICITED);
    (missed && flags & c::IB_CQ_REPORT_MISSED_EVENTS != 0).into()
}
