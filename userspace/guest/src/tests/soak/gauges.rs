// SPDX-License-Identifier: GPL-2.0-only

//! What a soak measures in the guest.

use crate::sys::kernel_log::{self, KernelLog};
use crate::tests::prelude::*;

/// Lockdep turns itself off with its first report, and does not heed `panic_on_warn`.
pub fn lockdep_has_reported() -> bool {
    let text = sys::read_text("/proc/lockdep_stats").unwrap_or_default();
    text.lines()
        .any(|line| line.split_whitespace().eq(["debug_locks:", "0"]))
}

/// Packets and events that the fabric has seen.
pub fn packets() -> Result<u64> {
    Ok(fabric::view("traffic", "")?
        .pop()
        .context("no traffic")?
        .get("n")
        .parse::<u64>()?
        + 1)
}

/// The task that has come nearest to the end of its stack. It takes `CONFIG_DEBUG_STACK_USAGE`.
pub struct DeepestStack {
    log: KernelLog,
    least: Option<(u32, String)>,
}

impl DeepestStack {
    pub fn watch() -> Result<Self> {
        Ok(Self {
            log: KernelLog::open()?,
            least: None,
        })
    }

    /// Takes in the tasks that have exited. Call it before the log wraps.
    pub fn update(&mut self) -> Result<()> {
        let exited = |line: &String| {
            let (task, rest) = line.split_once(" used greatest stack depth: ")?;
            Some((rest.split(' ').next()?.parse().ok()?, task.into()))
        };
        self.least = self
            .log
            .read()?
            .iter()
            .filter_map(exited)
            .chain(self.least.take())
            .min();
        Ok(())
    }

    /// The bytes that it had left, and its name.
    pub fn finish(mut self) -> Result<Option<(u32, String)>> {
        let living = |line: &String| {
            let field = |key| line.split_once(key)?.1.split(' ').next();
            Some((
                field("stack:")?.parse().ok().filter(|&left| left != 0)?,
                field("task:")?.into(),
            ))
        };
        self.update()?;
        Ok(kernel_log::task_dump()?
            .iter()
            .filter_map(living)
            .chain(self.least)
            .min())
    }
}
