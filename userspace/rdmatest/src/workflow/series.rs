// SPDX-License-Identifier: GPL-2.0-only

//! `run --base` and `--each`: the trees that come before the one under test.

use super::run::Options;
use crate::compare::{Confirmer, Statuses, Subject, answers, compare};
use crate::host::{interrupt, progress};
use crate::kernel::Request;
use crate::kernel::source::Origin;
use crate::kernel::source::git::Repository;
use crate::model::comparison::{Comparison, Differences, Step};
use crate::model::results::Results;
use crate::model::subject::Commit;
use crate::runner::plan::Case;
use crate::runner::{Logs, Runner, Tested};
use anyhow::{Context, Result, ensure};
use std::collections::BTreeMap;
use std::path::Path;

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

    /// Tests what comes before the `subject` that `test` tests, then that, and adds the changes to its results.
    pub fn compare(
        self,
        runner: &Runner<'_>,
        subject: &Subject<'_>,
        plans: &[Vec<Case<'_>>],
        logs: &Logs,
        test: impl FnOnce() -> Tested,
    ) -> Tested {
        let saved = match self {
            Self::Commit(series) => return series.compare(runner, subject, plans, logs, test),
            Self::Saved(saved) => saved,
        };
        let mut tested = test();
        let mut differences = compare(&saved, &tested.results);
        // With another seed, tests draw other values.
        differences.answers.retain(|_| saved.seed == runner.seed);
        let confirmer = Confirmer {
            runner: *runner,
            plans,
            logs: logs.below("again"),
            before: None,
            after: Some(subject),
        };
        confirmer.confirm(&mut differences);
        tested.results.comparison = Some(Comparison {
            base: saved.tree,
            steps: vec![Step {
                commit: None,
                differences,
            }],
        });
        tested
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
        subject: &Subject<'_>,
        plans: &[Vec<Case<'_>>],
        logs: &Logs,
        test: impl FnOnce() -> Tested,
    ) -> Tested {
        let source_of = |id: &str| Subject::Source(runner.request.commit(&self.repository, id));
        let test_commit = |commit: &Commit| {
            progress::note(format_args!("testing {commit}"));
            let logs = logs.below(format_args!("commit-{:.12}", commit.id));
            let results = source_of(&commit.id)
                .test(runner, plans, &logs, &|_| {})
                .results;
            if let Err(error) = logs.save(&results) {
                progress::note(format_args!("warning: {error}"));
            }
            results
        };
        let base = test_commit(&self.base);
        let at_base = Statuses::of(&base);
        let mut statuses = BTreeMap::new();
        let mut steps = Vec::new();
        // Traces are large, so only those of the base and of the `latest` commit are kept.
        let mut step = |link: &Link,
                        after: &Subject<'_>,
                        results: &Results,
                        latest: &Option<(&str, Results)>| {
            let mut parents = Vec::from_iter(
                link.parents
                    .iter()
                    .map(|id| statuses.get(id).unwrap_or(&at_base)),
            );
            parents.extend(parents.is_empty().then_some(&at_base));
            let id = link.commit.as_ref().map_or("", |commit| &commit.id);
            let (own, changes) = Statuses::of(results).after(&parents, id);
            let parent = match (&link.parents[..], latest) {
                ([parent], Some((id, results))) if parent == id => Some((*id, results)),
                ([parent], _) if *parent != self.base.id => None,
                ([] | [_], _) => Some((&*self.base.id, &base)),
                _ => None,
            };
            let answers = parent
                .map(|(_, before)| answers::between(before, results))
                .unwrap_or_default();
            let mut differences = Differences { changes, answers };
            let before = parent.map(|(id, _)| source_of(id));
            let logs = logs.below(format_args!("again-{id:.12}"));
            Confirmer {
                runner: *runner,
                plans,
                logs,
                before: before.as_ref(),
                after: Some(after),
            }
            .confirm(&mut differences);
            statuses.insert(id.to_owned(), own);
            steps.push(Step {
                commit: link.commit.clone(),
                differences,
            });
        };
        let mut latest = None;
        for link in self.between.iter().take_while(|_| !interrupt::requested()) {
            if let Some(commit) = &link.commit {
                let results = test_commit(commit);
                step(link, &source_of(&commit.id), &results, &latest);
                latest = Some((&commit.id, results));
            }
        }
        let mut tested = test();
        step(&self.last, subject, &tested.results, &latest);
        tested.results.comparison = Some(Comparison {
            base: base.tree,
            steps,
        });
        tested
    }
}
