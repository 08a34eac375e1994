// SPDX-License-Identifier: GPL-2.0-only

//! From a source to what a guest boots. Every product is an immutable cache entry, so a run that
//! finds its entries starts no make and no Cargo.

mod driver;
mod extras;
mod kbuild;
mod kconfig;
mod kernel;
mod layouts;
mod modules;
mod probes;

pub use extras::Extras;
pub use kconfig::Config;
pub use kernel::Kernel;
pub use modules::ModuleSet;

use crate::catalogue::features;
use crate::host::cache::Cache;
use crate::source::Source;
use crate::target::{Abi, Flavour, Target};
use crate::tools::Toolchain;
use std::collections::BTreeSet;
use std::io;
use std::path::PathBuf;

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

/// Signatures that other stages tell apart.
pub const KERNEL_FAILED: &str = "kernel build failed";
pub const MODULES_FAILED: &str = "module build failed";
pub const HOST_FAILED: &str = "host failed";

impl Error {
    /// The kind of failure, for results.
    pub fn signature(&self) -> &'static str {
        match self {
            Self::Kernel(_) => KERNEL_FAILED,
            Self::Modules(_) => MODULES_FAILED,
            Self::Driver(_) => "driver build failed",
            Self::Host(_) => HOST_FAILED,
        }
    }

    /// Blames `product` only if a tool refused its source. A full disk is nobody's commit.
    fn of(product: fn(io::Error) -> Self) -> impl Fn(io::Error) -> Self {
        move |error| match error.kind() {
            io::ErrorKind::InvalidData => product(error),
            _ => Self::Host(error),
        }
    }
}

/// What guests of one target and flavour boot, from a build or from a bundle.
pub trait Products: Send {
    fn kernel(&self) -> Result<Kernel, Error>;
    /// The modules of `rust-modules`.
    fn our_modules(&self, kernel: &Kernel) -> Result<ModuleSet, Error>;
    fn driver(&self, abi: &Abi) -> Result<PathBuf, Error>;
    /// The names of the kernel's [`features`].
    fn features(&self) -> BTreeSet<String>;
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
        self.find_or_build_driver(abi)
            .map_err(Error::of(Error::Driver))
    }

    fn features(&self) -> BTreeSet<String> {
        features::of_tree(&self.source.top)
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
    pub jobs: usize,
    /// Where the output of make and Cargo goes.
    pub log: PathBuf,
}

impl Builder<'_> {
    /// The options that the kernel should have.
    pub fn requested(&self) -> Config {
        let mut config = Config::requested(self.target, self.flavour);
        if !probes::has_rust(self.source, self.target) && !self.target.may_lose("RUST") {
            config.extend(Config::parse(
                "CONFIG_RUST=n\nCONFIG_RUST_OVERFLOW_CHECKS=n",
            ));
        }
        config.extend(self.extras.kconfig.clone());
        config
    }

    /// Such as `x86_64-fast`.
    pub fn name(&self) -> String {
        format!("{}-{}", self.target.name, self.flavour)
    }
}
