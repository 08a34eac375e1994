// SPDX-License-Identifier: GPL-2.0-only

//! The commands and attributes of RDMA netlink.

use super::net::{NLM_F_REQUEST, SOCKADDR, nlmsghdr};
use super::prelude::*;
use crate::netlink::{self, policy};
use crate::{Kind, Record};

constants! {
    clients_and_groups: u16 {
        RDMA_NL_LS = 4,
        RDMA_NL_NLDEV = 5,
        RDMA_NL_GROUP_LS = 3,
        RDMA_NL_GROUP_NOTIFY = 4,
    }
    local_service_operations: u16 {
        RDMA_NL_LS_OP_RESOLVE = 0,
        RDMA_NL_LS_OP_SET_TIMEOUT = 1,
        RDMA_NL_LS_OP_IP_RESOLVE = 2,
    }
    rdma_nldev_command: u16 {
        RDMA_NLDEV_CMD_GET = 1,
        RDMA_NLDEV_CMD_SET = 2,
        RDMA_NLDEV_CMD_NEWLINK = 3,
        RDMA_NLDEV_CMD_DELLINK = 4,
        RDMA_NLDEV_CMD_PORT_GET = 5,
        RDMA_NLDEV_CMD_SYS_GET = 6,
        RDMA_NLDEV_CMD_SYS_SET = 7,
        RDMA_NLDEV_CMD_RES_GET = 9,
        RDMA_NLDEV_CMD_RES_QP_GET = 10,
        RDMA_NLDEV_CMD_RES_CM_ID_GET = 11,
        RDMA_NLDEV_CMD_RES_CQ_GET = 12,
        RDMA_NLDEV_CMD_RES_MR_GET = 13,
        RDMA_NLDEV_CMD_RES_PD_GET = 14,
        RDMA_NLDEV_CMD_GET_CHARDEV = 15,
        RDMA_NLDEV_CMD_STAT_SET = 16,
        RDMA_NLDEV_CMD_STAT_GET = 17,
        RDMA_NLDEV_CMD_STAT_DEL = 18,
        RDMA_NLDEV_CMD_RES_QP_GET_RAW = 19,
        RDMA_NLDEV_CMD_RES_CQ_GET_RAW = 20,
        RDMA_NLDEV_CMD_RES_MR_GET_RAW = 21,
        RDMA_NLDEV_CMD_RES_CTX_GET = 22,
        RDMA_NLDEV_CMD_RES_SRQ_GET = 23,
        RDMA_NLDEV_CMD_STAT_GET_STATUS = 24,
        RDMA_NLDEV_CMD_RES_SRQ_GET_RAW = 25,
        RDMA_NLDEV_CMD_NEWDEV = 26,
        RDMA_NLDEV_CMD_DELDEV = 27,
        RDMA_NLDEV_CMD_FRMR_POOLS_GET = 29,
    }
    node_types: u8 {
        RDMA_NODE_IB_CA = 1,
        RDMA_NODE_RNIC = 4,
    }
    rdma_nl_counter_mode: u32 {
        RDMA_COUNTER_MODE_NONE = 0,
        RDMA_COUNTER_MODE_MANUAL = 2,
    }
    rdma_nl_dev_type: u8 {
        RDMA_DEVICE_TYPE_SMI = 1,
    }
    rdma_nl_notify_event_type: u8 {
        RDMA_REGISTER_EVENT = 0,
        RDMA_UNREGISTER_EVENT = 1,
        RDMA_NETDEV_ATTACH_EVENT = 2,
        RDMA_NETDEV_DETACH_EVENT = 3,
        RDMA_RENAME_EVENT = 4,
    }
}

