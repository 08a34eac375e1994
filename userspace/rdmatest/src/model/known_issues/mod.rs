// SPDX-License-Identifier: GPL-2.0-only

//! Failures that are expected. `docs/known-issues.md` describes the file.

mod issue;
#[cfg(test)]
mod tests;

pub use issue::{Issue, State, Trigger};

use super::catalogue::{self, Manifests};
use super::config::Config;
use super::finding::{Finding, Kind};
use super::patterns;
use super::release::Release;
use super::results::TestResult;
use crate::host::{embedded, progress, text};
use anyhow::{Context, Result, ensure};
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

const OURS: &str = "ci/known-issues.toml";

/// What the user has chosen.
#[derive(Clone, Default)]
pub struct Choice {
    /// Turns all of ours off.
    pub without_ours: bool,
    /// The ids of further issues to turn off.
    pub without: Vec<String>,
    /// The user's own.
    pub files: Vec<PathBuf>,
}

/// Ours and the user's. One that excuses nothing is kept, so that a failure can name it.
#[derive(Clone, Default)]
pub struct KnownIssues {
    issues: Vec<Issue>,
    pub choice: Choice,
}

impl KnownIssues {
    pub fn load(choice: Choice) -> Result<Self> {
        let mut issues = issue::parse(embedded::text(OURS).unwrap_or_default()).context(OURS)?;
        for path in &choice.files {
            let read = || issue::parse(&text::read_user_file(path)?);
            let theirs = read().with_context(|| format!("known issues in {}", path.display()))?;
            warn_of_idle_globs(path, &theirs)?;
            for mut issue in theirs {
                issue.file = Some(path.clone());
                issues.push(issue);
            }
        }
        for issue in &mut issues {
            if choice.without_ours && issue.file.is_none()
                || choice.without.contains(&issue.entry.id)
            {
                issue.state = State::TurnedOff;
            }
        }
        let known = Self { issues, choice };
        for id in &known.choice.without {
            known.named(id)?;
        }
        Ok(known)
    }

    /// The user's comes before one of ours that has the same id.
    pub fn named(&self, id: &str) -> Result<&Issue> {
        let issue = self.issues.iter().rfind(|issue| issue.id() == id);
        issue.with_context(|| {
            format!("there is no known issue {id:?}; `rdmatest known-issues` lists them")
        })
    }

    /// Those whose id matches one of the `globs`, or all if there is none.
    pub fn matching(&self, globs: &[String]) -> Result<Vec<&Issue>> {
        for glob in globs {
            let own = patterns::globs(&[glob])?;
            let has_match = self.issues.iter().any(|issue| own.is_match(issue.id()));
            ensure!(has_match, "no known issue matches {glob:?}");
        }
        let ids = patterns::globs(globs)?;
        let is_chosen = |issue: &&Issue| ids.is_empty() || ids.is_match(issue.id());
        Ok(self.issues.iter().filter(is_chosen).collect())
    }

    fn open(&self) -> impl Iterator<Item = &Issue> {
        self.issues
            .iter()
            .filter(|issue| issue.state == State::Open)
    }

    /// All that they say, to be hashed.
    pub fn contents(&self) -> String {
        format!(
            "{:?}",
            Vec::from_iter(self.open().map(|issue| &issue.entry))
        )
    }

    /// As they stand on a kernel of this release and configuration.
    pub fn of_kernel(&self, release: &str, config: &Config) -> Self {
        let release = Release::of_kernel(release);
        let on_kernel = |issue: &Issue| {
            let state = issue.state_on(release, config)?;
            let mut issue = issue.clone();
            issue.state = state;
            Some(issue)
        };
        Self {
            issues: self.issues.iter().filter_map(on_kernel).collect(),
            choice: self.choice.clone(),
        }
    }

    /// As they stand on a kernel that has these of our patches.
    pub fn with_fixes(mut self, fixes: &[String]) -> Self {
        for issue in self
            .issues
            .iter_mut()
            .filter(|issue| fixes.iter().any(|fix| issue.is_fixed_by(fix)))
        {
            issue.state = State::Fixed;
        }
        self
    }

    /// Whether the user has turned off an issue that this patch of ours is for.
    pub fn is_turned_off(&self, fix: &str) -> bool {
        self.issues
            .iter()
            .any(|issue| issue.state == State::TurnedOff && issue.is_fixed_by(fix))
    }

    /// Those that list the test of `result` on its kernel and side, in any state.
    pub fn covering(&self, result: &TestResult) -> Vec<&Issue> {
        Vec::from_iter(self.issues.iter().filter(|issue| issue.covers(result)))
    }

    /// Whether an open issue names a test.
    pub fn lists(&self, test: &str) -> bool {
        self.open().any(|issue| issue.lists(test))
    }

    /// The id of an open issue, of whichever test, that lists the first of `findings` and whose own report is among them.
    pub fn reporting(&self, findings: &[Finding]) -> Option<&str> {
        findings
            .first()
            .filter(|first| first.kind == Kind::Report)?;
        let explains = |issue: &&Issue| issue.explained(findings).contains(&0);
        self.open().find(explains).map(Issue::id)
    }
}

impl Issue {
    fn is_fixed_by(&self, fix: &str) -> bool {
        self.file.is_none() && self.entry.patch.as_deref() == Some(fix)
    }

    /// Ours come with the command. The path of a user's starts at the folder of its file.
    pub fn read_patch(&self) -> Result<Vec<u8>> {
        let name = self.entry.patch.as_deref();
        let name = name.with_context(|| format!("the known issue {} has no patch", self.id()))?;
        let Some(file) = &self.file else {
            return Ok(embedded::text(name)
                .with_context(|| name.to_owned())?
                .into());
        };
        let path = file.with_file_name(name);
        ensure!(path.is_file(), "{} is no file", path.display());
        std::fs::read(&path).with_context(|| path.display().to_string())
    }
}

fn warn_of_idle_globs(path: &Path, issues: &[Issue]) -> Result<()> {
    let tests = catalogue::all()?;
    for issue in issues {
        let used = BTreeSet::from_iter(
            tests
                .iter()
                .flat_map(|test| issue.tests.matches(&test.name)),
        );
        for (index, glob) in issue.entry.tests.iter().enumerate() {
            // The names of subtests are known only once they have run.
            let adopted =
                Manifests::suite(catalogue::suite_of(glob)).is_some_and(|suite| suite.adopted);
            if !used.contains(&index) && !adopted {
                progress::note(format_args!(
                    "warning: {}: {}: no test matches {glob:?}",
                    path.display(),
                    issue.id()
                ));
            }
        }
    }
    Ok(())
}
