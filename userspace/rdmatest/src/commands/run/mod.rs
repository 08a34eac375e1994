// SPDX-License-Identifier: GPL-2.0-only

//! `run`: build, boot, test, report.

mod guests;
mod kernel;
mod output;

use super::workbench::Request;
use crate::cli::{self, RunArgs};
use crate::host::cache::Cache;
use crate::host::text;
use crate::judge::NoVerdict;
use crate::judge::known_issues::KnownIssues;
use crate::results::{Exit, Results, Status, TestResult};
use crate::vm::accel::Accel;
use crate::{catalogue, plan, report};
use anyhow::{Result, bail, ensure};
use clap::ValueEnum;
use output::Output;

/// What holds for every kernel of a run.
struct Run<'a> {
    args: &'a RunArgs,
    known: &'a KnownIssues,
    output: &'a Output,
    seed: u64,
}

pub fn run(args: &RunArgs) -> Result<Exit> {
    let request = Request::check(&args.kernel)?;
    let mut tests = catalogue::select(&args.selection.globs, &args.selection.exclude)?;
    tests.retain(|test| test.runs_by_default() || !args.selection.globs.is_empty());
    ensure!(
        !tests.is_empty(),
        "--exclude leaves no test that runs by default"
    );
    let known = KnownIssues::load(&args.known_issues)?;
    let mut plans: Vec<_> = request
        .kernels()
        .into_iter()
        .map(|(target, flavour)| plan::cases(&tests, target, flavour, args.repeat))
        .collect();
    plans.retain(|cases| !cases.is_empty());
    if plans.is_empty() {
        bail!(
            "the selected tests need a compat process, which {} lacks",
            args.kernel.targets.names.join(" and ")
        );
    }

    let cache = Cache::open()?;
    let output = Output::create(&cache, args)?;
    // Short enough to retype, and exact in any JSON reader.
    let seed = args.seed.unwrap_or_else(|| fastrand::u32(..).into());
    let run = Run {
        args,
        known: &known,
        output: &output,
        seed,
    };
    let mut results = Results::new(seed, args.strict, plans.iter().map(Vec::len).sum());

    match request.set_up(&cache) {
        Ok(workbench) => {
            results.tree = Some(workbench.source.description.clone());
            results.compilers = Some(workbench.tools.versions.clone());
            for cases in &plans {
                let (info, mut new) = run.test_kernel(&workbench, cases);
                new.sort_by(|a, b| {
                    (&a.name, a.side, a.iteration).cmp(&(&b.name, b.side, b.iteration))
                });
                for result in new
                    .iter_mut()
                    .filter(|result| matches!(result.status, Status::Fail | Status::Xfail))
                {
                    result.rerun = Some(run.command_for(&request, result));
                }
                results.kernels.extend(info);
                results.results.extend(new);
                // So that even SIGKILL loses only the kernel in hand. The last save reports errors.
                if results.results.len() < results.planned {
                    let _ = output.save_progress(&results);
                }
            }
        }
        Err(error) => {
            let why = NoVerdict::new("set-up failed", format_args!("{error:#}"));
            crate::host::progress::note(format_args!("error: {}", why.message));
            results
                .results
                .extend(plans.iter().flatten().map(|case| why.result(case)));
        }
    }

    let saved = output.save(&results);
    let printed = super::print(&report::text::render(&results, &known, &output.dir));
    match (saved.and(printed), results.exit()) {
        (Ok(()), exit) => Ok(exit),
        (Err(error), Exit::Failed) => {
            crate::host::progress::note(format_args!("error: {error}"));
            Ok(Exit::Failed)
        }
        (Err(error), _) => Err(error.into()),
    }
}

impl Run<'_> {
    /// The command that runs one result's test again, with the same random values.
    fn command_for(&self, request: &Request<'_>, result: &TestResult) -> String {
        let RunArgs {
            kernel,
            timeout_scale,
            known_issues,
            ..
        } = self.args;
        let accel = kernel
            .accel
            .to_possible_value()
            .filter(|_| kernel.accel != Accel::Auto);
        let options = [
            (
                "--tree",
                request.tree.as_ref().map(|tree| tree.display().to_string()),
            ),
            ("--target", Some(result.target.clone())),
            (
                "--flavour",
                Some(result.flavour.to_string()).filter(|flavour| flavour != "fast"),
            ),
            ("--accel", accel.map(|accel| accel.get_name().into())),
            (
                "--timeout-scale",
                (*timeout_scale != 1.0).then(|| timeout_scale.to_string()),
            ),
            (
                "--repeat",
                (result.iteration > 1).then(|| result.iteration.to_string()),
            ),
            ("--seed", Some(self.seed.to_string())),
        ];
        let files = known_issues
            .iter()
            .map(|file| ("--known-issues", Some(file.display().to_string())));
        let options = options
            .into_iter()
            .chain(files)
            .filter_map(|(name, value)| Some([name.into(), value?]))
            .flatten();
        text::shell_command(
            [cli::program(), "run".into()]
                .into_iter()
                .chain(options)
                .chain([result.name.clone()]),
        )
    }
}
