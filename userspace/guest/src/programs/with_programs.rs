// SPDX-License-Identifier: GPL-2.0-only

//! The fixture of our own tests that run the host's programs.

use super::{Crashes, OpenSm, enter_host_root};
use crate::clients::{Driver, link};
use crate::fixtures::{Fabric, SoftDevice, ipoib};
use crate::harness::fixture::Fixture;
use crate::harness::wait;
use anyhow::Result;
use rdmatest_protocol::Job;

/// Another fixture, with the host's programs at hand. A crash of any of them fails the test.
pub struct WithPrograms<F = Fabric>(pub F, pub Crashes);

impl<F: Fixture> Fixture for WithPrograms<F> {
    fn set_up(job: &Job) -> Result<Self> {
        let inner = F::set_up(job)?;
        enter_host_root()?;
        Ok(Self(inner, Crashes::watch()?))
    }

    fn tear_down(self) -> Result<()> {
        self.1.expect_none().and(self.0.tear_down())
    }
}

/// A device for programs that use the verbs. On the simulator, OpenSM runs the fabric.
pub struct Verbs(WithPrograms<SoftDevice>, Option<OpenSm>);

impl Fixture for Verbs {
    fn set_up(job: &Job) -> Result<Self> {
        let device = WithPrograms::<SoftDevice>::set_up(job)?;
        if device.0.driver != Driver::Sim {
            return Ok(Self(device, None));
        }
        let opensm = OpenSm::take_over()?;
        ipoib::wait_for_carrier(device.0.interface)?;
        Ok(Self(device, Some(opensm)))
    }

    fn tear_down(self) -> Result<()> {
        // IPoIB leaves its groups on the way out, and waits for the SA.
        let Self(WithPrograms(device, crashes), opensm) = self;
        if opensm.is_some() {
            link::set_up(device.interface, false)?;
            wait::until_idle()?;
        }
        let crashed = crashes.expect_none();
        drop(opensm);
        crashed.and(device.tear_down())
    }
}

impl std::ops::Deref for Verbs {
    type Target = SoftDevice;

    fn deref(&self) -> &SoftDevice {
        &self.0.0
    }
}
