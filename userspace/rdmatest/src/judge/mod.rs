// SPDX-License-Identifier: GPL-2.0-only

//! The only place that decides a status.

mod kernel_report;
pub mod known_issues;

use crate::build::{HOST_FAILED, KERNEL_FAILED, MODULES_FAILED};
use crate::plan::Case;
use crate::results::{Status, TestResult};
use crate::vm::{Ending, Trace};
use kernel_report::Report;
use known_issues::KnownIssues;
use rdmatest_protocol::Verdict;

/// The bytes of a report, and of a test's output, that a result keeps. The console log has the rest.
const MAX_KEPT: usize = 128 << 10;

/// What stood between a case and its verdict.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Obstacle {
    /// The kernel does not build or boot.
    Kernel,
    /// Our modules do not build against it.
    Modules,
    /// Something went wrong in a guest that had booted.
    Guest,
    /// We or the host failed, which says nothing about any tree.
    Ours,
}

impl Obstacle {
    /// `None` unless `result` is an error.
    pub fn of(result: &TestResult) -> Option<Self> {
        (result.status == Status::Error).then(|| Self::named(&result.signature))
    }

    pub fn named(signature: &str) -> Self {
        match signature {
            KERNEL_FAILED => Self::Kernel,
            MODULES_FAILED => Self::Modules,
            "harness" | "guest lost" => Self::Guest,
            _ if signature.starts_with("boot failed: ") => Self::Kernel,
            _ => Self::Ours,
        }
    }
}

/// Why a case has no verdict.
#[derive(Clone, Debug)]
pub struct NoVerdict {
    pub signature: String,
    pub message: String,
    pub report: Vec<String>,
}

impl NoVerdict {
    /// Whatever else went wrong after the user asked to stop is only an effect of that.
    pub fn new(signature: &str, message: impl ToString) -> Self {
        let (signature, message) = if crate::host::interrupt::requested() {
            ("interrupted", "the run was interrupted".into())
        } else {
            (signature, message.to_string())
        };
        Self {
            signature: signature.into(),
            message,
            report: Vec::new(),
        }
    }

    pub fn result(&self, case: &Case<'_>) -> TestResult {
        TestResult {
            report: self.report.clone(),
            ..TestResult::new(case, Status::Error, &self.signature, &self.message)
        }
    }
}

/// The result of a case that `lacks` something.
pub fn skip(case: &Case<'_>, lacks: &str) -> TestResult {
    TestResult::new(case, Status::Skip, "", lacks)
}

/// Whether a guest can be trusted with tests. Plain warnings are usual during a boot. A report is
/// not, and it may have turned lockdep or a `WARN_ONCE` off.
pub fn boot(trace: &Trace) -> Result<(), NoVerdict> {
    let (signature, why) = match (Report::splat(&trace.kernel), &trace.ending) {
        (Some(report), _) => (
            format!("boot failed: {}", report.signature),
            report.headline,
        ),
        (None, Ending::InOrder) => return Ok(()),
        (None, Ending::Stopped) => ("boot failed: reset".into(), "the guest reset".into()),
        (None, Ending::TimedOut) => (
            "boot failed: hang".into(),
            format!("it was not ready after {} s", trace.duration.as_secs()),
        ),
        (None, Ending::Lost(why)) => ("boot failed: guest lost".into(), why.clone()),
        (None, Ending::HostFailed(why)) => return Err(NoVerdict::new(HOST_FAILED, why)),
        (None, Ending::Interrupted) => Default::default(),
    };
    let report = kept([&trace.output[..], &trace.kernel, &trace.dump].concat());
    Err(NoVerdict {
        report,
        ..NoVerdict::new(&signature, format_args!("the kernel does not boot: {why}"))
    })
}

/// Whether the exit code of `exec` can be trusted. Plain warnings are the command's own business.
pub fn session(trace: &Trace) -> Result<(), NoVerdict> {
    let why = match (Report::splat(&trace.kernel), &trace.ending, &trace.outcome) {
        (Some(report), ..) => format!("the guest's kernel reported: {}", report.headline),
        (_, _, Some(outcome)) if outcome.verdict != Verdict::Pass => outcome.message.clone(),
        (_, Ending::InOrder, _) => return Ok(()),
        (_, Ending::Lost(why) | Ending::HostFailed(why), _) => why.clone(),
        _ => "the guest stopped".into(),
    };
    Err(NoVerdict {
        report: [&trace.output[..], &trace.kernel].concat(),
        ..NoVerdict::new("guest lost", why)
    })
}

