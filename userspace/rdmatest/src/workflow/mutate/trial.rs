// SPDX-License-Identifier: GPL-2.0-only

//! One mutant, from its build to its fate.

use super::{Catch, Fate, Mutant, Outcome};
use crate::compare::{Confirmer, Subject, answers, compare};
use crate::kernel::Workbench;
use crate::kernel::builder::Products;
use crate::model::catalogue::Test;
use crate::model::comparison::Kind;
use crate::model::results::{CaseId, Results, Status};
use crate::model::target::{Flavour, Target};
use crate::runner::plan::{self, Case};
use crate::runner::{Logs, Runner, Until};
use crate::workflow::explore::{Aim, Exploration, Found, Search};
use crate::workflow::sanitizers::Sanitizers;
use anyhow::{Context, Result, bail};
use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::io;
use std::path::PathBuf;
use std::time::Duration;

type Kernel<'a> = (&'a Target, Flavour);

pub(super) struct Trial<'a> {
    pub runner: Runner<'a>,
    pub workbench: &'a Workbench<'a>,
    pub logs: &'a Logs,
    pub um: Option<&'a Sanitizers>,
    /// What the tree gives without any mutant, as far as one has needed that.
    pub unchanged: &'a RefCell<Results>,
    pub mutant: &'a Mutant,
    /// Names its logs, since an id can be any text.
    pub number: usize,

    /// Numbers the folders of its logs.
    pub passes: Cell<usize>,
}

/// Those of `cases` that have no result among `results`.
fn missing<'a>(cases: &[Case<'a>], results: &Results) -> Vec<Case<'a>> {
    let known = BTreeSet::from_iter(results.results.iter().map(|result| result.id()));
    Vec::from_iter(
        cases
            .iter()
            .copied()
            .filter(|case| !known.contains(&case.id())),
    )
}

