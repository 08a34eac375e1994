// SPDX-License-Identifier: GPL-2.0-only

//! Sockets, made by operations so that a script can make them again.

use super::{File, Memory, Reply, execute, step};
use crate::sys::Errno;
use rdmatest_ops::uapi::net::{SOCKADDR, sockaddr_port, socket_address};
use rdmatest_ops::{Be16, Call, Data, Kind, Op, SocketCall, Space};
use std::net::SocketAddr;
use std::ops::Range;
use std::os::fd::{AsFd, OwnedFd};

fn ip_address(address: SocketAddr) -> Data {
    Data::from_bytes("", SOCKADDR, socket_address(address))
}

impl<T: From<OwnedFd> + AsFd + Send + Sync + 'static> File<T> {
    pub fn socket(domain: i32, kind: i32, protocol: i32) -> Result<Self, Errno> {
        execute(Op::Socket {
            domain,
            kind,
            protocol,
        })
        .take_file()
    }

    /// One of this `kind`, in the family of `address`.
    pub fn socket_for(address: SocketAddr, kind: i32) -> Result<Self, Errno> {
        Self::socket(
            if address.is_ipv4() {
                libc::AF_INET
            } else {
                libc::AF_INET6
            },
            kind,
            0,
        )
    }

    /// A TCP socket that is connected to `address`.
    pub fn dial(address: SocketAddr) -> Result<Self, Errno> {
        let socket = Self::socket_for(address, libc::SOCK_STREAM)?;
        socket.connect_to(address).map(|()| socket)
    }

    /// A socket for the frames of one type that arrive at an interface.
    pub fn listen_for_frames(ifindex: u32, ether_type: u16) -> Result<Self, Errno> {
        let socket = Self::socket(libc::AF_PACKET, libc::SOCK_RAW, 0)?;
        let address = Data::field("sll_family", Kind::Plain, libc::AF_PACKET as u16)
            .chain(Data::field("sll_protocol", Kind::Flags, Be16(ether_type)))
            .chain(Data::field(
                "sll_ifindex",
                Kind::Ref(Space::Interface),
                ifindex,
            ));
        socket
            .on(
                SocketCall::Bind,
                address.resized(size_of::<libc::sockaddr_ll>()),
            )
            .map(|_| socket)
    }

    /// A netlink socket that hears the messages to one multicast group.
    pub fn subscribe(protocol: i32, group: u16) -> Result<Self, Errno> {
        let socket = Self::socket(libc::AF_NETLINK, libc::SOCK_RAW, protocol)?;
        let address = Data::field("nl_family", Kind::Plain, libc::AF_NETLINK as u16)
            .resized(8)
            .chain(Data::field("nl_groups", Kind::Flags, 1_u32 << (group - 1)));
        socket.on(SocketCall::Bind, address).map(|_| socket)
    }

    fn on(&self, call: SocketCall, data: Data) -> Result<Reply, Errno> {
        execute(Op::OnSocket {
            fd: self.fd(),
            call,
            data,
        })
        .ok()
    }

    /// Returns the address with the port that it has got.
    pub fn bind_to(&self, mut address: SocketAddr) -> Result<SocketAddr, Errno> {
        self.on(SocketCall::Bind, ip_address(address))?;
        let name = self.on(SocketCall::GetName, ip_address(address).output())?;
        address.set_port(sockaddr_port(&name.into_bytes()?));
        Ok(address)
    }

    pub fn connect_to(&self, address: SocketAddr) -> Result<(), Errno> {
        self.on(SocketCall::Connect, ip_address(address)).map(drop)
    }

    pub fn listen(&self) -> Result<(), Errno> {
        self.on(SocketCall::Listen, Data::default()).map(drop)
    }

    pub fn accept(&self) -> Result<Self, Errno> {
        self.on(SocketCall::Accept, Data::default())?.take_file()
    }

    pub fn set_option(&self, level: i32, name: i32, value: Data) -> Result<(), Errno> {
        self.on(SocketCall::SetOption { level, name }, value)
            .map(drop)
    }

    /// What `getsockopt` returns, and the value of up to `len` bytes.
    pub fn option(&self, level: i32, name: i32, len: usize) -> Result<(usize, Vec<u8>), Errno> {
        let room = Data::from_bytes("", Kind::Plain, vec![0; len]).output();
        let reply = self.on(SocketCall::GetOption { level, name }, room)?;
        Ok((reply.result?, reply.into_bytes()?))
    }

    pub fn shut_down(&self, how: i32) -> Result<(), Errno> {
        self.on(SocketCall::Shutdown { how }, Data::default())
            .map(drop)
    }

    /// [`File::connect_to`] as a step, for a protocol that runs on RDMA.
    pub fn request_connection(&self, address: SocketAddr) -> Result<(), Errno> {
        step(Op::OnSocket {
            fd: self.fd(),
            call: SocketCall::Connect,
            data: ip_address(address),
        })
        .result
        .map(drop)
    }

    /// Sends a `range` of `memory` to the peer without waiting, as a step.
    pub fn send_from(
        &self,
        memory: &Memory,
        range: Range<usize>,
        flags: i32,
        control: Data,
    ) -> Result<usize, Errno> {
        step(self.message(true, memory, range, flags, control)).result
    }

    /// Receives into a `range` of `memory` without waiting, as a step. Also returns what has come into the `room` for control messages.
    pub fn receive_into(
        &self,
        memory: &Memory,
        range: Range<usize>,
        flags: i32,
        room: Data,
    ) -> Result<(usize, Vec<u8>), Errno> {
        let mut reply = step(self.message(false, memory, range, flags, room));
        Ok((reply.result?, reply.data.remove(1).bytes))
    }

    fn message(
        &self,
        is_send: bool,
        memory: &Memory,
        range: Range<usize>,
        flags: i32,
        control: Data,
    ) -> Op {
        Op::Message {
            fd: self.fd(),
            is_send,
            flags: flags | libc::MSG_DONTWAIT,
            address: memory.address(range.start),
            len: range.len(),
            peer: Data::default(),
            control,
            is_control_bad: false,
        }
    }

    /// Receives with a pointer for control messages that leads to no memory.
    pub fn receive_with_bad_control(
        &self,
        memory: &Memory,
        range: Range<usize>,
    ) -> Result<usize, Errno> {
        let room = Data::from_bytes("", Kind::Ignored, [0; 64]).output();
        let mut op = self.message(false, memory, range, 0, room);
        if let Op::Message { is_control_bad, .. } = &mut op {
            *is_control_bad = true;
        }
        execute(op).result
    }

    pub fn stop_blocking(&self) -> Result<(), Errno> {
        let call = Call::new("FIONBIO", Data::of(1_u32));
        self.ioctl(libc::FIONBIO as u32, call).result.map(drop)
    }

    pub fn turn_on(&self, level: i32, name: i32) -> Result<(), Errno> {
        self.set_option(level, name, Data::of(1_u32))
    }

    /// Has a packet socket add a multicast link address to an interface, for as long as it lives.
    pub fn join_link_group(&self, ifindex: u32, address: &[u8]) -> Result<(), Errno> {
        // A `struct packet_mreq` whose address may be longer than eight bytes.
        let request = Data::field("mr_ifindex", Kind::Ref(Space::Interface), ifindex)
            .chain(Data::field(
                "mr_type",
                Kind::Plain,
                libc::PACKET_MR_MULTICAST as u16,
            ))
            .chain(Data::field("mr_alen", Kind::Plain, address.len() as u16))
            .chain(Data::from_bytes("mr_address", Kind::Plain, address));
        self.set_option(libc::SOL_PACKET, libc::PACKET_ADD_MEMBERSHIP, request)
    }
}