/// The signature and message of a reproducer's failure, or `None` if it passed. `code` is its exit code.
pub fn reproducer(trace: &Trace, code: Option<u8>) -> Result<Option<(String, String)>, NoVerdict> {
    let failure = |signature: &str, message: &str| Ok(Some((signature.into(), message.into())));
    match (Report::splat(&trace.kernel), &trace.ending, code) {
        (Some(report), ..) => failure(&report.signature, &report.headline),
        (_, Ending::TimedOut, _) => failure(
            "hang",
            &format!("it hung for {} s", trace.duration.as_secs()),
        ),
        (_, Ending::Stopped, _) => failure("guest reset", "the guest reset with no report"),
        (_, Ending::HostFailed(why), _) => Err(NoVerdict::new(HOST_FAILED, why)),
        (.., None) => session(trace).and(Err(NoVerdict::new(
            "guest lost",
            "the command's streams were cut off",
        ))),
        (.., Some(0)) => session(trace).map(|()| None),
        (.., Some(125)) => Err(NoVerdict::new("harness", "the command exited with 125")),
        (.., Some(code @ (126 | 127))) => Err(NoVerdict::new(
            HOST_FAILED,
            format_args!("the command cannot be run in the guest (exit code {code})"),
        )),
        (.., Some(code)) => session(trace).and(failure(
            &format!("exit code {code}"),
            &format!("the command exited with {code}"),
        )),
    }
}

fn kept(mut lines: Vec<String>) -> Vec<String> {
    let mut bytes = 0;
    if let Some(first_cut) = lines.iter().position(|line| {
        bytes += line.len() + size_of::<String>();
        bytes > MAX_KEPT
    }) {
        let note = format!(
            "[{} more lines are in the console log]",
            lines.len() - first_cut
        );
        lines.splice(first_cut.., [note]);
        lines.shrink_to_fit();
    }
    lines
}

