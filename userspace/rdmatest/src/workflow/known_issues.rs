// SPDX-License-Identifier: GPL-2.0-only

//! `known-issues --check`: which of them still show on a tree.

use super::{Finished, run};
use crate::model::catalogue::{self, Selection};
use crate::model::config::Config;
use crate::model::known_issues::{Issue, KnownIssues, State};
use crate::model::results::{Exit, Results, Status, TestResult};
use crate::runner::Given;
use crate::{kernel, runner};
use anyhow::{Result, ensure};
use std::fs;

/// What the tests of an issue say about it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Presence {
    Shows,
    /// It is listed for these kernels, and all of its tests pass.
    Gone,
    /// Its tests have no verdict, fail in another way, or show it only by chance.
    Hidden,
    /// None of its tests ran on a kernel that it is listed for.
    NotRun,
}

/// Each issue's id, with what became of it.
pub struct Checked {
    pub issues: Vec<(String, Presence)>,
    /// Whether a test had no verdict.
    is_incomplete: bool,
}

impl Checked {
    pub fn count(&self, presence: Presence) -> usize {
        self.issues
            .iter()
            .filter(|(_, own)| *own == presence)
            .count()
    }

    pub fn exit(&self) -> Exit {
        if self.count(Presence::Gone) > 0 {
            Exit::Failed
        } else if self.is_incomplete || self.count(Presence::Shows) == 0 {
            Exit::NoVerdict
        } else {
            Exit::Green
        }
    }
}

/// Runs the tests of the issues whose id matches `globs`. With no glob, those of the default suites.
pub fn check(
    globs: &[String],
    kernel: kernel::Options,
    runner: runner::Options,
) -> Result<(Finished<Results>, Checked)> {
    let known = runner.known.clone();
    let issues = known.matching(globs)?;
    let mut tests = catalogue::all()?;
    tests.retain(|test| {
        // A program of the explorer may pass on another build of a kernel that has its bug.
        catalogue::suite_of(&test.name) != Given::PROGRAMS
            && (test.suite.default || !globs.is_empty())
            && issues.iter().any(|issue| issue.lists(&test.name))
    });
    ensure!(
        !tests.is_empty(),
        "no test can show whether these issues are gone"
    );
    let finished = run::run(run::Options {
        selection: Selection {
            globs: tests.into_iter().map(|test| test.name).collect(),
            excludes: Vec::new(),
            own: Vec::new(),
        },
        kernel,
        runner,
        repeat: 1,
        shard: None,
        strict: false,
        fail_on_xpass: false,
        fail_fast: false,
        coverage: false,
        base: None,
        each: false,
        bundle: None,
        prebuilt: Vec::new(),
    })?;

    let results = &finished.found;
    let mut on_kernels = Vec::new();
    for kernel in results.by_kernel() {
        if let Some(info) = results.kernel(&kernel[0].target, kernel[0].flavour) {
            let config = Config::parse(&fs::read_to_string(&info.config)?);
            on_kernels.push((known.of_kernel(&info.release, &config), kernel));
        }
    }
    let checked = Checked {
        issues: Vec::from_iter(
            issues
                .iter()
                .map(|issue| (issue.id().into(), presence(issue, &on_kernels))),
        ),
        is_incomplete: results.count(Status::Error) > 0,
    };
    Ok((finished, checked))
}

/// `kernels` has the issues as they stand on each kernel, and its results.
fn presence(issue: &Issue, kernels: &[(KnownIssues, &[TestResult])]) -> Presence {
    let mut own = Vec::new();
    for (known, results) in kernels {
        let Ok(on_kernel) = known.named(issue.id()) else {
            continue;
        };
        // That it does not show on a release with its fix is no news.
        let counts = |result: &&TestResult| match on_kernel.state {
            State::Fixed => issue.own_among(&result.findings).is_some(),
            _ => result.status != Status::Skip,
        };
        own.extend(
            results
                .iter()
                .filter(|result| issue.covers(result))
                .filter(counts),
        );
    }
    let passes = |result: &&TestResult| matches!(result.status, Status::Pass | Status::Xpass);
    if own
        .iter()
        .any(|result| issue.own_among(&result.findings).is_some())
    {
        Presence::Shows
    } else if own.is_empty() {
        Presence::NotRun
    } else if own.iter().all(passes) && !own.iter().all(|own| issue.is_chance_in(&own.name)) {
        Presence::Gone
    } else {
        Presence::Hidden
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::finding::{Finding, Kind};
    use crate::model::known_issues::Choice;
    use crate::model::results::sample;

    #[test]
    fn an_issue_is_gone_only_if_all_of_its_tests_pass() {
        let known = KnownIssues::load(Choice::default()).unwrap();
        let issue = known.named("umad-issm-unknown-to-netlink").unwrap();
        for (statuses, expected) in [
            (["xpass", "xfail"], Presence::Shows),
            (["xpass", "xpass"], Presence::Gone),
            (["xpass", "fail"], Presence::Hidden),
            (["xpass", "error"], Presence::Hidden),
            (["skip", "skip"], Presence::NotRun),
        ] {
            let rows = statuses
                .map(|status| format!("x86_64 native umad.discovery.issm_by_netlink.sim {status}"));
            let mut results = sample(&[&rows[0], &rows[1]]).results;
            for result in results
                .iter_mut()
                .filter(|result| result.status == Status::Xfail)
            {
                let message = "issm: expected success, got EOPNOTSUPP";
                result.findings = vec![Finding::new(Kind::Check, "issm: EOPNOTSUPP", message)];
            }
            assert_eq!(presence(issue, &[(known.clone(), &results)]), expected);
        }
    }
}
