// SPDX-License-Identifier: GPL-2.0-only

//! An adapter's `struct ib_device`, and its table of operations.

use super::{objects, ours, ports, requests, Context, Extended};
use crate::engine::Engine;
use crate::fabric::subnet::{node_guid, Limits};
use crate::fabric::verbs::LOCAL_DMA_LKEY;
use crate::rdma::bindings as c;
use kernel::error::{from_err_ptr, to_result};
use kernel::prelude::*;
use kernel::sync::Arc;

/// The adapters' parent in the device tree. IPoIB's ethtool code needs one.
pub(crate) struct Parent(*mut c::device);

// SAFETY: The driver core locks its devices itself.
unsafe impl Send for Parent {}
// SAFETY: As above.
unsafe impl Sync for Parent {}

impl Parent {
    pub(crate) fn new() -> Result<Self> {
        // SAFETY: The name is a C string, which is copied.
        from_err_ptr(unsafe { c::shim_root_device_register(c"ibdevsim".to_bytes().as_ptr()) })
            .map(Self)
    }
}

impl Drop for Parent {
    fn drop(&mut self) {
        // SAFETY: `new` registered it.
        unsafe { c::root_device_unregister(self.0) }
    }
}

/// An adapter of the model, as the kernel's device `ibdevsimN`. Dropping it pulls the adapter out.
///
/// # Invariants
///
/// `device` is null or ours, with a [`Context`] that points to `engine`.
pub(crate) struct Adapter {
    device: *mut c::ib_device,
    registered: bool,
    index: u8,
    engine: Arc<Engine>,
    _parent: Arc<Parent>,
}

// SAFETY: Any thread may unregister a device.
unsafe impl Send for Adapter {}

impl Adapter {
    /// Takes charge of the model's adapter `index`, and removes that if it fails. The kernel's
    /// clients bind during this call.
    pub(crate) fn register(
        engine: &Arc<Engine>,
        parent: &Arc<Parent>,
        index: u8,
        limits: Limits,
    ) -> Result<Self> {
        // SAFETY: The parent outlives the device.
        let device = unsafe { c::shim_alloc_device(c::ib_device::SIZE, parent.0) };
        let mut adapter = Self {
            device,
            registered: false,
            index,
            engine: engine.clone(),
            _parent: parent.clone(),
        };
        if device.is_null() {
            return Err(ENOMEM);
        }
        // It is the device's name too, and ends in zeros.
        let description = engine.with(|fabric| {
            fabric
                .subnet
                .adapter(index)
                .map(|adapter| adapter.description)
        })?;
        // SAFETY: The device is zeroed, large enough for our part, and nobody else has it yet.
        unsafe {
            ours(device).write(Context {
                engine: core::ptr::from_ref::<Engine>(engine),
                index,
                limits,
            });
            (*device).node_type = c::RDMA_NODE_IB_CA as u8;
            (*device).node_guid = node_guid(index).to_be();
            (*device).node_desc = description;
            (*device).phys_port_cnt = limits.ports;
            (*device).num_comp_vectors = 1;
            (*device).local_dma_lkey = LOCAL_DMA_LKEY;
            c::ib_set_device_ops(device, &OPERATIONS);
            to_result(c::ib_register_device(
                device,
                description.as_ptr(),
                core::ptr::null_mut(),
            ))?;
        }
        adapter.registered = true;
        engine.change(|fabric| {
            fabric
                .subnet
                .adapter_mut(index)
                .map(|adapter| adapter.owner = Some(device as usize))
        })?;
        Ok(adapter)
    }
}

impl Drop for Adapter {
    fn drop(&mut self) {
        let _ = self.engine.between_callbacks(|fabric| {
            fabric
                .subnet
                .adapter_mut(self.index)
                .map(|adapter| adapter.owner = None)
        });
        if self.registered {
            // SAFETY: It is registered. The fabric runs on, since clients drain their queues.
            unsafe { c::ib_unregister_device(self.device) };
        }
        let _ = self
            .engine
            .between_callbacks(|fabric| fabric.remove_adapter(self.index));

        if !self.device.is_null() {
            // SAFETY: It is ours, and not registered.
            unsafe { c::ib_dealloc_device(self.device) };
        }
    }
}

/// With no `alloc_ucontext`, uverbs leaves the device alone.
const OPERATIONS: c::ib_device_ops = c::ib_device_ops {
    owner: &raw mut c::__this_module,

    query_device: Some(ports::query_device),
    modify_device: Some(ports::modify_device),
    get_port_immutable: Some(ports::get_port_immutable),
    query_port: Some(ports::query_port),
    modify_port: Some(ports::modify_port),
    query_gid: Some(ports::query_gid),
    query_pkey: Some(ports::query_pkey),
    process_mad: Some(ports::process_mad),

    alloc_pd: Some(objects::alloc_pd),
    dealloc_pd: Some(objects::dealloc_pd),
    create_ah: Some(objects::create_ah),
    query_ah: Some(objects::query_ah),
    destroy_ah: Some(objects::destroy_ah),
    create_cq: Some(objects::create_cq),
    destroy_cq: Some(objects::destroy_cq),
    create_srq: Some(objects::create_srq),
    modify_srq: Some(objects::modify_srq),
    query_srq: Some(objects::query_srq),
    destroy_srq: Some(objects::destroy_srq),
    create_qp: Some(objects::create_qp),
    modify_qp: Some(objects::modify_qp),
    query_qp: Some(objects::query_qp),
    destroy_qp: Some(objects::destroy_qp),
    attach_mcast: Some(objects::attach_mcast),
    detach_mcast: Some(objects::detach_mcast),
    // There are no memory regions, but without these the core keeps kernel clients away.
    get_dma_mr: Some(objects::get_dma_mr),
    reg_user_mr: Some(objects::RegUserMr::UNSUPPORTED),
    dereg_mr: Some(objects::dereg_mr),

    post_send: Some(requests::post_send),
    post_recv: Some(requests::post_recv),
    post_srq_recv: Some(requests::post_srq_recv),
    poll_cq: Some(requests::poll_cq),
    req_notify_cq: Some(requests::req_notify_cq),

    size_ib_pd: c::ib_pd::SIZE,
    size_ib_ah: c::ib_ah::SIZE,
    size_ib_cq: c::ib_cq::SIZE,
    size_ib_srq: c::ib_srq::SIZE,
    size_ib_qp: c::ib_qp::SIZE,
    // SAFETY: Every other member may be null or zero.
    ..unsafe { core::mem::zeroed() }
};
