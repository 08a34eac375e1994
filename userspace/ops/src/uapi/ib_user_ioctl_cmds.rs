// SPDX-License-Identifier: GPL-2.0-only

//! The ioctl of uverbs, with its objects, methods and attributes. Its two structs are in `rdma_user_ioctl_cmds.h`.

use super::ib_user_ioctl_verbs::ib_uverbs_qp_type;
use super::prelude::*;
use crate::Kind;

#[derive(Clone, Copy, Debug)]
pub struct Method {
    pub name: &'static str,
    pub object_id: u16,
    pub method_id: u16,
}

#[derive(Clone, Copy, Debug)]
pub struct Attr {
    pub name: &'static str,
    pub attr_id: u16,
    pub kind: Kind,
}

constants! {
    rdma_user_ioctl_cmds: u32 {
        RDMA_VERBS_IOCTL = 0xc018_1b01,
    }
    uverbs_attr_flags: u16 {
        UVERBS_ATTR_F_MANDATORY = 1,
    }
    uverbs_default_objects: u16 {
        UVERBS_OBJECT_DEVICE = 0,
        UVERBS_OBJECT_PD = 1,
        UVERBS_OBJECT_CQ = 3,
        UVERBS_OBJECT_QP = 4,
        UVERBS_OBJECT_SRQ = 5,
        UVERBS_OBJECT_AH = 6,
        UVERBS_OBJECT_MR = 7,
        UVERBS_OBJECT_MW = 8,
        UVERBS_OBJECT_WQ = 12,
        UVERBS_OBJECT_DM = 14,
        UVERBS_OBJECT_COUNTERS = 15,
        UVERBS_OBJECT_ASYNC_EVENT = 16,
    }
}

structs! {
    ib_uverbs_ioctl_hdr: 24 { length: u16, object_id: u16, method_id: u16, num_attrs: u16, reserved1: u64, driver_id: u32, reserved2: u32, }
    ib_uverbs_attr: 16 { attr_id: u16, len: u16, flags: u16 = Flags, attr_data: u16, data: u64, }
}

/// Declares each method with its object and its attributes, and lists all their numbers in `IDS`.
macro_rules! methods {
    ($($method:ident = $method_id:literal of $object:ident { $($attr:ident = $attr_id:literal $(: $kind:expr)?,)* })*) => {
        pub const IDS: crate::Enum = crate::Enum(&[
            $((stringify!($method), $method_id), $((stringify!($attr), $attr_id),)*)*
        ]);
        $(
            pub const $method: Method = Method { name: stringify!($method), object_id: $object, method_id: $method_id };
            $(pub const $attr: Attr = Attr {
                name: stringify!($attr),
                attr_id: $attr_id,
                kind: crate::record::first!($($kind,)? Plain),
            };)*
        )*
    };
}

