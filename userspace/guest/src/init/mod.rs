// SPDX-License-Identifier: GPL-2.0-only

//! Init. It only supervises: every job gets a process of its own.

mod channel;
mod coverage;
mod supervise;
mod watchdog;

use crate::sys;
use anyhow::{Context, Result};
use channel::Channel;
use rdmatest_protocol::trace::Packer;
use rdmatest_protocol::{Event, Plan, paths};
use rustix::mount::{MountFlags, mount};
use rustix::system::{RebootCommand, reboot};
use std::fs;
use watchdog::Watchdog;

/// Runs the plan and ends the guest.
pub fn run() -> ! {
    // Without a channel, the panic that follows init's exit is the report.
    let channel = mount_at("devtmpfs", "/dev")
        .and_then(|()| Channel::open())
        .expect("no channel to the host");
    let last = match run_plan(&channel) {
        Ok(()) => Event::Done,
        Err(error) => Event::Fatal(format!("{error:#}")),
    };
    channel.send(last);
    // A restart ends QEMU, but UML would start again.
    let end = match sys::kernel_has("UML") {
        Ok(true) => RebootCommand::PowerOff,
        _ => RebootCommand::Restart,
    };
    panic!("cannot end the guest: {:?}", reboot(end));
}

fn run_plan(channel: &Channel) -> Result<()> {
    mount_at("proc", "/proc")?;
    mount_at("sysfs", "/sys")?;
    mount_at("debugfs", "/sys/kernel/debug")?;
    let plan = Plan::decode(&sys::read_text(paths::PLAN)?)?;
    for module in &plan.modules {
        sys::module::load(module, "")?;
    }
    // The host may have booted only the first.
    for cpu in 1.. {
        let switch = format!("/sys/devices/system/cpu/cpu{cpu}/online");
        match sys::read_text(&switch).as_deref() {
            Ok("0") => sys::write_text(&switch, 1)?,
            Ok(_) => {}
            Err(_) => break,
        }
    }
    if std::env::args().any(|arg| arg == rdmatest_protocol::BARE_BOOT) {
        return crate::fixtures::rxe::add().map(drop);
    }
    let mut watchdog = Watchdog::load()?;
    // UML complains that the port has no input, which must not fail a test.
    let port = fs::exists(paths::COVERAGE)?
        .then(coverage::open_port)
        .transpose()?;
    channel.send(Event::Ready);

    let mut packer = Packer::default();
    for (index, job) in plan.jobs.iter().enumerate() {
        channel.send(Event::Begin(index));
        let mut run = || supervise::run(job, channel, &mut packer);
        let outcome = match &mut watchdog {
            Some(watchdog) => watchdog.during(index, channel, run)?,
            None => run()?,
        };
        channel.send(Event::End(outcome));
    }
    // Lets the last job's deferred frees run, and fail, while the host still listens. Not every
    // kernel has this file.
    let _ = fs::write("/sys/module/rcutree/parameters/do_rcu_barrier", "1");
    port.map_or(Ok(()), coverage::send)
}

fn mount_at(kind: &str, path: &str) -> Result<()> {
    fs::create_dir_all(path)?;
    mount(kind, path, kind, MountFlags::empty(), None).with_context(|| format!("mount {kind}"))
}
