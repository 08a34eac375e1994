// SPDX-License-Identifier: GPL-2.0-only

//! `iwarp.*`: siw against a scripted peer.

/// What the files of this suite share.
mod support {
    pub use crate::clients::ucma::abi::*;
    pub use crate::clients::uverbs::abi::*;
    pub use crate::clients::uverbs::{Operation, Remote, SendWr, random};
    pub use crate::fixtures::tcp_wire::{Link, TcpWire};
    pub use crate::harness::check::*;
    pub use crate::peers::iwarp::segment::*;
    pub use crate::tests::prelude::{Context, Result, Status};
    pub(crate) use crate::tests::prelude::{tests, wait};

    /// Memory of the peer.
    pub const THEIRS: Remote = Remote {
        address: 0x0102_0304_0506_0708,
        rkey: 0x1112_1314,
    };

    /// Checks that siw ends the connection for this `cause`, and tells its own user.
    pub fn expect_end(link: &Link<'_>, cause: Cause) -> Result<()> {
        link.peer.expect_terminate(cause)?;
        link.id.expect(RDMA_CM_EVENT_DISCONNECTED)?;
        link.qp.expect_state(IB_QPS_ERR)
    }
}

groups!("iwarp");
