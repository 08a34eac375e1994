// SPDX-License-Identifier: GPL-2.0-only

//! rdma_cm, straight on the kernel's ABI: what librdmacm does.

pub mod abi;
mod channel;
mod id;

pub use channel::Channel;
pub use id::Id;
