// SPDX-License-Identifier: GPL-2.0-only

//! The core's calls that make, change and destroy objects. [`layout`](super::layout) defines *new*
//! and *live*.

use super::super::bindings::{self as c, ib_ah, ib_cq, ib_pd, ib_qp, ib_srq, ib_udata};
use super::super::convert;
use super::layout::{create, data, parts};
use super::{errno, unsupported, Handle, Provider, QpInitAttributes};
use crate::wire::verbs::{QpKind, QpState, QueueSize};
use crate::wire::Gid;
use kernel::ffi::c_int;
use kernel::prelude::*;

/// # Safety
///
/// `pd` must be a new object of `T`.
pub(super) unsafe extern "C" fn alloc_pd<T: Provider>(
    pd: *mut ib_pd,
    udata: *mut ib_udata,
) -> c_int {
    // SAFETY: `__ib_alloc_pd` and `ib_uverbs_alloc_pd` pass a new PD. Only the latter has `udata`.
    unsafe { create(pd, |provider: &T| provider.alloc_pd(!udata.is_null())) }
}

/// # Safety
///
/// `pd` must be a live object of `T`.
pub(super) unsafe extern "C" fn dealloc_pd<T: Provider>(pd: *mut ib_pd, _: *mut ib_udata) -> c_int {
    // SAFETY: `ib_dealloc_pd_user` frees the PD only after we return.
    let (provider, pd) = unsafe { parts::<T, _>(pd) };
    provider.dealloc_pd(pd);
    0
}

/// # Safety
///
/// `ah` must be a new object of `T` on a live PD, and `init` initialised, with an address.
pub(super) unsafe extern "C" fn create_ah<T: Provider>(
    ah: *mut ib_ah,
    init: *mut c::rdma_ah_init_attr,
    _udata: *mut ib_udata,
) -> c_int {
    // SAFETY: `_rdma_create_ah` fills this struct on its own stack.
    let init = unsafe { &*init };
    // SAFETY: The ULP has filled the address, and its GRH if the flags name one.
    let address = unsafe { convert::read_address(init.ah_attr) };
    // SAFETY: `_rdma_create_ah` has set `pd` to the ULP's live PD, and took the device from that.
    let pd = unsafe { data::<T, _>((*ah).pd) };
    let sleepable = init.flags & c::RDMA_CREATE_AH_SLEEPABLE != 0;
    let make = |provider: &T| Ok((address, provider.create_ah(pd, &address, sleepable)?));
    // SAFETY: `_rdma_create_ah` passes a new AH.
    unsafe { create(ah, make) }
}

/// # Safety
///
/// `ah` must be a live object of `T`, and `attr` valid for writes.
pub(super) unsafe extern "C" fn query_ah<T: Provider>(
    ah: *mut ib_ah,
    attr: *mut c::rdma_ah_attr,
) -> c_int {
    // SAFETY: The caller of `rdma_query_ah` keeps its AH live.
    let (address, _) = unsafe { data::<T, _>(ah) };
    // SAFETY: The same caller passes the place for its answer.
    unsafe { attr.write(convert::address(&address)) };
    0
}

/// # Safety
///
/// `ah` must be a live object of `T`.
pub(super) unsafe extern "C" fn destroy_ah<T: Provider>(ah: *mut ib_ah, _flags: u32) -> c_int {
    // SAFETY: `rdma_destroy_ah_user` frees the AH only after we return.
    let (provider, (_, ah)) = unsafe { parts::<T, _>(ah) };
    provider.destroy_ah(ah);
    0
}

