// SPDX-License-Identifier: GPL-2.0-only

//! The suite's tests, written down as scripts. The cache keeps them, since they hardly depend on the tree.

use super::Search;
use super::observed::Observed;
use crate::host::cache::{Key, seal};
use crate::host::embedded;
use crate::kernel::builder::Kernel;
use crate::model::target::Flavour;
use crate::protocol::Side;
use crate::protocol::program::Twisted;
use crate::runner::plan;
use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Recording {
    /// Empty if the test did not come to its end.
    pub lines: Vec<String>,
    pub functions: BTreeSet<u32>,
}

impl Recording {
    pub fn of(observed: &Observed<'_>, index: usize) -> Self {
        Self {
            lines: observed
                .traces()
                .get(&index)
                .map(|lines| lines.to_vec())
                .unwrap_or_default(),
            functions: observed.functions(index),
        }
    }
}

/// Recordings by the text of their program.
pub(super) struct Recordings {
    file: PathBuf,
    pub all: BTreeMap<String, Recording>,
}

impl Recordings {
    pub fn open(search: &Search<'_>, kernel: &Kernel) -> Self {
        let key = Key::default().with(format!(
            "{} {} {} {}",
            search.target.name, search.flavour, kernel.release, kernel.facts.has_hook
        ));
        let key = embedded::extend_key(
            key.with(kernel.config.text()),
            &["userspace/", "rust-modules/"],
        );
        let file = search
            .runner
            .cache
            .path("runs", format_args!("seeds-{key}"));
        let all = seal::read(&file).and_then(|bytes| serde_json::from_slice(&bytes).ok());
        Self {
            file,
            all: all.unwrap_or_default(),
        }
    }

    pub fn save(&self) -> std::io::Result<()> {
        let whole = BTreeMap::from_iter(self.all.iter().filter(|(_, own)| !own.lines.is_empty()));
        seal::write(&self.file, &serde_json::to_vec(&whole)?)
    }
}

/// Each test that can be recorded here, on one of its sides. Those of the suites that cover an aim come last.
pub(super) fn tests(
    search: &Search<'_>,
    kernel: &Kernel,
    flavour: Flavour,
) -> Result<Vec<Twisted>> {
    let options = search.runner.options;
    let mut cases = plan::cases(search.tests, search.target, flavour, 1);
    cases.retain(|case| {
        case.test.is_seed() && case.side != Side::Kernel
            && (!search.pairs || case.side == Side::Compat)
            && case.lacks(&kernel.config, options.no_modules).is_none()
            && case.lacks_in_uapi(&kernel.release, &kernel.facts.features) == Ok(None)
            // A program does not ask the running kernel.
            && case.doubted_features(&kernel.release).all(|(_, feature)| feature.uapi.is_some())
    });
    ensure!(
        !cases.is_empty(),
        "none of the selected tests can be explored on this kernel"
    );
    // The side is a matter of chance, but the same in each exploration.
    cases.sort_by_cached_key(|case| Key::default().with(case.entry()).to_string());
    let mut names = BTreeSet::new();
    cases.retain(|case| names.insert(&case.test.name));
    let files = || search.aims.iter().filter_map(|aim| aim.file.as_deref());
    cases.sort_by_cached_key(|case| files().any(|file| case.test.suite.is_about(file)));
    let program = |case: &plan::Case<'_>| Twisted {
        test: case.test.name.clone(),
        side: case.side,
        seed: 1,
        shares: false,
        twists: Vec::new(),
        tries: 1,
    };
    Ok(cases.iter().map(program).collect())
}
