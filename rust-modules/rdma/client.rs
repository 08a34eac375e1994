// SPDX-License-Identifier: GPL-2.0-only

//! Devices, as a kernel client of the RDMA core sees them.
//!
//! C header: [`include/rdma/ib_verbs.h`](srctree/include/rdma/ib_verbs.h)

use super::sync::{GlobalLock, Signal};
use super::{bindings, convert};
use crate::wire::verbs::AddressVector;
use core::ptr;
use core::sync::atomic::{AtomicBool, Ordering};
use kernel::error::{from_err_ptr, to_result};
use kernel::ffi::c_int;
use kernel::prelude::*;

/// # Invariants
///
/// `device` is null, or has been given to [`add`], and [`remove`] has not returned for it.
#[derive(Clone, Copy)]
struct Entry {
    /// Null in a free entry.
    device: *mut bindings::ib_device,
    users: usize,
    leaving: bool,
}

// SAFETY: Any thread may use a `struct ib_device`.
unsafe impl Send for Entry {}

impl Entry {
    /// The count must not wrap to zero, however many users are leaked.
    fn add_user(&mut self) {
        self.users = self.users.saturating_add(1);
    }
}

const FREE: Entry = Entry {
    device: ptr::null_mut(),
    users: 0,
    leaving: false,
};

/// The core hands `add` no context, so the table has to be global.
static DEVICES: GlobalLock<[Entry; 32]> = GlobalLock::new([FREE; 32]);
static RELEASED: Signal = Signal::new();
static REGISTERED: AtomicBool = AtomicBool::new(false);

/// This module's `struct ib_client`. [`Device::open`] finds devices while it lives.
///
/// # Invariants
///
/// The struct is registered, and is not moved.
pub struct Client(KBox<kernel::types::Opaque<bindings::ib_client>>);

// SAFETY: Any thread may call `ib_unregister_client`.
unsafe impl Send for Client {}
// SAFETY: No method takes a shared reference.
unsafe impl Sync for Client {}

impl Client {
    /// Registers the client. A module can do so once in its life.
    pub fn register(name: &'static core::ffi::CStr) -> Result<Self> {
        if REGISTERED.swap(true, Ordering::Relaxed) {
            return Err(EBUSY);
        }
        let client = bindings::ib_client {
            name: name.to_bytes().as_ptr().cast(),
            add: Some(add),
            remove: Some(remove),
            ..Default::default()
        };
        let client = KBox::new(kernel::types::Opaque::new(client), GFP_KERNEL)?;
        // SAFETY: The name is static, and the struct stays in its box until `drop` has unregistered
        // it.
        to_result(unsafe { bindings::ib_register_client(client.get()) })?;
        Ok(Self(client))
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        // SAFETY: By the type's invariant the client is registered.
        unsafe { bindings::ib_unregister_client(self.0.get()) }
    }
}

/// # Safety
///
/// `device` must stay registered until [`remove`] has returned for it.
unsafe extern "C" fn add(device: *mut bindings::ib_device) -> c_int {
    DEVICES.with(
        |entries| match entries.iter_mut().find(|entry| entry.device.is_null()) {
            Some(entry) => {
                // INVARIANT: The core calls `remove` for each device that `add` has accepted.
                entry.device = device;
                0
            }
            None => ENOSPC.to_errno(),
        },
    )
}

/// Holds the removal up until every [`Device`] is dropped. A reference on the device would not do:
/// the core closes the MAD layer's ports before it waits for those.
extern "C" fn remove(device: *mut bindings::ib_device, _data: *mut kernel::ffi::c_void) {
    RELEASED.wait(|| {
        DEVICES.with(|entries| {
            for entry in entries.iter_mut().filter(|entry| entry.device == device) {
                entry.leaving = true;
                if entry.users != 0 {
                    return false;
                }
                *entry = FREE;
            }
            true
        })
    });
}

/// A registered device.
///
/// # Invariants
///
/// Entry `index` holds `raw` and counts this value among its users, so the device and the core's
/// own clients of it stay registered.
pub struct Device {
    raw: *mut bindings::ib_device,
    index: usize,
}

// SAFETY: Any thread may use a `struct ib_device`, and the count of users is under a lock.
unsafe impl Send for Device {}
// SAFETY: The core lets several threads use one device at once.
unsafe impl Sync for Device {}

impl Device {
    /// The device with this name, which cannot be removed until the value is dropped.
    pub fn open(name: &str) -> Result<Self> {
        DEVICES.with(|entries| {
            let index = entries.iter().position(|entry| {
                !entry.device.is_null() && !entry.leaving && {
                    // SAFETY: By the invariant of `Entry` the device is allocated. A rename frees
                    // the string of `dev_name`, but only overwrites this array, so a race at worst
                    // makes the comparison fail.
                    let own = unsafe { (&raw const (*entry.device).name).read_volatile() };
                    core::ffi::CStr::from_bytes_until_nul(&own)
                        .is_ok_and(|own| own.to_bytes() == name.as_bytes())
                }
            });
            let index = index.ok_or(ENODEV)?;
            entries[index].add_user();
            Ok(Self {
                raw: entries[index].device,
                index,
            })
        })
    }

    /// One of the device's ports, counting from 1.
    pub fn port(self, number: u32) -> Result<Port> {
        // SAFETY: By the type's invariant the device is registered.
        if unsafe { bindings::shim_is_port_valid(self.raw, number) } {
            Ok(Port {
                device: self,
                number,
            })
        } else {
            Err(EINVAL)
        }
    }
}

