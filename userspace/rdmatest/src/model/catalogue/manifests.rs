// SPDX-License-Identifier: GPL-2.0-only

//! The data behind the tests' tables: `ci/suites`, `ci/fixtures.toml` and `ci/log-sets.toml`.
//! `docs/suites.md` describes the keys.

use crate::host::embedded;
use crate::model::patterns;
use crate::model::release::Release;
use anyhow::{Context, Result, anyhow};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use std::collections::BTreeMap;
use std::sync::LazyLock;

const SUITES: &str = "ci/suites/";

/// The tests whose names start with one word.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Suite {
    /// Whether a run with no glob takes it.
    pub default: bool,
    /// Whether it tests a protocol that runs on RDMA. Only the full kernel has those, and a change to
    /// one of the files that the suite `covers` selects it.
    #[serde(default)]
    pub protocol: bool,
    /// Whether its tests run another project's cases, and so may have subtests and skip themselves.
    #[serde(default)]
    pub adopted: bool,
    /// Whether the report shows what a test that passed has printed.
    #[serde(default)]
    pub show_output: bool,
    /// Whether each of its tests gets a guest to itself, which it may leave in any state.
    #[serde(default)]
    pub own_guest: bool,
    /// If its cases come from a path that the user must name: why it is skipped without one.
    pub without_path: Option<String>,
    /// If there are any, only these of the kernel's plain warnings fail its tests.
    #[serde(default)]
    pub only_logs: Vec<String>,
    /// If there are any, its tests are left out on other devices.
    #[serde(default)]
    pub(super) devices: Vec<String>,
    #[serde(default)]
    pub(super) features: Vec<String>,
    #[serde(default)]
    config: Vec<String>,
    #[serde(default)]
    modules: Vec<String>,
    #[serde(default)]
    manual_modules: Vec<String>,
    /// The host's programs that it runs: each Debian package, with one of its programs or files.
    #[serde(default)]
    pub programs: BTreeMap<String, String>,
    /// Globs over the kernel's files that are its subject.
    #[serde(default)]
    pub covers: Vec<String>,
    /// Globs over those of its tests that `abi-diff` compares.
    #[serde(default)]
    pub abi_probes: Vec<String>,
    /// More of those, which a snapshot may lack because it is older than they are.
    #[serde(default)]
    pub later_abi_probes: Vec<String>,
}

/// What a suite, a device, a module or a table asks for.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Needs {
    /// Kconfig options, without `CONFIG_`.
    pub config: Vec<String>,
    /// Modules that init loads, the tree's and ours.
    pub modules: Vec<String>,
    /// Modules that the test loads and unloads itself.
    pub manual_modules: Vec<String>,
    /// Patterns of the kernel warnings that are expected.
    pub logs: Vec<String>,
}

/// What some kernels have and no Kconfig option shows.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Feature {
    /// The first series that had it. Every kernel from then on must.
    pub since: Release,
    /// A name in `include/uapi/rdma` that came with it. Without one, the guest driver asks the running kernel.
    pub uapi: Option<String>,
    /// Why a test is skipped without it.
    pub lack: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Fixtures {
    pub device: BTreeMap<String, Needs>,
    pub manual_module: BTreeMap<String, Needs>,
    pub feature: BTreeMap<String, Feature>,
}

pub struct Manifests {
    pub suites: BTreeMap<&'static str, Suite>,
    pub fixtures: Fixtures,
    pub log_sets: BTreeMap<String, Vec<String>>,
}

impl Suite {
    pub(super) fn needs(&self) -> Needs {
        Needs {
            config: self.config.clone(),
            modules: self.modules.clone(),
            manual_modules: self.manual_modules.clone(),
            logs: Vec::new(),
        }
    }

    /// Whether a file of the kernel is its subject.
    pub fn is_about(&self, file: &str) -> bool {
        patterns::globs(&self.covers).is_ok_and(|globs| globs.is_match(file))
    }
}

impl Needs {
    /// Whether it has a module from `rust-modules`.
    pub fn has_our_modules(&self) -> bool {
        let is_ours = |module: &String| module == "ibdevsim" || module.starts_with("rdmatest_");
        self.modules.iter().chain(&self.manual_modules).any(is_ours)
    }

    pub fn add(&mut self, other: &Self) {
        self.config.extend_from_slice(&other.config);
        self.modules.extend_from_slice(&other.modules);
        self.manual_modules.extend_from_slice(&other.manual_modules);
        self.logs.extend_from_slice(&other.logs);
    }
}

impl Manifests {
    pub fn get() -> Result<&'static Self> {
        static ALL: LazyLock<Result<Manifests>> = LazyLock::new(Manifests::load);
        ALL.as_ref().map_err(|error| anyhow!("{error:#}"))
    }

    /// The suite of this name, if this release has it.
    pub fn suite(name: &str) -> Option<&'static Suite> {
        Self::get().ok()?.suites.get(name)
    }

    fn load() -> Result<Self> {
        let mut suites = BTreeMap::new();
        for (path, _) in embedded::under(&[SUITES]) {
            let suite: Suite = read(path)?;
            patterns::globs(&suite.covers).context(path)?;
            suites.insert(path[SUITES.len()..].trim_end_matches(".toml"), suite);
        }
        Ok(Self {
            suites,
            fixtures: read("ci/fixtures.toml")?,
            log_sets: read("ci/log-sets.toml")?,
        })
    }
}

fn read<T: DeserializeOwned>(path: &'static str) -> Result<T> {
    toml::from_str(embedded::text(path).unwrap_or_default()).context(path)
}
