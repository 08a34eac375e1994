// SPDX-License-Identifier: GPL-2.0-only

//! The host command.
//!
//! A run passes plain data through `source` and `mirror`, `build`, `plan`, `vm`, `judge`, `results`
//! and `report`. Only `judge` decides a status.

#![deny(unsafe_code)]

mod bisect;
mod build;
mod bundle;
mod catalogue;
mod cli;
mod commands;
mod compare;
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
    let command = match cli::Cli::try_parse() {
        Ok(cli) => cli.command,
        // Even where it is misspelt or misplaced: git would take our usual code for a bad commit.
        Err(error)
            if error.use_stderr()
                && std::env::args_os()
                    .any(|word| word.to_string_lossy().replace(['-', '_'], "") == "bisectstep") =>
        {
            let _ = error.print();
            return ExitCode::from(bisect::ABORT);
        }
        Err(error) => error.exit(),
    };
    let no_verdict = match command {
        cli::Command::BisectStep(_) => bisect::ABORT,
        _ => Exit::NoVerdict as u8,
    };
    // A panic's own exit code, 101, is none of ours.
    let exit = match std::panic::catch_unwind(|| commands::dispatch(command)) {
        Ok(Ok(exit)) => exit,
        Ok(Err(error)) => {
            host::progress::note(format_args!("error: {error:#}"));
            no_verdict
        }
        Err(_) => no_verdict,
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
