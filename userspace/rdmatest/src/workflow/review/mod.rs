// SPDX-License-Identifier: GPL-2.0-only

//! `review`: builds and tests a mailed series against its base, and finds which patch does what.

mod compiling;
mod exploring;
mod lines;
mod mailbox;
mod outcome;
mod series;
mod subject;
mod testing;

pub use outcome::{ChangedFile, Line, Reach, Review, Reviewed, Warning};

use super::Finished;
use crate::host::cache::Cache;
use crate::host::{files, interrupt};
use crate::kernel::source::{Origin, Patch, Source};
use crate::kernel::{self, Request, Workbench};
use crate::model::catalogue::Selection;
use crate::model::results::{Results, Status};
use crate::runner::coverage::Coverage;
use crate::runner::plan::{self, Case};
use crate::runner::{self, Logs, Runner};
use anyhow::{Context, Result};
use series::Series;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

pub struct Options {
    /// A file, a folder, `-`, or a range of commits.
    pub series: PathBuf,
    /// Takes the tree as it is, whatever `base-commit:` says.
    pub ignore_base: bool,
    /// For how long the changed functions are explored.
    pub explore: Option<std::time::Duration>,
    pub selection: Selection,
    pub kernel: kernel::Options,
    pub runner: runner::Options,
}

struct Reviewer<'a> {
    runner: Runner<'a>,
    plans: &'a [Vec<Case<'a>>],
}

/// The base with the series up to one patch.
struct Tree<'a> {
    title: String,
    origin: Origin,
    workbench: Workbench<'a>,
    logs: Logs,
}

/// Also returns the results of the whole series.
pub fn run(options: &Options) -> Result<(Finished<Review>, Results)> {
    let tests = options.selection.to_run()?;
    let mut request = Request::check(&kernel::Options {
        applied: Vec::new(),
        ..options.kernel.clone()
    })?;
    let series =
        read(&options.series, &request).with_context(|| options.series.display().to_string())?;
    let is_chosen =
        options.ignore_base || options.kernel.commit.is_some() || options.kernel.version.is_some();
    if let Some(base) = series.base.as_ref().filter(|_| !is_chosen) {
        let commit = |repository| Ok(request.commit(&repository, &repository.resolve(base)?));
        request.origin = request.origin.repository().and_then(commit).with_context(|| {
            format!("the series is based on {base:.40}; fetch that, or pass --commit REV or --ignore-base")
        })?;
    }
    request.apply(&options.kernel.applied)?;
    request.extras.coverage = true;
    let plans = plan::for_kernels(&tests, &request.kernels(), 1)?;

    let cache = Cache::open()?;
    let logs = Logs::create(&cache, options.runner.output.as_deref())?;
    let trees = apply(&series, &request, &cache, &logs)?;
    let runner = Runner {
        stacks: true,
        ..Runner::new(&cache, &request, &options.runner)
    };
    let reviewer = Reviewer {
        runner,
        plans: &plans,
    };
    let (mut review, results) = reviewer.review(series, &trees)?;
    if let Some(time) = options.explore {
        reviewer.explore(&trees, &tests, time, &mut review)?;
    }
    Ok((Finished::save(review, logs), results))
}

fn read(path: &Path, request: &Request) -> Result<Series> {
    let range = path
        .to_str()
        .and_then(|text| text.split_once(".."))
        .filter(|(from, _)| !path.exists() && !from.is_empty() && !from.ends_with('/'));
    let Some((from, to)) = range else {
        return Series::among(mailbox::split(&mailbox::load(path)?)?);
    };
    let repository = request.origin.repository().context("it is no file")?;
    let base = repository.resolve(from)?;
    let mails = repository.mails(
        &base,
        &repository.resolve(if to.is_empty() { "HEAD" } else { to })?,
    )?;
    // Whatever tags a commit's subject has, the range gives the order.
    let patches = Vec::from_iter(
        mailbox::split(&[mails])?
            .into_iter()
            .filter(|mail| !mail.patch.is_empty()),
    );
    Ok(Series {
        head: patches.first().context("it has no patch")?.clone(),
        base: Some(base),
        patches,
    })
}

/// The base, and then one tree for each patch. Every patch is tried before anything is installed or built.
fn apply<'a>(
    series: &Series,
    request: &'a Request,
    cache: &'a Cache,
    logs: &Logs,
) -> Result<Vec<Tree<'a>>> {
    let mut patches = Vec::new();
    let mut sources = vec![Source::open(
        cache,
        &request.origin,
        request.options.offline,
    )?];
    for (number, mail) in (1..).zip(&series.patches) {
        let file = logs.0.join(format!("patch-{number}/diff"));
        let mut add = || {
            files::write_atomically(&file, &mail.patch)?;
            patches.push(Patch::load(&file)?);
            sources[number - 1]
                .clone()
                .applied(cache, &patches[number - 1])
        };
        let source = add().with_context(|| {
            format!("patch {number}/{} {:?}", series.patches.len(), mail.subject)
        })?;
        sources.push(source);
    }
    let workbench = Workbench::set_up_for(cache, request, || Ok(sources[0].clone()))?;
    let tree = |(number, source): (usize, Source)| Tree {
        title: if number == 0 {
            "the base".into()
        } else {
            format!("patch {number}/{}", patches.len())
        },
        origin: request.origin.with(&patches[..number]),
        workbench: workbench.with_source(source),
        logs: logs.below(if number == 0 {
            "base".into()
        } else {
            format!("patch-{number}")
        }),
    };
    Ok(sources.into_iter().enumerate().map(tree).collect())
}

