// SPDX-License-Identifier: GPL-2.0-only

//! `abi-diff`: what two kernels do differently, for each target and process width.

pub mod diff;
pub(super) mod headers;
pub mod pairs;

use super::Finished;
use crate::compare::{self, Confirmer, Subject, answers};
use crate::host::cache::Cache;
use crate::host::{files, interrupt, progress};
use crate::kernel::prebuilt::{self, Prebuilt};
use crate::kernel::source::Origin;
use crate::kernel::{self, Request};
use crate::model::catalogue::{Manifests, Selection, Suite, Test};
use crate::model::results::{CaseId, Results};
use crate::protocol::Side;
use crate::runner::plan::{self, Case};
use crate::runner::{self, Logs, Runner};
use anyhow::{Context, Result, ensure};
use diff::Diff;
use std::path::Path;

/// A tree, a revision, a packaged version, or a built kernel.
fn find_subject(name: &str, is_prebuilt: bool, request: &Request) -> Result<Subject<'static>> {
    let path = Path::new(name);
    if is_prebuilt || name == prebuilt::DEBIAN && !path.exists() {
        let paths = vec![path.to_owned()];
        Prebuilt::check(&paths)?;
        return Ok(Subject::Prebuilt(paths));
    }
    // A branch may have the name of a folder, such as `net`.
    let tree = path.exists().then(|| Origin::tree(path));
    let commit = || {
        request
            .origin
            .repository()
            .and_then(|repository| Ok(request.commit(&repository, &repository.resolve(name)?)))
    };
    Ok(Subject::Source(match tree {
        Some(tree) => tree.or_else(|error| commit().map_err(|_| error))?,
        None => commit()
            .or_else(|error| name.parse().map(Origin::Package).map_err(|_| error))
            .with_context(|| format!("{name:?} is no file, folder or packaged version"))?,
    }))
}

