// SPDX-License-Identifier: GPL-2.0-only

//! The values that the methods of uverbs take and give.

use super::ib_user_verbs::ib_uverbs_query_port_resp;
use super::prelude::*;

constants! {
    ib_uverbs_access_flags: u32 {
        IB_UVERBS_ACCESS_LOCAL_WRITE = 1,
        IB_UVERBS_ACCESS_REMOTE_WRITE = 1 << 1,
        IB_UVERBS_ACCESS_REMOTE_READ = 1 << 2,
        IB_UVERBS_ACCESS_REMOTE_ATOMIC = 1 << 3,
        IB_UVERBS_ACCESS_MW_BIND = 1 << 4,
        IB_UVERBS_ACCESS_ZERO_BASED = 1 << 5,
        IB_UVERBS_ACCESS_FLUSH_GLOBAL = 1 << 8,
    }
    ib_uverbs_qp_type: u8 {
        IB_UVERBS_QPT_RC = 2,
        IB_UVERBS_QPT_UC = 3,
        IB_UVERBS_QPT_UD = 4,
        IB_UVERBS_QPT_XRC_TGT = 10,
    }
    ib_uverbs_qp_create_flags: u32 {
        IB_UVERBS_QP_CREATE_SQ_SIG_ALL = 1 << 12,
    }
    ib_uverbs_srq_type: u8 {
        IB_UVERBS_SRQT_BASIC = 0,
    }
    ib_uverbs_gid_type: u32 {
        IB_UVERBS_GID_TYPE_ROCE_V2 = 2,
    }
    rdma_driver_id: u32 {
        RDMA_DRIVER_RXE = 14,
        RDMA_DRIVER_HFI1 = 15,
        RDMA_DRIVER_SIW = 18,
    }
}

structs! {
    /// Its last six bytes were reserved until `active_speed_ex` took four of them.
    ib_uverbs_query_port_resp_ex: 48 {
        legacy_resp: ib_uverbs_query_port_resp,
        port_cap_flags2: u16 = Flags,
        reserved: [u8; 2],
        active_speed_ex: u32,
    }
    ib_uverbs_qp_cap: 20 { max_send_wr: u32, max_recv_wr: u32, max_send_sge: u32, max_recv_sge: u32, max_inline_data: u32, }
    ib_uverbs_gid_entry: 32 {
        gid: [u8; 16] = Ref(Guid),
        gid_index: u32,
        port_num: u32,
        gid_type: u32,
        netdev_ifindex: u32 = Ref(Interface),
    }
}
