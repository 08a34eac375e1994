// SPDX-License-Identifier: GPL-2.0-only

//! The commands of rdma_cm. The two structs of paths are in `ib_user_sa.h`.

use super::ib_user_verbs::{ib_uverbs_ah_attr, ib_uverbs_qp_attr};
use super::ib_verbs::ib_qp_state;
use super::net::{SOCKADDR, sockaddr_port};
use super::padded;
use super::prelude::*;
use super::rdma_cm::*;
use crate::packets;
use ib_wire::Layout;
use ib_wire::sa::PathRecord;

commands! {
    RDMA_USER_CM_CMD_CREATE_ID = 0: rdma_ucm_create_id => rdma_ucm_create_id_resp,
    RDMA_USER_CM_CMD_DESTROY_ID = 1: rdma_ucm_destroy_id => rdma_ucm_destroy_id_resp,
    RDMA_USER_CM_CMD_BIND_IP = 2: rdma_ucm_bind_ip => (),
    RDMA_USER_CM_CMD_RESOLVE_IP = 3: rdma_ucm_resolve_ip => (),
    RDMA_USER_CM_CMD_RESOLVE_ROUTE = 4: rdma_ucm_resolve_route => (),
    RDMA_USER_CM_CMD_QUERY_ROUTE = 5,
    RDMA_USER_CM_CMD_CONNECT = 6: rdma_ucm_connect => (),
    RDMA_USER_CM_CMD_LISTEN = 7: rdma_ucm_listen => (),
    RDMA_USER_CM_CMD_ACCEPT = 8: rdma_ucm_accept => (),
    RDMA_USER_CM_CMD_REJECT = 9: rdma_ucm_reject => (),
    RDMA_USER_CM_CMD_DISCONNECT = 10: rdma_ucm_disconnect => (),
    RDMA_USER_CM_CMD_INIT_QP_ATTR = 11: rdma_ucm_init_qp_attr => ib_uverbs_qp_attr,
    RDMA_USER_CM_CMD_GET_EVENT = 12: rdma_ucm_get_event => rdma_ucm_event_resp,
    RDMA_USER_CM_CMD_GET_OPTION = 13,
    RDMA_USER_CM_CMD_SET_OPTION = 14: rdma_ucm_set_option => (),
    RDMA_USER_CM_CMD_NOTIFY = 15: rdma_ucm_notify => (),
    RDMA_USER_CM_CMD_JOIN_IP_MCAST = 16: rdma_ucm_join_ip_mcast => rdma_ucm_create_id_resp,
    RDMA_USER_CM_CMD_LEAVE_MCAST = 17,
    RDMA_USER_CM_CMD_MIGRATE_ID = 18: rdma_ucm_migrate_id => rdma_ucm_migrate_resp,
    RDMA_USER_CM_CMD_QUERY = 19: rdma_ucm_query => rdma_ucm_query_addr_resp,
    RDMA_USER_CM_CMD_BIND = 20: rdma_ucm_bind => (),
    RDMA_USER_CM_CMD_RESOLVE_ADDR = 21: rdma_ucm_resolve_addr => (),
    RDMA_USER_CM_CMD_JOIN_MCAST = 22: rdma_ucm_join_mcast => rdma_ucm_create_id_resp,
    RDMA_USER_CM_CMD_WRITE_CM_EVENT = 24: rdma_ucm_write_cm_event => (),
}

constants! {
    rdma_user_cm: u32 {
        RDMA_USER_CM_ABI_VERSION = 4,
    }
    rdma_ucm_port_space: u16 {
        RDMA_PS_TCP = 0x106,
        RDMA_PS_UDP = 0x111,
    }
    query_options: u32 {
        RDMA_USER_CM_QUERY_ADDR = 0,
        RDMA_USER_CM_QUERY_PATH = 1,
        RDMA_USER_CM_QUERY_GID = 2,
    }
    option_levels: u32 {
        RDMA_OPTION_ID = 0,
        RDMA_OPTION_IB = 1,
    }
    option_names: u32 {
        RDMA_OPTION_ID_TOS = 0,
        RDMA_OPTION_ID_REUSEADDR = 1,
        RDMA_OPTION_ID_AFONLY = 2,
        RDMA_OPTION_ID_ACK_TIMEOUT = 3,
        RDMA_OPTION_IB_PATH = 1,
    }
    path_flags: u32 {
        IB_PATH_GMP = 1,
        IB_PATH_PRIMARY = 1 << 1,
        IB_PATH_BIDIRECTIONAL = 1 << 3 | 1 << 5,
    }
}

