// SPDX-License-Identifier: GPL-2.0-only

//! What runs in a job's process: it finds the test, runs it, and reports to init.

mod features;
mod kunit;
pub mod program;

use crate::clients::fabric;
use crate::executor::trace;
use crate::fixtures::capture::Capture;
use crate::harness::{self, check, debugger, no_verdict, passed, report, wait};
use crate::peers::roce;
use anyhow::Result;
use rdmatest_protocol::{Event, Job, Side};

/// Runs `job` and reports on standard output.
pub fn run(job: &Job) -> Result<()> {
    // A panic is our bug. The abort that would follow looks like a crash that the kernel caused.
    std::panic::set_hook(Box::new(|panic| {
        report(Event::End(no_verdict(format!("the guest driver {panic}"))));
        std::process::exit(0);
    }));
    harness::on_failure(|| {
        fabric::print_traffic();
        roce::history::print();
    });
    fastrand::seed(job.seed);
    wait::set_scale(job.patience_percent);
    let capture = Capture::start()?;
    debugger::arm(job);
    if job.is_traced {
        trace::prepare();
    }

    let outcome = if let Some(outcome) = features::obstacle(job) {
        outcome
    } else if job.side == Side::Kernel {
        kunit::run(job)
    } else if job.test == rdmatest_protocol::session::JOB {
        crate::programs::session::run()
            .map_or_else(|error| no_verdict(format!("{error:#}")), |()| passed())
    } else {
        match crate::tests::all().find(|test| test.is_named(&job.test)) {
            Some(test) => (test.run)(job),
            None => no_verdict(format!("the guest driver has no test {}", job.test)),
        }
    };
    if let Some(capture) = capture {
        capture.finish()?;
    }
    if let Some(text) = trace::finish() {
        trace::save(&text)?;
    }
    harness::observe_now(check::take_observations());
    report(Event::End(outcome));
    Ok(())
}
