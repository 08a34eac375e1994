// SPDX-License-Identifier: GPL-2.0-only

//! `iwarp.*`: siw against a scripted peer.

/// What the files of this suite share.
mod support {
    pub use crate::devices::tcp_wire::{Link, TcpWire};
    pub use crate::harness::check::*;
    pub use crate::iwarp::segment::*;
    pub use crate::tests::prelude::{Context, Result, Status};
    pub(crate) use crate::tests::prelude::{tests, wait};
    pub use crate::ucma::abi::event;
    pub use crate::uverbs::abi::{access, completed, state};
    pub use crate::uverbs::{Operation, Remote, Work, random};

    /// Memory of the peer.
    pub const THEIRS: Remote = Remote {
        address: 0x0102_0304_0506_0708,
        rkey: 0x1112_1314,
    };

    /// Checks that siw ends the connection for this `cause`, and tells its own user.
    pub fn expect_end(link: &Link<'_>, cause: Cause) -> Result<()> {
        link.peer.expect_terminate(cause)?;
        link.id.expect(event::DISCONNECTED)?;
        link.qp.expect_state(state::ERROR)
    }
}

groups!("iwarp");
