// SPDX-License-Identifier: GPL-2.0-only

//! `bisect`: the commit that broke a test.

mod bench;
mod ends;
pub mod step;

use super::tester::{Output, Tester};
use super::workbench::Request;
use crate::bisect::{Finding, Mark, Next, Odds, Search, Step};
use crate::cli::BisectArgs;
use crate::host::cache::Cache;
use crate::host::{files, interrupt, progress};
use crate::judge::known_issues::KnownIssues;
use crate::report;
use crate::results::{Exit, TestResult};
use crate::source::git::Repository;
use anyhow::{Context, Result, anyhow, ensure};
use bench::Bench;
use ends::Learnt;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::path::Path;
use std::time::Instant;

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

pub fn run(args: &BisectArgs) -> Result<Exit> {
    let judge = &args.judge;
    let request = Request::check_with_own_commits(&judge.kernel)?;
    let tests = bench::select(judge, &request)?;
    let known = KnownIssues::load(&judge.test.known_issues)?;
    let repository = request.origin.repository()?;
    let (good, bad) = (
        repository.resolve(&args.good).context("GOOD")?,
        repository.resolve(&args.bad).context("BAD")?,
    );
    ensure!(good != bad, "GOOD and BAD are the same commit");
    ensure!(
        !repository.is_ancestor(&bad, &good)?,
        "BAD ({}) comes before GOOD ({}); are the two swapped?",
        args.bad,
        args.good
    );
    repository
        .merge_bases(&good, &bad)
        .map_err(|_| anyhow!("GOOD and BAD share no history; is this a shallow clone?"))?;

    let cache = Cache::open()?;
    let output = Output::create(&cache, &judge.test, &[])?;
    let tester = Tester::new(&cache, &request, &judge.test, &known);
    let asked = (
        &good,
        &bad,
        args.repeat,
        &judge.command,
        &judge.fabric,
        tests.iter().map(|test| &test.name).collect::<Vec<_>>(),
    );
    // A reproducer that has been edited is another one.
    let key = judge
        .command
        .iter()
        .map(Path::new)
        .filter(|path| path.is_file())
        .fold(tester.key()?.with(format!("{asked:?}")), |key, path| {
            key.with_program(path)
        });
    let journal = cache.path("runs", format_args!("bisect-{key}.json"));
    let bench = Bench {
        tester,
        args: judge,
        tests: &tests,
        logs: output.logs(),
        runs: 0.into(),
    };

    let found = bisect(&bench, &repository, (&good, &bad), args.repeat, &journal);
    ensure!(
        found.is_ok() || !interrupt::requested(),
        "interrupted; the same command goes on from here"
    );
    let finding = found?;
    let exit = if finding.suspects.len() == 1 {
        Exit::Green
    } else {
        Exit::Failed
    };
    super::print(&report::bisect::render(&finding, &output.dir))?;
    output.save(&finding)?;
    files::remove(&journal)?;
    Ok(exit)
}

fn bisect(
    bench: &Bench<'_>,
    repository: &Repository,
    (good, bad): (&str, &str),
    tries: u32,
    path: &Path,
) -> Result<Finding> {
    let origin = |id: &str| bench.tester.request.commit(repository, id);
    let mut journal: Journal = match std::fs::read(path)
        .ok()
        .and_then(|bytes| serde_json::from_slice(&bytes).ok())
    {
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
        files::write_atomically(path, &serde_json::to_vec(&journal)?)?;
        let (id, confirming) = match journal.search.next(repository)? {
            Next::Judge(id) => (id, false),
            Next::Confirm(id) => (id, true),
            Next::Done(suspects) => break suspects,
        };
        let (
            start,
            commit,
            Learnt {
                wanted,
                alone,
                odds,
                ..
            },
        ) = (
            Instant::now(),
            repository.describe(&id)?,
            &mut journal.learnt,
        );
        let passes = odds.passes_needed(if confirming {
            Odds::FINAL_RISK
        } else {
            Odds::RISK
        });
        let verdict = bench.open(origin(&id))?.look_for(wanted, *alone, passes)?;
        if verdict.mark == Mark::Bad {
            *odds = Odds {
                failures: odds.failures + 1,
                runs: odds.runs + verdict.runs,
            };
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
    Ok(Finding {
        schema: 1,
        tree,
        compilers,
        failure,
        odds,
        steps,
        suspects,
    })
}
