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
    pub use crate::clients::Driver;
    pub use crate::clients::Fault;
    pub(crate) use crate::clients::fabric;
    pub use crate::clients::fabric::control;
    pub use crate::clients::umad::{Address, Header, Ioctl, Packet, Registration, Umad};
    pub(crate) use crate::executor::files;
    pub use crate::fixtures::ipoib::traffic::{Flow, Stream};
    pub use crate::fixtures::ipoib::{Family, Host, Mode, Options, TwoHosts};
    pub use crate::fixtures::umad::Requester;
    pub use crate::fixtures::{Fabric, Port};
    pub use crate::harness::check::*;
    pub(crate) use crate::harness::{surface, tests, wait};
    pub(crate) use crate::sys::{self, Errno};
    pub use anyhow::{Context, Result};
    pub use ib_wire::control::{
        Action, Control, Gate, Limits, PORT_A, PORT_A2, PORT_B, Packets, Rule, Verb,
    };
    pub use ib_wire::mad::{class, method, status};
    pub use ib_wire::verbs::Status;
    pub use ib_wire::{Layout, Mad, MadHeader, Methods};
    pub use rdmatest_ops::uapi::ib_user_mad::*;
    pub use rdmatest_ops::uapi::net::*;
    pub use rdmatest_ops::{Call, Data, Placement, Record};
}

mod headers;
mod queries;

include!(concat!(env!("OUT_DIR"), "/all-suites.rs"));

/// Every test.
pub fn all() -> impl Iterator<Item = &'static Test> {
    SUITES.iter().copied().flatten().copied().flatten()
}
