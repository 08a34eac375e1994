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

/// An interrupt with a [`Handler`]. Dropping it waits for the handler, and may sleep.
///
/// # Invariants
///
/// The item's work is initialised to call `run::<T>`. The item is not moved or borrowed mutably.
pub struct Interrupt<T>(KBox<Item<T>>);

// SAFETY: Any thread may wait for an `irq_work`, and a `Handler` is `Send` and `Sync`.
unsafe impl<T: Handler> Send for Interrupt<T> {}
// SAFETY: A shared reference only queues the work, which `irq_work_queue` claims atomically.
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
        // SAFETY: Nobody else has the work yet. It starts an `Item<T>`, as `run` asks, which stays
        // in its box until `drop` has waited for it.
        unsafe { bindings::shim_init_irq_work(item.work.get(), Some(run::<T>)) };
        Ok(Self(item))
    }

    /// Interrupts this CPU as soon as it allows that. Any context may call this.
    pub fn raise(&self) {
        // SAFETY: By the type's invariant the work is initialised.
        unsafe { bindings::irq_work_queue(self.0.work.get()) };
    }
}

impl<T> Drop for Interrupt<T> {
    fn drop(&mut self) {
        // SAFETY: By the type's invariant the work is initialised, and nobody can raise it any
        // more. `irq_work_sync` sees only the latest run of the handler. One on another CPU has
        // interrupts off, so it ends within a grace period.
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
    // SAFETY: `Interrupt::new` gives this function only to the work that starts an `Item<T>`, and
    // `drop` waits for this call before it frees the item.
    unsafe { &*work.cast::<Item<T>>() }.handler.handle();
}

/// Runs `f`, which must not sleep, with softirqs held back, and then the softirqs that it has
/// raised.
///
/// This is for a task that has interrupts on.
pub fn without_softirqs(f: impl FnOnce()) {
    // SAFETY: The call only raises a count of this CPU's, which the call below lowers again.
    unsafe { bindings::shim_local_bh_disable() };
    f();
    // SAFETY: This undoes the call above, on the same CPU, since that also stops preemption.
    unsafe { bindings::shim_local_bh_enable() };
}
