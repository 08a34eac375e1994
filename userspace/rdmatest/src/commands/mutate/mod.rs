// SPDX-License-Identifier: GPL-2.0-only

//! `mutate`: puts regressions into the kernel one at a time, and reports which the suite catches.

mod journal;
mod trial;

use super::tester::{Output, Tester};
use super::workbench::Request;
use crate::cli::MutateArgs;
use crate::host::cache::Cache;
use crate::host::{files, interrupt, progress};
use crate::judge::known_issues::KnownIssues;
use crate::mutants::{self, Fate, Mutant, Outcomes};
use crate::results::Exit;
use crate::source::{Origin, Source};
use crate::{catalogue, report};
use anyhow::{Context, Result, ensure};
use journal::Journal;
use std::path::Path;
use trial::Trial;

pub fn run(args: &MutateArgs) -> Result<Exit> {
    let mutants = select(mutants::load(&args.file)?, &args.only)?;
    let tests = catalogue::select_to_run(&args.selection.globs, &args.selection.exclude)?;
    let known = KnownIssues::load(&args.test.known_issues)?;
    let mut request = Request::check(&args.kernel)?;
    let chosen: Vec<&str> = mutants
        .iter()
        .filter_map(|mutant| Some(mutant.choose(&request.kernels(), &tests)?.0.name))
        .collect();
    request
        .targets
        .retain(|target| chosen.contains(&target.name));

    // Every entry is tried on its file before anything is installed or built.
    let cache = Cache::open()?;
    let tree = match &request.origin {
        Origin::Tree(tree) => tree.clone(),
        origin => Source::open(&cache, origin, args.kernel.offline)?.top,
    };
    mutants
        .iter()
        .try_for_each(|mutant| mutated(mutant, &tree).map(drop))
        .with_context(|| format!("mutants in {}", args.file.display()))?;

    let output = Output::create(&cache, &args.test, &[&args.file])?;
    let workbench = request.set_up(&cache)?;
    let tester = Tester {
        stop_at_failure: !args.keep_going,
        ..Tester::new(&cache, &request, &args.test, &known)
    };
    let journal = Journal::open(&tester, &workbench, &tests)?;
    let mut outcomes = Outcomes {
        schema: 1,
        tree: workbench.source.description.clone(),
        compilers: workbench.tools.versions.clone(),
        planned: mutants.len(),
        mutants: Vec::new(),
    };
    for (number, mutant) in (1..).zip(&mutants).take_while(|_| !interrupt::requested()) {
        let (outcome, when) = match journal.recall(mutant) {
            Some(outcome) => (outcome, " earlier"),
            None => (
                Trial {
                    tester,
                    workbench: &workbench,
                    output: &output,
                    mutant,
                    number,
                }
                .run(&tests),
                "",
            ),
        };
        progress::note(format_args!(
            "{number}/{} {}: {}{when}",
            mutants.len(),
            mutant.id,
            report::mutants::name(outcome.status)
        ));
        if outcome.status != Fate::Error {
            journal.record(mutant, &outcome)?;
        }
        outcomes.mutants.push(outcome);
        output.save_progress(&outcomes)?;
    }
    if interrupt::requested() {
        progress::note("interrupted; the same command goes on from here");
    } else {
        journal.close(&mutants)?;
    }
    output.save(&outcomes)?;
    super::print(&report::mutants::render(&outcomes, &output.dir))?;
    Ok(outcomes.exit())
}

fn select(mut mutants: Vec<Mutant>, only: &[String]) -> Result<Vec<Mutant>> {
    let mut globs = Vec::new();
    for pattern in only {
        let glob = catalogue::glob(pattern)?;
        ensure!(
            mutants.iter().any(|mutant| glob.is_match(&mutant.id)),
            "no mutant's id matches {pattern:?}"
        );
        globs.push(glob);
    }
    mutants.retain(|mutant| only.is_empty() || globs.iter().any(|glob| glob.is_match(&mutant.id)));
    Ok(mutants)
}

/// The contents of a mutant's file with its change.
fn mutated(mutant: &Mutant, tree: &Path) -> Result<Vec<u8>> {
    let apply = || mutant.apply(&std::fs::read(tree.join(&mutant.file)).map_err(files::at(tree))?);
    apply().with_context(|| format!("{}: {}", mutant.title(), mutant.file))
}
