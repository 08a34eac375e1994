// SPDX-License-Identifier: GPL-2.0-only

//! A fabric that OpenSM manages.

use crate::harness::fixture::Fixture;
use crate::programs::{Crashes, OpenSm, WithPrograms};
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
