// SPDX-License-Identifier: GPL-2.0-only

//! `mutate`: which regressions the suite catches.

use crate::cli::arguments::MutateArgs;
use crate::cli::outputs::Paths;
use crate::model::results::Exit;
use crate::report;
use crate::workflow::{Finished, mutate};
use anyhow::Result;

pub fn run(args: &MutateArgs) -> Result<Exit> {
    let outputs = Paths::of(&args.kernel, &args.test.results)
        .reading([&args.file])
        .claim()?;
    let Finished { found, logs, saved } = mutate::run(&mutate::Options {
        file: args.file.clone(),
        only: args.only.clone(),
        keep_going: args.keep_going,
        selection: args.test.select(&args.selection)?,
        kernel: args.kernel.options(),
        runner: args.test.options()?,
    })?;
    let written = outputs.write_json(&found);
    let printed = super::print(&report::mutants::render(&found, &logs.0));
    super::conclude(found.exit(), saved.and(written).and(printed))
}
