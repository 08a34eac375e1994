// SPDX-License-Identifier: GPL-2.0-only

//! Other processes and threads.

use super::read_text;
use anyhow::Result;
use rdmatest_protocol::session::TerminalSize;
use rustix::process::{Pid, WaitOptions, ioctl_tiocsctty, setsid, wait};
use rustix::pty::{OpenptFlags, ioctl_tiocgptpeer, openpt, unlockpt};
use rustix::termios::{Winsize, tcsetwinsize};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::process::Command;

/// Kills every process but this one and init.
pub fn kill_all_others() {
    // SAFETY: `kill` touches no memory.
    unsafe { libc::kill(-1, libc::SIGKILL) };
}

/// The signals of a process's own faults. Others, such as SIGTERM and SIGPIPE, are how scripts end their helpers.
const CRASHES: [i32; 7] = [
    libc::SIGABRT,
    libc::SIGBUS,
    libc::SIGFPE,
    libc::SIGILL,
    libc::SIGSEGV,
    libc::SIGSYS,
    libc::SIGTRAP,
];

/// As init or a subreaper: kills and reaps every other process. Returns the signal of one that had crashed.
pub fn end_all_others() -> Option<i32> {
    kill_all_others();
    let mut fatal = None;
    while let Ok(Some((_, status))) = wait(WaitOptions::empty()) {
        fatal = fatal.or(status
            .terminating_signal()
            .filter(|signal| CRASHES.contains(signal)));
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

/// Gives `command` a new terminal for its three streams, and returns the other end.
pub fn give_terminal(command: &mut Command, size: TerminalSize) -> Result<OwnedFd> {
    let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
    let master = openpt(flags)?;
    unlockpt(&master)?;
    resize_terminal(&master, size)?;
    let terminal = ioctl_tiocgptpeer(&master, flags)?;
    command
        .stdin(terminal.try_clone()?)
        .stdout(terminal.try_clone()?)
        .stderr(terminal.try_clone()?);
    // SAFETY: The closure makes two system calls, and neither allocates nor locks.
    unsafe { command.pre_exec(move || Ok(setsid().and_then(|_| ioctl_tiocsctty(&terminal))?)) };
    Ok(master)
}

pub fn resize_terminal(master: impl AsFd, (ws_row, ws_col): TerminalSize) -> std::io::Result<()> {
    Ok(tcsetwinsize(
        master,
        Winsize {
            ws_row,
            ws_col,
            ws_xpixel: 0,
            ws_ypixel: 0,
        },
    )?)
}
