// SPDX-License-Identifier: GPL-2.0-only

//! From the trace of one case to its findings, and from those to its status.

use super::kernel_report::Unexpected;
use super::{NoVerdict, PAUSED, kept};
use crate::model::catalogue::{Feature, Test, suite_of};
use crate::model::finding::{Finding, Kind};
use crate::model::known_issues::{Issue, KnownIssues, State};
use crate::model::obstacle::Obstacle;
use crate::model::results::{RelatedIssue, Relation, Status, TestResult};
use crate::protocol::{Outcome, Verdict};
use crate::runner::Given;
use crate::runner::plan::Case;
use crate::runner::stack::{functions, tasks};
use crate::runner::vm::{Ending, Trace};
use std::cmp::Reverse;
use std::collections::BTreeSet;

/// A result keeps no more. All of them count for its status.
const MAX_FINDINGS: usize = 50;

pub struct Judged {
    pub result: TestResult,
    pub subtests: Vec<TestResult>,
    /// Whether its guest can be trusted with another case.
    pub fit: bool,
    /// Where a new guest must go on, if a known issue has ended the case early.
    pub checkpoint: Option<String>,
}

/// Judges a case that ran.
pub fn case(case: &Case<'_>, mut trace: Trace, known: &KnownIssues) -> Judged {
    let Unexpected {
        mut findings,
        lines,
        fatal,
    } = Unexpected::among(
        &trace.kernel,
        &[&case.test.needs.logs[..], &trace.reworded].concat(),
        &case.test.suite.only_logs,
    );
    let verdict = trace.outcome.as_ref().map(|outcome| outcome.verdict);
    let fit = lines.is_empty()
        && trace.ending == Ending::InOrder
        && trace.checkpoint.is_empty()
        && matches!(verdict, Some(Verdict::Pass | Verdict::Fail | Verdict::Skip));

    // A user's own test is its one case.
    if Test::is_own(&case.test.name) {
        let outcomes = trace.subtests.drain(..).map(|(_, outcome)| outcome);
        trace
            .failures
            .extend(outcomes.filter(|outcome| failure(outcome).is_some()));
    }
    let subtests = subtests(case, &trace, known);
    let failed_subtests = subtests
        .iter()
        .filter(|subtest| subtest.status == Status::Fail);
    findings.extend(ending(&trace).filter(|_| !fatal));
    findings.extend(
        trace
            .failures
            .iter()
            .chain(&trace.outcome)
            .filter_map(failure),
    );
    findings.extend(failed_subtests.map(|subtest| {
        Finding::new(
            Kind::Check,
            format!("{}: {}", subtest.name, subtest.signature),
            &subtest.message,
        )
    }));
    findings.sort_by_key(|finding| finding.kind);

    let mut result = case.result(Status::Pass, "", "");
    let obstacle = obstacle(case, &trace, fatal);
    decide(
        &mut result,
        findings,
        trace.outcome.as_ref(),
        obstacle,
        trace.paused,
        known,
    );
    result.duration_ms = trace.duration.as_millis() as u64;
    result.observations = trace.observations;
    result.trace = trace.operations;
    result.report = [kept(lines), kept(tasks::with_blocked_first(&trace.dump))].concat();
    result.output = kept(trace.output);
    if let Some(feature) = lacking_feature(case, trace.outcome.as_ref())
        && result.status == Status::Skip
    {
        result.message.clone_from(&feature.lack);
    }
    let is_settled = matches!(result.status, Status::Fail | Status::Error);
    Judged {
        checkpoint: Some(trace.checkpoint).filter(|text| !text.is_empty() && !is_settled),
        result,
        subtests,
        fit,
    }
}

/// The feature for want of which the guest has skipped `case`.
fn lacking_feature<'a>(case: &Case<'a>, outcome: Option<&Outcome>) -> Option<&'a Feature> {
    let skip = outcome.filter(|outcome| outcome.verdict == Verdict::Skip)?;
    let mut features = case.test.features.iter();
    Some(features.find(|(name, _)| *name == skip.message)?.1)
}

