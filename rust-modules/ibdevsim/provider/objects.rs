// SPDX-License-Identifier: GPL-2.0-only

//! The operations that make, change and destroy objects.
//!
//! Queues are allocated before the lock is taken, and freed after it is released.

use super::{context, errno, ours, Extended};
use crate::fabric::faults::Gate;
use crate::fabric::verbs::{CompletionQueue, Id, QpInit, QueuePair, SharedQueue};
use crate::fabric::Error::Unsupported;
use crate::rdma::bindings::{self as c, ib_ah, ib_cq, ib_pd, ib_qp, ib_srq, ib_udata};
use crate::rdma::convert;
use crate::wire::verbs::{AddressVector, QpKind, QueueSize};
use crate::wire::Gid;
use kernel::ffi::c_int;
use kernel::prelude::*;

macro_rules! known_by_id {
    ($($core:ty),*) => {$(
        impl Extended for $core {
            type Ours = Id;
        }
    )*};
}
known_by_id!(ib_pd, ib_cq, ib_srq, ib_qp);

impl Extended for ib_ah {
    /// With its PD's id, which outlasts a PD that is freed too early.
    type Ours = (AddressVector, Id);
}

fn unsupported() -> Error {
    Unsupported("").into()
}

/// # Safety
///
/// Only for the core to call.
pub(super) unsafe extern "C" fn alloc_pd(pd: *mut ib_pd, _udata: *mut ib_udata) -> c_int {
    // SAFETY: By the core's contract.
    unsafe {
        let (engine, index) = context((*pd).device);
        errno(|| {
            Ok(engine
                .with(|fabric| fabric.alloc_pd(index))
                .map(|id| ours(pd).write(id))?)
        })
    }
}

/// # Safety
///
/// Only for the core to call.
pub(super) unsafe extern "C" fn dealloc_pd(pd: *mut ib_pd, _udata: *mut ib_udata) -> c_int {
    // SAFETY: By the core's contract.
    unsafe {
        context((*pd).device)
            .0
            .with(|fabric| fabric.dealloc_pd(*ours(pd)));
        0
    }
}

/// # Safety
///
/// Only for the core to call.
pub(super) unsafe extern "C" fn create_ah(
    ah: *mut ib_ah,
    init: *mut c::rdma_ah_init_attr,
    _udata: *mut ib_udata,
) -> c_int {
    // SAFETY: By the core's contract.
    unsafe {
        let (address, pd) = (convert::read_address((*init).ah_attr), *ours((*ah).pd));
        ours(ah).write((address, pd));
        let (engine, adapter) = context((*ah).device);
        if (*init).flags & c::RDMA_CREATE_AH_SLEEPABLE != 0 {
            engine.pass(adapter, Gate::CreateAh);
        }
        errno(|| Ok(engine.with(|fabric| fabric.create_ah(pd, &address))?))
    }
}

/// # Safety
///
/// Only for the core to call.
pub(super) unsafe extern "C" fn query_ah(ah: *mut ib_ah, attr: *mut c::rdma_ah_attr) -> c_int {
    // SAFETY: By the core's contract.
    unsafe {
        attr.write(convert::address(&(*ours(ah)).0));
        0
    }
}

/// # Safety
///
/// Only for the core to call.
pub(super) unsafe extern "C" fn destroy_ah(ah: *mut ib_ah, _flags: u32) -> c_int {
    // SAFETY: By the core's contract.
    unsafe {
        context((*ah).device)
            .0
            .with(|fabric| fabric.destroy_ah((*ours(ah)).1));
        0
    }
}

/// # Safety
///
/// Only for the core to call.
pub(super) unsafe extern "C" fn create_cq(
    cq: *mut ib_cq,
    attr: *const c::ib_cq_init_attr,
    _bundle: *mut c::uverbs_attr_bundle,
) -> c_int {
    // SAFETY: By the core's contract.
    unsafe {
        let ((engine, index), limits) = (context((*cq).device), (*ours((*cq).device)).limits);
        errno(|| {
            if (*attr).flags != 0 {
                return Err(unsupported());
            }
            let mut queue = Some(CompletionQueue::new(
                index,
                &limits,
                cq as usize,
                (*attr).cqe,
            )?);
            ours(cq).write(engine.with(|fabric| fabric.create_cq(&mut queue))?);
            (*cq).cqe = (*attr).cqe as c_int;
            Ok(())
        })
    }
}

/// # Safety
///
/// Only for the core to call.
pub(super) unsafe extern "C" fn destroy_cq(cq: *mut ib_cq, _udata: *mut ib_udata) -> c_int {
    // SAFETY: By the core's contract.
    unsafe {
        drop(
            context((*cq).device)
                .0
                .between_callbacks(|fabric| fabric.destroy_cq(*ours(cq))),
        );
        0
    }
}

