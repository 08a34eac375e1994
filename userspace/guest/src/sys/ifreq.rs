// SPDX-License-Identifier: GPL-2.0-only

//! The ioctls of network interfaces. Their `struct ifreq` differs in a compat process.

use super::Errno;
use rustix::net::{AddressFamily, SocketType, socket};
use std::os::fd::AsRawFd;

/// The start of the union in a `struct ifreq`, as far as a `struct sockaddr` goes.
pub type Value = [u8; 16];

/// More than any command that we use writes for the interfaces that we have.
const ROOM: usize = 4096;

fn call(name: &str, request: libc::c_ulong, value: Value) -> Result<Value, Errno> {
    let socket = socket(AddressFamily::INET, SocketType::DGRAM, None)?;
    let mut ifreq = [0; size_of::<libc::ifreq>()];
    ifreq[..libc::IFNAMSIZ][..name.len()].copy_from_slice(name.as_bytes());
    ifreq[libc::IFNAMSIZ..][..value.len()].copy_from_slice(&value);
    // SAFETY: `ifreq` has the struct's size. The callers see to any memory that it points to.
    if unsafe { libc::ioctl(socket.as_raw_fd(), request as _, ifreq.as_mut_ptr()) } < 0 {
        return Err(std::io::Error::last_os_error().into());
    }
    Ok(*ifreq[libc::IFNAMSIZ..]
        .first_chunk()
        .expect("a union of 16 bytes or more"))
}

/// An ioctl whose union holds `number`, or is only written to.
pub fn with_number(name: &str, request: libc::c_ulong, number: u32) -> Result<Value, Errno> {
    let mut value = Value::default();
    value[..4].copy_from_slice(&number.to_ne_bytes());
    call(name, request, value)
}

/// An ioctl whose union points to a struct that starts with `words`. Returns that struct, and zeros.
pub fn with_struct(name: &str, request: libc::c_ulong, words: &[u32]) -> Result<Vec<u8>, Errno> {
    let mut data: Vec<u8> = words.iter().flat_map(|word| word.to_ne_bytes()).collect();
    data.resize(ROOM, 0);
    let mut value = Value::default();
    value[..size_of::<usize>()]
        .copy_from_slice(&data.as_mut_ptr().expose_provenance().to_ne_bytes());
    call(name, request, value).map(|_| data)
}

/// The 32-bit member at `index` of a struct.
pub fn word(data: &[u8], index: usize) -> u32 {
    u32::from_ne_bytes(
        *data[4 * index..]
            .first_chunk()
            .expect("a member of the struct"),
    )
}
