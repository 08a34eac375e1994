// SPDX-License-Identifier: GPL-2.0-only

//! The process of a twisted test.

use crate::executor::faults::{self, Fault, Schedule};
use crate::executor::{script, trace};
use crate::explorer::{self, actors, progress};
use anyhow::{Result, bail};
use rdmatest_protocol::Job;
use rdmatest_protocol::program::{self, Program};

/// A twisted test mostly waits in vain, so its waits are this many times shorter.
const IMPATIENCE: u32 = 20;

pub fn run(text: &str, patience_percent: u32) -> Result<()> {
    let Some(Program::Twisted(program)) = program::decode(text)?.pop() else {
        bail!("no twisted test");
    };
    crate::sys::write_text("/proc/self/oom_score_adj", "1000")?;
    let has_device = !crate::tests::all().any(|own| own.is_named(&program.test));
    let parts = program.test.rsplit_once('.').filter(|_| has_device);
    let job = Job {
        test: parts.map_or(&*program.test, |(name, _)| name).into(),
        device: parts.map(|(_, device)| device.into()),
        side: program.side,
        seed: program.seed,
        patience_percent: patience_percent.div_ceil(IMPATIENCE),
        duration_s: 0,
        is_traced: false,
    };
    let faults = program
        .twists
        .into_iter()
        .map(|(step, twist)| (step, Fault::Twist(twist)));
    let schedule = Schedule {
        faults: faults.collect(),
        act: Some(actors::act),
        on_twist: Some(progress::note_twist),
        shares_device: program.shares,
        ..Schedule::default()
    };
    let records = explorer::load_guide()?.is_some_and(|guide| guide.records);
    if records {
        script::start();
    }
    faults::follow(schedule, || super::run(&job)).0?;
    if records {
        trace::save(&script::finish())?;
    }
    Ok(())
}
