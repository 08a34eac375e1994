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

pub use extras::Extras;
pub use kconfig::Config;
pub use kernel::Kernel;
pub use modules::ModuleSet;

use crate::host::cache::Cache;
use crate::source::Source;
use crate::target::{Flavour, Target};
use crate::tools::Toolchain;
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
}

impl Error {
    /// The kind of failure, for results.
    pub fn signature(&self) -> &'static str {
        match self {
            Self::Kernel(_) => "kernel build failed",
            Self::Modules(_) => "module build failed",
            Self::Driver(_) => "driver build failed",
        }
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
        config.extend(self.extras.kconfig.clone());
        config
    }

    /// Such as `x86_64-fast`.
    pub fn name(&self) -> String {
        format!("{}-{}", self.target.name, self.flavour)
    }
}
