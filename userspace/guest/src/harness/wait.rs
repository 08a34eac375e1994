// SPDX-License-Identifier: GPL-2.0-only

//! Waiting for conditions. The limit only bounds a failure: no passing test waits it out.

use super::check::Wrong;
use anyhow::Result;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::{Duration, Instant};

static PERCENT: AtomicU32 = AtomicU32::new(100);

pub(super) fn set_patience(percent: u32) {
    PERCENT.store(percent, Relaxed);
}

/// How long to wait for something that should happen at once.
pub fn patience() -> Duration {
    Duration::from_millis(100) * PERCENT.load(Relaxed)
}

/// The failure of a wait for `what`.
pub fn timed_out(what: &str) -> anyhow::Error {
    timed_out_after(what, patience())
}

fn timed_out_after(what: &str, limit: Duration) -> anyhow::Error {
    let message = format!("expected {what}, but waited {limit:?} in vain");
    Wrong {
        signature: format!("timed out waiting for {what}"),
        message,
    }
    .into()
}

/// Asks `probe` until it has a value, for conditions that nothing signals.
pub fn until<T>(what: &str, probe: impl FnMut() -> Result<Option<T>>) -> Result<T> {
    until_within(what, patience(), probe)
}

/// [`until`], for something that is slow by nature.
pub fn until_within<T>(
    what: &str,
    limit: Duration,
    mut probe: impl FnMut() -> Result<Option<T>>,
) -> Result<T> {
    let start = Instant::now();
    loop {
        // Read first, so that a guest that the host stalled still gets a last look.
        let waited = start.elapsed();
        if let Some(value) = probe()? {
            return Ok(value);
        }
        if waited > limit {
            return Err(timed_out_after(what, limit));
        }
        std::thread::sleep(
            (waited / 4).clamp(Duration::from_micros(200), Duration::from_millis(50)),
        );
    }
}
