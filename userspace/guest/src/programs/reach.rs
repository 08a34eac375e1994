// SPDX-License-Identifier: GPL-2.0-only

//! Whether any program has turned to the RDMA stack.

use crate::sys::{self, module};
use anyhow::{Context, Result};
use rustix::fs::inotify::{self, CreateFlags, WatchFlags};
use std::os::fd::OwnedFd;

const SENDS: &str = "/sys/kernel/tracing/events/sock/sock_send_length";
const TRACE: &str = "/sys/kernel/tracing/trace";
/// The kernel loads each of these when a program makes its first socket of that kind.
const LOADED_ON_USE: [&str; 2] = ["rds", "smc"];

/// Watches the ways in: the device files, RDMA's netlink, and the protocols' sockets.
pub struct Reach {
    openings: OwnedFd,
    unloaded: Vec<&'static str>,
}

impl Reach {
    pub fn watch() -> Result<Self> {
        let openings = inotify::init(CreateFlags::CLOEXEC).context("use inotify")?;
        inotify::add_watch(&openings, "/dev/infiniband", WatchFlags::OPEN)
            .context("watch /dev/infiniband")?;
        if std::fs::exists(SENDS)? {
            let filter = format!(
                "family == {} && protocol == {}",
                libc::AF_NETLINK,
                libc::NETLINK_RDMA
            );
            sys::write_text(format!("{SENDS}/filter"), filter)?;
            sys::write_text(format!("{SENDS}/enable"), 1)?;
        }
        let unloaded = LOADED_ON_USE
            .into_iter()
            .filter(|name| !module::is_loaded(name))
            .collect();
        Ok(Self { openings, unloaded })
    }

    /// The first way that was taken.
    pub fn way(&self) -> Result<Option<&'static str>> {
        if rustix::io::ioctl_fionread(&self.openings)? > 0 {
            return Ok(Some("/dev/infiniband"));
        }
        if sys::read_text(TRACE).is_ok_and(|trace| trace.contains("sock_send_length:")) {
            return Ok(Some("netlink"));
        }
        Ok(self
            .unloaded
            .iter()
            .copied()
            .find(|name| module::is_loaded(name)))
    }
}
