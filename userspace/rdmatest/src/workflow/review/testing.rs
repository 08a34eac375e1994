// SPDX-License-Identifier: GPL-2.0-only

//! What each patch does to the tests, and which of its lines they run.

use super::lines::{self, Measured};
use super::outcome::{ChangedFile, Reach, Reviewed};
use super::{Reviewer, Tree};
use crate::compare::{Confirmer, Statuses, Subject, answers};
use crate::host::{interrupt, progress};
use crate::kernel::Workbench;
use crate::kernel::builder::{Compiled, Extras};
use crate::model::catalogue::{Manifests, suite_of};
use crate::model::config::Config;
use crate::model::rdma_code;
use crate::model::results::{CaseId, Results, Status};
use crate::model::target::{Flavour, Target};
use crate::protocol::guide::Guide;
use crate::protocol::program::Program;
use crate::runner::coverage::Coverage;
use crate::runner::{Given, Logs, Options, Runner, Tested, plan};
use anyhow::{Context, Result, ensure};
use std::collections::{BTreeMap, BTreeSet};
use std::io;

/// What the guests have shown of one tree.
pub(super) struct TestedTree {
    pub results: Results,
    /// Every file that the series changes.
    pub files: BTreeMap<String, Measured>,
    compiled: Compiled,
    coverage: Option<Coverage>,
}

pub(super) fn failures(results: &Results) -> BTreeSet<CaseId> {
    let failed = results
        .results
        .iter()
        .filter(|result| result.status == Status::Fail);
    failed.map(|result| result.id()).collect()
}