policy! {
    rdma_nldev_attr and ATTRIBUTES {
        RDMA_NLDEV_ATTR_PAD = 0: Ignored,
        RDMA_NLDEV_ATTR_DEV_INDEX = 1: Ref(Device),
        RDMA_NLDEV_ATTR_DEV_NAME = 2: Text,
        RDMA_NLDEV_ATTR_PORT_INDEX = 3,
        RDMA_NLDEV_ATTR_CAP_FLAGS = 4: Flags,
        RDMA_NLDEV_ATTR_FW_VERSION = 5: Text,
        RDMA_NLDEV_ATTR_NODE_GUID = 6: Ref(Guid),
        RDMA_NLDEV_ATTR_SYS_IMAGE_GUID = 7: Ref(Guid),
        RDMA_NLDEV_ATTR_SUBNET_PREFIX = 8,
        RDMA_NLDEV_ATTR_LID = 9,
        RDMA_NLDEV_ATTR_SM_LID = 10,
        RDMA_NLDEV_ATTR_LMC = 11,
        RDMA_NLDEV_ATTR_PORT_STATE = 12,
        RDMA_NLDEV_ATTR_PORT_PHYS_STATE = 13,
        RDMA_NLDEV_ATTR_DEV_NODE_TYPE = 14,
        RDMA_NLDEV_ATTR_RES_SUMMARY = 15: NESTED,
        RDMA_NLDEV_ATTR_RES_SUMMARY_ENTRY = 16: NESTED,
        RDMA_NLDEV_ATTR_RES_SUMMARY_ENTRY_NAME = 17: Text,
        RDMA_NLDEV_ATTR_RES_SUMMARY_ENTRY_CURR = 18,
        RDMA_NLDEV_ATTR_RES_QP = 19: NESTED,
        RDMA_NLDEV_ATTR_RES_QP_ENTRY = 20: NESTED,
        RDMA_NLDEV_ATTR_RES_LQPN = 21: Ref(Qpn),
        RDMA_NLDEV_ATTR_RES_RQPN = 22: Ref(Qpn),
        RDMA_NLDEV_ATTR_RES_RQ_PSN = 23,
        RDMA_NLDEV_ATTR_RES_SQ_PSN = 24,
        RDMA_NLDEV_ATTR_RES_PATH_MIG_STATE = 25,
        RDMA_NLDEV_ATTR_RES_TYPE = 26,
        RDMA_NLDEV_ATTR_RES_STATE = 27,
        RDMA_NLDEV_ATTR_RES_PID = 28: Ref(Process),
        RDMA_NLDEV_ATTR_RES_KERN_NAME = 29: Text,
        RDMA_NLDEV_ATTR_RES_CM_ID = 30: NESTED,
        RDMA_NLDEV_ATTR_RES_CM_ID_ENTRY = 31: NESTED,
        RDMA_NLDEV_ATTR_RES_PS = 32,
        RDMA_NLDEV_ATTR_RES_SRC_ADDR = 33: SOCKADDR,
        RDMA_NLDEV_ATTR_RES_DST_ADDR = 34: SOCKADDR,
        RDMA_NLDEV_ATTR_RES_CQ = 35: NESTED,
        RDMA_NLDEV_ATTR_RES_CQ_ENTRY = 36: NESTED,
        RDMA_NLDEV_ATTR_RES_CQE = 37,
        RDMA_NLDEV_ATTR_RES_USECNT = 38,
        RDMA_NLDEV_ATTR_RES_POLL_CTX = 39,
        RDMA_NLDEV_ATTR_RES_MR = 40: NESTED,
        RDMA_NLDEV_ATTR_RES_MR_ENTRY = 41: NESTED,
        RDMA_NLDEV_ATTR_RES_RKEY = 42: Ref(Key),
        RDMA_NLDEV_ATTR_RES_LKEY = 43: Ref(Key),
        RDMA_NLDEV_ATTR_RES_IOVA = 44: Address,
        RDMA_NLDEV_ATTR_RES_MRLEN = 45,
        RDMA_NLDEV_ATTR_RES_PD = 46: NESTED,
        RDMA_NLDEV_ATTR_RES_PD_ENTRY = 47: NESTED,
        RDMA_NLDEV_ATTR_RES_LOCAL_DMA_LKEY = 48: Ref(Key),
        RDMA_NLDEV_ATTR_RES_UNSAFE_GLOBAL_RKEY = 49: Ref(Key),
        RDMA_NLDEV_ATTR_NDEV_INDEX = 50: Ref(Interface),
        RDMA_NLDEV_ATTR_NDEV_NAME = 51: Text,
        RDMA_NLDEV_ATTR_DRIVER = 52: NESTED,
        RDMA_NLDEV_ATTR_DRIVER_ENTRY = 53: NESTED,
        RDMA_NLDEV_ATTR_DRIVER_STRING = 54: Text,
        RDMA_NLDEV_ATTR_DRIVER_PRINT_TYPE = 55,
        RDMA_NLDEV_ATTR_DRIVER_S32 = 56,
        RDMA_NLDEV_ATTR_DRIVER_U32 = 57,
        RDMA_NLDEV_ATTR_DRIVER_S64 = 58,
        RDMA_NLDEV_ATTR_DRIVER_U64 = 59,
        RDMA_NLDEV_ATTR_RES_PDN = 60: Ref(Object),
        RDMA_NLDEV_ATTR_RES_CQN = 61: Ref(Object),
        RDMA_NLDEV_ATTR_RES_MRN = 62: Ref(Object),
        RDMA_NLDEV_ATTR_RES_CM_IDN = 63: Ref(Object),
        RDMA_NLDEV_ATTR_RES_CTXN = 64: Ref(Object),
        RDMA_NLDEV_ATTR_LINK_TYPE = 65: Text,
        RDMA_NLDEV_SYS_ATTR_NETNS_MODE = 66,
        RDMA_NLDEV_ATTR_DEV_PROTOCOL = 67: Text,
        RDMA_NLDEV_NET_NS_FD = 68: Ref(File),
        RDMA_NLDEV_ATTR_CHARDEV_TYPE = 69: Text,
        RDMA_NLDEV_ATTR_CHARDEV_NAME = 70: Text,
        RDMA_NLDEV_ATTR_CHARDEV_ABI = 71,
        RDMA_NLDEV_ATTR_CHARDEV = 72,
        RDMA_NLDEV_ATTR_UVERBS_DRIVER_ID = 73,
        RDMA_NLDEV_ATTR_STAT_MODE = 74,
        RDMA_NLDEV_ATTR_STAT_RES = 75,
        RDMA_NLDEV_ATTR_STAT_AUTO_MODE_MASK = 76,
        RDMA_NLDEV_ATTR_STAT_COUNTER = 77: NESTED,
        RDMA_NLDEV_ATTR_STAT_COUNTER_ENTRY = 78: NESTED,
        RDMA_NLDEV_ATTR_STAT_COUNTER_ID = 79,
        RDMA_NLDEV_ATTR_STAT_HWCOUNTERS = 80: NESTED,
        RDMA_NLDEV_ATTR_STAT_HWCOUNTER_ENTRY = 81: NESTED,
        RDMA_NLDEV_ATTR_STAT_HWCOUNTER_ENTRY_NAME = 82: Text,
        RDMA_NLDEV_ATTR_STAT_HWCOUNTER_ENTRY_VALUE = 83,
        RDMA_NLDEV_ATTR_DEV_DIM = 84,
        RDMA_NLDEV_ATTR_RES_RAW = 85,
        RDMA_NLDEV_ATTR_RES_CTX = 86: NESTED,
        RDMA_NLDEV_ATTR_RES_CTX_ENTRY = 87: NESTED,
        RDMA_NLDEV_ATTR_RES_SRQ = 88: NESTED,
        RDMA_NLDEV_ATTR_RES_SRQ_ENTRY = 89: NESTED,
        RDMA_NLDEV_ATTR_RES_SRQN = 90: Ref(Object),
        RDMA_NLDEV_ATTR_MIN_RANGE = 91: Ref(Qpn),
        RDMA_NLDEV_ATTR_MAX_RANGE = 92: Ref(Qpn),
        RDMA_NLDEV_SYS_ATTR_COPY_ON_FORK = 93,
        RDMA_NLDEV_ATTR_STAT_HWCOUNTER_INDEX = 94,
        RDMA_NLDEV_ATTR_STAT_HWCOUNTER_DYNAMIC = 95,
        RDMA_NLDEV_SYS_ATTR_PRIVILEGED_QKEY_MODE = 96,
        RDMA_NLDEV_ATTR_DRIVER_DETAILS = 97,
        RDMA_NLDEV_ATTR_RES_SUBTYPE = 98: Text,
        RDMA_NLDEV_ATTR_DEV_TYPE = 99,
        RDMA_NLDEV_ATTR_PARENT_NAME = 100: Text,
        RDMA_NLDEV_ATTR_NAME_ASSIGN_TYPE = 101,
        RDMA_NLDEV_ATTR_EVENT_TYPE = 102,
        RDMA_NLDEV_SYS_ATTR_MONITOR_MODE = 103,
        RDMA_NLDEV_ATTR_STAT_OPCOUNTER_ENABLED = 104,
        RDMA_NLDEV_ATTR_RES_SUMMARY_ENTRY_MAX = 118,
    }
}

