// SPDX-License-Identifier: GPL-2.0-only

//! What every test stands on: checks, waits, fixtures, sweeps, and the report to init.

pub mod check;
pub mod debugger;
pub mod fixture;
pub mod kunit;
pub mod leaks;
mod outcome;
pub mod random;
pub mod surface;
pub mod sweep;
pub mod wait;

pub use outcome::on_failure;

use rdmatest_protocol::{Event, Job, Outcome, Record, Verdict};

/// A test as the guest knows it. The host reads the rest of its entry from the source.
pub struct Test {
    /// The test's name without the device.
    pub name: &'static str,
    /// Sets its fixture up, runs its body and tears the fixture down.
    pub run: fn(&Job) -> Outcome,
}

impl Test {
    /// Its own name may start with several suites, as in `rds|smc.sockets.data`.
    pub fn is_named(&self, name: &str) -> bool {
        let Some(((suites, rest), (suite, wanted))) =
            self.name.split_once('.').zip(name.split_once('.'))
        else {
            return false;
        };
        rest == wanted && suites.split('|').any(|own| own == suite)
    }
}

/// Declares the tests of a file. `docs/writing-tests.md` describes the table.
macro_rules! tests {
    ($group:literal $defaults:tt $($name:ident $properties:tt)*) => {
        pub const TESTS: &[$crate::harness::Test] = &[$($crate::harness::Test {
            name: concat!($group, ".", stringify!($name)),
            run: |job| $crate::harness::fixture::run(job, $name),
        }),*];
    };
}
pub(crate) use tests;

/// Sends observations at once, so that a crash cannot lose them.
pub fn observe_now(pairs: impl IntoIterator<Item = (String, String)>) {
    Event::observations(pairs).into_iter().for_each(report);
}

pub fn passed() -> Outcome {
    Outcome {
        verdict: Verdict::Pass,
        signature: String::new(),
        message: String::new(),
    }
}

/// The outcome of a job that says nothing about the kernel.
pub fn no_verdict(message: String) -> Outcome {
    Outcome {
        verdict: Verdict::Error,
        signature: "harness".into(),
        message,
    }
}

pub fn report(event: Event) {
    // The empty line ends whatever the test left unfinished.
    println!("\n{}", Record { number: 0, event }.encode());
}
