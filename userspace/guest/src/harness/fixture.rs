// SPDX-License-Identifier: GPL-2.0-only

//! Fixtures: what a test's body is given, chosen by the type of its argument.

use super::check::{self, Failure};
use super::outcome::{explain, outcome_of};
use super::{debugger, no_verdict, passed, report};
use crate::executor::{faults, trace};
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
    let result = faults::body(|| trace::during(|| body(&fixture)).inspect_err(explain));
    let checked = check::count() > checks_of_set_up;
    match (result, fixture.tear_down()) {
        (Err(error), Ok(())) => outcome_of(&error),
        (Ok(()), Ok(())) if !checked => no_verdict("the test checked nothing".into()),
        (Ok(()), Ok(())) => passed(),
        (Ok(()), Err(error)) if !error.is::<Failure>() => {
            no_verdict(format!("tear-down failed: {error:#}"))
        }
        // Both are reported, so that a known failure of the body cannot hide a leak.
        (result, Err(error)) => {
            if let Err(earlier) = result {
                report(Event::Failed(outcome_of(&earlier)));
            }
            let mut outcome = outcome_of(&error);
            // The guest is not fit for another test.
            if outcome.verdict == Verdict::Fail {
                outcome.verdict = Verdict::Crashed;
            }
            outcome
        }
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
