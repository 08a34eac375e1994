// SPDX-License-Identifier: GPL-2.0-only

//! A hard interrupt that software raises.
//!
//! C header: [`include/linux/irq_work.h`](srctree/include/linux/irq_work.h)

use super::bindings;
use kernel::prelude::*;
use kernel::sync::Arc;
use kernel::types::Opaque;

/// What an [`Interrupt`] calls.
pub trait Handler: Send + Sync + 'static {
    /// Runs with interrupts off, perhaps on several CPUs at once.
    fn handle(&self);
}

#[repr(C)]
struct Item<T> {
    work: Opaque<bindings::irq_work>,
    handler: Arc<T>,
}

/// Dropping it waits for its handler, and may sleep.
///
/// # Invariants
///
/// The item's work is initialised to call `run::<T>`.
pub struct Interrupt<T>(KBox<Item<T>>);

// SAFETY: Any CPU may queue an `irq_work`, and the handler is `Send` and `Sync`.
unsafe impl<T: Handler> Send for Interrupt<T> {}
// SAFETY: As above.
unsafe impl<T: Handler> Sync for Interrupt<T> {}

impl<T: Handler> Interrupt<T> {
    /// An interrupt that is not raised yet.
    pub fn new(handler: Arc<T>) -> Result<Self> {
        let item = KBox::new(
            Item {
                work: Opaque::uninit(),
                handler,
            },
            GFP_KERNEL,
        )?;
        // SAFETY: The item stays in its box until `drop` has waited for it.
        unsafe { bindings::shim_init_irq_work(item.work.get(), Some(run::<T>)) };
        Ok(Self(item))
    }

    /// Interrupts this CPU as soon as it allows that. Safe in any context.
    pub fn raise(&self) {
        // SAFETY: By the type's invariant.
        unsafe { bindings::irq_work_queue(self.0.work.get()) };
    }
}

impl<T> Drop for Interrupt<T> {
    fn drop(&mut self) {
        // SAFETY: By the type's invariant. `irq_work_sync` sees only the latest run of the handler.
        // One on another CPU has interrupts off, so it ends within a grace period.
        unsafe {
            bindings::irq_work_sync(self.0.work.get());
            bindings::synchronize_rcu();
        }
    }
}

/// # Safety
///
/// `work` must be the start of a live `Item<T>`.
unsafe extern "C" fn run<T: Handler>(work: *mut bindings::irq_work) {
    // SAFETY: By the caller's promise.
    unsafe { &*work.cast::<Item<T>>() }.handler.handle();
}
