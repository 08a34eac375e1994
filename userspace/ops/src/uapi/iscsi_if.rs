// SPDX-License-Identifier: GPL-2.0-only

//! `scsi/iscsi_if.h`, by which a daemon drives an iSCSI transport, and the login of `scsi/iscsi_proto.h`.

use super::prelude::*;

pub const ISCSI_NL_GRP_ISCSID: u16 = 1;
/// The room in an `iscsi_uevent` for a request's arguments, and after that for the kernel's answer.
pub const ARGUMENTS_LEN: usize = 24;
pub const ANSWER_LEN: usize = 16;

constants! {
    iscsi_uevent_e: u32 {
        ISCSI_UEVENT_DESTROY_SESSION = 12,
        ISCSI_UEVENT_CREATE_CONN = 13,
        ISCSI_UEVENT_DESTROY_CONN = 14,
        ISCSI_UEVENT_BIND_CONN = 15,
        ISCSI_UEVENT_SET_PARAM = 16,
        ISCSI_UEVENT_START_CONN = 17,
        ISCSI_UEVENT_STOP_CONN = 18,
        ISCSI_UEVENT_SEND_PDU = 19,
        ISCSI_UEVENT_TRANSPORT_EP_CONNECT = 22,
        ISCSI_UEVENT_TRANSPORT_EP_POLL = 23,
        ISCSI_UEVENT_TRANSPORT_EP_DISCONNECT = 24,
        ISCSI_UEVENT_CREATE_BOUND_SESSION = 28,
        ISCSI_KEVENT_RECV_PDU = 101,
        ISCSI_KEVENT_IF_ERROR = 103,
    }
    iscsi_param: u32 {
        ISCSI_PARAM_MAX_XMIT_DLENGTH = 1,
        ISCSI_PARAM_INITIAL_R2T_EN = 4,
        ISCSI_PARAM_MAX_R2T = 5,
        ISCSI_PARAM_IMM_DATA_EN = 6,
        ISCSI_PARAM_FIRST_BURST = 7,
        ISCSI_PARAM_MAX_BURST = 8,
        ISCSI_PARAM_EXP_STATSN = 14,
        ISCSI_PARAM_TARGET_NAME = 15,
        ISCSI_PARAM_SESS_RECOVERY_TMO = 19,
    }
    iscsi_stop_flags: u32 {
        STOP_CONN_TERM = 1,
        STOP_CONN_RECOVER = 3,
    }
    iscsi_login: u8 {
        ISCSI_OP_LOGIN = 0x03,
        ISCSI_OP_IMMEDIATE = 0x40,
        ISCSI_FLAG_LOGIN_TRANSIT = 0x80,
        ISCSI_FLAG_LOGIN_CURRENT_STAGE1 = 0x04,
        ISCSI_FLAG_LOGIN_NEXT_STAGE3 = 0x03,
    }
}

structs! {
    /// Without its two unions.
    iscsi_uevent: 16 {
        r#type: u32 = Enum(&iscsi_uevent_e),
        iferror: i32 = Signed,
        transport_handle: u64 = Ref(Guid),
    }
    msg_transport_connect: 4 {
        non_blocking: u32,
    }
    msg_transport_poll: 12 {
        ep_handle: u64,
        timeout_ms: u32,
    }
    msg_transport_disconnect: 8 {
        ep_handle: u64,
    }
    msg_create_bound_session: 16 {
        ep_handle: u64,
        initial_cmdsn: u32,
        cmds_max: u16,
        queue_depth: u16,
    }
    /// Also the arguments that start and destroy a connection, and that destroy a session.
    msg_create_conn: 8 {
        sid: u32,
        cid: u32,
    }
    msg_bind_conn: 20 {
        sid: u32,
        cid: u32,
        transport_eph: u64,
        is_leading: u32,
    }
    msg_send_pdu: 16 {
        sid: u32,
        cid: u32,
        hdr_size: u32,
        data_size: u32,
    }
    msg_set_param: 16 {
        sid: u32,
        cid: u32,
        param: u32 = Enum(&iscsi_param),
        len: u32,
    }
    msg_stop_conn: 20 {
        sid: u32,
        cid: u32,
        conn_handle: u64,
        flag: u32 = Enum(&iscsi_stop_flags),
    }
    /// `dlength` also holds `hlength`, which is zero.
    iscsi_login_req: 48 {
        opcode: u8 = Flags,
        flags: u8 = Flags,
        max_version: u8,
        min_version: u8,
        dlength: Be32,
        isid: [u8; 6],
        tsih: Be16,
        itt: u32,
        cid: Be16,
        rsvd3: Be16,
        cmdsn: Be32,
        exp_statsn: Be32,
        rsvd5: [u8; 16],
    }
    iscsi_login_rsp: 48 {
        opcode: u8 = Flags,
        flags: u8 = Flags,
        max_version: u8,
        active_version: u8,
        dlength: Be32,
        isid: [u8; 6],
        tsih: Be16,
        itt: u32,
        rsvd3: Be32,
        statsn: Be32,
        exp_cmdsn: Be32,
        max_cmdsn: Be32,
        status_class: u8,
        status_detail: u8,
        rsvd4: [u8; 10],
    }
}
