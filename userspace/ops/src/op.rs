// SPDX-License-Identifier: GPL-2.0-only

//! Operations: each way in which a process reaches the stack. A file is named by its descriptor.

use crate::roce::Envelope;
use crate::{Data, Kind};
use std::net::IpAddr;
use std::time::Duration;

#[derive(Clone, Debug)]
pub enum Op {
    Open {
        path: String,
        flags: i32,
    },
    Write {
        fd: i32,
        call: Call,
    },
    Read {
        fd: i32,
        call: Call,
    },
    Ioctl {
        fd: i32,
        request: u32,
        call: Call,
    },
    /// With no `timeout` it waits for ever.
    Poll {
        fd: i32,
        events: i16,
        timeout: Option<Duration>,
    },
    Mmap {
        fd: i32,
        offset: u64,
        len: usize,
    },
    /// Writes into a mapping. The 32 bits at `valid_at` are written last, for a queue that has no index.
    Store {
        name: &'static str,
        address: u64,
        data: Data,
        valid_at: Option<usize>,
    },
    /// Fills `room` from a mapping.
    Load {
        name: &'static str,
        address: u64,
        room: Data,
    },
    /// A request on a socket of its own. Each reply is of the same kind as the `body`.
    Netlink {
        name: &'static str,
        protocol: i32,
        nlmsg_type: u16,
        nlmsg_flags: u16,
        body: Vec<u8>,
        kind: Kind,
    },
    Send {
        fd: i32,
        name: &'static str,
        packet: Data,
        via: Via,
    },
    /// `recv` of up to `len` bytes of this `kind`.
    Receive {
        fd: i32,
        name: &'static str,
        len: usize,
        flags: i32,
        kind: Kind,
    },
    /// Of a file such as those of sysfs.
    ReadFile {
        path: String,
    },
    WriteFile {
        path: String,
        text: Vec<u8>,
    },
    List {
        path: String,
    },
    /// Asks for a file's mode and device number, and does not follow a link.
    Stat {
        path: String,
    },
    /// In configfs, that makes an object of the kernel.
    MakeFolder {
        path: String,
    },
    RemoveFolder {
        path: String,
    },
    /// A symbolic link. In configfs, that joins two objects.
    Link {
        target: String,
        path: String,
    },
    Unlink {
        path: String,
    },
    Mount {
        source: String,
        path: String,
        kind: String,
        options: String,
    },
    Unmount {
        path: String,
    },
    /// `pwrite` or `pread`, between a file and a mapping.
    Transfer {
        fd: i32,
        is_write: bool,
        offset: u64,
        address: u64,
        len: usize,
    },
    Sync {
        fd: i32,
    },
    /// `sendmsg` or `recvmsg`, whose data is in a mapping. For `recvmsg`, `peer` and `control` are room.
    Message {
        fd: i32,
        is_send: bool,
        flags: i32,
        address: u64,
        len: usize,
        peer: Data,
        control: Data,
        /// `msg_control` then leads to no memory.
        is_control_bad: bool,
    },
    /// The text of a control of ibdevsim.
    Control(String),
    LoadModule {
        name: String,
        parameters: String,
    },
    UnloadModule {
        name: String,
    },
    /// Maps zeroed pages.
    Allocate {
        len: usize,
    },
    /// Gives up a mapping, as `Close` does a file. Each goes once no other operation uses it.
    Unmap {
        address: u64,
    },
    Close {
        fd: i32,
    },
    Socket {
        domain: i32,
        kind: i32,
        protocol: i32,
    },
    /// A call on a socket that takes `data`, such as an address.
    OnSocket {
        fd: i32,
        call: SocketCall,
        data: Data,
    },
    /// Opens a new network namespace or the thread's own, and then the sysfs of that.
    Namespace {
        is_new: bool,
    },
    Wait(Duration),
}

/// What a system call on a device's file is given.
#[derive(Clone, Debug, Default)]
pub struct Call {
    /// The C name of its command or method.
    pub name: &'static str,
    pub argument: Data,
    /// One for each [`Pointer::BUFFER`](crate::Pointer::BUFFER) of the argument, in order.
    pub buffers: Vec<Data>,
    pub placement: Placement,
}

impl Call {
    pub fn new(name: &'static str, argument: Data) -> Self {
        Self {
            name,
            argument,
            ..Self::default()
        }
    }

    pub fn with_buffer(mut self, buffer: Data) -> Self {
        self.buffers.push(buffer);
        self
    }

    pub fn placed(self, placement: Placement) -> Self {
        Self { placement, ..self }
    }
}

/// Where in the process an argument is put.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Placement {
    #[default]
    Usual,
    Null,
    /// So many of its bytes are there, and nothing is mapped after them.
    CutOffAt(usize),
    ReadOnly,
}

/// How a packet gets to the kernel.
#[derive(Clone, Debug)]
pub enum Via {
    /// As it is, on a connected TCP socket.
    Tcp,
    /// On such a socket, in an MPA frame.
    Mpa { has_crc: bool },
    /// On a connected UDP socket.
    Udp,
    /// On an ICMP socket.
    Ping(IpAddr),
    /// As it is, on a packet socket.
    Link { ifindex: u32 },
    /// On such a socket, with the headers and the ICRC of RoCEv2 around it.
    Roce(Envelope),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum SocketCall {
    Bind,
    Connect,
    Listen,
    Accept,
    GetName,
    SetOption { level: i32, name: i32 },
    GetOption { level: i32, name: i32 },
    Shutdown { how: i32 },
}
