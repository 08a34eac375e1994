// SPDX-License-Identifier: GPL-2.0-only

//! One file for each command.

mod clean;
mod dev;
mod doctor;
mod exec;
mod list;
mod mutate;
mod run;
mod source;
mod tester;
mod workbench;

use crate::cli::Command;
use crate::results::Exit;
use anyhow::Result;
use std::io::{self, Write};

/// Returns the exit code.
pub fn dispatch(command: Command) -> Result<u8> {
    crate::host::interrupt::catch()?;
    let exit = match command {
        Command::Exec { session, command } => return Ok(exec::exec(&session, command)),
        Command::Shell(session) => return Ok(exec::shell(&session)),
        Command::Run(args) => run::run(&args),
        Command::Mutate(args) => mutate::run(&args),
        Command::Doctor(targets) => doctor::run(&targets),
        Command::List(selection) => list::run(&selection).map(|()| Exit::Green),
        Command::Source { dir, offline } => source::run(&dir, offline).map(|()| Exit::Green),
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
