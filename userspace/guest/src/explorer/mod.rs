// SPDX-License-Identifier: GPL-2.0-only

//! The guest's half of the explorer. Programs run in other processes, which may end in any way.
//!
//! A program has no checks of its own, so only the kernel's reports, hangs and leaks count.

pub mod actors;
mod clean_up;
mod hook;
mod keeper;
mod player;
pub mod progress;
pub mod scripts;

use crate::executor::{failslab, trace};
use crate::harness::check::{self, HarnessError};
use crate::harness::{self, leaks, wait};
use crate::sys::kernel_log::KernelLog;
use crate::sys::{Setting, process};
use anyhow::Result;
use clean_up::Start;
use hook::Hook;
use progress::Health;
use rdmatest_protocol::guide::{self, Guide};
use rdmatest_protocol::program::{self, Program, Twisted};
use rdmatest_protocol::{Event, Job, Side, paths};
use rustix::event::{PollFd, PollFlags, poll};
use rustix::process::{Pid, PidfdFlags, getpid, pidfd_open, set_child_subreaper};
use std::collections::BTreeSet;
use std::fs;
use std::process::{Command, Stdio};
use std::time::Duration;

/// The arguments with which the driver runs one twisted test, or scripts.
pub const TWISTED: &str = "twisted";
pub const SCRIPTS: &str = "scripts";

/// Long enough for a timer to fire that has outlived its object. Idle time is free.
const AFTERMATH: Duration = Duration::from_secs(60);

pub fn load_guide() -> Result<Option<Guide>> {
    let text = fs::exists(paths::GUIDE)?.then(|| fs::read_to_string(paths::GUIDE));
    Ok(text
        .transpose()?
        .as_deref()
        .map(Guide::decode)
        .transpose()?)
}

fn seeks_leaks(guide: Option<&Guide>) -> bool {
    guide.is_none_or(|guide| guide.seeks_leaks)
}

fn load_programs() -> Result<Vec<Program>> {
    Ok(program::decode(&fs::read_to_string(paths::GIVEN)?)?)
}

fn driver(side: Side) -> Command {
    Command::new(if side == Side::Compat {
        paths::COMPAT
    } else {
        paths::NATIVE
    })
}

/// The tries of one twisted test differ only in their delays.
fn are_tries(one: &Program, other: &Program) -> bool {
    let steps = |twisted: &Twisted| Vec::from_iter(twisted.twists.iter().map(|(step, _)| *step));
    matches!((one, other), (Program::Twisted(one), Program::Twisted(other))
        if (&one.test, one.seed, steps(one)) == (&other.test, other.seed, steps(other)))
}

struct Supervisor<'a> {
    job: &'a Job,
    programs: &'a [Program],
    guide: Option<Guide>,
    hook: Option<Hook>,
    start: Start,
    log: KernelLog,
}

/// Runs every program of the file that the host has given.
pub fn run_all(job: &Job) -> Result<()> {
    let programs = load_programs()?;
    crate::sys::mount_configfs()?;
    let _settings = failslab::allow()?;
    // Under lockdep a closed socket holds siw, and by default it tries to say goodbye for minutes.
    let _orphans = Setting::change("/proc/sys/net/ipv4/tcp_orphan_retries", 2)?;
    set_child_subreaper(Some(getpid()))?;
    crate::sys::write_text("/proc/self/oom_score_adj", "-1000")?;
    let mut supervisor = Supervisor {
        job,
        programs: &programs,
        guide: load_guide()?,
        hook: Hook::open(),
        start: Start::note()?,
        log: KernelLog::open()?,
    };
    if let (Some(hook), Some(guide)) = (&supervisor.hook, &supervisor.guide) {
        guide
            .aims
            .iter()
            .try_for_each(|&function| hook.aim_at(function))?;
    }
    let mut next = Some(fs::read_to_string(paths::CHECKPOINT).map_or(Ok(0), |text| text.parse())?);
    while let Some(index) = next.filter(|index| *index < programs.len()) {
        next = trace::without(|| match &programs[index] {
            Program::Twisted(twisted) => supervisor.run_twisted(index, twisted),
            Program::Script(_) => supervisor.run_scripts(index),
        })?;
    }
    if next.is_some() {
        progress::go_on_at(None);
        harness::report(Event::Alive);
        std::thread::sleep(AFTERMATH);
        if seeks_leaks(supervisor.guide.as_ref()) {
            leaks::expect_none().or_else(|error| blame_for_leak().and(Err(error)))?;
        }
    }
    check::verdict(None)
}

