// SPDX-License-Identifier: GPL-2.0-only

//! `roce.*`: rxe on a wire, against a scripted peer.

/// What the files of this suite share.
mod support {
    pub use crate::clients::uverbs::abi::*;
    pub use crate::clients::uverbs::{Operation, Remote, SendWr, random};
    pub use crate::fixtures::wire::Wire;
    pub use crate::peers::roce::packet::*;
    pub use crate::tests::prelude::{
        Context, Result, Status, expect_bytes, expect_eq, expect_that, go_on,
    };
    pub(crate) use crate::tests::prelude::{tests, wait};

    /// Memory of the peer.
    pub const THEIRS: Remote = Remote {
        address: 0x0102_0304_0506_0708,
        rkey: 0x1112_1314,
    };
    pub const IMMEDIATE: u32 = 0x2122_2324;
}

groups!("roce");
