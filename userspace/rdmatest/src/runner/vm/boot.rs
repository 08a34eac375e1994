// SPDX-License-Identifier: GPL-2.0-only

//! What a guest boots and gets, whichever machine runs it.

use crate::host::sandbox::{Access, Sandbox};
use crate::model::target::Flavour;
use std::path::{Path, PathBuf};

/// Its name in a guest's own folder.
pub const INITRAMFS: &str = "initramfs";

const COMMAND_LINE: &[&str] = &[
    // Records and warnings share the console, and each line shows who wrote it.
    "printk.devkmsg=on printk.time=1 loglevel=5 console_msg_format=syslog log_buf_len=1M",
    // A dead kernel ends its machine, and one that hangs can still be asked why.
    "panic=-1 oops=panic sysrq_always_enabled",
    // By default KASAN reports once, so a known issue would hide every later fault.
    "kasan_multi_shot=1",
    // In real time, a guest that a busy host starves must not report a stall.
    "rcupdate.rcu_cpu_stall_suppress=1 sysctl.kernel.hung_task_timeout_secs=0",
    "rcupdate.rcu_expedited=1 kunit.enable=1 kunit.autorun=0",
];

/// What runs a guest, and so what its clock follows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Engine {
    Kvm,
    /// The host's clock, with no KVM.
    RealTime,
    /// The guest's own time, in which this seed decides everything.
    Deterministic(u64),
}

impl Engine {
    pub fn is_deterministic(self) -> bool {
        matches!(self, Self::Deterministic(_))
    }
}

/// How to boot one kernel.
#[derive(Clone)]
pub struct Boot<'a> {
    pub flavour: Flavour,
    pub image: PathBuf,
    pub engine: Engine,
    pub cpus: u8,
    /// In MiB, if the user has chosen it.
    pub memory: Option<u32>,
    /// Whether kmemleak stays on, if the kernel has it.
    pub kmemleak: bool,
    /// Whether a `WARN_ON()` prints its condition. Only its "cut here", at `KERN_INFO`, tells that
    /// from an unrelated line.
    pub warns_in_detail: bool,
    /// The file that takes what the guest sends for `--coverage`.
    pub coverage: Option<PathBuf>,
    /// Shares the host's root read-only, and this folder of further programs.
    pub programs: Option<PathBuf>,
    /// What a guest with `programs` needs of the user's files. In a sandbox it sees no others.
    pub shared: Vec<PathBuf>,
    /// The folders in which a guest with `programs` changes the host's files.
    pub writable: Vec<PathBuf>,
    pub sandbox: Option<&'a Sandbox>,
    /// The socket that takes the streams of `exec`.
    pub streams: Option<PathBuf>,
    /// For the end of the kernel's command line.
    pub last_arguments: &'a [&'a str],
    /// A private folder for reaching gdb, for which the guest then waits.
    pub debugger: Option<PathBuf>,
}

impl Boot<'_> {
    /// Those that every machine passes on.
    pub fn kernel_arguments(&self) -> Vec<&'static str> {
        let mut arguments = Vec::from_iter(COMMAND_LINE.iter().flat_map(|line| line.split(' ')));
        arguments.extend((!self.kmemleak).then_some("kmemleak=off"));
        arguments.extend(self.warns_in_detail.then_some("loglevel=7"));
        arguments
    }

    /// The files that any machine opens, if the guest's own folder is `dir`.
    pub fn access(&self, dir: &Path) -> Access {
        Access {
            read: vec![self.image.clone(), dir.join(INITRAMFS)],
            ..Access::default()
        }
    }
}