/// One of the two kernels. A snapshot is the results of the probes.
enum Operand {
    Snapshot(Box<Results>),
    Kernel(Subject<'static>),
}

impl Operand {
    fn find(
        name: &str,
        is_prebuilt: bool,
        request: &Request,
        plans: &[Vec<Case<'_>>],
    ) -> Result<Self> {
        let path = Path::new(name);
        let is_snapshot = match is_prebuilt {
            true => path.extension() == Some("json".as_ref()),
            false => path.exists() && !path.is_dir(),
        };
        if !is_snapshot {
            return find_subject(name, is_prebuilt, request).map(Self::Kernel);
        }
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
        Ok(Self::Snapshot(snapshot.into()))
    }

    fn seed(&self) -> Option<u64> {
        match self {
            Self::Snapshot(results) => Some(results.seed),
            Self::Kernel(_) => None,
        }
    }
}

/// The tests that the `globs` of any suite name.
fn probes_of(globs: fn(&Suite) -> &[String]) -> Result<Vec<Test>> {
    let suites = Manifests::get()?.suites.values();
    let globs = suites.flat_map(globs).cloned().collect();
    let excludes = Vec::new();
    Selection {
        globs,
        excludes,
        own: Vec::new(),
    }
    .matching()
}

/// Compares two `operands`, each a tree, a revision, a snapshot or a packaged version. Also returns
/// the snapshot of the second.
pub fn compare(
    operands: [&str; 2],
    are_prebuilt: bool,
    kernel: &kernel::Options,
    options: &runner::Options,
) -> Result<(Finished<Diff>, Results)> {
    let request = Request::check_with_own_commits(kernel)?;
    let later = probes_of(|suite| &suite.later_abi_probes)?;
    let optional = Vec::from_iter(later.iter().map(|probe| probe.name.clone()));
    let mut probes = probes_of(|suite| &suite.abi_probes)?;
    probes.extend(later);
    probes
        .iter_mut()
        .for_each(|probe| probe.sides.retain(|&side| side != Side::Kernel));
    let plans = plan::for_kernels(&probes, &request.kernels(), 1)?;
    let base = Operand::find(operands[0], are_prebuilt, &request, &plans).context("BASE")?;
    let new = Operand::find(operands[1], are_prebuilt, &request, &plans).context("NEW")?;
    if let (Operand::Kernel(Subject::Prebuilt(base)), Operand::Kernel(Subject::Prebuilt(new))) =
        (&base, &new)
    {
        Prebuilt::check_own_headers([&base[0], &new[0]])?;
    }

    let cache = Cache::open()?;
    let logs = Logs::create(&cache, options.output.as_deref())?;
    let mut runner = Runner {
        traces: true,
        ..Runner::new(&cache, &request, options)
    };
    runner.seed = options
        .seed
        .or(base.seed())
        .or(new.seed())
        .unwrap_or(runner.seed);
    let snapshot = |operand, name: &str| -> Result<(Results, Option<Subject<'_>>)> {
        let file = logs.0.join(format!("{name}.json"));
        for input in operands {
            files::spare(&file, input.as_ref())?;
        }
        let subject = match operand {
            Operand::Snapshot(snapshot) => return Ok((*snapshot, None)),
            Operand::Kernel(subject) => subject,
        };
        progress::note(format_args!("testing the {name} kernel"));
        let mut results = subject
            .test(&runner, &plans, &logs.below(name), &|_| {})
            .results;
        interrupt::check()?;
        // A kernel that does not build has no verdict anyway, and its error says more.
        let values = (!results.kernels.is_empty()).then(|| headers::of(&subject, &cache, &request));
        let read = values
            .transpose()
            .map(|values| results.headers = values.unwrap_or_default());
        files::replace(&file, |file| files::json(file, &results))?;
        read.map(|()| (results, Some(subject)))
    };
    let (base, before) = snapshot(base, "base")?;
    let (new, after) = snapshot(new, "new")?;

    let bits = |case: &Case<'_>| case.target.bits_of(case.side);
    let is_missing = |case: &&Case<'_>| {
        let lacks = |snapshot: &Results| {
            !snapshot
                .results
                .iter()
                .any(|own| own.name == case.test.name)
        };
        optional.contains(&case.test.name) && (lacks(&base) || lacks(&new))
    };
    let (missing, cases): (Vec<&Case<'_>>, Vec<_>) = plans.iter().flatten().partition(is_missing);
    let mut diff = Diff::of(
        &base,
        &new,
        &Vec::from_iter(cases.iter().map(|case| (case.id(), bits(case)))),
    );
    diff.not_compared
        .extend(missing.iter().map(|case| case.test.name.clone()));
    let confirmer = Confirmer {
        runner,
        plans: &plans,
        logs: logs.below("again"),
        before: before.as_ref(),
        after: after.as_ref(),
    };
    diff.forget_outcomes(&confirmer.lucky_known_issues(&compare::compare(&base, &new).changes));
    // With another seed, tests draw other values.
    if base.seed == new.seed {
        let mut answers = answers::between(&base, &new);
        for answer in &mut answers {
            answer.seen.retain(|seen| {
                cases.iter().any(|case| case.id() == seen.case) && !diff.shows(&seen.case)
            });
        }
        answers.retain(|answer| !answer.seen.is_empty());
        confirmer.confirm_answers(&mut answers, CaseId::clone);
        diff.answers = answers;
    }
    interrupt::check()?;
    if base.seed != new.seed
        || [&base, &new]
            .iter()
            .any(|side| !side.kernels.is_empty() && answers::by_case(side).is_empty())
    {
        diff.not_compared
            .insert("the answers to each operation".into());
    }
    // Headers mean the same on every flavour.
    for case in plans
        .iter()
        .map(|cases| cases[0])
        .filter(|case| case.flavour == plans[0][0].flavour)
    {
        for (side, abi) in case.target.processes() {
            let case = Case { side, ..case };
            let values = [&base, &new].map(|snapshot| snapshot.headers.get(&abi.triple));
            diff.add_headers(case.id(), bits(&case), values);
        }
    }
    Ok((Finished::save(diff, logs), new))
}
