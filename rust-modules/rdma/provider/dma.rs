// SPDX-License-Identifier: GPL-2.0-only

//! The memory that work requests name.

use super::super::bindings as c;
use crate::wire::verbs::Sge;

/// Access to the memory of SGEs. With no DMA device, an SGE's address is a kernel virtual address.
///
/// # Invariants
///
/// The methods are given only SGEs that are posted, as [`VirtualDma::new`] defines that.
pub struct VirtualDma(());

impl VirtualDma {
    /// Lends the right to use posted memory.
    ///
    /// # Safety
    ///
    /// Each SGE that is passed to the value must be *posted*: it has the HCA's local DMA key, and
    /// is an exact copy from a request that the provider has accepted, has not completed yet, and
    /// whose queue has not been reset or destroyed since. Only the SGE of a receive may be written.
    pub unsafe fn new() -> Self {
        Self(())
    }

    /// Fills `to` from the start of `from`.
    ///
    /// # Panics
    ///
    /// If `from` is shorter than `to`.
    pub fn read(&self, from: &Sge, to: &mut [u8]) {
        let from = place(from, 0, to.len());
        // SAFETY: By the type's invariant the SGE is posted, so its ULP keeps it allocated. `place`
        // has checked the length, and `to` is borrowed uniquely, so it is not posted memory.
        unsafe { c::shim_memcpy(to.as_mut_ptr().cast(), from, to.len()) }
    }

    /// Copies `from` to byte `offset` of `to`.
    ///
    /// # Panics
    ///
    /// If `to` has no room for `from` there.
    pub fn write(&self, to: &Sge, offset: usize, from: &[u8]) {
        let to = place(to, offset, from.len());
        // SAFETY: By the type's invariant the SGE is a posted receive's, so its ULP keeps it
        // allocated and has lent it to the HCA. `place` has checked the length.
        unsafe { c::shim_memcpy(to, from.as_ptr().cast(), from.len()) }
    }
}

/// The address of `len` bytes at `offset` of `sge`.
fn place(sge: &Sge, offset: usize, len: usize) -> *mut kernel::ffi::c_void {
    let end = offset.checked_add(len);
    assert!(end.is_some_and(|end| end <= sge.len as usize));
    (sge.address as usize).wrapping_add(offset) as *mut _
}
