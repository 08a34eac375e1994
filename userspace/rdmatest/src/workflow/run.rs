// SPDX-License-Identifier: GPL-2.0-only

//! `run`: build, boot and test.

use super::Finished;
use super::series::Base;
use crate::host::cache::Cache;
use crate::host::files;
use crate::kernel::bundle::Bundle;
use crate::kernel::tools::{self, Requirement};
use crate::kernel::{self, Request};
use crate::model::catalogue::Selection;
use crate::model::config::Config;
use crate::model::results::Results;
use crate::model::target::{Flavour, Target};
use crate::runner::coverage::{self, Coverage};
use crate::runner::{self, Logs, Runner, Tested, plan};
use anyhow::{Result, ensure};
use std::io;
use std::path::{Path, PathBuf};

pub struct Options {
    pub selection: Selection,
    pub kernel: kernel::Options,
    pub runner: runner::Options,
    pub repeat: u32,
    pub strict: bool,
    pub coverage: bool,
    /// A revision or a file of results. Only what changed against it counts.
    pub base: Option<String>,
    /// Tests every commit after the base too.
    pub each: bool,
    /// Supplies the kernels, and the targets and flavours that `kernel` leaves empty.
    pub bundle: Option<PathBuf>,
}

pub fn run(mut options: Options) -> Result<Finished<Results>> {
    let tests = options.selection.to_run()?;
    let bundle = options
        .bundle
        .as_ref()
        .map(|path| open_bundle(path, &mut options.kernel))
        .transpose()?;
    let mut request = match options.base {
        Some(_) => Request::check_for_commits(&options.kernel)?,
        None => Request::check(&options.kernel)?,
    };
    request.extras.coverage = options.coverage;
    for (target, flavour) in request.kernels() {
        ensure!(
            !options.coverage || Config::requested(target, flavour).has("GCOV_KERNEL"),
            "--coverage cannot be used for {}: its kernel has no gcov",
            target.name
        );
        ensure!(
            bundle.iter().all(|(_, bundle)| bundle
                .manifest
                .kernels
                .contains(&(target.name.into(), flavour))),
            "the bundle has no {} {flavour} kernel",
            target.name
        );
    }
    ensure!(
        options.runner.duration.is_none() || tests.iter().any(|test| test.declared.duration != 0),
        "--duration is for tests such as 'soak.ipoib.*', and none is selected"
    );
    let plans = plan::for_kernels(&tests, &request.kernels(), options.repeat)?;
    let base = Base::find(&options, &request, &plans)?;

    let cache = Cache::open()?;
    let logs = Logs::create(&cache, options.runner.output.as_deref())?;
    let mut runner = Runner::new(&cache, &request, &options.runner);
    runner.seed = options
        .runner
        .seed
        .or(base.as_ref().and_then(Base::seed))
        .unwrap_or(runner.seed);
    if bundle.is_some() {
        let qemu =
            |target: &Target| Requirement::program(&target.machine.qemu, &target.machine.package);
        tools::provide(
            &cache,
            || request.targets.iter().map(qemu).collect(),
            options.kernel.offline,
        )?;
    }

    // So that even SIGKILL loses only the kernel in hand. The last save reports errors.
    let save_progress = |results: &Results| drop(logs.save(results));
    let test = || match bundle.as_ref().zip(options.bundle.as_ref()) {
        Some(((_, bundle), path)) => runner.test_supplied(
            bundle,
            &["--bundle".into(), path.display().to_string()],
            &plans,
            &logs,
            &save_progress,
        ),
        None => runner.test_tree(&request.origin, &plans, &logs, &save_progress),
    };
    let Tested {
        mut results,
        coverage,
    } = match base {
        Some(base) => base.compare(&runner, &plans, &logs, test),
        None => test(),
    };
    results.strict = options.strict;
    let covered = save_coverage(coverage, &logs, &mut results);
    let finished = Finished::save(results, logs);
    Ok(Finished {
        saved: covered.and(finished.saved),
        ..finished
    })
}

/// Also fills in the targets and flavours that the options leave to the bundle.
fn open_bundle(path: &Path, kernel: &mut kernel::Options) -> Result<(Cache, Bundle)> {
    let cache = Cache::open()?;
    let bundle = Bundle::unpack(&cache, path)?;
    let (names, flavours): (Vec<String>, Vec<Flavour>) =
        bundle.manifest.kernels.iter().cloned().unzip();
    if kernel.targets.is_empty() {
        kernel.targets = names;
    }
    if kernel.flavours.is_empty() {
        kernel.flavours = flavours;
    }
    Ok((cache, bundle))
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
    files::write_atomically(
        &logs.0.join(coverage::LCOV),
        all.lcov(&tree.path).as_bytes(),
    )?;
    results.coverage = Some(all.summary());
    Ok(())
}
