// SPDX-License-Identifier: GPL-2.0-only

//! Locks for any context, and waits for conditions.
//!
//! C headers: [`include/linux/spinlock.h`](srctree/include/linux/spinlock.h),
//! [`include/linux/wait_bit.h`](srctree/include/linux/wait_bit.h)

use super::bindings;
use core::cell::{RefCell, UnsafeCell};
use core::mem::MaybeUninit;
use kernel::prelude::*;
use kernel::types::Opaque;

/// A lockdep class. [`new_irq_lock!`] makes one for each place that calls it.
pub struct LockClass(UnsafeCell<MaybeUninit<bindings::lock_class_key>>);

// SAFETY: Rust never reads or writes the key, and lockdep does so under its own lock.
unsafe impl Sync for LockClass {}

impl LockClass {
    /// A class of its own, once it is in a `static`.
    #[allow(clippy::new_without_default)]
    pub const fn new() -> Self {
        Self(UnsafeCell::new(MaybeUninit::zeroed()))
    }
}

/// Initialises an [`IrqLock`] with a lockdep class of its own.
#[macro_export]
macro_rules! new_irq_lock {
    ($name:literal, $value:expr) => {{
        static CLASS: $crate::rdma::sync::LockClass = $crate::rdma::sync::LockClass::new();
        $crate::rdma::sync::IrqLock::new($name, &CLASS, $value)
    }};
}

/// A spinlock that saves and restores the interrupt state, as verbs callers require.
///
/// # Invariants
///
/// `lock` is initialised, and `data` is touched only while it is held.
#[pin_data]
pub struct IrqLock<T> {
    #[pin]
    lock: Opaque<bindings::spinlock_t>,
    /// A kernel without SMP has no real spinlocks, so only this stops the holder from locking
    /// again.
    data: RefCell<T>,
}

// SAFETY: By the type's invariant one thread at a time touches `data`, so `T` need only be `Send`.
unsafe impl<T: Send> Sync for IrqLock<T> {}
// SAFETY: No guard outlives a call, so a lock that can be sent is not held, and is tied to no
// thread.
unsafe impl<T: Send> Send for IrqLock<T> {}

impl<T> IrqLock<T> {
    /// Use [`new_irq_lock!`].
    pub fn new(
        name: &'static core::ffi::CStr,
        class: &'static LockClass,
        value: T,
    ) -> impl PinInit<Self> {
        pin_init!(Self {
            // SAFETY: `slot` is pinned memory for a lock, and the name and the key are static.
            lock <- Opaque::ffi_init(|slot| unsafe {
                bindings::shim_spin_lock_init(slot, name.to_bytes().as_ptr().cast(), class.0.get().cast())
            }),
            data: RefCell::new(value),
        })
    }

    /// Runs `f`, which must not sleep or take this lock, with the lock held.
    pub fn with<R>(&self, f: impl FnOnce(&mut T) -> R) -> R {
        // SAFETY: By the type's invariant the lock is initialised, and `self` is borrowed
        // meanwhile.
        unsafe { locked(self.lock.get(), || f(&mut self.data.borrow_mut())) }
    }

    /// As [`IrqLock::with`], but gives up if the lock is taken.
    pub fn try_with<R>(&self, f: impl FnOnce(&mut T) -> R) -> Option<R> {
        let mut flags = 0;
        // SAFETY: By the type's invariant the lock is initialised.
        if !unsafe { bindings::shim_spin_trylock_irqsave(self.lock.get(), &mut flags) } {
            return None;
        }
        let result = self.data.try_borrow_mut().map(|mut data| f(&mut data));
        // SAFETY: This thread has just taken the lock, which gave it these flags.
        unsafe { bindings::shim_spin_unlock_irqrestore(self.lock.get(), flags) };
        result.ok()
    }
}

/// An [`IrqLock`] for a `static`. All those of a module share one spinlock, so they do not nest.
///
/// # Invariants
///
/// The cell is touched only while `shim_global_lock` is held.
pub struct GlobalLock<T>(RefCell<T>);

// SAFETY: By the type's invariant one thread at a time touches the cell, so `T` need only be
// `Send`.
unsafe impl<T: Send> Sync for GlobalLock<T> {}

impl<T> GlobalLock<T> {
    /// A lock around `value`.
    pub const fn new(value: T) -> Self {
        Self(RefCell::new(value))
    }

