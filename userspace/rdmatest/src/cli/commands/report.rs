// SPDX-License-Identifier: GPL-2.0-only

//! `report`: merge and convert saved results.

use crate::cli::arguments::ReportArgs;
use crate::cli::outputs::Paths;
use crate::compare::Statuses;
use crate::model::comparison::{Comparison, Differences, Step};
use crate::model::known_issues::{Choice, KnownIssues};
use crate::model::results::{Exit, Results, merge::merge};
use crate::model::target::Target;
use crate::report;
use anyhow::{Context, Result, ensure};
use std::path::PathBuf;

fn load(files: &[PathBuf]) -> Result<Results> {
    let parts = files
        .iter()
        .map(|path| Ok((path.display().to_string(), Results::load(path)?)));
    merge(parts.collect::<Result<_>>()?)
}

/// Neither kernel can run again, so a changed answer could not be told from luck, and only statuses are compared.
fn compare_with(base: Results, results: &mut Results) -> Result<()> {
    for kernel in results.by_kernel() {
        let (target, flavour) = (&kernel[0].target, kernel[0].flavour);
        ensure!(
            base.covers(target, flavour),
            "--base has no results for {target} {flavour}"
        );
    }
    let (_, changes) = Statuses::of(results).after(&[&Statuses::of(&base)], "");
    let differences = Differences {
        changes,
        answers: Vec::new(),
    };
    results.strict = false;
    results.comparison = Some(Comparison {
        base: base.tree,
        steps: vec![Step {
            commit: None,
            differences,
        }],
    });
    Ok(())
}

pub fn run(args: &ReportArgs) -> Result<Exit> {
    let paths = Paths::default()
        .writing("--json", args.json.as_deref())
        .writing_all(&args.formats)
        .reading(&args.files)
        .reading(&args.base);
    paths.check()?;
    let targets = Target::select(&args.targets)?;
    // A file that is missing or cut off is no usage error: a part of the run has died.
    let outputs = paths.claim()?;
    let mut results = load(&args.files)?;
    ensure!(
        !(args.verdict.strict || args.verdict.fail_on_xpass) || results.comparison.is_none(),
        "--strict and --fail-on-xpass cannot be used on the results of a run with --base"
    );
    results.strict |= args.verdict.strict;
    if args.verdict.fail_on_xpass {
        results.fail_each_xpass();
    }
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

    if !args.base.is_empty() {
        compare_with(load(&args.base).context("--base")?, &mut results)?;
    }
    let saved = outputs.write_all(&results, &args.formats);
    let known = KnownIssues::load(Choice::default())?;
    let described = args.verdict.verbose.then_some(&known);
    let printed = super::print(&report::text::render(&results, described, None));
    super::conclude(results.exit(), saved.and(printed))
}
