// SPDX-License-Identifier: GPL-2.0-only

//! The queues of `siw-abi.h`.

use super::abi::*;
use super::{Operation, Queue, Remote, Role, SendWr};
use crate::executor::{File, Memory};
use crate::sys::Errno;
use anyhow::{Context, Result, ensure};
use rdmatest_ops::uapi::siw_abi::*;
use rdmatest_ops::{Data, Record};
use std::cell::Cell;

/// Where each kind of entry has its flags, which are zero in a free one.
const FLAGS: usize = siw_sqe::SHAPE.offset_of("flags");

pub fn room_for(role: Role) -> Data {
    match role {
        Role::Cq => Data::room::<siw_uresp_create_cq>(),
        Role::Sq | Role::Rq => Data::room::<siw_uresp_create_qp>(),
        Role::Srq => Data::room::<siw_uresp_create_srq>(),
    }
}

/// An array whose entries are taken in turn. No index is shared.
pub struct Slots {
    memory: Memory,
    entry_len: usize,
    count: u32,
    next: Cell<u32>,
}

impl Slots {
    pub fn map(file: &File, role: Role, response: &[u8]) -> Result<Self, Errno> {
        let cq = siw_uresp_create_cq::parse(response);
        let qp = siw_uresp_create_qp::parse(response);
        let srq = siw_uresp_create_srq::parse(response);
        let (entry_len, count, key, after) = match role {
            Role::Cq => (siw_cqe::LEN, cq.num_cqe, cq.cq_key, siw_cq_ctrl::LEN),
            Role::Sq => (siw_sqe::LEN, qp.num_sqe, qp.sq_key, 0),
            Role::Rq => (siw_rqe::LEN, qp.num_rqe, qp.rq_key, 0),
            Role::Srq => (siw_rqe::LEN, srq.num_rqe, srq.srq_key, 0),
        };
        Ok(Self {
            memory: Memory::of(file, key, count as usize * entry_len + after)?,
            entry_len,
            count,
            next: Cell::new(0),
        })
    }

    /// The start of the next entry, if it is `valid` or free as asked.
    fn take(&self, valid: bool) -> Option<usize> {
        let start = (self.next.get() % self.count) as usize * self.entry_len;
        let flags = self.memory.index(start + FLAGS).to_ne_bytes();
        // A request has two bytes of flags, and a completion one.
        let is_valid = if valid {
            flags[0] != 0
        } else {
            flags[..2] != [0; 2]
        };
        (is_valid == valid).then(|| {
            self.next.update(|next| next + 1);
            start
        })
    }

    fn push(&self, name: &'static str, entry: impl Record) -> Result<()> {
        let start = self.take(false).context("the queue is full")?;
        self.memory.post(name, start, Data::of(entry), Some(FLAGS));
        Ok(())
    }
}

/// A longer list is cut off. Its entry keeps the true `num_sge`, which the kernel must refuse.
fn sge_list(sges: &[ib_uverbs_sge]) -> [siw_sge; SIW_MAX_SGE as usize] {
    std::array::from_fn(|index| match sges.get(index) {
        Some(&ib_uverbs_sge { addr, length, lkey }) => siw_sge {
            laddr: addr,
            length,
            lkey,
        },
        None => siw_sge::ZERO,
    })
}

impl Queue for Slots {
    fn capacity(&self) -> u32 {
        self.count
    }

