// SPDX-License-Identifier: GPL-2.0-only

//! User verbs, straight on the kernel's ABI: what libibverbs and its rxe provider do.

pub mod abi;
mod context;
mod host;
mod queue;
mod queue_pair;
mod work;

pub use context::{Context, Interface};
pub use host::{Cq, Host, MEMORY_LEN, Srq};
pub use queue::Queue;
pub use queue_pair::{Qp, Settings};
pub use work::{Operation, Remote, Work};