/// # Safety
///
/// `cq` must be a new object of `T`, and `attr` initialised.
pub(super) unsafe extern "C" fn create_cq<T: Provider>(
    cq: *mut ib_cq,
    attr: *const c::ib_cq_init_attr,
    bundle: *mut c::uverbs_attr_bundle,
) -> c_int {
    // SAFETY: `__ib_alloc_cq`, or the caller of `ib_create_cq`, has filled the attributes.
    let (entries, flags) = unsafe { ((*attr).cqe, (*attr).flags) };
    if flags != 0 {
        return unsupported().to_errno();
    }
    let make = |provider: &T| {
        let made = provider.create_cq(cq as Handle, entries, !bundle.is_null())?;
        // SAFETY: Nobody else sees a new CQ, and the core leaves its size to the driver.
        unsafe { (*cq).cqe = entries as c_int };
        Ok(made)
    };
    // SAFETY: `__ib_alloc_cq` and `__ib_create_cq` pass a new CQ.
    unsafe { create(cq, make) }
}

/// # Safety
///
/// `cq` must be a live object of `T`.
pub(super) unsafe extern "C" fn destroy_cq<T: Provider>(cq: *mut ib_cq, _: *mut ib_udata) -> c_int {
    // SAFETY: `ib_free_cq` and `ib_destroy_cq_user` free the CQ only after we return.
    let (provider, cq) = unsafe { parts::<T, _>(cq) };
    provider.destroy_cq(cq);
    0
}

/// # Safety
///
/// `srq` must be a new object of `T`, and the type and the sizes in `init` initialised.
pub(super) unsafe extern "C" fn create_srq<T: Provider>(
    srq: *mut ib_srq,
    init: *mut c::ib_srq_init_attr,
    _udata: *mut ib_udata,
) -> c_int {
    // SAFETY: The caller of `ib_create_srq` has filled these members, which every SRQ needs.
    let (kind, requests, sges) =
        unsafe { ((*init).srq_type, (*init).attr.max_wr, (*init).attr.max_sge) };
    if kind != c::IB_SRQT_BASIC {
        return unsupported().to_errno();
    }
    // SAFETY: `ib_create_srq_user` has set `pd` to its caller's live PD.
    let pd = unsafe { data::<T, _>((*srq).pd) };
    let make = |provider: &T| provider.create_srq(srq as Handle, pd, QueueSize { requests, sges });
    // SAFETY: `ib_create_srq_user` passes a new SRQ.
    unsafe { create(srq, make) }
}

/// # Safety
///
/// `srq` must be a live object of `T`, and `attr` initialised as far as `mask` says.
pub(super) unsafe extern "C" fn modify_srq<T: Provider>(
    srq: *mut ib_srq,
    attr: *mut c::ib_srq_attr,
    mask: c::ib_srq_attr_mask,
    _udata: *mut ib_udata,
) -> c_int {
    if mask != c::IB_SRQ_LIMIT {
        return EINVAL.to_errno();
    }
    // SAFETY: The caller of `ib_modify_srq` keeps its SRQ live.
    let (provider, srq) = unsafe { parts::<T, _>(srq) };
    // SAFETY: With this mask, the same caller has filled `srq_limit`.
    errno(provider.modify_srq(srq, unsafe { (*attr).srq_limit }))
}

/// # Safety
///
/// `srq` must be a live object of `T`, and `attr` valid for writes.
pub(super) unsafe extern "C" fn query_srq<T: Provider>(
    srq: *mut ib_srq,
    attr: *mut c::ib_srq_attr,
) -> c_int {
    // SAFETY: The caller of `ib_query_srq` keeps its SRQ live.
    let (provider, srq) = unsafe { parts::<T, _>(srq) };
    errno(provider.query_srq(srq).map(|(size, srq_limit)| {
        let answer = c::ib_srq_attr {
            max_wr: size.requests,
            max_sge: size.sges,
            srq_limit,
        };
        // SAFETY: The caller of `ib_query_srq` passes the place for its answer.
        unsafe { attr.write(answer) }
    }))
}

/// # Safety
///
/// `srq` must be a live object of `T`.
pub(super) unsafe extern "C" fn destroy_srq<T: Provider>(
    srq: *mut ib_srq,
    _udata: *mut ib_udata,
) -> c_int {
    // SAFETY: `ib_destroy_srq_user` frees the SRQ only after we return.
    let (provider, srq) = unsafe { parts::<T, _>(srq) };
    provider.destroy_srq(srq);
    0
}

