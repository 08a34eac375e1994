// SPDX-License-Identifier: GPL-2.0-only

//! Memory that the kernel reads and writes at any time, so that no reference to it ever exists.

use super::Errno;
use rustix::mm::{MapFlags, MprotectFlags, ProtFlags, mmap, mmap_anonymous, mprotect, munmap};
use std::ffi::c_void;
use std::ops::Range;
use std::os::fd::AsFd;
use std::ptr;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst, fence};

const ACCESS: ProtFlags = ProtFlags::READ.union(ProtFlags::WRITE);

/// Addresses that every kind of process has, and leaves free.
const COMMON_ADDRESSES: Range<usize> = 0x6000_0000..0xa000_0000;
/// Where the next mapping is to be. With 0, the kernel chooses.
static NEXT_ADDRESS: AtomicUsize = AtomicUsize::new(0);

/// Gives later mappings the same addresses in every kind of process. A malformed request can have the
/// kernel take a pointer for another field, and the answer then depends on its value.
pub fn use_common_addresses() {
    NEXT_ADDRESS.store(COMMON_ADDRESSES.start, SeqCst);
}

/// The hint for `mmap`. It leaves a page free after the `len` bytes.
fn next_address(len: usize) -> *mut c_void {
    let page = rustix::param::page_size();
    let after = |address: usize| {
        let next = address.saturating_add(len.next_multiple_of(page) + page);
        let next = if COMMON_ADDRESSES.contains(&next) {
            next
        } else {
            COMMON_ADDRESSES.start
        };
        (address != 0).then_some(next)
    };
    ptr::without_provenance_mut(
        NEXT_ADDRESS
            .fetch_update(SeqCst, SeqCst, after)
            .unwrap_or(0),
    )
}

pub struct Mapping {
    start: *mut u8,
    len: usize,
    /// The bytes after it that are mapped too, but cannot be touched.
    guard_len: usize,
}

// SAFETY: Its bytes are only ever copied, and the kernel changes them from other threads anyway.
unsafe impl Send for Mapping {}
// SAFETY: As for `Send`.
unsafe impl Sync for Mapping {}

impl Mapping {
    /// Zeroed pages.
    pub fn new(len: usize) -> Result<Self, Errno> {
        // SAFETY: The address is only a hint, so nothing is replaced.
        let start =
            unsafe { mmap_anonymous(next_address(len), len, ACCESS, MapFlags::PRIVATE) }?.cast();
        Ok(Self {
            start,
            len,
            guard_len: 0,
        })
    }

    /// Zeroed pages with at least `len` bytes, at whose end every access faults.
    pub fn guarded(len: usize) -> Result<Self, Errno> {
        let page = rustix::param::page_size();
        let mut mapping = Self::new(len.max(1).next_multiple_of(page) + page)?;
        (mapping.len, mapping.guard_len) = (mapping.len - page, page);
        // SAFETY: That page is the mapping's own, and now lies past its length.
        unsafe {
            mprotect(
                mapping.start.add(mapping.len).cast(),
                page,
                MprotectFlags::empty(),
            )
        }?;
        Ok(mapping)
    }

    /// Pages that a device shares.
    pub fn of(file: impl AsFd, offset: u64, len: usize) -> Result<Self, Errno> {
        // SAFETY: The address is only a hint, so nothing is replaced.
        let start = unsafe {
            mmap(
                next_address(len),
                len,
                ACCESS,
                MapFlags::SHARED,
                file,
                offset,
            )
        }?
        .cast();
        Ok(Self {
            start,
            len,
            guard_len: 0,
        })
    }

    pub fn size(&self) -> usize {
        self.len
    }

    /// The address of the byte at `offset`, as the kernel's ABIs take it.
    pub fn address(&self, offset: usize) -> u64 {
        (self.start.expose_provenance() + offset) as u64
    }

    pub fn offset_of(&self, address: u64) -> Option<usize> {
        let offset = usize::try_from(address.checked_sub(self.address(0))?).ok()?;
        (offset < self.len).then_some(offset)
    }

    pub fn holds(&self, offset: usize, len: usize) -> bool {
        offset <= self.len && len <= self.len - offset
    }

    pub fn copy_to(&self, offset: usize, bytes: &mut [u8]) {
        fence(SeqCst);
        // SAFETY: `place` has checked the range, which cannot overlap a Rust value.
        unsafe {
            ptr::copy_nonoverlapping(
                self.place(offset, bytes.len()),
                bytes.as_mut_ptr(),
                bytes.len(),
            )
        };
    }

    pub fn write(&self, offset: usize, bytes: &[u8]) {
        // SAFETY: `place` has checked the range, which cannot overlap a Rust value.
        unsafe {
            ptr::copy_nonoverlapping(bytes.as_ptr(), self.place(offset, bytes.len()), bytes.len())
        };
        fence(SeqCst);
    }

    /// Reads a queue's index in one access, and before the entries that it covers.
    pub fn index(&self, offset: usize) -> u32 {
        assert!(offset.is_multiple_of(4));
        // SAFETY: The place is aligned, and within the mapping.
        let index = unsafe { self.place(offset, 4).cast::<u32>().read_volatile() };
        fence(SeqCst);
        index
    }

    /// Writes a queue's index in one access, and after the entries that it covers.
    pub fn set_index(&self, offset: usize, index: u32) {
        assert!(offset.is_multiple_of(4));
        fence(SeqCst);
        // SAFETY: The place is aligned, and within the mapping.
        unsafe { self.place(offset, 4).cast::<u32>().write_volatile(index) };
    }

    /// Runs `call` while a write to the mapping faults.
    pub fn while_read_only<T>(&self, call: impl FnOnce() -> T) -> T {
        // SAFETY: The pages are the mapping's own. A write to them meanwhile ends the process, and does no other harm.
        let protect =
            |flags| unsafe { mprotect(self.start.cast(), self.len, flags) }.expect("mprotect");
        protect(MprotectFlags::READ);
        let result = call();
        protect(MprotectFlags::READ | MprotectFlags::WRITE);
        result
    }

    fn place(&self, offset: usize, len: usize) -> *mut u8 {
        assert!(self.holds(offset, len));
        self.start.wrapping_add(offset)
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // A program can make a few allocations fail, and `munmap` with them.
        for _ in 0..8 {
            // SAFETY: A constructor made this mapping, and nothing refers to it.
            if unsafe { munmap(self.start.cast(), self.len + self.guard_len) }.is_ok() {
                break;
            }
        }
    }
}
