// SPDX-License-Identifier: GPL-2.0-only

//! Runs a scenario once for each place at which something can go wrong.
//!
//! A sweep goes on after a round that has failed. After a report of the kernel it stops, since later
//! rounds would run on the damage. If that report is a known issue, a new guest does the rest.

use super::check::{Failure, HarnessError, expect_that, go_on};
use super::outcome::outcome_of;
use super::report;
use crate::executor::failslab::{self, Allocations};
use crate::executor::faults::{self, Effect, Fault};
use crate::executor::trace;
use crate::sys::scheduler::{self, Rank};
use crate::sys::{self, kernel_log};
use anyhow::{Context, Result};
use rdmatest_protocol::guide::function_id;
use rdmatest_protocol::{Event, paths};
use std::cell::RefCell;
use std::fmt;

/// After so many failed rounds, more would say nothing new.
const MAX_FAILURES: usize = 8;
/// The kernel's allocators may allocate for themselves, which moves a fault by up to so many places.
const DRIFT: u32 = 4;

/// Where a round has its fault. Both count from 1, and a sweep that knows no steps has only the first.
#[derive(Clone, Copy)]
struct Place {
    step: u32,
    nth: u32,
}

/// What has become of a round's fault.
#[derive(Clone, Copy, PartialEq)]
enum Reach {
    Hit,
    PastTheStep,
    PastTheEnd,
}

thread_local! {
/// For each sweep of this test so far, where a new guest would go on.
    static CHECKPOINTS: RefCell<Vec<Place>> = const { RefCell::new(Vec::new()) };
}

/// Ends a test whose sweep has made the kernel report something.
#[derive(Debug)]
pub struct Reported;

impl fmt::Display for Reported {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the kernel has reported")
    }
}

impl std::error::Error for Reported {}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.step {
            1 => write!(f, "fault {}", self.nth),
            step => write!(f, "fault {} of step {step}", self.nth),
        }
    }
}

/// After a fault the kernel may report an error or stay silent. What it reports as a success must be right.
fn excuse_after_fault(result: Result<()>, may_calls_fail: bool) -> Result<()> {
    let Err(error) = &result else {
        return result;
    };
    let is_excused = match error.downcast_ref::<Failure>() {
        Some(failure) => failure.is_refusal,
        None => may_calls_fail && !error.is::<HarnessError>(),
    };
    if is_excused { Ok(()) } else { result }
}

/// Returns `has_hit`, unless the scenario's `result` is an error that no fault excuses.
pub fn excuse(result: Result<()>, has_hit: bool) -> Result<bool> {
    if has_hit {
        excuse_after_fault(result, true)?;
    } else {
        result?;
    }
    Ok(has_hit)
}

/// Runs `scenario` with a `fault` at its step of this number.
fn disturb(step: u32, fault: Fault, scenario: impl FnOnce() -> Result<()>) -> (Reach, Result<()>) {
    let (result, effect) = faults::at_step(step, fault, scenario);
    match effect {
        Effect::Hit => (Reach::Hit, excuse_after_fault(result, true)),
        Effect::Absorbed => (
            Reach::Hit,
            excuse_after_fault(result, false).context("after a call that claimed success"),
        ),
        Effect::PastTheStep => (Reach::PastTheStep, result),
        Effect::PastTheLastStep => (Reach::PastTheEnd, result),
    }
}

/// Where the guest before this one has left the next sweep of this test.
fn first_place() -> Option<Place> {
    let text = sys::read_text(paths::CHECKPOINT).ok()?;
    let own = text.split(' ').nth(CHECKPOINTS.with_borrow(Vec::len))?;
    let (step, nth) = own.split_once('.')?;
    Some(Place {
        step: step.parse().ok()?,
        nth: nth.parse().ok()?,
    })
}