fn failure(outcome: &Outcome) -> Option<Finding> {
    matches!(outcome.verdict, Verdict::Fail | Verdict::Crashed)
        .then(|| Finding::new(Kind::Check, &outcome.signature, &outcome.message))
}

fn ending(trace: &Trace) -> Option<Finding> {
    let hang = |how: &str| {
        let blocked = tasks::blocked(&trace.dump);
        Finding {
            functions: blocked
                .iter()
                .flat_map(|task| functions(task.lines))
                .collect(),
            ..Finding::new(
                Kind::Hang,
                "hang",
                format!("expected the test to end, but {how}"),
            )
        }
    };
    match trace.ending {
        Ending::Hung(seconds) => Some(hang(&format!("it hung for {seconds} s"))),
        Ending::TimedOut => Some(hang("the whole guest hung")),
        Ending::Stopped => Some(Finding::new(
            Kind::Reset,
            "guest reset",
            "expected the test to end, but the guest reset with no report",
        )),
        _ => None,
    }
}

/// What kept us from seeing the whole of the test.
fn obstacle(case: &Case<'_>, trace: &Trace, fatal: bool) -> Option<NoVerdict> {
    let harness = |why: &str| Some(NoVerdict::new(Obstacle::Harness, why));
    let mut outcomes = trace.failures.iter().chain(&trace.outcome);
    let skips = outcomes.clone().any(|outcome| {
        outcome.verdict == Verdict::Skip && lacking_feature(case, Some(outcome)).is_none()
    });
    match &trace.ending {
        Ending::Lost(why) => Some(NoVerdict::new(Obstacle::GuestLost, why)),
        Ending::HostFailed(why) => Some(NoVerdict::new(Obstacle::Host, why)),
        Ending::Interrupted => Some(NoVerdict::interrupted()),
        _ if !case.test.suite.adopted && (skips || !trace.subtests.is_empty()) => {
            harness("only a test of an adopted suite may skip itself or have subtests")
        }
        Ending::InOrder if trace.outcome.is_none() => harness("the guest gave no outcome"),
        _ if fatal => None,
        _ => harness(
            &outcomes
                .find(|outcome| outcome.verdict == Verdict::Error)?
                .message,
        ),
    }
}

