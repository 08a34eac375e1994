// SPDX-License-Identifier: GPL-2.0-only

//! Running Kconfig, and saying why it dropped an option.

use super::kbuild::{Kbuild, assignment};
use super::{Builder, probes};
use crate::host::files;
use crate::host::process::{self, Refused};
use crate::host::progress::Step;
use crate::model::config::Config;
use std::ffi::OsString;
use std::{fs, io};

const REQUEST: &str = "requested.config";

impl Builder<'_> {
    /// The target's own entries for Kconfig.
    pub(super) fn kconfig_fixes(&self) -> &str {
        let fixes = self.target.kernel.rust_fixes.as_ref();
        fixes
            .and_then(|fixes| fixes.kconfig.as_deref())
            .unwrap_or_default()
    }
}

impl Kbuild<'_> {
    /// Makes the `.config`. An option that it lacks is an error, unless the target may lose it or
    /// it is one of ours that the tree has never heard of.
    pub fn configure(&self, step: &Step) -> io::Result<()> {
        let Builder {
            source,
            target,
            extras,
            ..
        } = self.builder;
        let is_theirs = |option: &str| extras.kconfig.names().any(|name| name == option);
        let mut requested = self.builder.requested();
        if !is_theirs("RUST") && !probes::has_rust(source, target)? {
            requested.extend(Config::parse("CONFIG_RUST=n"));
        }
        if !requested.has("RUST") {
            requested.extend(Config::parse("CONFIG_RUST_OVERFLOW_CHECKS=n"));
        }
        let request = self.dir.join(REQUEST);
        files::write_if_changed(&request, requested.text().as_bytes())?;
        self.make(
            step,
            [
                assignment("KCONFIG_ALLCONFIG", &request),
                "allnoconfig".into(),
            ],
        )?;

        let made = Config::parse(&fs::read_to_string(self.dir.join(".config"))?);
        let mut lost = requested.dropped(&made);
        lost.retain(|option| is_theirs(option) || !target.may_lose(option));
        let unknown = self.undefined(&lost)?;
        lost.retain(|option| is_theirs(option) || !unknown.contains(option));
        if lost.is_empty() {
            return Ok(());
        }
        let warnings = self.force(step, &lost)?;
        let mut message = format!(
            "Kconfig did not give these the values that --kconfig or {} needs:",
            target.name
        );
        for option in lost {
            let why = match (unmet_dependencies(&warnings, option), made.value(option)) {
                _ if unknown.contains(&option) => "this tree has no such option".into(),
                (Some(expression), _) => format!("it depends on {expression}"),
                (None, "n") => "it has no prompt here, or it needs another of these options".into(),
                (None, value) => {
                    format!("another option, or its own type or range, makes it {value}")
                }
            };
            message += &format!("\nCONFIG_{option}={}: {why}", requested.value(option));
        }
        Err(Refused(message).into())
    }

    /// Writes the tree's top Kconfig with further `entries`, and returns make's argument for that file.
    pub fn kconfig_with(&self, name: &str, entries: &str) -> io::Result<OsString> {
        let path = self.dir.join(name);
        let top = fs::read(self.mirror.tree().join("Kconfig"))?;
        let more = format!("\n{}{entries}", self.builder.kconfig_fixes());
        files::write_if_changed(&path, &[&top, more.as_bytes()].concat())?;
        Ok(assignment("KBUILD_KCONFIG", &path))
    }

    /// Those of `options` that no Kconfig file defines.
    fn undefined<'a>(&self, options: &[&'a str]) -> io::Result<Vec<&'a str>> {
        let mut left = options.to_vec();
        let names = self.builder.source.index()?.files().map(|(name, _)| name);
        for name in
            names.filter(|name| name.contains("Kconfig") && !name.starts_with("Documentation/"))
        {
            if left.is_empty() {
                break;
            }
            let bytes = fs::read(self.mirror.tree().join(name))?;
            let text = String::from_utf8_lossy(&bytes);
            left.retain(|option| !(text.contains(option) && defines(&text, option)));
        }
        Ok(left)
    }

    /// What Kconfig says when `options` are selected in spite of their dependencies.
    fn force(&self, step: &Step, options: &[&str]) -> io::Result<String> {
        let scratch = self.builder.cache.scratch()?;
        let selects: String = options
            .iter()
            .map(|option| format!("\tselect {option}\n"))
            .collect();
        let mut make = self.command()?;
        make.args([
            self.kconfig_with(
                "Kconfig.forced",
                &format!("config RDMATEST_FORCED\n\tdef_bool y\n{selects}"),
            )?,
            assignment("KCONFIG_ALLCONFIG", &self.dir.join(REQUEST)),
            assignment("KCONFIG_CONFIG", &scratch.path().join("config")),
            "allnoconfig".into(),
        ]);
        let log = scratch.path().join("log");
        // If it refuses one of these selects, the options are still named.
        let _ = process::run_logged(make, step, &log);
        fs::read_to_string(log)
    }
}

/// Such as `BLK_DEV [=n] && CONFIGFS_FS [=y]`.
fn unmet_dependencies<'a>(warnings: &'a str, option: &str) -> Option<&'a str> {
    let (_, rest) = warnings.split_once(&format!(
        "unmet direct dependencies detected for {option}\n"
    ))?;
    Some(rest.lines().next()?.split_once("]: ")?.1)
}

/// Whether the text of a Kconfig file defines the option.
fn defines(kconfig: &str, name: &str) -> bool {
    kconfig.lines().any(|line| {
        let mut words = line.split_whitespace();
        matches!(words.next(), Some("config" | "menuconfig")) && words.next() == Some(name)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_longer_name_is_another_option() {
        assert!(defines("menuconfig RUST\n\tbool\n", "RUST"));
        assert!(!defines(
            "config RUST_IS_AVAILABLE\n\tselect RUST\n",
            "RUST"
        ));
    }
}
