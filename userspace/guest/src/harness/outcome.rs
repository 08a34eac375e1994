// SPDX-License-Identifier: GPL-2.0-only

//! From the error of a test to what the host is told.

use super::check::{self, Failure};
use super::{debugger, no_verdict, passed, report, sweep};
use anyhow::Result;
use rdmatest_protocol::{Event, Outcome, Verdict};
use std::sync::OnceLock;

static PRINT_PACKETS: OnceLock<fn()> = OnceLock::new();

/// Has `print` show the latest packets whenever a check fails.
pub fn on_failure(print: fn()) {
    let _ = PRINT_PACKETS.set(print);
}

/// If `result` is a failure, this fails the test and lets it go on. A known issue of that check
/// then hides no later one.
pub fn go_on<T>(result: Result<T>) -> Option<T> {
    if let Err(error) = &result {
        explain(error);
        report(Event::Failed(outcome_of(error)));
    }
    result.ok()
}

/// Prints the last packets, and the place of the check that has failed. Then gdb has its turn.
pub(super) fn explain(error: &anyhow::Error) {
    if let Some(print) = PRINT_PACKETS.get() {
        print();
    }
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
    debugger::stop();
}

pub(super) fn outcome_of(error: &anyhow::Error) -> Outcome {
    // The host judges the kernel's report.
    if error.is::<sweep::Reported>() {
        return passed();
    }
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
