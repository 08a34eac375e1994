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
    /// At this offset in the file.
    ReadAt(u64),
    WriteAt(u64),
}

/// Makes a system call such as `read` for the `len` bytes at `address`.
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
            Direction::ReadAt(offset) => libc::pread64(fd, pointer, len, offset as _),
            Direction::WriteAt(offset) => libc::pwrite64(fd, pointer, len, offset as _),
            Direction::Ioctl(request) => libc::ioctl(fd, request as _, pointer) as isize,
        }
    })
}

/// Calls `sendmsg` or `recvmsg` for the `len` bytes at `address`. `peer` and `control` end up as long as the kernel says.
///
/// # Safety
///
/// No reference may exist to that memory, nor to any that the kernel reaches through addresses in `control`.
pub unsafe fn message(
    socket: BorrowedFd<'_>,
    is_send: bool,
    flags: i32,
    (address, len): (u64, usize),
    [peer, control]: [&mut Vec<u8>; 2],
    is_control_bad: bool,
) -> Result<usize, Errno> {
    let mut data = libc::iovec {
        iov_base: with_exposed_provenance_mut(address as usize),
        iov_len: len,
    };
    let start = |bytes: &mut Vec<u8>| {
        if bytes.is_empty() {
            std::ptr::null_mut()
        } else {
            bytes.as_mut_ptr().cast()
        }
    };
    let mut header = libc::msghdr {
        msg_name: start(peer),
        msg_namelen: peer.len() as _,
        msg_iov: &raw mut data,
        msg_iovlen: 1,
        // The kernel takes a null pointer for no room, and nothing is ever mapped in the first page.
        msg_control: if is_control_bad {
            std::ptr::dangling_mut()
        } else {
            start(control)
        },
        msg_controllen: control.len() as _,
        msg_flags: 0,
    };
    // SAFETY: The header has the true length of each buffer, and this function's contract covers the data.
    let result = check(unsafe {
        match is_send {
            true => libc::sendmsg(socket.as_raw_fd(), &raw const header, flags),
            false => libc::recvmsg(socket.as_raw_fd(), &raw mut header, flags),
        }
    });
    peer.truncate(header.msg_namelen as usize);
    control.truncate(header.msg_controllen as _);
    result
}

pub fn is_open(fd: i32) -> bool {
    // SAFETY: `F_GETFD` touches no memory, and changes nothing.
    unsafe { libc::fcntl(fd, libc::F_GETFD) >= 0 }
}

pub(super) fn check(result: isize) -> Result<usize, Errno> {
    usize::try_from(result).map_err(|_| std::io::Error::last_os_error().into())
}
