// SPDX-License-Identifier: GPL-2.0-only

//! Targets and flavours. A target is data: `ci/targets/NAME.toml` and `ci/kconfig/NAME.config`.

use crate::host::embedded;
use crate::model::catalogue::Test;
use crate::protocol::Side;
use anyhow::{Context, Result, bail};
use serde::{Deserialize, Serialize};
use std::fmt;

const DIR: &str = "ci/targets/";

/// An architecture, with the machine and the processes that test it.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Target {
    #[serde(skip)]
    pub name: &'static str,
    /// Whether its kernel has the protocols that run on RDMA, and what the host's programs need.
    #[serde(skip)]
    pub is_full: bool,
    /// The kernel's word size.
    pub bits: u8,
    pub big_endian: bool,
    /// Ranks the targets by the time that a change takes to build and test. The lowest is the cheapest.
    pub cost: u8,
    /// Whether `--target all` leaves it out.
    #[serde(default)]
    only_by_name: bool,
    pub kernel: KernelRecipe,
    pub machine: Machine,
    pub native: Abi,
    pub compat: Option<Abi>,
}

/// How Kbuild makes its kernel.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct KernelRecipe {
    /// `ARCH`.
    pub arch: String,
    pub make_target: String,
    /// Relative to the build folder.
    pub image: String,
    /// Options that Kconfig may drop, without `CONFIG_`.
    #[serde(default)]
    pub may_lose: Vec<String>,
    pub rust_fixes: Option<RustFixes>,
}

/// What a tree's build needs so that Rust works on this target. None of it edits the tree.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RustFixes {
    /// Each change in words, for reports.
    pub about: Vec<String>,
    /// A header in `ci/kconfig` that every file includes first.
    pub prelude: String,
    /// Entries that follow the tree's own Kconfig.
    pub kconfig: Option<String>,
    /// `NAME=VALUE`, for make.
    #[serde(default)]
    pub variables: Vec<String>,
}

/// What runs its kernel.
#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Machine {
    Qemu(Qemu),
    Uml(Uml),
}

/// User-Mode Linux, whose kernel is a program of the host.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Uml {
    /// The only host architecture on which it can be built and run.
    pub host: String,
}

/// How QEMU boots it.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Qemu {
    pub program: String,
    /// The Debian package that holds `program`.
    pub package: String,
    /// The host architecture on which KVM can run it.
    pub kvm_host: Option<String>,
    pub arguments: Vec<String>,
    pub command_line: String,
    #[serde(default)]
    pub deterministic: Additions,
    /// The kernel's argument for the rate of the host's counter, which it fails to measure under emulation.
    counter_argument: Option<String>,
    pub sysrq: SysRq,
    /// Whether its kernel has what it takes to mount the host's root.
    #[serde(default)]
    shares_host_root: bool,
}

impl Qemu {
    /// Why KVM cannot even be tried.
    pub fn kvm_obstacle(&self) -> Option<String> {
        crate::host::kvm_obstacle(self.kvm_host.as_deref())
    }

    /// What gives an emulated guest in real time a fine clock.
    pub fn counter_argument(&self) -> Option<String> {
        Some(format!(
            "{}={}",
            self.counter_argument.as_ref()?,
            crate::host::tsc::khz()?
        ))
    }
}

/// What a deterministic guest gets after its machine's own arguments and command line.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Additions {
    pub arguments: Vec<String>,
    pub command_line: Option<String>,
    /// More of that, for a guest with one CPU.
    pub command_line_of_one_cpu: Option<String>,
}

/// What makes the next key on the console a SysRq.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum SysRq {
    Break,
    ControlO,
}

/// One kind of process.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Abi {
    pub rust_target: String,
    /// The GNU triple, which names the C library's folder.
    pub triple: String,
    pub debian_arch: String,
    /// The folder under `arch/` whose UAPI headers it uses.
    pub uapi_arch: String,
    /// Link with GNU ld instead of lld.
    #[serde(default)]
    pub gnu_ld: bool,
}

impl Abi {
    /// The value of clang's `-fuse-ld`.
    pub fn linker(&self) -> &'static str {
        if self.gnu_ld { "bfd" } else { "lld" }
    }
}

