// SPDX-License-Identifier: GPL-2.0-only

//! Packet sockets. Interfaces are named by their index.

use super::Errno;
use super::raw_io::check;
use rustix::net::{AddressFamily, SocketType};
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::time::Duration;

fn address(index: u32) -> libc::sockaddr_ll {
    libc::sockaddr_ll {
        sll_family: libc::AF_PACKET as u16,
        sll_protocol: 0,
        sll_ifindex: index as i32,
        sll_hatype: 0,
        sll_pkttype: 0,
        sll_halen: 0,
        sll_addr: [0; 8],
    }
}

/// Sends a frame with its link header.
pub fn send(socket: impl AsFd, index: u32, frame: &[u8]) -> Result<usize, Errno> {
    let to = address(index);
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

/// Keeps what any interface of this namespace sends or receives.
pub struct Tap(OwnedFd);

impl Tap {
    /// It keeps up to `room` bytes, the kernel's overhead included.
    pub fn open(room: usize) -> Result<Self, Errno> {
        let tap = Self(rustix::net::socket(
            AddressFamily::PACKET,
            SocketType::RAW,
            Some(rustix::net::eth::ALL),
        )?);
        rustix::net::sockopt::set_socket_recv_buffer_size_force(&tap.0, room)?;
        // The first question turns the times on.
        let _ = tap.time();
        Ok(tap)
    }

    /// When the frame that was read last has come.
    fn time(&self) -> Result<Duration, Errno> {
        const SIOCGSTAMP_OLD: u32 = 0x8906;
        let mut time: [std::ffi::c_long; 2] = [0; 2];
        // SAFETY: The call writes only those two longs.
        check(
            unsafe { libc::ioctl(self.0.as_raw_fd(), SIOCGSTAMP_OLD as _, &raw mut time) } as isize,
        )?;
        Ok(Duration::new(time[0] as u64, time[1] as u32 * 1000))
    }

    /// The next Ethernet frame that was sent, with its time.
    pub fn next_sent(&self) -> Result<Option<(Duration, Vec<u8>)>, Errno> {
        let mut frame = vec![0_u8; 1 << 17];
        loop {
            let mut from = address(0);
            let mut from_len = size_of_val(&from) as libc::socklen_t;
            // SAFETY: The call writes only `frame` and `from`, whose sizes it is given.
            let len = check(unsafe {
                libc::recvfrom(
                    self.0.as_raw_fd(),
                    frame.as_mut_ptr().cast(),
                    frame.len(),
                    libc::MSG_DONTWAIT,
                    (&raw mut from).cast(),
                    &raw mut from_len,
                )
            });
            if len == Err(Errno::EAGAIN) {
                return Ok(None);
            }
            let len = len?;
            if from.sll_pkttype == libc::PACKET_OUTGOING
                && [libc::ARPHRD_ETHER, libc::ARPHRD_LOOPBACK].contains(&from.sll_hatype)
            {
                return Ok(Some((self.time()?, frame[..len].into())));
            }
        }
    }
}
