// SPDX-License-Identifier: GPL-2.0-only

//! Who runs when. In a guest with one CPU, this puts threads and the kernel's workers in order.

use super::{Setting, list, read_text};
use anyhow::Result;
use rustix::process::{Pid, setpriority_process};
use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};
use std::fs::File;
use std::io::Read;

/// How a thread ranks against the kernel's workers.
#[derive(Clone, Copy)]
pub enum Rank {
    /// The kernel's workers run only while the thread sleeps.
    Above,
    /// The thread gives way to the workers.
    Below,
}

fn set_policy(policy: i32, sched_priority: i32) {
    // SAFETY: The call only reads the parameter.
    let result =
        unsafe { libc::sched_setscheduler(0, policy, &libc::sched_param { sched_priority }) };
    assert_eq!(result, 0, "sched_setscheduler");
}

/// Runs `f` at `rank`, which the threads that it starts inherit.
pub fn at<T>(rank: Rank, f: impl FnOnce() -> T) -> T {
    match rank {
        Rank::Above => set_policy(libc::SCHED_FIFO, 1),
        Rank::Below => set_policy(libc::SCHED_IDLE, 0),
    }
    let result = f();
    set_policy(libc::SCHED_OTHER, 0);
    result
}

/// While it lives, a worker that wakes up waits until this thread sleeps, or has run for a whole time slice.
/// Unlike [`Rank::Above`], it lets the kernel spin until a worker is done, as rxe does.
pub struct Hurry(());

impl Hurry {
    pub fn start() -> Result<Self> {
        set_policy(libc::SCHED_OTHER, 0);
        setpriority_process(None, -20)?;
        Ok(Self(()))
    }
}

impl Drop for Hurry {
    fn drop(&mut self) {
        setpriority_process(None, 0).expect("any thread may lower its priority");
    }
}

/// Runs `f` on one CPU with the unbound workers, and above them, however many CPUs the guest has.
pub fn ahead_of_workers<T>(f: impl FnOnce() -> Result<T>) -> Result<T> {
    let _workers = Setting::change("/sys/devices/virtual/workqueue/cpumask", 1)?;
    let (usual, mut first) = (sched_getaffinity(None)?, CpuSet::new());
    first.set(0);
    sched_setaffinity(None, &first)?;
    let result = at(Rank::Above, f);
    sched_setaffinity(None, &usual)?;
    result
}

/// Whether no other thread can run.
pub fn runs_alone() -> Result<bool> {
    // The first number after the loads counts runnable threads, this one included.
    Ok(read_text("/proc/loadavg")?.contains(" 1/"))
}

/// Whether there was a moment at which nothing else could run, and no worker or process was in an
/// uninterruptible sleep.
pub fn others_are_idle() -> Result<bool> {
    // On one CPU nothing else runs meanwhile, so a task can wake up, but cannot pass its work on.
    at(Rank::Above, || {
        if !runs_alone()? {
            return Ok(false);
        }
        let own = std::process::id().to_string();
        // Looking wakes the threads of RCU and of softirqs, so only a worker that wakes up counts.
        let busy = |task: &Task| {
            task.state == 'D' || task.state == 'R' && task.name.starts_with("kworker")
        };
        Ok(!tasks("/proc")?.any(|task| task.id != own && busy(&task)))
    })
}

/// Whether a thread of this process sleeps while nothing else can run, and not for a grace period of RCU.
pub fn is_stuck(thread: Pid) -> Result<bool> {
    at(Rank::Above, || {
        let alone = runs_alone()?;
        let place = read_text(format!("/proc/self/task/{}/wchan", thread.as_raw_nonzero()))?;
        Ok(alone && place != "0" && !place.contains("rcu"))
    })
}

/// Whether a worker of this workqueue is in an uninterruptible sleep.
pub fn is_blocked(workqueue: &str) -> Result<bool> {
    Ok(tasks("/proc")?.any(|task| task.state == 'D' && task.name.ends_with(workqueue)))
}

/// Whether a thread of this process is in an uninterruptible sleep.
pub fn own_thread_is_blocked() -> Result<bool> {
    Ok(tasks("/proc/self/task")?.any(|task| task.state == 'D'))
}

struct Task {
    id: String,
    name: String,
    state: char,
}

fn tasks(dir: &str) -> Result<impl Iterator<Item = Task>> {
    Ok(list(dir)?
        .into_iter()
        .filter(|id| id.parse::<u32>().is_ok())
        .filter_map(move |id| {
            // Fewer system calls than `read_text` takes, as there are many files.
            let mut stat = [0; 128];
            let len = File::open(format!("{dir}/{id}/stat"))
                .and_then(|mut file| file.read(&mut stat))
                .ok()?;
            let (name, rest) = str::from_utf8(&stat[..len])
                .ok()?
                .split_once(" (")?
                .1
                .rsplit_once(") ")?;
            Some(Task {
                name: name.into(),
                state: rest.chars().next()?,
                id,
            })
        }))
}