/// # Safety
///
/// Each of the CQs and the SRQ in `init` must be null or a live object of `T`.
unsafe fn read_qp_init<T: Provider>(init: &c::ib_qp_init_attr) -> Result<QpInitAttributes<T>> {
    let kind = QpKind::from_number(init.qp_type)
        .filter(|_| init.create_flags == 0)
        .ok_or_else(unsupported)?;
    if init.send_cq.is_null() || init.recv_cq.is_null() || init.cap.max_inline_data != 0 {
        return Err(EINVAL);
    }
    // SAFETY: Only pointers that are not null are followed, and the caller says that those are
    // live.
    let (send_cq, receive_cq, srq) = unsafe {
        (
            data::<T, _>(init.send_cq),
            data::<T, _>(init.recv_cq),
            (!init.srq.is_null()).then(|| data::<T, _>(init.srq)),
        )
    };
    Ok(QpInitAttributes {
        kind,
        port: init.port_num,
        send_cq,
        receive_cq,
        srq,
        send: QueueSize {
            requests: init.cap.max_send_wr,
            sges: init.cap.max_send_sge,
        },
        receive: QueueSize {
            requests: init.cap.max_recv_wr,
            sges: init.cap.max_recv_sge,
        },
        signal_all: init.sq_sig_type == c::IB_SIGNAL_ALL_WR,
    })
}

/// # Safety
///
/// `qp` must be a new object of `T`. `init` must be initialised, and name only live objects of `T`.
pub(super) unsafe extern "C" fn create_qp<T: Provider>(
    qp: *mut ib_qp,
    init: *mut c::ib_qp_init_attr,
    udata: *mut ib_udata,
) -> c_int {
    if !udata.is_null() {
        // SAFETY: uverbs passes attributes on its stack, and returns their sizes to the process.
        // Programs ask for inline data as a wish, and look at what they have got.
        unsafe { (*init).cap.max_inline_data = 0 };
    }
    let make = |provider: &T| {
        // SAFETY: The caller of `ib_create_qp` has filled the attributes, with live queues of its
        // PD's device, and leaves them alone until the call returns.
        let init = unsafe { read_qp_init(&*init) }?;
        // SAFETY: The core has set `pd` to its caller's live PD, as it does for each `QpKind`.
        let pd = unsafe { data::<T, _>((*qp).pd) };
        let (made, number) = provider.create_qp(qp as Handle, pd, init)?;
        // SAFETY: Nobody else sees a new QP, and the core leaves its number to the driver.
        unsafe { (*qp).qp_num = number };
        Ok(made)
    };
    // SAFETY: The core's `create_qp` passes a new QP.
    unsafe { create(qp, make) }
}

/// The changes of state that one call of `ib_modify_qp` may make, given the attributes that it
/// sets.
///
/// # Invariants
///
/// `qp_type` is a [`QpKind`].
pub struct Transitions {
    qp_type: c::ib_qp_type,
    mask: u32,
    /// The state that the caller says the QP is in.
    claimed: Option<c::ib_qp_state>,
}

impl Transitions {
    /// Whether the specification allows the step from `from` to `to`.
    pub fn allows(&self, from: QpState, to: QpState) -> bool {
        // SAFETY: The function indexes its table with the states and the type. Each `QpState` and
        // each `QpKind` is a value of the enum that sizes the table.
        let legal =
            unsafe { c::ib_modify_qp_is_ok(from as u32, to as u32, self.qp_type, self.mask) };
        legal && self.claimed.is_none_or(|claimed| claimed == from as u32)
    }
}

