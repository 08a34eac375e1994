// SPDX-License-Identifier: GPL-2.0-only

//! What the kernel holds for this process, and must let go of whatever has failed.

use crate::devices::nldev::{self, abi::attribute::*, abi::command};
use crate::harness::wait;
use crate::sys::{self, netlink::Body};
use anyhow::Result;

#[derive(Clone, Debug, PartialEq)]
pub struct Holdings {
    /// Each kind of object of each device, with its count.
    objects: Vec<(String, u64)>,
    pinned: Option<String>,
    /// Each module with the number of its users.
    modules: Vec<String>,
}

impl Holdings {
    pub fn now() -> Result<Self> {
        let devices = nldev::dump(command::RES_GET, Body::default())?;
        let entries = devices.iter().flat_map(|device| device.table(RES_SUMMARY));
        let count = |entry: nldev::Message| {
            Some((
                entry.text(RES_SUMMARY_ENTRY_NAME)?.into(),
                entry.get(RES_SUMMARY_ENTRY_CURR)?,
            ))
        };
        let users = |line: &str| Vec::from_iter(line.split(' ').step_by(2).take(2)).join(" ");
        Ok(Self {
            objects: entries.filter_map(count).collect(),
            pinned: sys::read_text("/proc/self/status")?
                .lines()
                .find(|line| line.starts_with("VmPin"))
                .map(String::from),
            modules: sys::read_text("/proc/modules")?
                .lines()
                .map(users)
                .collect(),
        })
    }

    /// Checks that the kernel soon holds just these again.
    pub fn expect_again(&self) -> Result<()> {
        wait::until_eq("holdings of the kernel", Self::now, self.clone())
    }
}
