// SPDX-License-Identifier: GPL-2.0-only

//! `review`: builds and tests each patch of a series, and finds which of them does what.

mod compiling;
mod exploring;
mod lines;
mod outcome;
mod own_tests;
mod series;
mod testing;
mod trees;

pub use outcome::{ChangedFile, Line, Reach, Review, Reviewed, Warning};
pub use series::Address;

use super::Finished;
use super::sanitizers::{self, Sanitizers};
use crate::compare::Statuses;
use crate::host::cache::Cache;
use crate::host::progress;
use crate::host::sandbox::Sandbox;
use crate::kernel::source::{Patch, Source};
use crate::kernel::tools::{self, requirements_of_review};
use crate::kernel::{self, Request, Workbench};
use crate::model::catalogue::{Selection, Test};
use crate::model::results::Results;
use crate::model::target::{Flavour, Target};
use crate::runner::plan::{self, Case};
use crate::runner::{self, Logs, Runner};
use anyhow::{Context, Result, anyhow, ensure};
use series::{Input, Mail, Series};
use std::cell::RefCell;
use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;
use trees::{Tree, Trees};

pub struct Options {
    /// A file, a folder, `-`, or a range of commits.
    pub series: PathBuf,
    /// Takes the tree as it is, whatever `base-commit:` says.
    pub ignore_base: bool,
    /// Runs the series' code with the user's rights.
    pub no_sandbox: bool,
    pub strict: bool,
    /// For how long the changed functions are explored.
    pub explore: Duration,
    pub selection: Selection,
    pub kernel: kernel::Options,
    pub runner: runner::Options,
}

/// A review whose options are sound.
pub struct Checked {
    options: Options,
    /// Without the `applied` patches, which go between its tree and the series.
    request: Request,
    applied: Vec<Patch>,
    input: Input,
    wants_um: bool,
}

struct Reviewer<'a> {
    runner: Runner<'a>,
    kernels: &'a [(&'a Target, Flavour)],
    plans: &'a [Vec<Case<'a>>],
    tests: &'a [Test],
    /// For how long each patch is explored.
    explore: Duration,
    /// Every file that the series changes.
    names: &'a BTreeSet<String>,
    /// Each check that could not be made.
    obstacles: RefCell<Vec<String>>,
}

impl Checked {
    /// Builds and writes nothing.
    pub fn new(mut options: Options) -> Result<Self> {
        let wants_um = sanitizers::default_targets(&mut options.kernel, "x86_64");
        let request = Request::check(&kernel::Options {
            applied: Vec::new(),
            ..options.kernel.clone()
        })?;
        // The tests that a series brings are known only once it has been read.
        let Selection {
            globs, excludes, ..
        } = &options.selection;
        if !globs.iter().chain(excludes).any(|glob| Test::is_own(glob)) {
            plan::for_kernels(&options.selection.to_run()?, &request.kernels(), 1)?;
        }
        let input = Input::find(&options.series, &request.origin)
            .with_context(|| options.series.display().to_string())?;
        let applied = options.kernel.applied.iter().map(|path| Patch::load(path));
        Ok(Self {
            applied: applied.collect::<Result<_, _>>().context("--apply")?,
            options,
            request,
            input,
            wants_um,
        })
    }

