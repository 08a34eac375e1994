// SPDX-License-Identifier: GPL-2.0-only

//! `nldev.*`: the core's netlink interface, its GID table and its namespaces.

/// What the files of this suite share.
mod support {
    pub(crate) use crate::clients::{link, nldev};
    pub use crate::fixtures::{Loopback, SoftDevice};
    pub use crate::harness::check::*;
    pub use crate::sys::Errno;
    pub(crate) use crate::tests::prelude::{Driver, files, tests, wait};
    pub use anyhow::{Context, Result};
    pub use rdmatest_ops::netlink::Body;
    pub use rdmatest_ops::uapi::rdma_netlink::*;

    /// The start of a request about `device`.
    pub fn about(device: &SoftDevice) -> Result<Body> {
        nldev::index(device.name).map(nldev::about)
    }

    pub fn sysfs(device: &SoftDevice, attribute: &str) -> Result<String> {
        files::read(format!("/sys/class/infiniband/{}/{attribute}", device.name))
    }

    /// Runs `body` with this thread as a user who has no capabilities.
    pub fn unprivileged<T>(body: impl FnOnce() -> T) -> Result<T> {
        use rustix::thread::{Uid, set_thread_res_uid};
        set_thread_res_uid(None, Uid::from_raw(1000), None)?;
        let result = body();
        set_thread_res_uid(None, Uid::ROOT, None)?;
        Ok(result)
    }
}

groups!("nldev");