structs! {
    rdma_ucm_cmd_hdr: 8 { cmd: u32, r#in: u16, out: u16, }
    rdma_ucm_create_id: 24 { uid: u64 = Ref(Cookie), response: Pointer, ps: u16 = Enum(&rdma_ucm_port_space), qp_type: u8, reserved: [u8; 5], }
    rdma_ucm_create_id_resp: 4 { id: u32 = New(Id), }
    /// LEAVE_MCAST takes it too.
    rdma_ucm_destroy_id: 16 { response: Pointer, id: u32 = Ref(Id), reserved: u32, }
    rdma_ucm_destroy_id_resp: 4 { events_reported: u32, }
    rdma_ucm_migrate_id: 16 { response: Pointer, id: u32 = Ref(Id), fd: u32 = Ref(File), }
    rdma_ucm_migrate_resp: 4 { events_reported: u32, }
    rdma_ucm_set_option: 24 { optval: Pointer, id: u32 = Ref(Id), level: u32, optname: u32, optlen: u32, }

    rdma_ucm_bind_ip: 40 { response: Pointer, addr: [u8; 28] = SOCKADDR, id: u32 = Ref(Id), }
    rdma_ucm_bind: 136 { id: u32 = Ref(Id), addr_size: u16, reserved: u16, addr: [u8; 128] = SOCKADDR, }
    rdma_ucm_resolve_ip: 64 { src_addr: [u8; 28] = SOCKADDR, dst_addr: [u8; 28] = SOCKADDR, id: u32 = Ref(Id), timeout_ms: u32, }
    rdma_ucm_resolve_addr: 272 {
        id: u32 = Ref(Id),
        timeout_ms: u32,
        src_size: u16,
        dst_size: u16,
        reserved: u32,
        src_addr: [u8; 128] = SOCKADDR,
        dst_addr: [u8; 128] = SOCKADDR,
    }
    rdma_ucm_resolve_route: 8 { id: u32 = Ref(Id), timeout_ms: u32, }

    /// QUERY_ROUTE takes it too.
    rdma_ucm_query: 16 { response: Pointer, id: u32 = Ref(Id), option: u32 = Enum(&query_options), }
    rdma_ucm_query_addr_resp: 280 {
        node_guid: [u8; 8] = Ref(Guid),
        port_num: u8,
        reserved: u8,
        pkey: u16 = Flags,
        src_size: u16,
        dst_size: u16,
        src_addr: [u8; 128] = SOCKADDR,
        dst_addr: [u8; 128] = SOCKADDR,
        ibdev_index: u32 = Ref(Device),
        reserved1: u32,
    }
    /// The paths follow it.
    rdma_ucm_query_path_resp: 8 { num_paths: u32, reserved: u32, }
    ib_path_rec_data: 72 {
        flags: u32 = Flags,
        reserved: u32,
        path_rec: [u8; 64] = Decoded(|fields, bytes| _ = packets::header(fields, "", PathRecord::WIDTHS, bytes)),
    }
    rdma_ucm_query_route_resp: 208 {
        node_guid: [u8; 8] = Ref(Guid),
        ib_route: [ib_user_path_rec; 2],
        src_addr: [u8; 28] = SOCKADDR,
        dst_addr: [u8; 28] = SOCKADDR,
        num_paths: u32,
        port_num: u8,
        reserved: [u8; 3],
        ibdev_index: u32 = Ref(Device),
        reserved1: u32,
    }
    ib_user_path_rec: 64 {
        dgid: [u8; 16],
        sgid: [u8; 16],
        dlid: Be16,
        slid: Be16,
        raw_traffic: u32,
        flow_label: Be32,
        reversible: u32,
        mtu: u32,
        pkey: Be16 = Flags,
        hop_limit: u8,
        traffic_class: u8,
        numb_path: u8,
        sl: u8,
        mtu_selector: u8,
        rate_selector: u8,
        rate: u8,
        packet_life_time_selector: u8,
        packet_life_time: u8,
        preference: u8,
    }

    rdma_ucm_conn_param: 272 {
        qp_num: u32 = Ref(Qpn),
        qkey: u32,
        private_data: [u8; 256],
        private_data_len: u8,
        srq: u8,
        responder_resources: u8,
        initiator_depth: u8,
        flow_control: u8,
        retry_count: u8,
        rnr_retry_count: u8,
        valid: u8,
    }
    rdma_ucm_ud_param: 304 {
        qp_num: u32 = Ref(Qpn),
        qkey: u32,
        ah_attr: ib_uverbs_ah_attr,
        private_data: [u8; 256],
        private_data_len: u8,
        reserved: [u8; 7],
    }
    rdma_ucm_ece: 8 { vendor_id: u32, attr_mod: u32, }
    rdma_ucm_connect: 288 { conn_param: rdma_ucm_conn_param, id: u32 = Ref(Id), reserved: u32, ece: rdma_ucm_ece, }
    rdma_ucm_listen: 8 { id: u32 = Ref(Id), backlog: u32, }
    rdma_ucm_accept: 296 { uid: u64 = Ref(Cookie), conn_param: rdma_ucm_conn_param, id: u32 = Ref(Id), reserved: u32, ece: rdma_ucm_ece, }
    rdma_ucm_reject: 264 { id: u32 = Ref(Id), private_data_len: u8, reason: u8, reserved: [u8; 2], private_data: [u8; 256], }
    rdma_ucm_disconnect: 4 { id: u32 = Ref(Id), }
    rdma_ucm_init_qp_attr: 16 { response: Pointer, id: u32 = Ref(Id), qp_state: u32 = Enum(&ib_qp_state), }
    rdma_ucm_notify: 8 { id: u32 = Ref(Id), event: u32, }
    rdma_ucm_join_ip_mcast: 48 { response: Pointer, uid: u64 = Ref(Cookie), addr: [u8; 28] = SOCKADDR, id: u32 = Ref(Id), }
    rdma_ucm_join_mcast: 152 {
        response: Pointer,
        uid: u64 = Ref(Cookie),
        id: u32 = Ref(Id),
        addr_size: u16,
        join_flags: u16,
        addr: [u8; 128] = SOCKADDR,
    }

    rdma_ucm_get_event: 8 { response: Pointer, }
    /// Its `status` is a negative errno, or a reason of the CM.
    rdma_ucm_event_resp: 336 {
        uid: u64 = Ref(Cookie),
        id: u32 = Ref(Id),
        event: u32 = Enum(&rdma_cm_event_type),
        status: i32 = Signed,
        param: [u8; 304] = Union(param_of_event),
        reserved: u32,
        ece: rdma_ucm_ece,
    }
    rdma_ucm_write_cm_event: 320 {
        id: u32 = Ref(Id),
        reserved: u32,
        event: u32 = Enum(&rdma_cm_event_type),
        status: i32 = Signed,
        param: [u8; 304] = Decoded(|fields, param| fields.record::<u64>("arg", param)),
    }
}
arrays!(ib_user_path_rec);

/// Only an event for datagrams uses the end of the union, where its `private_data_len` is.
fn param_of_event(fields: &mut Fields<'_>, bytes: &[u8]) {
    let event = rdma_ucm_event_resp::parse(bytes);
    let is_datagram = event.ud().private_data_len != 0;
    match event.event {
        RDMA_CM_EVENT_USER => fields.record::<u64>("arg", &event.param),
        RDMA_CM_EVENT_MULTICAST_JOIN | RDMA_CM_EVENT_MULTICAST_ERROR => {
            fields.record::<rdma_ucm_ud_param>("ud", &event.param)
        }
        _ if is_datagram => fields.record::<rdma_ucm_ud_param>("ud", &event.param),
        _ => fields.record::<rdma_ucm_conn_param>("conn", &event.param),
    }
}

impl rdma_ucm_conn_param {
    pub fn new(qp_num: u32, private_data: &[u8]) -> Self {
        Self {
            qp_num,
            private_data: padded(private_data),
            private_data_len: private_data.len() as u8,
            valid: 1,
            ..Self::ZERO
        }
    }
}

impl rdma_ucm_query_addr_resp {
    pub fn src_port(&self) -> u16 {
        sockaddr_port(&self.src_addr)
    }
}

impl rdma_ucm_event_resp {
    pub fn conn(&self) -> rdma_ucm_conn_param {
        Record::parse(&self.param)
    }

    pub fn ud(&self) -> rdma_ucm_ud_param {
        Record::parse(&self.param)
    }
}
