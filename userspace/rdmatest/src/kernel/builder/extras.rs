// SPDX-License-Identifier: GPL-2.0-only

//! What the user adds to a target's own recipe.

use crate::host::text;
use crate::model::config::Config;
use anyhow::{Context, Result};
use std::path::{Path, PathBuf};

/// Kbuild expands this for each folder that it builds, so only the RDMA code is instrumented.
const COVERAGE: &str = "GCOV_PROFILE=$(if $(filter drivers/infiniband%,$(obj)),y)";

#[derive(Clone, Debug, Default)]
pub struct Extras {
    /// A whole `.config`, which comes before our fragments.
    pub base: Option<Config>,
    /// Comes after our fragments.
    pub kconfig: Config,
    /// The same, file by file.
    pub fragments: Vec<Config>,
    /// `NAME=VALUE`, for make.
    pub(super) variables: Vec<String>,
    pub coverage: bool,
}

impl Extras {
    pub fn load(base: Option<&Path>, fragments: &[PathBuf], variables: &[String]) -> Result<Self> {
        let read = |path: &Path| Config::parse_fragment(&text::read_user_file(path)?);
        let base =
            base.map(|path| read(path).with_context(|| format!("--config {}", path.display())));
        let fragments = (fragments.iter())
            .map(|path| read(path).with_context(|| format!("--kconfig {}", path.display())))
            .collect::<Result<Vec<_>>>()?;
        let mut kconfig = Config::default();
        fragments
            .iter()
            .for_each(|fragment| kconfig.extend(fragment.clone()));
        Ok(Self {
            base: base.transpose()?,
            kconfig,
            fragments,
            variables: variables.to_vec(),
            coverage: false,
        })
    }

    /// For reports: what has become of each option in the `made` configuration, and each variable.
    pub fn describe(&self, made: &Config) -> Vec<String> {
        let lost = self.kconfig.dropped(made);
        let kept = self.kconfig.names().filter(|name| !lost.contains(name));
        let base = self.base.iter().map(|base| {
            format!(
                "--config, with {} of its options changed",
                base.dropped(made).len()
            )
        });
        base.chain(kept.map(|name| format!("CONFIG_{name}={}", self.kconfig.value(name))))
            .chain((!lost.is_empty()).then(|| format!("lost: CONFIG_{}", lost.join(", CONFIG_"))))
            .chain(self.variables.iter().cloned())
            .collect()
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
