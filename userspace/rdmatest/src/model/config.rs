// SPDX-License-Identifier: GPL-2.0-only

//! The configuration that we ask for, and the one that Kconfig makes of it.

use crate::host::embedded;
use crate::model::target::{Flavour, Target};
use std::collections::BTreeMap;

/// Options without `CONFIG_`. One that is not set has the value `n`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Config(BTreeMap<String, String>);

impl Config {
    /// Reads a `.config` or a series of fragments, in which a later line wins.
    pub fn parse(text: &str) -> Self {
        let options = text
            .lines()
            .filter_map(|line| match line.strip_prefix("# CONFIG_") {
                Some(rest) => Some((rest.strip_suffix(" is not set")?, "n")),
                None => line.strip_prefix("CONFIG_")?.split_once('='),
            });
        Self(
            options
                .map(|(name, value)| (name.into(), value.into()))
                .collect(),
        )
    }

    /// Reads what a person wrote, in which a line that Kconfig would pass over is a mistake.
    pub fn parse_fragment(text: &str) -> anyhow::Result<Self> {
        let mut config = Self::default();
        for (number, line) in (1..).zip(text.lines().map(str::trim)) {
            let option = Self::parse(line);
            let plain = |(name, value): (&String, &String)| {
                let is_word = |text: &str| {
                    !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
                };
                is_word(name)
                    && (is_word(value.trim_start_matches('-'))
                        || value.len() > 1 && value.starts_with('"') && value.ends_with('"'))
            };
            let valid = option
                .0
                .iter()
                .next()
                .map_or(line.is_empty() || line.starts_with('#'), plain);
            anyhow::ensure!(
                valid,
                "line {number}: expected CONFIG_NAME=VALUE or a comment, got {line:?}"
            );
            config.extend(option);
        }
        Ok(config)
    }

    /// Takes the values of `later` over.
    pub fn extend(&mut self, later: Self) {
        self.0.extend(later.0);
    }

    /// The name of every option that it mentions.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }

    /// Our fragments. The target's comes last, to turn off what it cannot have.
    pub fn requested(target: &Target, flavour: Flavour) -> Self {
        let fragment =
            |name: &str| embedded::text(&format!("ci/kconfig/{name}.config")).unwrap_or_default();
        let flavour = flavour.to_string();
        let mut kinds = vec![flavour.as_str()];
        kinds.extend(target.is_full.then_some("full"));
        let mut texts = vec![fragment("common")];
        texts.extend(kinds.iter().map(|kind| fragment(kind)));
        texts.push(fragment(target.name));
        texts.extend(
            kinds
                .iter()
                .map(|kind| fragment(&format!("{}-{kind}", target.name))),
        );
        Self::parse(&texts.join("\n"))
    }

    /// The text that Kconfig reads.
    pub fn text(&self) -> String {
        let line = |(name, value): (&String, &String)| match value.as_str() {
            "n" => format!("# CONFIG_{name} is not set\n"),
            _ => format!("CONFIG_{name}={value}\n"),
        };
        self.0.iter().map(line).collect()
    }

    /// The text of several. Each option has only its last value, and within a choice Kconfig takes the last that is set.
    pub fn text_of(layers: &[Self]) -> String {
        let text = |(index, layer): (usize, &Self)| {
            let mut own = layer.clone();
            own.0.retain(|name, _| {
                !layers[index + 1..]
                    .iter()
                    .any(|later| later.0.contains_key(name))
            });
            own.text()
        };
        layers.iter().enumerate().map(text).collect()
    }

    /// Whether an option is built in or a module.
    pub fn has(&self, name: &str) -> bool {
        self.value(name) != "n"
    }

    /// Whether it chooses a version of DWARF.
    pub fn has_debug_info(&self) -> bool {
        self.names()
            .any(|name| name.starts_with("DEBUG_INFO_DWARF") && self.has(name))
    }

