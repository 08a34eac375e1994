// SPDX-License-Identifier: GPL-2.0-only

//! Every test, as the `tests!` tables of the guest driver and of the kernel modules declare it.

pub mod features;
mod needs;

pub use needs::is_our_module;

use anyhow::{Context, Result, bail};
use globset::{Glob, GlobMatcher};
use needs::Needs;
use rdmatest_protocol::Side;

/// One entry of a table. `docs/writing-tests.md` explains the keys.
#[derive(Debug)]
pub struct Declaration {
    pub name: &'static str,
    pub about: &'static str,
    pub file: &'static str,
    pub guards: &'static str,
    pub seconds: u32,
    /// For how many seconds it goes on, unless `--duration` says otherwise. Zero for most tests.
    pub duration: u32,
    pub cpus: u8,
    /// Paths in the kernel's source without which it is skipped.
    pub files: &'static [&'static str],
    /// Those of [`features`] without which it is skipped.
    pub features: &'static [&'static str],
    manual_modules: &'static [&'static str],
    devices: &'static [&'static str],
    sides: &'static [&'static str],
    config: &'static [&'static str],
    modules: &'static [&'static str],
    logs: &'static [&'static str],
}

impl Declaration {
    const USERSPACE: Self = Self {
        name: "",
        about: "",
        file: "",
        guards: "",
        seconds: 30,
        duration: 0,
        cpus: 1,
        files: &[],
        features: &[],
        manual_modules: &[],
        devices: &[],
        sides: &["native", "compat"],
        config: &[],
        modules: &[],
        logs: &[],
    };
    const KERNEL: Self = Self {
        sides: &["kernel"],
        ..Self::USERSPACE
    };
}

static DECLARATIONS: &[Declaration] = include!(concat!(env!("OUT_DIR"), "/catalogue.rs"));

/// A declaration on one of its devices.
#[derive(Debug)]
pub struct Test {
    /// The declaration's name, then the device.
    pub name: String,
    pub declared: &'static Declaration,
    pub device: Option<&'static str>,
    pub sides: Vec<Side>,
    config: Vec<&'static str>,
    /// Modules to load, the tree's and ours.
    pub modules: Vec<String>,
    /// Modules that it loads itself.
    pub ships: Vec<&'static str>,
    /// Kernel warnings that it is expected to cause. `*` stands for any text.
    pub logs: Vec<&'static str>,
}

impl Test {
    fn new(declared: &'static Declaration, device: Option<&'static str>) -> Result<Self> {
        let area = declared.name.split('.').next().unwrap_or_default();
        if let Some(name) = declared
            .features
            .iter()
            .find(|name| features::lack(name).is_none())
        {
            bail!("unknown feature {name:?}");
        }
        let own = Needs {
            config: declared.config,
            modules: declared.modules,
            ships: declared.manual_modules,
            logs: declared.logs,
        };
        let mut needs = vec![
            Needs::of_area(area)?,
            device.map_or(Ok(Needs::NOTHING), Needs::of_device)?,
            own,
        ];
        let shipped = needs.iter().flat_map(|needs| needs.ships);
        needs.extend(
            shipped
                .map(|module| Needs::of_shipped(module))
                .collect::<Vec<_>>(),
        );
        let sides: Vec<Side> = declared
            .sides
            .iter()
            .map(|side| side.parse())
            .collect::<Result<_, _>>()?;
        let modules = needs
            .iter()
            .flat_map(|needs| needs.modules)
            .map(ToString::to_string);
        let suite = sides
            .contains(&Side::Kernel)
            .then(|| format!("rdmatest_{area}"));
        Ok(Self {
            name: device.map_or(declared.name.into(), |device| {
                format!("{}.{device}", declared.name)
            }),
            declared,
            device,
            config: needs
                .iter()
                .flat_map(|needs| needs.config)
                .copied()
                .collect(),
            modules: modules.chain(suite).collect(),
            ships: needs
                .iter()
                .flat_map(|needs| needs.ships)
                .copied()
                .collect(),
            logs: needs.iter().flat_map(|needs| needs.logs).copied().collect(),
            sides,
        })
    }

