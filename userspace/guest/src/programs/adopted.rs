// SPDX-License-Identifier: GPL-2.0-only

//! The fixture of suites that others wrote. Each has a guest to itself, and may leave things behind.

use super::take_over_guest;
use crate::clients::{link, nldev};
use crate::harness::fixture::Fixture;
use crate::harness::wait;
use crate::peers::roce::{OWN_MAC, PEER_MAC};
use crate::sys;
use anyhow::{Context, Result};
use rdmatest_protocol::{Job, paths};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

pub struct Adopted {
    /// What the user has named for this suite.
    pub paths: Vec<PathBuf>,
    /// `rxe`, `siw` or `sim`, if the test has a device. Its interface has an IPv4 address.
    pub kind: String,
    /// For how long a test goes on, if it runs for a time.
    pub duration: std::time::Duration,
}

impl Adopted {
    pub const ADDRESS: std::net::Ipv4Addr = std::net::Ipv4Addr::new(198, 51, 100, 1);

    pub fn device(&self) -> String {
        match self.kind.as_str() {
            "sim" => "ibdevsim0".into(),
            kind => format!("{kind}0"),
        }
    }

    fn add_device(&self) -> Result<()> {
        let ends = ["eth0", "far"];
        link::add_veth_pair([(ends[0], OWN_MAC), (ends[1], PEER_MAC)])
            .context("add a veth pair")?;
        // A suite that takes any interface must not find a second one.
        let far = crate::executor::Namespace::new()?;
        link::move_to(ends[1], &far)?;
        far.enter(|| link::set_up_quietly(ends[1]))?;
        std::mem::forget(far);
        link::set_up("lo", true)?;
        // The first GID is the link-local address, and works only if the interface has that.
        sys::write_text("/proc/sys/net/ipv6/conf/eth0/accept_dad", 0)?;
        link::set_up(ends[0], true)?;
        link::wait_until_running(ends[0])?;
        link::add_address(ends[0], Self::ADDRESS.into(), 24)?;
        nldev::add(&self.device(), &self.kind, ends[0]).context("add a link")?;
        wait::until_idle()
    }
}

impl Fixture for Adopted {
    fn set_up(job: &Job) -> Result<Self> {
        let given = std::fs::read(paths::GIVEN)?;
        let paths = given
            .split(|&byte| byte == 0)
            .filter(|path| !path.is_empty());
        let adopted = Self {
            paths: paths.map(|path| OsStr::from_bytes(path).into()).collect(),
            duration: std::time::Duration::from_secs(job.duration_s.into()),
            kind: job.device.clone().unwrap_or_default(),
        };
        match adopted.kind.as_str() {
            "" => {}
            // The guest ends with this test.
            "sim" => std::mem::forget(crate::fixtures::SoftDevice::set_up(job)?),
            _ => adopted.add_device()?,
        }
        take_over_guest().map(|()| adopted)
    }

    /// The veth pair goes with this process, and the kernel may warn if a device is still on it.
    fn tear_down(self) -> Result<()> {
        if matches!(self.kind.as_str(), "" | "sim") || nldev::index(&self.device()).is_err() {
            return Ok(());
        }
        nldev::delete(&self.device())
    }
}
