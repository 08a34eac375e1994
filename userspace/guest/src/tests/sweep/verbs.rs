// SPDX-License-Identifier: GPL-2.0-only

//! Each call of a verb fails in turn. ibdevsim reports every object that is left when its HCA goes.

use super::scenarios;
use crate::fixtures::Holdings;
use crate::fixtures::SoftDevice;
use crate::fixtures::ipoib::Interfaces;
use crate::harness::sweep;
use crate::tests::prelude::*;

tests! {
    "sweep.verbs" { devices: ["sim"], sides: ["native"], idle: 600, manual_modules: ["ib_ipoib"] }
    adapter {}
    connection {}
    group {}
    exchange {}
}

/// What sending a MAD takes.
const SENDING: [Verb; 2] = [Verb::CreateAh, Verb::PostSend];

fn fail_each(verbs: &[Verb], scenario: impl Fn() -> Result<()>) -> Result<()> {
    let mut before = Holdings::after(&scenario)?;
    for verb in verbs {
        let round = |nth: u32| {
            // A ring takes hundreds of receives, each like the last.
            let skipped = if *verb == Verb::PostRecv {
                (nth - 1).pow(3)
            } else {
                nth - 1
            };
            let fault = Fault::set(verb.anywhere().fail().skip(skipped).once())?;
            let result = scenario();
            wait::until_idle()?;
            let has_hit = sweep::excuse(result, fault.hits()? > 0)?;
            before.expect_again().map(|()| has_hit)
        };
        sweep::until_past_the_end(round).context(verb.name())?;
    }
    Ok(())
}

/// The MAD layer, the SA and IPoIB leave nothing on an HCA on which they fail to start.
fn adapter(_: &Interfaces) -> Result<()> {
    use Verb::*;
    fail_each(
        &[AllocPd, CreateCq, CreateQp, ModifyQp, CreateAh, PostRecv],
        scenarios::adapter,
    )
}

/// Nothing is left of a connection whose messages cannot be sent.
fn connection(device: &SoftDevice) -> Result<()> {
    fail_each(&SENDING, || scenarios::connection(device, None))
}

/// Nothing is left of a join whose query cannot be sent.
fn group(device: &SoftDevice) -> Result<()> {
    fail_each(&[Verb::PostSend], || scenarios::group(device))
}

/// Nothing is left of a MAD that cannot be sent.
fn exchange(port: &Port) -> Result<()> {
    fail_each(&SENDING, || scenarios::exchange(port))
}
