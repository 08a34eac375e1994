// SPDX-License-Identifier: GPL-2.0-only

//! The operations of the data path. Any context may call them.

use super::{context, errno, ours};
use crate::fabric::subnet::MAX_SGE;
use crate::fabric::verbs::Arm;
use crate::rdma::bindings::{self as c, ib_cq, ib_qp, ib_recv_wr, ib_send_wr};
use crate::rdma::convert;
use crate::wire::verbs::{Destination, SendRequest, Sge};
use kernel::ffi::c_int;
use kernel::prelude::*;

const _: () = assert!(
    size_of::<Sge>() == size_of::<c::ib_sge>() && align_of::<Sge>() <= align_of::<c::ib_sge>()
);

/// # Safety
///
/// `list` must hold `count` SGEs for as long as the result is used.
unsafe fn sges<'a>(list: *const c::ib_sge, count: c_int) -> Result<&'a [Sge]> {
    match count as u32 {
        0 => Ok(&[]),
        count @ 1..=MAX_SGE => {
            // SAFETY: By the caller's promise. `Sge` has the layout of `struct ib_sge`.
            Ok(unsafe { core::slice::from_raw_parts(list.cast(), count as usize) })
        }
        _ => Err(EINVAL),
    }
}

/// Posts a chain up to the first request that is refused, and points `bad` at that.
///
/// # Safety
///
/// `bad` must be valid.
unsafe fn post_chain<W>(
    mut request: *const W,
    bad: *mut *const W,
    mut post: impl FnMut(*const W) -> Result<*mut W>,
) -> c_int {
    errno(|| {
        while !request.is_null() {
            // SAFETY: By the caller's promise.
            request = post(request).inspect_err(|_| unsafe { bad.write(request) })?;
        }
        Ok(())
    })
}

/// # Safety
///
/// Only for the core to call.
pub(super) unsafe extern "C" fn post_send(
    qp: *mut ib_qp,
    first: *const ib_send_wr,
    bad: *mut *const ib_send_wr,
) -> c_int {
    // SAFETY: By the core's contract.
    unsafe {
        context((*qp).device).0.with(|fabric| {
            post_chain(first, bad, |wr| {
                let (opcode, flags) = ((*wr).opcode, (*wr).send_flags);
                let datagram = wr.cast::<c::ib_ud_wr>();
                // Only a datagram's SEND is sure to be a `struct ib_ud_wr`.
                let is_send = matches!(opcode, c::IB_WR_SEND | c::IB_WR_SEND_WITH_IMM)
                    && flags & c::IB_SEND_INLINE == 0;
                let to = (is_send && (*qp).qp_type != c::IB_QPT_RC && !(*datagram).ah.is_null())
                    .then(|| Destination {
                        address: (*ours((*datagram).ah)).0,
                        qpn: (*datagram).remote_qpn,
                        qkey: (*datagram).remote_qkey,
                        pkey_index: if (*qp).qp_type == c::IB_QPT_GSI {
                            (*datagram).pkey_index
                        } else {
                            0
                        },
                    });
                let request = SendRequest {
                    id: (*wr).__bindgen_anon_1.wr_id,
                    signalled: flags & c::IB_SEND_SIGNALED != 0,
                    solicited: flags & c::IB_SEND_SOLICITED != 0,
                    immediate: (opcode == c::IB_WR_SEND_WITH_IMM)
                        .then(|| u32::from_be((*wr).ex.imm_data)),
                    to: to.unwrap_or_default(),
                };
                fabric.post_send(
                    *ours(qp),
                    request,
                    is_send,
                    sges((*wr).sg_list, (*wr).num_sge)?,
                )?;
                Ok((*wr).next)
            })
        })
    }
}

/// # Safety
///
/// Only for the core to call.
pub(super) unsafe extern "C" fn post_recv(
    qp: *mut ib_qp,
    first: *const ib_recv_wr,
    bad: *mut *const ib_recv_wr,
) -> c_int {
    // SAFETY: By the core's contract.
    unsafe {
        context((*qp).device).0.with(|fabric| {
            post_chain(first, bad, |wr| {
                fabric.post_receive(
                    *ours(qp),
                    (*wr).__bindgen_anon_1.wr_id,
                    sges((*wr).sg_list, (*wr).num_sge)?,
                )?;
                Ok((*wr).next)
            })
        })
    }
}

/// # Safety
///
/// Only for the core to call.
pub(super) unsafe extern "C" fn post_srq_recv(
    srq: *mut c::ib_srq,
    first: *const ib_recv_wr,
    bad: *mut *const ib_recv_wr,
) -> c_int {
    // SAFETY: By the core's contract.
    unsafe {
        context((*srq).device).0.with(|fabric| {
            post_chain(first, bad, |wr| {
                fabric.post_srq_receive(
                    *ours(srq),
                    (*wr).__bindgen_anon_1.wr_id,
                    sges((*wr).sg_list, (*wr).num_sge)?,
                )?;
                Ok((*wr).next)
            })
        })
    }
}

/// # Safety
///
/// Only for the core to call.
pub(super) unsafe extern "C" fn poll_cq(
    cq: *mut ib_cq,
    room: c_int,
    entries: *mut c::ib_wc,
) -> c_int {
    // SAFETY: By the core's contract.
    unsafe {
        context((*cq).device).0.with(|fabric| {
            let polled = (0..room).map_while(|index| {
                let (qp, completion) = fabric.poll_cq(*ours(cq))?;
                entries
                    .offset(index as isize)
                    .write(convert::work_completion(&completion, qp as *mut ib_qp));
                Some(1)
            });
            polled.sum()
        })
    }
}

/// # Safety
///
/// Only for the core to call.
pub(super) unsafe extern "C" fn req_notify_cq(
    cq: *mut ib_cq,
    flags: c::ib_cq_notify_flags,
) -> c_int {
    // SAFETY: By the core's contract.
    unsafe {
        let arm = if flags & c::IB_CQ_SOLICITED_MASK == c::IB_CQ_SOLICITED {
            Arm::Solicited
        } else {
            Arm::Next
        };
        let missed = context((*cq).device)
            .0
            .with(|fabric| fabric.arm_cq(*ours(cq), arm));
        (missed && flags & c::IB_CQ_REPORT_MISSED_EVENTS != 0).into()
    }
}
