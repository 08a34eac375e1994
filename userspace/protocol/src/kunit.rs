// SPDX-License-Identifier: GPL-2.0-only

//! The KTAP that KUnit keeps for one suite of `kunit-helpers`.

use super::{Outcome, Verdict};

/// What `results` say of `suite`, if they say anything. A suite that never ran reads as `ok` too, so
/// the last line alone is not enough.
pub fn outcome(suite: &str, results: &str) -> Option<Outcome> {
    let logged = |key: &str| {
        let prefix = format!("# run: {key}: ");
        results
            .lines()
            .find_map(|line| line.trim_start().strip_prefix(&prefix))
    };
    let checked = logged("checks")
        .and_then(|checks| checks.parse().ok())
        .is_some_and(|checks: u64| checks > 0);
    let (verdict, signature, message) = match (logged("signature"), logged("message")) {
        (Some(signature), Some(message)) => (Verdict::Fail, signature, message),
        (None, None) if checked && results.lines().last()? == format!("ok 1 {suite}") => {
            (Verdict::Pass, "", "")
        }
        _ => return None,
    };
    Some(Outcome {
        verdict,
        signature: signature.into(),
        message: message.into(),
    })
}
