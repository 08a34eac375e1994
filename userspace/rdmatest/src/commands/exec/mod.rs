// SPDX-License-Identifier: GPL-2.0-only

//! `exec` and `shell`: the host's own programs, in a guest that has rxe and a live fabric.

mod streams;

use super::workbench::{self, Request};
use crate::cli::{ManagerChoice, SessionArgs};
use crate::host::cache::Cache;
use crate::host::{interrupt, progress};
use crate::judge;
use crate::tools::programs;
use anyhow::{Context, Result, bail, ensure};
use rdmatest_protocol::session::{self, Manager, Session};
use rdmatest_protocol::{Job, Side, paths};
use std::ffi::OsString;
use std::os::unix::net::UnixListener;
use std::time::Duration;
use streams::Streams;

/// Our own failure, as `env` and `timeout` report theirs. Any other code is the command's.
const FAILED: u8 = 125;
const INTERRUPTED: u8 = 130;
const MODULES: [&str; 6] = [
    "ib_umad",
    "ib_uverbs",
    "rdma_ucm",
    "ib_ipoib",
    "rdma_rxe",
    "ibdevsim",
];
const FOR_EVER: Duration = Duration::from_secs(1 << 30);

pub fn exec(args: &SessionArgs, command: Vec<OsString>) -> u8 {
    exit_code(run(args, command, false))
}

pub fn shell(args: &SessionArgs) -> u8 {
    exit_code(run(
        args,
        vec![std::env::var_os("SHELL").unwrap_or_else(|| "/bin/sh".into())],
        streams::has_terminal(),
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

fn run(args: &SessionArgs, arguments: Vec<OsString>, terminal: bool) -> Result<u8> {
    let request = Request::check(&args.kernel)?;
    let [(target, flavour)] = request.kernels()[..] else {
        bail!("name one target and one flavour")
    };
    ensure!(
        target.runs_host_programs(),
        "the host's programs cannot run on {}",
        target.name
    );
    let session = Session {
        adapters: args.adapters,
        manager: match args.sm {
            ManagerChoice::Builtin => Manager::BuiltIn,
            ManagerChoice::Opensm => Manager::OpenSm,
            ManagerChoice::None => Manager::None,
        },
        terminal: terminal.then(streams::terminal_size),
        directory: std::env::current_dir()?.into(),
        environment: std::env::vars_os().collect(),
        arguments,
    };

    let cache = Cache::open()?;
    let (workbench, logs) = (request.set_up(&cache)?, workbench::new_run_dir(&cache));
    std::fs::create_dir_all(&logs)?;
    let builder = workbench.builder(target, flavour, &logs);
    let (kernel, scale) = (builder.kernel()?, args.timeout_scale * flavour.slowdown());
    let mut launcher = workbench::launcher(&builder, &kernel, builder.our_modules()?, scale)?;
    launcher.choose_accelerator(args.kernel.accel, &logs.join("kvm.log"))?;
    launcher.boot.programs = Some(match programs::set_up(&cache, args.kernel.offline) {
        Err(error @ crate::tools::Error::Missing { .. }) if session.manager != Manager::OpenSm => {
            progress::note(format_args!("warning: {error}"));
            programs::none(&cache)?
        }
        result => result?,
    });
    // Not in the cache: a socket's path has room for only 107 bytes.
    let socket_dir = tempfile::Builder::new().prefix("rdmatest").tempdir()?;
    let socket = socket_dir.path().join("streams");
    let listener = UnixListener::bind(&socket).context("cannot listen for the guest")?;
    launcher.boot.streams = Some(socket);
    launcher
        .payload
        .files
        .push((paths::SESSION, session.encode()));

    let job = Job {
        test: session::JOB.into(),
        device: None,
        side: Side::Native,
        seed: 0,
        duration_s: 0,
        patience_percent: (100.0 * scale).ceil() as u32,
    };
    let (modules, log) = (MODULES.map(String::from), logs.join("guest.log"));
    let mut guest = launcher.start(&modules.each_ref(), &[], vec![job], &log)?;
    let explain = |why: judge::NoVerdict| {
        anyhow::anyhow!(
            "{}\n{}The console is in {}",
            why.message,
            why.report
                .iter()
                .map(|line| format!("  | {line}\n"))
                .collect::<String>(),
            log.display()
        )
    };
    judge::boot(&guest.watch_boot(launcher.boot_limit)).map_err(explain)?;

    let streams = Streams::start(listener.accept()?.0, terminal, guest.stopper())?;
    let trace = guest.watch_job(FOR_EVER);
    let ended = streams.finish(guest)?;
    match ended {
        streams::Ended::ReaderGone => Ok(128 + signal_hook::consts::SIGPIPE as u8),
        streams::Ended::Exit(code) => judge::session(&trace).map(|()| code).map_err(explain),
        streams::Ended::Cut => Err(judge::session(&trace).err().map_or_else(
            || anyhow::anyhow!("the command's streams were cut off"),
            explain,
        )),
    }
}