/// Gives `result` its status. It is an `xfail` only if the whole test was seen, and each finding is
/// one that an open issue lists.
fn decide(
    result: &mut TestResult,
    mut findings: Vec<Finding>,
    outcome: Option<&Outcome>,
    mut obstacle: Option<NoVerdict>,
    paused: bool,
    known: &KnownIssues,
) {
    let (open, closed): (Vec<&Issue>, Vec<&Issue>) = known
        .covering(result)
        .into_iter()
        .partition(|issue| issue.state == State::Open);
    // Each issue takes the first findings that it lists, so two entries for one bug allow no more than one does.
    let explained = BTreeSet::from_iter(open.iter().flat_map(|issue| issue.explained(&findings)));
    let others = (0..findings.len()).filter(|index| !explained.contains(index));
    let mut unexplained = Vec::from_iter(others.map(|index| &findings[index]));
    let is_due = |issue: &Issue| !issue.is_chance_in(&result.name);
    let shows = |issue: &Issue| issue.own_among(&findings).is_some();
    let issue = (open.iter().filter(|issue| is_due(issue) || shows(issue)))
        .min_by_key(|issue| Reverse(issue.explained(&findings).len()));
    let by_chance = !open.iter().any(|issue| is_due(issue) && shows(issue));
    // After a pause, timeouts fire in a good kernel too. Only its reports still count.
    if paused && !unexplained.is_empty() {
        unexplained.retain(|finding| finding.kind == Kind::Report);
        obstacle = Some(NoVerdict::new(Obstacle::Host, PAUSED));
    }
    let of = |finding: &Finding| (finding.signature.clone(), finding.message.clone());
    let skipped = outcome.filter(|outcome| outcome.verdict == Verdict::Skip);
    let (status, (signature, message)) = match (unexplained.first(), obstacle, issue, skipped) {
        (Some(first), ..) => (Status::Fail, of(first)),
        (_, Some(why), ..) => (Status::Error, (why.obstacle.to_string(), why.message)),
        (.., Some(issue), _) if !findings.is_empty() => {
            let own = issue.own_among(&findings);
            (Status::Xfail, own.map(of).unwrap_or_default())
        }
        (.., Some(skipped)) => (Status::Skip, (String::new(), skipped.message.clone())),
        // A program that passes may be any other than the issue's.
        (.., Some(issue), _) if suite_of(&result.name) != Given::PROGRAMS => {
            let message = format!(
                "passed, although it is listed as failing with {:?}",
                issue.entry.signature
            );
            (Status::Xpass, (String::new(), message))
        }
        _ => (Status::Pass, Default::default()),
    };
    if matches!(status, Status::Xfail | Status::Xpass) {
        result.known_issue = issue.map(|issue| issue.id().into());
    }
    result.by_chance = by_chance && status == Status::Xfail;
    if status == Status::Fail {
        let shown = closed.iter().find(|issue| {
            let explained = issue.explained(&findings);
            explained
                .iter()
                .any(|&index| unexplained.contains(&&findings[index]))
        });
        // Every program of the explorer runs as one test, which many issues list.
        let beside =
            issue.filter(|_| suite_of(&result.name) != Given::PROGRAMS || !explained.is_empty());
        result.related_issue = shown.or(beside).map(|issue| RelatedIssue {
            id: issue.id().into(),
            relation: match issue.state {
                State::Open => Relation::Exceeded,
                State::Fixed => Relation::Returned,
                State::TurnedOff => Relation::TurnedOff,
            },
        });
    }
    findings.truncate(MAX_FINDINGS);
    result.status = status;
    result.signature = signature;
    result.message = message;
    result.findings = findings;
}

