// SPDX-License-Identifier: GPL-2.0-only

//! Confirms both ends, and learns the failure: its test, its signature and how often it shows.

use super::bench::Bench;
use super::{Mark, Odds, Wanted};
use crate::host::progress;
use crate::host::text::counted;
use crate::kernel::source::Origin;
use crate::model::results::{Status, TestResult};
use crate::model::subject::Description;
use crate::model::subject::Versions;
use anyhow::{Result, bail};
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;

/// A rate is measured until so many runs have failed.
const ENOUGH_FAILURES: u32 = 8;

#[derive(Serialize, Deserialize)]
pub(super) struct Learnt {
    pub tree: Description,
    pub compilers: Versions,
    pub wanted: Wanted,
    /// Whether its test fails without the others before it.
    pub alone: bool,
    pub odds: Odds,
    pub failure: TestResult,
}

/// BAD gets `tries` runs to fail in.
pub(super) fn learn(bench: &Bench<'_>, good: &Origin, bad: &Origin, tries: u32) -> Result<Learnt> {
    let failures = failures_of(bench, bad, tries)?;
    // A test that fails at both ends is another story.
    let at_good = bench
        .open(good.clone())?
        .run(&|case| failures.iter().any(|failure| failure.id() == *case))?;
    let mut new = Vec::new();
    let mut objection = None;
    for failure in failures {
        match Wanted::of(&failure).mark(&at_good)? {
            Mark::Good => new.push(failure),
            mark => objection = objection.or(Some((failure.id(), mark))),
        }
    }
    let signatures = BTreeSet::from_iter(new.iter().map(|failure| failure.signature.clone()));
    let others = signatures.len().saturating_sub(1);
    for failure in new {
        let learnt = measure(bench, bad, failure, tries)?;
        let passes = learnt.odds.passes_needed(Odds::RISK);
        match bench
            .open(good.clone())?
            .look_for(&learnt.wanted, learnt.alone, passes)?
            .mark
        {
            Mark::Good => {
                let Odds { failures, runs } = learnt.odds;
                progress::note(format_args!(
                    "looking for {:?} in {}: BAD shows it in {failures} of {runs} runs, so a good commit must pass {}",
                    learnt.wanted.signature,
                    learnt.wanted.case,
                    counted(passes as usize, "run")
                ));
                if others > 0 {
                    progress::note(format_args!(
                        "BAD also fails with {}, which may have another cause; name a test that has one to bisect that",
                        counted(others, "other signature")
                    ));
                }
                return Ok(learnt);
            }
            mark => objection = Some((learnt.wanted.case, mark)),
        }
    }
    match objection {
        Some((case, Mark::Skip(why))) => bail!("GOOD cannot be confirmed for {case}: {why}"),
        Some((case, _)) => bail!("GOOD fails {case} just as BAD does; name an older GOOD"),
        None => bail!("BAD has no failure"),
    }
}

fn failures_of(bench: &Bench<'_>, bad: &Origin, tries: u32) -> Result<Vec<TestResult>> {
    let first_with = |results: &[TestResult], status| {
        results
            .iter()
            .find(|result| result.status == status)
            .map(|result| result.message.clone())
    };
    let mark = |results: &[TestResult]| {
        let ran = results.iter().any(|result| result.status != Status::Skip);
        let obstacle = first_with(results, Status::Error)
            .or(first_with(results, Status::Skip).filter(|_| !ran));
        Ok(first_with(results, Status::Fail)
            .map(|_| Mark::Bad)
            .or(obstacle.map(Mark::Skip))
            .unwrap_or(Mark::Good))
    };
    let mut verdict = bench
        .open(bad.clone())?
        .judge(&|_| true, None, tries, mark)?;
    match verdict.mark {
        Mark::Good => {
            let known = first_with(&verdict.results, Status::Xfail)
                .map_or("", |_| "; known issues do not count");
            bail!(
                "BAD passes, in all of {tries} runs{known}; if the failure is rarer than that, raise --repeat"
            )
        }
        Mark::Skip(why) => bail!("BAD cannot be tested: {why}"),
        // A subtest's failure is a finding of its test too.
        Mark::Bad => verdict
            .results
            .retain(|result| result.status == Status::Fail && result.parent.is_none()),
    }
    Ok(verdict.results)
}

/// The run that found `failure` does not count, since it was picked for failing.
fn measure(bench: &Bench<'_>, bad: &Origin, failure: TestResult, tries: u32) -> Result<Learnt> {
    let subject = bench.open(bad.clone())?;
    let mut wanted = Wanted::of(&failure);
    for alone in [true, false] {
        let mut odds = Odds::default();
        let mut shown_by = None;
        while odds.failures < ENOUGH_FAILURES && odds.runs < tries * (odds.failures + 1) {
            let verdict = subject.look_for(&wanted, alone, 1)?;
            if verdict.mark == Mark::Bad {
                odds.failures += 1;
                // A reproducer takes no seed.
                shown_by = Some(verdict.seeds).filter(|_| bench.options.command.is_empty());
            }
            odds.runs += 1;
        }
        if odds.failures > 0 {
            wanted.shown_by = shown_by;
            return Ok(Learnt {
                tree: subject.workbench.source.description.clone(),
                compilers: subject.workbench.tools.versions.clone(),
                wanted,
                alone,
                odds,
                failure,
            });
        }
    }
    bail!(
        "BAD failed {} once, and not again in {} runs; raise --repeat, or give the --seed of a run that failed",
        wanted.case,
        2 * tries
    )
}
