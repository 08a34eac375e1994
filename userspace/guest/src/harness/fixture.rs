// SPDX-License-Identifier: GPL-2.0-only

//! Fixtures: what a test's body is given, chosen by the type of its argument.

use super::check::{self, Failure};
use super::{debugger, no_verdict, passed, report};
use crate::explorer::twists;
use anyhow::Result;
use rdmatest_protocol::{Event, Job, Outcome, Verdict};

/// Something made afresh for one test.
pub trait Fixture: Sized {
    /// Makes it. A failure here is no verdict on the behaviour under test.
    fn set_up(job: &Job) -> Result<Self>;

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
        Err(error) => return no_verdict(format!("set-up failed: {error:#}")),
    };
    let checks_of_set_up = check::count();
    debugger::stop();
    twists::begin_body();
    let result = body(&fixture).inspect_err(|error| {
        explain(error);
        debugger::stop();
    });
    twists::end_body();
    let checked = check::count() > checks_of_set_up;
    match (result, fixture.tear_down()) {
        (Err(error), Ok(())) => outcome_of(&error),
        // The guest is not fit for another test. Both are reported, so that a known failure of the
        // body cannot hide a leak.
        (Err(error), Err(later)) => {
            report(Event::TearDown(outcome_of(&later)));
            match outcome_of(&error) {
                outcome if outcome.verdict == Verdict::Fail => Outcome {
                    verdict: Verdict::Crashed,
                    ..outcome
                },
                outcome => outcome,
            }
        }
        (Ok(()), Err(error)) if error.is::<Failure>() => Outcome {
            verdict: Verdict::Crashed,
            ..outcome_of(&error)
        },
        (Ok(()), Err(error)) => no_verdict(format!("tear-down failed: {error:#}")),
        (Ok(()), Ok(())) if !checked => no_verdict("the test checked nothing".into()),
        (Ok(()), Ok(())) => passed(),
    }
}

/// Prints the last packets, and the place of the check that has failed.
fn explain(error: &anyhow::Error) {
    crate::devices::fabric::print_traffic();
    crate::roce::history::print();
    if let Some(place) = error.downcast_ref().and_then(check::place_of) {
        println!(
            "failed at userspace/guest/{}:{}",
            place
                .file()
                .rsplit("userspace/guest/")
                .next()
                .unwrap_or_default(),
            place.line()
        );
    }
}

/// Runs one case of an adopted suite, which gets a result of its own.
pub fn subtest(name: &str, body: impl FnOnce() -> Result<()>) {
    let before = check::count();
    let outcome = match body() {
        Err(error) => outcome_of(&error),
        Ok(()) if check::count() == before => no_verdict("the subtest checked nothing".into()),
        Ok(()) => passed(),
    };
    report(Event::Subtest(name.into(), outcome));
}

fn outcome_of(error: &anyhow::Error) -> Outcome {
    if let Some(check::HarnessError(reason)) = error.downcast_ref() {
        return no_verdict(reason.clone());
    }
    if let Some(check::Skip(reason)) = error.downcast_ref() {
        return Outcome {
            verdict: Verdict::Skip,
            signature: String::new(),
            message: reason.clone(),
        };
    }
    let (signature, message) = match error.downcast_ref::<Failure>() {
        Some(failure) => (failure.signature.clone(), format!("{error:#}")),
        // A call that should have worked. Only the innermost context is sure to hold no value
        // that was drawn at random.
        None => {
            let chain: Vec<String> = error.chain().map(ToString::to_string).collect();
            let innermost = chain[chain.len().saturating_sub(2)..].join(": ");
            (innermost, format!("expected success, got {error:#}"))
        }
    };
    Outcome {
        verdict: Verdict::Fail,
        signature,
        message,
    }
}
