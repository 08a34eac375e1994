// SPDX-License-Identifier: GPL-2.0-only

//! The commands of uverbs.

use super::ib_user_ioctl_verbs::{ib_uverbs_qp_cap, ib_uverbs_qp_type};
use super::ib_verbs::*;
use super::prelude::*;

commands! {
    IB_USER_VERBS_CMD_GET_CONTEXT = 0: ib_uverbs_get_context => ib_uverbs_get_context_resp,
    IB_USER_VERBS_CMD_QUERY_DEVICE = 1: ib_uverbs_query_device => ib_uverbs_query_device_resp,
    IB_USER_VERBS_CMD_QUERY_PORT = 2: ib_uverbs_query_port => ib_uverbs_query_port_resp,
    IB_USER_VERBS_CMD_ALLOC_PD = 3: ib_uverbs_alloc_pd => ib_uverbs_alloc_pd_resp,
    IB_USER_VERBS_CMD_DEALLOC_PD = 4: ib_uverbs_dealloc_pd => (),
    IB_USER_VERBS_CMD_CREATE_AH = 5: ib_uverbs_create_ah => ib_uverbs_create_ah_resp,
    IB_USER_VERBS_CMD_DESTROY_AH = 8: ib_uverbs_destroy_ah => (),
    IB_USER_VERBS_CMD_REG_MR = 9: ib_uverbs_reg_mr => ib_uverbs_reg_mr_resp,
    IB_USER_VERBS_CMD_REREG_MR = 11: ib_uverbs_rereg_mr => ib_uverbs_rereg_mr_resp,
    IB_USER_VERBS_CMD_DEREG_MR = 13: ib_uverbs_dereg_mr => (),
    IB_USER_VERBS_CMD_ALLOC_MW = 14: ib_uverbs_alloc_mw => ib_uverbs_alloc_mw_resp,
    IB_USER_VERBS_CMD_DEALLOC_MW = 16: ib_uverbs_dealloc_mw => (),
    IB_USER_VERBS_CMD_CREATE_COMP_CHANNEL = 17: ib_uverbs_create_comp_channel => ib_uverbs_create_comp_channel_resp,
    IB_USER_VERBS_CMD_CREATE_CQ = 18: ib_uverbs_create_cq => ib_uverbs_create_cq_resp,
    IB_USER_VERBS_CMD_RESIZE_CQ = 19: ib_uverbs_resize_cq => ib_uverbs_resize_cq_resp,
    IB_USER_VERBS_CMD_DESTROY_CQ = 20: ib_uverbs_destroy_cq => ib_uverbs_destroy_cq_resp,
    IB_USER_VERBS_CMD_POLL_CQ = 21: ib_uverbs_poll_cq => ib_uverbs_poll_cq_resp,
    IB_USER_VERBS_CMD_REQ_NOTIFY_CQ = 23: ib_uverbs_req_notify_cq => (),
    IB_USER_VERBS_CMD_CREATE_QP = 24: ib_uverbs_create_qp => ib_uverbs_create_qp_resp,
    IB_USER_VERBS_CMD_QUERY_QP = 25: ib_uverbs_query_qp => ib_uverbs_query_qp_resp,
    IB_USER_VERBS_CMD_MODIFY_QP = 26: ib_uverbs_modify_qp => (),
    IB_USER_VERBS_CMD_DESTROY_QP = 27: ib_uverbs_destroy_qp => ib_uverbs_destroy_qp_resp,
    IB_USER_VERBS_CMD_POST_SEND = 28: ib_uverbs_post_send => ib_uverbs_post_send_resp,
    IB_USER_VERBS_CMD_POST_RECV = 29: ib_uverbs_post_recv => ib_uverbs_post_recv_resp,
    IB_USER_VERBS_CMD_ATTACH_MCAST = 30: ib_uverbs_attach_mcast => (),
    IB_USER_VERBS_CMD_DETACH_MCAST = 31: ib_uverbs_detach_mcast => (),
    IB_USER_VERBS_CMD_CREATE_SRQ = 32: ib_uverbs_create_srq => ib_uverbs_create_srq_resp,
    IB_USER_VERBS_CMD_MODIFY_SRQ = 33: ib_uverbs_modify_srq => (),
    IB_USER_VERBS_CMD_QUERY_SRQ = 34: ib_uverbs_query_srq => ib_uverbs_query_srq_resp,
    IB_USER_VERBS_CMD_DESTROY_SRQ = 35: ib_uverbs_destroy_srq => ib_uverbs_destroy_srq_resp,
    IB_USER_VERBS_CMD_POST_SRQ_RECV = 36: ib_uverbs_post_srq_recv => ib_uverbs_post_srq_recv_resp,
    IB_USER_VERBS_CMD_OPEN_XRCD = 37,
    IB_USER_VERBS_EX_CMD_QUERY_DEVICE = 1: ib_uverbs_ex_query_device => ib_uverbs_ex_query_device_resp,
    IB_USER_VERBS_EX_CMD_CREATE_CQ = 18: ib_uverbs_ex_create_cq => ib_uverbs_ex_create_cq_resp,
    IB_USER_VERBS_EX_CMD_CREATE_QP = 24: ib_uverbs_ex_create_qp => ib_uverbs_ex_create_qp_resp,
    IB_USER_VERBS_EX_CMD_MODIFY_QP = 26: ib_uverbs_ex_modify_qp => ib_uverbs_ex_modify_qp_resp,
    IB_USER_VERBS_EX_CMD_CREATE_FLOW = 50,
    IB_USER_VERBS_EX_CMD_CREATE_WQ = 52,
}

