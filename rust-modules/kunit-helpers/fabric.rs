// SPDX-License-Identifier: GPL-2.0-only

//! The controls of ibdevsim, for tests that run on it.

use super::{Outcome, Test};
use crate::rdma::bindings;
use crate::wire::control::{Control, Rule, View};
use crate::wire::Mad;
use core::fmt::{Display, Write};
use kernel::error::to_result;
use kernel::ffi::c_int;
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
fn control(text: &dyn Display, reply: &mut [u8]) -> Result<usize> {
    let mut line = Line(KVec::new());
    write!(line, "{text}\0").map_err(|_| ENOMEM)?;
    // SAFETY: `line` ends in a NUL, and `reply` has the room that we say.
    let len = unsafe {
        bindings::shim_ibdevsim_control(line.0.as_ptr(), reply.as_mut_ptr(), reply.len())
    };
    to_result(len as c_int).map(|()| len as usize)
}

impl Test<'_> {
    /// Runs one control, which is a [`Control`] or its text.
    pub fn control(&self, text: impl Display) -> Result {
        control(&text, &mut []).map(drop)
    }

    /// Sets a fault, which stays until the test ends.
    pub fn fault(&self, name: &str, rule: Rule) -> Result {
        self.control(Control::Fault(name, rule))
    }

    /// Sleeps until a fault has `hits`, or fails with `ETIMEDOUT`.
    pub fn wait_for_hits(&self, fault: &str, hits: u32) -> Result {
        self.control(Control::Wait {
            fault,
            hits,
            ms: self.timeout_ms,
        })
    }

    /// The number after `key=` on the line of `view` that starts with `start`.
    pub fn number(&self, view: View, start: &str, key: &str) -> Result<u32> {
        find(view, |line| line.starts_with(start), key, number)
    }

    /// How often a fault has hit.
    pub fn hits(&self, fault: &str) -> Result<u32> {
        find(
            View::Faults,
            |line| value(line, "name") == Some(fault),
            "hits",
            number,
        )
    }

    /// Waits until a fault has `hits`, and returns the latest MAD that it hit.
    pub fn expect_mad(&self, fault: &str, hits: u32) -> Outcome<Mad> {
        let waited = self.wait_for_hits(fault, hits);
        self.check(
            waited != Err(crate::rdma::sync::timed_out()),
            format_args!("timed out waiting for a {fault}"),
            format_args!(
                "expected {fault} number {hits}, but waited {} ms in vain",
                self.timeout_ms
            ),
        )?;
        waited?;
        Ok(find(
            View::Faults,
            |line| value(line, "name") == Some(fault),
            "latest",
            mad,
        )?)
    }

    /// The LID of a multicast group, if that exists.
    pub fn multicast_lid(&self, mgid: crate::wire::Gid) -> Result<u16> {
        let mut text = Line(KVec::new());
        write!(text, "{mgid:?}").map_err(|_| ENOMEM)?;
        let is_it =
            |line: &str| value(line, "mgid").is_some_and(|own| own.as_bytes() == &text.0[..]);
        Ok(find(View::State, is_it, "mlid", number)? as u16)
    }
}

fn value<'a>(line: &'a str, key: &str) -> Option<&'a str> {
    line.split(' ')
        .find_map(|word| word.strip_prefix(key)?.strip_prefix('='))
}

fn number(text: &str) -> Option<u32> {
    text.strip_prefix("0x")
        .map_or_else(|| text.parse(), |digits| u32::from_str_radix(digits, 16))
        .ok()
}

fn mad(hex: &str) -> Option<Mad> {
    let mut mad = Mad([0; Mad::LEN]);
    for (index, byte) in mad.0.iter_mut().enumerate() {
        *byte = u8::from_str_radix(hex.get(2 * index..2 * index + 2)?, 16).ok()?;
    }
    Some(mad)
}

fn find<T>(
    view: View,
    wanted: impl Fn(&str) -> bool,
    key: &str,
    parse: fn(&str) -> Option<T>,
) -> Result<T> {
    let mut reply = KVec::from_elem(0, 8192, GFP_KERNEL)?;
    let len = control(&Control::Show(view), &mut reply)?;
    let mut lines = core::str::from_utf8(&reply[..len])
        .map_err(|_| EINVAL)?
        .lines();
    lines
        .find(|line| wanted(line))
        .and_then(|line| parse(value(line, key)?))
        .ok_or(ENOENT)
}
