// SPDX-License-Identifier: GPL-2.0-only

//! The queues that siw shares with a process.

use super::prelude::*;

constants! {
    siw_abi: u32 {
        SIW_MAX_SGE = 6,
        SIW_INVAL_UOBJ_KEY = 0x9_0000,
    }
    siw_opcode: u8 {
        SIW_OP_WRITE = 0,
        SIW_OP_READ = 1,
        SIW_OP_SEND = 3,
        SIW_OP_SEND_REMOTE_INV = 5,
        SIW_OP_RECEIVE = 8,
        SIW_OP_INVAL_STAG = 10,
    }
    siw_wqe_flags: u16 {
        SIW_WQE_VALID = 1,
        SIW_WQE_INLINE = 1 << 1,
        SIW_WQE_SIGNALLED = 1 << 2,
        SIW_WQE_SOLICITED = 1 << 3,
        SIW_WQE_READ_FENCE = 1 << 4,
    }
    siw_notify_flags: u32 {
        SIW_NOTIFY_SOLICITED = 1,
        SIW_NOTIFY_ALL = 7,
    }
    siw_wc_status: u16 {
        SIW_WC_SUCCESS = 0,
        SIW_WC_LOC_LEN_ERR = 1,
        SIW_WC_LOC_PROT_ERR = 2,
        SIW_WC_LOC_QP_OP_ERR = 3,
        SIW_WC_WR_FLUSH_ERR = 4,
        SIW_WC_BAD_RESP_ERR = 5,
        SIW_WC_LOC_ACCESS_ERR = 6,
        SIW_WC_REM_ACCESS_ERR = 7,
        SIW_WC_REM_INV_REQ_ERR = 8,
        SIW_WC_GENERAL_ERR = 9,
    }
}

structs! {
    siw_uresp_alloc_ctx: 8 { dev_id: u32 = Ref(Device), pad: u32, }
    siw_uresp_create_cq: 16 { cq_id: u32 = New(Object), num_cqe: u32, cq_key: u64 = New(Offset), }
    siw_uresp_create_qp: 32 {
        qp_id: u32 = Ref(Qpn),
        num_sqe: u32,
        num_rqe: u32,
        pad: u32,
        sq_key: u64 = New(Offset),
        rq_key: u64 = New(Offset),
    }
    siw_ureq_reg_mr: 8 { stag_key: u8, reserved: [u8; 3], pad: u32, }
    siw_uresp_reg_mr: 8 { stag: u32 = Ref(Key), pad: u32, }
    siw_uresp_create_srq: 16 { num_rqe: u32, pad: u32, srq_key: u64 = New(Offset), }

    siw_sge: 16 { laddr: u64 = Address, length: u32, lkey: u32 = Ref(Key), }
    /// Inline data takes the place of all SGEs but the first, which has its length.
    siw_sqe: 120 {
        id: u64,
        flags: u16 = Flags,
        num_sge: u8,
        opcode: u8 = Enum(&siw_opcode),
        rkey: u32 = Ref(Key),
        raddr: u64 = Address,
        sge: [siw_sge; 6] = Union(sge_of_sqe),
    }
    siw_rqe: 112 { id: u64, flags: u16 = Flags, num_sge: u8, opcode: u8, unused: u32, sge: [siw_sge; 6], }
    siw_cqe: 32 {
        id: u64,
        flags: u8 = Flags,
        opcode: u8 = Enum(&siw_opcode),
        status: u16 = Enum(&siw_wc_status),
        bytes: u32,
        imm_data: [u8; 8] = Decoded(|fields, bytes| fields.add("inval_stag", u32::SHAPE, Ref(Key), &bytes[..4])),
        qp_id: u64 = Ref(Qpn),
    }
    /// It follows the last entry of a CQ.
    siw_cq_ctrl: 8 { flags: u32 = Flags, pad: u32, }
}
arrays!(siw_sge);

fn sge_of_sqe(fields: &mut Fields<'_>, bytes: &[u8]) {
    let sqe = siw_sqe::parse(bytes);
    let list = &bytes[siw_sqe::SHAPE.offset_of("sge")..];
    if sqe.flags & SIW_WQE_INLINE != 0 {
        fields.record::<siw_sge>("", list);
        fields.bytes("inline_data", &list[siw_sge::LEN..]);
    } else {
        fields.record::<[siw_sge; 6]>("", list);
    }
}
