// SPDX-License-Identifier: GPL-2.0-only

//! `rdmacm.*`: the connection manager, through `/dev/infiniband/rdma_cm`.

mod stage;

/// What the files of this suite share.
mod support {
    pub use crate::devices::SoftDevice;
    pub use crate::harness::check::*;
    pub use crate::record::Record;
    pub use crate::sys::Errno;
    pub(crate) use crate::tests::prelude::{sys, tests, wait};
    pub use crate::ucma::abi::*;
    pub use crate::uverbs::abi::state;
    pub use anyhow::{Context, Result};
    pub use std::net::SocketAddr;

    pub const IPV4: SocketAddr = SoftDevice::IPV4;
    pub const IPV6: SocketAddr = SoftDevice::IPV6;

    /// Checks that an event has `len` bytes of private data: `data`, and then zeros.
    pub fn expect_data(event: &Event, data: &[u8], len: u8) -> Result<()> {
        let got = event.parameters();
        expect_eq("length of the private data", got.data_len, len)?;
        expect_bytes("the private data", &got.data, &padded::<256>(data))
    }
}

groups!("rdmacm");
