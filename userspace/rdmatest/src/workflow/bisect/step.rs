// SPDX-License-Identifier: GPL-2.0-only

//! `bisect-step`: one commit, for `git bisect run`.

use super::bench::{self, Bench};
use super::{Mark, Odds, Options, Seeds, Wanted};
use crate::host::cache::Cache;
use crate::host::{progress, text};
use crate::kernel::Request;
use crate::kernel::source::Origin;
use crate::model::comparison::Kind;
use crate::model::obstacle::Blame;
use crate::model::results::{CaseId, Results, Status, TestResult};
use crate::runner::plan::{self, Case};
use crate::runner::{Logs, Runner};
use crate::workflow::Finished;
use anyhow::{Context, Result, bail, ensure};
use std::path::Path;

/// Judges the commit that git has chosen, and returns the results of its last run too. With
/// `expect`, only the failures in those saved results are bad. A good commit passes `repeat` times.
pub fn run(
    options: &Options,
    expect: Option<&Path>,
    repeat: Option<u32>,
) -> Result<(Mark, Finished<Results>)> {
    let mut request = Request::check_with_own_commits(&options.kernel)?;
    let tests = bench::select(options, &mut request)?;
    let origin = locate(&request)?;
    let load = |path| {
        expected(
            path,
            &plan::for_kernels(&tests, &request.kernels(), 1)?.concat(),
        )
    };
    let expected = expect.map(load).transpose().context("--expect")?;

    let cache = Cache::open()?;
    let logs = Logs::create(&cache, options.runner.output.as_deref())?;
    let bench = Bench {
        runner: Runner::new(&cache, &request, &options.runner),
        options,
        tests: &tests,
        logs: logs.clone(),
        runs: 0.into(),
    };
    let subject = bench.open(origin)?;
    let passes = |odds: Odds| repeat.unwrap_or(odds.passes_needed(Odds::RISK));
    let verdict = match &expected {
        None => subject.judge(&|_| true, None, passes(Odds::SEEN_ONCE), |results| {
            ours_aborts(results).map(|()| by_any_failure(results))
        })?,
        Some(expected) => {
            let mut seen = vec![false; expected.len()];
            let runs = expected
                .iter()
                .map(|(_, odds)| passes(*odds))
                .max()
                .unwrap_or(1);
            let chosen = |case: &CaseId| expected.iter().any(|(wanted, _)| wanted.case == *case);
            let mut verdict = subject.judge(&chosen, expected[0].0.shown_by, runs, |results| {
                ours_aborts(results).and_then(|()| by_all_of(expected, &mut seen, results))
            })?;
            // One of them may be older than the regression, and would blame the first commit of all.
            if verdict.mark == Mark::Good && seen.contains(&true) {
                verdict.mark = Mark::Skip(
                    "only some of the expected failures show; a narrower GLOB picks one".into(),
                );
            }
            verdict
        }
    };

    let mut results = Results::new(bench.runner.seed, false, verdict.results.len());
    results.tree = Some(subject.workbench.source.description.clone());
    results.compilers = Some(subject.workbench.tools.versions.clone());
    results.results = verdict.results;
    progress::note(format_args!(
        "after {}, this commit is {}",
        text::counted(verdict.runs as usize, "run"),
        verdict.mark
    ));
    Ok((verdict.mark, Finished::save(results, logs)))
}

/// The files that git has checked out, unless it checks none out or they need a patch.
fn locate(request: &Request) -> Result<Origin> {
    let repository = request.origin.repository()?;
    if let Ok(id) = repository.resolve("BISECT_HEAD") {
        return Ok(request.commit(&repository, &id));
    }
    if request.patches.is_empty() {
        return Ok(request.origin.clone());
    }
    ensure!(
        !repository.is_dirty()?,
        "--patch works on a copy of HEAD, which would leave your uncommitted changes out"
    );
    Ok(request.commit(&repository, &repository.resolve("HEAD")?))
}

/// The failures of `cases` in saved results. After `run --base`, only the new ones.
fn expected(path: &Path, cases: &[Case<'_>]) -> Result<Vec<(Wanted, Odds)>> {
    let saved = Results::load(path)?;
    let is_new = |case: &CaseId| {
        saved.comparison.iter().all(|comparison| {
            comparison
                .steps
                .iter()
                .flat_map(|step| &step.differences.changes)
                .any(|change| change.kind == Kind::NewlyFailing && change.case == *case)
        })
    };
    let mut expected = Vec::new();
    for runs in saved.results.chunk_by(|a, b| a.id() == b.id()) {
        let Some(mut wanted) = runs
            .iter()
            .find(|result| result.status == Status::Fail)
            .map(Wanted::of)
        else {
            continue;
        };
        let kernel = saved.kernel(&wanted.case.target, wanted.case.flavour);
        wanted.shown_by = kernel.map(|kernel| Seeds {
            seed: kernel.seed,
            variation: 0,
        });
        if is_new(&wanted.case) && cases.iter().any(|case| case.id() == wanted.case) {
            let failures = runs
                .iter()
                .filter(|result| result.status == Status::Fail && result.shows(&wanted.signature))
                .count();
            expected.push((
                wanted,
                Odds {
                    failures: failures as u32,
                    runs: runs.len() as u32,
                },
            ));
        }
    }
    ensure!(
        !expected.is_empty(),
        "{} has no failure of the selected tests, targets and flavours",
        path.display()
    );
    Ok(expected)
}

/// With no ends to compare with, modules that do not build may be ours to fix too.
fn ours_aborts(results: &[TestResult]) -> Result<()> {
    match results
        .iter()
        .find(|result| matches!(Blame::of(result), Some(Blame::Ours | Blame::Modules)))
    {
        Some(result) => bail!("{}", result.message),
        None => Ok(()),
    }
}

fn by_any_failure(results: &[TestResult]) -> Mark {
    let first = |status| results.iter().find(|result| result.status == status);
    match (
        first(Status::Fail),
        first(Status::Error),
        results.iter().find(|result| result.status != Status::Skip),
    ) {
        (Some(_), ..) => Mark::Bad,
        (_, Some(error), _) => Mark::Skip(error.signature.clone()),
        (.., None) => Mark::Skip("every test is skipped".into()),
        _ => Mark::Good,
    }
}

/// Bad once each of the `expected` failures has been `seen`.
fn by_all_of(
    expected: &[(Wanted, Odds)],
    seen: &mut [bool],
    results: &[TestResult],
) -> Result<Mark> {
    for ((wanted, _), seen) in expected.iter().zip(&mut *seen) {
        match wanted.mark(results)? {
            skip @ Mark::Skip(_) => return Ok(skip),
            mark => *seen |= mark == Mark::Bad,
        }
    }
    Ok(if seen.contains(&false) {
        Mark::Good
    } else {
        Mark::Bad
    })
}
