// SPDX-License-Identifier: GPL-2.0-only

//! User verbs, straight on the kernel's ABI: what libibverbs and its rxe and siw providers do.

pub mod abi;
mod context;
mod host;
pub mod method;
mod provider;
mod queue_pair;
mod rxe;
mod siw;
mod work;

pub use context::{Context, Interface};
pub use host::{Cq, Host, MEMORY_LEN, Region, Srq, random};
pub use provider::{Provider, Queue, Role};
pub use queue_pair::{Qp, Settings};
pub use work::{Operation, Remote, Work};
