// SPDX-License-Identifier: GPL-2.0-only

//! Fixtures: what a test's body is given, chosen by the type of its argument.

use super::check::{self, Wrong};
use super::{broken, held};
use anyhow::Result;
use rdmatest_protocol::{Job, Outcome, Verdict};

/// Something made afresh for one test.
pub trait Fixture: Sized {
    /// Makes it. A failure here is no verdict on the behaviour under test.
    fn set_up(job: &Job) -> Result<Self>;

    /// Prints what helps to understand a failure of the body.
    fn explain(&self) {}

    /// Leaves the guest fit for the next test.
    fn tear_down(self) -> Result<()> {
        Ok(())
    }
}

/// For tests that need no device.
impl Fixture for Job {
    fn set_up(job: &Job) -> Result<Self> {
        Ok(job.clone())
    }
}

/// Runs `body` on a fresh fixture.
pub fn run<F: Fixture>(job: &Job, body: impl FnOnce(&F) -> Result<()>) -> Outcome {
    let fixture = match F::set_up(job) {
        Ok(fixture) => fixture,
        Err(error) => return broken(format!("set-up failed: {error:#}")),
    };
    let checks_of_set_up = check::count();
    let result = body(&fixture).inspect_err(|_| fixture.explain());
    let checked = check::count() > checks_of_set_up;
    match (result, fixture.tear_down()) {
        (Err(error), Ok(())) => wrong(&error),
        // The test has failed all the same, but the guest is not fit for another.
        (Err(error), Err(_)) => Outcome {
            verdict: Verdict::Crashed,
            ..wrong(&error)
        },
        (Ok(()), Err(error)) if error.is::<Wrong>() => Outcome {
            verdict: Verdict::Crashed,
            ..wrong(&error)
        },
        (Ok(()), Err(error)) => broken(format!("tear-down failed: {error:#}")),
        (Ok(()), Ok(())) if !checked => broken("the test checked nothing".into()),
        (Ok(()), Ok(())) => held(),
    }
}

fn wrong(error: &anyhow::Error) -> Outcome {
    if let Some(check::Broken(reason)) = error.downcast_ref() {
        return broken(reason.clone());
    }
    let (signature, message) = match error.downcast_ref::<Wrong>() {
        Some(wrong) => (wrong.signature.clone(), format!("{error:#}")),
        // A call that should have worked. Only the innermost context is sure to hold no value
        // that was drawn at random.
        None => {
            let chain: Vec<String> = error.chain().map(ToString::to_string).collect();
            let innermost = chain[chain.len().saturating_sub(2)..].join(": ");
            (innermost, format!("expected success, got {error:#}"))
        }
    };
    Outcome {
        verdict: Verdict::Wrong,
        signature,
        message,
    }
}
