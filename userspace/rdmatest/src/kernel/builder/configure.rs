// SPDX-License-Identifier: GPL-2.0-only

//! Running Kconfig, and saying why it dropped an option.

use super::kbuild::{Kbuild, assignment};
use super::{Builder, probes};
use crate::host::files;
use crate::host::process::Refused;
use crate::host::progress::{self, Step};
use crate::host::text::counted;
use crate::model::config::Config;
use std::collections::BTreeSet;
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
    /// Makes the `.config`, and lists the user's options that it lacks. The loss of one of ours is an
    /// error, unless the target may lose it or the tree has never heard of it.
    pub fn configure(&self, step: &Step) -> io::Result<()> {
        let Builder {
            source,
            target,
            extras,
            ..
        } = self.builder;
        let is_theirs = |option: &str| extras.kconfig.names().any(|name| name == option);
        let mut layers = self.builder.layers();
        let [.., ours, theirs] = &mut layers;
        if !is_theirs("RUST") && !probes::has_rust(source, target)? {
            ours.extend(Config::parse("CONFIG_RUST=n"));
        }
        let mut requested = ours.clone();
        requested.extend(theirs.clone());
        if !requested.has("RUST") {
            for config in [ours, &mut requested] {
                config.extend(Config::parse("CONFIG_RUST_OVERFLOW_CHECKS=n"));
            }
        }
        let request = self.dir.join(REQUEST);
        files::write_if_changed(&request, Config::text_of(&layers).as_bytes())?;
        self.make(
            step,
            [
                assignment("KCONFIG_ALLCONFIG", &request),
                self.goal().into(),
            ],
        )?;

        let made = Config::parse(&fs::read_to_string(self.dir.join(".config"))?);
        if let Some(base) = &extras.base {
            let mut lost = base.dropped(&made);
            lost.retain(|option| !made.has(option));
            progress::note(format_args!(
                "--config has lost {}: {}",
                counted(lost.len(), "option"),
                lost.join(" ")
            ));
        }
        let is_given_up = |option: &str| {
            let is_their_choice = option == "KERNEL_LZ4"
                && extras
                    .kconfig
                    .names()
                    .any(|name| name.starts_with("KERNEL_"));
            is_their_choice
                || option.starts_with("RUST") && lost_rust(self.builder, &made).is_some()
        };
        let mut lost = requested.dropped(&made);
        lost.retain(|option| is_theirs(option) || !target.may_lose(option) && !is_given_up(option));
        if lost.is_empty() {
            return Ok(());
        }
        let defined = self.defined()?;
        let is_unknown = |option: &str| !defined.contains(option);
        lost.retain(|option| is_theirs(option) || !is_unknown(option));
        if lost.is_empty() {
            return Ok(());
        }
        let warnings = self.force(step, &lost)?;
        let mut message = format!(
            "Kconfig did not give these the values that --kconfig or {} needs:",
            target.name
        );
        let is_all_lost = extras.kconfig.names().all(|name| lost.contains(&name));
        let mut is_refused =
            (extras.fragments.iter()).any(|fragment| is_misspelt(fragment, &defined));
        for &option in &lost {
            is_refused |= !is_theirs(option) || is_all_lost && is_unknown(option);
            let why = match (unmet_dependencies(&warnings, option), made.value(option)) {
                _ if is_unknown(option) => meant(option, &defined)
                    .iter()
                    .fold("this tree has no such option".into(), |why, name| {
                        format!("{why}; did you mean CONFIG_{name}?")
                    }),
                (Some(expression), _) => format!("it depends on {expression}"),
                (None, "n") => "it has no prompt here, or it needs another of these options".into(),
                (None, value) => {
                    format!("another option, or its own type or range, makes it {value}")
                }
            };
            message += &format!("\nCONFIG_{option}={}: {why}", requested.value(option));
        }
        if is_refused {
            return Err(Refused(message).into());
        }
        progress::note(format_args!("warning: {message}"));
        Ok(())
    }

    /// An option that a whole `.config` does not know gets its default, as under `olddefconfig`.
    fn goal(&self) -> &'static str {
        match self.builder.extras.base {
            Some(_) => "alldefconfig",
            None => "allnoconfig",
        }
    }

    /// Writes the tree's top Kconfig with further `entries`, and returns make's argument for that file.
    pub fn kconfig_with(&self, name: &str, entries: &str) -> io::Result<OsString> {
        let path = self.dir.join(name);
        let top = fs::read(self.mirror.tree().join("Kconfig"))?;
        let more = format!("\n{}{entries}", self.builder.kconfig_fixes());
        files::write_if_changed(&path, &[&top, more.as_bytes()].concat())?;
        Ok(assignment("KBUILD_KCONFIG", &path))
    }

    /// Every option that a Kconfig file defines.
    fn defined(&self) -> io::Result<BTreeSet<String>> {
        let mut options = BTreeSet::new();
        let names = self.builder.source.index()?.files().map(|(name, _)| name);
        for name in
            names.filter(|name| name.contains("Kconfig") && !name.starts_with("Documentation/"))
        {
            let bytes = fs::read(self.mirror.tree().join(name))?;
            options.extend(definitions(&String::from_utf8_lossy(&bytes)).map(String::from));
        }
        Ok(options)
    }

    /// What Kconfig says when `options` are selected in spite of their dependencies.
    fn force(&self, step: &Step, options: &[&str]) -> io::Result<String> {
        let scratch = self.builder.cache.scratch()?;
        let selects: String = options
            .iter()
            .map(|option| format!("\tselect {option}\n"))
            .collect();
        let forced = format!("config RDMATEST_FORCED\n\tdef_bool y\n{selects}");
        let make = self.command()?.args([
            self.kconfig_with("Kconfig.forced", &forced)?,
            assignment("KCONFIG_ALLCONFIG", &self.dir.join(REQUEST)),
            assignment("KCONFIG_CONFIG", &self.dir.join("forced.config")),
            self.goal().into(),
        ]);
        let log = scratch.path().join("log");
        // If it refuses one of these selects, the options are still named.
        let _ = make.run_logged(step, &log);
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

/// The options that the text of a Kconfig file defines.
fn definitions(kconfig: &str) -> impl Iterator<Item = &str> {
    kconfig.lines().filter_map(|line| {
        let mut words = line.split_whitespace();
        matches!(words.next()?, "config" | "menuconfig").then(|| words.next())?
    })
}

/// The option that an unknown name is nearly.
fn meant<'a>(written: &str, defined: &'a BTreeSet<String>) -> Option<&'a String> {
    defined.iter().find(|name| is_misspelling(written, name))
}

