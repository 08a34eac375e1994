// SPDX-License-Identifier: GPL-2.0-only

//! The numbers and structs of `ib_user_verbs.h`. A request is what follows the address
//! of its reply.

use crate::record::{Record, records};

pub mod command {
    pub const GET_CONTEXT: u32 = 0;
    pub const QUERY_DEVICE: u32 = 1;
    pub const QUERY_PORT: u32 = 2;
    pub const ALLOC_PD: u32 = 3;
    pub const DEALLOC_PD: u32 = 4;
    pub const CREATE_AH: u32 = 5;
    pub const DESTROY_AH: u32 = 8;
    pub const REG_MR: u32 = 9;
    pub const REREG_MR: u32 = 11;
    pub const DEREG_MR: u32 = 13;
    pub const ALLOC_MW: u32 = 14;
    pub const DEALLOC_MW: u32 = 16;
    pub const CREATE_COMP_CHANNEL: u32 = 17;
    pub const CREATE_CQ: u32 = 18;
    pub const RESIZE_CQ: u32 = 19;
    pub const DESTROY_CQ: u32 = 20;
    pub const REQ_NOTIFY_CQ: u32 = 23;
    pub const CREATE_QP: u32 = 24;
    pub const QUERY_QP: u32 = 25;
    pub const MODIFY_QP: u32 = 26;
    pub const DESTROY_QP: u32 = 27;
    pub const POST_SEND: u32 = 28;
    pub const ATTACH_MCAST: u32 = 30;
    pub const DETACH_MCAST: u32 = 31;
    pub const CREATE_SRQ: u32 = 32;
    pub const MODIFY_SRQ: u32 = 33;
    pub const QUERY_SRQ: u32 = 34;
    pub const DESTROY_SRQ: u32 = 35;
}

pub mod access {
    pub const LOCAL_WRITE: u32 = 1;
    pub const REMOTE_WRITE: u32 = 2;
    pub const REMOTE_READ: u32 = 4;
    pub const REMOTE_ATOMIC: u32 = 8;
    pub const BIND: u32 = 16;
    pub const ZERO_BASED: u32 = 32;
    pub const FLUSH_GLOBAL: u32 = 256;
    pub const REMOTE: u32 = REMOTE_WRITE | REMOTE_READ | REMOTE_ATOMIC;
    /// Those that both drivers have.
    pub const ALL: u32 = LOCAL_WRITE | REMOTE | BIND;
}

/// The bits of [`ModifyQp::mask`].
pub mod attribute {
    pub const STATE: u32 = 1;
    pub const NOTIFY_OF_DRAIN: u32 = 1 << 2;
    pub const ACCESS: u32 = 1 << 3;
    pub const PKEY_INDEX: u32 = 1 << 4;
    pub const PORT: u32 = 1 << 5;
    pub const QKEY: u32 = 1 << 6;
    pub const PATH: u32 = 1 << 7;
    pub const MTU: u32 = 1 << 8;
    pub const TIMEOUT: u32 = 1 << 9;
    pub const RETRIES: u32 = 1 << 10;
    pub const RNR_RETRIES: u32 = 1 << 11;
    pub const RECEIVE_PSN: u32 = 1 << 12;
    pub const READS_OUT: u32 = 1 << 13;
    pub const RNR_TIMER: u32 = 1 << 15;
    pub const SEND_PSN: u32 = 1 << 16;
    pub const READS_IN: u32 = 1 << 17;
    pub const PEER_QPN: u32 = 1 << 20;
}

pub mod state {
    pub const RESET: u8 = 0;
    pub const INIT: u8 = 1;
    pub const RTR: u8 = 2;
    pub const RTS: u8 = 3;
    pub const SQD: u8 = 4;
    pub const ERROR: u8 = 6;
}

pub mod event {
    pub const CQ_ERROR: u32 = 0;
    pub const QP_ACCESS_ERROR: u32 = 3;
    pub const SQ_DRAINED: u32 = 5;
    pub const DEVICE_FATAL: u32 = 8;
    pub const SRQ_LIMIT: u32 = 15;
    pub const LAST_WQE: u32 = 16;
}

/// The opcodes and flags of a [`Completion`].
pub mod completed {
    pub const SEND: u32 = 0;
    pub const WRITE: u32 = 1;
    pub const READ: u32 = 2;
    pub const COMPARE_SWAP: u32 = 3;
    pub const FETCH_ADD: u32 = 4;
    pub const INVALIDATE: u32 = 6;
    pub const RECEIVE: u32 = 128;
    pub const RECEIVE_OF_WRITE: u32 = 129;
    pub const WITH_IMMEDIATE: u32 = 2;
    pub const WITH_INVALIDATE: u32 = 4;
}

pub const RC: u8 = 2;
pub const UC: u8 = 3;
pub const UD: u8 = 4;

