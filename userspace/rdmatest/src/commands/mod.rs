// SPDX-License-Identifier: GPL-2.0-only

//! One file for each command.

mod abi_diff;
mod bisect;
mod build;
mod clean;
mod dev;
mod doctor;
mod exec;
mod list;
mod mutate;
mod report;
mod run;
mod source;
mod tester;
mod workbench;

use crate::cli::Command;
use crate::host::cache::bound;
use crate::host::{interrupt, progress};
use crate::results::Exit;
use anyhow::Result;
use std::io::{self, Write};
use std::time::{Duration, SystemTime};

/// Returns the exit code.
pub fn dispatch(command: Command) -> Result<u8> {
    interrupt::catch()?;
    // A file's time may lag behind the clock.
    let (limit, start) = (bound::limit()?, SystemTime::now() - Duration::from_secs(2));
    let fills_cache = !matches!(
        command,
        Command::List(_) | Command::Doctor(_) | Command::Report(_) | Command::Clean { .. }
    );
    let exit = execute(command);
    if fills_cache
        && !interrupt::requested()
        && let Err(error) = bound::enforce(limit, start)
    {
        progress::note(format_args!("warning: cannot trim the cache: {error}"));
    }
    exit
}

fn execute(command: Command) -> Result<u8> {
    let exit = match command {
        Command::Exec { session, command } => return Ok(exec::exec(&session, command)),
        Command::Shell(session) => return Ok(exec::shell(&session)),
        Command::BisectStep(args) => return bisect::step::run(&args),
        Command::Run(args) => run::run(*args),
        Command::Build(args) => build::run(&args).map(|()| Exit::Green),
        Command::Report(args) => report::run(&args),
        Command::Bisect(args) => bisect::run(&args),
        Command::AbiDiff(args) => abi_diff::run(&args),
        Command::Mutate(args) => mutate::run(&args),
        Command::Doctor(targets) => doctor::run(&targets),
        Command::List(selection) => list::run(&selection).map(|()| Exit::Green),
        Command::Source {
            dir,
            version,
            offline,
        } => source::run(&dir, version, offline).map(|()| Exit::Green),
        Command::Clean { dry_run } => clean::run(dry_run).map(|()| Exit::Green),
        Command::Dev(step) => dev::run(&step).map(|()| Exit::Green),
    };
    exit.map(|exit| exit as u8)
}

/// Writes to standard output. A reader that has had enough, such as `head`, is no error.
fn print(text: &str) -> io::Result<()> {
    match io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        result => result,
    }
}
