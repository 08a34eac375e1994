// SPDX-License-Identifier: GPL-2.0-only

//! What the user adds to a target's own recipe.

use super::kbuild::is_plain;
use crate::host::text;
use crate::model::config::Config;
use crate::model::rdma_code;
use anyhow::{Context, Result};
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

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
    /// Those of the patches for known issues that the kernel gets, if they fit.
    pub fixes: Vec<&'static str>,
    /// Objects outside the RDMA subsystem whose lines `coverage` counts too.
    pub(super) counted: BTreeSet<String>,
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
            fixes: Vec::new(),
            counted: BTreeSet::new(),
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

    /// Counts the lines of these `objects` too.
    pub fn count(&mut self, objects: impl IntoIterator<Item = String>) {
        let is_further = |name: &String| is_plain(name) && !rdma_code::has(name);
        self.counted.extend(objects.into_iter().filter(is_further));
    }

    /// The gcov that goes with make's `CC`, such as `gcov-14` for `ccache gcc-14`.
    pub fn gcov(&self) -> String {
        let compiler = self
            .variables
            .iter()
            .rev()
            .find_map(|variable| variable.strip_prefix("CC="));
        let mut words = compiler.unwrap_or_default().split_whitespace();
        let gcc = words.find_map(|word| {
            word.rsplit_once("gcc")
                .filter(|(_, end)| !end.contains('/'))
        });
        gcc.map_or("gcov".into(), |(start, end)| format!("{start}gcov{end}"))
    }

    /// What `coverage` gives to make.
    pub(super) fn coverage_variables(&self) -> Vec<String> {
        let mut variables = Vec::from_iter(
            self.coverage
                .then(|| format!("GCOV_PROFILE={}", rdma_code::for_make())),
        );
        if self.coverage && !self.counted.is_empty() {
            // Unlike `GCOV_PROFILE`, this yields to a Makefile that rules gcov out, as the vDSO's does.
            let objects = Vec::from_iter(self.counted.iter().map(String::as_str)).join(" ");
            variables.push(format!(
                "CONFIG_GCOV_PROFILE_ALL=$(if $(filter {objects},$(obj)/$(target-stem).o),y)"
            ));
        }
        variables
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn gcov_is_named_as_its_gcc_is() {
        for (compiler, gcov) in [
            ("CC=cc", "gcov"),
            ("CC=ccache gcc-14", "gcov-14"),
            (
                "CC=/opt/gcc/bin/x86_64-linux-gcc",
                "/opt/gcc/bin/x86_64-linux-gcov",
            ),
        ] {
            let extras = super::Extras::load(None, &[], &[compiler.into()]).unwrap();
            assert_eq!(extras.gcov(), gcov);
        }
    }

    #[test]
    fn a_name_from_a_patch_is_never_expanded_by_make() {
        let mut extras = super::Extras::default();
        let names = ["lib/$(shell id).o", "lib/a b.o", "../a.o", "lib/idr.o"];
        extras.count(names.map(String::from));
        assert_eq!(Vec::from_iter(extras.counted), ["lib/idr.o"]);
    }
}
