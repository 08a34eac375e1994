// SPDX-License-Identifier: GPL-2.0-only

//! One target and flavour, from its builds to its results.

use super::Tester;
use super::guests::Guests;
use crate::build::{self, ModuleSet};
use crate::commands::workbench::{self, Workbench};
use crate::coverage::Coverage;
use crate::host::interrupt;
use crate::judge::{self, NoVerdict};
use crate::plan::{Case, Pace};
use crate::results::{KernelInfo, TestResult};
use rdmatest_protocol::paths;
use std::path::Path;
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

/// What came of one kernel.
#[derive(Default)]
pub struct Tested {
    /// `None` if it was not built.
    pub info: Option<KernelInfo>,
    pub results: Vec<TestResult>,
    /// If that was asked for, and guests ran.
    pub coverage: Option<io::Result<Coverage>>,
}

/// Each case moves from `waiting` to `results` exactly once.
struct Progress<'a> {
    waiting: Vec<Case<'a>>,
    tested: Tested,
}

impl Progress<'_> {
    fn settle(&mut self, decide: impl Fn(&Case<'_>) -> Option<TestResult>) {
        self.waiting.retain(|case| {
            decide(case)
                .map(|result| self.tested.results.push(result))
                .is_none()
        });
    }
}

impl Tester<'_> {
    /// Gives each of `cases`, which share a target and flavour, a result.
    pub fn test_kernel(
        &self,
        workbench: &Workbench<'_>,
        cases: &[Case<'_>],
        logs: io::Result<impl AsRef<Path>>,
    ) -> Tested {
        let mut progress = Progress {
            waiting: cases.to_vec(),
            tested: Tested::default(),
        };
        let advanced = logs
            .map_err(NoVerdict::from)
            .and_then(|logs| self.advance(workbench, logs.as_ref(), &mut progress));
        if let Err(why) = advanced {
            progress.settle(|case| Some(why.result(case)));
        }
        progress.tested
    }

    fn advance(
        &self,
        workbench: &Workbench<'_>,
        logs: &Path,
        progress: &mut Progress<'_>,
    ) -> Result<(), NoVerdict> {
        interrupt::check()?;
        let Case {
            target, flavour, ..
        } = progress.waiting[0];

        let builder = workbench.builder(target, flavour, logs);
        let kernel = builder.kernel()?;
        let config = logs.join("config");
        fs::copy(kernel.config_file(), &config)?;
        progress.tested.info = Some(KernelInfo {
            target: target.name.into(),
            flavour,
            release: kernel.release.clone(),
            config,
            accel: None,
        });

        progress.settle(|case| {
            Some(judge::skip(
                case,
                &case
                    .lacks(&kernel.config, self.args.no_modules)
                    .or_else(|| case.lacks_in(&builder.source.description.path))?,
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
            match crate::tools::programs::set_up(builder.cache, self.request.args.offline) {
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
        launcher.choose_accelerator(self.request.args.accel, &logs.join("kvm.log"))?;
        let tree = &builder.source.description.path;
        launcher.payload.files.extend(
            programs
                .as_ref()
                .map(|_| (paths::TREE, tree.as_os_str().as_encoded_bytes().to_vec())),
        );
        launcher.boot.programs = programs;
        progress
            .tested
            .info
            .iter_mut()
            .for_each(|info| info.accel = Some(if launcher.boot.kvm { "kvm" } else { "tcg" }));
        let dumps = builder
            .extras
            .coverage
            .then(|| builder.cache.scratch())
            .transpose()?;
        let cases = std::mem::take(&mut progress.waiting);
        launcher
            .payload
            .files
            .extend(dumps.as_ref().map(|_| (paths::COVERAGE, Vec::new())));
        let pace = Pace {
            scale,
            duration: self.args.duration,
        };
        let guests = Guests::new(
            self,
            &launcher,
            logs,
            dumps.as_ref().map(AsRef::as_ref),
            pace,
            &cases,
        );
        progress.tested.results.extend(guests.run(&cases));
        progress.tested.coverage =
            dumps.map(|dumps| Coverage::read(&builder, &kernel, dumps.path()));
        Ok(())
    }
}