/// A fragment that also serves other trees names options that are gone, and one of those may resemble
/// another by chance. So every unknown name that it sets must be a near miss.
fn is_misspelt(fragment: &Config, defined: &BTreeSet<String>) -> bool {
    let unknown = Vec::from_iter(
        fragment
            .names()
            .filter(|name| fragment.has(name) && !defined.contains(*name)),
    );
    !unknown.is_empty() && unknown.iter().all(|name| meant(name, defined).is_some())
}

/// Names that differ in a digit are those of different parts or versions.
fn is_misspelling(written: &str, name: &str) -> bool {
    let letters = |text: &str| text.replace(|c: char| c.is_ascii_digit(), "");
    written.eq_ignore_ascii_case(name)
        || written.len().abs_diff(name.len()) <= 1
            && strsim::osa_distance(written, name) == 1
            && letters(written) != letters(name)
}

/// A line for reports, if it is the user's fragments that have ruled Rust out of a `made` configuration.
pub(super) fn lost_rust(builder: &Builder<'_>, made: &Config) -> Option<String> {
    let has_fragments = builder.extras.kconfig.names().next().is_some();
    let was_possible = made.has("HAVE_RUST") && made.has("RUST_IS_AVAILABLE");
    (has_fragments && was_possible && builder.requested().has("RUST") && !made.has("RUST"))
        .then(|| "--kconfig rules CONFIG_RUST out".into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_definition_names_an_option() {
        let text = "menuconfig RUST\n\tselect A\nconfig RUST_IS_AVAILABLE\n";
        assert_eq!(
            Vec::from_iter(definitions(text)),
            ["RUST", "RUST_IS_AVAILABLE"]
        );
    }

    #[test]
    fn a_near_miss_among_options_of_other_trees_is_no_mistake() {
        let defined = BTreeSet::from(["CRYPTO_CMAC".into(), "KASAN".into()]);
        let fragments = [
            "CONFIG_KASAN=y",
            "CONFIG_KASAN=y\nCONFIG_CRYPTO_VMAC=y",
            "CONFIG_CRYPTO_TEST=m\nCONFIG_CRYPTO_VMAC=y",
            "# CONFIG_CRYPTO_VMAC is not set",
        ];
        assert_eq!(
            fragments.map(|text| is_misspelt(&Config::parse(text), &defined)),
            [false, true, false, false]
        );
    }

    #[test]
    fn one_wrong_letter_is_a_misspelling_and_one_wrong_digit_is_not() {
        let written = ["KASNA_4", "KASA_4", "kasan_4", "KASAN_5", "KCSAM_4"];
        assert_eq!(
            written.map(|written| is_misspelling(written, "KASAN_4")),
            [true, true, true, false, false]
        );
    }
}
