// SPDX-License-Identifier: GPL-2.0-only

//! The queues of ibdevsim, which a process reaches by commands alone.

use super::abi::*;
use super::{Context, Operation, Queue, Remote, Request, Role, SendWr};
use anyhow::{Context as _, Result};
use rdmatest_ops::uapi::padded;
use rdmatest_ops::{Data, Record};

pub(super) struct Commands {
    pub context: Context,
    pub role: Role,
    /// That of its QP, SRQ or CQ.
    pub handle: u32,
    pub capacity: u32,
}

impl Commands {
    /// Gives a command one work request with its SGEs.
    fn post(&self, mut request: Request, wr: impl Record, sges: &[ib_uverbs_sge]) -> Result<()> {
        let name = request.name;
        request.core = sges
            .iter()
            .fold(request.core.and(wr), |data, &sge| data.and(sge));
        self.context.submit(request).map(drop).context(name)
    }
}

impl Queue for Commands {
    fn capacity(&self) -> u32 {
        self.capacity
    }

    fn send(&self, wr: &SendWr) -> Result<()> {
        let atomic = |Remote { address, rkey }, compare_add, swap| {
            ib_uverbs_send_wr_atomic {
                remote_addr: address,
                compare_add,
                swap,
                rkey,
                reserved: 0,
            }
            .bytes()
        };
        let parameters = match wr.operation {
            Operation::Write(at) | Operation::Read(at) => ib_uverbs_send_wr_rdma {
                remote_addr: at.address,
                rkey: at.rkey,
                reserved: 0,
            }
            .bytes(),
            Operation::Datagram { ah, qpn, qkey } => ib_uverbs_send_wr_ud {
                ah,
                remote_qpn: qpn,
                remote_qkey: qkey,
                reserved: 0,
            }
            .bytes(),
            Operation::CompareSwap(at, compare, swap) => atomic(at, compare, swap),
            Operation::FetchAdd(at, add) => atomic(at, add, 0),
            _ => Vec::new(),
        };
        let num_sge = wr.sges.len() as u32;
        let command = ib_uverbs_post_send {
            qp_handle: self.handle,
            wr_count: 1,
            sge_count: num_sge,
            wqe_size: ib_uverbs_send_wr::LEN as u32,
            ..Record::ZERO
        };
        let request = ib_uverbs_send_wr {
            wr_id: wr.wr_id,
            num_sge,
            opcode: wr.opcode(),
            send_flags: wr.send_flags,
            ex: wr.ex(),
            wr: padded(&parameters),
        };
        self.post(Request::new(command), request, &wr.sges)
    }

    fn receive(&self, wr_id: u64, sges: &[ib_uverbs_sge]) -> Result<()> {
        let (sge_count, wqe_size) = (sges.len() as u32, ib_uverbs_recv_wr::LEN as u32);
        let request = match self.role {
            Role::Srq => Request::new(ib_uverbs_post_srq_recv {
                srq_handle: self.handle,
                wr_count: 1,
                sge_count,
                wqe_size,
                ..Record::ZERO
            }),
            _ => Request::new(ib_uverbs_post_recv {
                qp_handle: self.handle,
                wr_count: 1,
                sge_count,
                wqe_size,
                ..Record::ZERO
            }),
        };
        self.post(
            request,
            ib_uverbs_recv_wr {
                wr_id,
                num_sge: sge_count,
                reserved: 0,
            },
            sges,
        )
    }

    fn pop(&self) -> Option<ib_uverbs_wc> {
        let mut request = Request::new(ib_uverbs_poll_cq {
            cq_handle: self.handle,
            ne: 1,
            ..Record::ZERO
        });
        request.response = request.response.chain(Data::room::<ib_uverbs_wc>());
        let response = self.context.submit(request).ok()?.core;
        let (header, wc) = response.split_at(ib_uverbs_poll_cq_resp::LEN);
        (ib_uverbs_poll_cq_resp::parse(header).count == 1).then(|| Record::parse(wc))
    }
}