fn blame_for_leak() -> Result<()> {
    let (begun, made) = (progress::begun()?, leaks::first_made());
    let is_before =
        |(_, start): &&(usize, u32)| made.is_some_and(|made| made.wrapping_sub(*start) as i32 >= 0);
    progress::mark(
        begun.iter().rfind(is_before).map_or(0, |(index, _)| *index),
        guide::SUSPECT,
    );
    Ok(())
}

/// Each of these returns the index of the next program, or `None` if the guest is not fit for another.
impl Supervisor<'_> {
    fn run_scripts(&mut self, first: usize) -> Result<Option<usize>> {
        let mut command = driver(self.programs[first].side());
        let status = command
            .args([SCRIPTS, &first.to_string(), &self.job.encode()])
            .status()?;
        let last = progress::begun()
            .ok()
            .and_then(|begun| Some(begun.last()?.0))
            .filter(|last| *last >= first);
        match (status.code(), last) {
            (Some(scripts::STOP), _) => Ok(None),
            (Some(0), Some(last)) => Ok(Some(last + 1)),
            // A script can have the kernel write anywhere into its process.
            (_, Some(last)) if self.guide.is_some() => {
                clean_up::end_faults();
                self.hook.iter().try_for_each(Hook::resume)?;
                self.start.restore()?;
                self.go_on_after(last)
            }
            _ => Err(HarnessError(format!(
                "the process of program {} has ended ({status})",
                last.unwrap_or(first) + 1
            ))
            .into()),
        }
    }

    fn go_on_after(&mut self, index: usize) -> Result<Option<usize>> {
        let health = progress::health(&mut self.log)?;
        if health == Health::Alarming {
            progress::mark(index, guide::SUSPECT);
        }
        Ok((health != Health::Damaged).then_some(index + 1))
    }

    fn run_twisted(&mut self, index: usize, twisted: &Twisted) -> Result<Option<usize>> {
        let programs = self.programs;
        let other =
            (index..programs.len()).find(|&later| !are_tries(&programs[index], &programs[later]));
        let records = self.guide.as_ref().is_some_and(|guide| guide.records);
        if self.guide.is_none() {
            progress::go_on_at(other);
        }
        harness::report(Event::Alive);
        progress::begin(index, self.guide.as_ref())?;
        if records {
            trace::save(&format!("{}{index}\n", guide::PROGRAM))?;
            self.hook.iter().try_for_each(Hook::forget)?;
        }
        self.run_apart(twisted)?;
        let shares = |next: &Program| matches!(next, Program::Twisted(next) if twisted.shares && next.shares && next.test == twisted.test);
        if !(programs.get(index + 1).is_some_and(shares) && clean_up::has_only_rxe()) {
            self.start.restore()?;
        }
        if let Some(hook) = self.hook.as_ref().filter(|_| records) {
            let functions = BTreeSet::from_iter(hook.take()?.blocks.into_iter().step_by(2));
            harness::observe_now(progress::list(
                index,
                guide::FUNCTIONS,
                &Vec::from_iter(functions),
            ));
        }
        let next = self.go_on_after(index)?;
        let is_last_try = other.unwrap_or(programs.len()) == index + 1;
        if next.is_some()
            && is_last_try
            && !progress::take_twist()
            && !twisted.twists.is_empty()
            && self.guide.is_none()
        {
            return Err(HarnessError(format!(
                "{} has not come to the step of any twist",
                twisted.test
            ))
            .into());
        }
        Ok(next)
    }

    fn run_apart(&self, twisted: &Twisted) -> Result<()> {
        let mut command = driver(twisted.side);
        command.args([
            TWISTED,
            &twisted.to_string(),
            &self.job.patience_percent.to_string(),
        ]);
        let child = command
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()?;
        let end = pidfd_open(Pid::from_child(&child), PidfdFlags::empty())?;
        // A twisted test often waits in vain. One without twists may need longer, as for an NFS server to start.
        let limit = match twisted.twists.is_empty() {
            true => wait::timeout() * 3,
            false => wait::timeout() / 3,
        };
        let limit = limit.try_into()?;
        // With a starved kernel even this may fail.
        let _ = poll(&mut [PollFd::new(&end, PollFlags::IN)], Some(&limit));
        clean_up::end_faults();
        // If one of them cannot be killed, init reports the hang.
        process::end_all_others();
        Ok(())
    }
}
