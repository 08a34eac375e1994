// SPDX-License-Identifier: GPL-2.0-only

//! `review`: the reply to a mailed series.

use crate::cli::arguments::ReviewArgs;
use crate::cli::outputs::Paths;
use crate::host::progress;
use crate::kernel::source::git::Repository;
use crate::model::results::Exit;
use crate::report::{html, reply};
use crate::workflow::{Finished, review};
use anyhow::Result;
use std::path::Path;

pub fn run(args: &ReviewArgs) -> Result<Exit> {
    let series = match args.series.to_str() {
        Some("-") => Path::new("/dev/stdin"),
        _ => &args.series,
    };
    let paths = Paths::of(&args.kernel, &args.test.results)
        .reading([series])
        .reading(args.test.inputs())
        .writing("--reply", args.reply.as_deref())
        .writing("--html", args.html.as_deref());
    paths.check()?;
    let checked = review::Checked::new(review::Options {
        series: args.series.clone(),
        ignore_base: args.ignore_base,
        no_sandbox: args.no_sandbox,
        strict: args.strict,
        explore: args.explore,
        selection: args.test.select(&args.selection)?,
        kernel: args.kernel.options(),
        runner: args.test.options()?,
    })?;
    let outputs = paths.claim()?;
    let (Finished { found, logs, saved }, results) = checked.run()?;
    let reply = reply::render(
        &found,
        &args
            .tested_by
            .clone()
            .or_else(Repository::user)
            .unwrap_or("rdmatest".into()),
    );
    let written = outputs
        .write_json(&found)
        .and(outputs.write("--reply", |to| to.write_all(reply.as_bytes())))
        .and(outputs.write("--html", |to| html::write(to, &results, Some(&found))));
    progress::note(format_args!("logs and results are in {}", logs.0.display()));
    progress::note("the reply is a draft: check it before you send it");
    super::conclude(found.exit(), saved.and(written).and(super::print(&reply)))
}
