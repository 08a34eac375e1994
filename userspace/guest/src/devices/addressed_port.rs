// SPDX-License-Identifier: GPL-2.0-only

//! The fixture of the verbs' tests.

use super::{fabric, ipoib, link, rxe};
use crate::harness::fixture::Fixture;
use crate::harness::wait;
use crate::sys::module::Loaded;
use anyhow::Result;
use ib_wire::control::{Control, Limits};
use rdmatest_protocol::Job;

/// An active port of a fresh device, which [`ib_wire::subject::IPV4`] leads to where a test needs that.
pub struct AddressedPort {
    /// The RDMA device's name.
    pub device: String,
    ipoib: Option<Loaded>,
}

impl Fixture for AddressedPort {
    fn set_up(job: &Job) -> Result<Self> {
        if job.device.as_deref() == Some("rxe") {
            rxe::add()?;
            return rxe::add_ipv4().map(|()| Self {
                device: rxe::NAME.into(),
                ipoib: None,
            });
        }
        fabric::control(Control::Add(0, Limits::DEFAULT))?;
        let ipoib = job.test.starts_with("verbs.cm.").then(|| {
            let driver = ipoib::load("")?;
            ["lo", "ib0"]
                .into_iter()
                .try_for_each(|name| link::set_up(name, true))?;
            link::add_address("ib0", ib_wire::subject::IPV4.into(), 24)?;
            ipoib::wait_for_carrier("ib0").map(|()| driver)
        });
        Ok(Self {
            device: "ibdevsim0".into(),
            ipoib: ipoib.transpose()?,
        })
    }

    fn tear_down(self) -> Result<()> {
        match self.ipoib {
            Some(driver) => {
                wait::until_idle()?;
                link::set_up("ib0", false)
                    .and_then(|()| ipoib::wait_until_stopped())
                    .and(ipoib::unload(driver))
            }
            None if self.device == rxe::NAME => rxe::remove_with_carrier(),
            None => fabric::reset(),
        }
    }
}
