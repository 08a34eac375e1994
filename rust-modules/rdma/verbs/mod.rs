// SPDX-License-Identifier: GPL-2.0-only

//! A user of the verbs, on a device with virtual DMA.
//!
//! C header: [`include/rdma/ib_verbs.h`](srctree/include/rdma/ib_verbs.h)

mod endpoint;
mod pools;
mod requests;
mod resources;
mod rw;

pub use endpoint::Endpoint;
pub use pools::{CountingQp, MrPool, SharedCq};
pub use resources::{Resources, MEMORY_LEN};
pub use rw::Direction;

use crate::wire::verbs::{QpKind, QueueSize};

/// What an [`Endpoint`] is made of.
#[derive(Clone, Copy)]
pub struct EndpointConfig {
    /// RC or UD.
    pub kind: QpKind,
    /// The size of each queue.
    pub queue: QueueSize,
    /// Entries of the one CQ.
    pub completions: u32,
    /// Whether receives go to an SRQ.
    pub shared: bool,
}
