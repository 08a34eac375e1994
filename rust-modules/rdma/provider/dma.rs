// SPDX-License-Identifier: GPL-2.0-only

//! The memory that work requests name.

use super::super::bindings as c;

/// Access to memory by its DMA address, which with no DMA device is a kernel virtual address.
///
/// # Invariants
///
/// The methods are given only bytes that are *lent*, as [`VirtualDma::new`] defines that.
pub struct VirtualDma(());

impl VirtualDma {
    /// Gives the right to use lent memory.
    ///
    /// # Safety
    ///
    /// All bytes that are passed to the value must be *lent* to the HCA, and may be written only if they were lent
    /// for that. Bytes are lent in two ways:
    ///
    /// - A ULP names them with the local DMA key, in a request that the provider has accepted and has not completed
    ///   yet, and whose queue has not been reset or destroyed since.
    /// - They lie within the extent of an MR that is valid.
    pub unsafe fn new() -> Self {
        Self(())
    }

    /// Fills `to` from `address` on.
    pub fn read(&self, address: u64, to: &mut [u8]) {
        // SAFETY: By the type's invariant the bytes are lent, so their owner keeps them allocated or pinned. `to` is
        // borrowed uniquely, so it is not lent memory.
        unsafe {
            c::shim_memcpy(
                to.as_mut_ptr().cast(),
                address as usize as *const _,
                to.len(),
            )
        }
    }

    /// Copies `from` to `address`.
    pub fn write(&self, address: u64, from: &[u8]) {
        // SAFETY: By the type's invariant the bytes are lent for writing, so their owner keeps them allocated or
        // pinned.
        unsafe { c::shim_memcpy(address as usize as *mut _, from.as_ptr().cast(), from.len()) }
    }
}
