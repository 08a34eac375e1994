// SPDX-License-Identifier: GPL-2.0-only

//! Reading KUnit's results.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use rdmatest_protocol::{Verdict, kunit};

const PASSED: &str = "KTAP version 1\n1..1\n    # Subtest: a.b\n    1..1\n    # run: checks: 3\n    ok 1 run\nok 1 a.b";

fn verdict(results: &str) -> Option<Verdict> {
    kunit::outcome("a.b", results).map(|outcome| outcome.verdict)
}

#[test]
fn only_a_suite_that_checked_something_holds() {
    assert_eq!(verdict(PASSED), Some(Verdict::Pass));
    for (old, new) in [
        ("checks: 3", "checks: 0"),
        ("checks: 3", "checks: x"),
        ("\nok 1 a.b", "\nnot ok 1 a.b"),
        ("ok 1 a.b", "ok 1 a.b # SKIP"),
    ] {
        assert_eq!(verdict(&PASSED.replace(old, new)), None, "{new}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn results_that_are_cut_short_say_nothing(len in 0..PASSED.len()) {
        prop_assert_eq!(verdict(&PASSED[..len]), None);
    }

    #[test]
    fn a_failure_comes_through_whatever_follows(signature in "\\PC*", message in "\\PC*") {
        let results = format!("  # run: signature: {signature}\n  # run: message: {message}\n{PASSED}");
        let outcome = kunit::outcome("a.b", &results).unwrap();
        prop_assert_eq!((outcome.verdict, outcome.signature, outcome.message), (Verdict::Fail, signature, message));
    }
}