    /// Runs `f`, which must not sleep or take a global lock, with the lock held.
    pub fn with<R>(&self, f: impl FnOnce(&mut T) -> R) -> R {
        let lock = &raw mut bindings::shim_global_lock;
        // SAFETY: The shim defines and initialises the lock statically.
        unsafe { locked(lock, || f(&mut self.0.borrow_mut())) }
    }
}

/// Runs `f` with `lock` held.
///
/// # Safety
///
/// `lock` must be initialised, and stay valid during the call.
unsafe fn locked<R>(lock: *mut bindings::spinlock_t, f: impl FnOnce() -> R) -> R {
    // SAFETY: The caller passes an initialised lock.
    let flags = unsafe { bindings::shim_spin_lock_irqsave(lock) };
    let result = f();
    // SAFETY: This thread has just taken the lock, which gave it these flags.
    unsafe { bindings::shim_spin_unlock_irqrestore(lock, flags) };
    result
}

/// Wakes those who wait for some state to change. Only its address matters.
#[derive(Default)]
pub struct Signal(#[allow(dead_code)] u8);

impl Signal {
    /// A signal that nobody waits for yet.
    pub const fn new() -> Self {
        Self(0)
    }

    /// Has every waiter look again. Any context may call this.
    pub fn notify(&self) {
        // SAFETY: `wake_up_var` hashes and compares the address, and never follows it.
        unsafe { bindings::shim_wake_up_var(self.key()) }
    }

    /// Sleeps until `done`, which must not sleep itself, says so.
    pub fn wait(&self, mut done: impl FnMut() -> bool) {
        let mut done: &mut dyn FnMut() -> bool = &mut done;
        // SAFETY: The shim passes `ask` the pointer to `done`, on this thread and before it
        // returns.
        unsafe { bindings::shim_wait_var_event(self.key(), Some(ask), (&raw mut done).cast()) }
    }

    /// Sleeps until `probe`, which must not sleep itself, has a value.
    pub fn wait_for_value<T>(&self, mut probe: impl FnMut() -> Option<T>) -> T {
        let mut value = None;
        self.wait(|| {
            value = value.take().or_else(&mut probe);
            value.is_some()
        });
        value.expect("the wait ends with a value")
    }

    /// Sleeps until `probe`, which must not sleep itself, has a value, or for `ms` at most.
    pub fn wait_for<T>(&self, ms: u32, mut probe: impl FnMut() -> Option<T>) -> Option<T> {
        let mut value = None;
        let mut done: &mut dyn FnMut() -> bool = &mut || {
            value = value.take().or_else(&mut probe);
            value.is_some()
        };
        // SAFETY: The shim passes `ask` the pointer to `done`, on this thread and before it
        // returns.
        unsafe {
            bindings::shim_wait_var_event_timeout(self.key(), Some(ask), (&raw mut done).cast(), ms)
        };
        value
    }

    /// As [`Signal::wait`], but for `ms` at most, and a signal to the task ends it with an error.
    pub fn wait_interruptibly(&self, ms: u32, mut done: impl FnMut() -> bool) -> Result {
        let mut done: &mut dyn FnMut() -> bool = &mut done;
        // SAFETY: The shim passes `ask` the pointer to `done`, on this thread and before it
        // returns.
        kernel::error::to_result(unsafe {
            bindings::shim_wait_var_event_interruptible_timeout(
                self.key(),
                Some(ask),
                (&raw mut done).cast(),
                ms,
            )
        })
    }

    fn key(&self) -> *mut kernel::ffi::c_void {
        core::ptr::from_ref(self).cast_mut().cast()
    }
}

/// # Safety
///
/// `done` must point to a `&mut dyn FnMut() -> bool` that nothing else uses during the call.
unsafe extern "C" fn ask(done: *mut kernel::ffi::c_void) -> bool {
    // SAFETY: Each wait of `Signal` passes a closure on its own stack, and leaves it to the shim.
    unsafe { (*done.cast::<&mut dyn FnMut() -> bool>())() }
}

/// ETIMEDOUT, which the `kernel` crate has not always had.
pub fn timed_out() -> Error {
    Error::from_errno(-(kernel::bindings::ETIMEDOUT as i32))
}
