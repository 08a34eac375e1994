// SPDX-License-Identifier: GPL-2.0-only

//! From a source to what a guest boots. Every product is an immutable cache entry, so a run that
//! finds its entries starts no make and no Cargo.

mod configure;
mod driver;
mod extras;
mod fixes;
mod foreign;
pub mod headers;
mod kbuild;
mod kernel;
mod modules;
mod objects;
mod probes;
mod reach;
mod symbols;
mod warnings;

pub use driver::Drivers;
pub use extras::Extras;
pub use fixes::{all_fixes, apply_fixes};
pub use foreign::Foreign;
pub use kernel::{Facts, Kernel};
pub(super) use kernel::{layouts_file, read_layouts};
pub use modules::ModuleSet;
pub(super) use modules::{checksum_module, store_modules};
pub use objects::has_more_kinds;
pub use reach::Compiled;
pub use symbols::VMLINUX;

use crate::host::cache::{Cache, Key, seal};
use crate::host::embedded;
use crate::host::process::Refused;
use crate::kernel::source::Source;
use crate::kernel::tools::Toolchain;
use crate::model::config::Config;
use crate::model::obstacle::Obstacle;
use crate::model::target::{Abi, Flavour, Target};
use std::io;
use std::path::{Path, PathBuf};

/// What could not be built.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the kernel does not build: {0}")]
    Kernel(io::Error),
    #[error("rdmatest's own modules do not build: {0}")]
    Modules(io::Error),
    #[error("the guest driver does not build: {0}")]
    Driver(io::Error),
    #[error("this host cannot build: {0}")]
    Host(io::Error),
}

impl Error {
    pub fn obstacle(&self) -> Obstacle {
        match self {
            Self::Kernel(_) => Obstacle::KernelBuild,
            Self::Modules(_) => Obstacle::ModuleBuild,
            Self::Driver(_) => Obstacle::DriverBuild,
            Self::Host(_) => Obstacle::Host,
        }
    }

    /// Blames `product` only if a tool refused its source. A full disk is nobody's commit.
    fn of(product: fn(io::Error) -> Self) -> impl Fn(io::Error) -> Self {
        move |error| {
            if Refused::is(&error) {
                product(error)
            } else {
                Self::Host(error)
            }
        }
    }
}

/// What guests of one target and flavour boot, from a build or from a bundle.
pub trait Products: Send + Sync {
    fn kernel(&self) -> Result<Kernel, Error>;
    /// The modules of `rust-modules`.
    fn our_modules(&self, kernel: &Kernel) -> Result<ModuleSet, Error>;
    fn driver(&self, abi: &Abi) -> Result<PathBuf, Error>;
    /// Puts [`VMLINUX`] and each of `modules` into the folder `to`, as ELF files with line tables.
    fn symbols(&self, kernel: &Kernel, modules: &ModuleSet, to: &Path) -> io::Result<()>;
    /// `None` where there is neither a source nor a compiler.
    fn builder(&self) -> Option<&Builder<'_>>;
}

impl Products for Builder<'_> {
    fn kernel(&self) -> Result<Kernel, Error> {
        self.find_or_build_kernel()
            .map_err(Error::of(Error::Kernel))
    }

    fn our_modules(&self, kernel: &Kernel) -> Result<ModuleSet, Error> {
        self.find_or_build_modules(kernel)
            .map_err(Error::of(Error::Modules))
    }

    fn driver(&self, abi: &Abi) -> Result<PathBuf, Error> {
        let Self {
            cache,
            tools,
            jobs,
            log,
            ..
        } = self;
        Drivers {
            cache,
            tools,
            jobs: *jobs,
            log,
        }
        .find_or_build(abi)
    }

    fn symbols(&self, kernel: &Kernel, modules: &ModuleSet, to: &Path) -> io::Result<()> {
        self.export_symbols(kernel, modules, to)
    }

    fn builder(&self) -> Option<&Builder<'_>> {
        Some(self)
    }
}

/// Builds for one target and flavour.
pub struct Builder<'a> {
    pub cache: &'a Cache,
    pub tools: &'a Toolchain,
    pub source: &'a Source,
    pub target: &'a Target,
    pub flavour: Flavour,
    pub extras: &'a Extras,
    /// Whether each block of the RDMA code calls the hook that `rust-modules/points` serves.
    pub has_hook: bool,
    pub jobs: usize,
    /// Where the output of make and Cargo goes.
    pub log: PathBuf,
}

impl Builder<'_> {
    /// The options that the kernel should have, if its tree has Rust.
    pub fn requested(&self) -> Config {
        let mut config = Config::default();
        self.layers()
            .into_iter()
            .for_each(|layer| config.extend(layer));
        config
    }

    /// The user's `.config`, what that cannot keep, our fragments, and the user's.
    fn layers(&self) -> [Config; 4] {
        let Extras { base, kconfig, .. } = self.extras;
        let foreign = embedded::text("ci/kconfig/foreign.config").filter(|_| base.is_some());
        [
            base.clone().unwrap_or_default(),
            Config::parse(foreign.unwrap_or_default()),
            Config::requested(self.target, self.flavour),
            kconfig.clone(),
        ]
    }

    /// Where the product with this `key` is, or is to be. What a sandbox builds stays in it.
    fn entry(&self, area: &str, key: &Key) -> PathBuf {
        let trusted = self.cache.path(area, key);
        match &self.tools.sandbox {
            Some(sandbox) if !seal::is_intact(&trusted) => {
                sandbox.path(format!("{area}/entries/{key}"))
            }
            _ => trusted,
        }
    }

    /// Such as `x86_64-fast` or `um-debug-full`.
    pub fn name(&self) -> String {
        let full = if self.target.is_full { "-full" } else { "" };
        format!("{}-{}{full}", self.target.name, self.flavour)
    }
}
