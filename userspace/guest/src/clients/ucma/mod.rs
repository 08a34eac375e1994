// SPDX-License-Identifier: GPL-2.0-only

//! rdma_cm, straight on the kernel's ABI: what librdmacm does.

mod channel;
mod id;

pub use channel::{Channel, written};
pub use id::Id;

/// The structs and constants of rdma_cm.
pub mod abi {
    pub use rdmatest_ops::uapi::net::socket_address;
    pub use rdmatest_ops::uapi::padded;
    pub use rdmatest_ops::uapi::rdma_cm::*;
    pub use rdmatest_ops::uapi::rdma_user_cm::*;
}
