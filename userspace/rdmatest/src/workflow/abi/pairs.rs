// SPDX-License-Identifier: GPL-2.0-only

//! `abi-diff --pairs`: one kernel must give the same answers to each kind of process, in each byte order.

use crate::compare::{Confirmer, Subject, answers, intended};
use crate::host::cache::Cache;
use crate::host::interrupt;
use crate::kernel::source::Origin;
use crate::kernel::{self, Request, Workbench};
use crate::model::catalogue::{Selection, Test};
use crate::model::comparison::Answer;
use crate::model::results::{CaseId, Exit, Results, Status, TestResult};
use crate::model::subject::Description;
use crate::model::target::{Flavour, Target};
use crate::protocol::Side;
use crate::runner::plan;
use crate::runner::{self, Logs, Runner};
use crate::workflow::Finished;
use crate::workflow::explore::{Exploration, Search};
use anyhow::{Result, bail, ensure};
use serde::Serialize;
use std::collections::BTreeSet;
use std::time::Duration;

/// What differs between two kinds of process.
#[derive(Serialize)]
pub struct Pair {
    /// Each is `TARGET FLAVOUR SIDE`.
    pub old: String,
    pub new: String,
    /// How many tests have a trace on both.
    pub tests: usize,
    pub answers: Vec<Answer>,
}

#[derive(Serialize)]
pub struct Pairs {
    schema: u32,
    pub tree: Option<Description>,
    pub pairs: Vec<Pair>,
    /// The ids of the intended differences that were seen.
    pub intended: BTreeSet<String>,
    /// The tests without a verdict.
    pub not_run: Vec<CaseId>,
    /// One for each kernel that has a compat process, with `--explore`.
    pub explored: Vec<Exploration>,
}

impl Pairs {
    pub fn differences(&self) -> usize {
        let of_tests = self.pairs.iter().map(|pair| pair.answers.len());
        of_tests
            .chain(self.explored.iter().map(|own| own.changed.len()))
            .sum()
    }

    pub fn exit(&self) -> Exit {
        let has_findings = self.explored.iter().any(|own| !own.findings.is_empty());
        let is_whole = self.not_run.is_empty()
            && self.pairs.iter().any(|pair| pair.tests > 0)
            && self.explored.iter().all(|own| own.compared > 0);
        if self.differences() > 0 || has_findings {
            Exit::Failed
        } else if is_whole {
            Exit::Green
        } else {
            Exit::NoVerdict
        }
    }
}

/// A compat process is compared with a native one of its kernel, and that with one of the `first` target.
fn partner(case: &CaseId, first: &str) -> CaseId {
    match case.side {
        Side::Compat => CaseId {
            side: Side::Native,
            ..case.clone()
        },
        _ => CaseId {
            target: first.into(),
            ..case.clone()
        },
    }
}

fn column(case: &CaseId) -> String {
    format!("{} {} {}", case.target, case.flavour, case.side)
}

/// A known issue is a difference that has its test already.
fn is_comparable(old: &TestResult, new: &TestResult) -> bool {
    old.status != Status::Xfail && new.status != Status::Xfail
}

/// Gives each kernel that has a compat process to the explorer, for its share of the `time`.
fn explore(
    runner: Runner<'_>,
    origin: &Origin,
    tests: &[Test],
    time: Duration,
    logs: &Logs,
) -> Result<Vec<Exploration>> {
    let workbench = Workbench::set_up(runner.cache, runner.request, origin)?;
    let mut kernels = runner.request.kernels();
    kernels.retain(|(target, _)| target.compat.is_some());
    let search = |&(target, flavour): &(&Target, Flavour)| {
        let search = Search {
            runner,
            workbench: &workbench,
            selected_by: &origin.options(),
            base: None,
            pairs: true,
            target,
            flavour,
            tests,
            aims: &[],
            must_aim: false,
            saved: &[],
            time: time / kernels.len() as u32,
            logs: logs.below(format_args!("explore-{}-{flavour}", target.name)),
        };
        interrupt::check()?;
        Ok(search.run()?.0)
    };
    kernels.iter().map(search).collect()
}

