// SPDX-License-Identifier: GPL-2.0-only

//! What the host command and the guest driver say to each other.
//!
//! A [`Plan`] goes in with the initramfs. [`Record`]s come back through `/dev/kmsg`, so that they
//! reach the console in their true order among the kernel's own messages. Both ends are built from
//! the same sources, so the format has no version.

pub mod archive;
pub mod kunit;
mod plan;
mod record;
pub mod session;
mod timing;
mod words;

pub use plan::{Job, Plan, Side};
pub use record::{Event, MAX_RECORD_LEN, Outcome, Record, Verdict};
pub use timing::Timing;
pub use words::Malformed;

/// With this argument, init loads the modules, makes one device and stops: the yardstick for speed.
pub const BARE_BOOT: &str = "bare";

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
    /// Holds the paths that the user has named for the guest's suite, each with a NUL after it.
    pub const GIVEN: &str = "/given";
    /// The kernel's `.config`.
    pub const CONFIG: &str = "/config";
    /// If this exists, init ends by sending gcov's files to the virtio port, as an [`archive`](super::archive).
    pub const COVERAGE: &str = "/coverage";
    /// Holds `NAME.ko` for each module that init or a test loads.
    pub const MODULES: &str = "/modules";
    /// Holds, for each side, what the tree's UAPI header means to that process: `KEY VALUE` lines.
    pub const LAYOUTS: &str = "/layouts";
}
