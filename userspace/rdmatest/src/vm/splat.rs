// SPDX-License-Identifier: GPL-2.0-only

//! The first lines of the kernel's reports.

/// A kind of report.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Splat {
    /// `WARN` and its relatives, and lockdep.
    Warning,
    /// A fault or `BUG()`.
    Oops,
    /// A sanitizer or a debug check.
    Check,
    /// A watchdog that the configuration turned on.
    Stall,
    Panic,
}

/// The more specific come first.
const HEADERS: &[(&str, Splat)] = &[
    ("WARNING: ", Splat::Warning),
    ("Kernel panic - not syncing", Splat::Panic),
    ("watchdog: BUG: ", Splat::Stall),
    ("INFO: task ", Splat::Stall),
    ("rcu: INFO: ", Splat::Stall),
    ("BUG: kernel NULL pointer", Splat::Oops),
    ("BUG: Kernel NULL pointer", Splat::Oops),
    ("BUG: unable to handle", Splat::Oops),
    ("BUG: Unable to handle", Splat::Oops),
    ("Unable to handle kernel", Splat::Oops),
    ("general protection fault", Splat::Oops),
    ("Internal error: ", Splat::Oops),
    ("kernel BUG at ", Splat::Oops),
    ("Oops: ", Splat::Oops),
    ("rust_kernel: panicked at", Splat::Oops),
    ("BUG: ", Splat::Check),
    ("UBSAN: ", Splat::Check),
    ("INFO: trying to register non-static key", Splat::Check),
];

impl Splat {
    /// The kind of report that `line` starts, if any.
    pub fn starting_at(line: &str) -> Option<Self> {
        let (_, splat) = HEADERS
            .iter()
            .find(|(header, _)| line.starts_with(header))?;
        // Drivers start plain messages with this word too. A `WARN` names a function or a CPU,
        // and lockdep a lock.
        let marks = ["+0x", "CPU#", "CPU: ", " lock", "lock ", "RCU usage"];
        (*splat != Self::Warning || marks.iter().any(|mark| line.contains(mark))).then_some(*splat)
    }
}

/// Whether `lines` may stop in the middle of a report. Some reports have no last line.
pub(super) fn is_unfinished(lines: &[String]) -> bool {
    lines
        .iter()
        .rev()
        .take_while(|line| !line.starts_with("---[ end "))
        .any(|line| Splat::starting_at(line).is_some())
}
