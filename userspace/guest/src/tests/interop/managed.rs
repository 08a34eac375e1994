// SPDX-License-Identifier: GPL-2.0-only

//! Fixtures with the host's programs at hand.

use crate::harness::fixture::Fixture;
use crate::programs::{self, Crashes, OpenSm};
use crate::tests::prelude::*;
use rdmatest_protocol::Job;

/// [`Fabric`], with the host's programs at hand and OpenSM on port `a`.
pub struct Managed {
    pub net: Fabric,
    opensm: OpenSm,
    crashes: Crashes,
}

impl Fixture for Managed {
    fn set_up(job: &Job) -> Result<Self> {
        let WithPrograms(_, crashes) = WithPrograms::<Fabric>::set_up(job)?;
        let opensm = OpenSm::take_over()?;
        Ok(Self {
            net: Fabric::find()?,
            opensm,
            crashes,
        })
    }

    fn tear_down(self) -> Result<()> {
        self.opensm
            .stop()
            .and(WithPrograms(self.net, self.crashes).tear_down())
    }
}

/// Another fixture, with the host's programs at hand. A crash of any of them fails the test.
pub struct WithPrograms<F = Fabric>(pub F, pub Crashes);

impl<F: Fixture> Fixture for WithPrograms<F> {
    fn set_up(job: &Job) -> Result<Self> {
        let inner = F::set_up(job)?;
        programs::enter_host_root()?;
        Ok(Self(inner, Crashes::watch()?))
    }

    fn tear_down(self) -> Result<()> {
        self.1.expect_none().and(self.0.tear_down())
    }
}