impl Reviewer<'_> {
    fn review(&self, series: Series, trees: &[Tree<'_>]) -> Result<(Review, Results)> {
        let (first, last) = (&trees[0], &trees[trees.len() - 1]);
        if let Some(complaint) = self.build(first)? {
            anyhow::bail!("the base does not build for {complaint}");
        }
        let base = self.test(first).results;
        let (mut patches, mut obstacles) = (Vec::<Reviewed>::new(), Vec::new());
        for (pair, mail) in trees.windows(2).zip(series.patches) {
            let was_building = patches.last().is_none_or(|before| before.builds);
            let patch = self.compile([&pair[0], &pair[1]], was_building, &mut obstacles)?;
            patches.push(Reviewed {
                subject: mail.subject,
                ..patch
            });
        }
        let tested = self.test(last);
        interrupt::check()?;
        let tip = tested.results;
        let mut coverage = Coverage::default();
        tested
            .coverage
            .into_iter()
            .try_for_each(|measured| measured.map(|measured| coverage.add(measured)))
            .context("cannot read the coverage")?;
        self.add_files(trees, &coverage, &mut patches)?;
        self.blame(trees, [&base, &tip], &mut patches)?;

        let review = Review {
            schema: 1,
            subject: series.head.subject,
            author: series.head.author,
            message_id: series.head.id,
            base: first.workbench.source.description.clone(),
            compilers: first.workbench.tools.versions.clone(),
            seed: self.runner.seed,
            kernels: self
                .runner
                .request
                .kernels()
                .iter()
                .map(|(target, flavour)| format!("{} {flavour}", target.name))
                .collect(),
            tests: tip.results.len() - tip.count(Status::Skip) - tip.count(Status::Error),
            patches,
            obstacles,
            explored: 0,
        };
        Ok((review, tip))
    }

    /// All that can be said about one patch without a guest.
    fn compile(
        &self,
        pair: [&Tree<'_>; 2],
        was_building: bool,
        obstacles: &mut Vec<String>,
    ) -> Result<Reviewed> {
        let after = pair[1];
        let complaint = self.build(after)?;
        let mut patch = Reviewed {
            file: after.patch().path.clone(),
            builds: complaint.is_none(),
            build_error: complaint.filter(|_| was_building),
            ..Reviewed::default()
        };
        let files = after.patch().files()?;
        let mut or_note = |what: &str, error: anyhow::Error| {
            crate::host::progress::note(format_args!("error: {error:#}"));
            obstacles.push(format!("{what} of {} could not be compared", after.title));
        };
        if patch.builds && was_building {
            patch.warnings = self
                .new_warnings(pair, &files)
                .map_err(|error| or_note("The warnings", error))
                .unwrap_or_default();
        }
        if files.iter().any(|name| name.starts_with("include/uapi/")) {
            patch.abi = self
                .header_changes(pair)
                .map_err(|error| or_note("The headers", error))
                .unwrap_or_default();
        }
        Ok(interrupt::check().map(|()| patch)?)
    }

    fn add_files(
        &self,
        trees: &[Tree<'_>],
        coverage: &Coverage,
        patches: &mut [Reviewed],
    ) -> Result<()> {
        let last = &trees[trees.len() - 1];
        let names = trees[1..]
            .iter()
            .map(|tree| tree.patch().files())
            .collect::<Result<Vec<_>, _>>()?;
        let mut built = BTreeSet::new();
        for (target, flavour) in self
            .runner
            .request
            .kernels()
            .into_iter()
            .filter(|_| patches.last().is_some_and(|patch| patch.builds))
        {
            let unknown = names
                .iter()
                .flatten()
                .map(String::as_str)
                .filter(|name| lines::is_code(name) && coverage.of(name).is_none());
            let unknown = Vec::from_iter(unknown.filter(|name| !built.contains(name)));
            if !unknown.is_empty() {
                built.extend(
                    last.workbench
                        .builder(target, flavour, &last.logs.0)
                        .compiled(unknown)?,
                );
            }
        }
        for ((pair, patch), names) in trees.windows(2).zip(patches).zip(&names) {
            for name in names {
                let text = |tree: &Tree<'_>| {
                    tree.workbench.source.file(name).map(|bytes| {
                        String::from_utf8_lossy(&bytes.unwrap_or_default()).into_owned()
                    })
                };
                let counts = coverage.of(name);
                let is_built = counts.is_some() || built.contains(name.as_str());
                patch.files.push(lines::changed_file(
                    name,
                    [&text(&pair[0])?, &text(&pair[1])?, &text(last)?],
                    is_built,
                    counts,
                ));
            }
        }
        Ok(())
    }
}

impl Tree<'_> {
    /// The patch that makes it from the tree before.
    fn patch(&self) -> &Patch {
        let Origin::Applied(_, patches) = &self.origin else {
            unreachable!("the base has no patch")
        };
        &patches[patches.len() - 1]
    }
}
