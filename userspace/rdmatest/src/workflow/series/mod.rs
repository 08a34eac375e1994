// SPDX-License-Identifier: GPL-2.0-only

//! `run --base` and `--each`: the trees that come before the one under test.

mod standing;

pub(super) use standing::Standing;

use super::run::Options;
use crate::host::{interrupt, progress};
use crate::kernel::Request;
use crate::kernel::source::Origin;
use crate::kernel::source::git::Repository;
use crate::model::comparison::{Change, Comparison, Kind, Step};
use crate::model::results::{Results, Status};
use crate::model::subject::Commit;
use crate::runner::plan::Case;
use crate::runner::{Logs, Runner, Tested};
use anyhow::{Context, Result, ensure};
use std::collections::BTreeMap;
use std::path::Path;

/// How many new failures of one commit are run again, and how often each runs in all.
const CHECKED_FAILURES: usize = 4;
const RUNS: u32 = 5;

pub(super) enum Base {
    Saved(Box<Results>),
    Commit(Series),
}

pub(super) struct Series {
    repository: Repository,
    base: Commit,
    /// With `--each`, the commits before the tree under test, parents first.
    between: Vec<Link>,
    last: Link,
}

/// A tree, and the commits that it is compared with.
#[derive(Default)]
struct Link {
    commit: Option<Commit>,
    parents: Vec<String>,
}