constants! {
    ib_user_verbs: u32 {
        IB_USER_VERBS_ABI_VERSION = 6,
        IB_USER_VERBS_CMD_FLAG_EXTENDED = 1 << 31,
    }
    ib_uverbs_wr_opcode: u32 {
        IB_UVERBS_WR_RDMA_WRITE = 0,
        IB_UVERBS_WR_RDMA_WRITE_WITH_IMM = 1,
        IB_UVERBS_WR_SEND = 2,
        IB_UVERBS_WR_SEND_WITH_IMM = 3,
        IB_UVERBS_WR_RDMA_READ = 4,
        IB_UVERBS_WR_ATOMIC_CMP_AND_SWP = 5,
        IB_UVERBS_WR_ATOMIC_FETCH_AND_ADD = 6,
        IB_UVERBS_WR_LOCAL_INV = 7,
        IB_UVERBS_WR_BIND_MW = 8,
        IB_UVERBS_WR_SEND_WITH_INV = 9,
    }
}

structs! {
    ib_uverbs_cmd_hdr: 8 { command: u32, in_words: u16, out_words: u16, }
    ib_uverbs_ex_cmd_hdr: 16 { response: Pointer, provider_in_words: u16, provider_out_words: u16, cmd_hdr_reserved: u32, }
    ib_uverbs_async_event_desc: 16 { element: u64, event_type: u32 = Enum(&ib_event_type), reserved: u32, }
    ib_uverbs_comp_event_desc: 8 { cq_handle: u64, }

    ib_uverbs_get_context: 8 { response: Pointer, }
    ib_uverbs_get_context_resp: 8 { async_fd: u32 = New(File), num_comp_vectors: u32, }
    ib_uverbs_query_device: 8 { response: Pointer, }
    ib_uverbs_query_device_resp: 176 {
        fw_ver: u64,
        node_guid: Be64 = Ref(Guid),
        sys_image_guid: Be64 = Ref(Guid),
        max_mr_size: u64,
        page_size_cap: u64 = Flags,
        vendor_id: u32,
        vendor_part_id: u32,
        hw_ver: u32,
        max_qp: u32,
        max_qp_wr: u32,
        device_cap_flags: u32 = Flags,
        max_sge: u32,
        max_sge_rd: u32,
        max_cq: u32,
        max_cqe: u32,
        max_mr: u32,
        max_pd: u32,
        max_qp_rd_atom: u32,
        max_ee_rd_atom: u32,
        max_res_rd_atom: u32,
        max_qp_init_rd_atom: u32,
        max_ee_init_rd_atom: u32,
        atomic_cap: u32,
        max_ee: u32,
        max_rdd: u32,
        max_mw: u32,
        max_raw_ipv6_qp: u32,
        max_raw_ethy_qp: u32,
        max_mcast_grp: u32,
        max_mcast_qp_attach: u32,
        max_total_mcast_qp_attach: u32,
        max_ah: u32,
        max_fmr: u32,
        max_map_per_fmr: u32,
        max_srq: u32,
        max_srq_wr: u32,
        max_srq_sge: u32,
        max_pkeys: u16,
        local_ca_ack_delay: u8,
        phys_port_cnt: u8,
        reserved: [u8; 4],
    }
    ib_uverbs_ex_query_device: 8 { comp_mask: u32 = Flags, reserved: u32, }
    /// As far as its first version went.
    ib_uverbs_ex_query_device_resp: 184 { base: ib_uverbs_query_device_resp, comp_mask: u32 = Flags, response_length: u32, }
    ib_uverbs_query_port: 16 { response: Pointer, port_num: u8, reserved: [u8; 7], }
    ib_uverbs_query_port_resp: 40 {
        port_cap_flags: u32 = Flags,
        max_msg_sz: u32,
        bad_pkey_cntr: u32,
        qkey_viol_cntr: u32,
        gid_tbl_len: u32,
        pkey_tbl_len: u16,
        lid: u16,
        sm_lid: u16,
        state: u8 = Enum(&ib_port_state),
        max_mtu: u8 = Enum(&ib_mtu),
        active_mtu: u8 = Enum(&ib_mtu),
        lmc: u8,
        max_vl_num: u8,
        sm_sl: u8,
        subnet_timeout: u8,
        init_type_reply: u8,
        active_width: u8,
        active_speed: u8,
        phys_state: u8,
        link_layer: u8 = Enum(&rdma_link_layer),
        flags: u8 = Flags,
        reserved: u8,
    }

    ib_uverbs_alloc_pd: 8 { response: Pointer, }
    ib_uverbs_alloc_pd_resp: 4 { pd_handle: u32 = New(Pd), }
    ib_uverbs_dealloc_pd: 4 { pd_handle: u32 = Ref(Pd), }

    ib_uverbs_reg_mr: 40 {
        response: Pointer,
        start: u64 = Address,
        length: u64,
        hca_va: u64 = Address,
        pd_handle: u32 = Ref(Pd),
        access_flags: u32 = Flags,
    }
    ib_uverbs_reg_mr_resp: 12 { mr_handle: u32 = New(Mr), lkey: u32 = Ref(Key), rkey: u32 = Ref(Key), }
    ib_uverbs_rereg_mr: 48 {
        response: Pointer,
        mr_handle: u32 = Ref(Mr),
        flags: u32 = Flags,
        start: u64 = Address,
        length: u64,
        hca_va: u64 = Address,
        pd_handle: u32 = Ref(Pd),
        access_flags: u32 = Flags,
    }
    ib_uverbs_rereg_mr_resp: 8 { lkey: u32 = Ref(Key), rkey: u32 = Ref(Key), }
    ib_uverbs_dereg_mr: 4 { mr_handle: u32 = Ref(Mr), }
    ib_uverbs_alloc_mw: 16 { response: Pointer, pd_handle: u32 = Ref(Pd), mw_type: u8, reserved: [u8; 3], }
    ib_uverbs_alloc_mw_resp: 8 { mw_handle: u32 = New(Mw), rkey: u32 = New(Key), }
    ib_uverbs_dealloc_mw: 4 { mw_handle: u32 = Ref(Mw), }

    ib_uverbs_create_comp_channel: 8 { response: Pointer, }
    ib_uverbs_create_comp_channel_resp: 4 { fd: u32 = New(File), }
    ib_uverbs_create_cq: 32 {
        response: Pointer,
        user_handle: u64,
        cqe: u32,
        comp_vector: u32,
        comp_channel: i32 = Ref(File),
        reserved: u32,
    }
    ib_uverbs_create_cq_resp: 8 { cq_handle: u32 = New(Cq), cqe: u32, }
    ib_uverbs_ex_create_cq: 32 {
        user_handle: u64,
        cqe: u32,
        comp_vector: u32,
        comp_channel: i32 = Ref(File),
        comp_mask: u32 = Flags,
        flags: u32 = Flags,
        reserved: u32,
    }
    ib_uverbs_ex_create_cq_resp: 16 { base: ib_uverbs_create_cq_resp, comp_mask: u32 = Flags, response_length: u32, }
    ib_uverbs_resize_cq: 16 { response: Pointer, cq_handle: u32 = Ref(Cq), cqe: u32, }
    ib_uverbs_resize_cq_resp: 8 { cqe: u32, reserved: u32, }
    ib_uverbs_req_notify_cq: 8 { cq_handle: u32 = Ref(Cq), solicited_only: u32, }
    ib_uverbs_destroy_cq: 16 { response: Pointer, cq_handle: u32 = Ref(Cq), reserved: u32, }
    ib_uverbs_destroy_cq_resp: 8 { comp_events_reported: u32, async_events_reported: u32, }
    ib_uverbs_wc: 48 {
        wr_id: u64,
        status: u32 = Enum(&ib_wc_status),
        opcode: u32 = Enum(&ib_wc_opcode),
        vendor_err: u32,
        byte_len: u32,
        ex: [u8; 4] = Union(ex_of_wc),
        qp_num: u32 = Ref(Qpn),
        src_qp: u32 = Ref(Qpn),
        wc_flags: u32 = Flags,
        pkey_index: u16,
        slid: u16,
        sl: u8,
        dlid_path_bits: u8,
        port_num: u8,
        reserved: u8,
    }

    ib_uverbs_global_route: 24 { dgid: [u8; 16], flow_label: u32, sgid_index: u8, hop_limit: u8, traffic_class: u8, reserved: u8, }
    ib_uverbs_ah_attr: 32 {
        grh: ib_uverbs_global_route,
        dlid: u16,
        sl: u8,
        src_path_bits: u8,
        static_rate: u8,
        is_global: u8,
        port_num: u8,
        reserved: u8,
    }
    ib_uverbs_create_ah: 56 { response: Pointer, user_handle: u64, pd_handle: u32 = Ref(Pd), reserved: u32, attr: ib_uverbs_ah_attr, }
    ib_uverbs_create_ah_resp: 4 { ah_handle: u32 = New(Ah), }
    ib_uverbs_destroy_ah: 4 { ah_handle: u32 = Ref(Ah), }

    ib_uverbs_create_qp: 56 {
        response: Pointer,
        user_handle: u64,
        pd_handle: u32 = Ref(Pd),
        send_cq_handle: u32 = Ref(Cq),
        recv_cq_handle: u32 = Ref(Cq),
        srq_handle: u32 = Ref(Srq),
        max_send_wr: u32,
        max_recv_wr: u32,
        max_send_sge: u32,
        max_recv_sge: u32,
        max_inline_data: u32,
        sq_sig_all: u8,
        qp_type: u8 = Enum(&ib_uverbs_qp_type),
        is_srq: u8,
        reserved: u8,
    }
    ib_uverbs_create_qp_resp: 32 {
        qp_handle: u32 = New(Qp),
        qpn: u32 = New(Qpn),
        max_send_wr: u32,
        max_recv_wr: u32,
        max_send_sge: u32,
        max_recv_sge: u32,
        max_inline_data: u32,
        reserved: u32,
    }
    ib_uverbs_ex_create_qp: 64 {
        user_handle: u64,
        pd_handle: u32 = Ref(Pd),
        send_cq_handle: u32 = Ref(Cq),
        recv_cq_handle: u32 = Ref(Cq),
        srq_handle: u32 = Ref(Srq),
        max_send_wr: u32,
        max_recv_wr: u32,
        max_send_sge: u32,
        max_recv_sge: u32,
        max_inline_data: u32,
        sq_sig_all: u8,
        qp_type: u8 = Enum(&ib_uverbs_qp_type),
        is_srq: u8,
        reserved: u8,
        comp_mask: u32 = Flags,
        create_flags: u32 = Flags,
        rwq_ind_tbl_handle: u32,
        source_qpn: u32 = Ref(Qpn),
    }
    ib_uverbs_ex_create_qp_resp: 40 { base: ib_uverbs_create_qp_resp, comp_mask: u32 = Flags, response_length: u32, }
    ib_uverbs_qp_dest: 32 {
        dgid: [u8; 16],
        flow_label: u32,
        dlid: u16,
        reserved: u16,
        sgid_index: u8,
        hop_limit: u8,
        traffic_class: u8,
        sl: u8,
        src_path_bits: u8,
        static_rate: u8,
        is_global: u8,
        port_num: u8,
    }
    ib_uverbs_query_qp: 16 { response: Pointer, qp_handle: u32 = Ref(Qp), attr_mask: u32 = Flags, }
    ib_uverbs_query_qp_resp: 128 {
        dest: ib_uverbs_qp_dest,
        alt_dest: ib_uverbs_qp_dest,
        max_send_wr: u32,
        max_recv_wr: u32,
        max_send_sge: u32,
        max_recv_sge: u32,
        max_inline_data: u32,
        qkey: u32,
        rq_psn: u32,
        sq_psn: u32,
        dest_qp_num: u32 = Echo(Qpn),
        qp_access_flags: u32 = Flags,
        pkey_index: u16,
        alt_pkey_index: u16,
        qp_state: u8 = Enum(&ib_qp_state),
        cur_qp_state: u8 = Enum(&ib_qp_state),
        path_mtu: u8 = Enum(&ib_mtu),
        path_mig_state: u8,
        sq_draining: u8,
        max_rd_atomic: u8,
        max_dest_rd_atomic: u8,
        min_rnr_timer: u8,
        port_num: u8,
        timeout: u8,
        retry_cnt: u8,
        rnr_retry: u8,
        alt_port_num: u8,
        alt_timeout: u8,
        sq_sig_all: u8,
        reserved: [u8; 5],
    }
    ib_uverbs_modify_qp: 112 {
        dest: ib_uverbs_qp_dest,
        alt_dest: ib_uverbs_qp_dest,
        qp_handle: u32 = Ref(Qp),
        attr_mask: u32 = Flags,
        qkey: u32,
        rq_psn: u32,
        sq_psn: u32,
        dest_qp_num: u32 = Ref(Qpn),
        qp_access_flags: u32 = Flags,
        pkey_index: u16,
        alt_pkey_index: u16,
        qp_state: u8 = Enum(&ib_qp_state),
        cur_qp_state: u8 = Enum(&ib_qp_state),
        path_mtu: u8 = Enum(&ib_mtu),
        path_mig_state: u8,
        en_sqd_async_notify: u8,
        max_rd_atomic: u8,
        max_dest_rd_atomic: u8,
        min_rnr_timer: u8,
        port_num: u8,
        timeout: u8,
        retry_cnt: u8,
        rnr_retry: u8,
        alt_port_num: u8,
        alt_timeout: u8,
        reserved: [u8; 2],
    }
    ib_uverbs_ex_modify_qp: 120 { base: ib_uverbs_modify_qp, rate_limit: u32, reserved: u32, }
    ib_uverbs_ex_modify_qp_resp: 8 { comp_mask: u32 = Flags, response_length: u32, }
    ib_uverbs_destroy_qp: 16 { response: Pointer, qp_handle: u32 = Ref(Qp), reserved: u32, }
    ib_uverbs_destroy_qp_resp: 4 { events_reported: u32, }
    /// What rdma_cm gives for a step of a QP. It has drawn the PSNs at random.
    ib_uverbs_qp_attr: 144 {
        qp_attr_mask: u32 = Flags,
        qp_state: u32 = Enum(&ib_qp_state),
        cur_qp_state: u32 = Enum(&ib_qp_state),
        path_mtu: u32 = Enum(&ib_mtu),
        path_mig_state: u32,
        qkey: u32,
        rq_psn: u32 = Ref(Psn),
        sq_psn: u32 = Ref(Psn),
        dest_qp_num: u32 = Ref(Qpn),
        qp_access_flags: u32 = Flags,
        ah_attr: ib_uverbs_ah_attr,
        alt_ah_attr: ib_uverbs_ah_attr,
        max_send_wr: u32,
        max_recv_wr: u32,
        max_send_sge: u32,
        max_recv_sge: u32,
        max_inline_data: u32,
        pkey_index: u16,
        alt_pkey_index: u16,
        en_sqd_async_notify: u8,
        sq_draining: u8,
        max_rd_atomic: u8,
        max_dest_rd_atomic: u8,
        min_rnr_timer: u8,
        port_num: u8,
        timeout: u8,
        retry_cnt: u8,
        rnr_retry: u8,
        alt_port_num: u8,
        alt_timeout: u8,
        reserved: [u8; 5],
    }

    ib_uverbs_sge: 16 { addr: u64 = Address, length: u32, lkey: u32 = Ref(Key), }
    ib_uverbs_send_wr: 56 {
        wr_id: u64,
        num_sge: u32,
        opcode: u32 = Enum(&ib_uverbs_wr_opcode),
        send_flags: u32 = Flags,
        ex: [u8; 4],
        wr: [u8; 32] = Union(wr_of_send_wr),
    }
    ib_uverbs_send_wr_rdma as "ib_uverbs_send_wr.wr.rdma": 16 { remote_addr: u64 = Address, rkey: u32 = Ref(Key), reserved: u32, }
    ib_uverbs_send_wr_atomic as "ib_uverbs_send_wr.wr.atomic": 32 { remote_addr: u64 = Address, compare_add: u64, swap: u64, rkey: u32 = Ref(Key), reserved: u32, }
    ib_uverbs_send_wr_ud as "ib_uverbs_send_wr.wr.ud": 16 { ah: u32 = Ref(Ah), remote_qpn: u32 = Ref(Qpn), remote_qkey: u32, reserved: u32, }
    ib_uverbs_post_send: 24 { response: Pointer, qp_handle: u32 = Ref(Qp), wr_count: u32, sge_count: u32, wqe_size: u32, }
    ib_uverbs_post_send_resp: 4 { bad_wr: u32, }
    ib_uverbs_recv_wr: 16 { wr_id: u64, num_sge: u32, reserved: u32, }
    ib_uverbs_post_recv: 24 { response: Pointer, qp_handle: u32 = Ref(Qp), wr_count: u32, sge_count: u32, wqe_size: u32, }
    ib_uverbs_post_recv_resp: 4 { bad_wr: u32, }
    ib_uverbs_post_srq_recv: 24 { response: Pointer, srq_handle: u32 = Ref(Srq), wr_count: u32, sge_count: u32, wqe_size: u32, }
    ib_uverbs_post_srq_recv_resp: 4 { bad_wr: u32, }
    ib_uverbs_poll_cq: 16 { response: Pointer, cq_handle: u32 = Ref(Cq), ne: u32, }
    ib_uverbs_poll_cq_resp: 8 { count: u32, reserved: u32, }
    ib_uverbs_attach_mcast: 24 { gid: [u8; 16], qp_handle: u32 = Ref(Qp), mlid: u16, reserved: u16, }
    ib_uverbs_detach_mcast: 24 { gid: [u8; 16], qp_handle: u32 = Ref(Qp), mlid: u16, reserved: u16, }

    ib_uverbs_create_srq: 32 { response: Pointer, user_handle: u64, pd_handle: u32 = Ref(Pd), max_wr: u32, max_sge: u32, srq_limit: u32, }
    ib_uverbs_create_srq_resp: 16 { srq_handle: u32 = New(Srq), max_wr: u32, max_sge: u32, srqn: u32, }
    ib_uverbs_modify_srq: 16 { srq_handle: u32 = Ref(Srq), attr_mask: u32 = Flags, max_wr: u32, srq_limit: u32, }
    ib_uverbs_query_srq: 16 { response: Pointer, srq_handle: u32 = Ref(Srq), reserved: u32, }
    ib_uverbs_query_srq_resp: 16 { max_wr: u32, max_sge: u32, srq_limit: u32, reserved: u32, }
    ib_uverbs_destroy_srq: 16 { response: Pointer, srq_handle: u32 = Ref(Srq), reserved: u32, }
    ib_uverbs_destroy_srq_resp: 4 { events_reported: u32, }
}

