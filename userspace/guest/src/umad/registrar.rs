// SPDX-License-Identifier: GPL-2.0-only

//! The ways to claim methods of one class, so that any two can be made to collide.

use super::{Ioctl, Registration, Umad};
use crate::devices::Port;
use crate::harness::check::HarnessError;
use crate::sys::Errno;
use anyhow::{Context, Result};
use ib_wire::Methods;
use ib_wire::mad::class;
use std::fs::File;
use std::io::Write;

/// Something that holds at most one agent.
pub trait Registrar {
    /// Drops the agent that it holds, and asks for one with `methods`.
    fn claim(&mut self, methods: Methods) -> Result<Result<(), Errno>>;

    /// Drops the agent that it holds.
    fn release(&mut self) -> Result<()>;

    /// Whether `method` is taken, and no other is.
    fn collides_with_only(&mut self, method: u8) -> Result<bool> {
        Ok(self.collides(Methods::only(method))? && !self.collides(!Methods::only(method))?)
    }

    /// Whether another agent has one of `methods`.
    fn collides(&mut self, methods: Methods) -> Result<bool> {
        match self.claim(methods)? {
            Ok(()) => self.release().map(|()| false),
            Err(Errno::EINVAL) => Ok(true),
            Err(errno) => Err(errno).context("register an agent"),
        }
    }
}

/// This process, through one ioctl.
pub struct Local {
    umad: Umad,
    ioctl: Ioctl,
    held: Option<u32>,
}

impl Local {
    pub fn open(path: &str, ioctl: Ioctl) -> Result<Self> {
        let umad = Umad::open(path).context("open the umad device")?;
        umad.enable_pkey().context("ENABLE_PKEY")?;
        Ok(Self {
            umad,
            ioctl,
            held: None,
        })
    }
}

impl Registrar for Local {
    fn claim(&mut self, methods: Methods) -> Result<Result<(), Errno>> {
        self.release()?;
        let agent = self
            .umad
            .try_register(self.ioctl, Registration::of(methods));
        Ok(agent.map(|agent| self.held = Some(agent.id)))
    }

    fn release(&mut self) -> Result<()> {
        self.held
            .take()
            .map_or(Ok(()), |id| self.umad.unregister(id))
            .context("UNREGISTER_AGENT")
    }
}

/// An agent whose bits are set in the kernel, so that no conversion in `ib_umad` touches them.
pub struct Witness {
    file: File,
    port: String,
}

impl Witness {
    pub fn open(port: &Port) -> Result<Self> {
        const PATH: &str = "/sys/kernel/debug/rdmatest_umad/witness";
        let file = File::options()
            .write(true)
            .open(PATH)
            .map_err(|error| HarnessError(format!("{PATH}: {error}")))?;
        Ok(Self {
            file,
            port: format!("{} {}", port.device, port.number),
        })
    }
}

impl Registrar for Witness {
    fn claim(&mut self, methods: Methods) -> Result<Result<(), Errno>> {
        let command = format!("claim {} {} {methods}", self.port, class::VENDOR);
        Ok(self.file.write_all(command.as_bytes()).map_err(Errno::from))
    }

    fn release(&mut self) -> Result<()> {
        self.file
            .write_all(b"release")
            .context("release the witness")
    }
}
