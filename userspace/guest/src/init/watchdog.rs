// SPDX-License-Identifier: GPL-2.0-only

//! Keeps each job's limit by the guest's own clock, which a busy host cannot move.

use super::channel::Channel;
use crate::sys::scheduler::{self, Rank};
use anyhow::Result;
use rdmatest_protocol::{Event, Timing, paths};
use std::fs;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

/// The longest of a job's first naps. Later ones grow with its age, so that idle time stays cheap.
const FIRST_NAP: Duration = Duration::from_micros(400);

/// A tick at the usual `CONFIG_HZ`.
const TICK: Duration = Duration::from_millis(4);

static IS_RENEWED: AtomicBool = AtomicBool::new(false);

/// Gives the running job its whole limit again.
pub fn start_anew() {
    IS_RENEWED.store(true, Relaxed);
}

pub struct Watchdog {
    timing: Timing,
    random: fastrand::Rng,
}

impl Watchdog {
    /// `None` if the host has set no limits.
    pub fn load() -> Result<Option<Self>> {
        if !fs::exists(paths::TIMING)? {
            return Ok(None);
        }
        let timing = Timing::decode(&fs::read_to_string(paths::TIMING)?)?;
        let random = fastrand::Rng::with_seed(timing.seed);
        Ok(Some(Self { timing, random }))
    }

    /// Runs the job with this index. If that hangs, this reports it and never returns.
    pub fn during<T>(&mut self, index: usize, channel: &Channel, job: impl FnOnce() -> T) -> T {
        let limit = self.timing.limits[index];
        // The seed also chooses where in the job the kernel's timers fall.
        std::thread::sleep(TICK.mul_f64(self.random.f64()));
        let (running, ended) = mpsc::channel();
        std::thread::scope(|scope| {
            scope.spawn(move || scheduler::at(Rank::Above, || self.watch(limit, &ended, channel)));
            let _running = running;
            job()
        })
    }

    /// Each wake-up preempts a task, and makes a deterministic QEMU turn to its next CPU. So the
    /// seeded naps also choose the interleaving.
    fn watch(&mut self, limit: Duration, ended: &Receiver<()>, channel: &Channel) {
        let start = Instant::now();
        let mut next_beat = self.timing.heartbeat;
        let mut end = limit;
        loop {
            let age = start.elapsed();
            if IS_RENEWED.swap(false, Relaxed) {
                end = age + limit;
            }
            if age >= end {
                report_hang(limit, channel);
            }
            if age >= next_beat {
                channel.send(Event::Alive);
                next_beat = age + self.timing.heartbeat;
            }
            let nap = (age / 4).max(FIRST_NAP).mul_f64(self.random.f64());
            let nap = nap.min(end.min(next_beat) - age);
            if ended.recv_timeout(nap) != Err(RecvTimeoutError::Timeout) {
                return;
            }
        }
    }
}

fn report_hang(limit: Duration, channel: &Channel) -> ! {
    channel.send(Event::Hung(limit.as_secs()));
    // Raise the console's level, since dumps are KERN_INFO; then show the CPUs and all tasks.
    for key in ["8", "l", "t"] {
        let _ = fs::write("/proc/sysrq-trigger", key);
    }
    channel.send(Event::Done);
    loop {
        std::thread::park();
    }
}
