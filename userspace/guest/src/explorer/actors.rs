// SPDX-License-Identifier: GPL-2.0-only

//! What a second actor does in the middle of a step.

use crate::clients::{fabric, link, nldev};

use ib_wire::control::Control;
use rdmatest_protocol::program::Act;

/// The acts that need no request. Each may fail, since the test goes its own way meanwhile.
pub fn act(act: &Act) {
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
