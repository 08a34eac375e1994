// SPDX-License-Identifier: GPL-2.0-only

//! What supplies kernels: a host that is ready to build a tree, or a bundle.

use super::Request;
use super::builder::{Builder, Extras, Products};
use super::bundle::Bundle;
use super::source::{Origin, Source};
use super::tools::Toolchain;
use crate::host::cache::Cache;
use crate::model::subject::{Description, Versions};
use crate::model::target::{Flavour, Target};
use anyhow::Result;
use std::path::Path;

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

    /// The same with the explorer's hook, if it can build that.
    fn hooked_products<'a>(
        &'a self,
        target: &'a Target,
        flavour: Flavour,
        logs: &Path,
    ) -> Box<dyn Products + 'a> {
        self.products(target, flavour, logs)
    }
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

    fn hooked_products<'a>(
        &'a self,
        target: &'a Target,
        flavour: Flavour,
        logs: &Path,
    ) -> Box<dyn Products + 'a> {
        Box::new(Builder {
            has_hook: true,
            ..self.builder(target, flavour, logs)
        })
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
#[derive(Clone)]
pub struct Workbench<'a> {
    cache: &'a Cache,
    pub tools: Toolchain,
    pub source: Source,
    extras: &'a Extras,
    jobs: usize,
}

impl<'a> Workbench<'a> {
    /// Gets the tools that `request` needs, and the source at `origin`.
    pub fn set_up(cache: &'a Cache, request: &'a Request, origin: &Origin) -> Result<Self> {
        Self::set_up_for(cache, request, || {
            Source::open(cache, origin, request.options.offline)
        })
    }

    /// The same for the source that `open` gives meanwhile.
    pub fn set_up_for(
        cache: &'a Cache,
        request: &'a Request,
        open: impl FnOnce() -> Result<Source, super::source::Error>,
    ) -> Result<Self> {
        let options = &request.options;
        Toolchain::install_packages(cache, &request.targets, options.offline)?;
        let (tools, source) = std::thread::scope(|scope| {
            let tools = scope.spawn(|| Toolchain::set_up(cache, options.offline));
            let source = open();
            (tools.join().expect("the set-up's thread panicked"), source)
        });
        let mut tools = tools?;
        tools.note_replacements(&options.make)?;
        Ok(Self {
            cache,
            tools,
            source: source?,
            extras: &request.extras,
            jobs: crate::host::or_cpus(options.jobs),
        })
    }

    /// The same host, with another tree.
    pub fn with_source(&self, source: Source) -> Self {
        Self {
            tools: self.tools.clone(),
            source,
            ..*self
        }
    }

    /// The folders of the kernels that were built in its sandbox.
    pub fn untrusted_kernels(&self) -> Vec<std::path::PathBuf> {
        let sandbox = self.tools.sandbox.iter();
        sandbox
            .flat_map(|sandbox| crate::host::files::children(sandbox.path("kernels")))
            .collect()
    }

    /// The same host and tree, with another recipe.
    pub fn with_extras<'b>(&'b self, extras: &'b Extras) -> Workbench<'b> {
        Workbench {
            extras,
            ..self.with_source(self.source.clone())
        }
    }

    /// Its log goes into `logs`.
    pub fn builder<'b>(&'b self, target: &'b Target, flavour: Flavour, logs: &Path) -> Builder<'b> {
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
            has_hook: false,
            jobs: *jobs,
            log: logs.join("build.log"),
        }
    }
}
