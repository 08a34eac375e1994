// SPDX-License-Identifier: GPL-2.0-only

//! The queues of `rdma_user_rxe.h`.

use super::abi::*;
use super::{Operation, Queue, Remote, Role, SendWr};
use crate::executor::{File, Memory};
use crate::sys::Errno;
use anyhow::{Result, ensure};
use rdmatest_ops::uapi::padded;
use rdmatest_ops::uapi::rdma_user_rxe::*;
use rdmatest_ops::{Data, Kind, Record};

const LOG2_ELEM_SIZE: usize = rxe_queue_buf::SHAPE.offset_of("log2_elem_size");
const INDEX_MASK: usize = rxe_queue_buf::SHAPE.offset_of("index_mask");
const PRODUCER_INDEX: usize = rxe_queue_buf::SHAPE.offset_of("producer_index");
const CONSUMER_INDEX: usize = rxe_queue_buf::SHAPE.offset_of("consumer_index");

pub fn room_for(role: Role) -> Data {
    match role {
        Role::Cq => Data::room::<rxe_create_cq_resp>(),
        Role::Sq | Role::Rq => Data::room::<rxe_create_qp_resp>(),
        Role::Srq => Data::room::<rxe_create_srq_resp>(),
    }
}

/// A `struct rxe_queue_buf`. One slot always stays free.
pub struct Ring(Memory);

impl Ring {
    pub fn map(file: &File, role: Role, response: &[u8]) -> Result<Self, Errno> {
        let mi = match role {
            Role::Cq => rxe_create_cq_resp::parse(response).mi,
            Role::Sq => rxe_create_qp_resp::parse(response).sq_mi,
            Role::Rq => rxe_create_qp_resp::parse(response).rq_mi,
            Role::Srq => rxe_create_srq_resp::parse(response).mi,
        };
        Memory::of(file, mi.offset, mi.size as usize).map(Self)
    }

    fn entry(&self, index: u32) -> usize {
        rxe_queue_buf::LEN + ((index as usize) << self.0.index(LOG2_ELEM_SIZE))
    }

    fn push(&self, name: &'static str, entry: Data) -> Result<()> {
        let index = self.0.index(PRODUCER_INDEX);
        let next = (index + 1) & self.capacity();
        ensure!(next != self.0.index(CONSUMER_INDEX), "the queue is full");
        ensure!(
            entry.len() <= self.entry(1) - self.entry(0),
            "the queue's entries are too short"
        );
        self.0.post(name, self.entry(index), entry, None);
        self.0.set_index(PRODUCER_INDEX, next);
        Ok(())
    }
}

impl Queue for Ring {
    fn capacity(&self) -> u32 {
        self.0.index(INDEX_MASK)
    }

    fn send(&self, wr: &SendWr) -> Result<()> {
        self.push("rxe_send_wqe", send_wqe(wr))
    }

    fn receive(&self, wr_id: u64, sges: &[ib_uverbs_sge]) -> Result<()> {
        let (dma, list) = gather(sges);
        self.push(
            "rxe_recv_wqe",
            Data::of(rxe_recv_wqe {
                wr_id,
                dma,
                ..Record::ZERO
            })
            .chain(list),
        )
    }

    fn pop(&self) -> Option<ib_uverbs_wc> {
        let index = self.0.index(CONSUMER_INDEX);
        if index == self.0.index(PRODUCER_INDEX) {
            return None;
        }
        let wc = self.0.load("ib_uverbs_wc", self.entry(index));
        self.0
            .set_index(CONSUMER_INDEX, (index + 1) & self.capacity());
        Some(wc)
    }
}

fn dma_info(length: u32, num_sge: usize) -> rxe_dma_info {
    rxe_dma_info {
        length,
        resid: length,
        num_sge: num_sge as u32,
        ..Record::ZERO
    }
}

fn gather(sges: &[ib_uverbs_sge]) -> (rxe_dma_info, Data) {
    let mut list = Data::default();
    for &ib_uverbs_sge { addr, length, lkey } in sges {
        list = list.chain(Data::field(
            "sge",
            Kind::Plain,
            rxe_sge { addr, length, lkey },
        ));
    }
    (
        dma_info(sges.iter().map(|sge| sge.length).sum(), sges.len()),
        list,
    )
}

fn send_wqe(wr: &SendWr) -> Data {
    let rdma = |Remote { address, rkey }| {
        rxe_send_wr_rdma {
            remote_addr: address,
            rkey,
            reserved: 0,
        }
        .bytes()
    };
    let atomic = |Remote { address, rkey }, compare_add, swap| {
        rxe_send_wr_atomic {
            remote_addr: address,
            compare_add,
            swap,
            rkey,
            reserved: 0,
        }
        .bytes()
    };
    let parameters = match wr.operation {
        Operation::Send | Operation::Invalidate(_) | Operation::SendAndInvalidate(_) => Vec::new(),
        Operation::Write(at) | Operation::Read(at) => rdma(at),
        Operation::Datagram { ah, qpn, qkey } => rxe_send_wr_ud {
            remote_qpn: qpn,
            remote_qkey: qkey,
            ah_num: ah,
            ..Record::ZERO
        }
        .bytes(),
        Operation::CompareSwap(at, compare, swap) => atomic(at, compare, swap),
        Operation::FetchAdd(at, add) => atomic(at, add, 0),
        Operation::Bind {
            old,
            new,
            memory,
            access,
        } => {
            let mw = rxe_send_wr_mw {
                addr: memory.addr,
                length: memory.length.into(),
                mr_lkey: memory.lkey,
                mw_rkey: old,
                rkey: new,
                access,
            };
            mw.bytes()
        }
    };
    let iova = match wr.operation {
        Operation::Write(at)
        | Operation::Read(at)
        | Operation::CompareSwap(at, ..)
        | Operation::FetchAdd(at, _) => at.address,
        _ => 0,
    };
    let (dma, data) = match &wr.inline {
        Some(bytes) => (
            dma_info(bytes.len() as u32, 0),
            Data::from_bytes("inline_data", Kind::Plain, &bytes[..]),
        ),
        None => gather(&wr.sges),
    };
    let wr = rxe_send_wr {
        wr_id: wr.wr_id,
        reserved: 0,
        opcode: wr.opcode(),
        send_flags: wr.send_flags,
        ex: wr.ex(),
        wr: padded(&parameters),
    };
    Data::of(rxe_send_wqe {
        wr,
        iova,
        dma,
        ..Record::ZERO
    })
    .chain(data)
}
