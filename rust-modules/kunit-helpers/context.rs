// SPDX-License-Identifier: GPL-2.0-only

//! What a test's body is given: its fixture, its parameters, and checks.

use super::suite::Log;
use crate::rdma::client::Port;
use core::cell::Cell;
use core::fmt::{Arguments, Debug};
use core::panic::Location;
use kernel::prelude::*;

/// Why a test stopped.
pub enum Failure {
    /// A check failed, and has said why.
    Logged,
    /// A call that should have worked did not.
    Call(Error, &'static Location<'static>),
}

impl<E: Into<Error>> From<E> for Failure {
    #[track_caller]
    fn from(error: E) -> Self {
        Self::Call(error.into(), Location::caller())
    }
}

/// What a test's body returns.
pub type Outcome<T = ()> = Result<T, Failure>;

/// A running test.
///
/// The `what` of a check becomes the failure's signature, so it must be the same in every run.
pub struct Test<'a> {
    /// Port 1 of the device under test.
    pub port: Port,
    /// How long to wait for something that should happen at once.
    pub timeout_ms: u32,
    pub(super) log: &'a Log,
    pub(super) random: Cell<u64>,
    pub(super) checks: Cell<u32>,
}

impl Test<'_> {
    /// Checks that `got` is `expected`, and prints both if it is not.
    #[track_caller]
    pub fn expect_eq<T: PartialEq + Debug>(&self, what: &str, got: T, expected: T) -> Outcome {
        let holds = got == expected;
        // Printing a large `u64` in decimal takes a division that 32-bit PowerPC kernels lack.
        if cfg!(CONFIG_PPC32) {
            return self.check(
                holds,
                format_args!("wrong {what}"),
                format_args!("{what}, in hex: expected {expected:x?}, got {got:x?}"),
            );
        }
        self.check(
            holds,
            format_args!("wrong {what}"),
            format_args!("{what}: expected {expected:?}, got {got:?}"),
        )
    }

    /// As [`Test::expect_eq`], with `got` in the signature. A known issue then excuses one wrong value only.
    #[track_caller]
    pub fn expect_exactly<T: PartialEq + Debug>(&self, what: &str, got: T, expected: T) -> Outcome {
        self.check(
            got == expected,
            format_args!("{what}: {got:?}"),
            format_args!("{what}: expected {expected:?}, got {got:?}"),
        )
    }

    /// Checks that `got` is `expected`, and names the first byte that is not.
    #[track_caller]
    pub fn expect_bytes(&self, what: &str, got: &[u8], expected: &[u8]) -> Outcome {
        let at = got
            .iter()
            .zip(expected)
            .take_while(|(got, expected)| got == expected)
            .count();
        self.check(
            got == expected,
            format_args!("wrong bytes in {what}"),
            format_args!(
                "{what}, byte {at}: expected {:02x?} of {} bytes, got {:02x?} of {}",
                expected.get(at),
                expected.len(),
                got.get(at),
                got.len()
            ),
        )
    }

    /// Checks that a wait for `what` has brought something.
    #[track_caller]
    pub fn expect_some<T>(&self, what: &str, got: Option<T>) -> Outcome<T> {
        self.check(
            got.is_some(),
            format_args!("timed out waiting for {what}"),
            format_args!("expected {what}, but waited {} ms in vain", self.timeout_ms),
        )?;
        got.ok_or(Failure::Logged)
    }

    /// Checks that a call failed with `expected`.
    #[track_caller]
    pub fn expect_error<T>(&self, call: &str, result: Result<T>, expected: Error) -> Outcome {
        let got = result.map(drop);
        self.check(
            got == Err(expected),
            format_args!("{call}: {got:?}"),
            format_args!("{call}: expected {expected:?}, got {got:?}"),
        )
    }

    /// Checks that `holds`, for a failure that needs its own words.
    #[track_caller]
    pub fn check(&self, holds: bool, signature: Arguments<'_>, message: Arguments<'_>) -> Outcome {
        self.checks.set(self.checks.get() + 1);
        if holds {
            return Ok(());
        }
        self.log.place(Location::caller());
        self.log.failure(signature, message);
        Err(Failure::Logged)
    }

    /// The next value of the test's seeded sequence (SplitMix64).
    pub fn random(&self) -> u32 {
        let mut z = self.random.get().wrapping_add(0x9e37_79b9_7f4a_7c15);
        self.random.set(z);
        z = (z ^ z >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        z = (z ^ z >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        (z ^ z >> 31) as u32
    }
}
