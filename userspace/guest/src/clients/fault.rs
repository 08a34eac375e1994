// SPDX-License-Identifier: GPL-2.0-only

//! A fault of the fabric, as a value.

use super::fabric::{self, control};
use crate::harness::check::{expect_eq, verdict};
use crate::harness::wait;
use anyhow::{Context, Result};
use ib_wire::control::Control;
use std::fmt::Display;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::Duration;

/// A fault that is set. Dropping the value clears the fault, which then lets go of what it holds.
#[must_use]
pub struct Fault {
    name: String,
}

impl Fault {
    /// Sets a fault. `rule` is a [`Rule`](ib_wire::control::Rule), or the text that follows the name
    /// in the `fault` control.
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

    /// Checks that the fault has `hits` or more, or gets them soon.
    pub fn wait(&self, hits: u32) -> Result<()> {
        fabric::wait_for_hits(&self.name, hits).and_then(|()| verdict(None))
    }

    /// Whether the fault has `hits` or more, or gets them within `limit`.
    pub fn gets(&self, hits: u32, limit: Duration) -> Result<bool> {
        fabric::gets_hits(&self.name, hits, limit)
    }

    /// Checks that the fault has exactly `hits` once the kernel is idle.
    #[track_caller]
    pub fn expect_hits(&self, what: &str, hits: u32) -> Result<()> {
        wait::until_idle()?;
        expect_eq(what, self.hits()?, hits)
    }

    /// Waits for `hits`, and clears the fault.
    pub fn clear_after(self, hits: u32) -> Result<()> {
        self.wait(hits)
    }
}

impl Drop for Fault {
    fn drop(&mut self) {
        let _ = fabric::try_control(Control::Clear(&self.name));
    }
}
