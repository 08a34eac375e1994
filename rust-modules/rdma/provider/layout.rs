// SPDX-License-Identifier: GPL-2.0-only

//! Where a provider's data lies: the core allocates room for it after each of its own structs.
//!
//! The `# Safety` sections of this folder use three words, each for a provider `T`:
//!
//! - A device is *active* from the call of `ib_register_device` by a
//!   [`Registration<T>`](super::Registration) until that has unregistered it. The core calls the
//!   operations of `T` on active devices only.
//! - An object is *new* during the call of its `create_` operation. The core has then allocated the
//!   size that the table of operations gives, has set `device` to an active device, and has shown
//!   the object to nobody. For an MR, `regions` does that itself.
//! - An object is *live* from the success of that call until its `destroy_` operation returns,
//!   after which the core frees it. A ULP uses live objects only, and destroys them all before its
//!   `remove` callback returns, so their device is active.

use super::super::bindings as c;
use super::{errno, Provider};
use crate::wire::verbs::AddressVector;
use kernel::ffi::c_int;
use kernel::prelude::*;

/// One of the core's structs, and then the provider's data.
#[repr(C)]
pub(super) struct Extended<C, D> {
    core: C,
    data: D,
}

impl<C, D> Extended<C, D> {
    /// The bytes that the core has to allocate.
    pub(super) const SIZE: usize = {
        // `kmalloc` promises no more.
        assert!(align_of::<D>() <= align_of::<u64>());
        size_of::<Self>()
    };

    /// Where the data of `core` lies.
    pub(super) fn data(core: *mut C) -> *mut D {
        core.wrapping_byte_add(core::mem::offset_of!(Self, data))
            .cast()
    }
}

/// A struct that the core makes on a device of `T`.
pub(super) trait Object<T: Provider>: Sized {
    /// What follows the struct.
    type Data: Copy;

    /// The bytes that the core has to allocate.
    const SIZE: usize = Extended::<Self, Self::Data>::SIZE;

    /// The offset of the member `device`.
    const DEVICE: usize;
}

macro_rules! objects {
    ($($core:ty => $data:ty,)*) => {$(
        impl<T: Provider> Object<T> for $core {
            type Data = $data;
            const DEVICE: usize = core::mem::offset_of!($core, device);
        }
    )*};
}

objects! {
    c::ib_pd => T::Pd,
    c::ib_mr => (T::Mr, *mut c::ib_umem),
    c::ib_ah => (AddressVector, T::Ah),
    c::ib_cq => T::Cq,
    c::ib_srq => T::Srq,
    c::ib_qp => T::Qp,
}

/// The provider of `device`.
///
/// # Safety
///
/// `device` must be an active device of `T` for all of `'a`.
pub(super) unsafe fn provider<'a, T: Provider>(device: *mut c::ib_device) -> &'a T {
    // SAFETY: `Registration::new` writes a `T` here before the device is active, and nothing
    // changes or drops it until the device no longer is.
    unsafe { &*Extended::<_, T>::data(device) }
}

/// The provider of `object`.
///
/// # Safety
///
/// `object` must be a new or live object of `T` for all of `'a`.
unsafe fn provider_of<'a, T: Provider, C: Object<T>>(object: *mut C) -> &'a T {
    // SAFETY: `DEVICE` is the offset of the pointer to the device, which the core sets once, and
    // which is active while the object is new or live.
    unsafe {
        provider(
            object
                .byte_add(C::DEVICE)
                .cast::<*mut c::ib_device>()
                .read(),
        )
    }
}

/// The data of `object`.
///
/// # Safety
///
/// `object` must be a live object of `T`.
pub(super) unsafe fn data<T: Provider, C: Object<T>>(object: *mut C) -> C::Data {
    // SAFETY: `create` wrote the data before the object became live, and nothing writes it again.
    unsafe { Extended::<C, C::Data>::data(object).read() }
}

/// The provider and the data of `object`.
///
/// # Safety
///
/// `object` must be a live object of `T` for all of `'a`.
pub(super) unsafe fn parts<'a, T: Provider, C: Object<T>>(object: *mut C) -> (&'a T, C::Data) {
    // SAFETY: Both calls ask for a live object, which the caller passes.
    unsafe { (provider_of(object), data::<T, C>(object)) }
}

/// Gives `object` the data that `make` returns. Returns 0, or the errno of `make`.
///
/// # Safety
///
/// `object` must be a new object of `T`.
pub(super) unsafe fn create<T: Provider, C: Object<T>>(
    object: *mut C,
    make: impl FnOnce(&T) -> Result<C::Data>,
) -> c_int {
    // SAFETY: The object stays new until the caller returns to the core.
    let made = make(unsafe { provider_of(object) });
    // SAFETY: A new object has `C::SIZE` bytes, and nobody else sees them yet.
    errno(made.map(|data| unsafe { Extended::<C, C::Data>::data(object).write(data) }))
}
