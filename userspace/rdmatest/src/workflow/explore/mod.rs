// SPDX-License-Identifier: GPL-2.0-only

//! `explore`: runs the suite's own tests with twists, to find the bugs that nobody wrote a test for.

mod aim;
mod corpus;
mod draw;
mod finding;
mod observed;
mod outcome;
mod search;
mod shrink;

pub use aim::{Aim, function_around};
pub use outcome::{Exploration, Found};
pub use search::Search;

use super::Finished;
use crate::host::cache::Cache;
use crate::kernel::{self, Request};
use crate::model::catalogue::Selection;
use crate::runner::{self, Logs, Runner, Until};
use anyhow::{Result, bail};
use std::time::Duration;

pub struct Options {
    pub time: Duration,
    pub aims: Vec<Aim>,
    /// Ends with the first finding.
    pub fail_fast: bool,
    pub selection: Selection,
    pub kernel: kernel::Options,
    pub runner: runner::Options,
}

pub fn run(options: &Options) -> Result<Finished<Exploration>> {
    let tests = options.selection.to_run()?;
    let request = Request::check(&options.kernel)?;
    let [target] = &request.targets[..] else {
        bail!("explore takes one target");
    };
    let cache = Cache::open()?;
    let logs = Logs::create(&cache, options.runner.output.as_deref())?;
    let search = Search {
        runner: Runner {
            until: if options.fail_fast {
                Until::Failure
            } else {
                Until::End
            },
            ..Runner::new(&cache, &request, &options.runner)
        },
        workbench: &request.set_up(&cache)?,
        selected_by: &request.origin.options(),
        base: None,
        target,
        tests: &tests,
        aims: &options.aims,
        time: options.time,
        logs: logs.clone(),
    };
    Ok(Finished::save(search.run(true)?, logs))
}
