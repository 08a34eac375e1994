// SPDX-License-Identifier: GPL-2.0-only

//! The steps that every command takes on its way from options to a guest.

use crate::build::{self, Builder, Extras, Kernel, ModuleSet, Products};
use crate::bundle::Bundle;
use crate::cli::{self, KernelArgs};
use crate::host::cache::Cache;
use crate::source::git::Repository;
use crate::source::{Description, Origin, Patch, Source};
use crate::target::{Flavour, Target};
use crate::tools::{Toolchain, Versions};
use crate::vm::accel::{self, Accel};
use crate::vm::{Boot, Launcher, Payload};
use anyhow::{Context, Result, bail, ensure};
use std::path::{Path, PathBuf};
use std::time::Duration;

const BOOT_LIMIT: Duration = Duration::from_secs(60);

/// Checked options. Making this installs and builds nothing, so a mistake is reported at once.
pub struct Request<'a> {
    pub args: &'a KernelArgs,
    pub targets: Vec<Target>,
    pub extras: Extras,
    pub origin: Origin,
    pub patches: Vec<Patch>,
}

impl<'a> Request<'a> {
    pub fn check(args: &'a KernelArgs) -> Result<Self> {
        ensure!(
            args.patch.is_empty() || args.commit.is_some(),
            "--patch is for commits, and none is checked out; add --commit HEAD"
        );
        Self::check_for_commits(args)
    }

    /// For a command that chooses its commits itself.
    pub fn check_with_own_commits(args: &'a KernelArgs) -> Result<Self> {
        ensure!(
            args.commit.is_none() && args.version.is_none(),
            "this command takes neither --commit nor --kernel"
        );
        Self::check_for_commits(args)
    }

    /// For a command that checks out commits, with or without `--commit`.
    pub fn check_for_commits(args: &'a KernelArgs) -> Result<Self> {
        let targets = Target::select(&args.targets.names)?;
        for target in targets.iter().filter(|_| args.accel == Accel::Kvm) {
            if let Some(why) = accel::obstacle(target.machine.kvm_host.as_deref()) {
                bail!("--accel kvm cannot be used for {}: {why}", target.name);
            }
        }
        let mut request = Self {
            args,
            targets,
            extras: Extras::load(&args.kconfig, &args.make)?,
            origin: match (&args.tree, &args.version) {
                (Some(tree), _) => Origin::tree(tree)?,
                (None, Some(version)) => Origin::Package(version.clone()),
                (None, None) => Origin::here()?,
            },
            patches: args
                .patch
                .iter()
                .map(|path| Patch::load(path))
                .collect::<Result<_, _>>()
                .context("--patch")?,
        };
        if let Some(revision) = &args.commit {
            let repository = request.origin.repository()?;
            request.origin = request.commit(&repository, &repository.resolve(revision)?);
        }
        Ok(request)
    }

    /// A commit, with the build fixes.
    pub fn commit(&self, repository: &Repository, id: &str) -> Origin {
        Origin::Commit {
            repository: repository.clone(),
            id: id.into(),
            patches: self.patches.clone(),
        }
    }

    /// Each target with each flavour, once.
    pub fn kernels(&self) -> Vec<(&Target, Flavour)> {
        let flavours = [Flavour::Fast, Flavour::Debug]
            .into_iter()
            .filter(|flavour| self.args.flavours.contains(flavour));
        flavours
            .flat_map(|flavour| self.targets.iter().map(move |target| (target, flavour)))
            .collect()
    }

    /// Gets the tools and the source.
    pub fn set_up(&'a self, cache: &'a Cache) -> Result<Workbench<'a>> {
        self.set_up_for(cache, &self.origin)
    }

    /// [`Request::set_up`] for another tree than the one that the options name.
    pub fn set_up_for(&'a self, cache: &'a Cache, origin: &Origin) -> Result<Workbench<'a>> {
        let tools = Toolchain::set_up(cache, &self.targets, self.args.offline)?;
        let source = Source::open(cache, origin, self.args.offline)?;
        Ok(Workbench {
            cache,
            tools,
            source,
            extras: &self.extras,
            jobs: cli::or_cpus(self.args.jobs),
        })
    }
}

/// Where the kernels of one tree come from.
pub trait Supplier: Sync {
    fn tree(&self) -> &Description;
    fn compilers(&self) -> &Versions;
    /// The log of a build goes into `logs`.
    fn products<'a>(
        &'a self,
        target: &'a Target,
        flavour: Flavour,
        logs: &Path,
    ) -> Box<dyn Products + 'a>;
}

impl Supplier for Workbench<'_> {
    fn tree(&self) -> &Description {
        &self.source.description
    }

    fn compilers(&self) -> &Versions {
        &self.tools.versions
    }

    fn products<'a>(
        &'a self,
        target: &'a Target,
        flavour: Flavour,
        logs: &Path,
    ) -> Box<dyn Products + 'a> {
        Box::new(self.builder(target, flavour, logs))
    }
}

impl Supplier for Bundle {
    fn tree(&self) -> &Description {
        &self.manifest.tree
    }

    fn compilers(&self) -> &Versions {
        &self.manifest.compilers
    }

    fn products<'a>(
        &'a self,
        target: &'a Target,
        flavour: Flavour,
        _: &Path,
    ) -> Box<dyn Products + 'a> {
        Box::new(self.part(target, flavour))
    }
}

/// A host that is ready to build.
pub struct Workbench<'a> {
    cache: &'a Cache,
    pub tools: Toolchain,
    pub source: Source,
    extras: &'a Extras,
    jobs: usize,
}

impl Workbench<'_> {
    /// The same host, with another tree.
    pub fn with_source(&self, source: Source) -> Self {
        Self {
            tools: self.tools.clone(),
            source,
            ..*self
        }
    }

    /// Its log goes into `logs`.
    pub fn builder<'a>(&'a self, target: &'a Target, flavour: Flavour, logs: &Path) -> Builder<'a> {
        let Self {
            cache,
            tools,
            source,
            extras,
            jobs,
        } = self;
        Builder {
            cache,
            tools,
            source,
            target,
            flavour,
            extras,
            jobs: *jobs,
            log: logs.join("build.log"),
        }
    }
}

/// A name for one run's logs in the cache.
pub fn new_run_dir(cache: &Cache) -> PathBuf {
    let now = humantime::format_rfc3339_seconds(std::time::SystemTime::now()).to_string();
    cache.path(
        "runs",
        format_args!("{}-{:04x}", now.replace(['-', ':'], ""), fastrand::u16(..)),
    )
}

/// Builds the guest drivers, and puts together what boots `kernel` under emulation.
pub fn launcher<'a>(
    cache: &'a Cache,
    products: &dyn Products,
    (target, flavour): (&'a Target, Flavour),
    kernel: Kernel,
    ours: ModuleSet,
    scale: f64,
) -> Result<Launcher<'a>, build::Error> {
    let drivers = target
        .processes()
        .map(|(side, abi)| Ok((side, products.driver(abi)?)))
        .collect::<Result<_, _>>()?;
    let mut modules = kernel.modules.clone();
    modules.extend(ours);
    Ok(Launcher {
        cache,
        boot: Boot {
            machine: &target.machine,
            flavour,
            image: kernel.image(),
            kvm: false,
            cpus: 1,
            coverage: None,
            programs: None,
            streams: None,
        },
        payload: Payload {
            kernel,
            modules,
            drivers,
            files: Vec::new(),
        },
        boot_limit: BOOT_LIMIT.mul_f64(scale),
    })
}
