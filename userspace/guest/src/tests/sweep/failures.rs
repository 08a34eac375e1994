// SPDX-License-Identifier: GPL-2.0-only

//! Each allocation of a scenario fails in turn, and so does each copy from or to the process.

use super::scenarios;
use crate::clients::uverbs::Interface;
use crate::fixtures::Holdings;
use crate::fixtures::{Loopback, SoftDevice};
use crate::harness::sweep;
use crate::tests::prelude::*;

tests! {
    "sweep.failures" { devices: ["rxe", "siw"], sides: ["native"], idle: 600 }
    commands {}
    methods {}
    four_in_a_row {}
    transfer { devices: ["rxe"] }
    connection { devices: ["rxe", "sim"], manual_modules: ["ib_ipoib"] }
    tcp_connection { devices: ["siw"] }
    group { devices: ["rxe", "sim"], manual_modules: ["ib_ipoib"] }
    exchange { devices: ["rxe", "sim"] }
}

/// Whatever fails, the kernel keeps nothing once the files are closed, and works as before.
fn fail_each(scenario: impl Fn() -> Result<()>) -> Result<()> {
    fail_in_a_row(1, scenario)
}

fn fail_in_a_row(count: u32, scenario: impl Fn() -> Result<()>) -> Result<()> {
    let mut before = Holdings::after(&scenario)?;
    sweep::fail_each(sweep::Density::All, count, scenario, || {
        before.expect_again()
    })
}

/// Nothing is left of objects that the written commands fail to make.
fn commands(device: &Loopback) -> Result<()> {
    fail_each(|| scenarios::objects(device, Interface::Write))
}

/// Nothing is left of objects that the methods of the ioctl fail to make.
fn methods(device: &Loopback) -> Result<()> {
    fail_each(|| scenarios::objects(device, Interface::Methods))
}

/// Nothing is left either if the next three allocations fail too. A cyclic XArray tries four times before it fails.
fn four_in_a_row(device: &Loopback) -> Result<()> {
    fail_in_a_row(4, || scenarios::objects(device, Interface::Write))
}

/// A transfer fails or has the right data.
fn transfer(device: &Loopback) -> Result<()> {
    fail_each(|| scenarios::transfer(device))
}

/// Nothing is left of a connection that the IB CM fails to make.
fn connection(device: &SoftDevice) -> Result<()> {
    fail_each(|| scenarios::connection(device, None))
}

/// Nothing is left of a connection that the iWARP CM fails to make.
fn tcp_connection(device: &Loopback) -> Result<()> {
    fail_each(|| {
        scenarios::connection(
            device,
            Some(&crate::executor::faults::apart(|| {
                device.open(Interface::Write)
            })?),
        )
    })
}

/// Nothing is left of a join that fails.
fn group(device: &SoftDevice) -> Result<()> {
    fail_each(|| scenarios::group(device))
}

/// Nothing is left of agents and MADs that fail, so the same methods can be registered again.
fn exchange(port: &Port) -> Result<()> {
    fail_each(|| scenarios::exchange(port))
}
