// SPDX-License-Identifier: GPL-2.0-only

//! `ioctl`, and calls whose buffer is bad on purpose.

use super::Errno;
use rustix::mm::{MapFlags, MprotectFlags, ProtFlags, mmap_anonymous, mprotect, munmap};
use std::ffi::c_void;
use std::os::fd::{AsFd, AsRawFd};
use std::ptr;

/// Runs an ioctl whose argument is `buffer`, which must be as large as `request` says.
pub fn ioctl(file: impl AsFd, request: u32, buffer: &mut [u8]) -> Result<(), Errno> {
    // PowerPC's size field is one bit shorter than the others'.
    assert!(buffer.len() >= (request >> 16 & 0x1fff) as usize);
    // SAFETY: The kernel touches only the bytes that `request` names, and `buffer` holds them.
    check(
        unsafe { libc::ioctl(file.as_fd().as_raw_fd(), request as _, buffer.as_mut_ptr()) }
            as isize,
    )
    .map(drop)
}

/// Takes over a descriptor that the kernel has made for us and named in a reply.
pub fn adopt(descriptor: u32) -> std::fs::File {
    // SAFETY: Nothing else in this process knows the descriptor.
    unsafe { std::os::fd::FromRawFd::from_raw_fd(descriptor as i32) }
}

pub(super) fn check(result: isize) -> Result<usize, Errno> {
    usize::try_from(result).map_err(|_| std::io::Error::last_os_error().into())
}

/// An address at which the kernel will fault. No Rust value lives there.
pub struct BadBuffer {
    /// Two pages, of which the second cannot be touched; or null.
    mapping: *mut c_void,
    address: *mut c_void,
}

impl BadBuffer {
    /// The null pointer.
    pub fn null() -> Self {
        Self {
            mapping: ptr::null_mut(),
            address: ptr::null_mut(),
        }
    }

    /// `bytes`, with nothing mapped after them.
    pub fn ending_after(bytes: &[u8]) -> Self {
        Self::map(bytes, MprotectFlags::READ | MprotectFlags::WRITE)
    }

    /// `bytes`, which cannot be written.
    pub fn read_only(bytes: &[u8]) -> Self {
        Self::map(bytes, MprotectFlags::READ)
    }

    fn map(bytes: &[u8], protection: MprotectFlags) -> Self {
        let page = rustix::param::page_size();
        let start = page.checked_sub(bytes.len()).expect("more than a page");
        // SAFETY: The mapping is new and private, and the copy ends where its first page does.
        unsafe {
            let mapping = mmap_anonymous(
                ptr::null_mut(),
                2 * page,
                ProtFlags::WRITE,
                MapFlags::PRIVATE,
            )
            .expect("mmap");
            let address = mapping.byte_add(start);
            ptr::copy_nonoverlapping(bytes.as_ptr(), address.cast(), bytes.len());
            mprotect(mapping, page, protection).expect("mprotect");
            mprotect(mapping.byte_add(page), page, MprotectFlags::empty()).expect("mprotect");
            Self { mapping, address }
        }
    }

    /// Runs an ioctl with this as its argument.
    pub fn ioctl(&self, file: impl AsFd, request: u32) -> Result<(), Errno> {
        // SAFETY: The kernel faults before it leaves our own mapping.
        check(unsafe { libc::ioctl(file.as_fd().as_raw_fd(), request as _, self.address) } as isize)
            .map(drop)
    }

    /// Reads up to `len` bytes into this.
    pub fn read(&self, file: impl AsFd, len: usize) -> Result<usize, Errno> {
        assert!(len <= rustix::param::page_size());
        // SAFETY: The kernel faults before it leaves our own mapping.
        check(unsafe { libc::read(file.as_fd().as_raw_fd(), self.address, len) })
    }

    /// Writes `len` bytes from this.
    pub fn write(&self, file: impl AsFd, len: usize) -> Result<usize, Errno> {
        // SAFETY: `write` changes no memory of ours.
        check(unsafe { libc::write(file.as_fd().as_raw_fd(), self.address, len) })
    }
}

impl Drop for BadBuffer {
    fn drop(&mut self) {
        if !self.mapping.is_null() {
            // SAFETY: `map` made this mapping, and nothing refers to it.
            let _ = unsafe { munmap(self.mapping, 2 * rustix::param::page_size()) };
        }
    }
}
