// SPDX-License-Identifier: GPL-2.0-only

//! `mutate`: puts regressions into the kernel one at a time, and reports which the suite catches.

mod edit;
mod generate;
mod journal;
mod mutant;
mod needs;
mod outcome;
mod trial;

pub use mutant::{Mutant, load};
pub use outcome::{Catch, Fate, Outcome, Outcomes};

use super::Finished;
use super::sanitizers::{self, Sanitizers};
use crate::host::cache::Cache;
use crate::host::{files, interrupt, progress};
use crate::kernel::source::{Origin, Source};
use crate::kernel::{self, Request};
use crate::model::catalogue::Selection;
use crate::model::patterns;
use crate::model::target::Flavour;
use crate::runner::{self, Logs, Runner, Until};
use anyhow::{Context, Result, ensure};
use journal::Journal;
use std::cell::RefCell;
use std::path::{Path, PathBuf};
use std::time::Duration;
use trial::Trial;

/// The name of the generated mutants in the output folder.
const GENERATED: &str = "mutants.toml";

pub enum Mutants {
    File(PathBuf),
    /// So many are drawn from the source.
    Generated(usize),
}

pub struct Options {
    pub mutants: Mutants,
    /// For how long each survivor is explored.
    pub explore: Option<Duration>,
    /// Globs over their ids. With none, all are taken.
    pub only: Vec<String>,
    /// Runs every test, and not only until one catches the mutant.
    pub keep_going: bool,
    pub selection: Selection,
    pub kernel: kernel::Options,
    pub runner: runner::Options,
}

pub fn run(mut options: Options) -> Result<Finished<Outcomes>> {
    let wants_um = sanitizers::default_targets(&mut options.kernel, "all")
        && options.kernel.flavours.contains(&Flavour::Debug);
    let options = &options;
    let count = match &options.mutants {
        Mutants::File(file) => return run_file(options, file, &options.runner, wants_um),
        Mutants::Generated(count) => *count,
    };
    let (tests, request) = (
        options.selection.to_run()?,
        Request::check(&options.kernel)?,
    );
    let cache = Cache::open()?;
    let source = Source::open(&cache, &request.origin, options.kernel.offline)?;
    let seed = Runner::new(&cache, &request, &options.runner).seed;
    let Logs(folder) = Logs::create(&cache, options.runner.output.as_deref())?;
    let file = folder.join(GENERATED);
    files::write_atomically(
        &file,
        generate::generate(&source, &tests, count, seed)?.as_bytes(),
    )?;
    progress::note(format_args!("the mutants are in {}", file.display()));
    let runner = runner::Options {
        seed: Some(seed),
        output: Some(folder),
        ..options.runner.clone()
    };
    run_file(options, &file, &runner, wants_um)
}

fn run_file(
    options: &Options,
    file: &Path,
    runner: &runner::Options,
    wants_um: bool,
) -> Result<Finished<Outcomes>> {
    let mutants = select(load(file)?, &options.only)?;
    let tests = options
        .selection
        .to_run_for(mutants.iter().map(|mutant| mutant.file.as_str()))?;
    let mut request = Request::check(&options.kernel)?;
    request.provide_for(&tests);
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
        origin => Source::open(&cache, origin, options.kernel.offline)?.top,
    };
    mutants
        .iter()
        .try_for_each(|mutant| mutated(mutant, &tree).map(drop))
        .with_context(|| format!("mutants in {}", file.display()))?;

    let logs = Logs::create(&cache, runner.output.as_deref())?;
    let workbench = request.set_up(&cache)?;
    let runner = Runner {
        traces: true,
        in_order: !options.keep_going,
        until: if options.keep_going {
            Until::End
        } else {
            Until::Failure
        },
        ..Runner::new(&cache, &request, runner)
    };
    let um = match wants_um && mutants.iter().any(Mutant::can_show_on_um) {
        true => Sanitizers::try_out(&runner, &workbench, &tests, &logs)?.ok(),
        false => None,
    };
    let journal = |explore| Journal::open(&runner, &workbench, &tests, explore, um.is_some());
    let mut outcomes = Outcomes {
        schema: 1,
        tree: workbench.source.description.clone(),
        compilers: workbench.tools.versions.clone(),
        planned: mutants.len(),
        mutants: Vec::new(),
    };
    let unchanged = RefCell::default();
    let tests_for = |mutant: &Mutant| options.selection.to_run_for([mutant.file.as_str()]);
    let trial = |index: usize| Trial {
        runner,
        workbench: &workbench,
        logs: &logs,
        um: um.as_ref().filter(|_| mutants[index].can_show_on_um()),
        unchanged: &unchanged,
        mutant: &mutants[index],
        number: index + 1,
        passes: 0.into(),
    };
    // All meet the tests before any is explored, since that takes another build of the RDMA modules.
    let phases = Vec::from_iter([None].into_iter().chain(options.explore.map(Some)));
    for &explore in &phases {
        let journal = journal(explore);
        for (index, mutant) in mutants
            .iter()
            .enumerate()
            .take_while(|_| !interrupt::requested())
        {
            let (recalled, tests) = (journal.recall(mutant), tests_for(mutant)?);
            let when = if recalled.is_some() { " earlier" } else { "" };
            match (recalled, explore) {
                (Some(outcome), Some(_)) => outcomes.mutants[index] = outcome,
                (recalled, None) => outcomes
                    .mutants
                    .push(recalled.unwrap_or_else(|| trial(index).run(&tests))),
                (None, Some(time)) if outcomes.mutants[index].status == Fate::Survived => {
                    trial(index).explore(&tests, time, &mut outcomes.mutants[index]);
                }
                (None, Some(_)) => continue,
            }
            let outcome = &outcomes.mutants[index];
            let how = if explore.is_some() {
                " in the explorer"
            } else {
                ""
            };
            progress::note(format_args!(
                "{}/{} {}: {}{how}{when}",
                index + 1,
                mutants.len(),
                mutant.id,
                outcome.status.name()
            ));
            if outcome.status != Fate::Error {
                journal.record(mutant, outcome)?;
            }
            logs.save(&outcomes)?;
        }
    }
    if interrupt::requested() {
        progress::note("interrupted; the same command goes on from here");
    } else {
        phases
            .into_iter()
            .try_for_each(|explore| journal(explore).close(&mutants))?;
    }
    Ok(Finished::save(outcomes, logs))
}

fn select(mut mutants: Vec<Mutant>, only: &[String]) -> Result<Vec<Mutant>> {
    for pattern in only {
        let glob = patterns::globs(&[pattern])?;
        ensure!(
            mutants.iter().any(|mutant| glob.is_match(&mutant.id)),
            "no mutant's id matches {pattern:?}"
        );
    }
    let globs = patterns::globs(only)?;
    mutants.retain(|mutant| only.is_empty() || globs.is_match(&mutant.id));
    Ok(mutants)
}

/// The contents of a mutant's file with its change.
fn mutated(mutant: &Mutant, tree: &Path) -> Result<Vec<u8>> {
    let apply = || mutant.apply(&std::fs::read(tree.join(&mutant.file)).map_err(files::at(tree))?);
    apply().with_context(|| format!("{}: {}", mutant.title(), mutant.file))
}
