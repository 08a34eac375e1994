// SPDX-License-Identifier: GPL-2.0-only

//! Runs a scenario once for each place at which something can go wrong.

use super::check::{Failure, HarnessError, expect_that};
use super::failslab;
use crate::sys::kernel_log;
use anyhow::{Context, Result};
use std::cell::RefCell;

/// What is to happen within a later [step](super::step).
enum Fault {
    /// The kernel's nth allocation or copy fails.
    Injected { nth: u32 },
    /// The action comes before the nth step.
    Before { nth: u32, action: fn() },
}

thread_local! {
    /// It is gone once it has hit.
    static PENDING: RefCell<Option<Fault>> = const { RefCell::new(None) };
}

/// Makes the `call` of one step.
pub(super) fn around<T>(call: impl FnOnce() -> T) -> T {
    match PENDING.take() {
        None => call(),
        Some(Fault::Before { nth: 1, action }) => {
            action();
            call()
        }
        Some(Fault::Before { nth, action }) => {
            PENDING.set(Some(Fault::Before {
                nth: nth - 1,
                action,
            }));
            call()
        }
        Some(Fault::Injected { nth }) => {
            let (result, nth) = failslab::fail_nth(nth, call);
            PENDING.set((nth > 0).then_some(Fault::Injected { nth }));
            result
        }
    }
}

/// Runs a part of a scenario that is not to be disturbed.
pub fn apart<T>(part: impl FnOnce() -> T) -> T {
    let pending = PENDING.take();
    let result = part();
    PENDING.set(pending);
    result
}

/// A scenario that is disturbed may fail, but it may not see wrong data.
fn is_excused(error: &anyhow::Error) -> bool {
    let is_corruption = |failure: &Failure| failure.signature.starts_with("wrong bytes");
    !error.is::<HarnessError>() && !error.downcast_ref().is_some_and(is_corruption)
}

/// Returns whether the `fault` has hit. If not, the scenario must have succeeded.
fn disturb(fault: Fault, scenario: impl FnOnce() -> Result<()>) -> Result<bool> {
    PENDING.set(Some(fault));
    let result = scenario();
    excuse(result, PENDING.take().is_none())
}

/// Returns `has_hit`, unless the scenario's `result` is an error that no fault excuses.
pub fn excuse(result: Result<()>, has_hit: bool) -> Result<bool> {
    match result {
        Err(error) if !(has_hit && is_excused(&error)) => Err(error),
        _ => Ok(has_hit),
    }
}

/// Calls `round` with 1, 2 and so on, until its fault comes too late to hit. A report of the kernel
/// has failed the test and ends the sweep, since later rounds would run on what it has damaged.
pub fn until_past_the_end(mut round: impl FnMut(u32) -> Result<bool>) -> Result<()> {
    let mut nth = 1;
    while round(nth).with_context(|| format!("with fault {nth}"))? {
        if kernel_log::has_report()? {
            println!("the kernel has reported with fault {nth}");
            return Ok(());
        }
        nth += 1;
    }
    println!("{} faults", nth - 1);
    expect_that("a fault that hits", nth > 1, "none")
}

/// Runs `scenario` for each allocation and each copy of its steps, with that one failing. `check` follows each run.
pub fn fail_each(scenario: impl Fn() -> Result<()>, check: impl Fn() -> Result<()>) -> Result<()> {
    let _settings = failslab::allow()?;
    until_past_the_end(|nth| {
        let has_hit = disturb(Fault::Injected { nth }, &scenario)?;
        check().map(|()| has_hit)
    })
}

/// Runs `scenario` with `action` before its `nth` step. Returns whether it has that many.
pub fn interrupt(nth: u32, action: fn(), scenario: impl FnOnce() -> Result<()>) -> Result<bool> {
    disturb(Fault::Before { nth, action }, scenario)
}
