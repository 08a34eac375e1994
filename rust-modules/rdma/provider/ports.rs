// SPDX-License-Identifier: GPL-2.0-only

//! The core's calls about a device and its ports. [`layout`](super::layout) defines *active*.

use super::super::bindings::{self as c, ib_device};
use super::layout::provider;
use super::{errno, Provider};
use crate::wire::Mad;
use kernel::ffi::c_int;
use kernel::prelude::*;

/// # Safety
///
/// `device` must be an active device of `T`, and `attr` valid for writes.
pub(super) unsafe extern "C" fn query_device<T: Provider>(
    device: *mut ib_device,
    attr: *mut c::ib_device_attr,
    _udata: *mut c::ib_udata,
) -> c_int {
    // SAFETY: `setup_device` calls this within `ib_register_device`, and unregistering waits for uverbs.
    let attributes = unsafe { provider::<T>(device) }.query_device();
    // SAFETY: `setup_device` passes the device's own `attrs`, which no client can see yet, and uverbs a local.
    unsafe { attr.write(attributes.to_c(T::FIRMWARE)) };
    0
}

/// # Safety
///
/// `text` must have room for `IB_FW_VERSION_NAME_MAX` bytes.
pub(super) unsafe extern "C" fn get_dev_fw_str<T: Provider>(
    _device: *mut ib_device,
    text: *mut kernel::ffi::c_char,
) {
    let [major, minor, subminor] = T::FIRMWARE.map(u32::from);
    // SAFETY: The room is that which is given, and each conversion has its argument.
    unsafe {
        c::snprintf(
            text,
            c::IB_FW_VERSION_NAME_MAX as usize,
            c"%u.%u.%u".to_bytes().as_ptr(),
            major,
            minor,
            subminor,
        )
    };
}

/// # Safety
///
/// `device` must be an active device of `T`, and `change` initialised as far as `mask` says.
pub(super) unsafe extern "C" fn modify_device<T: Provider>(
    device: *mut ib_device,
    mask: c_int,
    change: *mut c::ib_device_modify,
) -> c_int {
    if mask as u32 != c::IB_DEVICE_MODIFY_NODE_DESC {
        return EINVAL.to_errno();
    }
    // SAFETY: With this mask, the caller of `ib_modify_device` has filled `node_desc`.
    let description = unsafe { (*change).node_desc };
    // SAFETY: The device's copy is its driver's to write. Rust holds no reference to it, and sysfs
    // prints at most its 64 bytes.
    unsafe { (*device).node_desc = description };
    // SAFETY: Unregistering waits for the sysfs file or the client that makes this call.
    errno(unsafe { provider::<T>(device) }.modify_device(description))
}

/// # Safety
///
/// `device` must be an active device of `T`, and `immutable` valid for writes.
pub(super) unsafe extern "C" fn get_port_immutable<T: Provider>(
    device: *mut ib_device,
    port: u32,
    immutable: *mut c::ib_port_immutable,
) -> c_int {
    // SAFETY: `setup_port_data` calls this within `ib_register_device`, so the device is active.
    let answer = unsafe { provider::<T>(device) }.get_port_immutable(port);
    // SAFETY: `setup_port_data` passes a member of the port data that it has just allocated.
    unsafe { immutable.write(answer.to_c()) };
    0
}

/// # Safety
///
/// `device` must be an active device of `T`, and `attr` valid for writes.
pub(super) unsafe extern "C" fn query_port<T: Provider>(
    device: *mut ib_device,
    port: u32,
    attr: *mut c::ib_port_attr,
) -> c_int {
    // SAFETY: Unregistering waits for the cache, sysfs and the clients, who call `ib_query_port`.
    let provider = unsafe { provider::<T>(device) };
    errno(provider.query_port(port).map(|attributes| {
        let answer = attributes.to_c(&provider.get_port_immutable(port));
        // SAFETY: `__ib_query_port` has just cleared this struct of its caller's.
        unsafe { attr.write(answer) }
    }))
}

/// # Safety
///
/// `device` must be an active device of `T`, and both capability masks of `change` initialised.
pub(super) unsafe extern "C" fn modify_port<T: Provider>(
    device: *mut ib_device,
    port: u32,
    _mask: c_int,
    change: *mut c::ib_port_modify,
) -> c_int {
    // SAFETY: No bit of the mask guards these two, so callers of `ib_modify_port` always set them.
    let (set, clear) = unsafe { ((*change).set_port_cap_mask, (*change).clr_port_cap_mask) };
    // SAFETY: Unregistering waits for the clients, who call `ib_modify_port`.
    errno(unsafe { provider::<T>(device) }.modify_port(port, set, clear))
}

/// # Safety
///
/// `device` must be an active device of `T`, and `gid` valid for writes.
pub(super) unsafe extern "C" fn query_gid<T: Provider>(
    device: *mut ib_device,
    port: u32,
    index: c_int,
    gid: *mut c::ib_gid,
) -> c_int {
    let Ok(index) = usize::try_from(index) else {
        return EINVAL.to_errno();
    };
    // SAFETY: The GID cache calls this, and unregistering flushes its work.
    let found = unsafe { provider::<T>(device) }.query_gid(port, index);
    // SAFETY: `config_non_roce_gid_cache` passes a GID on its own stack.
    errno(found.map(|found| unsafe { gid.write(c::ib_gid { raw: found.0 }) }))
}

/// # Safety
///
/// `device` must be an active device of `T`, and `pkey` valid for writes.
pub(super) unsafe extern "C" fn query_pkey<T: Provider>(
    device: *mut ib_device,
    port: u32,
    index: u16,
    pkey: *mut u16,
) -> c_int {
    // SAFETY: Unregistering waits for the cache, sysfs and the clients, who call `ib_query_pkey`.
    let found = unsafe { provider::<T>(device) }.query_pkey(port, index.into());
    // SAFETY: The caller of `ib_query_pkey` passes the place for its answer.
    errno(found.map(|found| unsafe { pkey.write(found) }))
}

/// # Safety
///
/// `device` must be an active device of `T`. `request` must be valid for reads, and `response` for
/// writes, of the port's `max_mad_size`.
pub(super) unsafe extern "C" fn process_mad<T: Provider>(
    device: *mut ib_device,
    _flags: c_int,
    port: u32,
    _wc: *const c::ib_wc,
    _grh: *const c::ib_grh,
    request: *const c::ib_mad,
    response: *mut c::ib_mad,
    _size: *mut usize,
    _pkey_index: *mut u16,
) -> c_int {
    // SAFETY: The MAD layer and sysfs pass a whole MAD, and `PortImmutable` gives that length.
    let request = Mad(unsafe { request.cast::<[u8; Mad::LEN]>().read() });
    // SAFETY: Unregistering closes the MAD layer's ports and removes the counters from sysfs.
    let Some(answer) = unsafe { provider::<T>(device) }.process_mad(port, &request) else {
        return c::IB_MAD_RESULT_SUCCESS as c_int;
    };
    // SAFETY: Both callers allocate a whole MAD for the response, and read it after we return.
    unsafe { response.cast::<[u8; Mad::LEN]>().write(answer.0) };
    (c::IB_MAD_RESULT_SUCCESS | c::IB_MAD_RESULT_REPLY) as c_int
}
