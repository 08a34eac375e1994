// SPDX-License-Identifier: GPL-2.0-only

//! The guest's end of `exec` and `shell`: one command, with its streams framed on a virtio port.

use super::{OWN_ROOT, OpenSm, PATH, take_over_guest};
use crate::clients::{fabric, link};
use crate::fixtures::{ipoib, rxe};
use crate::harness::wait;
use crate::sys::{self, process};
use anyhow::{Context, Result};
use ib_wire::control::{Control, Limits};
use rdmatest_protocol::paths;
use rdmatest_protocol::session::{Frame, Manager, Session};
use rustix::event::{PollFd, PollFlags, poll};
use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, Stdio};
use std::sync::Mutex;

/// The guest's one virtio port.
pub fn open_port() -> Result<File> {
    let name = wait::until("the virtio port", || {
        Ok(sys::list("/dev")?
            .into_iter()
            .find(|name| name.starts_with("vport")))
    })?;
    wait::until("the host's end of the port", || {
        Ok(File::options()
            .read(true)
            .write(true)
            .open(format!("/dev/{name}"))
            .ok())
    })
}

/// Makes rxe0, and simulated adapters whose IPoIB interfaces are up. Returns OpenSM, if that is the `manager`.
pub fn add_devices(adapters: u8, manager: Manager) -> Result<Option<OpenSm>> {
    rxe::add()?;
    // Recipes take GID 0, which works only if the interface has that address.
    let first = sys::read_text(format!(
        "/sys/class/infiniband/{}/ports/1/gids/0",
        rxe::NAME
    ))?;
    link::add_address(rxe::CARRIER, first.parse()?, 64)?;
    for adapter in 0..adapters {
        fabric::control(Control::Add(adapter, Limits::DEFAULT))?;
    }
    let opensm = match manager {
        Manager::BuiltIn => None,
        Manager::None if adapters == 0 => None,
        Manager::None => fabric::control(Control::SmOff).map(|()| None)?,
        Manager::OpenSm => Some(OpenSm::take_over()?),
    };
    for name in (0..adapters).map(|adapter| format!("ib{adapter}")) {
        link::set_up(&name, true)?;
        if manager != Manager::None {
            ipoib::wait_for_carrier(&name)?;
        }
    }
    Ok(opensm)
}

/// Sets the guest up, and runs the command.
pub fn run() -> Result<()> {
    let session = Session::decode(&fs::read(paths::SESSION)?)?;
    let port = open_port()?;

    let one_output = fs::exists(paths::ONE_OUTPUT)?;
    take_over_guest()?;
    super::root::make_writable(&session.writable)?;
    let _opensm = add_devices(session.adapters, session.manager)?;

    let link = Link {
        sender: Mutex::new(port.try_clone()?),
        receiver: port,
    };
    let code = link.relay(&session, one_output)?;
    if !session.writable.is_empty() {
        rustix::fs::sync();
    }
    link.send(&Frame::Exit(code))?;
    // The host hangs up once it has everything. Until then QEMU may still hold some of it.
    poll(&mut [PollFd::new(&link.receiver, PollFlags::HUP)], None)?;
    Ok(())
}

struct Link {
    sender: Mutex<File>,
    receiver: File,
}

/// Makes a frame of what was read from a stream.
type Framer = fn(Vec<u8>) -> Frame;

impl Link {
    fn send(&self, frame: &Frame) -> io::Result<()> {
        frame.write(&mut *self.sender.lock().unwrap())
    }

    /// Returns the command's exit code, as a shell would.
    fn relay(&self, session: &Session, one_output: bool) -> Result<u8> {
        let mut command = command(session)?;
        let (input, outputs): (OwnedFd, Vec<(OwnedFd, Framer)>) = match session.terminal {
            Some(size) => {
                let master = process::give_terminal(&mut command, size)?;
                (master.try_clone()?, vec![(master, Frame::Stdout)])
            }
            None => {
                let (stdin, input) = io::pipe()?;
                let (output, stdout) = io::pipe()?;
                let (errors, stderr) = io::pipe()?;
                // Two pipes would let the streams overtake each other.
                let stderr = if one_output {
                    stdout.try_clone()?
                } else {
                    stderr
                };
                command
                    .stdin(Stdio::from(stdin))
                    .stdout(stdout)
                    .stderr(stderr);
                (
                    input.into(),
                    vec![
                        (output.into(), Frame::Stdout),
                        (errors.into(), Frame::Stderr),
                    ],
                )
            }
        };
        let spawned = command.spawn();
        // It holds the command's ends of the streams.
        drop(command);
        let mut child = match spawned {
            Ok(child) => child,
            Err(error) => {
                self.send(&Frame::Stderr(
                    format!("rdmatest: cannot run {:?}: {error}\n", session.arguments[0]).into(),
                ))?;
                return Ok(if error.kind() == ErrorKind::NotFound {
                    127
                } else {
                    126
                });
            }
        };

        let receiver = self.receiver.try_clone()?;
        std::thread::spawn(move || feed(receiver, input.into()));
        self.send(&Frame::Started)?;
        let status = std::thread::scope(|scope| {
            for (output, framer) in outputs {
                scope.spawn(move || {
                    Frame::pump(File::from(output), framer, |frame| self.send(&frame))
                });
            }
            let status = child.wait();
            // Whatever it left running would hold the streams open.
            process::kill_all_others();
            status
        })?;
        Ok(status
            .code()
            .unwrap_or_else(|| 128 + status.signal().unwrap_or(0)) as u8)
    }
}

fn command(session: &Session) -> Result<Command> {
    let (program, arguments) = session.arguments.split_first().context("no command")?;
    std::env::set_current_dir(&session.directory)
        .with_context(|| format!("enter {:?}", session.directory))?;
    let own_path = session
        .environment
        .iter()
        .find(|(name, _)| name == "PATH")
        .map(|(_, path)| path.clone());
    // Most RDMA tools are in sbin, which a user's PATH may lack.
    let path = own_path
        .into_iter()
        .chain([PATH.into()])
        .collect::<Vec<OsString>>()
        .join(":".as_ref());
    let mut command = Command::new(program);
    command
        .args(arguments)
        .env_clear()
        .envs(session.environment.iter().cloned())
        .envs([OWN_ROOT])
        .env("PATH", path);
    Ok(command)
}

/// Passes input on until it ends, or the command takes no more.
fn feed(mut port: impl Read, mut input: File) -> io::Result<()> {
    loop {
        match Frame::read(&mut port)? {
            Frame::Stdin(bytes) => input.write_all(&bytes)?,
            Frame::Resize(size) => process::resize_terminal(&input, size)?,
            _ => return Ok(()),
        }
    }
}
