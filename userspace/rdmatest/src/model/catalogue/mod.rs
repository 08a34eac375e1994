// SPDX-License-Identifier: GPL-2.0-only

//! Every test, as the `tests!` tables of the guest driver and of the kernel modules declare it.

mod manifests;
mod selection;

pub use manifests::{Feature, Manifests, Needs, Suite};
pub use selection::Selection;

use crate::protocol::Side;
use anyhow::{Context, Result, ensure};
use std::collections::BTreeMap;

/// A log pattern with less text than this beside its `*` cannot name one message.
const MIN_PATTERN_TEXT: usize = 12;

/// One entry of a table. `docs/writing-tests.md` explains the keys.
#[derive(Debug)]
pub struct Declaration {
    pub name: &'static str,
    pub about: &'static str,
    pub file: &'static str,
    pub guards: &'static str,
    pub seconds: u32,
    /// Seconds of the kernel's timers that it waits out, on top of that. Only a deterministic guest can skip them.
    pub idle: u32,
    /// For how many seconds it goes on, unless `--duration` says otherwise. Zero for most tests.
    pub duration: u32,
    pub cpus: u8,
    /// Whether it asks kmemleak for a scan. Other tests run a quarter faster without that.
    pub scans_leaks: bool,
    /// Paths in the kernel's source without which it is skipped.
    pub files: &'static [&'static str],
    /// The [`Feature`]s without which it is skipped.
    pub features: &'static [&'static str],
    manual_modules: &'static [&'static str],
    devices: &'static [&'static str],
    sides: &'static [&'static str],
    config: &'static [&'static str],
    modules: &'static [&'static str],
    logs: &'static [&'static str],
    log_sets: &'static [&'static str],
}

impl Declaration {
    const USERSPACE: Self = Self {
        name: "",
        about: "",
        file: "",
        guards: "",
        seconds: 30,
        idle: 0,
        duration: 0,
        cpus: 1,
        scans_leaks: false,
        files: &[],
        features: &[],
        manual_modules: &[],
        devices: &[],
        sides: &["native", "compat"],
        config: &[],
        modules: &[],
        logs: &[],
        log_sets: &[],
    };
    const KERNEL: Self = Self {
        sides: &["kernel"],
        ..Self::USERSPACE
    };
}

static DECLARATIONS: &[Declaration] = include!(concat!(env!("OUT_DIR"), "/catalogue.rs"));

/// A declaration on one of its devices.
#[derive(Debug, Clone)]
pub struct Test {
    /// The declaration's name, then the device.
    pub name: String,
    pub suite: &'static Suite,
    pub declared: &'static Declaration,
    pub device: Option<&'static str>,
    pub sides: Vec<Side>,
    /// Those of its suite, its device and its table together.
    pub needs: Needs,
    pub features: Vec<(&'static str, &'static Feature)>,
}

fn find<'a, T>(what: &str, known: &'a BTreeMap<String, T>, name: &str) -> Result<&'a T> {
    known
        .get(name)
        .with_context(|| format!("unknown {what} {name:?}"))
}

/// The group of the tests of `--tests`.
const OWN: &str = "own";

/// A word that every report can hold.
fn plain_word(word: &str) -> String {
    word.to_ascii_lowercase()
        .replace(|c: char| !c.is_ascii_alphanumeric(), "_")
}

fn check_pattern(pattern: &str) -> Result<()> {
    ensure!(
        !pattern.contains('*') || pattern.replace('*', "").len() >= MIN_PATTERN_TEXT,
        "the log pattern {pattern:?} is too wide to name one message"
    );
    Ok(())
}

impl Test {
    /// Whether its answers can be compared. The other opt-in suites run other programs, or for a chosen time.
    pub fn is_traced(&self) -> bool {
        self.suite.default || self.suite.protocol || suite_of(&self.name) == "explore"
    }

    fn new(declared: &'static Declaration, device: Option<&'static str>) -> Result<Self> {
        let Manifests {
            fixtures, log_sets, ..
        } = Manifests::get()?;
        let suite_name = suite_of(declared.name);
        let suite = Manifests::suite(suite_name)
            .with_context(|| format!("there is no ci/suites/{suite_name}.toml"))?;
        let sides: Vec<Side> = declared
            .sides
            .iter()
            .map(|side| side.parse())
            .collect::<Result<_, _>>()?;
        let owned = |list: &[&str]| list.iter().map(ToString::to_string).collect();

        let mut needs = suite.needs();
        if let Some(device) = device {
            needs.add(find("device", &fixtures.device, device)?);
        }
        needs.add(&Needs {
            config: owned(declared.config),
            modules: owned(declared.modules),
            manual_modules: owned(declared.manual_modules),
            logs: owned(declared.logs),
        });
        for set in declared.log_sets {
            needs
                .logs
                .extend_from_slice(find("log set", log_sets, set)?);
        }
        for module in needs.manual_modules.clone() {
            fixtures
                .manual_module
                .get(&module)
                .inspect(|more| needs.add(more));
        }
        needs
            .logs
            .iter()
            .try_for_each(|pattern| check_pattern(pattern))?;
        if sides.contains(&Side::Kernel) {
            needs.modules.push(format!("rdmatest_{suite_name}"));
        }
        let feature = |name| Ok((name, find("feature", &fixtures.feature, name)?));
        let features =
            (declared.features.iter().copied()).chain(suite.features.iter().map(String::as_str));
        Ok(Self {
            name: name_on(declared.name, device),
            suite,
            declared,
            device,
            sides,
            needs,
            features: features.map(feature).collect::<Result<_>>()?,
        })
    }

