// SPDX-License-Identifier: GPL-2.0-only

//! The headers of the transport, and the IPv4 and UDP headers under them in RoCEv2.

use super::layout::layout;

layout! {
    /// The local route header.
    pub struct Lrh: 8 {
        lane: u8 = 4,
        version: u8 = 4,
        sl: u8 = 4,
        reserved: u8 = 2,
        next_header: u8 = 2,
        dlid: u16 = 16,
        reserved_too: u8 = 5,
        words: u16 = 11,
        slid: u16 = 16,
    }
}

layout! {
    /// The base transport header.
    pub struct Bth: 12 {
        opcode: u8 = 8,
        solicited: bool = 1,
        migrated: bool = 1,
        pad: u8 = 2,
        version: u8 = 4,
        pkey: u16 = 16,
        congestion: u8 = 8,
        qpn: u32 = 24,
        ack_request: bool = 1,
        reserved: u8 = 7,
        psn: u32 = 24,
    }
}

layout! {
    /// The datagram extended transport header.
    pub struct Deth: 8 {
        qkey: u32 = 32,
        reserved: u8 = 8,
        source_qpn: u32 = 24,
    }
}

layout! {
    /// The RDMA extended transport header.
    pub struct Reth: 16 {
        address: u64 = 64,
        rkey: u32 = 32,
        len: u32 = 32,
    }
}

layout! {
    /// The ACK extended transport header.
    pub struct Aeth: 4 {
        syndrome: u8 = 8,
        msn: u32 = 24,
    }
}

layout! {
    /// The atomic extended transport header.
    pub struct AtomicEth: 28 {
        address: u64 = 64,
        rkey: u32 = 32,
        swap_or_add: u64 = 64,
        compare: u64 = 64,
    }
}

layout! {
    /// An IPv4 header with no options.
    pub struct Ipv4: 20 {
        version: u8 = 4,
        header_words: u8 = 4,
        traffic_class: u8 = 8,
        len: u16 = 16,
        id: u16 = 16,
        flags: u8 = 3,
        fragment: u16 = 13,
        hop_limit: u8 = 8,
        protocol: u8 = 8,
        checksum: u16 = 16,
        source: [u8; 4] = 32,
        destination: [u8; 4] = 32,
    }
}

layout! {
    /// A UDP header.
    pub struct Udp: 8 {
        source: u16 = 16,
        destination: u16 = 16,
        len: u16 = 16,
        checksum: u16 = 16,
    }
}
