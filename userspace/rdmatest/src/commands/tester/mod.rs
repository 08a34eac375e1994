// SPDX-License-Identifier: GPL-2.0-only

//! Takes cases from their builds to their results, for every command that runs tests.

mod guests;
mod kernel;
mod output;

pub use kernel::Tested;
pub use output::Output;

use super::workbench::Request;
use crate::cli::{self, TestArgs};
use crate::host::text;
use crate::judge::known_issues::KnownIssues;
use crate::results::TestResult;
use crate::vm::accel::Accel;
use clap::ValueEnum;

/// What holds for every kernel of a command.
#[derive(Clone, Copy)]
pub struct Tester<'a> {
    pub request: &'a Request<'a>,
    pub args: &'a TestArgs,
    pub known: &'a KnownIssues,
    pub seed: u64,
    /// Runs the cases in their order, and gives no result to those that come after a failure.
    pub stop_at_failure: bool,
}

impl<'a> Tester<'a> {
    pub fn new(request: &'a Request<'a>, args: &'a TestArgs, known: &'a KnownIssues) -> Self {
        // Short enough to retype, and exact in any JSON reader.
        let seed = args.seed.unwrap_or_else(|| fastrand::u32(..).into());
        Self {
            request,
            args,
            known,
            seed,
            stop_at_failure: false,
        }
    }

    /// The command that runs one result's test again, with the same random values.
    pub fn command_for(&self, result: &TestResult) -> String {
        let (
            kernel,
            TestArgs {
                timeout_scale,
                known_issues,
                cpus,
                duration,
                ..
            },
        ) = (self.request.args, self.args);
        let shown = |path: &std::path::PathBuf| Some(path.display().to_string());
        let accel = kernel
            .accel
            .to_possible_value()
            .filter(|_| kernel.accel != Accel::Auto);
        let options = [
            ("--tree", self.request.tree.as_ref().and_then(shown)),
            ("--target", Some(result.target.clone())),
            (
                "--flavour",
                Some(result.flavour.to_string()).filter(|flavour| flavour != "fast"),
            ),
            ("--accel", accel.map(|accel| accel.get_name().into())),
            ("--cpus", cpus.map(|cpus| cpus.to_string())),
            (
                "--duration",
                duration.map(|duration| format!("{}s", duration.as_secs())),
            ),
            (
                "--timeout-scale",
                (*timeout_scale != 1.0).then(|| timeout_scale.to_string()),
            ),
            (
                "--repeat",
                (result.iteration > 1).then(|| result.iteration.to_string()),
            ),
            ("--seed", Some(self.seed.to_string())),
        ];
        let options = options
            .into_iter()
            .chain(kernel.kconfig.iter().map(|file| ("--kconfig", shown(file))))
            .chain(
                kernel
                    .make
                    .iter()
                    .map(|variable| ("--make", Some(variable.clone()))),
            )
            .chain(
                known_issues
                    .iter()
                    .map(|file| ("--known-issues", shown(file))),
            )
            .filter_map(|(name, value)| Some([name.into(), value?]))
            .flatten();
        text::shell_command(
            [cli::program(), "run".into()]
                .into_iter()
                .chain(options)
                .chain([result.name.clone()]),
        )
    }
}
