// SPDX-License-Identifier: GPL-2.0-only

//! One mutant, from its build to its fate.

use super::{Catch, Fate, Mutant, Outcome};
use crate::kernel::Workbench;
use crate::kernel::builder::Products;
use crate::model::catalogue::{Test, suite_of};
use crate::model::results::{Status, TestResult};
use crate::model::target::{Flavour, Target};
use crate::runner::plan::{self, Case};
use crate::runner::{Logs, Runner, Until};
use crate::workflow::explore::{Aim, Found, Search};
use anyhow::{Context, Result, bail};
use std::cell::Cell;
use std::io;
use std::path::PathBuf;
use std::time::{Duration, Instant};

const SWEEPS: &str = "sweep";

pub(super) struct Trial<'a> {
    pub runner: Runner<'a>,
    pub workbench: &'a Workbench<'a>,
    pub logs: &'a Logs,
    pub mutant: &'a Mutant,
    /// Names its logs, since an id can be any text.
    pub number: usize,
    /// For how long it is explored if it survives the tests.
    pub explore: Option<Duration>,
    /// Numbers the folders of its logs.
    pub passes: Cell<usize>,
}

fn is_of(result: &TestResult, case: &Case<'_>) -> bool {
    result.name == case.test.name && result.side == case.side
}

