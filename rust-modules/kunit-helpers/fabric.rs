// SPDX-License-Identifier: GPL-2.0-only

//! The controls of ibdevsim, for tests that run on it.

use super::Test;
use crate::rdma::bindings;
use core::fmt::{Arguments, Write};
use kernel::error::to_result;
use kernel::prelude::*;

/// A C string that is being formatted.
struct Line(KVec<u8>);

impl Write for Line {
    fn write_str(&mut self, text: &str) -> core::fmt::Result {
        self.0
            .extend_from_slice(text.as_bytes(), GFP_KERNEL)
            .map_err(|_| core::fmt::Error)
    }
}

/// Returns how much of `reply` was filled.
#[allow(unsafe_code)]
fn control(text: Arguments<'_>, reply: &mut [u8]) -> Result<usize> {
    let mut line = Line(KVec::new());
    write!(line, "{text}\0").map_err(|_| ENOMEM)?;
    // SAFETY: `line` ends in a NUL, and `reply` has the room that we say.
    let len = unsafe {
        bindings::shim_ibdevsim_control(line.0.as_ptr(), reply.as_mut_ptr(), reply.len())
    };
    to_result(len as c_int).map(|()| len as usize)
}

impl Test<'_> {
    /// Runs one control.
    pub fn control(&self, text: Arguments<'_>) -> Result {
        control(text, &mut []).map(drop)
    }

    /// The number after `key=` on the line of `view` that starts with `start`.
    pub fn number(&self, view: &str, start: &str, key: &str) -> Result<u32> {
        find(view, |line| line.starts_with(start), key)
    }

    /// How often a fault has hit.
    pub fn hits(&self, fault: &str) -> Result<u32> {
        find("faults", |line| value(line, "name") == Some(fault), "hits")
    }
}

fn value<'a>(line: &'a str, key: &str) -> Option<&'a str> {
    line.split(' ')
        .find_map(|word| word.strip_prefix(key)?.strip_prefix('='))
}

fn find(view: &str, wanted: impl Fn(&str) -> bool, key: &str) -> Result<u32> {
    let mut reply = KVec::from_elem(0, 8192, GFP_KERNEL)?;
    let len = control(format_args!("show {view}"), &mut reply)?;
    let mut lines = core::str::from_utf8(&reply[..len])
        .map_err(|_| EINVAL)?
        .lines();
    lines
        .find(|line| wanted(line))
        .and_then(|line| value(line, key)?.parse().ok())
        .ok_or(ENOENT)
}
