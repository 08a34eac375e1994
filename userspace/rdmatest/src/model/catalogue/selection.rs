// SPDX-License-Identifier: GPL-2.0-only

//! Choosing tests by globs.

use super::{Manifests, Test, suite_of};
use crate::host::process;
use crate::model::patterns::globs;
use anyhow::{Result, bail, ensure};

#[derive(Clone, Debug, Default)]
pub struct Selection {
    pub globs: Vec<String>,
    pub excludes: Vec<String>,
    /// The user's own tests, which count as default ones.
    pub own: Vec<Test>,
}

impl Selection {
    /// The tests that match one of the globs, if there are any, and none of the excludes.
    pub fn matching(&self) -> Result<Vec<Test>> {
        let mut tests = [super::all()?, self.own.clone()].concat();
        for pattern in self.globs.iter().chain(&self.excludes) {
            expect_a_match(pattern, &tests)?;
        }
        let matches = self.matcher()?;
        tests.retain(|test| matches(&test.name));
        ensure!(
            !tests.is_empty(),
            "--exclude {} leaves no test",
            self.excludes.join(" --exclude ")
        );
        Ok(tests)
    }

    /// [`Selection::matching`] for a command that runs tests, where no glob means the default suites.
    pub fn to_run(&self) -> Result<Vec<Test>> {
        let mut tests = self.matching()?;
        tests.retain(|test| {
            test.suite.default || Test::is_own(&test.name) || !self.globs.is_empty()
        });
        ensure!(
            !tests.is_empty(),
            "--exclude leaves no test that runs by default"
        );
        Ok(tests)
    }

    /// [`Selection::to_run`] for a change to these `files`, where no glob also means the protocols that have them.
    pub fn to_run_for<'a>(
        &self,
        files: impl IntoIterator<Item = &'a str> + Clone,
    ) -> Result<Vec<Test>> {
        let mut tests = self.to_run()?;
        if self.globs.is_empty() {
            let is_changed = |test: &Test| {
                files
                    .clone()
                    .into_iter()
                    .any(|file| test.suite.is_about(file))
            };
            tests.extend(
                self.matching()?
                    .into_iter()
                    .filter(|test| test.suite.protocol && is_changed(test)),
            );
            tests.sort_by(|a, b| a.name.cmp(&b.name));
        }
        Ok(tests)
    }

    /// Whether [`Selection::to_run`] would take a test of some name, if there were one.
    pub fn would_run(&self) -> Result<impl Fn(&str) -> bool> {
        let matches = self.matcher()?;
        let by_default = |name: &str| {
            Test::is_own(name) && !self.own.is_empty()
                || Manifests::suite(suite_of(name)).is_none_or(|suite| suite.default)
        };
        Ok(move |name: &str| matches(name) && (!self.globs.is_empty() || by_default(name)))
    }

    fn matcher(&self) -> Result<impl Fn(&str) -> bool + use<>> {
        let taken = globs(&self.globs)?;
        let left_out = globs(&self.excludes)?;
        Ok(
            move |name: &str| {
                (taken.is_empty() || taken.is_match(name)) && !left_out.is_match(name)
            },
        )
    }
}

/// Taking a misspelt glob for an empty set would make the run greener than it is.
fn expect_a_match(pattern: &str, tests: &[Test]) -> Result<()> {
    let glob = globs(&[pattern])?;
    if tests.iter().any(|test| glob.is_match(&test.name)) {
        return Ok(());
    }
    let prefix = format!("{pattern}.");
    if tests.iter().any(|test| test.name.starts_with(&prefix)) {
        bail!("no test matches {pattern:?}; did you mean '{prefix}*'?");
    }
    bail!(
        "no test matches {pattern:?}; `{} list` shows them all",
        process::own_name()
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    fn names(globs: &[&str], excludes: &[&str]) -> Result<Vec<String>> {
        let owned = |list: &[&str]| list.iter().map(ToString::to_string).collect();
        let selection = Selection {
            globs: owned(globs),
            excludes: owned(excludes),
            own: Vec::new(),
        };
        Ok(selection
            .matching()?
            .into_iter()
            .map(|test| test.name)
            .collect())
    }

    #[test]
    fn excludes_win_over_globs() {
        assert_eq!(
            names(&["umad.abi.[ln]*", "u*.layouts"], &["*.numbers"]).unwrap(),
            ["umad.abi.layouts", "uverbs.abi.layouts"]
        );
    }

    #[test]
    fn one_idle_glob_among_good_ones_is_an_error() {
        let error = names(&["umad.*", "umad.mask"], &[]).unwrap_err();
        assert_eq!(
            error.to_string(),
            "no test matches \"umad.mask\"; did you mean 'umad.mask.*'?"
        );
    }
}
