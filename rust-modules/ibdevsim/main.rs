// SPDX-License-Identifier: GPL-2.0-only

//! A simulated InfiniBand fabric: to InfiniBand what netdevsim is to Ethernet.
//!
//! `fabric` is the model, `provider` runs it and is its driver for the RDMA core, and `simulator`
//! and `files` take the controls.

#![deny(unsafe_code)]

// Each module uses only part of the shared code. As it is private, the rest is not compiled in.
#[allow(dead_code, unreachable_pub, unused_imports)]
#[path = "../rdma/mod.rs"]
mod rdma;
#[allow(dead_code, unreachable_pub, unused_imports)]
#[path = "../ib-wire/mod.rs"]
mod wire;

#[allow(unreachable_pub)] // It is a crate of its own on the host.
mod fabric;
mod files;
mod platform;
mod provider;
mod simulator;

use kernel::prelude::*;
use rdma::control::Directory;
use simulator::Simulator;

module! {
    type: Ibdevsim,
    name: "ibdevsim",
    description: "Simulated InfiniBand HCAs on a switch",
    license: "GPL v2",
}

struct Ibdevsim {
    _files: Directory<Simulator>,
    _export: provider::Export,
}

impl kernel::Module for Ibdevsim {
    fn init(_module: &'static ThisModule) -> Result<Self> {
        let simulator = Simulator::new()?;
        Ok(Self {
            _export: provider::Export::new(simulator.clone()),
            _files: files::create(simulator)?,
        })
    }
}
