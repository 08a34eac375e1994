// SPDX-License-Identifier: GPL-2.0-only

//! From a plan through guests to the judge: takes kernels and cases, and returns results.

pub mod coverage;
mod guests;
pub mod judge;
mod kernel;
mod logs;
pub mod plan;
mod tree;
pub mod vm;

pub use logs::{Logs, RESULTS};
pub use tree::Tested;

use crate::host::cache::{Cache, Key};
use crate::host::{embedded, text};
use crate::kernel::Request;
use crate::model::known_issues::KnownIssues;
use crate::model::results::TestResult;
use crate::model::target::{Accel, Flavour};
use std::path::PathBuf;
use std::time::Duration;

/// How to run tests.
#[derive(Clone)]
pub struct Options {
    /// Skips the tests that need our Rust modules.
    pub no_modules: bool,
    pub seed: Option<u64>,
    pub known: KnownIssues,
    /// How many run at once.
    pub guests: Option<u16>,
    /// Of each guest.
    pub cpus: Option<u8>,
    /// Of the tests that run for a chosen time.
    pub duration: Option<Duration>,
    pub timeout_scale: f64,
    /// The folder for logs and results. By default it is a new one in the cache.
    pub output: Option<PathBuf>,
}

/// What holds for every kernel of a command.
#[derive(Clone, Copy)]
pub struct Runner<'a> {
    pub cache: &'a Cache,
    pub request: &'a Request,
    pub options: &'a Options,
    pub seed: u64,
    /// Runs the cases in their order, and gives no result to those that come after a failure.
    pub stop_at_failure: bool,
}

impl<'a> Runner<'a> {
    pub fn new(cache: &'a Cache, request: &'a Request, options: &'a Options) -> Self {
        Self {
            cache,
            request,
            options,
            // Short enough to retype, and exact in any JSON reader.
            seed: options.seed.unwrap_or_else(|| fastrand::u32(..).into()),
            stop_at_failure: false,
        }
    }

    /// The hash of the suite, and of every option that a verdict depends on but for the tree.
    pub fn key(&self) -> Key {
        let Self {
            request, options, ..
        } = self;
        let chosen = (
            &request.options.targets,
            &request.options.flavours,
            &request.extras,
            &request.patches,
            options.no_modules,
            options.seed,
            options.cpus,
            options.duration,
            options.timeout_scale,
        );
        embedded::extend_key(Key::default(), &[""])
            .with(format!("{chosen:?}"))
            .with(options.known.contents())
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
            [crate::host::process::own_name(), "run".into()]
                .into_iter()
                .chain(options)
                .chain([result.test().into()]),
        )
    }

    /// The options that get one kernel booted as it is here.
    pub fn kernel_options(
        &self,
        tree_options: &[String],
        target: &str,
        flavour: Flavour,
    ) -> Vec<String> {
        let kernel = &self.request.options;
        let scale = self.options.timeout_scale;
        let accel = Some(kernel.accel).filter(|&accel| accel != Accel::Auto);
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
            ("--accel", accel.map(|accel| accel.name().into())),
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
        let Options {
            known,
            cpus,
            duration,
            ..
        } = self.options;
        let options = [
            ("--cpus", cpus.map(|cpus| cpus.to_string())),
            (
                "--duration",
                duration.map(|duration| format!("{}s", duration.as_secs())),
            ),
            ("--seed", Some(self.seed.to_string())),
        ];
        let files = known
            .files
            .iter()
            .map(|file| ("--known-issues", Some(file.display().to_string())));
        let mut words = words(options.into_iter().chain(files));
        words.extend((!known.has_ours).then(|| "--no-known-issues".into()));
        words
    }
}

/// The options that have a value.
fn words(options: impl Iterator<Item = (&'static str, Option<String>)>) -> Vec<String> {
    options
        .filter_map(|(name, value)| Some([name.into(), value?]))
        .flatten()
        .collect()
}
