// SPDX-License-Identifier: GPL-2.0-only

//! Transfers by the RDMA READ/WRITE API, which cuts a list of buffers into requests and MRs.
//!
//! C header: [`include/rdma/rw.h`](srctree/include/rdma/rw.h)

use super::super::bindings as c;
use super::Endpoint;
use crate::wire::verbs::{Remote, Status};
use core::ops::Range;
use core::ptr::null_mut;
use kernel::error::to_result;
use kernel::prelude::*;

/// Which way a transfer goes.
#[derive(Clone, Copy)]
#[allow(missing_docs)]
pub enum Direction {
    Write,
    Read,
}

impl Endpoint {
    /// Moves `pieces`, but for their first `skipped` bytes, to or from one place of the peer.
    ///
    /// Returns the status of the first completion, if one comes within `ms`. The QP must be one of the connection
    /// manager's, with no other request under way.
    pub fn transfer(
        &self,
        direction: Direction,
        pieces: &[Range<usize>],
        skipped: usize,
        remote: Remote,
        ms: u32,
    ) -> Result<Option<Status>> {
        let len: usize = pieces.iter().map(Range::len).sum();
        if !self.managed || skipped >= len || pieces.iter().any(Range::is_empty) {
            return Err(EINVAL);
        }
        let mut list = KVec::from_elem(c::scatterlist::default(), pieces.len(), GFP_KERNEL)?;
        let mut context = KBox::new(c::rdma_rw_ctx::default(), GFP_KERNEL)?;
        let (first, count, port) = (list.as_mut_ptr(), pieces.len() as u32, self.port.as_raw().1);
        let direction = match direction {
            Direction::Write => c::DMA_TO_DEVICE,
            Direction::Read => c::DMA_FROM_DEVICE,
        };
        // SAFETY: The list has `count` entries, each within the resources' memory. The QP is live, and `managed` gave
        // it room for a context. This CQ hands the id of a completion back, and never follows it.
        let posted = unsafe {
            c::sg_init_table(first, count);
            for (index, piece) in pieces.iter().enumerate() {
                c::shim_sg_set_buf(
                    first.add(index),
                    self.address_of(piece)?.cast(),
                    piece.len() as u32,
                );
            }
            to_result(c::rdma_rw_ctx_init(
                &mut *context,
                self.qp,
                port,
                first,
                count,
                skipped as u32,
                remote.address,
                remote.key,
                direction,
            ))?;
            to_result(c::rdma_rw_ctx_post(
                &mut *context,
                self.qp,
                port,
                null_mut(),
                null_mut(),
            ))
        };
        let status = posted.map(|()| self.wait(ms).map(|completion| completion.status));
        // SAFETY: The arguments are those of `rdma_rw_ctx_init`. A driver has copied the requests, the MRs go back to
        // the QP's pool, and the memory outlives the QP.
        unsafe { c::rdma_rw_ctx_destroy(&mut *context, self.qp, port, first, count, direction) };
        status
    }
}
