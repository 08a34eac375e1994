// SPDX-License-Identifier: GPL-2.0-only

//! A guest that is ready to run one of the host's programs.

use super::streams::{self, Ended, Ends, Streams};
use super::{Fabric, Machine};
use crate::host::cache::Cache;
use crate::host::progress;
use crate::kernel::builder::Products;
use crate::kernel::tools::programs;
use crate::kernel::{self, Request};
use crate::model::catalogue::{Manifests, Needs};
use crate::model::obstacle::Obstacle;
use crate::model::target::{Flavour, Target};
use crate::protocol::session::{self, Manager, Session};
use crate::protocol::{Job, Side, paths};
use crate::runner::judge::{self, NoVerdict};
use crate::runner::vm::{Launcher, Trace, Work};
use anyhow::{Result, bail, ensure};
use std::ffi::OsString;
use std::os::unix::net::UnixListener;
use std::path::Path;
use std::time::Duration;

/// The suites whose programs a command finds.
const PROGRAMS: [&str; 2] = ["interop", "script"];
const MODULES: [&str; 5] = ["ib_umad", "ib_uverbs", "rdma_ucm", "ib_ipoib", "rdma_rxe"];

/// The one kernel of a request, if the host's programs can run on it.
pub fn only_kernel(request: &Request) -> Result<(&Target, Flavour)> {
    let [(target, flavour)] = request.kernels()[..] else {
        bail!("a command needs one target and one flavour")
    };
    ensure!(
        target.runs_host_programs(),
        "the host's programs cannot run on {}",
        target.name
    );
    Ok((target, flavour))
}

pub struct Program<'a> {
    pub arguments: &'a [OsString],
    pub fabric: Fabric,
    pub machine: &'a Machine,
    pub kernel: &'a kernel::Options,
    /// Multiplies the time limits of the set-up.
    pub scale: f64,
    pub limit: Duration,
}

impl Program<'_> {
    /// Boots a guest, whose console goes to `log`, and runs the program to its end.
    pub fn run(
        &self,
        cache: &Cache,
        products: &dyn Products,
        (target, flavour): (&Target, Flavour),
        ends: Ends,
        log: &Path,
    ) -> Result<(Trace, Ended), NoVerdict> {
        let session = Session {
            adapters: self.fabric.adapters,
            manager: self.fabric.manager,
            terminal: matches!(ends, Ends::Terminal).then(streams::terminal_size),
            directory: std::env::current_dir()?.into(),
            writable: self.machine.writable.iter().map(Into::into).collect(),
            environment: std::env::vars_os().collect(),
            arguments: self.arguments.into(),
        };
        let kernel = products.kernel()?;
        let flavour = kernel.config.demands(flavour);
        let scale = self.scale * target.slowdown(flavour);
        let obstacle = kernel.obstacle_to_our_modules();
        let simulated = obstacle.is_none();
        if let Some(why) = obstacle.filter(|_| session.adapters > 0) {
            let why = format!("there is no fabric, since {why}; --adapters 0 leaves rxe");
            return Err(NoVerdict::new(Obstacle::SetUp, why));
        }
        let ours = simulated
            .then(|| products.our_modules(&kernel))
            .transpose()?
            .unwrap_or_default();
        let mut launcher = Launcher::new(cache, products, (target, flavour), kernel, ours, scale)?;
        launcher.choose_accelerator(self.kernel.accel, &log.with_file_name("kvm.log"))?;
        let manifests = Manifests::get().map_err(|error| NoVerdict::new(Obstacle::SetUp, error))?;
        launcher.boot.programs = Some(
            match programs::set_up(
                cache,
                PROGRAMS
                    .iter()
                    .filter_map(|name| manifests.suites.get(*name)),
                self.kernel.offline,
            ) {
                Err(error @ crate::kernel::tools::Error::Missing { .. })
                    if session.manager != Manager::OpenSm =>
                {
                    progress::note(format_args!("warning: {error}"));
                    programs::none(cache)?
                }
                result => result.map_err(|error| NoVerdict::new(Obstacle::SetUp, error))?,
            },
        );
        // Not in the cache: a socket's path has room for only 107 bytes.
        let socket_dir = tempfile::Builder::new().prefix("rdmatest").tempdir()?;
        let socket = socket_dir.path().join("streams");
        let listener = UnixListener::bind(&socket).map_err(crate::host::files::at(&socket))?;
        launcher.boot.streams = Some(socket);

        let job = Job {
            test: session::JOB.into(),
            device: None,
            side: Side::Native,
            seed: 0,
            duration_s: 0,
            is_traced: false,
            patience_percent: (100.0 * scale).ceil() as u32,
        };
        let modules = MODULES.into_iter().chain(simulated.then_some("ibdevsim"));
        let needs = Needs {
            modules: modules.map(String::from).collect(),
            manual_modules: launcher.payload.modules.names().map(String::from).collect(),
            ..Needs::default()
        };
        let mut work = Work {
            needs,
            jobs: vec![job],
            files: vec![(paths::SESSION, session.encode())],
        };
        work.files
            .extend(ends.are_one_file().then(|| (paths::ONE_OUTPUT, Vec::new())));
        launcher.boot.cpus = self.machine.cpus;
        launcher.boot.memory = self.machine.memory;
        launcher.boot.writable.clone_from(&self.machine.writable);
        let mut guest = launcher.start(&launcher.boot, work, log)?;
        judge::boot(&guest.watch_boot(launcher.boot_limit))?;

        let streams = Streams::start(listener.accept()?.0, ends, guest.stopper())?;
        let trace = guest.watch_job(self.limit);
        Ok((trace, streams.finish(guest)?))
    }
}
