// SPDX-License-Identifier: GPL-2.0-only

//! Netlink requests, for both rtnetlink and RDMA netlink.

use super::Errno;
use rustix::net::{self, AddressFamily, Protocol, RecvFlags, SendFlags, SocketType};

const HEADER_LEN: usize = 16;

/// The body of a message: a fixed part, then attributes.
#[derive(Clone, Default)]
pub struct Body(Vec<u8>);

impl AsRef<[u8]> for Body {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

impl Body {
    /// Starts with the family's fixed header, whose size is a multiple of four.
    pub fn new(fixed: &[u8]) -> Self {
        Self(fixed.to_vec())
    }

    /// Appends an attribute.
    pub fn bytes(mut self, kind: u16, value: &[u8]) -> Self {
        self.0.extend((4 + value.len() as u16).to_ne_bytes());
        self.0.extend(kind.to_ne_bytes());
        self.0.extend(value);
        self.0.resize(self.0.len().next_multiple_of(4), 0);
        self
    }

    /// Appends a string attribute.
    pub fn string(self, kind: u16, value: &str) -> Self {
        self.bytes(kind, &[value.as_bytes(), b"\0"].concat())
    }

    /// Appends an attribute of 32 bits.
    pub fn number(self, kind: u16, value: u32) -> Self {
        self.bytes(kind, &value.to_ne_bytes())
    }

    /// Appends the attributes of `more`.
    pub fn and(mut self, more: Self) -> Self {
        self.0.extend(more.0);
        self
    }

    /// Appends an attribute that holds others.
    pub fn nested(self, kind: u16, inner: Self) -> Self {
        self.bytes(kind | libc::NLA_F_NESTED as u16, &inner.0)
    }
}

/// The kind and the value of each attribute, up to the first that is malformed.
pub fn attributes(mut rest: &[u8]) -> impl Iterator<Item = (u16, &[u8])> {
    std::iter::from_fn(move || {
        let [a, b, c, d] = *rest.first_chunk()?;
        let len = usize::from(u16::from_ne_bytes([a, b]));
        let value = rest.get(4..len)?;
        rest = rest.get(len.next_multiple_of(4)..).unwrap_or_default();
        Some((
            u16::from_ne_bytes([c, d]) & libc::NLA_TYPE_MASK as u16,
            value,
        ))
    })
}

/// The value of the first attribute of `kind` among `all`.
pub fn attribute(all: &[u8], kind: u16) -> Option<&[u8]> {
    attributes(all).find_map(|(own, value)| (own == kind).then_some(value))
}

/// A socket that hears the messages to one multicast group.
pub fn subscribe(protocol: Protocol, group: u32) -> Result<std::os::fd::OwnedFd, Errno> {
    let socket = net::socket(AddressFamily::NETLINK, SocketType::RAW, Some(protocol))?;
    net::bind(
        &socket,
        &net::netlink::SocketAddrNetlink::new(0, 1 << (group - 1)),
    )?;
    Ok(socket)
}

/// The body of the next message that such a socket has heard.
pub fn heard(socket: impl std::os::fd::AsFd) -> Option<Vec<u8>> {
    let mut buffer = [0; 1024];
    let (len, _) = net::recv(socket, &mut buffer, RecvFlags::DONTWAIT).ok()?;
    buffer.get(HEADER_LEN..len).map(Vec::from)
}

/// Sends one request, and returns the bodies of the replies that come before its end.
pub fn request(
    protocol: Option<Protocol>,
    kind: u16,
    flags: i32,
    body: Body,
) -> Result<Vec<Vec<u8>>, Errno> {
    let socket = net::socket(AddressFamily::NETLINK, SocketType::RAW, protocol)?;
    let mut message = Vec::new();
    message.extend(((HEADER_LEN + body.0.len()) as u32).to_ne_bytes());
    message.extend(kind.to_ne_bytes());
    message.extend(((flags | libc::NLM_F_REQUEST | libc::NLM_F_ACK) as u16).to_ne_bytes());
    message.resize(HEADER_LEN, 0);
    message.extend(body.0);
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
                return match i32::from_ne_bytes(*body.first_chunk().ok_or(malformed)?) {
                    0 => Ok(replies),
                    code => Err(Errno(-code)),
                };
            }
            replies.push(body.to_vec());
            rest = rest.get(len.next_multiple_of(4)..).unwrap_or_default();
        }
    }
}
