// SPDX-License-Identifier: GPL-2.0-only

//! A signal whose only effect is to end a thread's wait with `EINTR`.

use rustix::process::Pid;

extern "C" fn ignore(_: libc::c_int) {}

/// Must come before the first [`interrupt`].
pub fn allow_interrupts() {
    // SAFETY: Zeros are a valid `sigaction`, with no `SA_RESTART`. The handler does nothing.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        action.sa_sigaction = ignore as *const () as usize;
        libc::sigaction(libc::SIGALRM, &raw const action, std::ptr::null_mut());
    }
}

/// A `thread` that has ended is no error.
pub fn interrupt(thread: Pid) {
    let (process, thread) = (std::process::id(), thread.as_raw_nonzero().get());
    // SAFETY: The call touches no memory.
    unsafe { libc::syscall(libc::SYS_tgkill, process, thread, libc::SIGALRM) };
}
