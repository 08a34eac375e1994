// SPDX-License-Identifier: GPL-2.0-only

//! Memory that the kernel reads and writes at any time, so that no reference to it ever exists.

use super::Errno;
use rustix::mm::{MapFlags, ProtFlags, mmap, mmap_anonymous, munmap};
use std::ops::Range;
use std::os::fd::AsFd;
use std::ptr::null_mut;
use std::sync::atomic::{Ordering::SeqCst, fence};

const ACCESS: ProtFlags = ProtFlags::READ.union(ProtFlags::WRITE);

pub struct Mapping {
    start: *mut u8,
    len: usize,
}

impl Mapping {
    /// Zeroed pages.
    pub fn new(len: usize) -> Result<Self, Errno> {
        // SAFETY: The kernel chooses the address, so nothing is replaced.
        let start = unsafe { mmap_anonymous(null_mut(), len, ACCESS, MapFlags::PRIVATE) }?.cast();
        Ok(Self { start, len })
    }

    /// Pages that a device shares.
    pub fn of(file: impl AsFd, offset: u64, len: usize) -> Result<Self, Errno> {
        // SAFETY: The kernel chooses the address, so nothing is replaced.
        let start =
            unsafe { mmap(null_mut(), len, ACCESS, MapFlags::SHARED, file, offset) }?.cast();
        Ok(Self { start, len })
    }

    /// The address of the byte at `offset`, as the kernel's ABIs take it.
    pub fn address(&self, offset: usize) -> u64 {
        (self.start.expose_provenance() + offset) as u64
    }

    pub fn read(&self, range: Range<usize>) -> Vec<u8> {
        range.map(|offset| self.load::<u8>(offset)).collect()
    }

    pub fn write(&self, offset: usize, bytes: &[u8]) {
        (offset..)
            .zip(bytes)
            .for_each(|(offset, &byte)| self.store(offset, byte));
    }

    /// Reads a queue's index in one access, and before the entries that it covers.
    pub fn index(&self, offset: usize) -> u32 {
        let index = self.load(offset);
        fence(SeqCst);
        index
    }

    /// Writes a queue's index in one access, and after the entries that it covers.
    pub fn set_index(&self, offset: usize, index: u32) {
        fence(SeqCst);
        self.store(offset, index);
    }

    fn place<T>(&self, offset: usize) -> *mut T {
        assert!(offset < self.len && size_of::<T>() <= self.len - offset);
        assert!(offset.is_multiple_of(align_of::<T>()));
        self.start.wrapping_add(offset).cast()
    }

    fn load<T: From<u8>>(&self, offset: usize) -> T {
        // SAFETY: `place` is aligned and within the mapping, and our two callers read integers.
        unsafe { self.place::<T>(offset).read_volatile() }
    }

    fn store<T>(&self, offset: usize, value: T) {
        // SAFETY: `place` is aligned and within the mapping, which is writable.
        unsafe { self.place::<T>(offset).write_volatile(value) }
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: A constructor made this mapping, and nothing refers to it.
        let _ = unsafe { munmap(self.start.cast(), self.len) };
    }
}
