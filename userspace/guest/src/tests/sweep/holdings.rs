// SPDX-License-Identifier: GPL-2.0-only

//! What the kernel holds for this process, and must let go of whatever has failed.

use crate::clients::nldev;
use crate::executor::files;
use crate::harness::wait;
use rdmatest_ops::netlink::Body;
use rdmatest_ops::uapi::rdma_netlink::*;

use anyhow::Result;
use std::time::Duration;

/// A line for each kind of object of each device, for the pinned memory, and for each module's users.
pub struct Holdings(Vec<String>);

impl Holdings {
    /// Those after a first run of `scenario`, which fills the kernel's caches.
    pub fn after(scenario: impl Fn() -> Result<()>) -> Result<Self> {
        scenario()?;
        // Some of what it has closed goes only after a timer or a grace period.
        std::thread::sleep(Duration::from_millis(100));
        wait::until_idle().and_then(|()| Self::now())
    }

    fn now() -> Result<Self> {
        let devices = nldev::dump(RDMA_NLDEV_CMD_RES_GET, Body::default())?;
        let entries = devices
            .iter()
            .flat_map(|device| device.table(RDMA_NLDEV_ATTR_RES_SUMMARY));
        let count = |entry: nldev::Message| {
            let count: u64 = entry.get(RDMA_NLDEV_ATTR_RES_SUMMARY_ENTRY_CURR)?;
            Some(format!(
                "{} {count}",
                entry.text(RDMA_NLDEV_ATTR_RES_SUMMARY_ENTRY_NAME)?
            ))
        };
        let (status, modules) = (
            files::read("/proc/self/status")?,
            files::read("/proc/modules")?,
        );
        let pinned = status.lines().filter(|line| line.starts_with("VmPin"));
        let pinned = pinned.map(|line| Vec::from_iter(line.split_whitespace()).join(" "));
        let users = |line: &str| Vec::from_iter(line.split(' ').step_by(2).take(2)).join(" ");
        Ok(Self(
            entries
                .filter_map(count)
                .chain(pinned)
                .chain(modules.lines().map(users))
                .collect(),
        ))
    }

    /// Checks that the kernel soon holds just these again. If not, what it does hold is the new
    /// measure, so that one leak fails one round.
    pub fn expect_again(&mut self) -> Result<()> {
        let changes = || {
            let lines = Self::now()?.0.into_iter().zip(&self.0);
            Ok(Vec::from_iter(lines.filter_map(|(now, before)| {
                (now != *before).then_some(now)
            })))
        };
        let result = wait::until_eq("holdings of the kernel", changes, Vec::new());
        if result.is_err() {
            *self = Self::now()?;
        }
        result
    }
}
