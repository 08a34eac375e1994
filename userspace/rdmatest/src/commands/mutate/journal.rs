// SPDX-License-Identifier: GPL-2.0-only

//! The verdicts of a `mutate` that has not finished, so that the next goes on from there.

use crate::catalogue::Test;
use crate::commands::tester::Tester;
use crate::commands::workbench::Workbench;
use crate::host::cache::{Cache, Key};
use crate::host::files;
use crate::mutants::{Mutant, Outcome};
use std::path::PathBuf;
use std::{fs, io};

pub(super) struct Journal<'a> {
    cache: &'a Cache,
    /// All that a verdict depends on, but for the mutant.
    key: Key,
}

impl<'a> Journal<'a> {
    pub fn open(
        tester: &Tester<'a>,
        workbench: &Workbench<'_>,
        tests: &[Test],
    ) -> io::Result<Self> {
        let key = tester
            .key()?
            .with(&workbench.source.description.content)
            .with(format!(
                "{:?} {}",
                workbench.tools.versions, tester.stop_at_failure
            ));
        Ok(Self {
            cache: tester.cache,
            key: tests.iter().fold(key, |key, test| key.with(&test.name)),
        })
    }

    fn path(&self, mutant: &Mutant) -> PathBuf {
        self.cache.path(
            "runs",
            format_args!(
                "mutant-{}.json",
                self.key.clone().with(format!("{mutant:?}"))
            ),
        )
    }

    pub fn recall(&self, mutant: &Mutant) -> Option<Outcome> {
        serde_json::from_slice(&fs::read(self.path(mutant)).ok()?).ok()
    }

    pub fn record(&self, mutant: &Mutant, outcome: &Outcome) -> io::Result<()> {
        files::write_atomically(&self.path(mutant), &serde_json::to_vec(outcome)?)
    }

    /// Forgets them, so that the same command measures afresh.
    pub fn close(self, mutants: &[Mutant]) -> io::Result<()> {
        mutants
            .iter()
            .try_for_each(|mutant| files::remove(&self.path(mutant)))
    }
}