/// The result of a case that ran, and whether its guest is fit for another.
pub fn case(case: &Case<'_>, trace: Trace, known: &KnownIssues) -> (TestResult, bool) {
    let undeclared = kernel_report::undeclared(&trace.kernel, &case.test.logs);
    let (splat, warning) = (Report::splat(&undeclared), Report::warning(&undeclared));
    let verdict = trace.outcome.as_ref().map(|outcome| outcome.verdict);
    let fit = undeclared.is_empty()
        && trace.ending == Ending::InOrder
        && matches!(verdict, Some(Verdict::Pass | Verdict::Fail));

    let fail =
        |signature: &str, message: &str| TestResult::new(case, Status::Fail, signature, message);
    let error =
        |signature: &str, message: &str| TestResult::new(case, Status::Error, signature, message);
    let reported = |report: Report| {
        fail(
            &report.signature,
            &format!("expected no kernel report, got: {}", report.headline),
        )
    };
    let own = trace.outcome.as_ref().map(|outcome| match outcome.verdict {
        Verdict::Pass => TestResult::new(case, Status::Pass, "", ""),
        Verdict::Fail | Verdict::Crashed => fail(&outcome.signature, &outcome.message),
        Verdict::Error | Verdict::Skip => error(&outcome.signature, &outcome.message),
    });
    let failed = own.as_ref().is_some_and(|own| own.status == Status::Fail);

    // From the strongest evidence down. What the kernel reported comes before the test's own
    // failure, so that a known failure cannot hide a new report.
    let mut result = match (splat, &trace.ending, warning, own) {
        (Some(splat), ..) => reported(splat),
        (_, Ending::TimedOut, ..) => fail(
            "hang",
            &format!(
                "expected the test to end, but it hung for {} s",
                trace.duration.as_secs()
            ),
        ),
        (_, Ending::Stopped, ..) => fail(
            "guest reset",
            "expected the test to end, but the guest reset with no report",
        ),
        (_, _, Some(warning), own) => {
            let mut result = reported(warning);
            result.message.extend(
                own.filter(|own| own.status != Status::Pass)
                    .map(|own| format!("; also, {}", own.message)),
            );
            result
        }
        (_, Ending::Lost(why), ..) if !failed => error("guest lost", why),
        (_, Ending::HostFailed(why), ..) if !failed => error(HOST_FAILED, why),
        (_, Ending::Interrupted, ..) if !failed => error("interrupted", "the run was interrupted"),
        (.., Some(own)) => own,
        (.., None) => error("harness", "the guest gave no outcome"),
    };
    // A listed outcome only counts when the whole of the test was seen.
    if matches!(
        trace.ending,
        Ending::InOrder | Ending::Stopped | Ending::TimedOut
    ) {
        known.apply(&mut result);
    }
    result.duration_ms = trace.duration.as_millis() as u64;
    result.observations = trace.observations;
    result.report = [kept(undeclared), kept(trace.dump)].concat();
    result.output = kept(trace.output);
    (result, fit)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::target::{Flavour, Target};
    use crate::{catalogue, plan};
    use rdmatest_protocol::Outcome;

    const WARN: &str = "WARNING: a.c:1 at f+0x1/0x2 [m], CPU#0: init/1";

    fn judged(
        name: &str,
        kernel: &[&str],
        verdict: Option<Verdict>,
        ending: Ending,
    ) -> (Status, String, bool) {
        let tests = catalogue::select(&[name.into()], &[]).unwrap();
        let target = Target::select(&["x86_64".into()]).unwrap().remove(0);
        let outcome = verdict.map(|verdict| Outcome {
            verdict,
            signature: "read sleeps on".into(),
            message: "".into(),
        });
        let trace = Trace {
            kernel: kernel.iter().map(ToString::to_string).collect(),
            outcome,
            ending,
            ..Trace::default()
        };
        let known = KnownIssues::load(&[]).unwrap();
        let (result, fit) = case(
            &plan::cases(&tests, &target, Flavour::Fast, 1)[0],
            trace,
            &known,
        );
        (result.status, result.signature, fit)
    }

    #[test]
    fn only_a_clean_held_trace_passes() {
        use Verdict::*;
        let endings = [
            Ending::InOrder,
            Ending::Stopped,
            Ending::TimedOut,
            Ending::Lost("".into()),
            Ending::HostFailed("".into()),
            Ending::Interrupted,
        ];
        for kernel in [&[][..], &[WARN], &["something odd"]] {
            for verdict in [None, Some(Held), Some(Wrong), Some(Crashed), Some(Broken)] {
                for ending in &endings {
                    let (status, _, fit) =
                        judged("umad.mask.random.rxe", kernel, verdict, ending.clone());
                    let clean = kernel.is_empty() && *ending == Ending::InOrder;
                    assert_eq!(status == Status::Pass, clean && verdict == Some(Held));
                    assert_eq!(fit, clean && matches!(verdict, Some(Held | Wrong)));
                    assert!(
                        status == Status::Fail
                            || kernel.is_empty() && !matches!(verdict, Some(Wrong | Crashed))
                    );
                }
            }
        }
    }

    #[test]
    fn a_warning_is_only_expected_where_it_is_declared() {
        let status = |name| {
            judged(
                name,
                &["ib_core: Method 3 already in use"],
                Some(Verdict::Pass),
                Ending::InOrder,
            )
            .0
        };
        assert_eq!(
            (status("umad.mask.random.rxe"), status("umad.io.order.rxe")),
            (Status::Pass, Status::Fail)
        );
    }

    #[test]
    fn a_known_failure_hides_no_kernel_report() {
        let known = |kernel, verdict| {
            judged(
                "umad.removal.blocked_read.rxe",
                kernel,
                Some(verdict),
                Ending::InOrder,
            )
        };
        assert_eq!(known(&[], Verdict::Fail).0, Status::Xfail);
        assert_eq!(known(&[], Verdict::Pass).0, Status::Xpass);
        assert_eq!(
            known(&[WARN], Verdict::Fail),
            (Status::Fail, "WARNING in f".into(), false)
        );
        assert_eq!(
            known(&["odd 1"], Verdict::Fail),
            (Status::Fail, "kernel warning: odd N".into(), false)
        );
    }

    #[test]
    fn a_lost_qemu_blames_no_kernel() {
        let lost = judged(
            "umad.mask.random.rxe",
            &[],
            None,
            Ending::HostFailed("killed".into()),
        );
        assert_eq!(lost, (Status::Error, HOST_FAILED.into(), false));
        let boot = |ending| {
            Obstacle::named(
                &boot(&Trace {
                    ending,
                    ..Trace::default()
                })
                .unwrap_err()
                .signature,
            )
        };
        assert_eq!(
            (
                boot(Ending::HostFailed("killed".into())),
                boot(Ending::Stopped)
            ),
            (Obstacle::Ours, Obstacle::Kernel)
        );
    }

    #[test]
    fn a_result_keeps_the_start_of_a_flood() {
        let lines = kept(vec!["x".repeat(1000); 4000]);
        assert!(lines.concat().len() < MAX_KEPT && lines[0].len() == 1000);
        assert_eq!(
            lines.last().unwrap(),
            &format!("[{} more lines are in the console log]", 4001 - lines.len())
        );
    }
}
