// SPDX-License-Identifier: GPL-2.0-only

//! The queues that rxe shares with a process.

use super::ib_user_verbs::*;
use super::prelude::*;

structs! {
    mminfo: 16 { offset: u64 = New(Offset), size: u32, pad: u32, }
    rxe_create_ah_resp: 8 { ah_num: u32 = New(Object), reserved: u32, }
    rxe_create_cq_resp: 16 { mi: mminfo, }
    rxe_resize_cq_resp: 16 { mi: mminfo, }
    rxe_create_qp_resp: 32 { rq_mi: mminfo, sq_mi: mminfo, }
    rxe_create_srq_resp: 24 { mi: mminfo, srq_num: u32 = New(Object), reserved: u32, }
    rxe_modify_srq_cmd: 8 { mmap_info_addr: Pointer, }

    /// The entries follow it.
    rxe_queue_buf: 384 {
        log2_elem_size: u32,
        index_mask: u32,
        pad_1: [u8; 120],
        producer_index: u32,
        pad_2: [u8; 124],
        consumer_index: u32,
        pad_3: [u8; 124],
    }
    rxe_send_wr: 144 {
        wr_id: u64,
        reserved: u32,
        opcode: u32 = Enum(&ib_uverbs_wr_opcode),
        send_flags: u32 = Flags,
        ex: [u8; 4] = Union(ex_of_send_wr),
        wr: [u8; 120] = Union(wr_of_send_wr),
    }
    rxe_send_wr_rdma as "rxe_send_wr.wr.rdma": 16 { remote_addr: u64 = Address, rkey: u32 = Ref(Key), reserved: u32, }
    rxe_send_wr_atomic as "rxe_send_wr.wr.atomic": 32 {
        remote_addr: u64 = Address,
        compare_add: u64,
        swap: u64,
        rkey: u32 = Ref(Key),
        reserved: u32,
    }
    /// Without the address vector that follows, which only libraries from before `ah_num` fill in.
    rxe_send_wr_ud as "rxe_send_wr.wr.ud": 16 {
        remote_qpn: u32 = Ref(Qpn),
        remote_qkey: u32,
        pkey_index: u16,
        reserved: u16,
        ah_num: u32 = Echo(Object),
    }
    rxe_send_wr_mw as "rxe_send_wr.wr.mw": 32 {
        addr: u64 = Address,
        length: u64,
        mr_lkey: u32 = Ref(Key),
        mw_rkey: u32 = Ref(Key),
        rkey: u32 = Ref(Key),
        access: u32 = Flags,
    }
    rxe_sge: 16 { addr: u64 = Address, length: u32, lkey: u32 = Ref(Key), }
    /// Inline data follows it, or else the SGEs.
    rxe_dma_info: 24 { length: u32, resid: u32, cur_sge: u32, num_sge: u32, sge_offset: u32, reserved: u32, }
    rxe_send_wqe: 208 {
        wr: rxe_send_wr,
        status: u32,
        state: u32,
        iova: u64 = Address,
        mask: u32 = Flags,
        first_psn: u32,
        last_psn: u32,
        ack_length: u32,
        ssn: u32,
        has_rd_atomic: u32,
        dma: rxe_dma_info,
    }
    rxe_recv_wqe: 40 { wr_id: u64, reserved: u32, padding: u32, dma: rxe_dma_info, }
}

fn ex_of_send_wr(fields: &mut Fields<'_>, bytes: &[u8]) {
    let ex = &bytes[rxe_send_wr::SHAPE.offset_of("ex")..][..u32::LEN];
    match rxe_send_wr::parse(bytes).opcode {
        IB_UVERBS_WR_LOCAL_INV | IB_UVERBS_WR_SEND_WITH_INV => {
            fields.add("invalidate_rkey", u32::SHAPE, Ref(Key), ex)
        }
        _ => fields.record::<Be32>("imm_data", ex),
    }
}

fn wr_of_send_wr(fields: &mut Fields<'_>, bytes: &[u8]) {
    let wr = &bytes[rxe_send_wr::SHAPE.offset_of("wr")..];
    match rxe_send_wr::parse(bytes).opcode {
        IB_UVERBS_WR_SEND | IB_UVERBS_WR_SEND_WITH_IMM => fields.record::<rxe_send_wr_ud>("ud", wr),
        IB_UVERBS_WR_ATOMIC_CMP_AND_SWP | IB_UVERBS_WR_ATOMIC_FETCH_AND_ADD => {
            fields.record::<rxe_send_wr_atomic>("atomic", wr)
        }
        IB_UVERBS_WR_BIND_MW => fields.record::<rxe_send_wr_mw>("mw", wr),
        _ => fields.record::<rxe_send_wr_rdma>("rdma", wr),
    }
}
