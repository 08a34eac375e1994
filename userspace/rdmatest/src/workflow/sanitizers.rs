// SPDX-License-Identifier: GPL-2.0-only

//! `um debug`, on which `review` and `mutate` run whatever it can, unless the user has chosen the kernels.

use crate::host::{interrupt, progress};
use crate::kernel::builder::Products;
use crate::kernel::{self, Workbench};
use crate::model::catalogue::Test;
use crate::model::config::Config;
use crate::model::results::Status;
use crate::model::target::{Flavour, Target};
use crate::runner::plan::{self, Case};
use crate::runner::{Logs, Runner};
use anyhow::{Result, bail};

/// Gives `options` the targets of this `name` if they have none. Returns whether `um` is to join those.
pub fn default_targets(options: &mut kernel::Options, name: &str) -> bool {
    let is_default = options.targets.is_empty();
    if is_default {
        options.targets.push(name.into());
    }
    // A whole `.config` is made for another architecture.
    is_default && options.config.is_none()
}

/// A tree whose `um debug` builds and boots.
pub struct Sanitizers {
    target: Target,
    config: Config,
    cpus: Option<u8>,
}

impl Sanitizers {
    /// The inner error says why this tree or this host must go without.
    pub fn try_out(
        runner: &Runner<'_>,
        workbench: &Workbench<'_>,
        tests: &[Test],
        logs: &Logs,
    ) -> Result<Result<Self, String>> {
        let tried = Self::build_and_boot(runner, workbench, tests, &logs.below("um"));
        interrupt::check()?;
        Ok(tried.map_err(|error| {
            progress::note(format_args!("warning: going on without um: {error:#}"));
            let first_line = format!("{error:#}").lines().next().map(String::from);
            first_line.unwrap_or_default()
        }))
    }

    fn build_and_boot(
        runner: &Runner<'_>,
        workbench: &Workbench<'_>,
        tests: &[Test],
        logs: &Logs,
    ) -> Result<Self> {
        let mut target = Target::select(&["um".into()])?.remove(0);
        target.is_full = runner.request.options.full || target.needs_full_kernel_for(tests);
        if let Some(why) = target.host_obstacle() {
            bail!(why);
        }
        let logs = logs.clone().fresh()?;
        let kernel = workbench.builder(&target, Flavour::Debug, &logs).kernel()?;
        let um = Self {
            target,
            config: kernel.config,
            cpus: runner.options.cpus,
        };
        let cases = um.cases(tests);
        let with_modules = cases.iter().find(|case| case.test.needs_our_modules());
        if let Some(&case) = with_modules.or(cases.first()) {
            let quiet = Runner {
                quiet: true,
                ..*runner
            };
            let results = quiet.test_kernel(workbench, &[case], Ok(logs)).results;
            if let Some(error) = results.iter().find(|result| result.status == Status::Error) {
                bail!("{}", error.message);
            }
        }
        Ok(um)
    }

    pub fn kernel(&self) -> (&Target, Flavour) {
        (&self.target, Flavour::Debug)
    }

    /// Those that it can run.
    pub fn cases<'a>(&'a self, tests: &'a [Test]) -> Vec<Case<'a>> {
        let mut cases = plan::cases(tests, &self.target, Flavour::Debug, 1);
        cases.retain(|case| self.can_run(case));
        cases
    }

    /// Whether another kernel would show nothing more with its own `case`.
    pub fn makes_needless(&self, case: &Case<'_>) -> bool {
        let own = Case {
            target: &self.target,
            ..*case
        };
        case.side != crate::protocol::Side::Compat
            && self.can_run(&own)
            && self.cpus.unwrap_or(case.test.declared.cpus) == 1
    }

    fn can_run(&self, case: &Case<'_>) -> bool {
        case.lacks(&self.config, false).is_none()
    }
}
