// SPDX-License-Identifier: GPL-2.0-only

//! Serves the hook that `-fsanitize-coverage=trace-pc` puts into each basic block of the RDMA stack.
//!
//! It tells which blocks have run, and it can pause a task at a *point*: a block in which that task
//! may sleep. The explorer uses `rdmatest_points/control` in debugfs, which takes these commands:
//!
//! | Command | Effect |
//! |---|---|
//! | `aim FUNCTION` | Marks a function. It must come before that function first runs |
//! | `take` | A read then gives the [`Tally`] and the new blocks since the last `take` |
//! | `forget` | Makes every block new again |
//! | `pause FUNCTION N` | The task that comes to the Nth point in that function, or for 0 in any, sleeps |
//! | `place` | A read then gives the place at which a task has paused, if one has |
//! | `resume` | Wakes that task, and pauses no other |
//!
//! A function is given as the decimal number of [`blocks::function_id`].

#![deny(unsafe_code)]

#[allow(unsafe_code)]
#[path = "../rdma/bindings.rs"]
mod bindings;
#[allow(unsafe_code, unreachable_pub)]
#[path = "../rdma/control.rs"]
mod control;

mod blocks;
#[allow(unsafe_code)]
mod hook;

use control::{Directory, Session};
use core::sync::atomic::{AtomicU32, AtomicUsize, Ordering::Relaxed};
use kernel::prelude::*;
use kernel::sync::Arc;

module! {
    type: Points,
    name: "rdmatest_points",
    description: "Coverage of the RDMA stack, and pauses within it",
    license: "GPL v2",
}

/// A paused task goes on by itself after so many naps, since others may wait for its locks.
const MAX_NAPS: u32 = 40;
const NAP_MS: u32 = 10;

/// What has run since the last `take`, which gives it in this order.
struct Tally {
    points: AtomicU32,
    /// How many points there had been when an aim first and last ran, plus one. 0 if none has.
    first_in_aim: AtomicU32,
    last_in_aim: AtomicU32,
}

static TALLY: Tally = Tally {
    points: AtomicU32::new(0),
    first_in_aim: AtomicU32::new(0),
    last_in_aim: AtomicU32::new(0),
};

static PAUSE_IN: AtomicU32 = AtomicU32::new(0);
/// The points that are left up to the pause. 0 if none is due.
static COUNTDOWN: AtomicU32 = AtomicU32::new(0);
static PAUSED_AT: AtomicUsize = AtomicUsize::new(0);

/// Runs in any context, and on all CPUs at once.
fn on_block(pc: usize) {
    let Some(block) = blocks::enter(pc) else {
        return;
    };
    let points = TALLY.points.load(Relaxed);
    if block.is_aim {
        if TALLY.last_in_aim.load(Relaxed) == 0 {
            TALLY.first_in_aim.store(points + 1, Relaxed);
        }
        TALLY.last_in_aim.store(points + 1, Relaxed);
    }
    if !hook::may_pause() {
        return;
    }
    TALLY.points.store((points + 1).min(u32::MAX - 1), Relaxed);
    if COUNTDOWN.load(Relaxed) == 0 || ![0, block.function].contains(&PAUSE_IN.load(Relaxed)) {
        return;
    }
    if COUNTDOWN.fetch_update(Relaxed, Relaxed, |left| left.checked_sub(1)) == Ok(1) {
        PAUSED_AT.store(pc, Relaxed);
        for _ in (0..MAX_NAPS).take_while(|_| PAUSED_AT.load(Relaxed) == pc) {
            hook::pause_ms(NAP_MS);
        }
    }
}

struct Points {
    _files: Directory<()>,
    _unloads: hook::Unloads,
}

impl kernel::Module for Points {
    fn init(_module: &'static ThisModule) -> Result<Self> {
        let files = Directory::new(c"rdmatest_points", Arc::new((), GFP_KERNEL)?)?;
        Ok(Self {
            _files: files.with::<Control>(c"control")?,
            _unloads: hook::Unloads::watch()?,
        })
    }
}

/// Holds the answer to the last command.
struct Control(KVVec<u8>);

impl Control {
    /// Numbers of 32 bits in the CPU's order. Each block is its function and its offset.
    fn take(&mut self) -> Result {
        let mut put = |number: u32| self.0.extend_from_slice(&number.to_ne_bytes(), GFP_KERNEL);
        for count in [&TALLY.points, &TALLY.first_in_aim, &TALLY.last_in_aim] {
            put(count.swap(0, Relaxed))?;
        }
        for (function, offset) in blocks::take_new() {
            put(function)?;
            put(offset)?;
        }
        Ok(())
    }
}

impl Session for Control {
    type Shared = ();
    const MODE: u16 = 0o600;

    fn open(_: Arc<()>) -> Result<Self> {
        Ok(Self(KVVec::new()))
    }

    fn write(&mut self, text: &str) -> Result {
        let mut words = text.split_whitespace();
        let command = words.next();
        let mut number = || {
            words
                .next()
                .and_then(|word| word.parse().ok())
                .ok_or(EINVAL)
        };
        self.0 = KVVec::new();
        match command {
            Some("aim") => blocks::aim_at(number()?)?,
            Some("take") => self.take()?,
            Some("forget") => blocks::forget(),
            Some("pause") => {
                PAUSE_IN.store(number()?, Relaxed);
                COUNTDOWN.store(number()?, Relaxed);
            }
            Some("place") => match PAUSED_AT.load(Relaxed) {
                0 => {}
                pc => hook::with_symbol(pc, |name| self.0.extend_from_slice(name, GFP_KERNEL))?,
            },
            Some("resume") => {
                COUNTDOWN.store(0, Relaxed);
                PAUSED_AT.store(0, Relaxed);
            }
            _ => return Err(EINVAL),
        }
        Ok(())
    }

    fn text(&mut self) -> Result<&[u8]> {
        Ok(&self.0)
    }
}