impl Clone for Device {
    fn clone(&self) -> Self {
        DEVICES.with(|entries| entries[self.index].add_user());
        Self { ..*self }
    }
}

impl Drop for Device {
    fn drop(&mut self) {
        DEVICES.with(|entries| entries[self.index].users -= 1);
        RELEASED.notify();
    }
}

/// Where a datagram goes.
#[derive(Clone, Copy)]
pub enum Address {
    /// A port on the same InfiniBand subnet.
    Lid(u16),
    /// A GID, and the index of the local GID to send from.
    Gid([u8; 16], u8),
}

/// The largest sizes of a device's objects.
#[derive(Clone, Copy)]
#[allow(missing_docs)]
pub struct Limits {
    pub requests: u32,
    pub send_sges: u32,
    pub receive_sges: u32,
    pub completions: u32,
    pub srq_requests: u32,
    pub srq_sges: u32,
}

/// A port of a registered device.
///
/// # Invariants
///
/// `device`, which stays registered, has a port with this number.
#[derive(Clone)]
pub struct Port {
    device: Device,
    number: u32,
}

impl Port {
    /// The address at which the port reaches itself. On RoCE it is one of IPv6.
    pub fn address(&self) -> Result<Address> {
        self.address_in(false)
    }

    /// Whether the port speaks iWARP.
    pub fn is_iwarp(&self) -> bool {
        let (device, number) = self.as_raw();
        // SAFETY: By the type's invariant the device is registered, and has this port.
        unsafe { bindings::shim_protocol_iwarp(device, number) }
    }

    /// The address at which the port reaches itself, with a choice of IP version on RoCE.
    pub fn address_in(&self, ipv4: bool) -> Result<Address> {
        let (device, number) = self.as_raw();
        let mut attributes = bindings::ib_port_attr::default();
        // SAFETY: By the type's invariant the device is registered and has this port. `attributes`
        // is a local.
        let roce = unsafe {
            to_result(bindings::ib_query_port(device, number, &mut attributes))?;
            bindings::shim_protocol_roce(device, number)
        };
        if !roce {
            return Ok(Address::Lid(attributes.lid as u16));
        }
        // The first GID comes from the MAC address, and has no route.
        (0..8)
            .find_map(|index| {
                let mut gid = bindings::ib_gid::default();
                // SAFETY: By the type's invariant the device is registered, and the core checks the
                // index. `gid` is a zeroed local, so all of `raw` is initialised.
                let gid = unsafe {
                    to_result(bindings::rdma_query_gid(
                        device,
                        number,
                        index.into(),
                        &mut gid,
                    ))
                    .ok()?;
                    gid.raw
                };
                (gid != [0; 16] && gid[..2] != [0xfe, 0x80] && (gid[..10] == [0; 10]) == ipv4)
                    .then_some(Address::Gid(gid, index))
            })
            .ok_or(ENOENT)
    }

    /// `address` for the verbs. On RoCE it can only lead back to this port.
    pub(super) fn local_address(&self, address: &AddressVector) -> Result<bindings::rdma_ah_attr> {
        let (device, number) = self.as_raw();
        let mut attr = convert::address(address);
        // The core uses a kernel caller's port number as an index, unchecked.
        if u32::from(address.port) != number {
            return Err(EINVAL);
        }
        // SAFETY: By the type's invariant the device is registered and has this port. The core
        // checks the GID's index, and we hold the entry while we read it. `dmac` has room for a MAC
        // address.
        unsafe {
            if bindings::shim_protocol_roce(device, number) {
                let index = address.route.ok_or(EINVAL)?.sgid_index;
                let gid = from_err_ptr(
                    bindings::rdma_get_gid_attr(device, number, index.into()).cast_mut(),
                )?;
                attr.type_ = bindings::RDMA_AH_ATTR_TYPE_ROCE;
                let result = bindings::rdma_read_gid_l2_fields(
                    gid,
                    ptr::null_mut(),
                    attr.__bindgen_anon_1.roce.dmac.as_mut_ptr(),
                );
                bindings::rdma_put_gid_attr(gid);
                to_result(result)?;
            }
        }
        Ok(attr)
    }

    /// Sets the MTU of the interface under a RoCE port.
    pub fn set_netdev_mtu(&self, mtu: u16) -> Result {
        // SAFETY: By the type's invariant the device is registered and has this port.
        to_result(unsafe {
            bindings::shim_set_netdev_mtu(self.device.raw, self.number, mtu.into())
        })
    }

    /// What the port's device says that it can do.
    pub fn limits(&self) -> Limits {
        // SAFETY: By the type's invariant the device is registered, and the core writes `attrs`
        // only before that.
        let attrs = unsafe { &(*self.device.raw).attrs };
        // Their types differ between kernels.
        #[allow(clippy::unnecessary_cast)]
        Limits {
            requests: attrs.max_qp_wr as u32,
            send_sges: attrs.max_send_sge as u32,
            receive_sges: attrs.max_recv_sge as u32,
            completions: attrs.max_cqe as u32,
            srq_requests: attrs.max_srq_wr as u32,
            srq_sges: attrs.max_srq_sge as u32,
        }
    }

    pub(super) fn as_raw(&self) -> (*mut bindings::ib_device, u32) {
        (self.device.raw, self.number)
    }
}
