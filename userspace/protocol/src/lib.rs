// SPDX-License-Identifier: GPL-2.0-only

//! What the host command and the guest driver say to each other.
//!
//! A [`Plan`] goes in with the initramfs. [`Record`]s come back through `/dev/kmsg`, so that they
//! reach the console in their true order among the kernel's own messages. Both ends are built from
//! the same sources, so the format has no version.

pub mod archive;
pub mod guide;
pub mod kunit;
mod plan;
pub mod program;
mod record;
pub mod session;
mod timing;
pub mod trace;
mod words;

pub use plan::{Job, Plan, Side};
pub use record::{Event, Link, MAX_RECORD_LEN, Outcome, Record, Verdict};
pub use timing::Timing;
pub use words::Malformed;

/// With this argument, init loads the modules, makes one device and stops: the yardstick for speed.
pub const BARE_BOOT: &str = "bare";

/// Our module that serves the compiler's hook in the RDMA modules.
pub const HOOK_MODULE: &str = "rdmatest_points";

/// How a job lets gdb stop it: it prints where the modules are, and then calls into the kernel's [`MARK`](debugger::MARK).
pub mod debugger {
    /// Only a new host name leads there.
    pub const MARK: &str = "uts_proc_notify";
    /// Starts a line of output with a module's name, and then each section's name and address.
    pub const MODULE: &str = "module at ";
    /// The line that follows the last of those.
    pub const END: &str = "stopping for gdb";
}

/// Where things are in the initramfs.
pub mod paths {
    /// The encoded [`Plan`](super::Plan).
    pub const PLAN: &str = "/plan";
    /// The encoded [`Timing`](super::Timing). Without it, a job may take for ever.
    pub const TIMING: &str = "/timing";
    /// The driver for the kernel's own word size.
    pub const NATIVE: &str = "/init";
    /// The 32-bit driver of a 64-bit kernel.
    pub const COMPAT: &str = "/compat";
    /// The encoded [`Session`](super::session::Session) of `exec` and `shell`.
    pub const SESSION: &str = "/session";
    /// Holds the path of the kernel's source on the host.
    pub const TREE: &str = "/tree";
    /// Holds the paths that the user has named for the guest's suite, each with a NUL after it; or the
    /// explorer's [programs](super::program).
    pub const GIVEN: &str = "/given";
    /// The encoded [`Guide`](super::guide::Guide), if the explorer has drawn those programs.
    pub const GUIDE: &str = "/guide";
    /// The last [`Event::Checkpoint`](super::Event::Checkpoint) of the plan's only job, in the guest before this one.
    pub const CHECKPOINT: &str = "/checkpoint";
    /// `TEST FEATURE` lines: the features that a job must ask the kernel about before it runs.
    pub const DOUBTED_FEATURES: &str = "/doubted-features";
    /// The kernel's `.config`.
    pub const CONFIG: &str = "/config";
    /// If this exists, init ends by sending gcov's files to the virtio port, as an [`archive`](super::archive).
    pub const COVERAGE: &str = "/coverage";
    /// If this exists, each job sends its packets as [`Event::Captured`](super::Event::Captured).
    pub const CAPTURE: &str = "/capture";
    /// Where a job's process leaves its [trace](super::trace) for init.
    pub const TRACE: &str = "/trace";
    /// The encoded [`Job`](super::Job) that stops for a [`debugger`](super::debugger).
    pub const DEBUGGED: &str = "/debugged";
    /// If this exists, the command of `exec` has one pipe for both of its outputs.
    pub const ONE_OUTPUT: &str = "/one-output";
    /// Holds `NAME.ko` for each module that init or a test loads.
    pub const MODULES: &str = "/modules";
    /// For each of those modules, a line with its name and then those of the modules that it needs.
    pub const DEPENDENCIES: &str = "/dependencies";
    /// Holds, for each side, what the tree's UAPI header means to that process: `KEY VALUE` lines.
    pub const LAYOUTS: &str = "/layouts";
}
