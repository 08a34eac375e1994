// SPDX-License-Identifier: GPL-2.0-only

//! Something to say when the kernel panics.
//!
//! C header: [`include/linux/panic_notifier.h`](srctree/include/linux/panic_notifier.h)

use super::bindings;
use kernel::error::to_result;
use kernel::ffi::{c_int, c_ulong, c_void};
use kernel::prelude::*;
use kernel::sync::Arc;
use kernel::types::Opaque;

/// What a [`Notifier`] calls.
pub trait LastWords: Send + Sync + 'static {
    /// Every other CPU has stopped, perhaps with a lock held.
    fn say(&self);
}

#[repr(C)]
struct Item<T> {
    block: Opaque<bindings::notifier_block>,
    speaker: Arc<T>,
}

/// An entry of the panic notifier chain.
///
/// # Invariants
///
/// The item's block is in the chain, and calls `notify::<T>`.
pub struct Notifier<T>(KBox<Item<T>>);

// SAFETY: The chain locks its blocks itself, and the speaker is `Send` and `Sync`.
unsafe impl<T: LastWords> Send for Notifier<T> {}
// SAFETY: As above.
unsafe impl<T: LastWords> Sync for Notifier<T> {}

impl<T: LastWords> Notifier<T> {
    /// It stays in the chain until it is dropped.
    pub fn register(speaker: Arc<T>) -> Result<Self> {
        let block = Opaque::new(bindings::notifier_block {
            notifier_call: Some(notify::<T>),
            ..Default::default()
        });
        let item = KBox::new(Item { block, speaker }, GFP_KERNEL)?;
        // SAFETY: The item stays in its box until `drop` has taken it out of the chain.
        to_result(unsafe { bindings::shim_register_panic_notifier(item.block.get()) })?;
        Ok(Self(item))
    }
}

impl<T> Drop for Notifier<T> {
    fn drop(&mut self) {
        // SAFETY: By the type's invariant.
        unsafe { bindings::shim_unregister_panic_notifier(self.0.block.get()) }
    }
}

/// # Safety
///
/// `block` must be the start of a live `Item<T>`.
unsafe extern "C" fn notify<T: LastWords>(
    block: *mut bindings::notifier_block,
    _action: c_ulong,
    _message: *mut c_void,
) -> c_int {
    // SAFETY: By the caller's promise.
    unsafe { &*block.cast::<Item<T>>() }.speaker.say();
    0
}
