// SPDX-License-Identifier: GPL-2.0-only

//! From a plan through guests to the judge: takes kernels and cases, and returns results.

mod commands;
pub mod coverage;
pub mod debugger;
mod given;
mod guests;
pub mod judge;
mod kernel;
mod logs;
pub mod plan;
mod stack;
mod tree;
pub mod vm;

pub use given::Given;
pub use logs::{Logs, RESULTS};
pub use stack::places_of;
pub use tree::Tested;

use crate::host::cache::{Cache, Key};
use crate::host::embedded;
use crate::host::sandbox::Sandbox;
use crate::kernel::Request;
use crate::model::known_issues::KnownIssues;
use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

/// The values that [`Options::timeout_scale`] may have.
pub const TIMEOUT_SCALES: RangeInclusive<f64> = 0.01..=1000.0;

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
    /// Saves the packets of each test.
    pub pcap: bool,
    /// What the user has named for suites whose cases come from elsewhere.
    pub given: Vec<Given>,
    /// What the explorer wants to know about coverage.
    pub guide: Option<crate::protocol::guide::Guide>,
    /// Confines the guests, for kernels that are not trusted.
    pub sandbox: Option<Arc<Sandbox>>,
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
    /// Gives the stacks of failures their files and lines.
    pub stacks: bool,
    /// Has each test record its operations and their answers.
    pub traces: bool,
    /// Reads the coverage of a kernel that measures it.
    pub counts_lines: bool,
    /// Coverage leaves out what only a failing test or a known issue has run.
    pub counts_only_passes: bool,
    /// A guest that takes longer ends with an error, even if it is making progress.
    pub guest_time: Option<Duration>,
    /// Prints no progress of guests.
    pub quiet: bool,
    pub debugger: Option<&'a debugger::Wish>,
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
            stacks: false,
            traces: false,
            counts_lines: true,
            counts_only_passes: false,
            guest_time: None,
            quiet: false,
            debugger: None,
        }
    }

    /// The hash of the suite, and of every option that a verdict depends on but for the tree.
    pub fn key(&self) -> Key {
        let Self {
            request, options, ..
        } = self;
        let chosen = (
            &request.options.targets,
            (&request.options.flavours, request.options.full),
            &request.extras,
            &request.patches,
            options.no_modules,
            options.seed,
            options.real_time,
            options.cpus,
            options.duration,
            options.timeout_scale,
            &options.given,
            options.pcap,
        );
        embedded::extend_key(Key::default(), &[""])
            .with(format!("{chosen:?}"))
            .with(options.known.contents())
    }
}
