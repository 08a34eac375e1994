// SPDX-License-Identifier: GPL-2.0-only

//! The only place that decides a status.

mod case;
mod kernel_report;
pub mod rewording;

pub use case::{Judged, case};

use super::plan::Case;
use super::vm::{Ending, Trace};
use crate::kernel::builder;
use crate::model::obstacle::Obstacle;
use crate::model::results::{Status, TestResult};
use crate::protocol::Verdict;
use kernel_report::Report;

/// The bytes of a report, and of a test's output, that a result keeps. The console log has the rest.
const MAX_KEPT: usize = 128 << 10;
const PAUSED: &str = "the host stopped the guest meanwhile";

/// Why a case has no verdict.
#[derive(Clone, Debug)]
pub struct NoVerdict {
    pub obstacle: Obstacle,
    pub message: String,
    pub report: Vec<String>,
}

impl NoVerdict {
    /// Whatever else went wrong after the user asked to stop is only an effect of that.
    pub fn new(obstacle: Obstacle, message: impl ToString) -> Self {
        if crate::host::interrupt::requested() {
            return Self::interrupted();
        }
        Self {
            obstacle,
            message: message.to_string(),
            report: Vec::new(),
        }
    }

    fn interrupted() -> Self {
        Self {
            obstacle: Obstacle::Interrupted,
            message: "the run was interrupted".into(),
            report: Vec::new(),
        }
    }

    pub fn result(&self, case: &Case<'_>) -> TestResult {
        TestResult {
            report: self.report.clone(),
            ..case.result(Status::Error, &self.obstacle.to_string(), &self.message)
        }
    }
}

impl From<builder::Error> for NoVerdict {
    fn from(error: builder::Error) -> Self {
        Self::new(error.obstacle(), error)
    }
}

impl From<std::io::Error> for NoVerdict {
    fn from(error: std::io::Error) -> Self {
        Self::new(Obstacle::Host, error)
    }
}

/// Whether a guest can be trusted with tests. Plain warnings are usual during a boot. A report is
/// not, and it may have turned lockdep or a `WARN_ONCE` off.
pub fn boot(trace: &Trace) -> Result<(), NoVerdict> {
    let (signature, why) = match (Report::first_in(&trace.kernel), &trace.ending) {
        (Some(report), _) => (report.signature(), report.headline().into()),
        (None, Ending::InOrder) => return Ok(()),
        (None, Ending::HostFailed(why)) => return Err(NoVerdict::new(Obstacle::Host, why)),
        (None, Ending::Interrupted) => return Err(NoVerdict::interrupted()),
        _ if trace.paused => return Err(NoVerdict::new(Obstacle::Host, PAUSED)),
        (None, Ending::Stopped) => ("reset".into(), "the guest reset".into()),
        (None, Ending::TimedOut | Ending::Hung(_)) => (
            "hang".into(),
            format!("it was not ready after {} s", trace.duration.as_secs()),
        ),
        (None, Ending::Lost(why)) => (Obstacle::GuestLost.to_string(), why.clone()),
    };
    let report = kept([&trace.output[..], &trace.kernel, &trace.dump].concat());
    Err(NoVerdict {
        report,
        ..NoVerdict::new(
            Obstacle::Boot(signature),
            format_args!("the kernel does not boot: {why}"),
        )
    })
}

/// Whether the exit code of `exec` can be trusted. Plain warnings are the command's own business.
pub fn session(trace: &Trace) -> Result<(), NoVerdict> {
    let why = match (
        Report::first_in(&trace.kernel),
        &trace.ending,
        &trace.outcome,
    ) {
        (Some(report), ..) => format!("the guest's kernel reported: {}", report.headline()),
        (_, _, Some(outcome)) if outcome.verdict != Verdict::Pass => outcome.message.clone(),
        (_, Ending::InOrder, _) => return Ok(()),
        (_, Ending::Lost(why) | Ending::HostFailed(why), _) => why.clone(),
        _ => "the guest stopped".into(),
    };
    Err(NoVerdict {
        report: [&trace.output[..], &trace.kernel].concat(),
        ..NoVerdict::new(Obstacle::GuestLost, why)
    })
}

/// The signature and message of a reproducer's failure, or `None` if it passed. `code` is its exit code.
pub fn reproducer(trace: &Trace, code: Option<u8>) -> Result<Option<(String, String)>, NoVerdict> {
    let failure = |signature: &str, message: &str| Ok(Some((signature.into(), message.into())));
    match (Report::first_in(&trace.kernel), &trace.ending, code) {
        (Some(report), ..) => failure(&report.signature(), report.headline()),
        _ if trace.paused && code != Some(0) => Err(NoVerdict::new(Obstacle::Host, PAUSED)),
        (_, Ending::TimedOut, _) => failure(
            "hang",
            &format!("it hung for {} s", trace.duration.as_secs()),
        ),
        (_, Ending::Stopped, _) => failure("guest reset", "the guest reset with no report"),
        (_, Ending::HostFailed(why), _) => Err(NoVerdict::new(Obstacle::Host, why)),
        (.., None) => session(trace).and(Err(NoVerdict::new(
            Obstacle::GuestLost,
            "the command's streams were cut off",
        ))),
        (.., Some(0)) => session(trace).map(|()| None),
        (.., Some(125)) => Err(NoVerdict::new(
            Obstacle::Harness,
            "the command exited with 125",
        )),
        (.., Some(code @ (126 | 127))) => Err(NoVerdict::new(
            Obstacle::Host,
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::obstacle::Blame;

    #[test]
    fn a_boot_is_blamed_on_the_kernel_only_if_the_host_let_it_run() {
        for (ending, paused, blame) in [
            (Ending::HostFailed("killed".into()), false, Blame::Ours),
            (Ending::TimedOut, true, Blame::Ours),
            (Ending::TimedOut, false, Blame::Kernel),
            (Ending::Stopped, false, Blame::Kernel),
        ] {
            let trace = Trace {
                ending,
                paused,
                ..Trace::default()
            };
            assert_eq!(boot(&trace).unwrap_err().obstacle.blame(), blame);
        }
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
