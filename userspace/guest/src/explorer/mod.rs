// SPDX-License-Identifier: GPL-2.0-only

//! The guest's half of the explorer. Each program gets a process of its own, which may end in any way.
//!
//! A twisted test is bound to fail its own checks, so only the kernel's reports and leaks count.

pub mod actors;
mod clean_up;

use crate::executor::{Counters, failslab};
use crate::harness::{self, leaks, wait};
use crate::sys::kernel_log::{self, KernelLog};
use crate::sys::{Setting, process};
use anyhow::Result;
use clean_up::Start;
use rdmatest_protocol::program::{self, Program};
use rdmatest_protocol::{Job, Side, guide, paths};
use rustix::event::{PollFd, PollFlags, poll};
use rustix::process::{Pid, PidfdFlags, getpid, pidfd_open, set_child_subreaper};
use std::fs;
use std::process::{Command, Stdio};
use std::time::Duration;

/// The argument with which the driver runs one program.
pub const PROGRAM: &str = "program";
/// A program without twists leaves its steps here.
pub const STEPS: &str = "/steps";
/// So many numbers fit into one observation. No step is split between two.
const LIST_LEN: usize = 4 * guide::Step::LEN;
/// Long enough for a timer to fire that has outlived its object. Idle time is free.
const AFTERMATH: Duration = Duration::from_secs(60);

fn report(index: usize, word: &str, numbers: Vec<String>) {
    let lists = numbers.chunks(LIST_LEN).map(|list| list.join(" "));
    let pair = |(serial, list)| (format!("{index}.{word}.{serial}"), list);
    harness::observe_now(lists.enumerate().map(pair));
}

fn mark(index: usize, word: &str) {
    report(index, word, vec![String::new()]);
}

/// Lockdep, UBSAN and ibdevsim leave no taint. A refused allocation has a stack too, but is no report.
fn is_alarming(log: &[String]) -> bool {
    let count = |start: &str| {
        log.iter()
            .filter(|line| line.trim().starts_with(start))
            .count()
    };
    count("Call ") > count("warn_alloc+") || count("ibdevsim: ibdevsim") > 0
}

/// Runs every program of the file that the host has given.
pub fn run_all(job: &Job) -> Result<()> {
    let programs = program::decode(&fs::read_to_string(paths::GIVEN)?)?;
    let mut counters = Counters::load()?;
    let _settings = failslab::allow()?;
    // Under lockdep a closed socket holds siw, and by default it tries to say goodbye for minutes.
    let _orphans = Setting::change("/proc/sys/net/ipv4/tcp_orphan_retries", 2)?;
    set_child_subreaper(Some(getpid()))?;
    let (start, mut log, mut starts) = (Start::note()?, KernelLog::open()?, Vec::new());
    for (index, program) in programs.iter().enumerate() {
        mark(index, guide::BEGUN);
        starts.extend(leaks::now());
        fs::write(STEPS, "")?;
        run_apart(program, job.patience_percent)?;
        let shares = |next: &Program| program.shares && next.shares && next.test == program.test;
        if !(programs.get(index + 1).is_some_and(shares) && clean_up::has_only_rxe()) {
            start.restore()?;
        }
        // The host fails the guest for that report, and later programs would run on the damage.
        if kernel_log::has_report()? {
            return harness::check::verdict(None);
        }
        if is_alarming(&log.read().unwrap_or_default()) {
            mark(index, guide::SUSPECT);
        }
        if let Some(counters) = &mut counters {
            let new = counters.new_branches();
            report(
                index,
                guide::BRANCHES,
                new.iter().map(u32::to_string).collect(),
            );
        }
        let steps = fs::read_to_string(STEPS)?;
        report(
            index,
            guide::STEPS,
            steps.lines().map(String::from).collect(),
        );
    }
    std::thread::sleep(AFTERMATH);
    let blame = |_: &anyhow::Error| {
        let is_before = |start: &u32| {
            leaks::first_made().is_some_and(|made| made.wrapping_sub(*start) as i32 >= 0)
        };
        mark(
            starts.partition_point(is_before).saturating_sub(1),
            guide::SUSPECT,
        );
    };
    (leaks::expect_none().inspect_err(blame)).and(harness::check::verdict(None))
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
