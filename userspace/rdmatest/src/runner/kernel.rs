// SPDX-License-Identifier: GPL-2.0-only

//! One target and flavour, from its builds to its results.

use super::guests::{Folders, Guests};
use super::{Runner, debugger, stack};
use crate::host::{interrupt, progress};
use crate::kernel::Supplier;
use crate::kernel::builder::{ModuleSet, Products};
use crate::kernel::tools::programs;
use crate::model::obstacle::Obstacle;
use crate::model::results::{Batch, KernelInfo, Status, TestResult};
use crate::model::target::{Flavour, Target};
use crate::runner::coverage::Coverage;
use crate::runner::judge::NoVerdict;
use crate::runner::plan::{Case, Pace};
use crate::runner::vm::Launcher;
use std::path::{Path, PathBuf};
use std::{fs, io};

/// What came of one kernel.
#[derive(Default)]
pub struct Tested {
    /// `None` if it was not built.
    pub info: Option<KernelInfo>,
    pub results: Vec<TestResult>,
    pub batches: Vec<Batch>,
    /// If that was asked for, and guests ran.
    pub coverage: Option<io::Result<Coverage>>,
}

/// A kernel whose builds are over. Each case moves from `waiting` to `tested` exactly once.
pub(super) struct Prepared<'a> {
    waiting: Vec<Case<'a>>,
    tested: Tested,
    /// `None` if no case is waiting.
    ready: Option<Ready<'a>>,
}

struct Ready<'a> {
    products: Box<dyn Products + 'a>,
    launcher: Launcher<'a>,
    logs: PathBuf,
    tree: PathBuf,
}

