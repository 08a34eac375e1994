// SPDX-License-Identifier: GPL-2.0-only

//! Threads that act in the middle of a step.

use crate::devices::{fabric, link, nldev};
use crate::sys::scheduler::{self, Rank};
use ib_wire::control::Control;
use rdmatest_protocol::program::Act;
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

/// Has a thread from `spawn` run `action` in `ns` nanoseconds. It preempts whatever runs then, so on
/// one CPU the time chooses an instruction.
pub(super) fn start<'a, T, H>(
    ns: u32,
    action: impl FnOnce() -> T + Send + 'a,
    spawn: impl FnOnce(Box<dyn FnOnce() -> T + Send + 'a>) -> H,
) -> H {
    let (ready, started) = mpsc::channel();
    let actor = spawn(Box::new(move || {
        scheduler::at(Rank::Above, || {
            let _ = ready.send(());
            thread::sleep(Duration::from_nanos(ns.into()));
            action()
        })
    }));
    let _ = started.recv();
    actor
}

/// The acts that need no request. Each may fail, since the test goes its own way meanwhile.
pub(super) fn act(act: &Act) {
    match act {
        Act::Remove => remove_devices(),
        Act::Bounce => {
            for name in link::names() {
                let _ = link::try_set_up(&name, false).and_then(|()| link::try_set_up(&name, true));
            }
        }
        Act::Exit => std::process::exit(0),
        Act::Control(text) => {
            let _ = fabric::try_control(text);
        }
        Act::Repeat(_) | Act::Overtake(_) => {}
    }
}

pub(super) fn remove_devices() {
    for name in crate::sys::list("/sys/class/infiniband").unwrap_or_default() {
        let _ = match name.strip_prefix("ibdevsim").map(str::parse) {
            Some(Ok(adapter)) => fabric::control(Control::Remove(adapter)),
            _ => nldev::delete(&name),
        };
    }
}
