// SPDX-License-Identifier: GPL-2.0-only

//! `explore`: what generated programs find.

use crate::cli::arguments::ExploreArgs;
use crate::cli::outputs::Paths;
use crate::model::results::Exit;
use crate::report;
use crate::workflow::{Finished, explore};
use anyhow::Result;

pub fn run(args: &ExploreArgs) -> Result<Exit> {
    let outputs = Paths::of(&args.kernel, &args.test.results)
        .reading(args.test.inputs())
        .claim()?;
    let Finished { found, logs, saved } = explore::run(explore::Options {
        corpora: args.corpus.clone(),
        time: args.time,
        aims: args.aim.iter().map(|aim| aim.as_str().into()).collect(),
        fail_fast: args.fail_fast,
        selection: args.selection.selection(),
        kernel: args.kernel.options(),
        runner: args.test.options()?,
    })?;
    let written = outputs.write_json(&found);
    let printed = super::print(&report::explore::render(&found, &logs.0));
    super::conclude(found.exit(), saved.and(written).and(printed))
}