impl Prepared<'_> {
    fn settle(&mut self, decide: impl Fn(&Case<'_>) -> Option<TestResult>) {
        self.waiting.retain(|case| {
            decide(case)
                .map(|result| self.tested.results.push(result))
                .is_none()
        });
    }

    /// Gets something that only the cases which `need` it go without if that fails.
    fn obtain<T>(
        &mut self,
        need: impl Fn(&Case<'_>) -> bool,
        get: impl FnOnce() -> Result<T, NoVerdict>,
    ) -> Option<T> {
        let got = self.waiting.iter().any(&need).then(get)?;
        got.map_err(|why| self.settle(|case| need(case).then(|| why.result(case))))
            .ok()
    }
}

impl<'a> Runner<'a> {
    /// Gives each of `cases`, which share a target and flavour, a result.
    pub fn test_kernel(
        &self,
        supplier: &dyn Supplier,
        cases: &[Case<'_>],
        logs: io::Result<PathBuf>,
    ) -> Tested {
        self.finish(self.prepare(supplier, cases, logs))
    }

    pub(super) fn prepare<'b>(
        &self,
        supplier: &'b dyn Supplier,
        cases: &[Case<'b>],
        logs: io::Result<PathBuf>,
    ) -> Prepared<'b>
    where
        'a: 'b,
    {
        let mut prepared = Prepared {
            waiting: cases.to_vec(),
            tested: Tested::default(),
            ready: None,
        };
        if let Err(why) = logs
            .map_err(NoVerdict::from)
            .and_then(|logs| self.build(supplier, logs, &mut prepared))
        {
            prepared.settle(|case| Some(why.result(case)));
        }
        prepared
    }

    pub(super) fn finish(&self, mut prepared: Prepared<'_>) -> Tested {
        if let Some(Err(why)) = prepared
            .ready
            .take()
            .map(|ready| self.boot(ready, &mut prepared))
        {
            prepared.settle(|case| Some(why.result(case)));
        }
        prepared.tested
    }

    fn pace(&self, target: &Target, flavour: Flavour) -> Pace {
        Pace {
            scale: self.options.timeout_scale * target.slowdown(flavour),
            duration: self.options.duration,
        }
    }

    fn build<'b>(
        &self,
        supplier: &'b dyn Supplier,
        logs: PathBuf,
        prepared: &mut Prepared<'b>,
    ) -> Result<(), NoVerdict>
    where
        'a: 'b,
    {
        interrupt::check()?;
        let Case {
            target, flavour, ..
        } = prepared.waiting[0];
        let mut products = supplier.products(target, flavour, &logs);
        if self.options.wants_hook(
            products
                .builder()
                .is_some_and(|builder| builder.extras.coverage),
        ) {
            products = supplier.hooked_products(target, flavour, &logs);
        }
        // A driver's build leaves CPUs idle, and so does a kernel's. The launcher reports its failure.
        let mut kernel = std::thread::scope(|scope| {
            scope.spawn(|| {
                (target.processes()).try_for_each(|(_, abi)| products.driver(abi).map(drop))
            });
            products.kernel()
        })?;
        if kernel.facts.has_hook && !kernel.config.can_serve_hook() {
            products = supplier.products(target, flavour, &logs);
            kernel = products.kernel()?;
        }
        let config = logs.join("config");
        fs::copy(kernel.config_file(), &config).map_err(crate::host::files::at(&config))?;
        prepared.tested.info = Some(KernelInfo {
            target: target.name.into(),
            flavour,
            release: kernel.release.clone(),
            config,
            accel: None,
            seed: self.seed,
            compiler: kernel.config.compiler(),
            build_changes: kernel.facts.build_changes.clone(),
        });

        let source = products.builder().map(|builder| builder.source);
        // A guest reads these files where they are, and reading the index checks them.
        prepared.obtain(
            |case| !case.test.declared.files.is_empty(),
            || Ok(source.map(|source| source.index()).transpose()?),
        );
        let tree = source.map(|source| source.top.clone());
        prepared.settle(|case| {
            let given = || self.options.given_for(&case.test.name);
            let has_path = given().next().is_some();
            let lack = (case.test.suite.without_path.clone().filter(|_| !has_path))
                .or_else(|| case.lacks(&kernel.config, self.options.no_modules))
                .or_else(|| given().find_map(|given| given.lacks(case.target, &kernel.config)))
                .or_else(|| kernel.lacks_as_foreign(case.test, case.side))
                .or_else(|| case.lacks_in(tree.as_deref()));
            match lack.map_or_else(
                || case.lacks_in_uapi(&kernel.release, &kernel.facts.features),
                |lack| Ok(Some(lack)),
            ) {
                Ok(lack) => Some(case.result(Status::Skip, "", &lack?)),
                Err(why) => Some(NoVerdict::new(Obstacle::SetUp, why).result(case)),
            }
        });
        let has_scripts = self.options.has_scripts()
            && !self.options.no_modules
            && kernel.config.obstacle_to_our_modules().is_none();
        let ours: Option<ModuleSet> = prepared.obtain(
            |case| {
                let mut given = self.options.given_for(&case.test.name);
                kernel.facts.has_hook
                    || has_scripts
                    || case.test.needs_our_modules()
                    || given.any(|given| given.needs.has_our_modules())
            },
            || Ok(products.our_modules(&kernel)?),
        );
        let suites = Vec::from_iter(prepared.waiting.iter().map(|case| case.test.suite));
        let programs = prepared.obtain(
            |case| case.test.needs_host_programs(),
            || {
                programs::set_up(self.cache, suites.into_iter(), self.request.options.offline)
                    .map_err(|error| NoVerdict::new(Obstacle::SetUp, error))
            },
        );
        if prepared.waiting.is_empty() {
            return Ok(());
        }

        let flavour = kernel.config.demands(flavour);
        let mut launcher = Launcher::new(
            self.cache,
            &*products,
            (target, flavour),
            kernel,
            ours.unwrap_or_default(),
            self.pace(target, flavour).scale,
        )?;
        launcher.boot.sandbox = self.options.sandbox.as_deref();
        launcher.choose_accelerator(self.request.options.accel, &logs.join("kvm.log"))?;
        launcher.boot.programs = programs;
        prepared.ready = Some(Ready {
            products,
            launcher,
            logs,
            tree: tree.unwrap_or_default(),
        });
        Ok(())
    }

    fn boot(
        &self,
        Ready {
            products,
            launcher,
            logs,
            tree,
        }: Ready<'_>,
        prepared: &mut Prepared<'_>,
    ) -> Result<(), NoVerdict> {
        if let Some(info) = &mut prepared.tested.info {
            info.accel = Some(launcher.machine.accel(launcher.boot.engine).into());
        }
        let measuring = products.builder().filter(|builder| {
            builder.extras.coverage
                && self.counts_lines
                && launcher.payload.kernel.config.has("GCOV_KERNEL")
        });
        let dumps = measuring.map(|_| self.cache.scratch()).transpose()?;

        let cases = std::mem::take(&mut prepared.waiting);
        let kernel = &launcher.payload.kernel;
        let export = |to: &Path| products.symbols(kernel, &launcher.payload.modules, to);
        if self.debugger.is_some() {
            export(&logs.join(debugger::SYMBOLS))?;
        }
        let folders = Folders {
            logs: &logs,
            dumps: dumps.as_ref().map(AsRef::as_ref),
            tree: &tree,
        };
        let guests = Guests::new(
            self,
            &launcher,
            folders,
            self.pace(cases[0].target, launcher.boot.flavour),
            &cases,
        );
        let (mut results, batches) = guests.run(&cases);
        let has_stack = |result: &&mut TestResult| {
            matches!(result.status, Status::Fail | Status::Error)
                && (!stack::places_of(result).is_empty() || stack::point_of(result).is_some())
        };
        let mut crashed = Vec::from_iter(results.iter_mut().filter(has_stack));
        if self.stacks && !crashed.is_empty() {
            let add = |dir: tempfile::TempDir| {
                export(dir.path()).and_then(|()| stack::add(&mut crashed, dir.path()))
            };
            // The verdict stands without them.
            if let Err(error) = self.cache.scratch().and_then(add) {
                progress::note(format_args!("warning: stacks get no lines: {error}"));
            }
        }
        prepared.tested.results.extend(results);
        prepared.tested.batches = batches;
        prepared.tested.coverage = measuring
            .zip(dumps)
            .map(|(builder, dumps)| Coverage::read(builder, kernel, dumps.path()));
        Ok(())
    }
}
