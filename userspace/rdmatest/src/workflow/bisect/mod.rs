// SPDX-License-Identifier: GPL-2.0-only

//! `bisect`: the commit that broke a test.

mod bench;
mod ends;
mod mark;
mod odds;
mod search;
pub mod step;

pub use mark::Mark;
pub use odds::Odds;

use super::Finished;
use super::exec::Fabric;
use crate::host::cache::{Cache, seal};
use crate::host::{files, interrupt, progress};
use crate::kernel::source::git::Repository;
use crate::kernel::{self, Request};
use crate::model::catalogue::Selection;
use crate::model::results::TestResult;
use crate::model::subject::{Commit, Description, Versions};
use crate::runner::{self, Logs, Runner};
use anyhow::{Context, Result, anyhow, ensure};
use bench::Bench;
use ends::Learnt;
use mark::{Seeds, Wanted};
use search::{Next, Search};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::Path;
use std::time::Instant;

/// What judges a commit: tests, or a reproducer.
pub struct Options {
    pub selection: Selection,
    /// The reproducer, if there is one.
    pub command: Vec<OsString>,
    pub fabric: Fabric,
    pub kernel: kernel::Options,
    pub runner: runner::Options,
}

/// One commit that was judged.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Step {
    pub commit: Commit,
    pub mark: Mark,
    pub runs: u32,
    pub seconds: f64,
}

/// As `bisect --json` writes it.
#[derive(Serialize)]
pub struct Bisection {
    pub schema: u32,
    /// That of BAD.
    pub tree: Description,
    pub compilers: Versions,
    /// On the oldest commit that showed it.
    pub failure: TestResult,
    pub odds: Odds,
    pub steps: Vec<Step>,
    /// The culprit, or a range with the newest first.
    pub suspects: Vec<Commit>,
}

/// All that an interrupted bisection needs to go on.
#[derive(Serialize, Deserialize)]
struct Journal {
    learnt: Learnt,
    search: Search,
    steps: Vec<Step>,
    /// By commit.
    failures: BTreeMap<String, TestResult>,
    runs: u32,
}

/// Looks between two revisions. `bad` gets `tries` runs to fail in.
pub fn run(
    options: &Options,
    (good, bad): (&str, &str),
    tries: u32,
) -> Result<Finished<Bisection>> {
    let mut request = Request::check_with_own_commits(&options.kernel)?;
    let tests = bench::select(options, &mut request)?;
    let repository = request.origin.repository()?;
    let swapped = format!("BAD ({bad}) comes before GOOD ({good}); are the two swapped?");
    let good = repository.resolve(good).context("GOOD")?;
    let bad = repository.resolve(bad).context("BAD")?;
    ensure!(good != bad, "GOOD and BAD are the same commit");
    ensure!(!repository.is_ancestor(&bad, &good)?, swapped);
    repository.expect_whole_history(&good, &bad)?;
    repository
        .merge_bases(&good, &bad)
        .map_err(|_| anyhow!("GOOD and BAD share no history"))?;

    let cache = Cache::open()?;
    let logs = Logs::create(&cache, options.runner.output.as_deref())?;
    let runner = Runner::new(&cache, &request, &options.runner);
    let asked = (
        &good,
        &bad,
        tries,
        &options.command,
        &options.fabric,
        tests.iter().map(|test| &test.name).collect::<Vec<_>>(),
    );
    // A reproducer that has been edited is another one.
    let key = options
        .command
        .iter()
        .map(Path::new)
        .filter(|path| path.is_file())
        .fold(runner.key().with(format!("{asked:?}")), |key, path| {
            key.with_program(path)
        });
    let journal = cache.path("runs", format_args!("bisect-{key}"));
    let bench = Bench {
        runner,
        options,
        tests: &tests,
        logs: logs.clone(),
        runs: 0.into(),
    };

    let found = bisect(&bench, &repository, (&good, &bad), tries, &journal);
    ensure!(
        found.is_ok() || !interrupt::requested(),
        "interrupted; the same command goes on from here"
    );
    let finished = Finished::save(found?, logs);
    if finished.saved.is_ok() {
        files::remove(&journal)?;
    }
    Ok(finished)
}

fn bisect(
    bench: &Bench<'_>,
    repository: &Repository,
    (good, bad): (&str, &str),
    tries: u32,
    path: &Path,
) -> Result<Bisection> {
    let origin = |id: &str| bench.runner.request.commit(repository, id);
    let mut journal: Journal =
        match seal::read(path).and_then(|bytes| serde_json::from_slice(&bytes).ok()) {
            Some(journal) => {
                progress::note("going on from where the same command stopped");
                journal
            }
            None => {
                let learnt = ends::learn(bench, &origin(good), &origin(bad), tries)?;
                Journal {
                    learnt,
                    search: Search::new(good, bad),
                    steps: Vec::new(),
                    failures: BTreeMap::new(),
                    runs: bench.runs.get(),
                }
            }
        };
    bench.runs.set(journal.runs);
    let suspects = loop {
        journal.runs = bench.runs.get();
        seal::write(path, &serde_json::to_vec(&journal)?)?;
        let (id, confirming) = match journal.search.next(repository)? {
            Next::Judge(id) => (id, false),
            Next::Confirm(id) => (id, true),
            Next::Done(suspects) => break suspects,
        };
        let start = Instant::now();
        let commit = repository.describe(&id)?;
        let Learnt {
            wanted,
            alone,
            odds,
            ..
        } = &mut journal.learnt;
        let subject = bench.open(origin(&id))?;
        let verdict = if confirming {
            subject.look_for(wanted, *alone, odds.passes_needed(Odds::FINAL_RISK))?
        } else if odds.is_steady() {
            // A lucky pass here costs some steps and no wrong name, since the culprit's parents are confirmed.
            let mut with_any_seed = wanted.clone();
            with_any_seed.shown_by = None;
            subject.look_for(&with_any_seed, *alone, 1)?
        } else {
            subject.look_for(wanted, *alone, odds.passes_needed(Odds::RISK))?
        };
        if verdict.mark == Mark::Bad {
            // The seeds that were picked for failing say nothing about the rate.
            odds.failures += u32::from(verdict.fresh_runs > 0);
            odds.runs += verdict.fresh_runs;
            journal.failures.extend(
                verdict
                    .results
                    .into_iter()
                    .find(|result| result.id() == wanted.case)
                    .map(|failure| (id.clone(), failure)),
            );
        }
        progress::note(format_args!("{commit} is {}", verdict.mark));
        journal.search.record(&id, verdict.mark.clone(), confirming);
        journal.steps.push(Step {
            commit,
            mark: verdict.mark,
            runs: verdict.runs,
            seconds: start.elapsed().as_secs_f64(),
        });
    };
    let Journal {
        learnt:
            Learnt {
                tree,
                compilers,
                odds,
                failure,
                ..
            },
        steps,
        mut failures,
        ..
    } = journal;
    let failure = failures.remove(&suspects[0]).unwrap_or(failure);
    let suspects = suspects
        .iter()
        .map(|id| repository.describe(id))
        .collect::<Result<_, _>>()?;
    Ok(Bisection {
        schema: 1,
        tree,
        compilers,
        failure,
        odds,
        steps,
        suspects,
    })
}
