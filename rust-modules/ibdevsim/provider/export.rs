// SPDX-License-Identifier: GPL-2.0-only

//! `ibdevsim_control`, for other modules. `ibdevsim.h` declares it.

use crate::rdma::sync::GlobalLock;
use crate::simulator::Simulator;
use kernel::ffi::c_char;
use kernel::prelude::*;
use kernel::sync::Arc;

static SIMULATOR: GlobalLock<Option<Arc<Simulator>>> = GlobalLock::new(None);

/// Has `ibdevsim_control` serve a simulator until this value is dropped.
pub(crate) struct Export(());

impl Export {
    pub(crate) fn new(simulator: Arc<Simulator>) -> Self {
        // Dropping a simulator sleeps, so it is done outside the lock.
        drop(SIMULATOR.with(|served| served.replace(simulator)));
        Self(())
    }
}

impl Drop for Export {
    fn drop(&mut self) {
        drop(SIMULATOR.with(Option::take));
    }
}

/// # Safety
///
/// `control` must be a C string that does not change during the call, and `reply` must be valid for
/// writes of `size` bytes.
#[no_mangle]
unsafe extern "C" fn ibdevsim_control(
    control: *const c_char,
    reply: *mut c_char,
    size: usize,
) -> isize {
    let Some(simulator) = SIMULATOR.with(|served| served.clone()) else {
        return ENODEV.to_errno() as isize;
    };
    // SAFETY: The calling module passes a C string, and leaves it alone until we return.
    let control = unsafe { CStr::from_char_ptr(control) }.to_str();
    match control
        .map_err(|_| EINVAL)
        .and_then(|control| simulator.control(control))
    {
        Ok(text) if size == 0 || text.is_empty() => 0,
        Ok(text) => {
            let len = text.len().min(size);
            // SAFETY: The calling module has room for `size` bytes in `reply`, and `text` is an
            // allocation of our own, so they do not overlap.
            unsafe { core::ptr::copy_nonoverlapping(text.as_ptr(), reply, len) };
            len as isize
        }
        Err(error) => error.to_errno() as isize,
    }
}
