// SPDX-License-Identifier: GPL-2.0-only

//! A fault of the fabric, as a value.

use super::fabric::{self, control};
use crate::harness::check::{expect_eq, verdict};
use crate::harness::wait;
use crate::sys::Errno;
use anyhow::{Context, Result};
use std::fmt::Display;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

/// It is cleared when this is dropped, and lets go of what it holds.
#[must_use]
pub struct Fault {
    name: String,
}

impl Fault {
    /// `rule` is what follows the name in the `fault` control.
    pub fn set(rule: impl Display) -> Result<Self> {
        static COUNT: AtomicU32 = AtomicU32::new(0);
        let name = format!("f{}", COUNT.fetch_add(1, Relaxed));
        control(format_args!("fault {name} {rule}")).map(|()| Self { name })
    }

    pub fn hits(&self) -> Result<u32> {
        Ok(fabric::view("faults", &format!("name={}", self.name))?
            .pop()
            .context("a fault is gone")?
            .get("hits")
            .parse()?)
    }

    /// Checks that it has `hits` or more, or gets them soon.
    pub fn wait(&self, hits: u32) -> Result<()> {
        match fabric::try_control(format_args!(
            "wait {} hits={hits} ms={}",
            self.name,
            wait::timeout().as_millis()
        )) {
            Err(Errno::ETIMEDOUT) => Err(wait::timed_out("a fault to hit")),
            result => result.context("control wait").and_then(|()| verdict(None)),
        }
    }

    /// Checks that it has exactly `hits` once the kernel is idle.
    pub fn expect_hits(&self, what: &str, hits: u32) -> Result<()> {
        wait::until_idle()?;
        expect_eq(what, self.hits()?, hits)
    }

    /// Waits for `hits`, and clears it.
    pub fn clear_after(self, hits: u32) -> Result<()> {
        self.wait(hits)
    }
}

impl Drop for Fault {
    fn drop(&mut self) {
        let _ = fabric::try_control(format_args!("clear {}", self.name));
    }
}
