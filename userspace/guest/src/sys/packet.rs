// SPDX-License-Identifier: GPL-2.0-only

//! Packet sockets. Interfaces are named by their index.

use super::Errno;
use super::raw_io::check;
use rustix::net::{AddressFamily, SocketType};
use std::os::fd::{AsFd, AsRawFd, OwnedFd};

fn address(index: u32, ether_type: u16) -> libc::sockaddr_ll {
    libc::sockaddr_ll {
        sll_family: libc::AF_PACKET as u16,
        sll_protocol: ether_type.to_be(),
        sll_ifindex: index as i32,
        sll_hatype: 0,
        sll_pkttype: 0,
        sll_halen: 0,
        sll_addr: [0; 8],
    }
}

/// A socket for the frames of one type that arrive at an interface.
pub fn listen(index: u32, ether_type: u16) -> Result<OwnedFd, Errno> {
    let socket = rustix::net::socket(AddressFamily::PACKET, SocketType::RAW, None)?;
    let at = address(index, ether_type);
    // SAFETY: The call reads only `at`, whose size it is given.
    check(unsafe {
        libc::bind(
            socket.as_raw_fd(),
            (&raw const at).cast(),
            size_of_val(&at) as _,
        )
    } as isize)?;
    Ok(socket)
}

/// Sends a frame with its link header.
pub fn send(socket: impl AsFd, index: u32, frame: &[u8]) -> Result<usize, Errno> {
    let to = address(index, 0);
    // SAFETY: The call reads only `frame` and `to`, whose sizes it is given.
    check(unsafe {
        libc::sendto(
            socket.as_fd().as_raw_fd(),
            frame.as_ptr().cast(),
            frame.len(),
            0,
            (&raw const to).cast(),
            size_of_val(&to) as _,
        )
    })
}

/// Adds a multicast link address to the interface, for as long as the socket lives.
pub fn subscribe(socket: impl AsFd, index: u32, address: &[u8]) -> Result<(), Errno> {
    // A `struct packet_mreq` whose address may be longer than eight bytes.
    let request = [
        &index.to_ne_bytes()[..],
        &(libc::PACKET_MR_MULTICAST as u16).to_ne_bytes(),
        &(address.len() as u16).to_ne_bytes(),
        address,
    ]
    .concat();
    // SAFETY: The call reads only `request`, whose size it is given.
    check(unsafe {
        libc::setsockopt(
            socket.as_fd().as_raw_fd(),
            libc::SOL_PACKET,
            libc::PACKET_ADD_MEMBERSHIP,
            request.as_ptr().cast(),
            request.len() as _,
        )
    } as isize)
    .map(drop)
}
