// SPDX-License-Identifier: GPL-2.0-only

//! Other processes and threads.

use super::read_text;
use anyhow::Result;
use rustix::process::{Pid, WaitOptions, wait};

/// As init: kills and reaps every other process. Returns a signal that had already killed one.
pub fn end_all_others() -> Option<i32> {
    assert_eq!(
        std::process::id(),
        1,
        "only a guest's init may kill everything"
    );
    // SAFETY: `kill` touches no memory.
    unsafe { libc::kill(-1, libc::SIGKILL) };
    let mut fatal = None;
    while let Ok(Some((_, status))) = wait(WaitOptions::empty()) {
        fatal = fatal.or(status
            .terminating_signal()
            .filter(|&signal| signal != libc::SIGKILL));
    }
    fatal
}

/// Whether a thread of this process is in an interruptible sleep. One that has exited is not.
pub fn is_asleep(thread: Pid) -> Result<bool> {
    let path = format!("/proc/self/task/{}/stat", thread.as_raw_nonzero());
    match read_text(&path) {
        Ok(stat) => Ok(stat
            .rsplit_once(") ")
            .is_some_and(|(_, rest)| rest.starts_with('S'))),
        Err(_) if !std::fs::exists(&path)? => Ok(false),
        Err(error) => Err(error),
    }
}
