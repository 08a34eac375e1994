// SPDX-License-Identifier: GPL-2.0-only

//! A lock for any context, and waits for conditions.
//!
//! C headers: [`include/linux/spinlock.h`](srctree/include/linux/spinlock.h),
//! [`include/linux/wait_bit.h`](srctree/include/linux/wait_bit.h)

use super::bindings;
use core::cell::UnsafeCell;
use core::mem::MaybeUninit;
use kernel::prelude::*;
use kernel::types::Opaque;

/// A lockdep class. [`new_irq_lock!`] makes one for each place that calls it.
pub struct LockClass(UnsafeCell<MaybeUninit<bindings::lock_class_key>>);

// SAFETY: Only lockdep touches the key, under its own lock.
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
#[pin_data]
pub struct IrqLock<T> {
    #[pin]
    lock: Opaque<bindings::spinlock_t>,
    data: UnsafeCell<T>,
}

// SAFETY: The lock lends `T` to one thread at a time, and has no ties to any thread.
unsafe impl<T: Send> Sync for IrqLock<T> {}
// SAFETY: As above.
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
            data: UnsafeCell::new(value),
        })
    }

    /// Runs `f`, which must not sleep, with the lock held.
    pub fn with<R>(&self, f: impl FnOnce(&mut T) -> R) -> R {
        // SAFETY: `new` initialised the lock, and nothing else reaches `data`.
        unsafe { locked(self.lock.get(), self.data.get(), f) }
    }

    /// As [`IrqLock::with`], but gives up if the lock is taken.
    pub fn try_with<R>(&self, f: impl FnOnce(&mut T) -> R) -> Option<R> {
        let mut flags = 0;
        // SAFETY: `new` initialised the lock, and holding it makes the reference unique.
        unsafe {
            bindings::shim_spin_trylock_irqsave(self.lock.get(), &mut flags).then(|| {
                let result = f(&mut *self.data.get());
                bindings::shim_spin_unlock_irqrestore(self.lock.get(), flags);
                result
            })
        }
    }
}

/// Runs `f` on `data` with `lock` held.
///
/// # Safety
///
/// `lock` must be initialised, and `data` must be valid and only ever used under it.
pub(super) unsafe fn locked<T, R>(
    lock: *mut bindings::spinlock_t,
    data: *mut T,
    f: impl FnOnce(&mut T) -> R,
) -> R {
    // SAFETY: By the caller's promise, holding `lock` makes the reference unique.
    unsafe {
        let flags = bindings::shim_spin_lock_irqsave(lock);
        let result = f(&mut *data);
        bindings::shim_spin_unlock_irqrestore(lock, flags);
        result
    }
}

/// Wakes those who wait for some state to change. Only its address matters.
#[derive(Default)]
pub struct Signal(#[allow(dead_code)] u8);

impl Signal {
    /// A signal that nobody waits for yet.
    pub const fn new() -> Self {
        Self(0)
    }

    /// Has every waiter look again. Safe in any context.
    pub fn notify(&self) {
        // SAFETY: The address is only hashed.
        unsafe { bindings::shim_wake_up_var(self.key()) }
    }

    /// Sleeps until `done`, which must not sleep itself, says so.
    pub fn wait(&self, mut done: impl FnMut() -> bool) {
        let mut done: &mut dyn FnMut() -> bool = &mut done;
        // SAFETY: `ask` gets the pointer that it expects, and only during this call.
        unsafe { bindings::shim_wait_var_event(self.key(), Some(ask), (&raw mut done).cast()) }
    }

    /// Sleeps until `probe`, which must not sleep itself, has a value, or for `ms` at most.
    pub fn wait_for<T>(&self, ms: u32, mut probe: impl FnMut() -> Option<T>) -> Option<T> {
        let mut value = None;
        let mut done: &mut dyn FnMut() -> bool = &mut || {
            value = value.take().or_else(&mut probe);
            value.is_some()
        };
        // SAFETY: `ask` gets the pointer that it expects, and only during this call.
        unsafe {
            bindings::shim_wait_var_event_timeout(self.key(), Some(ask), (&raw mut done).cast(), ms)
        };
        value
    }

    /// As [`Signal::wait`], but for `ms` at most, and a signal to the task ends it with an error.
    pub fn wait_interruptibly(&self, ms: u32, mut done: impl FnMut() -> bool) -> Result {
        let mut done: &mut dyn FnMut() -> bool = &mut done;
        // SAFETY: `ask` gets the pointer that it expects, and only during this call.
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
/// `done` must point to a live `&mut dyn FnMut() -> bool`.
unsafe extern "C" fn ask(done: *mut kernel::ffi::c_void) -> bool {
    // SAFETY: By the caller's promise.
    unsafe { (*done.cast::<&mut dyn FnMut() -> bool>())() }
}

/// ETIMEDOUT, which the `kernel` crate has not always had.
pub fn timed_out() -> Error {
    Error::from_errno(-(kernel::bindings::ETIMEDOUT as i32))
}
