// SPDX-License-Identifier: GPL-2.0-only

//! `run`: build, boot, test and report.

use crate::cli::arguments::RunArgs;
use crate::cli::outputs::Paths;
use crate::model::results::Exit;
use crate::report;
use crate::workflow::{Finished, run};
use anyhow::Result;

pub fn run(args: &RunArgs) -> Result<Exit> {
    let paths = Paths::of(&args.kernel, &args.test.results).writing_all(&args.formats);
    let outputs = paths
        .reading(&args.base)
        .reading(&args.bundle)
        .reading(&args.test.script)
        .claim()?;
    let runner = args.test.options()?;
    let known = runner.known.clone();
    let Finished { found, logs, saved } = run::run(run::Options {
        selection: args.test.select(&args.selection)?,
        kernel: args.kernel.options(),
        runner,
        repeat: args.repeat,
        strict: args.strict,
        fail_fast: args.fail_fast,
        coverage: args.coverage,
        base: args.base.clone(),
        each: args.each,
        bundle: args.bundle.clone(),
    })?;
    let written = outputs.write_all(&found, &args.formats);
    let printed = super::print(&report::text::render(&found, &known, Some(&logs.0)));
    super::conclude(found.exit(), saved.and(written).and(printed))
}
