// SPDX-License-Identifier: GPL-2.0-only

//! Numbers that cross the ABI of uverbs, though only the kernel's own `include/rdma/ib_verbs.h` names them.

use super::prelude::*;

constants! {
    ib_qp_attr_mask: u32 {
        IB_QP_STATE = 1,
        IB_QP_EN_SQD_ASYNC_NOTIFY = 1 << 2,
        IB_QP_ACCESS_FLAGS = 1 << 3,
        IB_QP_PKEY_INDEX = 1 << 4,
        IB_QP_PORT = 1 << 5,
        IB_QP_QKEY = 1 << 6,
        IB_QP_AV = 1 << 7,
        IB_QP_PATH_MTU = 1 << 8,
        IB_QP_TIMEOUT = 1 << 9,
        IB_QP_RETRY_CNT = 1 << 10,
        IB_QP_RNR_RETRY = 1 << 11,
        IB_QP_RQ_PSN = 1 << 12,
        IB_QP_MAX_QP_RD_ATOMIC = 1 << 13,
        IB_QP_MIN_RNR_TIMER = 1 << 15,
        IB_QP_SQ_PSN = 1 << 16,
        IB_QP_MAX_DEST_RD_ATOMIC = 1 << 17,
        IB_QP_DEST_QPN = 1 << 20,
    }
    ib_qp_state: u8 {
        IB_QPS_RESET = 0,
        IB_QPS_INIT = 1,
        IB_QPS_RTR = 2,
        IB_QPS_RTS = 3,
        IB_QPS_SQD = 4,
        IB_QPS_SQE = 5,
        IB_QPS_ERR = 6,
    }
    ib_qp_type: u8 {
        IB_QPT_GSI = 1,
    }
    ib_mtu: u8 {
        IB_MTU_256 = 1,
        IB_MTU_512 = 2,
        IB_MTU_1024 = 3,
        IB_MTU_2048 = 4,
        IB_MTU_4096 = 5,
    }
    ib_port_state: u8 {
        IB_PORT_DOWN = 1,
        IB_PORT_INIT = 2,
        IB_PORT_ARMED = 3,
        IB_PORT_ACTIVE = 4,
    }
    ib_port_phys_state: u8 {
        IB_PORT_PHYS_STATE_LINK_UP = 5,
    }
    rdma_link_layer: u8 {
        IB_LINK_LAYER_INFINIBAND = 1,
        IB_LINK_LAYER_ETHERNET = 2,
    }
    ib_event_type: u32 {
        IB_EVENT_CQ_ERR = 0,
        IB_EVENT_QP_FATAL = 1,
        IB_EVENT_QP_REQ_ERR = 2,
        IB_EVENT_QP_ACCESS_ERR = 3,
        IB_EVENT_COMM_EST = 4,
        IB_EVENT_SQ_DRAINED = 5,
        IB_EVENT_DEVICE_FATAL = 8,
        IB_EVENT_PORT_ACTIVE = 9,
        IB_EVENT_PORT_ERR = 10,
        IB_EVENT_LID_CHANGE = 11,
        IB_EVENT_PKEY_CHANGE = 12,
        IB_EVENT_SM_CHANGE = 13,
        IB_EVENT_SRQ_LIMIT_REACHED = 15,
        IB_EVENT_QP_LAST_WQE_REACHED = 16,
        IB_EVENT_CLIENT_REREGISTER = 17,
        IB_EVENT_GID_CHANGE = 18,
    }
    ib_wc_status: u32 {
        IB_WC_SUCCESS = 0,
        IB_WC_LOC_LEN_ERR = 1,
        IB_WC_LOC_QP_OP_ERR = 2,
        IB_WC_LOC_PROT_ERR = 4,
        IB_WC_WR_FLUSH_ERR = 5,
        IB_WC_MW_BIND_ERR = 6,
        IB_WC_BAD_RESP_ERR = 7,
        IB_WC_LOC_ACCESS_ERR = 8,
        IB_WC_REM_INV_REQ_ERR = 9,
        IB_WC_REM_ACCESS_ERR = 10,
        IB_WC_REM_OP_ERR = 11,
        IB_WC_RETRY_EXC_ERR = 12,
        IB_WC_RNR_RETRY_EXC_ERR = 13,
        IB_WC_GENERAL_ERR = 21,
    }
    ib_wc_opcode: u32 {
        IB_WC_SEND = 0,
        IB_WC_RDMA_WRITE = 1,
        IB_WC_RDMA_READ = 2,
        IB_WC_COMP_SWAP = 3,
        IB_WC_FETCH_ADD = 4,
        IB_WC_BIND_MW = 5,
        IB_WC_LOCAL_INV = 6,
        IB_WC_RECV = 128,
        IB_WC_RECV_RDMA_WITH_IMM = 129,
    }
    ib_wc_flags: u32 {
        IB_WC_WITH_IMM = 1 << 1,
        IB_WC_WITH_INVALIDATE = 1 << 2,
    }
    ib_send_flags: u32 {
        IB_SEND_FENCE = 1,
        IB_SEND_SIGNALED = 1 << 1,
        IB_SEND_SOLICITED = 1 << 2,
        IB_SEND_INLINE = 1 << 3,
    }
    ib_srq_attr_mask: u32 {
        IB_SRQ_MAX_WR = 1,
        IB_SRQ_LIMIT = 1 << 1,
    }
    ib_mr_rereg_flags: u32 {
        IB_MR_REREG_ACCESS = 1 << 2,
    }
    ib_mw_type: u8 {
        IB_MW_TYPE_1 = 1,
        IB_MW_TYPE_2 = 2,
    }
}
