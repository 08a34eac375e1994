// SPDX-License-Identifier: GPL-2.0-only

//! A provider's `struct ib_device_ops`.

use super::super::bindings::{self as c, ib_mr, ib_pd, ib_udata};
use super::layout::Object;
use super::{objects, ports, requests, unsupported, Provider};
use core::marker::PhantomData;
use kernel::ffi::c_int;

/// The entry for an operation that a provider need not have.
macro_rules! optional {
    ($has:expr, $operation:expr) => {
        if $has {
            Some($operation)
        } else {
            None
        }
    };
}

pub(super) struct Operations<T>(PhantomData<T>);

impl<T: Provider> Operations<T> {
    /// With no `alloc_ucontext`, uverbs leaves the device alone.
    pub(super) const TABLE: c::ib_device_ops = c::ib_device_ops {
        owner: &raw mut c::__this_module,

        query_device: Some(ports::query_device::<T>),
        modify_device: optional!(T::HAS_MODIFY_DEVICE, ports::modify_device::<T>),
        get_port_immutable: Some(ports::get_port_immutable::<T>),
        query_port: Some(ports::query_port::<T>),
        modify_port: optional!(T::HAS_MODIFY_PORT, ports::modify_port::<T>),
        query_gid: Some(ports::query_gid::<T>),
        query_pkey: Some(ports::query_pkey::<T>),
        process_mad: optional!(T::HAS_PROCESS_MAD, ports::process_mad::<T>),

        alloc_pd: Some(objects::alloc_pd::<T>),
        dealloc_pd: Some(objects::dealloc_pd::<T>),
        create_ah: Some(objects::create_ah::<T>),
        query_ah: Some(objects::query_ah::<T>),
        destroy_ah: Some(objects::destroy_ah::<T>),
        create_cq: Some(objects::create_cq::<T>),
        destroy_cq: Some(objects::destroy_cq::<T>),
        create_srq: optional!(T::HAS_CREATE_SRQ, objects::create_srq::<T>),
        modify_srq: optional!(T::HAS_MODIFY_SRQ, objects::modify_srq::<T>),
        query_srq: optional!(T::HAS_QUERY_SRQ, objects::query_srq::<T>),
        // The core calls this and `post_srq_recv` on any SRQ, without a check for null.
        destroy_srq: optional!(T::HAS_CREATE_SRQ, objects::destroy_srq::<T>),
        create_qp: Some(objects::create_qp::<T>),
        modify_qp: Some(objects::modify_qp::<T>),
        query_qp: optional!(T::HAS_QUERY_QP, objects::query_qp::<T>),
        destroy_qp: Some(objects::destroy_qp::<T>),
        attach_mcast: optional!(T::HAS_ATTACH_MCAST, objects::attach_mcast::<T>),
        detach_mcast: optional!(T::HAS_DETACH_MCAST, objects::detach_mcast::<T>),
        // There are no memory regions, but without these the core keeps kernel clients away.
        get_dma_mr: Some(get_dma_mr),
        reg_user_mr: Some(RegUserMr::UNSUPPORTED),
        dereg_mr: Some(dereg_mr),

        post_send: Some(requests::post_send::<T>),
        post_recv: Some(requests::post_recv::<T>),
        post_srq_recv: optional!(T::HAS_CREATE_SRQ, requests::post_srq_recv::<T>),
        poll_cq: Some(requests::poll_cq::<T>),
        req_notify_cq: Some(requests::req_notify_cq::<T>),

        size_ib_pd: <c::ib_pd as Object<T>>::SIZE,
        size_ib_ah: <c::ib_ah as Object<T>>::SIZE,
        size_ib_cq: <c::ib_cq as Object<T>>::SIZE,
        size_ib_srq: <c::ib_srq as Object<T>>::SIZE,
        size_ib_qp: <c::ib_qp as Object<T>>::SIZE,
        // SAFETY: Every other member is a number, a pointer or an `Option` of a function, for which
        // zero is valid, and `ib_set_device_ops` skips it.
        ..unsafe { core::mem::zeroed() }
    };
}

extern "C" fn get_dma_mr(_pd: *mut ib_pd, _access: c_int) -> *mut ib_mr {
    unsupported().to_ptr()
}

extern "C" fn dereg_mr(_mr: *mut ib_mr, _udata: *mut ib_udata) -> c_int {
    unsupported().to_errno()
}

/// `reg_user_mr`, with the arguments that this kernel passes.
trait RegUserMr {
    const UNSUPPORTED: Self;
}

impl RegUserMr
    for unsafe extern "C" fn(*mut ib_pd, u64, u64, u64, c_int, *mut ib_udata) -> *mut ib_mr
{
    const UNSUPPORTED: Self = {
        extern "C" fn refuse(
            pd: *mut ib_pd,
            _: u64,
            _: u64,
            _: u64,
            access: c_int,
            _: *mut ib_udata,
        ) -> *mut ib_mr {
            get_dma_mr(pd, access)
        }
        refuse
    };
}

impl<Dmah> RegUserMr
    for unsafe extern "C" fn(
        *mut ib_pd,
        u64,
        u64,
        u64,
        c_int,
        *mut Dmah,
        *mut ib_udata,
    ) -> *mut ib_mr
{
    const UNSUPPORTED: Self = {
        extern "C" fn refuse<Dmah>(
            pd: *mut ib_pd,
            _: u64,
            _: u64,
            _: u64,
            access: c_int,
            _: *mut Dmah,
            _: *mut ib_udata,
        ) -> *mut ib_mr {
            get_dma_mr(pd, access)
        }
        refuse::<Dmah>
    };
}
