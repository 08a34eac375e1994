// SPDX-License-Identifier: GPL-2.0-only

//! `run`: build, boot and test.

use super::Finished;
use super::series::Base;
use crate::compare::Subject;
use crate::host::cache::Cache;
use crate::host::files;
use crate::kernel::{self, Request};
use crate::model::catalogue::Selection;
use crate::model::config::Config;
use crate::model::results::shard::Shard;
use crate::model::results::{Results, Status};
use crate::runner::coverage::{self, Coverage};
use crate::runner::{self, Logs, RESULTS, Runner, Tested, Until, plan};
use anyhow::{Result, ensure};
use std::io;
use std::path::PathBuf;

pub struct Options {
    pub selection: Selection,
    pub kernel: kernel::Options,
    pub runner: runner::Options,
    pub repeat: u32,
    pub shard: Option<Shard>,
    pub strict: bool,
    pub fail_on_xpass: bool,
    /// Skips all that is left after the first failure.
    pub fail_fast: bool,
    pub coverage: bool,
    /// A revision or a file of results. Only what changed against it counts.
    pub base: Option<String>,
    /// Tests every commit after the base too.
    pub each: bool,
    /// Supplies the kernels, and the targets and flavours that `kernel` leaves empty.
    pub bundle: Option<PathBuf>,
    /// What holds a built kernel, if that is to be taken.
    pub prebuilt: Vec<PathBuf>,
}

pub fn run(mut options: Options) -> Result<Finished<Results>> {
    let tests = options.selection.to_run()?;
    let built = Subject::built(
        options.bundle.as_deref(),
        &options.prebuilt,
        &mut options.kernel,
    )?;
    let mut request = match options.base {
        Some(_) => Request::check_for_commits(&options.kernel)?,
        None => Request::check(&options.kernel)?,
    };
    if built.is_none() {
        request.provide_for(&tests);
    }
    request.extras.coverage = options.coverage;
    for (target, flavour) in request.kernels() {
        ensure!(
            !options.coverage || Config::requested(target, flavour).has("GCOV_KERNEL"),
            "--coverage cannot be used for {}: its kernel has no gcov",
            target.name
        );
    }
    ensure!(
        options.runner.duration.is_none() || tests.iter().any(|test| test.declared.duration != 0),
        "--duration is for tests such as 'soak.ipoib.*', and none is selected"
    );
    let mut plans = plan::for_kernels(&tests, &request.kernels(), options.repeat)?;
    let shards = options
        .shard
        .map(|shard| plan::keep_shard(&mut plans, shard))
        .transpose()?;
    let base = Base::find(&options, &request, &plans)?;

    let cache = Cache::open()?;
    let logs = Logs::create(&cache, options.runner.output.as_deref())?;
    let mut runner = Runner::new(&cache, &request, &options.runner);
    runner.seed = options
        .runner
        .seed
        .or(base.as_ref().and_then(Base::seed))
        .unwrap_or(runner.seed);
    runner.stacks = true;
    runner.traces = base.is_some();
    let subject = built.unwrap_or_else(|| Subject::Source(request.origin.clone()));
    if options.fail_fast {
        runner.until = Until::Failure;
    }
    subject.provide(&request)?;

    // So that even SIGKILL loses only the kernel in hand. The last save reports errors.
    let save_progress = |results: &Results| drop(logs.save(results));
    let test = || subject.test(&runner, &plans, &logs, &save_progress);
    let Tested {
        mut results,
        coverage,
    } = match base {
        Some(base) => base.compare(&runner, &subject, &plans, &logs, test),
        None => test(),
    };
    results.strict = options.strict;
    results.shards = shards.unwrap_or_default();
    let (selected_by, saved) = (subject.options(), logs.0.join(RESULTS));
    for result in &mut results.results {
        if result.status == Status::Fail && result.console.is_some() {
            result.replay = Some(runner.replay_for(&selected_by, &saved, result));
        }
    }
    if options.fail_on_xpass {
        results.fail_each_xpass();
    }
    let covered = save_coverage(coverage, &logs, &mut results);
    let finished = Finished::save(results, logs);
    Ok(Finished {
        saved: covered.and(finished.saved),
        ..finished
    })
}

fn save_coverage(
    measured: Vec<io::Result<Coverage>>,
    logs: &Logs,
    results: &mut Results,
) -> io::Result<()> {
    let Some(tree) = results.tree.as_ref().filter(|_| !measured.is_empty()) else {
        return Ok(());
    };
    let mut all = Coverage::default();
    for coverage in measured {
        all.add(
            coverage
                .map_err(|error| io::Error::other(format!("cannot read the coverage: {error}")))?,
        );
    }
    all.keep_rdma_code();
    files::write_atomically(
        &logs.0.join(coverage::LCOV),
        all.lcov(&tree.path).as_bytes(),
    )?;
    results.coverage = Some(all.summary());
    Ok(())
}
