// SPDX-License-Identifier: GPL-2.0-only

//! `report`: merge and convert saved results.

use crate::cli::ReportArgs;
use crate::judge::known_issues::KnownIssues;
use crate::report::{self, Destination};
use crate::results::{Exit, Results, merge::merge};
use crate::target::Target;
use anyhow::{Result, ensure};
use std::path::{Path, PathBuf};

pub fn run(args: &ReportArgs) -> Result<Exit> {
    let targets = Target::select(&args.targets)?;
    // First, so that a part which cannot be read leaves no older report to be taken for this one.
    let inputs: Vec<&Path> = args.files.iter().map(PathBuf::as_path).collect();
    let json = Destination::open("--json", args.json.as_deref(), &inputs)?;
    let reports = report::Files::open(&args.formats, &inputs)?;

    let parts = inputs
        .iter()
        .map(|path| Ok((path.display().to_string(), Results::load(path)?)));
    let mut results = merge(parts.collect::<Result<_>>()?)?;
    ensure!(
        !args.strict || results.comparison.is_none(),
        "--strict cannot be used on the results of a run with --base"
    );
    results.strict |= args.strict;
    let mut wanted: Vec<&str> = targets.iter().map(|target| target.name).collect();
    if wanted.is_empty() {
        wanted = results
            .by_kernel()
            .map(|kernel| kernel[0].target.as_str())
            .collect();
    }
    for target in wanted {
        ensure!(
            results.results.iter().any(|result| result.target == target),
            "a part is missing: no file has results for {target}"
        );
        for &flavour in &args.flavours {
            ensure!(
                results.covers(target, flavour),
                "a part is missing: no file has results for {target} {flavour}"
            );
        }
    }

    let saved = json
        .iter()
        .try_for_each(|json| json.write(|file| report::json(file, &results)))
        .and(reports.write(&results));
    let printed = super::print(&report::text::render(
        &results,
        &KnownIssues::load(&[])?,
        None,
    ));
    super::run::conclude(results.exit(), saved.and(printed))
}
