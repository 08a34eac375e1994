// SPDX-License-Identifier: GPL-2.0-only

//! The tests of the native and compat sides, one file for each group.

use crate::harness::Test;

/// Declares the files of a suite that have a table, as `build.rs` has found them.
macro_rules! groups {
    ($suite:literal) => {
        include!(concat!(env!("OUT_DIR"), "/", $suite, ".rs"));
    };
}

/// What nearly every test file needs.
mod prelude {
    pub(crate) use crate::devices::fabric;
    pub use crate::devices::fabric::control;
    pub use crate::devices::ipoib::traffic::{Flow, Stream};
    pub use crate::devices::ipoib::{Family, Host, Mode, Options, TwoHosts};
    pub use crate::devices::{Fabric, Fault, Port};
    pub use crate::harness::check::*;
    pub(crate) use crate::harness::{surface, tests, wait};
    pub(crate) use crate::sys::{self, Errno};
    pub use crate::umad::{Address, Header, Ioctl, Packet, Registration, Requester, Umad, abi};
    pub use anyhow::{Context, Result};
    pub use ib_wire::control::{
        Action, Control, Gate, Limits, PORT_A, PORT_A2, PORT_B, Packets, Rule, Verb,
    };
    pub use ib_wire::mad::{class, method, status};
    pub use ib_wire::verbs::Status;
    pub use ib_wire::{Layout, Mad, MadHeader, Methods};
}

mod queries;

include!(concat!(env!("OUT_DIR"), "/all-suites.rs"));

/// Every test.
pub fn all() -> impl Iterator<Item = &'static Test> {
    SUITES.iter().copied().flatten().copied().flatten()
}
