// SPDX-License-Identifier: GPL-2.0-only

//! Why a case has no verdict, and whose fault that is.

use super::results::{Status, TestResult};
use std::fmt;

/// It is saved as the signature of an `error`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Obstacle {
    KernelBuild,
    /// With the signature of what ended the boot.
    Boot(String),
    /// Our modules do not build against the kernel.
    ModuleBuild,
    Harness,
    /// The console or init of a guest that had booted failed.
    GuestLost,
    DriverBuild,
    SetUp,
    Host,
    Interrupted,
}

/// What an [`Obstacle`] says about the tree.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Blame {
    /// The kernel does not build or boot.
    Kernel,
    /// Either it or our modules have to change.
    Modules,
    /// Something went wrong in a guest that had booted.
    Guest,
    /// We or the host failed, which says nothing about any tree.
    Ours,
}

const BOOT: &str = "boot failed: ";
const SIGNATURES: [(Obstacle, &str); 8] = [
    (Obstacle::KernelBuild, "kernel build failed"),
    (Obstacle::ModuleBuild, "module build failed"),
    (Obstacle::Harness, "harness"),
    (Obstacle::GuestLost, "guest lost"),
    (Obstacle::DriverBuild, "driver build failed"),
    (Obstacle::SetUp, "set-up failed"),
    (Obstacle::Host, "host failed"),
    (Obstacle::Interrupted, "interrupted"),
];

impl Obstacle {
    /// `None` unless `result` is an error. One that a later release knows blames no tree.
    pub fn of(result: &TestResult) -> Option<Self> {
        let boot = result.signature.strip_prefix(BOOT);
        let plain = SIGNATURES
            .into_iter()
            .find(|(_, name)| *name == result.signature);
        (result.status == Status::Error).then(|| match (boot, plain) {
            (Some(why), _) => Self::Boot(why.into()),
            (_, Some((obstacle, _))) => obstacle,
            _ => Self::Host,
        })
    }

    /// Whether a test that meets it has not run at all.
    pub fn prevents_the_start(&self) -> bool {
        !matches!(self, Self::Harness | Self::GuestLost | Self::Host)
    }

    pub fn blame(&self) -> Blame {
        match self {
            Self::KernelBuild | Self::Boot(_) => Blame::Kernel,
            Self::ModuleBuild => Blame::Modules,
            Self::Harness | Self::GuestLost => Blame::Guest,
            Self::DriverBuild | Self::SetUp | Self::Host | Self::Interrupted => Blame::Ours,
        }
    }
}

impl Blame {
    /// `None` unless `result` is an error.
    pub fn of(result: &TestResult) -> Option<Self> {
        Obstacle::of(result).as_ref().map(Obstacle::blame)
    }
}

impl fmt::Display for Obstacle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Self::Boot(why) = self {
            return write!(f, "{BOOT}{why}");
        }
        let mut own = SIGNATURES.iter().filter(|(obstacle, _)| obstacle == self);
        own.try_for_each(|(_, name)| f.write_str(name))
    }
}
