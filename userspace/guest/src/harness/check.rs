// SPDX-License-Identifier: GPL-2.0-only

//! Checks and observations.
//!
//! The `what` of a check becomes the failure's signature, so it must be the same in every run.
//! Put values drawn at random in an `anyhow` context around the check.

pub use super::outcome::go_on;

use crate::sys::Errno;
use anyhow::Result;
use std::collections::BTreeMap;
use std::fmt::{self, Debug, Display};
use std::panic::Location;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

static CHECKS: AtomicUsize = AtomicUsize::new(0);
static LAST_FAILURE: Mutex<Option<(String, &'static Location<'static>)>> = Mutex::new(None);
static OBSERVATIONS: Mutex<BTreeMap<String, String>> = Mutex::new(BTreeMap::new());

/// The kernel did something other than what the test expects.
#[derive(Debug)]
pub struct Failure {
    /// The kind of failure.
    pub signature: String,
    /// What was expected and what happened.
    pub message: String,
    /// The kernel has reported an error, or nothing. A fault that a sweep injects can excuse only that.
    pub is_refusal: bool,
}

impl Failure {
    pub fn new(signature: impl Into<String>, message: impl Into<String>) -> Self {
        Self {
            signature: signature.into(),
            message: message.into(),
            is_refusal: false,
        }
    }
}

impl Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Failure {}

/// The harness failed inside a test's body, so the test has no verdict.
#[derive(Debug)]
pub struct HarnessError(pub String);

impl Display for HarnessError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for HarnessError {}

/// A case of an adopted suite cannot run here, for this reason. Our own tests skip only at planning.
#[derive(Debug)]
pub struct Skip(pub String);

impl Display for Skip {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Skip {}

/// Counts a check, which failed if there is a `failure`.
#[track_caller]
pub fn verdict(failure: Option<Failure>) -> Result<()> {
    CHECKS.fetch_add(1, Relaxed);
    match failure {
        Some(failure) => Err(failed(failure)),
        None => Ok(()),
    }
}

/// Notes the place of a failure.
#[track_caller]
pub(super) fn failed(failure: Failure) -> anyhow::Error {
    *LAST_FAILURE.lock().unwrap() = Some((failure.message.clone(), Location::caller()));
    failure.into()
}

/// Where the check is that gave `failure`.
pub(super) fn place_of(failure: &Failure) -> Option<&'static Location<'static>> {
    let (message, place) = LAST_FAILURE.lock().unwrap().take()?;
    (message == failure.message).then_some(place)
}

/// Passes on the `result` of a check. Its failure is a refusal if the kernel has answered with an error.
pub fn refusal_if<T>(is_error: bool, mut result: Result<T>) -> Result<T> {
    if let Err(error) = &mut result
        && let Some(failure) = error.downcast_mut::<Failure>()
    {
        failure.is_refusal = is_error;
    }
    result
}

/// Checks that `got` is `expected`.
#[track_caller]
pub fn expect_eq<T: PartialEq + Debug>(what: &str, got: T, expected: T) -> Result<()> {
    verdict((got != expected).then(|| {
        Failure::new(
            format!("wrong {what}"),
            format!("{what}: expected {expected:?}, got {got:?}"),
        )
    }))
}

/// Checks that `holds`, which `claim` puts in words. `got` says what was there instead.
#[track_caller]
pub fn expect_that(claim: &str, holds: bool, got: impl Debug) -> Result<()> {
    verdict((!holds).then(|| {
        Failure::new(
            format!("expected {claim}"),
            format!("expected {claim}, got {got:?}"),
        )
    }))
}

/// Checks that `got` is `expected`, and shows the bytes from the first that is not.
#[track_caller]
pub fn expect_bytes(what: &str, got: &[u8], expected: &[u8]) -> Result<()> {
    expect_eq(&format!("length of {what}"), got.len(), expected.len())?;
    // Comparing slices is far quicker than looking for the place.
    let first = (got != expected).then(|| {
        got.iter()
            .zip(expected)
            .take_while(|(got, expected)| got == expected)
            .count()
    });
    verdict(first.map(|at| {
        let shown = at..got.len().min(at + 16);
        Failure::new(
            format!("wrong bytes in {what}"),
            format!(
                "{what}, from byte {at}: expected {:02x?}, got {:02x?}",
                &expected[shown.clone()],
                &got[shown]
            ),
        )
    }))
}

/// Checks that a call failed with `expected`, and records what it did.
#[track_caller]
pub fn expect_errno<T>(call: &str, result: Result<T, Errno>, expected: Errno) -> Result<()> {
    expect_result(call, result.err(), Some(expected))
}

/// Checks that a call failed, where nothing promises with which errno. That is only recorded.
#[track_caller]
pub fn expect_refused<T>(call: &str, result: Result<T, Errno>) -> Result<()> {
    let got = result.err();
    observe(
        call,
        got.map_or("success".into(), |errno| errno.to_string()),
    );
    let failure = || {
        Failure::new(
            format!("{call}: success"),
            format!("{call}: expected an error, got success"),
        )
    };
    verdict(got.is_none().then(failure))
}

/// Checks that a call worked, and records what it did.
#[track_caller]
pub fn expect_ok<T>(call: &str, result: Result<T, Errno>) -> Result<T> {
    expect_result(call, result.as_ref().err().copied(), None)?;
    Ok(result?)
}

#[track_caller]
fn expect_result(call: &str, got: Option<Errno>, expected: Option<Errno>) -> Result<()> {
    let name = |result: Option<Errno>| result.map_or("success".into(), |errno| errno.to_string());
    observe(call, name(got));
    verdict((got != expected).then(|| {
        Failure::new(
            format!("{call}: {}", name(got)),
            format!("{call}: expected {}, got {}", name(expected), name(got)),
        )
    }))
}

/// Records what the kernel did. Both key and value must be the same for every seed.
pub fn observe(key: impl Display, value: impl Display) {
    OBSERVATIONS
        .lock()
        .unwrap()
        .insert(key.to_string(), value.to_string());
}

/// How many checks there have been.
pub(super) fn count() -> usize {
    CHECKS.load(Relaxed)
}

pub fn take_observations() -> BTreeMap<String, String> {
    std::mem::take(&mut OBSERVATIONS.lock().unwrap())
}
