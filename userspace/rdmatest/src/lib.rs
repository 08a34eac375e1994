// SPDX-License-Identifier: GPL-2.0-only

//! Builds a Linux tree, boots it under QEMU, and tests its RDMA stack.
//!
//! The modules are layers, from the top down: `cli`, `report`, `workflow`, `compare`, `runner`, `kernel`,
//! `model`, `host` and `protocol`. Each uses only those below it, and `tests/layers.rs` holds them to that.
//!
//! This library is no public interface. It exports what the program and its tests use.

#![deny(unsafe_code)]

mod cli;
mod compare;
mod host;
mod kernel;
mod model;
// A published package cannot have a path dependency.
#[path = "../embedded/userspace/protocol/src/lib.rs"]
#[allow(dead_code, unused_imports, reason = "half of it is for the guest")]
mod protocol;
mod report;
mod runner;
mod workflow;

pub use cli::main;
pub use host::cache::Cache;
pub use host::files::{children, remove, walk, write_atomically};

/// The configuration of every property test: the same cases in every run.
#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    use proptest::test_runner::{Config, RngSeed};
    Config {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    }
}
