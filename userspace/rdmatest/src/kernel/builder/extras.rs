// SPDX-License-Identifier: GPL-2.0-only

//! What the user adds to a target's own recipe.

use crate::host::text;
use crate::model::config::Config;
use anyhow::{Context, Result};
use std::path::PathBuf;

/// Kbuild expands this for each folder that it builds, so only the RDMA code is instrumented.
const COVERAGE: &str = "GCOV_PROFILE=$(if $(filter drivers/infiniband%,$(obj)),y)";

#[derive(Clone, Debug, Default)]
pub struct Extras {
    /// Comes after our fragments.
    pub kconfig: Config,
    /// `NAME=VALUE`, for make.
    variables: Vec<String>,
    pub coverage: bool,
}

impl Extras {
    pub fn load(fragments: &[PathBuf], variables: &[String]) -> Result<Self> {
        let mut kconfig = Config::default();
        for path in fragments {
            let read = || Config::parse_fragment(&text::read_user_file(path)?);
            kconfig.extend(read().with_context(|| format!("--kconfig {}", path.display()))?);
        }
        Ok(Self {
            kconfig,
            variables: variables.to_vec(),
            coverage: false,
        })
    }

    /// Each option and variable, for reports.
    pub fn describe(&self) -> Vec<String> {
        let options = self
            .kconfig
            .names()
            .map(|name| format!("CONFIG_{name}={}", self.kconfig.value(name)));
        options.chain(self.variables.iter().cloned()).collect()
    }

    /// Every variable for make.
    pub fn variables(&self) -> Vec<&str> {
        self.variables
            .iter()
            .map(String::as_str)
            .chain(self.coverage.then_some(COVERAGE))
            .collect()
    }
}