/// # Safety
///
/// `qp` must be a live object of `T`, and `attr` initialised as far as `mask` says.
pub(super) unsafe extern "C" fn modify_qp<T: Provider>(
    qp: *mut ib_qp,
    attr: *mut c::ib_qp_attr,
    mask: c_int,
    _udata: *mut ib_udata,
) -> c_int {
    let mask = mask as u32;
    // SAFETY: The caller of `ib_modify_qp` keeps its QP live.
    let (provider, own) = unsafe { parts::<T, _>(qp) };
    // SAFETY: The QP is live, and its type never changes.
    let qp_type = unsafe { (*qp).qp_type };
    // SAFETY: The same caller has filled each member that the mask names.
    let changes = unsafe { convert::read_changes(attr, mask) };
    // SAFETY: With this bit of the mask, the caller has filled `cur_qp_state`.
    let claimed = (mask & c::IB_QP_CUR_STATE != 0).then(|| unsafe { (*attr).cur_qp_state });
    // INVARIANT: `read_qp_init` refuses a QP of any other type.
    let transitions = Transitions {
        qp_type,
        mask,
        claimed,
    };
    errno(changes.and_then(|changes| provider.modify_qp(own, &changes, transitions)))
}

/// # Safety
///
/// `qp` must be a live object of `T`, and `attr` and `init` valid for writes.
pub(super) unsafe extern "C" fn query_qp<T: Provider>(
    qp: *mut ib_qp,
    attr: *mut c::ib_qp_attr,
    _mask: c_int,
    init: *mut c::ib_qp_init_attr,
) -> c_int {
    // SAFETY: The caller of `ib_query_qp` keeps its QP live.
    let (provider, own) = unsafe { parts::<T, _>(qp) };
    errno(provider.query_qp(own).map(|(made_with, attributes)| {
        let mut made_with = made_with.to_c();
        // SAFETY: The QP is still live, and the core set its queues for good when it made it.
        unsafe {
            made_with.send_cq = (*qp).send_cq;
            made_with.recv_cq = (*qp).recv_cq;
            made_with.srq = (*qp).srq;
        }
        let mut now = c::ib_qp_attr {
            cap: made_with.cap,
            ..Default::default()
        };
        convert::write_changes(&attributes, &mut now);
        now.cur_qp_state = now.qp_state;
        // SAFETY: The caller of `ib_query_qp` passes the places for both answers.
        unsafe {
            attr.write(now);
            init.write(made_with);
        }
    }))
}

/// # Safety
///
/// `qp` must be a live object of `T`.
pub(super) unsafe extern "C" fn destroy_qp<T: Provider>(qp: *mut ib_qp, _: *mut ib_udata) -> c_int {
    // SAFETY: `ib_destroy_qp_user` frees the QP only after we return.
    let (provider, qp) = unsafe { parts::<T, _>(qp) };
    provider.destroy_qp(qp);
    0
}

/// # Safety
///
/// `qp` must be a live object of `T`, and `mgid` valid for reads, though it need not be aligned.
pub(super) unsafe extern "C" fn attach_mcast<T: Provider>(
    qp: *mut ib_qp,
    mgid: *mut c::ib_gid,
    mlid: u16,
) -> c_int {
    // SAFETY: The caller of `ib_attach_mcast` keeps its QP live.
    let (provider, qp) = unsafe { parts::<T, _>(qp) };
    // SAFETY: The same caller passes the 16 bytes of a GID.
    let mgid = Gid(unsafe { mgid.cast::<[u8; 16]>().read() });
    errno(provider.attach_mcast(qp, mgid, mlid))
}

/// # Safety
///
/// `qp` must be a live object of `T`, and `mgid` valid for reads, though it need not be aligned.
pub(super) unsafe extern "C" fn detach_mcast<T: Provider>(
    qp: *mut ib_qp,
    mgid: *mut c::ib_gid,
    mlid: u16,
) -> c_int {
    // SAFETY: The caller of `ib_detach_mcast` keeps its QP live.
    let (provider, qp) = unsafe { parts::<T, _>(qp) };
    // SAFETY: The same caller passes the 16 bytes of a GID.
    let mgid = Gid(unsafe { mgid.cast::<[u8; 16]>().read() });
    errno(provider.detach_mcast(qp, mgid, mlid))
}
