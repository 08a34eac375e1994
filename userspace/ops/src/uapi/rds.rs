// SPDX-License-Identifier: GPL-2.0-only

//! `linux/rds.h`.

use super::prelude::*;
use crate::Kind;

pub const AF_RDS: i32 = 21;
pub const RDS_MSG_RX_DGRAM_TRACE_MAX: u8 = 3;

constants! {
    rds_options: i32 {
        SOL_RDS = 276,
        RDS_CANCEL_SENT_TO = 1,
        RDS_FREE_MR = 3,
        RDS_RECVERR = 5,
        RDS_CONG_MONITOR = 6,
        SO_RDS_TRANSPORT = 8,
        SO_RDS_MSG_RXPATH_LATENCY = 10,
        RDS_TRANS_IB = 0,
        RDS_INFO_COUNTERS = 10000,
        RDS_INFO_CONNECTIONS = 10001,
        RDS_INFO_SEND_MESSAGES = 10003,
        RDS_INFO_RETRANS_MESSAGES = 10004,
        RDS_INFO_RECV_MESSAGES = 10005,
        RDS_INFO_SOCKETS = 10006,
        RDS_INFO_IB_CONNECTIONS = 10008,
        RDS6_INFO_CONNECTIONS = 10011,
        RDS6_INFO_RECV_MESSAGES = 10014,
        RDS6_INFO_SOCKETS = 10015,
        RDS6_INFO_IB_CONNECTIONS = 10017,
    }
    rds_control_types: i32 {
        RDS_CMSG_RDMA_ARGS = 1,
        RDS_CMSG_RDMA_DEST = 2,
        RDS_CMSG_RDMA_MAP = 3,
        RDS_CMSG_RDMA_STATUS = 4,
        RDS_CMSG_CONG_UPDATE = 5,
        RDS_CMSG_RXPATH_LATENCY = 11,
    }
    rds_message_rxpath_latency: u8 {
        RDS_MSG_RX_HDR_TO_DGRAM_START = 0,
        RDS_MSG_RX_DGRAM_REASSEMBLE = 1,
        RDS_MSG_RX_DGRAM_DELIVERED = 2,
    }
    rds_rdma_statuses: i32 {
        RDS_RDMA_SUCCESS = 0,
        RDS_RDMA_REMOTE_ERROR = 1,
    }
    rds_rdma_flags: u64 {
        RDS_RDMA_READWRITE = 0x01,
        RDS_RDMA_FENCE = 0x02,
        RDS_RDMA_INVALIDATE = 0x04,
        RDS_RDMA_USE_ONCE = 0x08,
        RDS_RDMA_NOTIFY_ME = 0x20,
    }
}

structs! {
    rds_iovec: 16 {
        addr: u64 = Address,
        bytes: u64,
    }
    rds_get_mr_args: 32 {
        vec: rds_iovec,
        cookie_addr: u64 = Address,
        flags: u64 = Flags,
    }
    rds_free_mr_args: 16 {
        cookie: u64 = Ref(Key),
        flags: u64 = Flags,
    }
    rds_rdma_args: 56 {
        cookie: u64 = Ref(Key),
        remote_vec: rds_iovec,
        local_vec_addr: u64 = Address,
        nr_local: u64,
        flags: u64 = Flags,
        user_token: u64,
    }
    rds_rx_trace_so: 4 {
        rx_traces: u8,
        rx_trace_pos: [u8; 3],
    }
    rds_rdma_notify: 12 {
        user_token: u64,
        status: i32 = Enum(&rds_rdma_statuses),
    }
}

/// The length of a `struct cmsghdr`, which starts with a `size_t`.
pub const CMSG_HEADER_LEN: usize = size_of::<usize>() + 8;

/// The `cmsg_type` and the data of the first control message in `bytes`.
pub fn first_control(bytes: &[u8]) -> Option<(i32, &[u8])> {
    let data = bytes.get(CMSG_HEADER_LEN..usize::parse(bytes))?;
    Some((i32::parse(&bytes[CMSG_HEADER_LEN - 4..]), data))
}

/// What `recvmsg` gives beside the data.
pub const CONTROL: Kind = Format("rds_control", |fields, bytes| match first_control(bytes) {
    Some((RDS_CMSG_RDMA_DEST, data)) => fields.add("cookie", u64::SHAPE, New(Key), data),
    Some((RDS_CMSG_RDMA_STATUS, data)) => fields.record::<rds_rdma_notify>("", data),
    // The times that follow are a matter of luck.
    Some((RDS_CMSG_RXPATH_LATENCY, data)) => fields.record::<rds_rx_trace_so>("", data),
    _ => fields.bytes("", bytes),
});