    #[cfg(test)]
    pub fn named(name: &str) -> Self {
        all()
            .unwrap()
            .into_iter()
            .find(|test| test.name == name)
            .unwrap()
    }

    /// The name of a user's own test, which `suite` runs.
    pub fn own_name(suite: &str, file: &str) -> String {
        format!("{suite}.{OWN}.{}", plain_word(file))
    }

    pub fn is_own(name: &str) -> bool {
        name.split('.').nth(1) == Some(OWN)
    }

    /// The user's own test of this `name`: the one test of its suite, under that name.
    pub fn own(name: &str) -> Result<Option<Self>> {
        let carrier = all()?
            .into_iter()
            .find(|test| test.suite.own_guest && suite_of(&test.name) == suite_of(name));
        Ok(carrier.filter(|_| Self::is_own(name)).map(|test| Self {
            name: name.into(),
            ..test
        }))
    }

    /// The name of a subtest's result: this test's, with `subtest` in plain words before the device.
    pub fn subtest_name(&self, subtest: &str) -> String {
        let words = subtest
            .split('.')
            .filter(|word| !word.is_empty())
            .map(plain_word);
        let name = words.fold(self.declared.name.to_owned(), |name, word| {
            format!("{name}.{word}")
        });
        name_on(&name, self.device)
    }

    /// The Kconfig options that it needs, without `CONFIG_`.
    pub fn required_options(&self) -> impl Iterator<Item = &str> {
        let options = self.needs.config.iter().map(String::as_str);
        options.chain(self.needs_our_modules().then_some("RUST"))
    }

    /// Whether it is short and needs nothing from outside, so that the explorer can run it.
    pub fn can_be_twisted(&self) -> bool {
        let Declaration {
            idle,
            duration,
            files,
            ..
        } = self.declared;
        // A server of a protocol may take some time to start, and its client to end.
        let max_idle = if self.suite.protocol { 120 } else { 0 };
        *idle <= max_idle && *duration == 0 && files.is_empty() && !self.needs_host_programs()
    }

    /// Whether the explorer starts from it.
    pub fn is_seed(&self) -> bool {
        self.can_be_twisted()
            && (self.suite.default || self.suite.protocol)
            && !self.suite.covers.is_empty()
            && self.sides.iter().any(|side| *side != Side::Kernel)
    }

    /// Whether it runs programs of the host.
    pub fn needs_host_programs(&self) -> bool {
        !self.suite.programs.is_empty()
    }

    /// Whether it needs a module from `rust-modules`.
    pub fn needs_our_modules(&self) -> bool {
        self.needs.has_our_modules()
    }
}

fn name_on(name: &str, device: Option<&str>) -> String {
    device.map_or(name.into(), |device| format!("{name}.{device}"))
}

/// The name of a test's suite.
pub fn suite_of(test: &str) -> &str {
    test.split('.').next().unwrap_or_default()
}

/// Every test, by name.
pub fn all() -> Result<Vec<Test>> {
    let mut tests = Vec::new();
    for declared in DECLARATIONS {
        let devices = declared.devices.iter().copied().map(Some);
        for device in devices.chain(declared.devices.is_empty().then_some(None)) {
            let test = Test::new(declared, device).context(declared.name)?;
            let own = &test.suite.devices;
            if own.is_empty() || device.is_none_or(|device| own.iter().any(|name| name == device)) {
                tests.push(test);
            }
        }
    }
    tests.sort_by(|a, b| a.name.cmp(&b.name));
    Ok(tests)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_unique_and_plain() {
        let tests = all().unwrap();
        for pair in tests.windows(2) {
            assert_ne!(pair[0].name, pair[1].name);
        }
        for test in tests {
            let plain = |c| matches!(c, 'a'..='z' | '0'..='9' | '_' | '.');
            assert!(test.name.chars().all(plain), "{}", test.name);
        }
    }

    #[test]
    fn a_pattern_that_is_nearly_all_wildcards_is_refused() {
        for pattern in ["*", "*fail*", "*rxe0: *", "*failed to *"] {
            assert!(check_pattern(pattern).is_err(), "{pattern}");
        }
    }

    #[test]
    fn a_subtest_gets_a_name_that_every_report_can_hold() {
        assert_eq!(
            Test::named("interop.selftests.rdma.rxe").subtest_name("QP..nvme/001 # SKIP"),
            "interop.selftests.rdma.qp.nvme_001___skip.rxe"
        );
    }
}
