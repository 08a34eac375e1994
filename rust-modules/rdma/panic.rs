// SPDX-License-Identifier: GPL-2.0-only

//! A call when the kernel panics.
//!
//! C header: [`include/linux/panic_notifier.h`](srctree/include/linux/panic_notifier.h)

use super::bindings;
use kernel::error::to_result;
use kernel::ffi::{c_int, c_ulong, c_void};
use kernel::prelude::*;
use kernel::sync::Arc;
use kernel::types::Opaque;

/// What a [`PanicNotifier`] calls.
pub trait PanicHandler: Send + Sync + 'static {
    /// Runs after every other CPU has stopped, perhaps with a lock held.
    fn on_panic(&self);
}

#[repr(C)]
struct Item<T> {
    block: Opaque<bindings::notifier_block>,
    handler: Arc<T>,
}

/// An entry of the panic notifier chain.
///
/// # Invariants
///
/// The item's block is in the chain, and calls `notify::<T>`. The item is not moved or borrowed
/// mutably.
pub struct PanicNotifier<T>(KBox<Item<T>>);

// SAFETY: Any thread may take a block out of the chain, and a `PanicHandler` is `Send` and `Sync`.
unsafe impl<T: PanicHandler> Send for PanicNotifier<T> {}
// SAFETY: No method takes a shared reference.
unsafe impl<T: PanicHandler> Sync for PanicNotifier<T> {}

impl<T: PanicHandler> PanicNotifier<T> {
    /// Puts `handler` in the chain, until the result is dropped.
    pub fn register(handler: Arc<T>) -> Result<Self> {
        let block = Opaque::new(bindings::notifier_block {
            notifier_call: Some(notify::<T>),
            ..Default::default()
        });
        let item = KBox::new(Item { block, handler }, GFP_KERNEL)?;
        // SAFETY: The block starts an `Item<T>`, as `notify` asks, which stays in its box until
        // `drop` has taken it out of the chain.
        to_result(unsafe { bindings::shim_register_panic_notifier(item.block.get()) })?;
        Ok(Self(item))
    }
}

impl<T> Drop for PanicNotifier<T> {
    fn drop(&mut self) {
        // SAFETY: By the type's invariant the block is in the chain. The call waits for a grace
        // period, so no walk of the chain sees the block afterwards.
        unsafe { bindings::shim_unregister_panic_notifier(self.0.block.get()) }
    }
}

/// # Safety
///
/// `block` must be the start of a live `Item<T>`.
unsafe extern "C" fn notify<T: PanicHandler>(
    block: *mut bindings::notifier_block,
    _action: c_ulong,
    _message: *mut c_void,
) -> c_int {
    // SAFETY: `register` gives this function only to the block that starts an `Item<T>`, and `drop`
    // waits for this call before it frees the item.
    unsafe { &*block.cast::<Item<T>>() }.handler.on_panic();
    0
}
