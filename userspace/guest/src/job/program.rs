// SPDX-License-Identifier: GPL-2.0-only

//! The process of one of the explorer's programs.

use crate::executor::faults::{self, Fault, Schedule};
use crate::executor::{Counters, Survey};
use crate::explorer::{STEPS, actors};
use anyhow::{Context, Result};
use rdmatest_protocol::{Job, guide, program};

/// A twisted test mostly waits in vain, so its waits are this many times shorter.
const IMPATIENCE: u32 = 20;

pub fn run(text: &str, patience_percent: u32) -> Result<()> {
    let program = program::decode(text)?.pop().context("no program")?;
    let has_device = !crate::tests::all().any(|own| own.name == program.test);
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
    let schedule = Schedule {
        survey: match program.twists[..] {
            [] => Some(Survey::new(Counters::load()?.filter(Counters::is_aimed))),
            _ => None,
        },
        faults: Vec::from_iter(
            program
                .twists
                .into_iter()
                .map(|(step, twist)| (step, Fault::Twist(twist))),
        ),
        act: Some(actors::act),
        shares_device: program.shares,
        ..Schedule::default()
    };
    let (result, schedule) = faults::follow(schedule, || super::run(&job));
    result?;
    let steps = schedule.survey.into_iter().flat_map(Survey::finish);
    let lines = steps
        .flat_map(guide::Step::encode)
        .map(|number| format!("{number}\n"));
    Ok(std::fs::write(STEPS, String::from_iter(lines))?)
}