fn ex_of_wc(fields: &mut Fields<'_>, bytes: &[u8]) {
    let wc = ib_uverbs_wc::parse(bytes);
    if wc.wc_flags & IB_WC_WITH_INVALIDATE != 0 {
        fields.add("invalidate_rkey", u32::SHAPE, Ref(Key), &wc.ex);
    } else {
        fields.record::<Be32>("imm_data", &wc.ex);
    }
}

fn wr_of_send_wr(fields: &mut Fields<'_>, bytes: &[u8]) {
    let wr = ib_uverbs_send_wr::parse(bytes);
    match wr.opcode {
        IB_UVERBS_WR_SEND | IB_UVERBS_WR_SEND_WITH_IMM => {
            fields.record::<ib_uverbs_send_wr_ud>("ud", &wr.wr)
        }
        IB_UVERBS_WR_ATOMIC_CMP_AND_SWP | IB_UVERBS_WR_ATOMIC_FETCH_AND_ADD => {
            fields.record::<ib_uverbs_send_wr_atomic>("atomic", &wr.wr)
        }
        _ => fields.record::<ib_uverbs_send_wr_rdma>("rdma", &wr.wr),
    }
}

/// Gives the five sizes of a QP, which these structs have as fields of their own, as one value.
macro_rules! caps {
    ($($type:ty)*) => {$(
        impl $type {
            pub fn cap(&self) -> ib_uverbs_qp_cap {
                let Self { max_send_wr, max_recv_wr, max_send_sge, max_recv_sge, max_inline_data, .. } = *self;
                ib_uverbs_qp_cap { max_send_wr, max_recv_wr, max_send_sge, max_recv_sge, max_inline_data }
            }

            pub fn with_cap(self, cap: ib_uverbs_qp_cap) -> Self {
                let ib_uverbs_qp_cap { max_send_wr, max_recv_wr, max_send_sge, max_recv_sge, max_inline_data } = cap;
                Self { max_send_wr, max_recv_wr, max_send_sge, max_recv_sge, max_inline_data, ..self }
            }
        }
    )*};
}
caps!(ib_uverbs_create_qp ib_uverbs_ex_create_qp ib_uverbs_create_qp_resp ib_uverbs_query_qp_resp);

impl ib_uverbs_qp_dest {
    /// From a GID of port 1 to `dgid`.
    pub fn new(sgid_index: u8, dgid: std::net::Ipv6Addr) -> Self {
        Self {
            dgid: dgid.octets(),
            sgid_index,
            hop_limit: 64,
            is_global: 1,
            port_num: 1,
            ..Self::ZERO
        }
    }
}

impl From<ib_uverbs_qp_dest> for ib_uverbs_ah_attr {
    fn from(dest: ib_uverbs_qp_dest) -> Self {
        Self {
            grh: ib_uverbs_global_route {
                dgid: dest.dgid,
                flow_label: dest.flow_label,
                sgid_index: dest.sgid_index,
                hop_limit: dest.hop_limit,
                traffic_class: dest.traffic_class,
                reserved: 0,
            },
            dlid: dest.dlid,
            sl: dest.sl,
            src_path_bits: dest.src_path_bits,
            static_rate: dest.static_rate,
            is_global: dest.is_global,
            port_num: dest.port_num,
            reserved: 0,
        }
    }
}