records! {
    Device: 176 {
        firmware: u64,
        node_guid: [u8; 8],
        system_guid: [u8; 8],
        max_region_len: u64,
        page_sizes: u64,
        vendor: [u8; 12],
        max_qps: u32,
        max_requests: u32,
        flags: u32,
        max_sges: u32,
        max_read_sges: u32,
        max_cqs: u32,
        max_cq_len: u32,
        max_regions: u32,
        max_pds: u32,
        max_reads_in: u32,
        others: [u8; 64],
        max_srqs: u32,
        max_srq_requests: u32,
        max_srq_sges: u32,
        max_pkeys: u16,
        ack_delay: u8,
        ports: u8,
        reserved: u32,
    }
    PortAttributes: 40 {
        flags: u32,
        max_message_len: u32,
        bad_pkeys: u32,
        bad_qkeys: u32,
        gids: u32,
        pkeys: u16,
        lid: u16,
        sm_lid: u16,
        state: u8,
        max_mtu: u8,
        mtu: u8,
        others: [u8; 8],
        link_layer: u8,
        more_flags: u8,
        reserved: u8,
    }
    RegisterRegion: 32 {
        start: u64,
        len: u64,
        iova: u64,
        pd: u32,
        access: u32,
    }
    CreateCq: 24 {
        cookie: u64,
        len: u32,
        vector: u32,
        channel: i32,
        reserved: u32,
    }
    QueueSizes: 20 {
        sends: u32,
        receives: u32,
        send_sges: u32,
        receive_sges: u32,
        inline: u32,
    }
    CreateQp: 48 {
        cookie: u64,
        pd: u32,
        send_cq: u32,
        receive_cq: u32,
        srq: u32,
        sizes: QueueSizes,
        signal_all: u8,
        kind: u8,
        has_srq: u8,
        reserved: u8,
    }
    CreatedQp: 32 {
        handle: u32,
        qpn: u32,
        sizes: QueueSizes,
        reserved: u32,
    }
    /// `struct ib_uverbs_qp_dest`.
    Path: 32 {
        dgid: [u8; 16],
        flow_label: u32,
        dlid: u16,
        reserved: u16,
        sgid_index: u8,
        hop_limit: u8,
        traffic_class: u8,
        sl: u8,
        path_bits: u8,
        rate: u8,
        is_global: u8,
        port: u8,
    }
    /// `struct ib_uverbs_ah_attr`, which has a [`Path`]'s fields in another order.
    Address: 32 {
        dgid: [u8; 16],
        flow_label: u32,
        sgid_index: u8,
        hop_limit: u8,
        traffic_class: u8,
        gap: u8,
        dlid: u16,
        sl: u8,
        path_bits: u8,
        rate: u8,
        is_global: u8,
        port: u8,
        reserved: u8,
    }
    /// What MODIFY_QP and QUERY_QP both have.
    Attributes: 38 {
        qkey: u32,
        receive_psn: u32,
        send_psn: u32,
        peer_qpn: u32,
        access: u32,
        pkey_index: u16,
        other_pkey_index: u16,
        state: u8,
        current_state: u8,
        mtu: u8,
        migration: u8,
        draining: u8,
        reads_out: u8,
        reads_in: u8,
        rnr_timer: u8,
        port: u8,
        timeout: u8,
        retries: u8,
        rnr_retries: u8,
        other_port: u8,
        other_timeout: u8,
    }
    ModifyQp: 112 {
        path: Path,
        other_path: Path,
        handle: u32,
        mask: u32,
        attributes: Attributes,
        reserved: u16,
    }
    QueriedQp: 128 {
        path: Path,
        other_path: Path,
        sizes: QueueSizes,
        attributes: Attributes,
        signal_all: u8,
        reserved: [u8; 5],
    }
    Completion: 48 {
        id: u64,
        status: u32,
        opcode: u32,
        vendor_error: u32,
        len: u32,
        extra: [u8; 4],
        qpn: u32,
        source_qpn: u32,
        flags: u32,
        pkey_index: u16,
        slid: u16,
        sl: u8,
        path_bits: u8,
        port: u8,
        reserved: u8,
    }
    Sge: 16 {
        address: u64,
        len: u32,
        lkey: u32,
    }
}

impl From<Path> for Address {
    fn from(path: Path) -> Self {
        Self {
            dgid: path.dgid,
            sgid_index: path.sgid_index,
            hop_limit: path.hop_limit,
            traffic_class: path.traffic_class,
            is_global: path.is_global,
            port: path.port,
            ..Self::ZERO
        }
    }
}

impl Path {
    pub fn new(sgid_index: u8, to: std::net::Ipv6Addr) -> Self {
        Self {
            dgid: to.octets(),
            sgid_index,
            hop_limit: 64,
            is_global: 1,
            port: 1,
            ..Self::ZERO
        }
    }
}
