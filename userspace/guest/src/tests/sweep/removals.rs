// SPDX-License-Identifier: GPL-2.0-only

//! The device goes before each step of a scenario in turn.

use super::scenarios;
use crate::fixtures::{Loopback, SoftDevice, rxe};
use crate::harness::fixture::Fixture;
use crate::harness::sweep;
use crate::tests::prelude::*;
use rdmatest_protocol::Job;

tests! {
    "sweep.removals" { devices: ["rxe"], sides: ["native"], idle: 600 }
    transfer { features: ["rxe_disassociate"] }
    connection {}
    group {}
}

/// No removal hangs or makes the kernel report anything, and a new device works.
fn remove_at_each<F: Fixture>(job: &Job, scenario: impl Fn(&F) -> Result<()>) -> Result<()> {
    let remove = || {
        let _ = wait::until_idle();
        rxe::remove().expect("the removal of rxe");
    };
    sweep::until_past_the_end(|nth| {
        let fixture = F::set_up(job)?;
        let has_hit = sweep::interrupt(nth, remove, || scenario(&fixture));
        go_on(fixture.tear_down());
        has_hit
    })?;
    Ok(())
}

/// The device can go at any step of making and using QPs.
fn transfer(job: &Job) -> Result<()> {
    remove_at_each::<Loopback>(job, scenarios::transfer)
}

/// The device can go at any step of a connection.
fn connection(job: &Job) -> Result<()> {
    remove_at_each(job, |device: &SoftDevice| {
        scenarios::connection(device, None)
    })
}

/// The device can go at any step of a join.
fn group(job: &Job) -> Result<()> {
    remove_at_each(job, scenarios::group)
}
