// SPDX-License-Identifier: GPL-2.0-only

//! The commands that a report offers for a failure.

use super::{Given, Options, Runner};
use crate::host::{process, text};
use crate::model::results::TestResult;
use crate::model::target::{Accel, Flavour};
use std::path::{Path, PathBuf};

impl Runner<'_> {
    /// The command that runs one result's test again, with the same random values.
    pub fn command_for(&self, tree_options: &[String], result: &TestResult) -> String {
        let Options {
            cpus,
            duration,
            real_time,
            ..
        } = self.options;
        let mut given = Vec::from_iter(self.options.given.iter().map(Given::option));
        given.dedup();
        let parts = [
            vec![process::own_name(), "run".into()],
            self.kernel_options(tree_options, &result.target, result.flavour),
            option("--cpus", cpus),
            option(
                "--duration",
                duration.map(|duration| format!("{}s", duration.as_secs())),
            ),
            option("--seed", [self.seed]),
            flag("--real-time", *real_time),
            flag("--pcap", self.options.pcap),
            given.concat(),
            self.known_options(),
            option(
                "--repeat",
                (result.iteration > 1).then_some(result.iteration),
            ),
            vec![result.test().into()],
        ];
        text::shell_command(parts.concat())
    }

    /// The command that replays one of the results in `saved`.
    pub fn replay_for(&self, tree_options: &[String], saved: &Path, result: &TestResult) -> String {
        let parts = [
            vec![process::own_name(), "replay".into()],
            self.build_options(tree_options, &result.target, result.flavour),
            self.known_options(),
            option("--side", [result.side]),
            option(
                "--iteration",
                (result.iteration > 1).then_some(result.iteration),
            ),
            vec![saved.display().to_string(), result.name.clone()],
        ];
        text::shell_command(parts.concat())
    }

    /// The options that get one kernel booted as it is here.
    pub fn kernel_options(
        &self,
        tree_options: &[String],
        target: &str,
        flavour: Flavour,
    ) -> Vec<String> {
        let accel = self.request.options.accel;
        let scale = self.options.timeout_scale;
        let parts = [
            self.build_options(tree_options, target, flavour),
            option("--accel", (accel != Accel::Auto).then(|| accel.name())),
            option("--timeout-scale", (scale != 1.0).then_some(scale)),
        ];
        parts.concat()
    }

    fn build_options(
        &self,
        tree_options: &[String],
        target: &str,
        flavour: Flavour,
    ) -> Vec<String> {
        let kernel = &self.request.options;
        let is_bundle = tree_options
            .first()
            .is_some_and(|option| option == "--bundle");
        let parts = [
            tree_options.into(),
            option("--target", [target]),
            option(
                "--flavour",
                (flavour != Flavour::Fast || is_bundle).then_some(flavour),
            ),
            paths("--config", kernel.config.as_slice()),
            paths("--kconfig", &kernel.kconfig),
            option("--make", &kernel.make),
            flag("--fix-known-issues", kernel.fix_known_issues),
            flag(
                "--full",
                self.request
                    .targets
                    .iter()
                    .any(|own| own.name == target && own.is_full),
            ),
        ];
        parts.concat()
    }

    fn known_options(&self) -> Vec<String> {
        let known = &self.options.known.choice;
        [
            paths("--known-issues", &known.files),
            flag("--no-known-issues", known.without_ours),
            option("--without-issue", &known.without),
        ]
        .concat()
    }
}

/// `name` before each of the `values`.
fn option(name: &str, values: impl IntoIterator<Item = impl ToString>) -> Vec<String> {
    let pairs = values
        .into_iter()
        .map(|value| [name.into(), value.to_string()]);
    pairs.flatten().collect()
}

fn paths(name: &str, files: &[PathBuf]) -> Vec<String> {
    option(name, files.iter().map(|file| file.display()))
}

fn flag(name: &str, is_set: bool) -> Vec<String> {
    Vec::from_iter(is_set.then(|| name.into()))
}