impl Trial<'_> {
    pub fn run(&self, tests: &[Test]) -> Outcome {
        let kernel = self.mutant.choose(&self.runner.request.kernels(), tests);
        let mut caught_by = Vec::new();
        let decided = match kernel {
            Some((target, flavour)) => self.decide(target, flavour, tests, &mut caught_by),
            None => Ok((
                Fate::NotApplicable,
                "none of the chosen targets and flavours can show it".into(),
            )),
        };
        let (status, message) = decided.unwrap_or_else(|error| (Fate::Error, format!("{error:#}")));
        let kernel = kernel.map(|(target, flavour)| format!("{} {flavour}", target.name));
        Outcome {
            id: self.mutant.id.clone(),
            status,
            kernel,
            seed: self.runner.seed,
            message,
            caught_by,
        }
    }

    fn decide(
        &self,
        target: &Target,
        flavour: Flavour,
        tests: &[Test],
        caught_by: &mut Vec<Catch>,
    ) -> Result<(Fate, String)> {
        let source = &self.workbench.source;
        let changed = self.workbench.with_source(
            source.edited(
                &self.mutant.file,
                self.mutant
                    .apply(&source.file(&self.mutant.file)?.unwrap_or_default())?,
            )?,
        );
        let dir = self.fresh_logs("build")?;
        let before = self
            .workbench
            .builder(target, flavour, &dir)
            .kernel()
            .context("without the change")?;
        if changed
            .builder(target, flavour, &dir)
            .kernel()?
            .is_same_as(&before)?
        {
            return Ok((
                Fate::NotApplicable,
                "this configuration builds the same kernel with the change".into(),
            ));
        }

        let results = self.test(&changed, (target, flavour), tests, caught_by)?;
        if !caught_by.is_empty() {
            return Ok((Fate::Caught, String::new()));
        }
        if results.iter().all(|result| result.status == Status::Skip) {
            return Ok((
                Fate::NotApplicable,
                "none of the selected tests can run on this kernel".into(),
            ));
        }
        if let Some(time) = self.explore {
            let start = Instant::now();
            let may_debug = self
                .runner
                .request
                .options
                .flavours
                .contains(&Flavour::Debug);
            if may_debug && flavour != Flavour::Debug {
                let is_own = |test: &&Test| {
                    suite_of(&test.name) == SWEEPS && test.suite.is_about(&self.mutant.file)
                };
                let sweeps = Vec::from_iter(tests.iter().filter(is_own).cloned());
                self.test(&changed, (target, Flavour::Debug), &sweeps, caught_by)?;
            }
            if caught_by.is_empty() {
                let left = time.saturating_sub(start.elapsed()).max(time / 2);
                caught_by.extend(self.explore(&changed, target, tests, left)?);
            }
        }
        Ok(match caught_by.is_empty() {
            true => (Fate::Survived, self.mutant.symptom.clone()),
            false => (Fate::Caught, String::new()),
        })
    }

    fn fresh_logs(&self, what: &str) -> io::Result<PathBuf> {
        let pass = self.passes.replace(self.passes.get() + 1);
        (self
            .logs
            .below(format_args!("mutant-{}/{pass}-{what}", self.number)))
        .fresh()
    }

    /// Runs `tests` until one catches the mutant. Returns the results with the change and without it.
    /// If none does and one has no verdict, neither has the mutant.
    fn test(
        &self,
        changed: &Workbench<'_>,
        (target, flavour): (&Target, Flavour),
        tests: &[Test],
        caught_by: &mut Vec<Catch>,
    ) -> Result<Vec<TestResult>> {
        let in_order = self.mutant.order(tests).into_iter();
        let mut waiting: Vec<Case<'_>> = in_order
            .flat_map(|index| plan::cases(&tests[index..=index], target, flavour, 1))
            .collect();
        let mut results = Vec::new();
        let baseline = Runner {
            in_order: false,
            until: Until::End,
            ..self.runner
        };
        // A test that fails without the change too stops a pass, but says nothing.
        while caught_by.is_empty() && !waiting.is_empty() {
            let with = self
                .runner
                .test_kernel(changed, &waiting, self.fresh_logs("with"))
                .results;
            let failure = |case: &Case<'_>| {
                with.iter()
                    .find(|result| is_of(result, case) && result.status == Status::Fail)
            };
            let failed: Vec<Case<'_>> = waiting
                .iter()
                .copied()
                .filter(|case| failure(case).is_some())
                .collect();
            let without = if failed.is_empty() {
                Vec::new()
            } else {
                baseline
                    .test_kernel(self.workbench, &failed, self.fresh_logs("without"))
                    .results
            };
            let passed = |case: &&Case<'_>| {
                without.iter().any(|result| {
                    is_of(result, case) && matches!(result.status, Status::Pass | Status::Xpass)
                })
            };
            caught_by.extend(
                failed
                    .iter()
                    .filter(passed)
                    .filter_map(failure)
                    .map(|result| Catch {
                        name: result.name.clone(),
                        side: result.side.to_string(),
                        program: None,
                        signature: result.signature.clone(),
                        log: result.log.clone(),
                    }),
            );
            waiting.retain(|case| !with.iter().any(|result| is_of(result, case)));
            results.extend(with.into_iter().chain(without));
        }
        match results.iter().find(|result| result.status == Status::Error) {
            Some(error) if caught_by.is_empty() => bail!("{}: {}", error.name, error.message),
            _ => Ok(results),
        }
    }

    /// The explorer learns which function has changed, and nothing else.
    fn explore(
        &self,
        changed: &Workbench<'_>,
        target: &Target,
        tests: &[Test],
        time: Duration,
    ) -> Result<Vec<Catch>> {
        let file = &self.mutant.file;
        let [before, after] = [self.workbench, changed].map(|tree| tree.source.file(file));
        let (before, after) = (before?.unwrap_or_default(), after?.unwrap_or_default());
        let same = before
            .iter()
            .zip(&after)
            .take_while(|(old, new)| old == new);
        let line = 1 + same.filter(|(byte, _)| **byte == b'\n').count();
        let search = Search {
            runner: self.runner,
            workbench: changed,
            selected_by: &[],
            base: Some(self.workbench),
            target,
            tests,
            aims: &[Aim::around(file, &String::from_utf8_lossy(&after), line)],
            time,
            logs: self
                .logs
                .below(format_args!("mutant-{}/explore", self.number)),
        };
        let findings = search.run(false)?.findings;
        crate::host::interrupt::check()?;
        let catch = |found: Found| Catch {
            name: "explore.programs.run".into(),
            side: "native".into(),
            program: Some(found.file),
            signature: found.signature,
            log: found.log,
        };
        Ok(findings.into_iter().map(catch).collect())
    }
}
