// SPDX-License-Identifier: GPL-2.0-only

//! The steps that every command takes on its way from options to a guest.

use crate::build::{self, Builder, Extras, Kernel, ModuleSet};
use crate::cli::{self, KernelArgs};
use crate::host::cache::Cache;
use crate::source::{self, Source};
use crate::target::{Flavour, Target};
use crate::tools::Toolchain;
use crate::vm::accel::{self, Accel};
use crate::vm::{Boot, Launcher, Payload};
use anyhow::{Result, bail};
use std::path::{Path, PathBuf};
use std::time::Duration;

const BOOT_LIMIT: Duration = Duration::from_secs(60);

/// Checked options. Making this installs and builds nothing, so a mistake is reported at once.
pub struct Request<'a> {
    pub args: &'a KernelArgs,
    pub targets: Vec<Target>,
    pub extras: Extras,
    /// `None` for the packaged source.
    pub tree: Option<PathBuf>,
}

impl<'a> Request<'a> {
    pub fn check(args: &'a KernelArgs) -> Result<Self> {
        let targets = Target::select(&args.targets.names)?;
        for target in targets.iter().filter(|_| args.accel == Accel::Kvm) {
            if let Some(why) = accel::obstacle(target.machine.kvm_host.as_deref()) {
                bail!("--accel kvm cannot be used for {}: {why}", target.name);
            }
        }
        Ok(Self {
            args,
            targets,
            extras: Extras::load(&args.kconfig, &args.make)?,
            tree: source::locate(args.tree.as_deref())?,
        })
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
        let tools = Toolchain::set_up(cache, &self.targets, self.args.offline)?;
        let source = Source::open(cache, self.tree.as_deref(), self.args.offline)?;
        Ok(Workbench {
            cache,
            tools,
            source,
            extras: &self.extras,
            jobs: cli::or_cpus(self.args.jobs),
        })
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
    builder: &Builder<'a>,
    kernel: &'a Kernel,
    ours: ModuleSet,
    scale: f64,
) -> Result<Launcher<'a>, build::Error> {
    let drivers = builder
        .target
        .processes()
        .map(|(side, abi)| Ok((side, builder.driver(abi)?)))
        .collect::<Result<_, _>>()?;
    let mut modules = kernel.modules.clone();
    modules.extend(ours);
    Ok(Launcher {
        cache: builder.cache,
        boot: Boot {
            machine: &builder.target.machine,
            flavour: builder.flavour,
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
