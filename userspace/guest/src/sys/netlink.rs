// SPDX-License-Identifier: GPL-2.0-only

//! Netlink requests, for both rtnetlink and RDMA netlink.

use super::Errno;
use rustix::net::{self, AddressFamily, Protocol, RecvFlags, SendFlags, SocketType};
use std::num::NonZero;
use std::os::fd::OwnedFd;

pub const HEADER_LEN: usize = 16;

fn socket(protocol: i32) -> Result<OwnedFd, Errno> {
    let protocol = NonZero::new(protocol as u32).map(Protocol::from_raw);
    Ok(net::socket(
        AddressFamily::NETLINK,
        SocketType::RAW,
        protocol,
    )?)
}

/// Sends one request, and returns the bodies of the replies that come before its end.
pub fn request(
    protocol: i32,
    nlmsg_type: u16,
    nlmsg_flags: u16,
    body: &[u8],
) -> Result<Vec<Vec<u8>>, Errno> {
    let socket = socket(protocol)?;
    let mut message = Vec::new();
    message.extend(((HEADER_LEN + body.len()) as u32).to_ne_bytes());
    message.extend(nlmsg_type.to_ne_bytes());
    message.extend((nlmsg_flags | (libc::NLM_F_REQUEST | libc::NLM_F_ACK) as u16).to_ne_bytes());
    message.resize(HEADER_LEN, 0);
    message.extend(body);
    net::send(&socket, &message, SendFlags::empty())?;

    let malformed = Errno(libc::EBADMSG);
    let mut replies = Vec::new();
    let mut buffer = [0; 16384];
    loop {
        let (len, _) = net::recv(&socket, &mut buffer, RecvFlags::empty())?;
        let mut rest = &buffer[..len];
        while let [a, b, c, d, e, f, ..] = *rest {
            let len = u32::from_ne_bytes([a, b, c, d]) as usize;
            let body = rest.get(HEADER_LEN..len).ok_or(malformed)?;
            if let libc::NLMSG_ERROR | libc::NLMSG_DONE = u16::from_ne_bytes([e, f]).into() {
                // Some families end their replies with no code.
                return match body
                    .first_chunk()
                    .map_or(0, |code| i32::from_ne_bytes(*code))
                {
                    0 => Ok(replies),
                    code => Err(Errno(-code)),
                };
            }
            replies.push(body.to_vec());
            rest = rest.get(len.next_multiple_of(4)..).unwrap_or_default();
        }
    }
}
