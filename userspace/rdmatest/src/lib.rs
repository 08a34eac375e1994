// SPDX-License-Identifier: GPL-2.0-only

//! Builds a Linux tree, boots it under QEMU, and tests its RDMA stack.
//!
//! The modules are layers, from the top down: [`cli`], [`report`], [`workflow`], [`runner`],
//! [`kernel`], [`model`], [`host`] and [`protocol`]. Each uses only those below it, and
//! `tests/layers.rs` holds them to that.

#![deny(unsafe_code)]

pub mod cli;
pub mod host;
pub mod kernel;
pub mod model;
// A published package cannot have a path dependency.
#[path = "../embedded/userspace/protocol/src/lib.rs"]
pub mod protocol;
pub mod report;
pub mod runner;
pub mod workflow;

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
