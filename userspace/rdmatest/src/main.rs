// SPDX-License-Identifier: GPL-2.0-only

//! The host command.
//!
//! A run passes plain data through `source` and `mirror`, `build`, `plan`, `vm`, `judge`, `results`
//! and `report`. Only `judge` decides a status.

#![deny(unsafe_code)]

mod build;
mod catalogue;
mod cli;
mod commands;
mod coverage;
mod embedded;
mod host;
mod judge;
mod mirror;
mod mutants;
mod plan;
mod report;
mod results;
mod source;
mod target;
mod tools;
mod vm;

use clap::Parser;
use results::Exit;
use std::process::ExitCode;

fn main() -> ExitCode {
    let command = cli::Cli::parse().command;
    // A panic's own exit code, 101, is none of ours.
    let exit = match std::panic::catch_unwind(|| commands::dispatch(command)) {
        Ok(Ok(exit)) => exit,
        Ok(Err(error)) => {
            host::progress::note(format_args!("error: {error:#}"));
            Exit::NoVerdict as u8
        }
        Err(_) => Exit::NoVerdict as u8,
    };
    ExitCode::from(exit)
}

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
