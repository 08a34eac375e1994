// SPDX-License-Identifier: GPL-2.0-only

//! `uverbs.*`: user verbs on rxe and siw, by each of their interfaces.

/// What the files of this suite share.
mod support {
    pub use crate::clients::uverbs::abi::*;
    pub use crate::clients::uverbs::{
        Context, Cq, Host, Interface, Operation, Qp, Role, SendWr, method,
    };
    pub use crate::fixtures::Loopback;
    pub use crate::harness::check::*;
    pub use crate::sys::Errno;
    pub(crate) use crate::tests::prelude::{Driver, files, sys, tests, wait};
    pub use crate::tests::prelude::{Result, Status};
    pub use anyhow::Context as _;
    pub use rdmatest_ops::{Data, Placement, Pointer, Record};

    /// How much of this process's memory is pinned.
    pub fn pinned_kib() -> Result<usize> {
        let status = files::read("/proc/self/status")?;
        let line = status
            .lines()
            .find_map(|line| line.strip_prefix("VmPin:")?.strip_suffix("kB"));
        Ok(line.context("no VmPin")?.trim().parse()?)
    }

    /// Sends an empty message from `a` to `b`, and leaves only the receive's completion.
    pub fn ping(a: &Qp<'_>, b: &Qp<'_>, id: u64) -> Result<()> {
        b.receive(id, &[])?;
        a.post(SendWr::new(0, Operation::Send, &[]).unsignalled())
    }
}

groups!("uverbs");