impl Trial<'_> {
    pub fn run(&self, tests: &[Test]) -> Outcome {
        let mut outcome = Outcome {
            id: self.mutant.id.clone(),
            status: Fate::NotApplicable,
            kernel: None,
            seed: self.runner.seed,
            message: "none of the chosen targets and flavours can show it".into(),
            caught_by: Vec::new(),
            answers: Vec::new(),
        };
        let chosen = self.mutant.choose(&self.runner.request.kernels(), tests);
        if let Some(Err(error)) = chosen.map(|kernel| self.decide(kernel, tests, &mut outcome)) {
            (outcome.status, outcome.message) = (Fate::Error, format!("{error:#}"));
        }
        match outcome.status {
            Fate::Survived if !outcome.answers.is_empty() => {
                (outcome.status, outcome.message) = (Fate::Changed, String::new())
            }
            _ => outcome.answers.clear(),
        }
        outcome
    }

    /// `um` goes first, and leaves the `chosen` kernel only what it cannot show.
    fn decide(&self, chosen: Kernel<'_>, tests: &[Test], outcome: &mut Outcome) -> Result<()> {
        let changed = self.changed()?;
        let mut rest = self.cases(tests, chosen);

        if let Some(um) = self.um {
            self.try_on(&changed, &self.cases(tests, um.kernel()), outcome)?;
            if outcome.status == Fate::Survived {
                rest.retain(|case| !um.makes_needless(case));
            }
        }
        self.try_on(&changed, &rest, outcome)?;

        Ok(())
    }

    fn changed(&self) -> Result<Workbench<'_>> {
        let source = &self.workbench.source;
        let original = source.file(&self.mutant.file)?.unwrap_or_default();
        let edited = source.edited(&self.mutant.file, self.mutant.apply(&original)?)?;
        Ok(self.workbench.with_source(edited))
    }

    /// In the order in which they are likely to catch it.
    fn cases<'c>(&self, tests: &'c [Test], (target, flavour): Kernel<'c>) -> Vec<Case<'c>> {
        let in_order = self.mutant.order(tests).into_iter();
        let of_test = |index: usize| plan::cases(&tests[index..=index], target, flavour, 1);
        in_order.flat_map(of_test).collect()
    }

    /// Adds what the `cases` of one kernel show to the `outcome`, unless that is a catch already.
    fn try_on(
        &self,
        changed: &Workbench<'_>,
        cases: &[Case<'_>],
        outcome: &mut Outcome,
    ) -> Result<()> {
        let Some(first) = cases.first().filter(|_| outcome.status != Fate::Caught) else {
            return Ok(());
        };
        let (target, flavour) = (first.target, first.flavour);
        let earlier = outcome.kernel.replace(format!("{} {flavour}", target.name));
        let dir = self.fresh_logs("build")?;
        let build = |tree: &Workbench<'_>| tree.builder(target, flavour, &dir).kernel();
        let before = build(self.workbench).context("without the change")?;
        let is_same = build(changed)?.is_same_as(&before)?;
        let results = match is_same {
            true => Results::default(),
            false => self.test(changed, cases, outcome)?,
        };
        if !outcome.caught_by.is_empty() {
            (outcome.status, outcome.message) = (Fate::Caught, String::new());
        } else if outcome.status == Fate::Survived {
            outcome.kernel = earlier;
        } else if is_same {
            outcome.message = "this configuration builds the same kernel with the change".into();
        } else if results
            .results
            .iter()
            .all(|result| result.status == Status::Skip)
        {
            outcome.message = "none of the selected tests can run on this kernel".into();
        } else {
            (outcome.status, outcome.message) = (Fate::Survived, self.mutant.symptom.clone());
        }
        Ok(())
    }

    fn fresh_logs(&self, what: &str) -> io::Result<PathBuf> {
        let pass = self.passes.replace(self.passes.get() + 1);
        (self
            .logs
            .below(format_args!("mutant-{}/{pass}-{what}", self.number)))
        .fresh()
    }

    /// Has the unchanged tree run those of `cases` that no mutant has needed yet.
    fn test_unchanged(&self, cases: &[Case<'_>]) {
        let cases = missing(cases, &self.unchanged.borrow());
        if !cases.is_empty() {
            let runner = Runner {
                in_order: false,
                until: Until::End,
                ..self.runner
            };
            let results = runner
                .test_kernel(self.workbench, &cases, self.fresh_logs("without"))
                .results;
            let mut unchanged = self.unchanged.borrow_mut();
            unchanged.results.extend(results);
            unchanged.sort();
        }
    }

    /// Runs `cases` until one catches the mutant, and else compares their answers. Returns their results.
    /// If none catches it and one has no verdict, neither has the mutant.
    fn test(
        &self,
        changed: &Workbench<'_>,
        cases: &[Case<'_>],
        outcome: &mut Outcome,
    ) -> Result<Results> {
        let plans = [cases.to_vec()];
        let before = Subject::Ready(self.workbench, Vec::new());
        let after = Subject::Ready(changed, Vec::new());
        let confirmer = || {
            let logs = Logs(self.fresh_logs("again")?);
            anyhow::Ok(Confirmer {
                runner: self.runner,
                plans: &plans,
                logs,
                before: Some(&before),
                after: Some(&after),
            })
        };
        let mut with = Results::default();
        let mut waiting = cases.to_vec();
        // A test that fails without the change too stops a pass, but says nothing.
        while outcome.caught_by.is_empty() && !waiting.is_empty() {
            let mut pass = Results::default();
            pass.results = self
                .runner
                .test_kernel(changed, &waiting, self.fresh_logs("with"))
                .results;
            pass.sort();
            let failure = |case: &CaseId| {
                pass.results
                    .iter()
                    .find(|own| own.status == Status::Fail && own.id() == *case)
            };
            self.test_unchanged(&Vec::from_iter(
                waiting
                    .iter()
                    .copied()
                    .filter(|case| failure(&case.id()).is_some()),
            ));
            let mut changes = compare(&self.unchanged.borrow(), &pass).changes;
            changes.retain(|change| {
                let passed = matches!(change.before, Some(Status::Pass | Status::Xpass));
                change.kind == Kind::NewlyFailing && passed && failure(&change.case).is_some()
            });
            confirmer()?.confirm_failures(&mut changes);
            // One that never comes back cannot be told from a rare failure of the unchanged kernel.
            changes.retain(|change| !matches!(change.repeats, Some((0, 1..))));
            outcome.caught_by.extend(
                changes
                    .iter()
                    .filter_map(|change| failure(&change.case))
                    .map(|result| Catch {
                        name: result.name.clone(),
                        side: result.side.to_string(),
                        program: None,
                        signature: result.signature.clone(),
                        log: result.log.clone(),
                    }),
            );
            waiting = missing(&waiting, &pass);
            with.results.extend(pass.results);
        }
        if !outcome.caught_by.is_empty() {
            return Ok(with);
        }
        if outcome.answers.is_empty() && with.count(Status::Error) == 0 {
            let traced = answers::by_case(&with);
            self.test_unchanged(&Vec::from_iter(
                cases
                    .iter()
                    .copied()
                    .filter(|case| traced.contains_key(&case.id())),
            ));
            outcome.answers = answers::between(&self.unchanged.borrow(), &with);
            confirmer()?.confirm_answers(&mut outcome.answers, CaseId::clone);
            crate::host::interrupt::check()?;
        }
        let unchanged = self.unchanged.borrow();
        let own = unchanged
            .results
            .iter()
            .filter(|result| cases.iter().any(|case| case.id() == result.id()));
        if let Some(error) = with
            .results
            .iter()
            .chain(own)
            .find(|result| result.status == Status::Error)
        {
            bail!("{}: {}", error.name, error.message);
        }
        Ok(with)
    }

    /// Gives a mutant that has survived the tests to the explorer, for this `time`.
    pub fn explore(&self, tests: &[Test], time: Duration, outcome: &mut Outcome) {
        let exploration = match self.search(tests, time) {
            Ok(exploration) => exploration,
            Err(error) => {
                return (outcome.status, outcome.message) = (Fate::Error, format!("{error:#}"));
            }
        };
        let catch = |found: Found| Catch {
            name: "explore.programs.run".into(),
            side: "native".into(),
            program: Some(found.file),
            signature: found.signature,
            log: found.log,
        };
        outcome
            .caught_by
            .extend(exploration.findings.into_iter().map(catch));
        if !outcome.caught_by.is_empty() {
            (outcome.status, outcome.message) = (Fate::Caught, String::new());
        } else if let Some(changed) = exploration.changed.into_iter().next() {
            (outcome.status, outcome.message) = (
                Fate::Changed,
                format!("{} shows that", changed.file.display()),
            );
            outcome.answers.push(changed.answer);
        } else {
            let reach = if exploration.reached { "some" } else { "none" };
            outcome.message += &format!(
                " ({} programs, of which {reach} were seen to reach the change)",
                exploration.programs
            );
            return;
        }
        outcome.kernel = Some(exploration.kernel);
    }

    /// The explorer learns which functions have changed, and nothing else.
    fn search(&self, tests: &[Test], time: Duration) -> Result<Exploration> {
        let (file, changed) = (&self.mutant.file, self.changed()?);
        let chosen = self.mutant.choose(&self.runner.request.kernels(), tests);
        let (target, flavour) = self
            .um
            .map(Sanitizers::kernel)
            .or(chosen)
            .context("no kernel can show it")?;
        let search = Search {
            runner: Runner {
                until: Until::Failure,
                ..self.runner
            },
            workbench: &changed,
            selected_by: &[],
            base: Some(self.workbench),
            pairs: false,
            target,
            flavour,
            tests,
            aims: &Aim::of_change(file, &self.workbench.source, &changed.source)?,
            must_aim: false,
            saved: &[],
            time,
            logs: self
                .logs
                .below(format_args!("mutant-{}/explore", self.number)),
        };
        let (exploration, _) = search.run()?;
        crate::host::interrupt::check()?;
        Ok(exploration)
    }
}
