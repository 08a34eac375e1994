// SPDX-License-Identifier: GPL-2.0-only

//! `exec` and `shell`: the host's own programs, in a guest that has rxe and a live fabric.

mod guest;
mod streams;

pub(super) use guest::{Program, only_kernel};
pub(super) use streams::{Ended, Ends};

use super::workbench::{self, Request};
use crate::cli::SessionArgs;
use crate::host::cache::Cache;
use crate::host::{interrupt, progress};
use crate::judge;
use anyhow::{Result, anyhow};
use std::ffi::OsString;
use std::time::Duration;

/// Our own failure, as `env` and `timeout` report theirs. Any other code is the command's.
const FAILED: u8 = 125;
const INTERRUPTED: u8 = 130;

const FOR_EVER: Duration = Duration::from_secs(1 << 30);

pub fn exec(args: &SessionArgs, command: Vec<OsString>) -> u8 {
    exit_code(run(args, command, Ends::Ours))
}

pub fn shell(args: &SessionArgs) -> u8 {
    exit_code(run(
        args,
        vec![std::env::var_os("SHELL").unwrap_or_else(|| "/bin/sh".into())],
        if streams::has_terminal() {
            Ends::Terminal
        } else {
            Ends::Ours
        },
    ))
}

fn exit_code(result: Result<u8>) -> u8 {
    result.unwrap_or_else(|error| {
        if interrupt::requested() {
            return INTERRUPTED;
        }
        progress::note(format_args!("error: {error:#}"));
        FAILED
    })
}

fn run(args: &SessionArgs, arguments: Vec<OsString>, ends: Ends) -> Result<u8> {
    let request = Request::check(&args.kernel)?;
    let (target, flavour) = only_kernel(&request)?;
    let cache = Cache::open()?;
    let (workbench, logs) = (request.set_up(&cache)?, workbench::new_run_dir(&cache));
    std::fs::create_dir_all(&logs)?;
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
        arguments: &arguments,
        fabric: &args.fabric,
        kernel: &args.kernel,
        scale: args.timeout_scale,
        limit: FOR_EVER,
    };
    let (trace, ended) = program
        .run(&workbench.builder(target, flavour, &logs), ends, &log)
        .map_err(explain)?;
    match ended {
        Ended::ReaderGone => Ok(128 + signal_hook::consts::SIGPIPE as u8),
        Ended::Exit(code) => judge::session(&trace).map(|()| code).map_err(explain),
        Ended::Cut => Err(judge::session(&trace)
            .err()
            .map_or_else(|| anyhow!("the command's streams were cut off"), explain)),
    }
}
