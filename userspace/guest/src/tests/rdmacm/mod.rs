// SPDX-License-Identifier: GPL-2.0-only

//! `rdmacm.*`: the connection manager, through `/dev/infiniband/rdma_cm`.

mod stage;

/// What the files of this suite share.
mod support {
    pub use crate::clients::ucma::abi::*;
    pub use crate::clients::uverbs::abi::*;
    pub use crate::fixtures::SoftDevice;
    pub use crate::harness::check::*;
    pub use crate::sys::Errno;
    pub(crate) use crate::tests::prelude::{Driver, files, tests, wait};
    pub use anyhow::{Context, Result};
    pub use rdmatest_ops::{Data, Placement, Pointer, Record};
    pub use std::net::SocketAddr;

    pub const IPV4: SocketAddr = SoftDevice::IPV4;
    pub const IPV6: SocketAddr = SoftDevice::IPV6;

    /// Checks that an event has `len` bytes of private data: `data`, and then zeros.
    pub fn expect_data(event: &rdma_ucm_event_resp, data: &[u8], len: u8) -> Result<()> {
        let got = event.conn();
        expect_eq("length of the private data", got.private_data_len, len)?;
        expect_bytes("the private data", &got.private_data, &padded::<256>(data))
    }
}

groups!("rdmacm");