/// The kind of a message, and of an attribute that holds others.
pub const NESTED: Kind = Format("nldev", attributes);

/// The kind of a message that still has its `struct nlmsghdr`.
pub const WITH_HEADER: Kind = Format("nldev_with_header", |fields, bytes| {
    attributes(fields, bytes.get(16..).unwrap_or_default())
});

fn attributes(fields: &mut Fields<'_>, bytes: &[u8]) {
    for (nla_type, value) in netlink::attributes(bytes) {
        if !netlink::describe(fields, rdma_nldev_attr, nla_type, value) {
            fields.bytes(&format!("attribute_{nla_type}"), value);
        }
    }
}

policy! {
    local_service_attr {
        LS_NLA_TYPE_PATH_RECORD = 1: Decoded(|fields, bytes| fields.record::<super::rdma_user_cm::ib_path_rec_data>("", bytes)),
        LS_NLA_TYPE_TIMEOUT = 2,
        LS_NLA_TYPE_SERVICE_ID = 3: Ignored,
        LS_NLA_TYPE_DGID = 4,
        LS_NLA_TYPE_SGID = 5,
        LS_NLA_TYPE_TCLASS = 6,
        LS_NLA_TYPE_PKEY = 7: Flags,
        LS_NLA_TYPE_QOS_CLASS = 8,
        LS_NLA_TYPE_IPV4 = 9: Decoded(|fields, bytes| fields.bytes("", bytes)),
        LS_NLA_TYPE_IPV6 = 10,
    }
}

