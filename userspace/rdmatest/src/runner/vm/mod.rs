// SPDX-License-Identifier: GPL-2.0-only

//! Guests: booting one, and turning its console into a trace for each job.

mod accel;
mod boot;
mod clock;
mod console;
mod initramfs;
mod machine;
mod monitor;
mod process;
pub mod reports;

pub use boot::{Boot, Engine, INITRAMFS};
pub use initramfs::{Payload, Work};
pub use machine::Machine;
pub use monitor::{Ending, Trace};
pub use process::Stopper;

use crate::host::cache::{Cache, Key};
use crate::host::files;
use crate::kernel::builder::{self, Kernel, ModuleSet, Products};
use crate::model::target::{Flavour, Target};
use monitor::Monitor;
use process::Process;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;
use std::{fs, io};

/// The limit of a watch that only the user ends.
pub const FOR_EVER: Duration = Duration::from_secs(1 << 30);
const BOOT_LIMIT: Duration = Duration::from_secs(60);

/// A booted guest that works through its jobs. Dropping it ends its machine.
pub struct Guest {
    /// The hash of its kernel, its initramfs and its machine's arguments.
    pub inputs: String,
    /// The id of its machine on the host.
    pub process: u32,
    monitor: Monitor<Process>,
    stopper: Stopper,
    _dir: tempfile::TempDir,
}

/// What it takes to start guests of one kernel.
pub struct Launcher<'a> {
    pub cache: &'a Cache,
    pub target: &'a Target,
    pub machine: Arc<dyn Machine>,
    pub boot: Boot<'a>,
    pub payload: Payload,
    pub boot_limit: Duration,
}

impl<'a> Launcher<'a> {
    /// Builds the guest drivers, and puts together what boots `kernel` in real time, with no KVM.
    pub fn new(
        cache: &'a Cache,
        products: &dyn Products,
        (target, flavour): (&'a Target, Flavour),
        kernel: Kernel,
        ours: ModuleSet,
        scale: f64,
    ) -> Result<Self, builder::Error> {
        let drivers = target
            .processes()
            .map(|(side, abi)| Ok((side, products.driver(abi)?)))
            .collect::<Result<_, _>>()?;
        let mut modules = kernel.modules.clone();
        modules.extend(ours);
        Ok(Self {
            cache,
            target,
            machine: machine::of(target),
            boot: Boot {
                flavour,
                image: kernel.image(),
                engine: Engine::RealTime,
                cpus: 1,
                kmemleak: true,
                warns_in_detail: kernel.config.has("DEBUG_BUGVERBOSE_DETAILED"),
                coverage: None,
                programs: None,
                shared: Vec::new(),
                writable: Vec::new(),
                memory: None,
                sandbox: None,
                streams: None,
                last_arguments: &[],
                debugger: None,
            },
            payload: Payload {
                kernel,
                modules,
                drivers,
            },
            boot_limit: BOOT_LIMIT.mul_f64(scale),
        })
    }

    /// Starts a guest. Its console is copied to `log`.
    pub fn start(&self, boot: &Boot<'_>, mut work: Work, log: &Path) -> io::Result<Guest> {
        self.payload
            .kernel
            .adapt(&mut work.needs, boot.programs.is_some());
        let dir = self.cache.scratch()?;
        let initramfs = dir.path().join(INITRAMFS);
        let count = work.jobs.len();
        self.payload
            .write(work, &initramfs)
            .map_err(files::at(&initramfs))?;
        let without_paths = Boot {
            image: PathBuf::new(),
            ..boot.clone()
        };
        let inputs = Key::default()
            .with(format!("{:?}", self.machine.command_line(&without_paths)))
            .with(fs::read(&boot.image).map_err(files::at(&boot.image))?)
            .with(fs::read(&initramfs)?);
        let process = Process::start(self.machine.clone(), boot, dir.path(), log)?;
        Ok(Guest {
            inputs: inputs.to_string(),
            process: process.id(),
            stopper: process.stopper(),
            monitor: Monitor::new(process, count),
            _dir: dir,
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

    /// Watches the next job, which may give no sign of life for `limit`.
    ///
    /// Only call this after a trace that ended [`Ending::InOrder`].
    pub fn watch_job(&mut self, limit: Duration) -> Trace {
        self.monitor.job(limit)
    }

    /// Ends its job with an error once this `time` has passed, even if that is making progress.
    pub fn give_up_after(&mut self, time: Duration) {
        self.monitor.give_up_after(time);
    }
}
