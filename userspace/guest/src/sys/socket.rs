// SPDX-License-Identifier: GPL-2.0-only

//! Calls on sockets of any family, whose addresses and options are bytes.

use super::Errno;
use super::raw_io::check;
use std::os::fd::{AsRawFd, BorrowedFd};

pub fn bind(socket: BorrowedFd<'_>, address: &[u8]) -> Result<usize, Errno> {
    // SAFETY: The call reads only `address`, whose size it is given.
    check(unsafe {
        libc::bind(
            socket.as_raw_fd(),
            address.as_ptr().cast(),
            address.len() as _,
        )
    } as isize)
}

pub fn connect(socket: BorrowedFd<'_>, address: &[u8]) -> Result<usize, Errno> {
    // SAFETY: The call reads only `address`, whose size it is given.
    check(unsafe {
        libc::connect(
            socket.as_raw_fd(),
            address.as_ptr().cast(),
            address.len() as _,
        )
    } as isize)
}

pub fn get_name(socket: BorrowedFd<'_>, address: &mut [u8]) -> Result<usize, Errno> {
    let mut len = address.len() as libc::socklen_t;
    // SAFETY: The call writes only `len`, and at most that much of `address`.
    check(unsafe {
        libc::getsockname(
            socket.as_raw_fd(),
            address.as_mut_ptr().cast(),
            &raw mut len,
        )
    } as isize)
}

pub fn set_option(
    socket: BorrowedFd<'_>,
    level: i32,
    name: i32,
    value: &[u8],
) -> Result<usize, Errno> {
    // SAFETY: The call writes nothing, and reads only as much of `value` as it is told.
    check(unsafe {
        libc::setsockopt(
            socket.as_raw_fd(),
            level,
            name,
            value.as_ptr().cast(),
            value.len() as _,
        )
    } as isize)
}

/// Leaves `value` as long as the kernel says.
pub fn get_option(
    socket: BorrowedFd<'_>,
    level: i32,
    name: i32,
    value: &mut Vec<u8>,
) -> Result<usize, Errno> {
    let mut len = value.len() as libc::socklen_t;
    // SAFETY: The call writes only `len`, and at most that much of `value`.
    let result = check(unsafe {
        libc::getsockopt(
            socket.as_raw_fd(),
            level,
            name,
            value.as_mut_ptr().cast(),
            &raw mut len,
        )
    } as isize);
    value.truncate(len as usize);
    result
}
