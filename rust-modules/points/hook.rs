// SPDX-License-Identifier: GPL-2.0-only

//! The binding layer: the calls from and to `shim.c`.

use crate::{bindings, blocks};
use kernel::error::to_result;
use kernel::ffi::c_ulong;
use kernel::prelude::*;

#[no_mangle]
extern "C" fn points_on_block(pc: c_ulong) {
    crate::on_block(pc);
}

/// # Safety
///
/// `module` must stay valid during the call.
#[no_mangle]
unsafe extern "C" fn points_on_unload(module: *const bindings::module) {
    // SAFETY: The module is valid by this function's contract, and any address may be asked about.
    blocks::expire(|pc| unsafe { bindings::shim_within_module(pc, module) });
}

/// Whether the current task may sleep here, although the code around expects no sleep.
pub(crate) fn may_pause() -> bool {
    // SAFETY: The call only reads the state of the current task and CPU.
    unsafe { bindings::shim_may_pause() }
}

pub(crate) fn pause_ms(ms: u32) {
    // SAFETY: The call touches no memory of ours.
    unsafe { bindings::shim_pause_ms(ms) }
}

/// Lends `pc` as a stack trace prints it. It works in any context.
pub(crate) fn with_symbol<T>(pc: usize, visit: impl FnOnce(&[u8]) -> T) -> T {
    let mut text = [0_u8; bindings::SHIM_SYMBOL_LEN as usize];
    // SAFETY: The call writes at most `KSYM_SYMBOL_LEN` bytes, and takes any address.
    let len = unsafe { bindings::shim_symbol(text.as_mut_ptr().cast(), pc) };
    visit(text.get(..len as usize).unwrap_or_default())
}

/// While it lives, the blocks of a module expire when that is unloaded.
pub(crate) struct Unloads(());

impl Unloads {
    pub(crate) fn watch() -> Result<Self> {
        // SAFETY: The shim's notifier is static, and `drop` removes it. The kernel refuses a second registration.
        to_result(unsafe { bindings::shim_watch_unloads() }).map(Self)
    }
}

impl Drop for Unloads {
    fn drop(&mut self) {
        // SAFETY: `watch` has registered the notifier.
        unsafe { bindings::shim_unwatch_unloads() }
    }
}
