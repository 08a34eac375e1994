// SPDX-License-Identifier: GPL-2.0-only

//! The guest's half of the explorer. Each program gets a process of its own, which may end in any way.
//!
//! A twisted test is bound to fail its own checks, so only the kernel's reports and leaks count.

mod actors;
mod branches;
mod clean_up;
pub mod twists;

use crate::harness::{self, failslab, leaks, wait};
use crate::sys::process;
use anyhow::{Context, Result};
use branches::Counters;
use clean_up::Start;
use rdmatest_protocol::program::{self, Program};
use rdmatest_protocol::{Job, Side, guide, paths};
use rustix::event::{PollFd, PollFlags, poll};
use rustix::process::{Pid, PidfdFlags, getpid, pidfd_open, set_child_subreaper};
use std::fs;
use std::process::{Command, Stdio};

/// The argument with which the driver runs one program.
pub const PROGRAM: &str = "program";
/// A program without twists leaves the numbers of its steps here.
const STEPS: &str = "/steps";
/// A twisted test mostly waits in vain, so its waits are this many times shorter.
const IMPATIENCE: u32 = 20;
/// So many numbers fit into one observation.
const LIST_LEN: usize = 25;

/// Runs every program of the file that the host has given.
pub fn run_all(job: &Job) -> Result<()> {
    let programs = program::decode(&fs::read_to_string(paths::GIVEN)?)?;
    let mut counters = Counters::load()?;
    let _settings = failslab::allow()?;
    set_child_subreaper(Some(getpid()))?;
    let start = Start::note()?;
    for (index, program) in programs.iter().enumerate() {
        let report = |word: &str, numbers: Vec<String>| {
            let lists = numbers.chunks(LIST_LEN).map(|list| list.join(" "));
            let pair = |(serial, list)| (format!("{index}.{word}.{serial}"), list);
            harness::observe_now(lists.enumerate().map(pair));
        };
        report(guide::BEGUN, vec![String::new()]);
        fs::write(STEPS, "")?;
        run_apart(program, job.patience_percent)?;
        start.restore()?;
        if let Some(counters) = &mut counters {
            let new = counters.new_branches();
            report(guide::BRANCHES, new.iter().map(u32::to_string).collect());
        }
        let steps = fs::read_to_string(STEPS)?;
        report(guide::STEPS, steps.lines().map(String::from).collect());
    }
    leaks::expect_none().and(harness::check::verdict(None))
}

fn run_apart(program: &Program, patience_percent: u32) -> Result<()> {
    let mut command = Command::new(match program.side {
        Side::Compat => paths::COMPAT,
        _ => paths::NATIVE,
    });
    command.args([PROGRAM, &program.to_string(), &patience_percent.to_string()]);
    let child = command
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()?;
    let end = pidfd_open(Pid::from_child(&child), PidfdFlags::empty())?;
    let limit = (wait::timeout() / 3).try_into()?;
    // With a starved kernel even this may fail.
    let _ = poll(&mut [PollFd::new(&end, PollFlags::IN)], Some(&limit));
    clean_up::end_faults();
    // If one of them cannot be killed, init reports the hang.
    process::end_all_others();
    Ok(())
}

/// The main function of a program's own process.
pub fn run_one(text: &str, patience_percent: u32) -> Result<()> {
    let Program {
        test,
        side,
        seed,
        twists,
    } = program::decode(text)?.pop().context("no program")?;
    let has_device = !crate::tests::all().any(|own| own.name == test);
    let parts = test.rsplit_once('.').filter(|_| has_device);
    let is_plain = twists.is_empty();
    let counters = Counters::load()?.filter(|counters| is_plain && counters.is_aimed());
    twists::arm(twists, counters);
    harness::run(&Job {
        test: parts.map_or(&*test, |(name, _)| name).into(),
        device: parts.map(|(_, device)| device.into()),
        side,
        seed,
        patience_percent: patience_percent.div_ceil(IMPATIENCE),
        duration_s: 0,
    })?;
    let steps = twists::finish().into_iter().filter(|_| is_plain);
    let lines = steps.map(|step| format!("{step}\n"));
    Ok(fs::write(STEPS, String::from_iter(lines))?)
}