impl Reviewer<'_> {
    /// The kernels that can count lines, or else all of them.
    fn kernels_to_measure(&self) -> Vec<(&Target, Flavour)> {
        let all = self.kernels.to_vec();
        let mut counting = all.clone();
        counting.retain(|&(target, flavour)| Config::requested(target, flavour).has("GCOV_KERNEL"));
        if counting.is_empty() { all } else { counting }
    }

    /// The recipe that also counts the lines of the changed files outside the RDMA subsystem.
    pub(super) fn extras_to_count(&self, base: &Workbench<'_>, logs: &Logs) -> Result<Extras> {
        let mut extras = self.runner.request.extras.clone();
        let outside = |ending: &'static str| {
            let names = self.names.iter();
            names.filter(move |name| !rdma_code::has(name) && name.ends_with(ending))
        };
        let sources = BTreeSet::from_iter(outside(".c").chain(outside(".h")).cloned());
        if sources.is_empty() {
            return Ok(extras);
        }
        for (target, flavour) in self.kernels_to_measure() {
            let readers = base
                .builder(target, flavour, &logs.0)
                .objects_reading(&sources);
            extras.count(readers.context("the base does not build")?);
        }
        for name in outside(".c") {
            if base.source.index()?.get(name).is_none() {
                extras.count([format!("{}o", &name[..name.len() - 1])]);
            }
        }
        Ok(extras)
    }

    /// A tree that does not build is not booted, and none of its lines has run.
    pub(super) fn test(&self, tree: &Tree<'_>, builds: bool) -> Result<TestedTree> {
        let mut tested = Tested {
            results: Results::default(),
            coverage: Vec::new(),
        };
        let mut compiled = Compiled::new();
        let mut coverage = None;
        if builds {
            progress::note(format_args!("testing {}", tree.title));
            let selected_by = tree.origin.options();
            tested = self.runner.test_supplied(
                &tree.workbench,
                &selected_by,
                self.plans,
                &tree.logs,
                &|_| {},
            );
            if let Err(error) = tree.logs.save(&tested.results) {
                progress::note(format_args!("warning: {error}"));
            }
            interrupt::check()?;
            for kernel in self.kernels_to_measure() {
                for (name, lines) in tree.builder(kernel).compiled(self.names)? {
                    compiled.entry(name).or_default().extend(lines);
                }
            }
            let obstacle = format!("The lines of {} could not be counted", tree.title);
            coverage = self.or_obstacle(obstacle, add_up(tested.coverage).map(Some));
        }
        Ok(TestedTree {
            files: lines::measure(
                &tree.workbench.source,
                self.names,
                &compiled,
                coverage.as_ref(),
            )?,
            results: tested.results,
            compiled,
            coverage,
        })
    }

    /// Adds the lines that the explorer's `scripts` run, if the kernel survives those.
    pub(super) fn count_lines_of(
        &self,
        scripts: &[Program],
        tree: &Tree<'_>,
        tested: &mut TestedTree,
    ) -> Result<()> {
        let Some(coverage) = tested.coverage.as_mut().filter(|_| !scripts.is_empty()) else {
            return Ok(());
        };
        let options = Options {
            given: vec![Given::drawn(scripts, "".as_ref())?],
            guide: Some(Guide::default()),
            ..self.runner.options.clone()
        };
        let runner = Runner {
            options: &options,
            traces: false,
            stacks: false,
            quiet: true,
            ..self.runner
        };
        let (carrier, (target, flavour)) = (Given::carrier()?, self.kernel_to_explore());
        let cases = plan::cases(&carrier, target, flavour, 1);
        let ran = runner.test_kernel(
            &tree.workbench,
            &cases,
            tree.logs.below("explore/lines").fresh(),
        );
        if let Some(Ok(more)) = ran.coverage {
            coverage.add(more);
        }
        tested.files = lines::measure(
            &tree.workbench.source,
            self.names,
            &tested.compiled,
            Some(coverage),
        )?;
        Ok(())
    }

    /// Gives `patch` what has changed between the last tree that built and its own. `before` is that
    /// tree, if it is the one just before.
    pub(super) fn blame(
        &self,
        (before, tree): (Option<&Tree<'_>>, &Tree<'_>),
        [old, new]: [&Results; 2],
        statuses: &mut Statuses,
        earlier: &[Reviewed],
        patch: &mut Reviewed,
    ) -> Result<()> {
        let title = |index: usize| format!("patch {}", index + 1);
        (*statuses, patch.changes) = Statuses::of(new).after(&[statuses], &title(earlier.len()));
        // The patch that breaks a build is blamed for that, and the next that builds answers for both.
        let built = earlier.iter().rposition(|patch| patch.builds);
        for change in &mut patch.changes {
            let unbuilt = built.map_or(0, |index| index + 1)..earlier.len();
            change.untested.extend(unbuilt.map(title));
        }
        let before = before.map(|before| Subject::Ready(&before.workbench, Vec::new()));
        let confirmer = Confirmer {
            runner: self.runner,
            plans: self.plans,
            logs: tree.logs.below("again"),
            before: before.as_ref(),
            after: Some(&Subject::Ready(&tree.workbench, Vec::new())),
        };
        confirmer.confirm_failures(&mut patch.changes);
        patch.answers = answers::between(old, new);
        confirmer.confirm_answers(&mut patch.answers, CaseId::clone);
        patch.tests = new.results.len() - new.count(Status::Skip) - new.count(Status::Error);

        let is_built = |file: &&ChangedFile| !matches!(file.reach, Reach::NoCode | Reach::NotBuilt);
        let names = Vec::from_iter(
            patch
                .files
                .iter()
                .filter(is_built)
                .map(|file| file.name.as_str()),
        );
        let is_its_test = |case: &&CaseId| names.iter().any(|name| is_test_of(&case.name, name));
        let failing = &failures(old) & &failures(new);
        patch.still_failing = failing.iter().filter(is_its_test).cloned().collect();
        Ok(())
    }
}

fn add_up(measured: Vec<io::Result<Coverage>>) -> Result<Coverage> {
    ensure!(
        !measured.is_empty(),
        "no kernel with gcov has run; x86_64 and um have it"
    );
    let mut all = Coverage::default();
    for coverage in measured {
        all.add(coverage?);
    }
    Ok(all)
}

/// A suite names the files that it is about. One that names none, such as a user's script, may be
/// about any. And a file that no suite names may matter to all.
fn is_test_of(test: &str, file: &str) -> bool {
    let is_named =
        Manifests::get().is_ok_and(|all| all.suites.values().any(|suite| suite.is_about(file)));
    Manifests::suite(suite_of(test))
        .is_none_or(|suite| suite.is_about(file) || suite.covers.is_empty() || !is_named)
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_failure_matters_to_a_file_unless_the_suites_say_otherwise() {
        for (test, file, matters) in [
            ("umad.a", "drivers/infiniband/core/user_mad.c", true),
            ("iwarp.a", "drivers/infiniband/core/user_mad.c", false),
            ("script.a", "drivers/infiniband/core/user_mad.c", true),
            ("iwarp.a", "lib/idr.c", true),
        ] {
            assert_eq!(super::is_test_of(test, file), matters, "{test} {file}");
        }
    }
}