methods! {
    UVERBS_METHOD_INVOKE_WRITE = 0 of UVERBS_OBJECT_DEVICE {
        UVERBS_ATTR_CORE_IN = 0,
        UVERBS_ATTR_CORE_OUT = 1,
        UVERBS_ATTR_WRITE_CMD = 2,
        // Other methods have these two as well, for the driver's own parts.
        UVERBS_ATTR_UHW_IN = 0x1000,
        UVERBS_ATTR_UHW_OUT = 0x1001,
    }
    UVERBS_METHOD_INFO_HANDLES = 1 of UVERBS_OBJECT_DEVICE {
        UVERBS_ATTR_INFO_OBJECT_ID = 0: Enum(&uverbs_default_objects),
        UVERBS_ATTR_INFO_TOTAL_HANDLES = 1,
        UVERBS_ATTR_INFO_HANDLES_LIST = 2: Ref(Object),
    }
    UVERBS_METHOD_QUERY_PORT = 2 of UVERBS_OBJECT_DEVICE {
        UVERBS_ATTR_QUERY_PORT_PORT_NUM = 0,
        UVERBS_ATTR_QUERY_PORT_RESP = 1,
    }
    UVERBS_METHOD_GET_CONTEXT = 3 of UVERBS_OBJECT_DEVICE {
        UVERBS_ATTR_GET_CONTEXT_NUM_COMP_VECTORS = 0,
        UVERBS_ATTR_GET_CONTEXT_CORE_SUPPORT = 1: Flags,
    }
    UVERBS_METHOD_QUERY_GID_TABLE = 5 of UVERBS_OBJECT_DEVICE {
        UVERBS_ATTR_QUERY_GID_TABLE_ENTRY_SIZE = 0,
        // The first GIDs are made of a link address that was drawn at random.
        UVERBS_ATTR_QUERY_GID_TABLE_RESP_ENTRIES = 2: Ignored,
        UVERBS_ATTR_QUERY_GID_TABLE_RESP_NUM_ENTRIES = 3,
    }
    UVERBS_METHOD_QUERY_GID_ENTRY = 6 of UVERBS_OBJECT_DEVICE {
        UVERBS_ATTR_QUERY_GID_ENTRY_PORT = 0,
        UVERBS_ATTR_QUERY_GID_ENTRY_GID_INDEX = 1,
        UVERBS_ATTR_QUERY_GID_ENTRY_FLAGS = 2: Flags,
        UVERBS_ATTR_QUERY_GID_ENTRY_RESP_ENTRY = 3,
    }
    UVERBS_METHOD_ASYNC_EVENT_ALLOC = 0 of UVERBS_OBJECT_ASYNC_EVENT {
        UVERBS_ATTR_ASYNC_EVENT_ALLOC_FD_HANDLE = 0: New(File),
    }
    UVERBS_METHOD_PD_DESTROY = 0 of UVERBS_OBJECT_PD {
        UVERBS_ATTR_DESTROY_PD_HANDLE = 0: Ref(Pd),
    }
    UVERBS_METHOD_CQ_CREATE = 0 of UVERBS_OBJECT_CQ {
        UVERBS_ATTR_CREATE_CQ_HANDLE = 0: New(Cq),
        UVERBS_ATTR_CREATE_CQ_CQE = 1,
        UVERBS_ATTR_CREATE_CQ_USER_HANDLE = 2,
        UVERBS_ATTR_CREATE_CQ_COMP_CHANNEL = 3: Ref(File),
        UVERBS_ATTR_CREATE_CQ_COMP_VECTOR = 4,
        UVERBS_ATTR_CREATE_CQ_RESP_CQE = 6,
        UVERBS_ATTR_CREATE_CQ_EVENT_FD = 7: Ref(File),
    }
    UVERBS_METHOD_CQ_DESTROY = 1 of UVERBS_OBJECT_CQ {
        UVERBS_ATTR_DESTROY_CQ_HANDLE = 0: Ref(Cq),
        UVERBS_ATTR_DESTROY_CQ_RESP = 1,
    }
    UVERBS_METHOD_QP_CREATE = 0 of UVERBS_OBJECT_QP {
        UVERBS_ATTR_CREATE_QP_HANDLE = 0: New(Qp),
        UVERBS_ATTR_CREATE_QP_PD_HANDLE = 2: Ref(Pd),
        UVERBS_ATTR_CREATE_QP_SRQ_HANDLE = 3: Ref(Srq),
        UVERBS_ATTR_CREATE_QP_SEND_CQ_HANDLE = 4: Ref(Cq),
        UVERBS_ATTR_CREATE_QP_RECV_CQ_HANDLE = 5: Ref(Cq),
        UVERBS_ATTR_CREATE_QP_USER_HANDLE = 7,
        UVERBS_ATTR_CREATE_QP_CAP = 8,
        UVERBS_ATTR_CREATE_QP_TYPE = 9: Enum(&ib_uverbs_qp_type),
        UVERBS_ATTR_CREATE_QP_FLAGS = 10: Flags,
        UVERBS_ATTR_CREATE_QP_RESP_CAP = 13,
        UVERBS_ATTR_CREATE_QP_RESP_QP_NUM = 14: New(Qpn),
    }
    UVERBS_METHOD_QP_DESTROY = 1 of UVERBS_OBJECT_QP {
        UVERBS_ATTR_DESTROY_QP_HANDLE = 0: Ref(Qp),
        UVERBS_ATTR_DESTROY_QP_RESP = 1,
    }
    UVERBS_METHOD_SRQ_CREATE = 0 of UVERBS_OBJECT_SRQ {
        UVERBS_ATTR_CREATE_SRQ_HANDLE = 0: New(Srq),
        UVERBS_ATTR_CREATE_SRQ_PD_HANDLE = 1: Ref(Pd),
        UVERBS_ATTR_CREATE_SRQ_USER_HANDLE = 4,
        UVERBS_ATTR_CREATE_SRQ_MAX_WR = 5,
        UVERBS_ATTR_CREATE_SRQ_MAX_SGE = 6,
        UVERBS_ATTR_CREATE_SRQ_LIMIT = 7,
        UVERBS_ATTR_CREATE_SRQ_TYPE = 9,
        UVERBS_ATTR_CREATE_SRQ_RESP_MAX_WR = 11,
        UVERBS_ATTR_CREATE_SRQ_RESP_MAX_SGE = 12,
    }
    UVERBS_METHOD_SRQ_DESTROY = 1 of UVERBS_OBJECT_SRQ {
        UVERBS_ATTR_DESTROY_SRQ_HANDLE = 0: Ref(Srq),
        UVERBS_ATTR_DESTROY_SRQ_RESP = 1,
    }
    UVERBS_METHOD_AH_DESTROY = 0 of UVERBS_OBJECT_AH {
        UVERBS_ATTR_DESTROY_AH_HANDLE = 0: Ref(Ah),
    }
    UVERBS_METHOD_MR_DESTROY = 1 of UVERBS_OBJECT_MR {
        UVERBS_ATTR_DESTROY_MR_HANDLE = 0: Ref(Mr),
    }
    UVERBS_METHOD_QUERY_MR = 3 of UVERBS_OBJECT_MR {
        UVERBS_ATTR_QUERY_MR_HANDLE = 0: Ref(Mr),
        UVERBS_ATTR_QUERY_MR_RESP_LKEY = 1: Ref(Key),
        UVERBS_ATTR_QUERY_MR_RESP_RKEY = 2: Ref(Key),
        UVERBS_ATTR_QUERY_MR_RESP_LENGTH = 3,
        UVERBS_ATTR_QUERY_MR_RESP_IOVA = 4: Address,
    }
    UVERBS_METHOD_REG_MR = 5 of UVERBS_OBJECT_MR {
        UVERBS_ATTR_REG_MR_HANDLE = 0: New(Mr),
        UVERBS_ATTR_REG_MR_PD_HANDLE = 1: Ref(Pd),
        UVERBS_ATTR_REG_MR_IOVA = 3: Address,
        UVERBS_ATTR_REG_MR_ADDR = 4: Address,
        UVERBS_ATTR_REG_MR_LENGTH = 5,
        UVERBS_ATTR_REG_MR_ACCESS_FLAGS = 6: Flags,
        UVERBS_ATTR_REG_MR_RESP_LKEY = 9: Ref(Key),
        UVERBS_ATTR_REG_MR_RESP_RKEY = 10: Ref(Key),
    }
    UVERBS_METHOD_MW_DESTROY = 0 of UVERBS_OBJECT_MW {
        UVERBS_ATTR_DESTROY_MW_HANDLE = 0: Ref(Mw),
    }
}