    fn send(&self, wr: &SendWr) -> Result<()> {
        let key = |rkey| Remote { address: 0, rkey };
        let (opcode, remote) = match wr.operation {
            Operation::Write(to) => (SIW_OP_WRITE, to),
            Operation::Read(from) => (SIW_OP_READ, from),
            Operation::Send => (SIW_OP_SEND, key(0)),
            Operation::SendAndInvalidate(rkey) => (SIW_OP_SEND_REMOTE_INV, key(rkey)),
            Operation::Invalidate(rkey) => (SIW_OP_INVAL_STAG, key(rkey)),
            _ => unreachable!("an operation that iWARP lacks"),
        };
        let mut flags = SIW_WQE_VALID;
        for (flag, own) in [
            (IB_SEND_INLINE, SIW_WQE_INLINE),
            (IB_SEND_SIGNALED, SIW_WQE_SIGNALLED),
            (IB_SEND_SOLICITED, SIW_WQE_SOLICITED),
            (IB_SEND_FENCE, SIW_WQE_READ_FENCE),
        ] {
            if wr.send_flags & flag != 0 {
                flags |= own;
            }
        }
        let mut sge = sge_list(&wr.sges);
        if let Some(bytes) = &wr.inline {
            let list = [
                &siw_sge {
                    length: bytes.len() as u32,
                    ..Record::ZERO
                }
                .bytes(),
                &bytes[..],
            ]
            .concat();
            ensure!(
                list.len() <= size_of_val(&sge),
                "the queue's entries are too short"
            );
            sge = Record::parse(&list);
        }
        let sqe = siw_sqe {
            id: wr.wr_id,
            flags,
            num_sge: wr.sges.len() as u8,
            opcode,
            rkey: remote.rkey,
            raddr: remote.address,
            sge,
        };
        self.push("siw_sqe", sqe)
    }

    fn receive(&self, wr_id: u64, sges: &[ib_uverbs_sge]) -> Result<()> {
        let rqe = siw_rqe {
            id: wr_id,
            flags: SIW_WQE_VALID,
            num_sge: sges.len() as u8,
            sge: sge_list(sges),
            ..Record::ZERO
        };
        self.push("siw_rqe", rqe)
    }

    fn pop(&self) -> Option<ib_uverbs_wc> {
        let start = self.take(true)?;
        let cqe: siw_cqe = self.memory.load("siw_cqe", start);
        self.memory.set_index(start + FLAGS, 0);
        let opcode = match cqe.opcode {
            SIW_OP_WRITE => IB_WC_RDMA_WRITE,
            SIW_OP_READ => IB_WC_RDMA_READ,
            SIW_OP_SEND | SIW_OP_SEND_REMOTE_INV => IB_WC_SEND,
            SIW_OP_RECEIVE => IB_WC_RECV,
            SIW_OP_INVAL_STAG => IB_WC_LOCAL_INV,
            _ => u32::MAX,
        };
        let status = match cqe.status {
            SIW_WC_SUCCESS => IB_WC_SUCCESS,
            SIW_WC_LOC_LEN_ERR => IB_WC_LOC_LEN_ERR,
            SIW_WC_LOC_PROT_ERR => IB_WC_LOC_PROT_ERR,
            SIW_WC_LOC_QP_OP_ERR => IB_WC_LOC_QP_OP_ERR,
            SIW_WC_WR_FLUSH_ERR => IB_WC_WR_FLUSH_ERR,
            SIW_WC_BAD_RESP_ERR => IB_WC_BAD_RESP_ERR,
            SIW_WC_LOC_ACCESS_ERR => IB_WC_LOC_ACCESS_ERR,
            SIW_WC_REM_ACCESS_ERR => IB_WC_REM_ACCESS_ERR,
            SIW_WC_REM_INV_REQ_ERR => IB_WC_REM_INV_REQ_ERR,
            SIW_WC_GENERAL_ERR => IB_WC_GENERAL_ERR,
            _ => u32::MAX,
        };
        Some(ib_uverbs_wc {
            wr_id: cqe.id,
            status,
            opcode,
            byte_len: cqe.bytes,
            qp_num: cqe.qp_id as u32,
            ..Record::ZERO
        })
    }

    fn arm(&self, solicited_only: bool) -> bool {
        let flags = if solicited_only {
            SIW_NOTIFY_SOLICITED
        } else {
            SIW_NOTIFY_ALL
        };
        self.memory
            .set_index(self.count as usize * self.entry_len, flags);
        true
    }
}
