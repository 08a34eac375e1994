// SPDX-License-Identifier: GPL-2.0-only

//! Waiting for conditions. The limit only bounds a failure: no passing test waits it out.

use super::check::{Failure, expect_that};
use crate::executor::trace::Tries;
use anyhow::Result;
use std::ops::RangeInclusive;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::{Duration, Instant};

static PERCENT: AtomicU32 = AtomicU32::new(100);

pub fn set_scale(percent: u32) {
    PERCENT.store(percent, Relaxed);
}

/// How long to wait for something that should happen at once.
pub fn timeout() -> Duration {
    Duration::from_millis(100) * PERCENT.load(Relaxed)
}

/// The failure of a wait for `what`.
#[track_caller]
pub fn timed_out(what: &str) -> anyhow::Error {
    timed_out_after(what, timeout())
}

#[track_caller]
fn timed_out_after(what: &str, limit: Duration) -> anyhow::Error {
    let message = format!("expected {what}, but waited {limit:?} in vain");
    super::check::failed(Failure {
        signature: format!("timed out waiting for {what}"),
        message,
        is_refusal: true,
    })
}

/// Asks `probe` until it has a value, for conditions that nothing signals.
#[track_caller]
pub fn until<T>(what: &str, probe: impl FnMut() -> Result<Option<T>>) -> Result<T> {
    until_within(what, timeout(), probe)
}

/// Waits until the kernel has done all that it can do without a timer. Packets have then arrived,
/// if they ever do. No other thread of the test may be at work.
#[track_caller]
pub fn until_idle() -> Result<()> {
    until("the kernel to fall idle", || {
        Ok(crate::sys::scheduler::others_are_idle()?.then_some(()))
    })
}

/// [`until`], for a value that should become `expected`. A failure shows the last one.
#[track_caller]
pub fn until_eq<T: PartialEq + std::fmt::Debug>(
    what: &str,
    mut probe: impl FnMut() -> Result<T>,
    expected: T,
) -> Result<()> {
    match until(what, || Ok((probe()? == expected).then_some(()))) {
        Err(error) if error.is::<Failure>() => super::check::expect_eq(what, probe()?, expected),
        result => result.and_then(|()| super::check::verdict(None)),
    }
}

/// [`until`], for something that is slow by nature.
#[track_caller]
pub fn until_within<T>(
    what: &str,
    limit: Duration,
    mut probe: impl FnMut() -> Result<Option<T>>,
) -> Result<T> {
    let start = Instant::now();
    let tries = Tries::start();
    loop {
        tries.again();
        // Read first, so that a guest that the host stalled still gets a last look.
        let waited = start.elapsed();
        if let Some(value) = probe()? {
            return Ok(value);
        }
        if waited > limit {
            return Err(timed_out_after(what, limit));
        }
        // Looking costs time, and what has not come in ten seconds is in no hurry.
        let longest_nap = Duration::from_millis(if waited.as_secs() < 10 { 50 } else { 500 });
        std::thread::sleep((waited / 4).clamp(Duration::from_micros(200), longest_nap));
    }
}

/// Checks that a timer of the kernel, which has just started, brings `what` after `due_ms`.
/// `comes_within` waits for that event, for at most the time that it is given.
#[track_caller]
pub fn expect_timer(
    what: &str,
    due_ms: RangeInclusive<u64>,
    mut comes_within: impl FnMut(Duration) -> Result<bool>,
) -> Result<()> {
    let start = Instant::now();
    let [first, last] = [*due_ms.start(), *due_ms.end()].map(Duration::from_millis);
    let early = comes_within(first * 7 / 8)?;
    expect_that(
        &format!("no {what} before {first:?}"),
        !early,
        start.elapsed(),
    )?;
    // The timer wheel may be late by an eighth, and then there is work to do.
    let latest = last * 9 / 8 + timeout() / 100;
    let came = comes_within(latest.saturating_sub(start.elapsed()))?;
    expect_that(&format!("the {what} after {last:?}"), came, "none")
}

/// For [`expect_timer`]: an event that nothing signals, and that `has_come` sees afterwards.
pub fn by_sleeping(
    mut has_come: impl FnMut() -> Result<bool>,
) -> impl FnMut(Duration) -> Result<bool> {
    move |time| {
        std::thread::sleep(time);
        has_come()
    }
}
