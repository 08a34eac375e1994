// SPDX-License-Identifier: GPL-2.0-only

//! Work requests for a send queue.

use super::abi::*;

/// Memory of the peer.
#[derive(Clone, Copy, Debug)]
pub struct Remote {
    pub address: u64,
    pub rkey: u32,
}

impl Remote {
    pub fn plus(self, offset: usize) -> Self {
        Self {
            address: self.address + offset as u64,
            ..self
        }
    }
}

#[derive(Clone, Copy)]
pub enum Operation {
    Send,
    Datagram {
        ah: u32,
        qpn: u32,
        qkey: u32,
    },
    SendAndInvalidate(u32),
    Write(Remote),
    Read(Remote),
    CompareSwap(Remote, u64, u64),
    FetchAdd(Remote, u64),
    Invalidate(u32),
    /// Binds the MW with the key `old` to `memory`, under the key `new`.
    Bind {
        old: u32,
        new: u32,
        memory: ib_uverbs_sge,
        access: u32,
    },
}

#[derive(Clone)]
pub struct SendWr {
    pub(super) wr_id: u64,
    pub(super) operation: Operation,
    pub(super) sges: Vec<ib_uverbs_sge>,
    pub(super) inline: Option<Vec<u8>>,
    pub(super) imm_data: Option<u32>,
    pub(super) send_flags: u32,
}

impl SendWr {
    /// It is signalled.
    pub fn new(wr_id: u64, operation: Operation, sges: &[ib_uverbs_sge]) -> Self {
        Self {
            wr_id,
            operation,
            sges: sges.into(),
            inline: None,
            imm_data: None,
            send_flags: IB_SEND_SIGNALED,
        }
    }

    pub(super) fn opcode(&self) -> u32 {
        match (self.operation, self.imm_data) {
            (Operation::Send | Operation::Datagram { .. }, None) => IB_UVERBS_WR_SEND,
            (Operation::Send | Operation::Datagram { .. }, Some(_)) => IB_UVERBS_WR_SEND_WITH_IMM,
            (Operation::Write(_), None) => IB_UVERBS_WR_RDMA_WRITE,
            (Operation::Write(_), Some(_)) => IB_UVERBS_WR_RDMA_WRITE_WITH_IMM,
            (Operation::Read(_), _) => IB_UVERBS_WR_RDMA_READ,
            (Operation::CompareSwap(..), _) => IB_UVERBS_WR_ATOMIC_CMP_AND_SWP,
            (Operation::FetchAdd(..), _) => IB_UVERBS_WR_ATOMIC_FETCH_AND_ADD,
            (Operation::Invalidate(_), _) => IB_UVERBS_WR_LOCAL_INV,
            (Operation::SendAndInvalidate(_), _) => IB_UVERBS_WR_SEND_WITH_INV,
            (Operation::Bind { .. }, _) => IB_UVERBS_WR_BIND_MW,
        }
    }

    /// The union of the immediate data and the key to invalidate.
    pub(super) fn ex(&self) -> [u8; 4] {
        match self.operation {
            Operation::Invalidate(rkey) | Operation::SendAndInvalidate(rkey) => rkey.to_ne_bytes(),
            _ => self.imm_data.unwrap_or(0).to_be_bytes(),
        }
    }

    pub fn inline(mut self, bytes: &[u8]) -> Self {
        self.inline = Some(bytes.into());
        self.send_flags |= IB_SEND_INLINE;
        self
    }

    pub fn immediate(mut self, imm_data: u32) -> Self {
        self.imm_data = Some(imm_data);
        self
    }

    pub fn unsignalled(mut self) -> Self {
        self.send_flags &= !IB_SEND_SIGNALED;
        self
    }

    pub fn solicited(mut self) -> Self {
        self.send_flags |= IB_SEND_SOLICITED;
        self
    }

    pub fn fenced(mut self) -> Self {
        self.send_flags |= IB_SEND_FENCE;
        self
    }
}