pub fn run(
    name: Option<&str>,
    is_prebuilt: bool,
    time_to_explore: Option<Duration>,
    selection: &Selection,
    kernel: &kernel::Options,
    options: &runner::Options,
) -> Result<(Finished<Pairs>, Results)> {
    let mut request = Request::check_with_own_commits(kernel)?;
    let mut tests = selection.to_run()?;
    for test in &mut tests {
        test.sides.retain(|&side| side != Side::Kernel);
    }
    tests.retain(|test| test.is_traced());
    if !is_prebuilt {
        request.provide_for(&tests);
    }
    let plans = plan::for_kernels(&tests, &request.kernels(), 1)?;
    let first = request.targets[0].name;
    let cases = Vec::from_iter(plans.iter().flatten().map(plan::Case::id));
    let columns = BTreeSet::from_iter(
        cases
            .iter()
            .map(|case| (column(case), column(&partner(case, first)))),
    );
    ensure!(
        columns.iter().any(|(new, old)| new != old),
        "--pairs needs two kinds of process, and {first} has one; add a --target"
    );
    let subject = match name {
        Some(name) => super::find_subject(name, is_prebuilt, &request)?,
        None => Subject::Source(request.origin.clone()),
    };
    let exploring = match (time_to_explore, &subject) {
        (None, _) => None,
        (Some(time), Subject::Source(origin)) => Some((time, origin)),
        (Some(_), _) => bail!("--explore needs the kernel's source, and takes no built kernel"),
    };
    ensure!(
        exploring.is_none() || request.targets.iter().any(|target| target.compat.is_some()),
        "--explore needs a target with a compat process, such as x86_64 or ppc64"
    );

    let cache = Cache::open()?;
    let logs = Logs::create(&cache, options.output.as_deref())?;
    let runner = Runner {
        traces: true,
        ..Runner::new(&cache, &request, options)
    };
    let results = subject.test(&runner, &plans, &logs, &|_| {}).results;
    interrupt::check()?;

    let mut pairs = Pairs {
        schema: 1,
        tree: results.tree.clone(),
        pairs: Vec::new(),
        intended: BTreeSet::new(),
        not_run: Vec::from_iter(
            results
                .results
                .iter()
                .filter(|result| result.status == Status::Error)
                .map(TestResult::id),
        ),
        explored: Vec::new(),
    };

    let traced = answers::by_case(&results);
    for (new, old) in columns.into_iter().filter(|(new, old)| new != old) {
        let is_own = |old: &TestResult, own: &TestResult| {
            column(&own.id()) == new && is_comparable(old, own)
        };
        let mut found =
            answers::between_partners(&results, &results, |case| partner(case, first), is_own);
        found.retain(|answer| {
            let entry = intended::find(answer);
            pairs.intended.extend(entry.map(|entry| entry.id.clone()));
            entry.is_none()
        });
        let mut found = answers::fold(found);
        let confirmer = Confirmer {
            runner,
            plans: &plans,
            logs: logs.below(format_args!("again-{}", new.replace(' ', "-"))),
            before: Some(&subject),
            after: Some(&subject),
        };
        confirmer.confirm_answers(&mut found, |case| partner(case, first));
        let has_partner = |(case, own): &(&CaseId, &&TestResult)| {
            traced
                .get(&partner(case, first))
                .is_some_and(|old| is_own(old, own))
        };
        pairs.pairs.push(Pair {
            tests: traced.iter().filter(has_partner).count(),
            old,
            new,
            answers: found,
        });
    }
    if let Some((time, origin)) = exploring {
        pairs.explored = explore(runner, origin, &tests, time, &logs)?;
    }
    interrupt::check()?;
    Ok((Finished::save(pairs, logs), results))
}
