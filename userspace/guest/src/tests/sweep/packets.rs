// SPDX-License-Identifier: GPL-2.0-only

//! Each MAD of a scenario is lost, late or repeated in turn. The protocols must get over that.

use super::scenarios;
use crate::fixtures::Holdings;
use crate::fixtures::SoftDevice;
use crate::harness::sweep;
use crate::tests::prelude::*;

tests! {
    "sweep.packets" { devices: ["sim"], sides: ["native"], idle: 600, manual_modules: ["ib_ipoib"] }
    connection {}
    group {}
}

fn disturb_each(scenario: impl Fn() -> Result<()>) -> Result<()> {
    let mut before = Holdings::after(&scenario)?;
    for rule in [
        Packets::GMP.drop(),
        Packets::GMP.delay_ms(500),
        Packets::GMP.duplicate(),
    ] {
        let round = |nth: u32| {
            let fault = Fault::set(rule.skip(nth - 1).once())?;
            scenario()
                .and_then(|()| wait::until_idle())
                .and_then(|()| before.expect_again())?;
            Ok(fault.hits()? > 0)
        };
        sweep::until_past_the_end(round).with_context(|| rule.to_string())?;
    }
    Ok(())
}

/// A connection is made and ended all the same.
fn connection(device: &SoftDevice) -> Result<()> {
    disturb_each(|| scenarios::connection(device, None))
}

/// A group is joined all the same.
fn group(device: &SoftDevice) -> Result<()> {
    disturb_each(|| scenarios::group(device))
}
