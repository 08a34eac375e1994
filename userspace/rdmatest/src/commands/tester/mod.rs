// SPDX-License-Identifier: GPL-2.0-only

//! Takes cases from their builds to their results, for every command that runs tests.

mod guests;
mod kernel;
mod output;
mod tree;

pub use output::{Logs, Output};
pub use tree::Tested;

use super::workbench::Request;
use crate::cli::{self, TestArgs};
use crate::host::cache::{Cache, Key};
use crate::host::{files, text};
use crate::judge::known_issues::KnownIssues;
use crate::results::TestResult;
use crate::target::Flavour;
use crate::vm::accel::Accel;
use clap::ValueEnum;

/// What holds for every kernel of a command.
#[derive(Clone, Copy)]
pub struct Tester<'a> {
    pub cache: &'a Cache,
    pub request: &'a Request<'a>,
    pub args: &'a TestArgs,
    pub known: &'a KnownIssues,
    pub seed: u64,
    /// Runs the cases in their order, and gives no result to those that come after a failure.
    pub stop_at_failure: bool,
}

impl<'a> Tester<'a> {
    pub fn new(
        cache: &'a Cache,
        request: &'a Request<'a>,
        args: &'a TestArgs,
        known: &'a KnownIssues,
    ) -> Self {
        // Short enough to retype, and exact in any JSON reader.
        let seed = args.seed.unwrap_or_else(|| fastrand::u32(..).into());
        Self {
            cache,
            request,
            args,
            known,
            seed,
            stop_at_failure: false,
        }
    }

    /// The hash of the suite, and of every option that a verdict depends on but for the tree.
    pub fn key(&self) -> std::io::Result<Key> {
        let (kernel, test) = (self.request.args, self.args);
        let options = (
            &kernel.targets.names,
            &kernel.flavours,
            &kernel.make,
            test.no_modules,
            test.seed,
            test.cpus,
            test.duration,
            test.timeout_scale,
        );
        let mut key =
            crate::embedded::extend_key(Key::default(), &[""]).with(format!("{options:?}"));
        for path in kernel
            .kconfig
            .iter()
            .chain(&kernel.patch)
            .chain(&test.known_issues)
        {
            key = key.with(std::fs::read(path).map_err(files::at(path))?);
        }
        Ok(key)
    }

    /// The command that runs one result's test again, with the same random values.
    pub fn command_for(&self, tree_options: &[String], result: &TestResult) -> String {
        let repeat =
            (result.iteration > 1).then(|| ["--repeat".into(), result.iteration.to_string()]);
        let options = self
            .kernel_options(tree_options, &result.target, result.flavour)
            .into_iter()
            .chain(self.test_options())
            .chain(repeat.into_iter().flatten());
        text::shell_command(
            [cli::program(), "run".into()]
                .into_iter()
                .chain(options)
                .chain([result.name.clone()]),
        )
    }

    /// The options that get one kernel booted as it is here.
    pub fn kernel_options(
        &self,
        tree_options: &[String],
        target: &str,
        flavour: Flavour,
    ) -> Vec<String> {
        let (kernel, scale) = (self.request.args, self.args.timeout_scale);
        let accel = kernel
            .accel
            .to_possible_value()
            .filter(|_| kernel.accel != Accel::Auto);
        let options = [
            ("--target", Some(target.into())),
            (
                "--flavour",
                (flavour != Flavour::Fast
                    || tree_options
                        .first()
                        .is_some_and(|option| option == "--bundle"))
                .then(|| flavour.to_string()),
            ),
            ("--accel", accel.map(|accel| accel.get_name().into())),
            ("--timeout-scale", (scale != 1.0).then(|| scale.to_string())),
        ];
        let fragments = kernel
            .kconfig
            .iter()
            .map(|file| ("--kconfig", Some(file.display().to_string())));
        let variables = kernel
            .make
            .iter()
            .map(|variable| ("--make", Some(variable.clone())));
        [
            tree_options,
            &words(options.into_iter().chain(fragments).chain(variables)),
        ]
        .concat()
    }

    fn test_options(&self) -> Vec<String> {
        let TestArgs {
            known_issues,
            cpus,
            duration,
            ..
        } = self.args;
        let options = [
            ("--cpus", cpus.map(|cpus| cpus.to_string())),
            (
                "--duration",
                duration.map(|duration| format!("{}s", duration.as_secs())),
            ),
            ("--seed", Some(self.seed.to_string())),
        ];
        words(
            options.into_iter().chain(
                known_issues
                    .iter()
                    .map(|file| ("--known-issues", Some(file.display().to_string()))),
            ),
        )
    }
}

/// The options that have a value.
fn words(options: impl Iterator<Item = (&'static str, Option<String>)>) -> Vec<String> {
    options
        .filter_map(|(name, value)| Some([name.into(), value?]))
        .flatten()
        .collect()
}