    /// Also returns the results of the whole series.
    pub fn run(mut self) -> Result<(Finished<Review>, Results)> {
        if !self.options.no_sandbox {
            Sandbox::check().map_err(|why| {
                anyhow!("this host cannot contain a series, since {why}. If you trust this one, pass --no-sandbox")
            })?;
        }
        let cache = Cache::open()?;
        let offline = self.request.options.offline;
        let provide =
            |has_mail| tools::provide(&cache, || requirements_of_review(has_mail), offline);
        provide(false)?;
        let series = (self.input.read(|| Ok(provide(true)?)))
            .with_context(|| self.options.series.display().to_string())?;
        let ignored_base = self.choose_base(&series.head)?;
        let missing_prerequisites = self.missing_prerequisites(&series.head)?;
        let Self {
            mut options,
            mut request,
            applied,
            wants_um,
            ..
        } = self;
        request.extras.coverage = true;

        // Every patch is tried before the tools are installed and anything is built.
        let logs = Logs::create(&cache, options.runner.output.as_deref())?;
        let source = Source::open(&cache, &request.origin, offline)?;
        let base_source = source.clone().with_patches(&cache, &applied)?;
        let tried = trees::try_patches(&series, base_source.clone(), &cache, &logs);
        let patches = tried.map_err(|error| match missing_prerequisites.join(", ").as_str() {
            "" => error,
            ids => error.context(format!("the series may lack its prerequisites, {ids}")),
        })?;
        let mut names = BTreeSet::new();
        for patch in &patches {
            names.extend(patch.files()?);
        }

        let last = || base_source.clone().with_patches(&cache, &patches);
        let brought = own_tests::copy(last, &names, &logs.0.join("tests"), options.no_sandbox);
        let brought = brought.context("the series' tests")?;
        options.runner.given.extend(brought.tests);
        options.selection.own = runner::Given::tests(&options.runner.given)?;
        let tests = options
            .selection
            .to_run_for(names.iter().map(String::as_str))?;
        // The protocols run on um, so the kernel beside that needs them only if um fails.
        let without_protocols = options.selection.to_run()?;
        request.provide_for(if wants_um { &without_protocols } else { &tests });
        let workbench = Workbench::set_up_for(&cache, &request, || Ok(source))?;
        let new_sandbox = || {
            workbench
                .tools
                .new_sandbox(&cache, &request.targets, &request.options.make)
        };
        let sandbox = (!options.no_sandbox)
            .then(new_sandbox)
            .transpose()?
            .map(Arc::new);
        // The base's guests are confined too, so that the sandbox makes no difference between the two.
        let runner = runner::Options {
            sandbox: sandbox.clone(),
            ..options.runner
        };
        let runner = Runner {
            stacks: true,
            traces: true,
            counts_only_passes: true,
            ..Runner::new(&cache, &request, &runner)
        };
        let try_um = || try_um(&runner, &workbench, &tests, &names, &logs);
        let um = wants_um.then(try_um).transpose()?;
        let without_um = um.as_ref().and_then(|um| um.as_ref().err()).cloned();
        let um = um.and_then(Result::ok);
        let mut targets = request.targets.clone();
        for target in targets.iter_mut().filter(|_| um.is_none()) {
            target.is_full |= target.needs_full_kernel_for(&tests);
        }
        let mut kernels = request.kernels_of(&targets);
        let mut plans = plan::for_kernels(&tests, &kernels, 1)?;
        if let Some(um) = &um {
            kernels.push(um.kernel());
            for cases in &mut plans {
                cases.retain(|case| !um.makes_needless(case));
            }
            plans.push(um.cases(&tests));
            plans.retain(|cases| !cases.is_empty());
        }
        let reviewer = Reviewer {
            runner,
            kernels: &kernels,
            plans: &plans,
            tests: &tests,
            explore: options.explore / patches.len().max(1) as u32,
            names: &names,
            obstacles: RefCell::new(brought.left_out),
        };
        let base_logs = logs.below("base");
        let extras = reviewer.extras_to_count(&workbench, &base_logs)?;
        let own = Tree {
            title: "the base".into(),
            origin: request.origin.clone(),
            workbench: workbench.with_extras(&extras),
            logs: base_logs,
        };
        reviewer.warm_up(&own)?;
        // A prerequisite comes from the same stranger as the series.
        let mut base = Tree {
            origin: own.origin.with(&applied),
            workbench: own.workbench.with_source(base_source),
            ..own
        };
        base.workbench.tools.sandbox = sandbox.clone().filter(|_| !applied.is_empty());
        let trees = Trees {
            cache: &cache,
            base,
            patches: &patches,
            sandbox,
            logs: &logs,
        };

        let mut review = Review {
            ignored_base,
            missing_prerequisites,
            globs: options.selection.globs,
            excludes: options.selection.excludes,
            strict: options.strict,
            seed: reviewer.runner.seed,
            without_um,
            kernels: kernels
                .iter()
                .map(|(target, flavour)| format!("{} {flavour}", target.name))
                .collect(),
            ..empty_review(series.head.clone(), &trees.base.workbench)
        };
        let results = reviewer.review(&series, &trees, &mut review)?;

        review.obstacles = reviewer.obstacles.take();
        Ok((Finished::save(review, logs.clone()), results))
    }

    fn has_own_base(&self) -> bool {
        let kernel = &self.options.kernel;
        self.options.ignore_base || kernel.commit.is_some() || kernel.version.is_some()
    }

    /// Takes the base that the series names, or returns it if the user has chosen another.
    fn choose_base(&mut self, head: &Mail) -> Result<Option<String>> {
        let Some(base) = head.base.as_ref().filter(|_| !self.has_own_base()) else {
            return Ok(head.base.clone());
        };
        let request = &mut self.request;
        let commit = |repository| Ok(request.commit(&repository, &repository.resolve(base)?));
        request.origin = request.origin.repository().and_then(commit).with_context(|| {
            format!("the series is based on {base:.40}; fetch that, or pass --commit REV or --ignore-base")
        })?;
        Ok(None)
    }

    /// The base that the series names lacks them, and a patch might be blamed for that. One of the user's may have them.
    fn missing_prerequisites(&self, head: &Mail) -> Result<Vec<String>> {
        let mut missing = head.prerequisites.clone();
        for patch in &self.applied {
            let ids = patch.ids()?;
            missing.retain(|id| !ids.contains(id));
        }
        ensure!(
            missing.is_empty() || self.has_own_base(),
            "a prerequisite is missing: the series needs the patches with the ids {}. Give them with --apply, \
             or choose a tree that has them with --commit REV or --ignore-base",
            missing.join(", ")
        );
        Ok(missing)
    }
}