/// # Safety
///
/// Only for the core to call.
pub(super) unsafe extern "C" fn create_srq(
    srq: *mut ib_srq,
    init: *mut c::ib_srq_init_attr,
    _udata: *mut ib_udata,
) -> c_int {
    // SAFETY: By the core's contract.
    unsafe {
        let ((engine, index), limits) = (context((*srq).device), (*ours((*srq).device)).limits);
        errno(|| {
            if (*init).srq_type != c::IB_SRQT_BASIC {
                return Err(unsupported());
            }
            let size = QueueSize {
                requests: (*init).attr.max_wr,
                sges: (*init).attr.max_sge,
            };
            let mut queue = Some(SharedQueue::new(index, &limits, srq as usize, size)?);
            ours(srq).write(engine.with(|fabric| fabric.create_srq(&mut queue))?);
            Ok(())
        })
    }
}

/// # Safety
///
/// Only for the core to call.
pub(super) unsafe extern "C" fn modify_srq(
    srq: *mut ib_srq,
    attr: *mut c::ib_srq_attr,
    mask: c::ib_srq_attr_mask,
    _udata: *mut ib_udata,
) -> c_int {
    // SAFETY: By the core's contract.
    unsafe {
        errno(|| match mask {
            c::IB_SRQ_LIMIT => Ok(context((*srq).device)
                .0
                .with(|fabric| fabric.set_srq_limit(*ours(srq), (*attr).srq_limit))?),
            _ => Err(EINVAL),
        })
    }
}

/// # Safety
///
/// Only for the core to call.
pub(super) unsafe extern "C" fn query_srq(srq: *mut ib_srq, attr: *mut c::ib_srq_attr) -> c_int {
    // SAFETY: By the core's contract.
    unsafe {
        let (size, srq_limit) = context((*srq).device)
            .0
            .with(|fabric| fabric.query_srq(*ours(srq)));
        attr.write(c::ib_srq_attr {
            max_wr: size.requests,
            max_sge: size.sges,
            srq_limit,
        });
        0
    }
}

/// # Safety
///
/// Only for the core to call.
pub(super) unsafe extern "C" fn destroy_srq(srq: *mut ib_srq, _udata: *mut ib_udata) -> c_int {
    // SAFETY: By the core's contract.
    unsafe {
        drop(
            context((*srq).device)
                .0
                .between_callbacks(|fabric| fabric.destroy_srq(*ours(srq))),
        );
        0
    }
}

/// # Safety
///
/// Only for the core to call.
pub(super) unsafe extern "C" fn create_qp(
    qp: *mut ib_qp,
    init: *mut c::ib_qp_init_attr,
    _udata: *mut ib_udata,
) -> c_int {
    // SAFETY: By the core's contract.
    unsafe {
        let ((engine, index), limits, init) =
            (context((*qp).device), (*ours((*qp).device)).limits, &*init);
        errno(|| {
            let kind = QpKind::from_number(init.qp_type)
                .filter(|_| init.create_flags == 0)
                .ok_or_else(unsupported)?;
            if init.send_cq.is_null() || init.recv_cq.is_null() || init.cap.max_inline_data != 0 {
                return Err(EINVAL);
            }
            let init = QpInit {
                kind,
                port: init.port_num,
                send_cq: *ours(init.send_cq),
                receive_cq: *ours(init.recv_cq),
                srq: (!init.srq.is_null()).then(|| *ours(init.srq)),
                send: QueueSize {
                    requests: init.cap.max_send_wr,
                    sges: init.cap.max_send_sge,
                },
                receive: QueueSize {
                    requests: init.cap.max_recv_wr,
                    sges: init.cap.max_recv_sge,
                },
                signal_all: init.sq_sig_type == c::IB_SIGNAL_ALL_WR,
            };
            let mut pair = Some(QueuePair::new(index, &limits, qp as usize, init)?);
            let (id, number) = engine.with(|fabric| fabric.create_qp(&mut pair))?;
            ours(qp).write(id);
            (*qp).qp_num = number;
            Ok(())
        })
    }
}

/// # Safety
///
/// Only for the core to call.
pub(super) unsafe extern "C" fn modify_qp(
    qp: *mut ib_qp,
    attr: *mut c::ib_qp_attr,
    mask: c_int,
    _udata: *mut ib_udata,
) -> c_int {
    // SAFETY: By the core's contract.
    unsafe {
        let mask = mask as u32;
        errno(|| {
            let changes = convert::read_changes(attr, mask)?;
            let claimed = (mask & c::IB_QP_CUR_STATE != 0).then(|| (*attr).cur_qp_state);
            let is_legal = |from, to| {
                claimed.is_none_or(|claimed| claimed == from)
                    && c::ib_modify_qp_is_ok(from, to, (*qp).qp_type, mask)
            };
            Ok(context((*qp).device).0.with(|fabric| {
                fabric.modify_qp(*ours(qp), &changes, |from, to| {
                    is_legal(from as u32, to as u32)
                })
            })?)
        })
    }
}

