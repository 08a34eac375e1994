// SPDX-License-Identifier: GPL-2.0-only

//! `abi-diff`: what two kernels do differently, for each target and process width.

use super::tester::{Output, Tester};
use super::workbench::Request;
use crate::catalogue;
use crate::cli::AbiDiffArgs;
use crate::compare::abi::{Diff, PROBES};
use crate::host::cache::Cache;
use crate::host::{files, interrupt};
use crate::judge::known_issues::KnownIssues;
use crate::plan::{self, Case};
use crate::report::{self, Destination};
use crate::results::{Exit, Results};
use crate::source::Origin;
use anyhow::{Context, Result, ensure};
use rdmatest_protocol::Side;
use std::path::Path;

/// One of the two kernels. A snapshot is the results of the probes.
enum Operand {
    Snapshot(Box<Results>),
    Source(Origin),
}

impl Operand {
    fn find(name: &str, request: &Request<'_>, plans: &[Vec<Case<'_>>]) -> Result<Self> {
        let path = Path::new(name);
        if path.exists() && !path.is_dir() {
            let snapshot = Results::load(path)?;
            for Case {
                target, flavour, ..
            } in plans.iter().map(|cases| cases[0])
            {
                ensure!(
                    snapshot.covers(target.name, flavour),
                    "{name} has no {} {flavour}; name what it has with --target",
                    target.name
                );
            }
            return Ok(Self::Snapshot(snapshot.into()));
        }
        // A branch may have the name of a folder, such as `net`.
        let tree = path.exists().then(|| Origin::tree(path));
        let commit = || {
            request
                .origin
                .repository()
                .and_then(|repository| Ok(request.commit(&repository, &repository.resolve(name)?)))
        };
        Ok(Self::Source(match tree {
            Some(tree) => tree.or_else(|error| commit().map_err(|_| error))?,
            None => commit()
                .or_else(|error| name.parse().map(Origin::Package).map_err(|_| error))
                .with_context(|| format!("{name:?} is no file, folder or packaged version"))?,
        }))
    }
}

pub fn run(args: &AbiDiffArgs) -> Result<Exit> {
    let request = Request::check_with_own_commits(&args.kernel)?;
    let mut probes = catalogue::select(&PROBES.map(String::from), &[])?;
    probes
        .iter_mut()
        .for_each(|probe| probe.sides.retain(|&side| side != Side::Kernel));
    let plans = plan::for_kernels(&probes, &request.kernels(), 1)?;
    let known = KnownIssues::load(&args.test.known_issues)?;
    let base = Operand::find(&args.base, &request, &plans).context("BASE")?;
    let new = Operand::find(&args.new, &request, &plans).context("NEW")?;

    let (cache, inputs) = (
        Cache::open()?,
        [Path::new(&args.base), Path::new(&args.new)],
    );
    let output = Output::create(&cache, &args.test, &inputs)?;
    let save = Destination::open("--save", args.save.as_deref(), &inputs)?;
    let tester = Tester::new(&cache, &request, &args.test, &known);
    let snapshot = |operand, name: &str| -> Result<Results> {
        let origin = match operand {
            Operand::Snapshot(snapshot) => return Ok(*snapshot),
            Operand::Source(origin) => origin,
        };
        let file = output.dir.join(format!("{name}.json"));
        report::spare(&file, &inputs)?;
        let results = tester
            .test_tree(&origin, &plans, &output.logs().below(name), &|_| {})
            .results;
        interrupt::check()?;
        files::replace(&file, |file| report::json(file, &results))?;
        Ok(results)
    };
    let (base, new) = (snapshot(base, "base")?, snapshot(new, "new")?);

    let bits = |case: &Case<'_>| {
        if case.side == Side::Compat {
            32
        } else {
            case.target.bits
        }
    };
    let diff = Diff::of(
        &base,
        &new,
        &plans
            .iter()
            .flatten()
            .map(|case| (case.id(), bits(case)))
            .collect::<Vec<_>>(),
    );
    let saved = save
        .iter()
        .try_for_each(|save| save.write(|file| report::json(file, &new)))
        .and(output.save(&diff));
    let printed = super::print(&report::abi::render(
        &diff,
        new.compilers.as_ref(),
        &output.dir,
    ));
    super::run::conclude(diff.exit(), saved.and(printed))
}
