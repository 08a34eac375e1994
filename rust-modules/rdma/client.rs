// SPDX-License-Identifier: GPL-2.0-only

//! Devices, as a kernel client of the RDMA core sees them.
//!
//! C header: [`include/rdma/ib_verbs.h`](srctree/include/rdma/ib_verbs.h)

use super::bindings;
use super::sync::{locked, Signal};
use core::ptr;
use core::sync::atomic::{AtomicBool, Ordering};
use kernel::error::to_result;
use kernel::prelude::*;

#[derive(Clone, Copy)]
struct Entry {
    /// Null in a free entry.
    device: *mut bindings::ib_device,
    users: usize,
    leaving: bool,
}

const FREE: Entry = Entry {
    device: ptr::null_mut(),
    users: 0,
    leaving: false,
};

/// The core hands `add` no context, so the table has to be global.
static mut DEVICES: [Entry; 32] = [FREE; 32];
static RELEASED: Signal = Signal::new();
static REGISTERED: AtomicBool = AtomicBool::new(false);

fn with_devices<R>(f: impl FnOnce(&mut [Entry; 32]) -> R) -> R {
    // SAFETY: The shim defines the lock statically, and this is the only use of `DEVICES`.
    unsafe { locked(&raw mut bindings::shim_client_lock, &raw mut DEVICES, f) }
}

/// This module's `struct ib_client`. [`Device::open`] finds devices while it lives.
pub struct Client(KBox<kernel::types::Opaque<bindings::ib_client>>);

// SAFETY: Only the core touches the struct, and any thread may unregister it.
unsafe impl Send for Client {}
// SAFETY: A shared reference allows nothing.
unsafe impl Sync for Client {}

impl Client {
    /// A module registers once in its life.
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
        // SAFETY: The struct stays where it is until `drop` has unregistered it.
        to_result(unsafe { bindings::ib_register_client(client.get()) })?;
        Ok(Self(client))
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        // SAFETY: `register` registered it.
        unsafe { bindings::ib_unregister_client(self.0.get()) }
    }
}

extern "C" fn add(device: *mut bindings::ib_device) -> c_int {
    with_devices(
        |entries| match entries.iter_mut().find(|entry| entry.device.is_null()) {
            Some(entry) => {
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
        with_devices(|entries| {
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

// SAFETY: Any thread may use a `struct ib_device`, and several at once.
unsafe impl Send for Device {}
// SAFETY: As above.
unsafe impl Sync for Device {}

impl Device {
    /// The device with this name, which cannot be removed until the value is dropped.
    pub fn open(name: &str) -> Result<Self> {
        with_devices(|entries| {
            let index = entries.iter().position(|entry| {
                !entry.device.is_null() && !entry.leaving && {
                    // SAFETY: A device in the table is registered, so it has a name.
                    let own =
                        unsafe { CStr::from_char_ptr(bindings::shim_device_name(entry.device)) };
                    own.to_bytes() == name.as_bytes()
                }
            });
            let index = index.ok_or(ENODEV)?;
            entries[index].users += 1;
            Ok(Self {
                raw: entries[index].device,
                index,
            })
        })
    }

    /// One of its ports, counting from 1.
    pub fn port(self, number: u32) -> Result<Port> {
        // SAFETY: By the type's invariant.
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
        with_devices(|entries| entries[self.index].users += 1);
        Self { ..*self }
    }
}

impl Drop for Device {
    fn drop(&mut self) {
        with_devices(|entries| entries[self.index].users -= 1);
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

/// A port of a registered device.
///
/// # Invariants
///
/// The device has a port with this number.
#[derive(Clone)]
pub struct Port {
    device: Device,
    number: u32,
}

impl Port {
    /// The address at which the port reaches itself.
    pub fn address(&self) -> Result<Address> {
        let (device, number) = self.as_raw();
        let mut attributes = bindings::ib_port_attr::default();
        // SAFETY: The port exists by the type's invariant, and `attributes` is ours.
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
                // SAFETY: As above. Every bit pattern is a valid `raw`.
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
                (gid != [0; 16] && gid[..2] != [0xfe, 0x80]).then_some(Address::Gid(gid, index))
            })
            .ok_or(ENOENT)
    }

    pub(super) fn as_raw(&self) -> (*mut bindings::ib_device, u32) {
        (self.device.raw, self.number)
    }
}
