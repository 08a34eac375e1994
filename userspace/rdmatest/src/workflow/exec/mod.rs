// SPDX-License-Identifier: GPL-2.0-only

//! `exec` and `shell`: the host's own programs, in a guest that has rxe and a live fabric.

mod guest;
mod streams;

pub(super) use guest::{Program, only_kernel};
pub(super) use streams::{Ended, Ends};

use crate::host::cache::Cache;
use crate::kernel::prebuilt::Prebuilt;
use crate::kernel::{self, Request, Supplier};
use crate::protocol::session::Manager;
use crate::runner::vm::FOR_EVER;
use crate::runner::{Logs, judge};
use anyhow::{Result, anyhow};
use std::ffi::OsString;

/// What a command finds in its guest.
#[derive(Clone, Copy, Debug)]
pub struct Fabric {
    /// Simulated HCAs.
    pub adapters: u8,
    pub manager: Manager,
}

/// The size of a command's guest, and what it may change.
pub struct Machine {
    pub cpus: u8,
    /// In MiB.
    pub memory: Option<u32>,
    /// Folders of the host, each by its canonical path.
    pub writable: Vec<std::path::PathBuf>,
}

/// The value of `--sm`.
pub fn manager_name(manager: Manager) -> &'static str {
    match manager {
        Manager::BuiltIn => "builtin",
        Manager::OpenSm => "opensm",
        Manager::None => "none",
    }
}

pub struct Options {
    pub kernel: kernel::Options,
    /// What holds a built kernel, if that is to be taken.
    pub prebuilt: Vec<std::path::PathBuf>,
    pub fabric: Fabric,
    pub machine: Machine,
    /// Multiplies the time limits of the guest's set-up.
    pub timeout_scale: f64,
}

/// Runs a program on our own standard streams, and returns its exit code.
pub fn exec(options: &Options, command: &[OsString]) -> Result<u8> {
    run(options, command, Ends::Ours)
}

/// [`exec`] for the user's shell, on a terminal if we have one.
pub fn shell(options: &Options) -> Result<u8> {
    let shell = std::env::var_os("SHELL").unwrap_or_else(|| "/bin/sh".into());
    let ends = if streams::has_terminal() {
        Ends::Terminal
    } else {
        Ends::Ours
    };
    run(options, &[shell], ends)
}

fn run(options: &Options, arguments: &[OsString], ends: Ends) -> Result<u8> {
    let request = Request::check(&kernel::Options {
        full: true,
        ..options.kernel.clone()
    })?;
    let (target, flavour) = only_kernel(&request)?;
    let cache = Cache::open()?;
    let supplier: Box<dyn Supplier> = match &options.prebuilt[..] {
        [] => Box::new(request.set_up(&cache)?),
        paths => Box::new(Prebuilt::open(&cache, &request, paths)?),
    };
    let Logs(logs) = Logs::create(&cache, None)?;
    let log = logs.join("guest.log");
    let explain = |why: judge::NoVerdict| {
        let report: String = why
            .report
            .iter()
            .map(|line| format!("\n  | {line}"))
            .collect();
        let console = if log.exists() {
            format!("\nThe console is in {}", log.display())
        } else {
            String::new()
        };
        anyhow!("{}{report}{console}", why.message)
    };

    let program = Program {
        arguments,
        fabric: options.fabric,
        machine: &options.machine,
        kernel: &options.kernel,
        scale: options.timeout_scale,
        limit: FOR_EVER,
    };
    let (trace, ended) = program
        .run(
            &cache,
            &*supplier.products(target, flavour, &logs),
            (target, flavour),
            ends,
            &log,
        )
        .map_err(explain)?;
    match ended {
        Ended::ReaderGone => Ok(128 + signal_hook::consts::SIGPIPE as u8),
        Ended::Exit(code) => judge::session(&trace).map(|()| code).map_err(explain),
        Ended::Cut => Err(judge::session(&trace)
            .err()
            .map_or_else(|| anyhow!("the command's streams were cut off"), explain)),
    }
}
