// SPDX-License-Identifier: GPL-2.0-only

//! `bisect` and `bisect-step`.

use crate::cli::arguments::{BisectArgs, BisectStepArgs, JudgeArgs};
use crate::cli::outputs::Paths;
use crate::model::results::Exit;
use crate::report;
use crate::workflow::Finished;
use crate::workflow::bisect::{self, Mark};
use anyhow::Result;

/// The exit code that makes `git bisect run` stop, and mark nothing.
pub const ABORT: u8 = 128;

impl JudgeArgs {
    fn paths(&self) -> Paths<'_> {
        Paths::of(&self.kernel, &self.test.results)
            .reading(&self.command)
            .reading(self.test.inputs())
    }

    fn options(&self) -> Result<bisect::Options> {
        Ok(bisect::Options {
            selection: self.test.select(&self.selection)?,
            command: self.command.clone(),
            fabric: self.fabric.fabric(),
            kernel: self.kernel.options(),
            runner: self.test.options()?,
        })
    }
}

pub fn run(args: &BisectArgs) -> Result<Exit> {
    let outputs = args.judge.paths().claim()?;
    let Finished { found, logs, saved } =
        bisect::run(&args.judge.options()?, (&args.good, &args.bad), args.repeat)?;
    let printed = super::print(&report::bisect::render(&found, &logs.0));
    saved.and(outputs.write_json(&found)).and(printed)?;
    Ok(if found.suspects.len() == 1 {
        Exit::Green
    } else {
        Exit::Failed
    })
}

/// Returns git's exit code. An error becomes [`ABORT`].
pub fn step(args: &BisectStepArgs) -> Result<u8> {
    let outputs = args.judge.paths().reading(&args.expect).claim()?;
    let (mark, Finished { found, logs, saved }) =
        bisect::step::run(&args.judge.options()?, args.expect.as_deref(), args.repeat)?;
    saved.and(outputs.write_json(&found))?;
    super::print(&report::bisect::render_step(&found, &logs.0))?;
    Ok(match mark {
        Mark::Good => 0,
        Mark::Bad => 1,
        Mark::Skip(_) => 125,
    })
}
