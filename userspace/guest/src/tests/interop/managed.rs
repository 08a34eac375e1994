// SPDX-License-Identifier: GPL-2.0-only

//! The fixture of a fabric that OpenSM runs.

use crate::harness::fixture::Fixture;
use crate::programs::{self, OpenSm};
use crate::tests::prelude::*;
use rdmatest_protocol::Job;

/// [`Fabric`], with the host's programs at hand and OpenSM on port `a`.
pub struct Managed {
    pub net: Fabric,
    opensm: OpenSm,
}

impl Fixture for Managed {
    fn set_up(job: &Job) -> Result<Self> {
        Fabric::set_up(job)?;
        programs::enter_host_root()?;
        let opensm = OpenSm::take_over()?;
        Ok(Self {
            net: Fabric::find()?,
            opensm,
        })
    }

    fn tear_down(self) -> Result<()> {
        self.opensm.stop().and(self.net.tear_down())
    }
}

/// [`Fabric`], with the host's programs at hand.
pub struct WithPrograms(pub Fabric);

impl Fixture for WithPrograms {
    fn set_up(job: &Job) -> Result<Self> {
        let net = Fabric::set_up(job)?;
        programs::enter_host_root().map(|()| Self(net))
    }

    fn tear_down(self) -> Result<()> {
        self.0.tear_down()
    }
}
