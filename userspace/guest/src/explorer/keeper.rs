// SPDX-License-Identifier: GPL-2.0-only

//! Holds a script's files and mappings, and sees to it that only a kernel bug can keep the script from ending.
//!
//! An operation that waits for too long is interrupted. If that does not end it, the faults end and it loses the
//! script's files, since the removal of siw waits until those are closed. At last the process ends.

use crate::executor::{File, Memory};
use crate::sys::signal;
use rdmatest_ops::Op;
use rustix::process::Pid;
use std::sync::Mutex;
use std::time::Duration;

const TICK: Duration = Duration::from_millis(250);
/// How long an operation may overstay, before each of the three measures.
const UNTIL_INTERRUPT: Duration = Duration::from_millis(750);
const UNTIL_RELEASE: Duration = Duration::from_secs(2);
const UNTIL_EXIT: Duration = Duration::from_secs(60);

#[derive(Default)]
pub struct Handles {
    files: Vec<File>,
    mappings: Vec<Memory>,
}

struct Watched {
    thread: Pid,
    /// The time that its operation asks for.
    due: Duration,
    /// In ticks, since reading a clock is a system call.
    age: Duration,
}

static HANDLES: Mutex<Handles> = Mutex::new(Handles {
    files: Vec::new(),
    mappings: Vec::new(),
});
static WATCHED: Mutex<Vec<Watched>> = Mutex::new(Vec::new());

thread_local! {
    static THREAD: Pid = rustix::thread::gettid();
}

pub fn start() {
    signal::allow_interrupts();
    std::thread::spawn(|| {
        loop {
            std::thread::sleep(TICK);
            match interrupt_late_threads() {
                late if late >= UNTIL_EXIT => std::process::exit(1),
                late if late >= UNTIL_RELEASE => {
                    super::clean_up::end_faults();
                    drop(take());
                    crate::executor::close_unknown_files();
                }
                _ => {}
            }
        }
    });
}

/// Returns by how much the latest of them is late.
fn interrupt_late_threads() -> Duration {
    let mut latest = Duration::ZERO;
    for watched in WATCHED.lock().unwrap().iter_mut() {
        watched.age += TICK;
        let late = watched.age.saturating_sub(watched.due);
        if late >= UNTIL_INTERRUPT {
            signal::interrupt(watched.thread);
        }
        latest = latest.max(late);
    }
    latest
}

/// Watches the calling thread while it does `work`, which may take the time that is `due`.
pub fn watch<T>(due: Duration, work: impl FnOnce() -> T) -> T {
    let thread = THREAD.with(|own| *own);
    WATCHED.lock().unwrap().push(Watched {
        thread,
        due,
        age: Duration::ZERO,
    });
    let result = work();
    WATCHED
        .lock()
        .unwrap()
        .retain(|watched| watched.thread != thread);
    result
}

pub fn keep((files, mapping): (Vec<File>, Option<Memory>)) {
    let mut handles = HANDLES.lock().unwrap();
    handles.files.extend(files);
    handles.mappings.extend(mapping);
}

/// All that is kept. Closing may block, so it must not happen under the lock.
pub fn take() -> Handles {
    std::mem::take(&mut HANDLES.lock().unwrap())
}

/// What a `Close` or an `Unmap` gives up.
pub fn give_up(op: &Op) -> Handles {
    let mut handles = HANDLES.lock().unwrap();
    let is_closed = |file: &mut File| matches!(op, Op::Close { fd } if *fd == file.fd());
    let is_unmapped =
        |memory: &mut Memory| matches!(op, Op::Unmap { address } if *address == memory.address(0));
    Handles {
        files: handles.files.extract_if(.., is_closed).collect(),
        mappings: handles.mappings.extract_if(.., is_unmapped).collect(),
    }
}
