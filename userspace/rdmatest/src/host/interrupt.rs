// SPDX-License-Identifier: GPL-2.0-only

//! Ctrl-C and SIGTERM. They only set a flag, so that each stage can stop its children and the
//! results so far are saved.

use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use std::io;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};
use std::time::Duration;

/// The longest that a wait may go without looking at the flag.
pub const LATENCY: Duration = Duration::from_millis(50);

static REQUESTED: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);
static BLOCKED: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);

/// From now on, the signals set the flag. Within [`exit_during`] they end the program with `code`.
pub fn catch(code: u8) -> io::Result<()> {
    // Under nohup, SIGHUP stays ignored.
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let ignored = status
        .lines()
        .find_map(|line| u64::from_str_radix(line.strip_prefix("SigIgn:")?.trim(), 16).ok());
    let hangup = (ignored.unwrap_or(0) & 1 << (SIGHUP - 1) == 0).then_some(SIGHUP);
    for signal in [SIGINT, SIGTERM].into_iter().chain(hangup) {
        signal_hook::flag::register_conditional_shutdown(
            signal,
            code.into(),
            Arc::clone(&BLOCKED),
        )?;
        signal_hook::flag::register(signal, Arc::clone(&REQUESTED))?;
    }
    Ok(())
}

/// Runs `wait`, which may block for ever on a pipe or a terminal and so cannot look at the flag.
/// There must be no child to stop and no result to save.
pub fn exit_during<T>(wait: impl FnOnce() -> io::Result<T>) -> io::Result<T> {
    BLOCKED.store(true, Ordering::SeqCst);
    let result = check().and_then(|()| wait());
    BLOCKED.store(false, Ordering::SeqCst);
    result
}

/// Whether the user has asked to stop.
pub fn requested() -> bool {
    REQUESTED.load(Ordering::Relaxed)
}

/// An error once the user has asked to stop.
pub fn check() -> io::Result<()> {
    if requested() {
        Err(io::Error::other("interrupted"))
    } else {
        Ok(())
    }
}
