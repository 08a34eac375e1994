// SPDX-License-Identifier: GPL-2.0-only

//! `run`: build, boot, test, report.

mod base;

use super::tester::{Output, Tested, Tester};
use super::workbench::Request;
use crate::build::Config;
use crate::bundle::Bundle;
use crate::cli::RunArgs;
use crate::coverage::{self, Coverage};
use crate::host::cache::Cache;
use crate::host::{files, progress};
use crate::judge::known_issues::KnownIssues;
use crate::results::{Exit, Results};
use crate::target::{Flavour, Target};
use crate::tools::{self, Requirement};
use crate::{catalogue, plan, report};
use anyhow::{Result, ensure};
use base::Base;
use std::io;
use std::path::Path;

pub fn run(mut args: RunArgs) -> Result<Exit> {
    let tests = catalogue::select_to_run(&args.selection.globs, &args.selection.exclude)?;
    let bundle = args
        .bundle
        .clone()
        .map(|path| open_bundle(&path, &mut args))
        .transpose()?;
    let mut request = match args.base {
        Some(_) => Request::check_for_commits(&args.kernel)?,
        None => Request::check(&args.kernel)?,
    };
    request.extras.coverage = args.coverage;
    for (target, flavour) in request.kernels() {
        ensure!(
            !args.coverage || Config::requested(target, flavour).has("GCOV_KERNEL"),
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
        args.test.duration.is_none() || tests.iter().any(|test| test.declared.duration != 0),
        "--duration is for tests such as 'soak.ipoib.*', and none is selected"
    );
    let known = KnownIssues::load(&args.test.known_issues)?;
    let plans = plan::for_kernels(&tests, &request.kernels(), args.repeat)?;
    let base = Base::find(&args, &request, &plans)?;

    let cache = Cache::open()?;
    let inputs: Vec<&Path> = args
        .base
        .iter()
        .map(Path::new)
        .chain(args.bundle.as_deref())
        .collect();
    let output = Output::create(&cache, &args.test, &inputs)?;
    let reports = report::Files::open(&args.formats, &inputs)?;
    let mut tester = Tester::new(&cache, &request, &args.test, &known);
    tester.seed = args
        .test
        .seed
        .or(base.as_ref().and_then(Base::seed))
        .unwrap_or(tester.seed);
    if bundle.is_some() {
        let qemu =
            |target: &Target| Requirement::program(&target.machine.qemu, &target.machine.package);
        tools::provide(
            &cache,
            || request.targets.iter().map(qemu).collect(),
            args.kernel.offline,
        )?;
    }

    // So that even SIGKILL loses only the kernel in hand. The last save reports errors.
    let save_progress = |results: &Results| drop(output.save_progress(results));
    let test = || match bundle.as_ref().zip(args.bundle.as_ref()) {
        Some(((_, bundle), path)) => tester.test_supplied(
            bundle,
            &["--bundle".into(), path.display().to_string()],
            &plans,
            &output.logs(),
            &save_progress,
        ),
        None => tester.test_tree(&request.origin, &plans, &output.logs(), &save_progress),
    };
    let Tested {
        mut results,
        coverage,
    } = match base {
        Some(base) => base.compare(&tester, &plans, &output.logs(), test),
        None => test(),
    };
    results.strict = args.strict;
    let covered = save_coverage(coverage, &output, &mut results);

    let saved = output.save(&results).and(reports.write(&results));
    let printed = super::print(&report::text::render(&results, &known, Some(&output.dir)));
    conclude(results.exit(), covered.and(saved).and(printed))
}

/// A report that could not be written takes a green verdict away, and leaves a red one.
pub(super) fn conclude(exit: Exit, written: io::Result<()>) -> Result<Exit> {
    match (written, exit) {
        (Ok(()), exit) => Ok(exit),
        (Err(error), Exit::Failed) => {
            progress::note(format_args!("error: {error}"));
            Ok(Exit::Failed)
        }
        (Err(error), _) => Err(error.into()),
    }
}

/// Also fills in the targets and flavours that the options leave to the bundle.
fn open_bundle(path: &Path, args: &mut RunArgs) -> Result<(Cache, Bundle)> {
    let cache = Cache::open()?;
    let bundle = Bundle::unpack(&cache, path)?;
    let (names, flavours): (Vec<String>, Vec<Flavour>) =
        bundle.manifest.kernels.iter().cloned().unzip();
    if args.kernel.targets.names.is_empty() {
        args.kernel.targets.names = names;
    }
    if args.kernel.flavours.is_empty() {
        args.kernel.flavours = flavours;
    }
    Ok((cache, bundle))
}

fn save_coverage(
    measured: Vec<io::Result<Coverage>>,
    output: &Output,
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
        &output.dir.join(coverage::LCOV),
        all.lcov(&tree.path).as_bytes(),
    )?;
    results.coverage = Some(all.summary());
    Ok(())
}