impl Base {
    pub fn find(
        options: &Options,
        request: &Request,
        plans: &[Vec<Case<'_>>],
    ) -> Result<Option<Self>> {
        let Some(name) = &options.base else {
            return Ok(None);
        };
        let find = || match Path::new(name) {
            path if path.exists() && !path.is_dir() => {
                ensure!(!options.each, "--each needs a revision, and this is a file");
                ensure!(
                    options.kernel.patches.is_empty() || options.kernel.commit.is_some(),
                    "--patch is for commits, and none is checked out"
                );
                Self::load(path, options, plans)
            }
            _ => {
                ensure!(
                    options.bundle.is_none(),
                    "there is no such file, and a bundle has no revisions"
                );
                let repository = request.origin.repository().context("it is no file")?;
                let base = repository.resolve(name).context("it is no file")?;
                Series::find(repository, &base, options.each, request).map(Self::Commit)
            }
        };
        let base = find().with_context(|| format!("--base {name}"))?;
        request.expect_patches()?;
        Ok(Some(base))
    }

    /// Keeps the results that this run selects, whether or not their tests still exist.
    fn load(path: &Path, options: &Options, plans: &[Vec<Case<'_>>]) -> Result<Self> {
        let mut saved = Results::load(path)?;
        let kernels: Vec<_> = plans
            .iter()
            .map(|cases| (cases[0].target.name, cases[0].flavour))
            .collect();
        let selects = options.selection.would_run()?;
        saved.results.retain(|result| {
            kernels.contains(&(&result.target, result.flavour)) && selects(result.test())
        });
        for (target, flavour) in kernels {
            ensure!(
                saved.covers(target, flavour),
                "it has none of the selected tests for {target} {flavour}"
            );
        }
        Ok(Self::Saved(saved.into()))
    }

    /// With the seed of saved results, tests draw what they drew then.
    pub fn seed(&self) -> Option<u64> {
        match self {
            Self::Saved(results) => Some(results.seed),
            Self::Commit(_) => None,
        }
    }

    /// Tests what comes before the tree that `test` tests, then that, and adds the changes to its results.
    pub fn compare(
        self,
        runner: &Runner<'_>,
        plans: &[Vec<Case<'_>>],
        logs: &Logs,
        test: impl FnOnce() -> Tested,
    ) -> Tested {
        match self {
            Self::Commit(series) => series.compare(runner, plans, logs, test),
            Self::Saved(saved) => {
                let mut tested = test();
                let (_, changes) =
                    Standing::of(&tested.results).after(&[&Standing::of(&saved)], "");
                tested.results.comparison = Some(Comparison {
                    base: saved.tree,
                    steps: vec![Step {
                        commit: None,
                        changes,
                    }],
                });
                tested
            }
        }
    }
}

impl Series {
    fn find(repository: Repository, base: &str, each: bool, request: &Request) -> Result<Self> {
        let base = repository.describe(base)?;
        let mut between = Vec::new();
        let mut last = Link::default();
        let (tip, dirty) = match &request.origin {
            Origin::Commit { id, .. } => (id.clone(), false),
            _ => (repository.resolve("HEAD")?, repository.is_dirty()?),
        };
        ensure!(
            tip == base.id || !repository.is_ancestor(&tip, &base.id)?,
            "{base} comes after the tree under test; are the two swapped?"
        );
        ensure!(
            tip != base.id || dirty || request.patches.is_empty(),
            "--patch is a build fix for both sides, which are then the same tree; to test a change, commit it"
        );
        if each {
            repository.expect_whole_history(&base.id, &tip)?;
            ensure!(
                repository.is_ancestor(&base.id, &tip)?,
                "--each needs an ancestor of the tree under test, and {base} is none"
            );
            for id in repository.ancestry(&tip, &[&base.id])? {
                between.push(Link {
                    commit: Some(repository.describe(&id)?),
                    parents: repository.parents(&id)?,
                });
            }
            last.parents.push(tip);
            last = between.pop_if(|_| !dirty).unwrap_or(last);
        }
        Ok(Self {
            repository,
            base,
            between,
            last,
        })
    }

    fn compare(
        self,
        runner: &Runner<'_>,
        plans: &[Vec<Case<'_>>],
        logs: &Logs,
        test: impl FnOnce() -> Tested,
    ) -> Tested {
        let origin_of = |commit: &Commit| runner.request.commit(&self.repository, &commit.id);
        let test_commit = |commit: &Commit| {
            progress::note(format_args!("testing {commit}"));
            let logs = logs.below(format_args!("commit-{:.12}", commit.id));
            let results = runner
                .test_tree(&origin_of(commit), plans, &logs, &|_| {})
                .results;
            if let Err(error) = logs.save(&results) {
                progress::note(format_args!("warning: {error}"));
            }
            results
        };
        let base = test_commit(&self.base);
        let at_base = Standing::of(&base);
        let mut standings = BTreeMap::new();
        let mut steps = Vec::new();
        let mut step = |link: &Link, origin: &Origin, results: &Results| {
            let mut parents: Vec<&Standing> = link
                .parents
                .iter()
                .map(|id| standings.get(id).unwrap_or(&at_base))
                .collect();
            parents.extend(parents.is_empty().then_some(&at_base));
            let id = link.commit.as_ref().map_or("", |commit| &commit.id);
            let (standing, mut changes) = Standing::of(results).after(&parents, id);
            let logs = logs.below(format_args!("again-{id:.12}"));
            count_recurrences(
                |plans| runner.test_tree(origin, plans, &logs, &|_| {}),
                plans,
                &mut changes,
            );
            standings.insert(id.to_owned(), standing);
            steps.push(Step {
                commit: link.commit.clone(),
                changes,
            });
        };
        for (link, commit) in self
            .between
            .iter()
            .filter_map(|link| Some((link, link.commit.as_ref()?)))
            .take_while(|_| !interrupt::requested())
        {
            step(link, &origin_of(commit), &test_commit(commit));
        }
        let mut tested = test();
        step(&self.last, &runner.request.origin, &tested.results);
        tested.results.comparison = Some(Comparison {
            base: base.tree,
            steps,
        });
        tested
    }
}

/// A failure that comes only at times may have been there before, unseen. Its status stays as it is.
pub(super) fn count_recurrences(
    test: impl FnOnce(&[Vec<Case<'_>>]) -> Tested,
    plans: &[Vec<Case<'_>>],
    changes: &mut [Change],
) {
    let failures = changes
        .iter_mut()
        .filter(|change| change.kind == Kind::NewlyFailing && change.after == Some(Status::Fail))
        // A subtest runs only with the test that has it.
        .filter(|change| plans.iter().flatten().any(|case| case.id() == change.case));
    let mut failures: Vec<&mut Change> = failures.take(CHECKED_FAILURES).collect();
    let again = |cases: &Vec<Case<'_>>| {
        cases
            .iter()
            .any(|case| failures.iter().any(|change| change.case == case.id()))
    };
    let plans: Vec<Vec<Case<'_>>> = plans
        .iter()
        .filter(|cases| again(cases))
        .map(|cases| {
            let chosen = cases.iter().filter(|case| {
                case.iteration == 1 && failures.iter().any(|change| change.case == case.id())
            });
            chosen
                .flat_map(|&case| (2..=RUNS).map(move |iteration| Case { iteration, ..case }))
                .collect()
        })
        .collect();
    if plans.is_empty() {
        return;
    }
    let results = test(&plans).results.results;
    for change in &mut failures {
        let count = |status| {
            results
                .iter()
                .filter(|result| result.status == status && result.id() == change.case)
                .count()
        };
        change.repeats = Some((
            count(Status::Fail),
            count(Status::Fail) + count(Status::Pass) + count(Status::Xpass),
        ));
    }
}