    /// The flavour whose time limits and memory it needs, if it was asked for as `flavour`.
    pub fn demands(&self, flavour: Flavour) -> Flavour {
        if self.has("KASAN") || self.has("PROVE_LOCKING") {
            Flavour::Debug
        } else {
            flavour
        }
    }

    /// Why our modules cannot work in such a kernel.
    pub fn obstacle_to_our_modules(&self) -> Option<String> {
        if !self.has("RUST") {
            return Some("this kernel has no CONFIG_RUST".into());
        }
        // CFI tells C's enums from bindgen's integers in a verb's type, and ibdevsim uses virtual addresses for DMA.
        let unwanted = ["CFI", "CFI_CLANG", "HIGHMEM"]
            .into_iter()
            .find(|option| self.has(option))?;
        Some(format!("our modules cannot work with CONFIG_{unwanted}"))
    }

    /// Whether our module can serve the explorer's hook in such a kernel.
    pub fn can_serve_hook(&self) -> bool {
        self.obstacle_to_our_modules().is_none()
            && self.has_rdma_code_in_modules()
            && !self.has("KCOV")
    }

    /// Whether none of the [RDMA code](super::rdma_code) is in the image. All but two parts depend on `INFINIBAND`.
    pub fn has_rdma_code_in_modules(&self) -> bool {
        self.is_module("INFINIBAND") && self.value("RDS") != "y" && !self.has("SMC_HS_CTRL_BPF")
    }

    pub fn is_module(&self, name: &str) -> bool {
        self.value(name) == "m"
    }

    /// As the `.config` spells it.
    pub fn value(&self, name: &str) -> &str {
        self.0.get(name).map_or("n", String::as_str)
    }

    /// The C compiler that a `.config` was made for.
    pub fn compiler(&self) -> Option<String> {
        Some(self.0.get("CC_VERSION_TEXT")?.trim_matches('"').into())
    }

    /// The options of this request that did not get their value in `made`.
    pub fn dropped<'a>(&'a self, made: &Self) -> Vec<&'a str> {
        self.0
            .iter()
            .filter(|(name, value)| made.value(name) != *value)
            .map(|(name, _)| name.as_str())
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    #[test]
    fn a_later_line_wins_and_any_other_value_counts_as_dropped() {
        let asked = Config::parse(
            "CONFIG_A=y\nCONFIG_B=m\nCONFIG_C=y\nCONFIG_D=y\n# CONFIG_D is not set\n",
        );
        assert_eq!(
            asked.dropped(&Config::parse("CONFIG_A=y\nCONFIG_B=y\n")),
            ["B", "C"]
        );
    }

    #[test]
    fn a_kernel_with_slow_checkers_is_run_as_the_debug_flavour_is() {
        let texts = ["CONFIG_UBSAN=y", "CONFIG_KASAN=y", "CONFIG_PROVE_LOCKING=y"];
        assert_eq!(
            texts.map(|text| Config::parse(text).demands(Flavour::Fast)),
            [Flavour::Fast, Flavour::Debug, Flavour::Debug]
        );
    }

    #[test]
    fn a_fragment_may_be_indented_but_not_misspelt() {
        let read = Config::parse_fragment(
            "# mine\n\n  CONFIG_A=y \n# CONFIG_B is not set\nCONFIG_C=\"a b\"",
        )
        .unwrap();
        assert_eq!(
            read.text(),
            "CONFIG_A=y\n# CONFIG_B is not set\nCONFIG_C=\"a b\"\n"
        );
        for line in [
            "A=y",
            "CONFIG_A = y",
            "CONFIG_A",
            "CONFIG_A=y # why",
            "CONFIG_A=",
        ] {
            let error = Config::parse_fragment(&format!("\n{line}")).unwrap_err();
            assert!(error.to_string().starts_with("line 2: "), "{line}");
        }
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn text_round_trips(options in prop::collection::btree_map("[A-Z0-9_]{1,8}", "y|m|n|\"[a-z= ]{0,6}\"", 0..8)) {
            let config = Config(options);
            prop_assert_eq!(Config::parse(&config.text()), config);
        }
    }
}
