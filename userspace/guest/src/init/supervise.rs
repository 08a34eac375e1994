// SPDX-License-Identifier: GPL-2.0-only

//! Runs one job's process and says how it ended.

use super::channel::Channel;
use crate::sys::{self, process};
use crate::{harness, programs};
use anyhow::Result;
use rdmatest_protocol::trace::Packer;
use rdmatest_protocol::{Event, Job, Outcome, Record, Side, Verdict, paths};
use std::io::{BufRead, BufReader};
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, Stdio};

/// Lines of a job's own output that reach the host.
const MAX_OUTPUT_LINES: usize = 200;

/// Passes the job's observations and output on, and returns its outcome.
pub fn run(job: &Job, channel: &Channel, packer: &mut Packer) -> Result<Outcome> {
    let program = if job.side == Side::Compat {
        paths::COMPAT
    } else {
        paths::NATIVE
    };
    let (reader, writer) = std::io::pipe()?;
    let spawned = Command::new(program)
        .args(["job", &job.encode()])
        .stdin(Stdio::null())
        .stdout(writer.try_clone()?)
        .stderr(writer)
        .spawn();
    let mut child = match spawned {
        Ok(child) => child,
        Err(error) => {
            return Ok(harness::no_verdict(format!(
                "cannot run {program}: {error}"
            )));
        }
    };

    let mut reported = None;
    let mut lines = 0;
    for line in BufReader::new(reader).split(b'\n') {
        let line = String::from_utf8_lossy(&line?).into_owned();
        match Record::decode(&line).map(|record| record.event) {
            Ok(Event::End(outcome)) => reported = Some(outcome),
            Ok(Event::Alive) => super::watchdog::start_anew(),
            Ok(
                event @ (Event::Observed(_)
                | Event::Subtest(..)
                | Event::Failed(_)
                | Event::Checkpoint(_)
                | Event::Captured(..)),
            ) => channel.send(event),
            _ if !line.is_empty() && lines < MAX_OUTPUT_LINES => {
                lines += 1;
                channel.send(Event::Output(line));
            }
            _ => {}
        }
    }
    let status = child.wait()?;
    if job.is_traced
        && let Ok(trace) = std::fs::read_to_string(paths::TRACE)
    {
        std::fs::remove_file(paths::TRACE)?;
        for event in packer.pack(&trace) {
            channel.send(event);
        }
    }
    let orphan_signal = process::end_all_others();
    if programs::release_namespaces()? {
        // They die in the background. A kernel that stays busy is for the next test to report.
        let _ = harness::wait::until_idle();
    }

    Ok(match (status.signal().or(orphan_signal), reported) {
        (Some(signal), _) => {
            let signal = sys::signal_name(signal);
            Outcome {
                verdict: Verdict::Crashed,
                signature: format!("killed by {signal}"),
                message: format!("expected the test's processes to exit, but {signal} killed one"),
            }
        }
        (None, Some(outcome)) if status.success() => outcome,
        _ => harness::no_verdict(format!("the test's process gave no verdict ({status})")),
    })
}
