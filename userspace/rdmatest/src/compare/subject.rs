// SPDX-License-Identifier: GPL-2.0-only

//! A kernel to test: a source tree, somebody else's build, or a bundle.

use crate::host::cache::Cache;
use crate::kernel::bundle::Bundle;
use crate::kernel::prebuilt::Prebuilt;
use crate::kernel::source::Origin;
use crate::kernel::tools::{self, Requirement};
use crate::kernel::{self, Request, Supplier, Workbench};
use crate::model::results::Results;
use crate::model::target::Flavour;
use crate::runner::plan::Case;
use crate::runner::{Logs, Runner, Tested};
use anyhow::{Result, ensure};
use std::path::{Path, PathBuf};

pub enum Subject<'a> {
    Source(Origin),
    /// A tree whose tools are set up already, with the options that select it.
    Ready(&'a Workbench<'a>, Vec<String>),
    Prebuilt(Vec<PathBuf>),
    Bundle {
        bundle: Box<Bundle>,
        path: PathBuf,
        cache: Cache,
    },
}

impl Subject<'_> {
    /// The one that is built already, if the user has named such a one. Also fills in the targets and
    /// flavours that the options leave to a bundle.
    pub fn built(
        bundle: Option<&Path>,
        prebuilt: &[PathBuf],
        kernel: &mut kernel::Options,
    ) -> Result<Option<Self>> {
        if !prebuilt.is_empty() {
            return Prebuilt::check(prebuilt).map(|()| Some(Self::Prebuilt(prebuilt.into())));
        }
        let Some(path) = bundle else {
            return Ok(None);
        };
        let cache = Cache::open()?;
        let bundle = Bundle::unpack(&cache, path)?;
        let (names, flavours): (Vec<String>, Vec<Flavour>) =
            bundle.manifest.kernels.iter().cloned().unzip();
        if kernel.targets.is_empty() {
            kernel.targets = names;
        }
        if kernel.flavours.is_empty() {
            kernel.flavours = flavours;
        }
        Ok(Some(Self::Bundle {
            bundle: bundle.into(),
            path: path.into(),
            cache,
        }))
    }

    /// Checks that a bundle has the requested kernels, and gets the QEMU for them.
    pub fn provide(&self, request: &Request) -> Result<()> {
        let Self::Bundle { bundle, cache, .. } = self else {
            return Ok(());
        };
        for (target, flavour) in request.kernels() {
            ensure!(
                (bundle.manifest.kernels).contains(&(target.name.into(), flavour)),
                "the bundle has no {} {flavour} kernel",
                target.name
            );
        }
        let machines = || request.targets.iter().filter_map(Requirement::machine_of);
        let needs = || machines().collect();
        Ok(tools::provide(cache, needs, request.options.offline)?)
    }

    /// The options that select it again.
    pub fn options(&self) -> Vec<String> {
        match self {
            Self::Source(origin) => origin.options(),
            Self::Ready(_, options) => options.clone(),
            Self::Prebuilt(paths) => Prebuilt::options(paths),
            Self::Bundle { path, .. } => vec!["--bundle".into(), path.display().to_string()],
        }
    }

    /// Sets the host up for it, and lends what builds or holds its kernels.
    pub fn open<T>(
        &self,
        runner: &Runner<'_>,
        visit: impl FnOnce(&dyn Supplier) -> T,
    ) -> Result<T> {
        let Runner { cache, request, .. } = runner;
        Ok(match self {
            Self::Source(origin) => visit(&Workbench::set_up(cache, request, origin)?),
            Self::Ready(workbench, _) => visit(*workbench),
            Self::Prebuilt(paths) => visit(&Prebuilt::open(cache, request, paths)?),
            Self::Bundle { bundle, .. } => visit(&**bundle),
        })
    }

    /// Gives every case a result, which is an `error` if the host cannot be set up.
    pub fn test(
        &self,
        runner: &Runner<'_>,
        plans: &[Vec<Case<'_>>],
        logs: &Logs,
        on_progress: &dyn Fn(&Results),
    ) -> Tested {
        let test = |supplier: &dyn Supplier| {
            runner.test_supplied(supplier, &self.options(), plans, logs, on_progress)
        };
        self.open(runner, test)
            .unwrap_or_else(|error| runner.without_set_up(plans, &error))
    }
}
