// SPDX-License-Identifier: GPL-2.0-only

//! The fixture of our own tests that run the host's programs.

use super::{Crashes, enter_host_root};
use crate::fixtures::Fabric;
use crate::harness::fixture::Fixture;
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