/// # Safety
///
/// Only for the core to call.
pub(super) unsafe extern "C" fn query_qp(
    qp: *mut ib_qp,
    attr: *mut c::ib_qp_attr,
    _mask: c_int,
    made: *mut c::ib_qp_init_attr,
) -> c_int {
    // SAFETY: By the core's contract.
    unsafe {
        let (init, attributes) = context((*qp).device)
            .0
            .with(|fabric| fabric.query_qp(*ours(qp)));
        let cap = c::ib_qp_cap {
            max_send_wr: init.send.requests,
            max_send_sge: init.send.sges,
            max_recv_wr: init.receive.requests,
            max_recv_sge: init.receive.sges,
            ..Default::default()
        };
        attr.write(c::ib_qp_attr {
            cap,
            ..Default::default()
        });
        convert::write_changes(&attributes, &mut *attr);
        (*attr).cur_qp_state = (*attr).qp_state;
        made.write(c::ib_qp_init_attr {
            cap,
            qp_type: init.kind as u32,
            sq_sig_type: if init.signal_all {
                c::IB_SIGNAL_ALL_WR
            } else {
                c::IB_SIGNAL_REQ_WR
            },
            send_cq: (*qp).send_cq,
            recv_cq: (*qp).recv_cq,
            srq: (*qp).srq,
            ..Default::default()
        });
        0
    }
}

/// # Safety
///
/// Only for the core to call.
pub(super) unsafe extern "C" fn destroy_qp(qp: *mut ib_qp, _udata: *mut ib_udata) -> c_int {
    // SAFETY: By the core's contract.
    unsafe {
        let (engine, adapter) = context((*qp).device);
        engine.pass(adapter, Gate::DestroyQp);
        drop(engine.between_callbacks(|fabric| fabric.destroy_qp(*ours(qp))));
        0
    }
}

/// # Safety
///
/// Only for the core to call.
pub(super) unsafe extern "C" fn attach_mcast(
    qp: *mut ib_qp,
    mgid: *mut c::ib_gid,
    mlid: u16,
) -> c_int {
    // SAFETY: By the core's contract.
    unsafe {
        errno(|| {
            Ok(context((*qp).device).0.with(|fabric| {
                fabric.attach(*ours(qp), Gid(mgid.cast::<[u8; 16]>().read()), mlid)
            })?)
        })
    }
}

/// # Safety
///
/// Only for the core to call.
pub(super) unsafe extern "C" fn detach_mcast(
    qp: *mut ib_qp,
    mgid: *mut c::ib_gid,
    mlid: u16,
) -> c_int {
    // SAFETY: By the core's contract.
    unsafe {
        errno(|| {
            Ok(context((*qp).device).0.with(|fabric| {
                fabric.detach(*ours(qp), Gid(mgid.cast::<[u8; 16]>().read()), mlid)
            })?)
        })
    }
}

pub(super) extern "C" fn get_dma_mr(_pd: *mut ib_pd, _access: c_int) -> *mut c::ib_mr {
    unsupported().to_ptr()
}

/// `reg_user_mr`, with the arguments that this kernel passes.
pub(super) trait RegUserMr {
    const UNSUPPORTED: Self;
}

impl RegUserMr
    for unsafe extern "C" fn(*mut ib_pd, u64, u64, u64, c_int, *mut ib_udata) -> *mut c::ib_mr
{
    const UNSUPPORTED: Self = {
        extern "C" fn refuse(
            pd: *mut ib_pd,
            _: u64,
            _: u64,
            _: u64,
            access: c_int,
            _: *mut ib_udata,
        ) -> *mut c::ib_mr {
            get_dma_mr(pd, access)
        }
        refuse
    };
}

impl<Handle> RegUserMr
    for unsafe extern "C" fn(
        *mut ib_pd,
        u64,
        u64,
        u64,
        c_int,
        *mut Handle,
        *mut ib_udata,
    ) -> *mut c::ib_mr
{
    const UNSUPPORTED: Self = {
        extern "C" fn refuse<Handle>(
            pd: *mut ib_pd,
            _: u64,
            _: u64,
            _: u64,
            access: c_int,
            _: *mut Handle,
            _: *mut ib_udata,
        ) -> *mut c::ib_mr {
            get_dma_mr(pd, access)
        }
        refuse::<Handle>
    };
}

pub(super) extern "C" fn dereg_mr(_mr: *mut c::ib_mr, _udata: *mut ib_udata) -> c_int {
    unsupported().to_errno()
}
