// SPDX-License-Identifier: GPL-2.0-only

//! System calls whose argument is a bare address.

use super::Errno;
use std::os::fd::{AsRawFd, BorrowedFd};
use std::ptr::with_exposed_provenance_mut;

#[derive(Clone, Copy)]
pub enum Direction {
    Read,
    Write,
    Ioctl(u32),
}

/// Calls `read`, `write` or `ioctl` for the `len` bytes at `address`.
///
/// # Safety
///
/// No reference may exist to that memory, nor to any that the kernel reaches through pointers in it.
pub unsafe fn call(
    file: BorrowedFd<'_>,
    direction: Direction,
    address: u64,
    len: usize,
) -> Result<usize, Errno> {
    let fd = file.as_raw_fd();
    let pointer = with_exposed_provenance_mut::<libc::c_void>(address as usize);
    // SAFETY: By this function's contract, the kernel changes nothing that Rust relies on.
    check(unsafe {
        match direction {
            Direction::Read => libc::read(fd, pointer, len),
            Direction::Write => libc::write(fd, pointer, len),
            Direction::Ioctl(request) => libc::ioctl(fd, request as _, pointer) as isize,
        }
    })
}

pub fn is_open(fd: i32) -> bool {
    // SAFETY: `F_GETFD` touches no memory, and changes nothing.
    unsafe { libc::fcntl(fd, libc::F_GETFD) >= 0 }
}

pub(super) fn check(result: isize) -> Result<usize, Errno> {
    usize::try_from(result).map_err(|_| std::io::Error::last_os_error().into())
}