/// The kernel's lines are charged to the test that ran these, and not to them.
fn subtests(case: &Case<'_>, trace: &Trace, known: &KnownIssues) -> Vec<TestResult> {
    let mut taken = BTreeSet::from([case.test.name.clone()]);
    let judge = |(name, outcome): &(String, Outcome)| {
        let mut names = [name.clone()]
            .into_iter()
            .chain((2..).map(|number| format!("{name}_{number}")));
        let name = names.find_map(|name| {
            Some(case.test.subtest_name(&name)).filter(|name| taken.insert(name.clone()))
        });
        let mut result = TestResult {
            name: name.unwrap_or_default(),
            parent: Some(case.test.name.clone()),
            ..case.result(Status::Pass, "", "")
        };
        let obstacle = (outcome.verdict == Verdict::Error)
            .then(|| NoVerdict::new(Obstacle::Harness, &outcome.message));
        let findings = Vec::from_iter(failure(outcome));
        decide(
            &mut result,
            findings,
            Some(outcome),
            obstacle,
            trace.paused,
            known,
        );
        result
    };
    trace
        .subtests
        .iter()
        .filter(|_| case.test.suite.adopted)
        .map(judge)
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::catalogue::Test;
    use crate::model::config::Config;
    use crate::model::known_issues::Choice;
    use crate::model::target::{Flavour, Target};
    use crate::runner::plan;

    const WARN: &str = "WARNING: a.c:1 at f+0x1/0x2 [m], CPU#0: init/1\n---[ end trace 0 ]---\n";
    const OOPS: &str =
        "Oops: 0002 [#1]\nRIP: 0010:g+0x1/0x2\nKernel panic - not syncing: Fatal exception\n";
    const PLAIN: &str = "umad.mask.release.rxe";
    const WARNS: &str = "umad.io.order.rxe";
    const FAILS: &str = "umad.abi.layouts";
    const ADOPTED: &str = "interop.selftests.rdma.rxe";
    const ISSUES: &str = r#"
        issue = [
            { id = "warns", tests = ["umad.io.order.*"], signature = "WARNING in f", message = "*got: WARNING*", count = 1 },
            { id = "fails", tests = ["umad.abi.layouts", "*.listed.rxe", "explore.*"], signature = "s", message = "got 1" },
            { id = "warns-too", tests = ["umad.io.order.*"], signature = "WARNING in f", count = 1 },
            { id = "later", tests = ["umad.abi.layouts"], signature = "s", message = "got 3" },
            { id = "fixed", tests = ["umad.abi.layouts"], signature = "s", message = "got 4", fixed = ["7.3.8"] },
            { id = "race", tests = ["umad.io.poll_states.*"], by_chance = ["umad.io.*"], signature = "s", message = "got 6" },
            { id = "off", tests = ["umad.abi.layouts"], signature = "s", message = "got 5" },
        ]"#;

    fn outcome(verdict: Verdict, message: &str) -> Outcome {
        Outcome {
            verdict,
            signature: "s".into(),
            message: message.into(),
        }
    }

    fn trace(kernel: &str, verdict: Option<Verdict>, ending: Ending) -> Trace {
        Trace {
            kernel: kernel.lines().map(String::from).collect(),
            outcome: verdict.map(|verdict| outcome(verdict, "got 1")),
            ending,
            ..Trace::default()
        }
    }

    fn judged(name: &str, trace: Trace) -> Judged {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, ISSUES).unwrap();
        let choice = Choice {
            without_ours: true,
            without: vec!["off".into()],
            files: vec![file.path().into()],
        };
        let known = KnownIssues::load(choice).unwrap();
        let known = known.of_kernel("7.3.8", &Config::parse(""));
        let tests = [Test::named(name)];
        let target = Target::named("x86_64");
        case(
            &plan::cases(&tests, &target, Flavour::Fast, 1)[0],
            trace,
            &known,
        )
    }

    #[test]
    fn an_issue_that_shows_by_chance_is_excused_and_not_expected() {
        let judge = |name, verdict, message| {
            let mut trace = trace("", None, Ending::InOrder);
            trace.outcome = Some(outcome(verdict, message));
            let result = judged(name, trace).result;
            (
                result.status,
                result.by_chance,
                result.related_issue.is_some(),
            )
        };
        for name in ["umad.io.poll_blocks.rxe", "umad.io.poll_blocks.sim"] {
            assert_eq!(judge(name, Verdict::Pass, ""), (Status::Pass, false, false));
            assert_eq!(
                judge(name, Verdict::Fail, "got 6"),
                (Status::Xfail, true, false)
            );
            assert_eq!(
                judge(name, Verdict::Fail, "got 7"),
                (Status::Fail, false, false)
            );
        }
        assert_eq!(
            judge(WARNS, Verdict::Pass, ""),
            (Status::Xpass, false, false)
        );
        assert_eq!(
            judge(FAILS, Verdict::Fail, "got 1"),
            (Status::Xfail, false, false)
        );
    }

    #[test]
    fn a_program_that_passes_says_nothing_about_an_issue() {
        let status = |verdict| {
            judged(
                "explore.programs.run",
                trace("", Some(verdict), Ending::InOrder),
            )
            .result
            .status
        };
        assert_eq!(
            [Verdict::Pass, Verdict::Fail].map(status),
            [Status::Pass, Status::Xfail]
        );
    }

    fn row(result: &TestResult) -> String {
        format!("{} {}", result.status.name(), result.signature)
            .trim_end()
            .into()
    }

    #[test]
    fn only_a_clean_trace_that_passed_passes() {
        use Verdict::*;
        let endings = [
            Ending::InOrder,
            Ending::Stopped,
            Ending::TimedOut,
            Ending::Hung(1),
            Ending::Lost("".into()),
            Ending::HostFailed("".into()),
            Ending::Interrupted,
        ];
        for kernel in ["", WARN, "something odd"] {
            for verdict in [
                None,
                Some(Pass),
                Some(Fail),
                Some(Crashed),
                Some(Error),
                Some(Skip),
            ] {
                for ending in &endings {
                    let Judged { result, fit, .. } =
                        judged(PLAIN, trace(kernel, verdict, ending.clone()));
                    let clean = kernel.is_empty() && *ending == Ending::InOrder;
                    let failed = !kernel.is_empty()
                        || matches!(verdict, Some(Fail | Crashed))
                        || matches!(ending, Ending::Stopped | Ending::TimedOut | Ending::Hung(_));
                    let expected = match (failed, clean && verdict == Some(Pass)) {
                        (true, _) => Status::Fail,
                        (_, true) => Status::Pass,
                        _ => Status::Error,
                    };
                    assert_eq!(result.status, expected);
                    assert_eq!(fit, clean && matches!(verdict, Some(Pass | Fail | Skip)));
                }
            }
        }
    }

    #[test]
    fn a_warning_is_only_expected_where_it_is_declared() {
        let status = |name| {
            let trace = trace(
                "ib_core: Method 3 already in use",
                Some(Verdict::Pass),
                Ending::InOrder,
            );
            judged(name, trace).result.status
        };
        assert_eq!([PLAIN, WARNS].map(status), [Status::Pass, Status::Fail]);
    }

    #[test]
    fn a_known_issue_hides_nothing_before_or_after_it() {
        use Ending::*;
        use Verdict::*;
        for (name, kernel, verdict, ending, expected) in [
            (WARNS, &[][..], Some(Pass), InOrder, "xpass"),
            (WARNS, &[WARN], Some(Pass), InOrder, "xfail WARNING in f"),
            (
                WARNS,
                &[WARN, WARN],
                Some(Pass),
                InOrder,
                "fail WARNING in f",
            ),
            (WARNS, &[WARN, OOPS], None, Stopped, "fail oops in g"),
            (WARNS, &[WARN], None, TimedOut, "fail hang"),
            (WARNS, &[WARN], None, Stopped, "fail guest reset"),
            (WARNS, &[WARN], Some(Fail), InOrder, "fail s"),
            (
                WARNS,
                &["odd 1\n", WARN],
                Some(Pass),
                InOrder,
                "fail kernel warning: odd N",
            ),
            (
                WARNS,
                &[WARN, "odd 1\n"],
                Some(Pass),
                InOrder,
                "fail kernel warning: odd N",
            ),
            (WARNS, &[WARN], Some(Error), InOrder, "error harness"),
            (
                WARNS,
                &[WARN],
                None,
                HostFailed("killed".into()),
                "error host failed",
            ),
            (FAILS, &[], Some(Fail), InOrder, "xfail s"),
            (FAILS, &[WARN], Some(Fail), InOrder, "fail WARNING in f"),
        ] {
            let judged = judged(name, trace(&kernel.concat(), verdict, ending));
            assert_eq!(row(&judged.result), expected, "{kernel:?}");
        }
    }

    #[test]
    fn nor_does_it_hide_another_value_or_a_failed_tear_down() {
        let listed = || trace("", Some(Verdict::Crashed), Ending::InOrder);
        let other = Some(outcome(Verdict::Fail, "got 2"));
        for trace in [
            Trace {
                outcome: other.clone(),
                ..listed()
            },
            Trace {
                failures: Vec::from_iter(other),
                ..listed()
            },
        ] {
            let result = judged(FAILS, trace).result;
            assert_eq!(
                (result.status, result.message.as_str()),
                (Status::Fail, "got 2")
            );
        }
    }

    #[test]
    fn each_failed_check_needs_an_open_issue_and_a_failure_names_its_issue() {
        for (values, expected) in [
            ("1", "xfail"),
            ("1 3", "xfail"),
            (
                "1 2",
                "fail: known issue fails lists this test, but not this failure",
            ),
            (
                "1 4",
                "fail: known issue fixed is back, on a release that has its fix",
            ),
            ("5", "fail: known issue off is turned off"),
        ] {
            let failed = |value| outcome(Verdict::Fail, &format!("got {value}"));
            let trace = Trace {
                failures: values.split(' ').map(failed).collect(),
                ..trace("", Some(Verdict::Pass), Ending::InOrder)
            };
            let result = judged(FAILS, trace).result;
            let related = result.related_issue.map(|issue| format!(": {issue}"));
            assert_eq!(
                result.status.name().to_owned() + &related.unwrap_or_default(),
                expected
            );
        }
    }

    #[test]
    fn only_a_sweep_that_a_known_issue_has_cut_short_goes_on() {
        for (kernel, checkpoint, goes_on) in
            [(WARN, "1.5", true), (WARN, "", false), (OOPS, "1.5", false)]
        {
            let trace = Trace {
                checkpoint: checkpoint.into(),
                ..trace(kernel, Some(Verdict::Pass), Ending::InOrder)
            };
            assert_eq!(judged(WARNS, trace).checkpoint.is_some(), goes_on);
        }
    }

    #[test]
    fn a_guest_may_skip_a_test_only_for_a_feature_that_it_needs() {
        let skipped = |name| {
            let trace = Trace {
                outcome: Some(outcome(Verdict::Skip, "rxe_port_counters")),
                ..Trace::default()
            };
            judged(name, trace).result
        };
        let result = skipped("nldev.devices.standard_counters.rxe");
        assert_eq!(result.status, Status::Skip);
        assert!(result.message.contains("no standard counters"));
        assert_eq!(skipped(PLAIN).status, Status::Error);
    }

    #[test]
    fn a_paused_guest_fails_only_by_a_report() {
        for (kernel, verdict, ending, expected) in [
            ("", Some(Verdict::Pass), Ending::InOrder, "pass"),
            ("", None, Ending::TimedOut, "error host failed"),
            (
                "timed out",
                Some(Verdict::Fail),
                Ending::InOrder,
                "error host failed",
            ),
            (WARN, None, Ending::TimedOut, "fail WARNING in f"),
        ] {
            let trace = Trace {
                paused: true,
                ..trace(kernel, verdict, ending)
            };
            assert_eq!(row(&judged(PLAIN, trace).result), expected);
        }
    }

    #[test]
    fn each_subtest_of_an_adopted_suite_has_a_result_and_a_name_of_its_own() {
        use Verdict::*;
        let with_subtests = || Trace {
            subtests: [("a", Pass), ("A", Skip), ("listed", Fail), ("b", Fail)]
                .map(|(name, verdict)| (name.into(), outcome(verdict, "got 1")))
                .into(),
            ..trace("", Some(Pass), Ending::InOrder)
        };
        let Judged {
            result, subtests, ..
        } = judged(ADOPTED, with_subtests());
        assert_eq!(
            Vec::from_iter(subtests.iter().map(|subtest| format!(
                "{} {}",
                subtest.name,
                row(subtest)
            ))),
            [
                "a.rxe pass",
                "a_2.rxe skip",
                "listed.rxe xfail s",
                "b.rxe fail s"
            ]
            .map(|row| format!("interop.selftests.rdma.{row}"))
        );
        assert_eq!(row(&result), "fail interop.selftests.rdma.b.rxe: s");
        assert_eq!(row(&judged(PLAIN, with_subtests()).result), "error harness");
        assert_eq!(
            row(&judged(ADOPTED, trace("", Some(Skip), Ending::InOrder)).result),
            "skip"
        );
    }
}
