// SPDX-License-Identifier: GPL-2.0-only

//! The numbers and structs of `rdma_user_cm.h`.

use crate::record::{Record, records};
use crate::uverbs::abi::{Address, QueueSizes};
use std::net::{IpAddr, SocketAddr};

pub mod command {
    pub const CREATE_ID: u32 = 0;
    pub const DESTROY_ID: u32 = 1;
    pub const BIND_IP: u32 = 2;
    pub const RESOLVE_IP: u32 = 3;
    pub const RESOLVE_ROUTE: u32 = 4;
    pub const QUERY_ROUTE: u32 = 5;
    pub const CONNECT: u32 = 6;
    pub const LISTEN: u32 = 7;
    pub const ACCEPT: u32 = 8;
    pub const REJECT: u32 = 9;
    pub const DISCONNECT: u32 = 10;
    pub const INIT_QP_ATTR: u32 = 11;
    pub const GET_EVENT: u32 = 12;
    pub const GET_OPTION: u32 = 13;
    pub const SET_OPTION: u32 = 14;
    pub const NOTIFY: u32 = 15;
    pub const JOIN_IP_MCAST: u32 = 16;
    pub const LEAVE_MCAST: u32 = 17;
    pub const MIGRATE_ID: u32 = 18;
    pub const QUERY: u32 = 19;
    pub const BIND: u32 = 20;
    pub const RESOLVE_ADDR: u32 = 21;
    pub const JOIN_MCAST: u32 = 22;
    pub const WRITE_CM_EVENT: u32 = 24;
}

pub mod event {
    pub const ADDR_RESOLVED: u32 = 0;
    pub const ADDR_ERROR: u32 = 1;
    pub const ROUTE_RESOLVED: u32 = 2;
    pub const ROUTE_ERROR: u32 = 3;
    pub const CONNECT_REQUEST: u32 = 4;
    pub const CONNECT_RESPONSE: u32 = 5;
    pub const CONNECT_ERROR: u32 = 6;
    pub const UNREACHABLE: u32 = 7;
    pub const REJECTED: u32 = 8;
    pub const ESTABLISHED: u32 = 9;
    pub const DISCONNECTED: u32 = 10;
    pub const DEVICE_REMOVAL: u32 = 11;
    pub const MULTICAST_JOIN: u32 = 12;
    pub const TIMEWAIT_EXIT: u32 = 15;
    pub const USER: u32 = 18;
}

pub mod option {
    pub const TOS: u32 = 0;
    pub const REUSE_ADDRESS: u32 = 1;
    pub const ONE_FAMILY: u32 = 2;
    pub const ACK_TIMEOUT: u32 = 3;
}

/// The port spaces.
pub const TCP: u16 = 0x106;
pub const UDP: u16 = 0x111;

records! {
    /// `struct rdma_ucm_conn_param`.
    Parameters: 272 {
        qpn: u32,
        qkey: u32,
        data: [u8; 256],
        data_len: u8,
        srq: u8,
        reads_in: u8,
        reads_out: u8,
        flow_control: u8,
        retries: u8,
        rnr_retries: u8,
        valid: u8,
    }
    /// `struct rdma_ucm_ud_param`.
    Destination: 304 {
        qpn: u32,
        qkey: u32,
        address: Address,
        data: [u8; 256],
        data_len: u8,
        reserved: [u8; 7],
    }
    Event: 336 {
        cookie: u64,
        id: u32,
        kind: u32,
        status: i32,
        details: [u8; 304],
        reserved: u32,
        ece: (u32, u32),
    }
    Addresses: 280 {
        node_guid: [u8; 8],
        port: u8,
        gap: u8,
        pkey: u16,
        source_len: u16,
        destination_len: u16,
        source: [u8; 128],
        destination: [u8; 128],
        device_index: u32,
        reserved: u32,
    }
    /// `struct ib_uverbs_qp_attr`.
    QpAttributes: 144 {
        mask: u32,
        state: u32,
        current_state: u32,
        mtu: u32,
        migration: u32,
        qkey: u32,
        receive_psn: u32,
        send_psn: u32,
        peer_qpn: u32,
        access: u32,
        address: Address,
        other_address: Address,
        sizes: QueueSizes,
        pkey_indexes: u32,
        draining: u16,
        reads_out: u8,
        reads_in: u8,
        rnr_timer: u8,
        port: u8,
        timeout: u8,
        retries: u8,
        rnr_retries: u8,
        rest: [u8; 7],
    }
}

impl Parameters {
    pub fn new(qpn: u32, private_data: &[u8]) -> Self {
        Self {
            qpn,
            data: padded(private_data),
            data_len: private_data.len() as u8,
            valid: 1,
            ..Self::ZERO
        }
    }
}

impl Addresses {
    pub fn source_port(&self) -> u16 {
        u16::from_be_bytes([self.source[2], self.source[3]])
    }
}

impl Event {
    pub fn parameters(&self) -> Parameters {
        Parameters::parse(&self.details)
    }

    pub fn destination(&self) -> Destination {
        Destination::parse(&self.details)
    }
}

pub fn padded<const N: usize>(bytes: &[u8]) -> [u8; N] {
    std::array::from_fn(|at| bytes.get(at).copied().unwrap_or(0))
}

/// A `struct sockaddr_in` or `sockaddr_in6`.
pub fn socket_address(address: SocketAddr) -> Vec<u8> {
    let port = address.port().to_be();
    match address.ip() {
        IpAddr::V4(ip) => (libc::AF_INET as u16, port, ip.octets(), 0_u64).bytes(),
        IpAddr::V6(ip) => (libc::AF_INET6 as u16, port, 0_u32, ip.octets(), 0_u32).bytes(),
    }
}
