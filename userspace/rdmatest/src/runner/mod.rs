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
    /// Lets emulated guests follow the host's clock.
    pub real_time: bool,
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
    /// Unless it is zero, gives the same random values another timing.
    pub variation: u64,
    /// Runs the cases in their order, and not in the quickest one.
    pub in_order: bool,
    pub until: Until<'a>,
}

/// When the guests of a kernel stop. The cases that are left get no result.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Until<'a> {
    End,
    Failure,
    /// After the case with this [entry](plan::Case::entry).
    Case(&'a str),
}

impl<'a> Runner<'a> {
    pub fn new(cache: &'a Cache, request: &'a Request, options: &'a Options) -> Self {
        Self {
            cache,
            request,
            options,
            // Short enough to retype, and exact in any JSON reader.
            seed: options.seed.unwrap_or_else(|| fastrand::u32(..).into()),
            variation: 0,
            in_order: false,
            until: Until::End,
        }
    }

    /// What decides the timing in a deterministic guest.
    fn guest_seed(&self) -> u64 {
        self.seed ^ self.variation << 32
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
            options.real_time,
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
            cpus,
            duration,
            real_time,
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
        let mut words = words(options.into_iter());
        words.extend(real_time.then(|| "--real-time".into()));
        [words, self.known_options()].concat()
    }

    fn known_options(&self) -> Vec<String> {
        let known = &self.options.known;
        let files = known
            .files
            .iter()
            .map(|file| ("--known-issues", Some(file.display().to_string())));
        let mut words = words(files);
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