/// For a series that changes the files of these `names`.
fn try_um(
    runner: &Runner<'_>,
    workbench: &Workbench<'_>,
    tests: &[Test],
    names: &BTreeSet<String>,
    logs: &Logs,
) -> Result<Result<Sanitizers, String>> {
    // Our patches to those might no longer apply, and they would shift the counted lines.
    if names.iter().any(|name| name.starts_with("arch/um/")) {
        return Ok(Err(
            "the series changes arch/um, which rdmatest patches itself".into(),
        ));
    }
    Sanitizers::try_out(runner, workbench, tests, logs)
}

/// A review that answers the mail `head`, and has found nothing yet.
fn empty_review(head: Mail, base: &Workbench<'_>) -> Review {
    let bracketed = |id: &String| format!("<{id}>");
    Review {
        schema: 1,
        subject: head.subject,
        author: head.from.first().map(|address| address.email.clone()),
        message_id: head.id.as_ref().map(bracketed),
        references: head
            .references
            .iter()
            .chain(&head.id)
            .map(bracketed)
            .collect(),
        to: head.from,
        cc: head.recipients,
        base: base.source.description.clone(),
        ignored_base: None,
        missing_prerequisites: Vec::new(),
        globs: Vec::new(),
        excludes: Vec::new(),
        strict: false,
        compilers: base.tools.versions.clone(),
        seed: 0,
        kernels: Vec::new(),
        without_um: None,
        tests: 0,
        failed_before: Vec::new(),
        patches: Vec::new(),
        obstacles: Vec::new(),
        explored: 0,
    }
}

impl Reviewer<'_> {
    /// Fills in what is found on the base and with each patch. Returns the results of the last.
    fn review(&self, series: &Series, trees: &Trees<'_>, review: &mut Review) -> Result<Results> {
        if let Some(complaint) = self.build(&trees.base)? {
            anyhow::bail!("the base does not build for {complaint}");
        }
        let mut last = self.test(&trees.base, true)?;
        review.failed_before = testing::failures(&last.results).into_iter().collect();
        let mut statuses = Statuses::of(&last.results);
        // The results of the last tree that built, if that is not the last tree.
        let mut last_built = None;
        trees.walk(|index, pair| {
            let changed = trees.patches[index].files()?;
            let was_building = review.patches.last().is_none_or(|before| before.builds);
            let mut patch = Reviewed {
                subject: series.patches[index].0.subject.clone(),
                claims_fix: series.patches[index].0.claims_fix,
                file: trees.patches[index].path.clone(),
                ..self.compile(pair, &changed, was_building)?
            };
            let mut now = self.test(pair[1], patch.builds)?;
            if patch.builds && was_building && !self.explore.is_zero() {
                let is_counted = |name: &&String| {
                    let file = ChangedFile::between(name, &last.files[*name], &now.files[*name]);
                    matches!(file.reach, Reach::Run | Reach::NotRun)
                };
                let counted = Vec::from_iter(changed.iter().filter(is_counted).map(String::as_str));
                let explored = self.explore(pair, &counted, &mut patch);
                crate::host::interrupt::check()?;
                let (programs, scripts) = self.or_obstacle(
                    format!("The explorer could not run on {}", pair[1].title),
                    explored,
                );
                review.explored += programs;
                self.count_lines_of(&scripts, pair[1], &mut now)?;
            }
            for file in review
                .patches
                .iter_mut()
                .flat_map(|earlier| &mut earlier.files)
            {
                file.follow(&last.files[&file.name], &now.files[&file.name]);
            }
            for name in &changed {
                patch.files.push(ChangedFile::between(
                    name,
                    &last.files[name],
                    &now.files[name],
                ));
            }
            let before = std::mem::replace(&mut last, now).results;
            let before = last_built.take().unwrap_or(before);
            if patch.builds {
                let results = [&before, &last.results];
                let trees = (Some(pair[0]).filter(|_| was_building), pair[1]);
                self.blame(trees, results, &mut statuses, &review.patches, &mut patch)?;
            } else {
                last_built = Some(before);
            }
            review.tests = patch.tests;
            review.patches.push(patch);
            Ok(())
        })?;
        Ok(last.results)
    }

    /// What `check` has found, or else nothing and a note in the reply.
    fn or_obstacle<T: Default>(&self, obstacle: String, check: Result<T>) -> T {
        check.unwrap_or_else(|error| {
            progress::note(format_args!("error: {obstacle}: {error:#}"));
            self.obstacles.borrow_mut().push(obstacle);
            T::default()
        })
    }
}
