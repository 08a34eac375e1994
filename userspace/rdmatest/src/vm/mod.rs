// SPDX-License-Identifier: GPL-2.0-only

//! Guests: booting one, and turning its console into a trace for each job.

pub mod accel;
mod console;
mod initramfs;
mod monitor;
mod qemu;
pub mod splat;

pub use initramfs::Payload;
pub use monitor::{Ending, Trace};
pub use qemu::{Boot, Stopper};

use crate::host::files;
use monitor::Monitor;
use qemu::Qemu;
use rdmatest_protocol::Job;
use std::io;
use std::path::Path;
use std::time::Duration;

/// A booted guest that works through its jobs. Dropping it ends QEMU.
pub struct Guest {
    monitor: Monitor<Qemu>,
    stopper: Stopper,
    _initramfs: tempfile::TempDir,
}

/// What it takes to start guests of one kernel.
pub struct Launcher<'a> {
    pub cache: &'a crate::host::cache::Cache,
    pub boot: Boot<'a>,
    pub payload: Payload,
    pub boot_limit: Duration,
}

impl Launcher<'_> {
    /// Starts a guest for `jobs`, for which init loads `modules` and the tests themselves `shipped`.
    /// Its console is copied to `log`.
    pub fn start(
        &self,
        modules: &[&String],
        shipped: &[&str],
        jobs: Vec<Job>,
        log: &Path,
    ) -> io::Result<Guest> {
        self.start_as(&self.boot, modules, shipped, jobs, log)
    }

    /// [`Launcher::start`] on another machine than its own.
    pub fn start_as(
        &self,
        boot: &Boot<'_>,
        modules: &[&String],
        shipped: &[&str],
        jobs: Vec<Job>,
        log: &Path,
    ) -> io::Result<Guest> {
        let dir = self.cache.scratch()?;
        let initramfs = dir.path().join("initramfs");
        let count = jobs.len();
        self.payload
            .write(modules, shipped, jobs, &initramfs)
            .map_err(files::at(&initramfs))?;
        let qemu = Qemu::start(boot, &initramfs, log)?;
        Ok(Guest {
            stopper: qemu.stopper(),
            monitor: Monitor::new(qemu, count),
            _initramfs: dir,
        })
    }
}

impl Guest {
    /// For another thread to end the watch with.
    pub fn stopper(&self) -> Stopper {
        self.stopper.clone()
    }

    /// Watches the boot. Its trace ends [`Ending::InOrder`] if the guest is ready for its jobs.
    pub fn watch_boot(&mut self, limit: Duration) -> Trace {
        self.monitor.boot(limit)
    }

    /// Watches the next job. Only call this after a trace that ended [`Ending::InOrder`].
    pub fn watch_job(&mut self, limit: Duration) -> Trace {
        self.monitor.job(limit)
    }
}