impl Target {
    /// The name of every target.
    pub fn names() -> Vec<&'static str> {
        embedded::under(&[DIR])
            .filter_map(|(path, _)| path.strip_prefix(DIR)?.strip_suffix(".toml"))
            .collect()
    }

    /// The targets that `--target` options name, each once, in their order.
    pub fn select(wanted: &[String]) -> Result<Vec<Self>> {
        let known = Self::names();
        let mut targets: Vec<Self> = Vec::new();
        for wanted in wanted {
            if wanted != "all" && !known.contains(&wanted.as_str()) {
                bail!(
                    "unknown target {wanted:?}; the targets are {}, or all",
                    known.join(", ")
                );
            }
            for &name in known
                .iter()
                .filter(|&name| wanted == "all" || wanted == name)
            {
                let path = format!("{DIR}{name}.toml");
                let target: Self =
                    toml::from_str(embedded::text(&path).unwrap_or_default()).context(path)?;
                let chosen = wanted == name || !target.only_by_name;
                if chosen && targets.iter().all(|target| target.name != name) {
                    targets.push(Self { name, ..target });
                }
            }
        }
        Ok(targets)
    }

    #[cfg(test)]
    pub fn named(name: &str) -> Self {
        Self::select(&[name.into()]).unwrap().remove(0)
    }

    /// The word size on one side of its kernel.
    pub fn bits_of(&self, side: Side) -> u8 {
        if side == Side::Compat { 32 } else { self.bits }
    }

    /// Whether this host's own programs can run in its guests.
    pub fn runs_host_programs(&self) -> bool {
        self.qemu().is_some_and(|qemu| {
            qemu.shares_host_root && qemu.kvm_host.as_deref() == Some(std::env::consts::ARCH)
        })
    }

    /// Whether one of `tests` can run only on its full kernel.
    pub fn needs_full_kernel_for(&self, tests: &[Test]) -> bool {
        let needs_it = |test: &Test| {
            test.suite.protocol || test.needs_host_programs() && self.runs_host_programs()
        };
        tests.iter().any(needs_it)
    }

    pub fn qemu(&self) -> Option<&Qemu> {
        match &self.machine {
            Machine::Qemu(qemu) => Some(qemu),
            Machine::Uml(_) => None,
        }
    }

    /// Why this host can neither build nor run it.
    pub fn host_obstacle(&self) -> Option<String> {
        match &self.machine {
            Machine::Uml(Uml { host }) if host != std::env::consts::ARCH => {
                Some(format!("{} needs an {host} host", self.name))
            }
            _ => None,
        }
    }

    /// By how much the time limits of a `flavour` are longer. Only an emulator makes the sanitizers slow.
    pub fn slowdown(&self, flavour: Flavour) -> f64 {
        match (&self.machine, flavour) {
            (Machine::Qemu(_), Flavour::Debug) => 8.0,
            _ => 1.0,
        }
    }

    /// The patches that its kernel needs, each with its path in this project.
    pub fn patches(&self) -> Vec<(&'static str, &'static [u8])> {
        embedded::under(&[&format!("{DIR}{}/", self.name)]).collect()
    }

    /// Whether Kconfig may drop an option, which has no `CONFIG_`.
    pub fn may_lose(&self, option: &str) -> bool {
        self.kernel.may_lose.iter().any(|may| may == option)
    }

    /// Its kinds of process.
    pub fn processes(&self) -> impl Iterator<Item = (Side, &Abi)> {
        [(Side::Native, &self.native)]
            .into_iter()
            .chain(self.compat.as_ref().map(|abi| (Side::Compat, abi)))
    }
}

/// How guests run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Accel {
    Auto,
    Kvm,
    Tcg,
}

impl Accel {
    /// The value of `--accel`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Auto => "auto",
            Self::Kvm => "kvm",
            Self::Tcg => "tcg",
        }
    }
}

/// A kind of kernel configuration.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Flavour {
    Fast,
    Debug,
}

impl fmt::Display for Flavour {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Fast => "fast",
            Self::Debug => "debug",
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn all_keeps_its_six_targets() {
        let targets = Target::select(&["all".into()]).unwrap();
        assert_eq!(
            Vec::from_iter(targets.iter().map(|target| target.name)),
            ["arm", "arm64", "ppc32", "ppc64", "s390x", "x86_64"]
        );
    }

    #[test]
    fn every_target_file_loads_once_and_has_a_fragment() {
        let targets =
            Target::select(&["x86_64", "all", "ppc64le", "um"].map(String::from)).unwrap();
        assert_eq!(targets.len(), Target::names().len());
        assert_eq!(targets[6].name, "ppc64le");
        assert_eq!(targets[0].name, "x86_64");
        for target in targets {
            assert!(embedded::text(&format!("ci/kconfig/{}.config", target.name)).is_some());
        }
    }
}