    /// The Kconfig options that it needs, without `CONFIG_`.
    pub fn required_options(&self) -> impl Iterator<Item = &'static str> {
        self.config
            .iter()
            .copied()
            .chain(self.needs_our_modules().then_some("RUST"))
    }

    /// The first part of its name.
    pub fn area(&self) -> &str {
        self.name.split('.').next().unwrap_or_default()
    }

    /// Whether it runs programs of the host.
    pub fn needs_host_programs(&self) -> bool {
        self.name.starts_with("interop.")
    }

    /// Whether a run with no glob takes it. The others are slow, or need more set-up.
    pub fn runs_by_default(&self) -> bool {
        runs_by_default(&self.name)
    }

    /// Whether it needs a module that we build.
    pub fn needs_our_modules(&self) -> bool {
        self.modules.iter().any(|module| is_our_module(module))
    }
}

fn runs_by_default(name: &str) -> bool {
    !name.starts_with("interop.") && !name.starts_with("soak.")
}

/// Every test, by name.
pub fn all() -> Result<Vec<Test>> {
    let mut tests = Vec::new();
    for declared in DECLARATIONS {
        let devices = declared.devices.iter().copied().map(Some);
        for device in devices.chain(declared.devices.is_empty().then_some(None)) {
            tests.push(Test::new(declared, device).context(declared.name)?);
        }
    }
    tests.sort_by(|a, b| a.name.cmp(&b.name));
    Ok(tests)
}

/// Compiles a glob over test names.
pub fn glob(pattern: &str) -> Result<GlobMatcher> {
    Ok(Glob::new(pattern)?.compile_matcher())
}

/// The tests that match one of `globs` and none of `excludes`. A glob that matches nothing is a
/// mistake, and taking it for an empty set would make the run greener than it is.
pub fn select(globs: &[String], excludes: &[String]) -> Result<Vec<Test>> {
    let mut tests = all()?;
    let compile = |pattern: &String| {
        let glob = glob(pattern)?;
        if tests.iter().any(|test| glob.is_match(&test.name)) {
            return Ok(glob);
        }
        let prefix = format!("{pattern}.");
        if tests.iter().any(|test| test.name.starts_with(&prefix)) {
            bail!("no test matches {pattern:?}; did you mean '{prefix}*'?");
        }
        bail!(
            "no test matches {pattern:?}; `{} list` shows them all",
            crate::cli::program()
        )
    };
    let taken = globs.iter().map(compile).collect::<Result<Vec<_>>>()?;
    let left_out = excludes.iter().map(compile).collect::<Result<Vec<_>>>()?;
    tests.retain(|test| {
        let matches = |globs: &[GlobMatcher]| globs.iter().any(|glob| glob.is_match(&test.name));
        (taken.is_empty() || matches(&taken)) && !matches(&left_out)
    });
    if tests.is_empty() {
        bail!("--exclude {} leaves no test", excludes.join(" --exclude "));
    }
    Ok(tests)
}

/// [`select`] for a command that runs tests, where no glob means those that run by default.
pub fn select_to_run(globs: &[String], excludes: &[String]) -> Result<Vec<Test>> {
    let mut tests = select(globs, excludes)?;
    tests.retain(|test| test.runs_by_default() || !globs.is_empty());
    if tests.is_empty() {
        bail!("--exclude leaves no test that runs by default");
    }
    Ok(tests)
}

/// Whether [`select_to_run`] would take a test of some name, if there were one.
pub fn selector(globs: &[String], excludes: &[String]) -> Result<impl Fn(&str) -> bool + use<>> {
    let compile = |patterns: &[String]| {
        patterns
            .iter()
            .map(|pattern| glob(pattern))
            .collect::<Result<Vec<_>>>()
    };
    let (taken, left_out) = (compile(globs)?, compile(excludes)?);
    Ok(move |name: &str| {
        let matches = |globs: &[GlobMatcher]| globs.iter().any(|glob| glob.is_match(name));
        (matches(&taken) || taken.is_empty() && runs_by_default(name)) && !matches(&left_out)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn names(globs: &[&str], excludes: &[&str]) -> Result<Vec<String>> {
        let owned = |list: &[&str]| list.iter().map(ToString::to_string).collect::<Vec<_>>();
        Ok(select(&owned(globs), &owned(excludes))?
            .into_iter()
            .map(|test| test.name)
            .collect())
    }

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
    fn excludes_win_over_globs() {
        assert_eq!(
            names(&["umad.abi.[ln]*", "*.layouts"], &["*.numbers"]).unwrap(),
            ["umad.abi.layouts"]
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