fn send_checkpoint(places: &[Place]) {
    let words = Vec::from_iter(places.iter().map(|at| format!("{}.{}", at.step, at.nth)));
    // Init then passes it on at once, before the round can crash the kernel.
    scheduler::at(Rank::Below, || report(Event::Checkpoint(words.join(" "))));
}

/// Which of a step's places get a round.
#[derive(Clone, Copy)]
pub enum Density {
    All,
    /// The first so many, and then ever fewer. For steps that allocate thousands of times, mostly in loops.
    Thinning(u32),
    /// For steps in which only a loop allocates more than a few dozen times.
    Sparse,
}

impl Density {
    fn after(self, nth: u32) -> u32 {
        match self {
            Self::All => nth + 1,
            Self::Thinning(dense) => nth + 1 + nth / dense,
            Self::Sparse if nth < 48 => Self::Thinning(4).after(nth),
            Self::Sparse => 4 * nth,
        }
    }
}

/// Calls `round` for each place, and returns the first that is past the end.
fn sweep(density: Density, mut round: impl FnMut(Place) -> (Reach, Result<()>)) -> Result<Place> {
    // Any change to the kernel moves the faults, so the answers under them cannot be compared.
    let mut round = |place| trace::without(|| round(place));
    let resumed = first_place();
    let mut place = resumed.unwrap_or(Place { step: 1, nth: 1 });
    // Only the first report of a guest can be seen in its taint.
    let had_report = kernel_log::has_report()?;
    let has_reported = || anyhow::Ok(!had_report && kernel_log::has_report()?);
    let mut failures: Vec<(Place, String)> = Vec::new();
    let mut hits = 0;
    loop {
        let next = Place {
            nth: density.after(place.nth),
            ..place
        };
        send_checkpoint(&CHECKPOINTS.with_borrow(|earlier| [earlier, &[next][..]].concat()));
        let (mut reach, mut result) = round(place);
        // A known issue may excuse one failure only, so a fault that has drifted must not count twice.
        if let (Err(error), Some((last, signature))) = (&result, failures.last())
            && last.step == place.step
            && place.nth - last.nth <= DRIFT
            && *signature == outcome_of(error).signature
            && !has_reported()?
        {
            (reach, result) = round(place);
        }
        if let Err(error) = &result {
            failures.push((place, outcome_of(error).signature));
        }
        go_on(result.with_context(|| format!("with {place}")));
        if has_reported()? {
            println!("the kernel has reported with {place}");
            return Err(Reported.into());
        }
        if failures.len() == MAX_FAILURES {
            send_checkpoint(&[]);
            let message =
                format!("the sweep has stopped at {place}, after {MAX_FAILURES} failures");
            return Err(Failure::new("too many failed rounds", message).into());
        }
        match reach {
            Reach::Hit => (place, hits) = (next, hits + 1),
            Reach::PastTheStep => {
                place = Place {
                    step: place.step + 1,
                    nth: 1,
                }
            }
            Reach::PastTheEnd => break,
        }
    }
    CHECKPOINTS.with_borrow_mut(|places| places.push(place));
    send_checkpoint(&[]);
    println!("{hits} faults");
    expect_that("a fault that hits", hits > 0 || resumed.is_some(), "none")?;
    Ok(place)
}

/// Calls `round` with 1, 2 and so on, until it says that its fault came too late to hit. Returns how many hit.
pub fn until_past_the_end(mut round: impl FnMut(u32) -> Result<bool>) -> Result<u32> {
    let end = sweep(Density::All, |place| match round(place.nth) {
        Ok(false) => (Reach::PastTheEnd, Ok(())),
        result => (Reach::Hit, result.map(drop)),
    })?;
    Ok(end.nth - 1)
}

/// Neither failure hides the other.
fn both(first: Result<()>, second: Result<()>) -> Result<()> {
    if first.is_err() && second.is_err() {
        go_on(first);
        return second;
    }
    first.and(second)
}

