// SPDX-License-Identifier: GPL-2.0-only

//! `run`: build, boot, test, report.

use super::tester::{Output, Tested, Tester};
use super::workbench::Request;
use crate::build::Config;
use crate::cli::RunArgs;
use crate::coverage::{self, Coverage};
use crate::host::cache::Cache;
use crate::host::{files, progress};
use crate::judge::NoVerdict;
use crate::judge::known_issues::KnownIssues;
use crate::plan::Case;
use crate::results::{Exit, Results, Status};
use crate::{catalogue, plan, report};
use anyhow::{Result, ensure};
use std::io;

pub fn run(args: &RunArgs) -> Result<Exit> {
    let mut request = Request::check(&args.kernel)?;
    request.extras.coverage = args.coverage;
    for (target, flavour) in request.kernels().into_iter().filter(|_| args.coverage) {
        let able = Config::requested(target, flavour).has("GCOV_KERNEL");
        ensure!(
            able,
            "--coverage cannot be used for {}: its kernel has no gcov",
            target.name
        );
    }
    let tests = catalogue::select_to_run(&args.selection.globs, &args.selection.exclude)?;
    ensure!(
        args.test.duration.is_none() || tests.iter().any(|test| test.declared.duration != 0),
        "--duration is for tests such as 'soak.ipoib.*', and none is selected"
    );
    let known = KnownIssues::load(&args.test.known_issues)?;
    let mut plans: Vec<_> = request
        .kernels()
        .into_iter()
        .map(|(target, flavour)| plan::cases(&tests, target, flavour, args.repeat))
        .collect();
    plans.retain(|cases| !cases.is_empty());
    ensure!(
        !plans.is_empty(),
        "the selected tests need a compat process, which {} lacks",
        args.kernel.targets.names.join(" and ")
    );

    let cache = Cache::open()?;
    let output = Output::create(&cache, &args.test)?;
    let tester = Tester::new(&request, &args.test, &known);
    let mut results = Results::new(tester.seed, args.strict, plans.iter().map(Vec::len).sum());
    let measured = test_all(&tester, &cache, &output, &plans, &mut results);
    let covered = save_coverage(measured, &output, &mut results);

    let saved = output.save(&results);
    let printed = super::print(&report::text::render(&results, &known, &output.dir));
    match (covered.and(saved).and(printed), results.exit()) {
        (Ok(()), exit) => Ok(exit),
        (Err(error), Exit::Failed) => {
            progress::note(format_args!("error: {error}"));
            Ok(Exit::Failed)
        }
        (Err(error), _) => Err(error.into()),
    }
}

/// Gives every case a result, and returns the coverage of each kernel that measured it.
fn test_all(
    tester: &Tester<'_>,
    cache: &Cache,
    output: &Output,
    plans: &[Vec<Case<'_>>],
    results: &mut Results,
) -> Vec<io::Result<Coverage>> {
    let workbench = match tester.request.set_up(cache) {
        Ok(workbench) => workbench,
        Err(error) => {
            let why = NoVerdict::new("set-up failed", format_args!("{error:#}"));
            progress::note(format_args!("error: {}", why.message));
            results
                .results
                .extend(plans.iter().flatten().map(|case| why.result(case)));
            return Vec::new();
        }
    };
    results.tree = Some(workbench.source.description.clone());
    results.compilers = Some(workbench.tools.versions.clone());
    let mut measured = Vec::new();
    for cases in plans {
        let logs = output.logs(&format!("{}-{}", cases[0].target.name, cases[0].flavour));
        let Tested {
            info,
            results: mut new,
            coverage,
        } = tester.test_kernel(&workbench, cases, logs);
        new.sort_by(|a, b| (&a.name, a.side, a.iteration).cmp(&(&b.name, b.side, b.iteration)));
        for result in new
            .iter_mut()
            .filter(|result| matches!(result.status, Status::Fail | Status::Xfail))
        {
            result.rerun = Some(tester.command_for(result));
        }
        measured.extend(coverage);
        results.kernels.extend(info);
        results.results.extend(new);
        // So that even SIGKILL loses only the kernel in hand. The last save reports errors.
        if results.results.len() < results.planned {
            let _ = output.save_progress(results);
        }
    }
    measured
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
