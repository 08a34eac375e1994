// SPDX-License-Identifier: GPL-2.0-only

//! A provider's `struct ib_device_ops`.

use super::super::bindings as c;
use super::layout::Object;
use super::{objects, ports, regions, requests, Provider};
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
    pub(super) const TABLE: c::ib_device_ops = c::ib_device_ops {
        owner: &raw mut c::__this_module,
        driver_id: T::DRIVER_ID,
        uverbs_abi_ver: T::ABI_VERSION,

        alloc_ucontext: Some(alloc_ucontext),
        dealloc_ucontext: Some(end_ucontext),
        // With this, a removal or a move to another namespace does not wait for processes.
        disassociate_ucontext: Some(end_ucontext),

        query_device: Some(ports::query_device::<T>),
        get_dev_fw_str: Some(ports::get_dev_fw_str::<T>),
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
        create_user_ah: Some(objects::create_ah::<T>),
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

        get_dma_mr: Some(regions::get_dma_mr),
        reg_user_mr: Some(regions::RegUserMr::<T>::FUNCTION),
        alloc_mr: Some(regions::alloc_mr::<T>),
        map_mr_sg: Some(regions::map_mr_sg::<T>),
        dereg_mr: Some(regions::dereg_mr::<T>),

        post_send: Some(requests::post_send::<T>),
        post_recv: Some(requests::post_recv::<T>),
        post_srq_recv: optional!(T::HAS_CREATE_SRQ, requests::post_srq_recv::<T>),
        poll_cq: Some(requests::poll_cq::<T>),
        req_notify_cq: Some(requests::req_notify_cq::<T>),

        size_ib_ucontext: size_of::<c::ib_ucontext>(),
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

/// A process shares nothing with the HCA, so its context has nothing to set up.
extern "C" fn alloc_ucontext(_context: *mut c::ib_ucontext, _udata: *mut c::ib_udata) -> c_int {
    0
}

extern "C" fn end_ucontext(_context: *mut c::ib_ucontext) {}
