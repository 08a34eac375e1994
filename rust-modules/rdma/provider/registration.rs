// SPDX-License-Identifier: GPL-2.0-only

//! A provider's `struct ib_device`, and its parent.

use super::super::bindings as c;
use super::layout::Extended;
use super::table::Operations;
use super::{Handle, Identity, Provider};
use core::marker::PhantomData;
use kernel::error::{from_err_ptr, to_result};
use kernel::prelude::*;

/// The commands that uverbs offers only if a driver asks, since most drivers' libraries do that work themselves.
const DATA_PATH_COMMANDS: u64 = 1 << c::IB_USER_VERBS_CMD_POST_SEND
    | 1 << c::IB_USER_VERBS_CMD_POST_RECV
    | 1 << c::IB_USER_VERBS_CMD_POST_SRQ_RECV
    | 1 << c::IB_USER_VERBS_CMD_POLL_CQ
    | 1 << c::IB_USER_VERBS_CMD_REQ_NOTIFY_CQ;

/// A device under `/sys/devices`, as the parent of one HCA. Tools find an HCA's interfaces through it.
///
/// # Invariants
///
/// The pointer is from `root_device_register`, and only `drop` unregisters it.
struct RootDevice(*mut c::device);

impl RootDevice {
    /// Registers a device with this name.
    fn new(name: &core::ffi::CStr) -> Result<Self> {
        // SAFETY: `name` ends in a NUL, and `root_device_register` copies it.
        from_err_ptr(unsafe { c::shim_root_device_register(name.to_bytes().as_ptr()) }).map(Self)
    }
}

impl Drop for RootDevice {
    fn drop(&mut self) {
        // SAFETY: By the type's invariant the device is still registered. Its `Registration` has
        // unregistered the only child.
        unsafe { c::root_device_unregister(self.0) }
    }
}

/// An HCA that the core and its clients can use.
///
/// Dropping it waits for the clients to leave, and then drops the provider.
///
/// # Invariants
///
/// `device` is from `_ib_alloc_device`, and a `T` follows it. This value owns both. `registered`
/// says whether `ib_register_device` has succeeded.
pub struct Registration<T: Provider> {
    device: *mut c::ib_device,
    registered: bool,
    _parent: RootDevice,
    provider: PhantomData<T>,
}

// SAFETY: Any thread may unregister and free a device and its parent, and a `Provider` is `Send`.
unsafe impl<T: Provider> Send for Registration<T> {}

impl<T: Provider> Registration<T> {
    /// Registers `provider`. The core's clients start to use it during this call.
    ///
    /// # Safety
    ///
    /// ULPs trust a provider as they trust hardware: they follow the pointers in a completion, and
    /// then free the request's memory. So each completion that `provider` returns must have the id
    /// of a request that it accepted and has not completed yet, and the handle of the QP that took
    /// that request. It must come from the CQ of that QP's queue, before the QP is reset or
    /// destroyed. The provider must not touch the pages of an MR after `clear_pages` or `destroy_mr`.
    pub unsafe fn new(provider: T, identity: &Identity<'_>) -> Result<Self> {
        let name = identity.name.to_bytes();
        // The core would take such a name for a format string.
        if name.contains(&b'%') {
            return Err(EINVAL);
        }
        let parent = RootDevice::new(identity.name)?;
        let size = Extended::<c::ib_device, T>::SIZE;
        // SAFETY: `size` covers a `struct ib_device`, and `_parent` keeps the parent registered.
        let device = unsafe { c::shim_alloc_device(size, parent.0) };
        if device.is_null() {
            return Err(ENOMEM);
        }
        let table: &'static _ = &Operations::<T>::TABLE;
        // SAFETY: The allocation has room for a `T`, and nobody else has it yet. The table gives
        // the core only functions that expect this `T`.
        unsafe {
            Extended::<_, T>::data(device).write(provider);
            (*device).node_type = c::RDMA_NODE_IB_CA as u8;
            (*device).node_guid = identity.node_guid.to_be();
            (*device).node_desc = identity.description;
            (*device).phys_port_cnt = identity.ports;
            (*device).num_comp_vectors = 1;
            (*device).local_dma_lkey = identity.local_dma_lkey;
            (*device).uverbs_cmd_mask |= DATA_PATH_COMMANDS;
            c::ib_set_device_ops(device, table);
            (*device).ops.device_group = identity.attributes;
        }
        // INVARIANT: The `T` is in place, and the device is not registered.
        let mut this = Self {
            device,
            registered: false,
            _parent: parent,
            provider: PhantomData,
        };
        // SAFETY: The device is filled in, and the core copies the name, which ends in a NUL. No
        // DMA device selects virtual DMA.
        to_result(unsafe { c::ib_register_device(device, name.as_ptr(), core::ptr::null_mut()) })?;
        this.registered = true;
        Ok(this)
    }

    /// The device, for [`port_event`](super::callbacks::port_event).
    pub fn handle(&self) -> Handle {
        self.device as Handle
    }
}

impl<T: Provider> Drop for Registration<T> {
    fn drop(&mut self) {
        if self.registered {
            // SAFETY: The device is registered. Netlink cannot unregister it behind our back, since
            // it lacks `IBK_ALLOW_USER_UNREG`, and with no `dealloc_driver` this call does not free
            // it.
            unsafe { c::ib_unregister_device(self.device) };
        }
        // SAFETY: This value owns the `T` and the device. The core calls no operation of a device
        // that is not registered, so no reference to the `T` is left.
        unsafe {
            Extended::<_, T>::data(self.device).drop_in_place();
            c::ib_dealloc_device(self.device);
        }
    }
}