/// Runs `scenario` for each allocation and each copy of its steps, with so many `in_a_row` failing
/// from that one on. `check` follows each run.
pub fn fail_each(
    density: Density,
    in_a_row: u32,
    scenario: impl Fn() -> Result<()>,
    mut check: impl FnMut() -> Result<()>,
) -> Result<()> {
    let _settings = failslab::allow()?;
    sweep(density, |Place { step, nth }| {
        let (reach, result) = disturb(step, Fault::Fail { nth, in_a_row }, &scenario);
        (reach, both(result, check()))
    })?;
    Ok(())
}

/// Cuts a module's code into parts of some functions each. Their names decide where, so that a patch
/// to one function does not change which faults the other parts get.
fn starts_of_parts(module: &str) -> Result<Vec<u64>> {
    const FUNCTIONS_IN_PART: u32 = 16;
    let mut functions = sys::module::functions(module)?;
    // Tracepoints make hundreds of functions, none of which allocates.
    functions.retain(|_, name| !name.contains("trace") && !name.contains("probestub"));
    functions
        .retain(|offset, name| *offset > 0 && function_id(name) < u32::MAX / FUNCTIONS_IN_PART);
    Ok([0].into_iter().chain(functions.into_keys()).collect())
}

/// Runs `scenario` for the allocations that a `module` makes meanwhile in any task, such as a server's worker,
/// with one of them failing. `check` follows each run.
///
/// Each step is one part of the module's code. So a loop that allocates a thousand times is thinned out
/// by itself, and hides no allocation that comes after it.
pub fn fail_each_in(
    module: &str,
    scenario: impl Fn() -> Result<()>,
    mut check: impl FnMut() -> Result<()>,
) -> Result<()> {
    let _settings = failslab::allow()?;
    let starts = starts_of_parts(module)?;
    let round = |Place { step, nth }| {
        // The scenario may have loaded it again.
        let all = sys::module::addresses(module)?;
        let start_of = |part: u32| {
            starts
                .get(part as usize)
                .map_or(all.end, |offset| all.start + offset)
        };
        failslab::fail_in_code(start_of(step - 1)..start_of(step), nth, &scenario)
    };
    sweep(Density::Sparse, |place| {
        let (reach, result) = match round(place) {
            Ok((result, true)) => (Reach::Hit, excuse_after_fault(result, true)),
            Ok((result, false)) if (place.step as usize) < starts.len() => {
                (Reach::PastTheStep, result)
            }
            Ok((result, false)) => (Reach::PastTheEnd, result),
            Err(error) => (Reach::PastTheEnd, Err(error)),
        };
        (
            reach,
            both(result, check()).with_context(|| format!("in {module}")),
        )
    })?;
    Ok(())
}

/// Runs `attempt` for each of the `allocations` of its first step, with that one failing. `undo` follows
/// each run. Returns how many failed.
pub fn fail_each_of<T>(
    _allocations: &Allocations,
    attempt: impl Fn() -> T,
    undo: impl Fn(T) -> Result<()>,
) -> Result<u32> {
    // Now and then the kernel counts a few more allocations in the same code, so that the fault falls
    // too early. With one run for each number, a sweep would miss the allocations at those numbers.
    const RUNS_PER_ALLOCATION: u32 = 3;
    until_past_the_end(|nth| {
        for _ in 0..RUNS_PER_ALLOCATION {
            let (result, effect) = faults::at_step(1, Fault::Fail { nth, in_a_row: 1 }, &attempt);
            undo(result)?;
            if matches!(effect, Effect::PastTheStep | Effect::PastTheLastStep) {
                return Ok(false);
            }
        }
        Ok(true)
    })
}

/// Runs `scenario` with `action` before its `nth` step. Returns whether it has that many.
pub fn interrupt(nth: u32, action: fn(), scenario: impl FnOnce() -> Result<()>) -> Result<bool> {
    let (reach, result) = disturb(nth, Fault::Before(action), scenario);
    result?;
    Ok(reach == Reach::Hit)
}
