// SPDX-License-Identifier: GPL-2.0-only

//! One target and flavour, from its builds to its results.

use super::Run;
use super::guests::Guests;
use crate::build::{self, ModuleSet};
use crate::commands::workbench::{self, Workbench};
use crate::host::interrupt;
use crate::judge::{self, NoVerdict};
use crate::plan::Case;
use crate::results::{KernelInfo, TestResult};
use std::{fs, io};

impl From<build::Error> for NoVerdict {
    fn from(error: build::Error) -> Self {
        Self::new(error.signature(), error)
    }
}

impl From<io::Error> for NoVerdict {
    fn from(error: io::Error) -> Self {
        Self::new("harness", error)
    }
}

/// Each case moves from `waiting` to `results` exactly once.
struct Progress<'a> {
    waiting: Vec<Case<'a>>,
    results: Vec<TestResult>,
    info: Option<KernelInfo>,
}

impl Progress<'_> {
    fn settle(&mut self, decide: impl Fn(&Case<'_>) -> Option<TestResult>) {
        self.waiting.retain(|case| {
            decide(case)
                .map(|result| self.results.push(result))
                .is_none()
        });
    }
}

impl Run<'_> {
    /// Gives each of `cases`, which share a target and flavour, a result.
    pub(super) fn test_kernel(
        &self,
        workbench: &Workbench<'_>,
        cases: &[Case<'_>],
    ) -> (Option<KernelInfo>, Vec<TestResult>) {
        let mut progress = Progress {
            waiting: cases.to_vec(),
            results: Vec::new(),
            info: None,
        };
        if let Err(why) = self.advance(workbench, &mut progress) {
            progress.settle(|case| Some(why.result(case)));
        }
        (progress.info, progress.results)
    }

    fn advance(
        &self,
        workbench: &Workbench<'_>,
        progress: &mut Progress<'_>,
    ) -> Result<(), NoVerdict> {
        interrupt::check()?;
        let Case {
            target, flavour, ..
        } = progress.waiting[0];
        let logs = self.output.logs(&format!("{}-{flavour}", target.name))?;
        let builder = workbench.builder(target, flavour, &logs);
        let kernel = builder.kernel()?;
        let config = logs.join("config");
        fs::copy(kernel.config_file(), &config)?;
        progress.info = Some(KernelInfo {
            target: target.name.into(),
            flavour,
            release: kernel.release.clone(),
            config,
            accel: None,
        });

        progress.settle(|case| {
            Some(judge::skip(
                case,
                &case.lacks(&kernel.config, self.args.no_modules)?,
            ))
        });
        let mut ours = ModuleSet::default();
        if progress
            .waiting
            .iter()
            .any(|case| case.test.needs_our_modules())
        {
            match builder.our_modules().map_err(NoVerdict::from) {
                Ok(modules) => ours = modules,
                Err(why) => {
                    progress.settle(|case| case.test.needs_our_modules().then(|| why.result(case)))
                }
            }
        }
        let mut programs = None;
        if progress
            .waiting
            .iter()
            .any(|case| case.test.needs_host_programs())
        {
            match crate::tools::programs::set_up(builder.cache, self.args.kernel.offline) {
                Ok(dir) => programs = Some(dir),
                Err(error) => {
                    let why = NoVerdict::new("set-up failed", error);
                    progress
                        .settle(|case| case.test.needs_host_programs().then(|| why.result(case)));
                }
            }
        }
        if progress.waiting.is_empty() {
            return Ok(());
        }

        let scale = self.args.timeout_scale * flavour.slowdown();
        let mut launcher = workbench::launcher(&builder, &kernel, ours, scale)?;
        launcher.choose_accelerator(self.args.kernel.accel, &logs.join("kvm.log"))?;
        launcher.boot.programs = programs;
        progress
            .info
            .iter_mut()
            .for_each(|info| info.accel = Some(if launcher.boot.kvm { "kvm" } else { "tcg" }));
        let cases = std::mem::take(&mut progress.waiting);
        progress
            .results
            .extend(Guests::run(self, &launcher, &logs, scale, &cases));
        Ok(())
    }
}
