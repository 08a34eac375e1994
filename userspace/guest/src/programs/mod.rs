// SPDX-License-Identifier: GPL-2.0-only

//! The host's own programs, run inside the guest.

mod adopted;
mod console;
mod crashes;
mod modules;
mod opensm;
mod reach;
mod root;
pub mod session;
mod with_programs;

pub use adopted::Adopted;
pub use crashes::Crashes;
pub use modules::install_modules;
pub use opensm::OpenSm;
pub use reach::Reach;
pub use root::{MODPROBE, enter_host_root, modprobe, release_namespaces, take_over_guest};
pub use with_programs::{Verbs, WithPrograms};

use crate::harness::check::{Failure, HarnessError, verdict};
use crate::harness::wait;
use crate::sys;
use anyhow::Result;
use rustix::process::{Pid, Signal, kill_process};
use std::io::{Read, Seek};
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command, ExitStatus, Stdio};

/// A shell's exit codes for a program that it cannot run, and for one that it cannot find.
pub const LACKS_A_PROGRAM: [i32; 2] = [126, 127];

const PATH: &str = "/usr/sbin:/usr/bin:/sbin:/bin";

/// Init has another root, so udevadm and systemd's other tools would think themselves in a chroot, and do nothing.
const OWN_ROOT: (&str, &str) = ("SYSTEMD_IGNORE_CHROOT", "1");

pub fn command(program: impl AsRef<std::ffi::OsStr>, arguments: &str) -> Command {
    let mut command = Command::new(program);
    command
        .args(arguments.split_whitespace())
        .env_clear()
        .envs([("PATH", PATH), OWN_ROOT])
        .stdin(Stdio::null());
    command
}

fn cannot_run(program: &str) -> impl Fn(std::io::Error) -> HarnessError {
    move |error| HarnessError(format!("cannot run {program}: {error}"))
}

pub fn failure(program: &str, status: ExitStatus) -> Failure {
    let how = status.signal().map_or_else(
        || status.to_string(),
        |signal| format!("killed by {}", sys::signal_name(signal)),
    );
    Failure::new(
        format!("{program}: {how}"),
        format!("expected {program} to succeed, got {how}"),
    )
}

/// Runs a program that should succeed, and returns its standard output.
pub fn run(program: &str, arguments: &str) -> Result<String> {
    let output = command(program, arguments)
        .stderr(Stdio::inherit())
        .output()
        .map_err(cannot_run(program))?;
    let said = String::from_utf8_lossy(&output.stdout).into_owned();
    if !output.status.success() {
        println!("$ {program} {arguments}\n{said}");
        return Err(failure(program, output.status).into());
    }
    Ok(said)
}

/// [`output_of`] for a program with its arguments.
pub fn try_run(program: &str, arguments: &[&std::ffi::OsStr]) -> Result<(ExitStatus, String)> {
    output_of(command(program, "").args(arguments))
}

/// Runs a command, and returns its exit status and both of its outputs in their order.
pub fn output_of(command: &mut Command) -> Result<(ExitStatus, String)> {
    // A pipe would stay open for as long as a daemon that the command has left behind.
    let mut file = std::fs::File::from(rustix::fs::memfd_create(
        "output",
        rustix::fs::MemfdFlags::CLOEXEC,
    )?);
    rustix::fs::fcntl_setfl(&file, rustix::fs::OFlags::APPEND)?;
    let status = command
        .stdout(file.try_clone()?)
        .stderr(file.try_clone()?)
        .status();
    let status = status.map_err(cannot_run(&command.get_program().to_string_lossy()))?;
    let mut said = Vec::new();
    file.rewind().and_then(|()| file.read_to_end(&mut said))?;
    Ok((status, String::from_utf8_lossy(&said).into_owned()))
}

/// The start of what a command prints. The rest is thrown away.
pub struct Head(std::thread::JoinHandle<Vec<u8>>);

impl Head {
    pub fn of(command: &mut Command, len: u64) -> Result<Self> {
        let (mut reader, writer) = std::io::pipe()?;
        command.stdout(writer.try_clone()?).stderr(writer);
        Ok(Self(std::thread::spawn(move || {
            let mut head = Vec::new();
            let _ = (&mut reader).take(len).read_to_end(&mut head);
            let _ = std::io::copy(&mut reader, &mut std::io::sink());
            head
        })))
    }

    /// Waits until the command and all that it has started are gone.
    pub fn text(self) -> String {
        String::from_utf8_lossy(&self.0.join().unwrap_or_default()).into_owned()
    }
}

/// A program that runs until it is stopped or dropped.
pub struct Daemon {
    program: &'static str,
    child: Child,
}

impl Daemon {
    pub fn start(program: &'static str, arguments: &str) -> Result<Self> {
        Self::spawn(program, &mut command(program, arguments))
    }

    fn spawn(program: &'static str, command: &mut Command) -> Result<Self> {
        Ok(Self {
            program,
            child: command
                .stdout(Stdio::null())
                .spawn()
                .map_err(cannot_run(program))?,
        })
    }

    /// Fails if the program has ended by itself.
    fn expect_running(&mut self) -> Result<()> {
        verdict(
            self.child
                .try_wait()?
                .map(|status| failure(self.program, status)),
        )
    }

    /// Waits until it listens on a TCP port.
    pub fn wait_for_port(&mut self, port: u16) -> Result<()> {
        const LISTEN: &str = "0A";
        let listens = |line: &str| matches!(line.split_whitespace().collect::<Vec<_>>()[..], [_, own, _, LISTEN, ..] if own.ends_with(&format!(":{port:04X}")));
        let pid = self.child.id();
        self.wait_until(|| {
            Ok(["tcp", "tcp6"].iter().any(|table| {
                sys::read_text(format!("/proc/{pid}/net/{table}"))
                    .is_ok_and(|text| text.lines().any(listens))
            }))
        })
    }

    /// Waits until `ready`, and fails if the program ends first.
    pub fn wait_until(&mut self, mut ready: impl FnMut() -> Result<bool>) -> Result<()> {
        wait::until_within("a server to listen", 3 * wait::timeout(), || {
            self.expect_running()?;
            Ok(ready()?.then_some(()))
        })
    }

    /// Checks that it ends by itself, with success.
    pub fn finish(mut self) -> Result<()> {
        let status = wait::until("a server to end", || Ok(self.child.try_wait()?))?;
        verdict((!status.success()).then(|| failure(self.program, status)))
    }

    /// Checks that it has run until now, and ends it.
    pub fn stop(mut self) -> Result<()> {
        self.expect_running()
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        if matches!(self.child.try_wait(), Ok(None)) {
            // OpenSM takes ten seconds over SIGTERM.
            let _ = kill_process(Pid::from_child(&self.child), Signal::KILL);
            let _ = self.child.wait();
        }
    }
}