pub const RDMA_NL_LS_F_ERR: u16 = 0x100;

/// The attributes of a message to or from a local service. A request of the kernel has a header before them.
pub fn local_service_attributes(message: &[u8]) -> impl Iterator<Item = (u16, &[u8])> {
    const RDMA_NLA_F_MANDATORY: u16 = 1 << 13;
    let header = nlmsghdr::parse(message);
    let fixed = match (
        header.nlmsg_flags & NLM_F_REQUEST,
        header.nlmsg_type & 0x3ff,
    ) {
        (NLM_F_REQUEST, RDMA_NL_LS_OP_RESOLVE) => 68,
        (NLM_F_REQUEST, RDMA_NL_LS_OP_IP_RESOLVE) => 4,
        _ => 0,
    };
    let all = netlink::attributes(message.get(nlmsghdr::LEN + fixed..).unwrap_or_default());
    all.map(|(nla_type, value)| (nla_type & !RDMA_NLA_F_MANDATORY, value))
}

/// The kind of such a message.
pub const LOCAL_SERVICE: Kind = Format("local_service", |fields, bytes| {
    fields.record::<nlmsghdr>("", bytes);
    for (nla_type, value) in local_service_attributes(bytes) {
        netlink::describe(fields, local_service_attr, nla_type, value);
    }
});
