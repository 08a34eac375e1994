// SPDX-License-Identifier: GPL-2.0-only

//! The trace of a test: the operations that its first thread makes in its body, with their answers.

use super::Reply;
use rdmatest_ops::{Op, Position, Recorder};
use rdmatest_protocol::paths;
use std::cell::{Cell, RefCell};
use std::fs::File;
use std::io::Write;

thread_local! {
    /// `None` unless the host wants a trace.
    static RECORDER: RefCell<Option<Recorder>> = const { RefCell::new(None) };
    static IS_ON: Cell<bool> = const { Cell::new(false) };
}

fn with_recorder<T>(action: impl FnOnce(&mut Recorder) -> T) -> Option<T> {
    RECORDER.with_borrow_mut(|recorder| recorder.as_mut().map(action))
}

pub fn prepare() {
    RECORDER.set(Some(Recorder::default()));
}

/// Returns the trace, if one was prepared.
pub fn finish() -> Option<String> {
    Some(RECORDER.take()?.trace().into())
}

/// Adds `text` to what init sends as the job's trace.
pub fn save(text: &str) -> std::io::Result<()> {
    let mut file = File::options()
        .create(true)
        .append(true)
        .open(paths::TRACE)?;
    file.write_all(text.as_bytes())
}

fn with_switch<T>(is_on: bool, run: impl FnOnce() -> T) -> T {
    let before = IS_ON.replace(is_on);
    let result = run();
    IS_ON.set(before);
    result
}

/// Records what `body` does.
pub fn during<T>(body: impl FnOnce() -> T) -> T {
    with_switch(true, body)
}

/// Leaves out what `run` does, for operations whose number or answers are a matter of timing.
pub fn without<T>(run: impl FnOnce() -> T) -> T {
    with_switch(false, run)
}

/// Makes a wait one entry of the trace, however often it polls: only its last try is kept.
pub struct Tries(Position);

impl Tries {
    pub fn start() -> Self {
        Self(with_recorder(|recorder| recorder.position()).unwrap_or_default())
    }

    /// Forgets the tries so far.
    pub fn again(&self) {
        with_recorder(|recorder| recorder.rewind(self.0));
    }
}

pub(super) fn add_mapping(start: u64, len: usize) {
    with_recorder(|recorder| recorder.add_mapping(start, len));
}

pub(super) fn record(op: &Op, reply: &Reply) {
    if IS_ON.get() {
        with_recorder(|recorder| match reply.result {
            Ok(value) => recorder.record(op, Ok(value), &reply.data),
            Err(errno) => recorder.record(op, Err(&errno.to_string()), &[]),
        });
    }
}
