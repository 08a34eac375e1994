// SPDX-License-Identifier: GPL-2.0-only

//! `ibdevsim_control`, for other modules. `ibdevsim.h` declares it.

use crate::simulator::Simulator;
use core::ptr;
use core::sync::atomic::{AtomicPtr, Ordering};
use kernel::ffi::c_char;
use kernel::prelude::*;
use kernel::sync::Arc;

static SIMULATOR: AtomicPtr<Simulator> = AtomicPtr::new(ptr::null_mut());

/// Serves the function until the module exits. Its callers hold a reference on the module.
pub(crate) struct Export {
    _simulator: Arc<Simulator>,
}

impl Export {
    pub(crate) fn new(simulator: Arc<Simulator>) -> Self {
        SIMULATOR.store(
            ptr::from_ref::<Simulator>(&simulator).cast_mut(),
            Ordering::Release,
        );
        Self {
            _simulator: simulator,
        }
    }
}

impl Drop for Export {
    fn drop(&mut self) {
        SIMULATOR.store(ptr::null_mut(), Ordering::Release);
    }
}

/// # Safety
///
/// `control` must be a C string, `reply` must have room for `size` bytes, and the caller must hold
/// a reference on this module.
#[no_mangle]
unsafe extern "C" fn ibdevsim_control(
    control: *const c_char,
    reply: *mut c_char,
    size: usize,
) -> isize {
    // SAFETY: By the caller's promise, the module does not exit, so an `Export` keeps this alive.
    let (simulator, control) = unsafe {
        (
            SIMULATOR.load(Ordering::Acquire).as_ref(),
            CStr::from_char_ptr(control),
        )
    };
    match simulator
        .ok_or(ENODEV)
        .and_then(|simulator| simulator.control(control.to_str().map_err(|_| EINVAL)?))
    {
        Ok(text) if size == 0 || text.is_empty() => 0,
        Ok(text) => {
            let len = text.len().min(size);
            // SAFETY: By the caller's promise.
            unsafe { ptr::copy_nonoverlapping(text.as_ptr(), reply, len) };
            len as isize
        }
        Err(error) => error.to_errno() as isize,
    }
}
