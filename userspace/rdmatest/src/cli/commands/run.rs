// SPDX-License-Identifier: GPL-2.0-only

//! `run`: build, boot, test and report.

use crate::cli::arguments::RunArgs;
use crate::cli::outputs::Paths;
use crate::host::progress;
use crate::model::results::{Exit, Status, TestResult};
use crate::model::target::Accel;
use crate::runner::RESULTS;
use crate::runner::debugger::Stop;
use crate::workflow::{Finished, replay, run};
use crate::{kernel, report};
use anyhow::Result;

pub fn run(args: &RunArgs) -> Result<Exit> {
    let paths = Paths::of(&args.kernel, &args.test.results).writing_all(&args.formats);
    let outputs = paths
        .reading(&args.base)
        .reading(&args.bundle)
        .reading(&args.prebuilt)
        .reading(args.test.inputs())
        .claim()?;
    let runner = args.test.options()?;
    let known = runner.known.clone();
    let mut kernel = args.kernel.options();
    if args.gdb.is_some() {
        // Nothing else can be replayed.
        kernel.accel = Accel::Tcg;
    }
    let Finished { found, logs, saved } = run::run(run::Options {
        selection: args.test.select(&args.selection)?,
        kernel: kernel.clone(),
        runner,
        repeat: args.repeat,
        shard: args.shard,
        strict: args.verdict.strict,
        fail_on_xpass: args.verdict.fail_on_xpass,
        fail_fast: args.fail_fast,
        coverage: args.coverage,
        base: args.base.clone(),
        each: args.each,
        bundle: args.bundle.clone(),
        prebuilt: args.prebuilt.clone(),
    })?;
    let written = outputs.write_all(&found, &args.formats);
    let described = args.verdict.verbose.then_some(&known);
    let printed = super::print(&report::text::render(&found, described, Some(&logs.0)));
    let is_wanted = |result: &&TestResult| match args.gdb {
        Some(Stop::Start) => result.console.is_some(),
        Some(Stop::Failure) => result.status == Status::Fail,
        None => false,
    };
    if let Some(result) = found.results.iter().find(is_wanted) {
        let debugged = replay::Replay::check(replay::Options {
            saved: logs.0.join(RESULTS),
            test: result.name.clone(),
            side: Some(result.side),
            iteration: Some(result.iteration),
            kernel: kernel::Options {
                targets: vec![result.target.clone()],
                flavours: vec![result.flavour],
                ..kernel
            },
            bundle: args.bundle.clone(),
            prebuilt: args.prebuilt.clone(),
            known,
            pcap: false,
            gdb: args.gdb,
            output: Some(logs.below("gdb").0),
        });
        // The run's verdict stands.
        if let Err(error) = debugged.and_then(replay::Replay::run) {
            progress::note(format_args!("error: --gdb: {error:#}"));
        }
    }
    super::conclude(found.exit(), saved.and(written).and(printed))
}
