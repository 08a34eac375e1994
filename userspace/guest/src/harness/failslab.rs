// SPDX-License-Identifier: GPL-2.0-only

//! Fails one module's allocations, one at a time.

use crate::sys::{self, Setting};
use anyhow::{Context, Result};
use std::fs::File;

/// Now and then the kernel counts a few more allocations in the same code, so that the fault falls
/// too early. With one run for each number, a sweep would miss the allocations at those numbers.
const RUNS_PER_ALLOCATION: u32 = 3;

/// While it lives, the calling thread can fail what a module allocates itself, or through a few helpers.
pub struct Allocations {
    countdown: File,
    _settings: [Setting; 5],
    _other_kinds: Vec<Setting>,
}

/// `fail-nth` counts every kind of fault that the kernel can inject, such as a failed copy from
/// userspace. No stack passes a filter whose range is empty.
fn exclude_other_kinds() -> Result<Vec<Setting>> {
    let mut settings = Vec::new();
    for entry in std::fs::read_dir("/sys/kernel/debug")? {
        let dir = entry?.path();
        let filter = dir.join("require-end");
        if !dir.ends_with("failslab") && filter.exists() {
            settings.push(Setting::change(&filter.to_string_lossy(), 0)?);
        }
    }
    Ok(settings)
}

impl Allocations {
    pub fn of(module: &str) -> Result<Self> {
        let modules = sys::read_text("/proc/modules")?;
        let columns = modules
            .lines()
            .map(|line| line.split(' ').collect::<Vec<_>>())
            .find(|columns| columns[0] == module)
            .with_context(|| format!("no {module}"))?;
        let size: u64 = columns[1].parse()?;
        let start = u64::from_str_radix(columns[5].trim_start_matches("0x"), 16)?;
        let set = |name: &str, value: u64| {
            Setting::change(&format!("/sys/kernel/debug/failslab/{name}"), value)
        };
        Ok(Self {
            countdown: File::options()
                .read(true)
                .write(true)
                .open("/proc/thread-self/fail-nth")?,
            _settings: [
                set("verbose", 0)?,
                set("ignore-gfp-wait", 0)?,
                // Deep enough for device_add() under register_netdevice(), even if the compiler
                // gives the filter itself a frame.
                set("stacktrace-depth", 7)?,
                set("require-start", start)?,
                set("require-end", start + size)?,
            ],
            _other_kinds: exclude_other_kinds()?,
        })
    }

    /// Runs `attempt` with its `nth` allocation failing. Also returns whether it made that many.
    fn fail<T>(&self, nth: u32, attempt: impl Fn() -> T) -> Result<(T, bool)> {
        rustix::io::write(&self.countdown, nth.to_string().as_bytes())?;
        let result = attempt();
        let mut left = [0; 16];
        let len = rustix::io::pread(&self.countdown, &mut left, 0)?;
        rustix::io::write(&self.countdown, b"0")?;
        let left: u32 = str::from_utf8(left[..len].trim_ascii())?.parse()?;
        Ok((result, left == 0))
    }

    /// Runs `attempt` for each of its allocations, with that one failing.
    /// `undo` follows each run. Returns how many failed.
    pub fn fail_each<T>(
        &self,
        attempt: impl Fn() -> T,
        undo: impl Fn(T) -> Result<()>,
    ) -> Result<u32> {
        let mut failed = 0;
        loop {
            let nth = failed + 1;
            for _ in 0..RUNS_PER_ALLOCATION {
                let (result, hit) = self.fail(nth, &attempt)?;
                undo(result).with_context(|| format!("allocation {nth}"))?;
                if !hit {
                    return Ok(failed);
                }
            }
            failed += 1;
        }
    }
}
