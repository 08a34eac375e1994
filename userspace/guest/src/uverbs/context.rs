// SPDX-License-Identifier: GPL-2.0-only

//! An open verbs device, and the ways to give it a command.

use super::Provider;
use super::abi::command;
use super::method::{self, Attribute, object};
use crate::harness::check::expect_eq;
use crate::harness::{step, wait};
use crate::record::Record;
use crate::sys::{self, Errno, Mapping, raw_io};
use anyhow::{Context as _, Result};
use std::fs::File;
use std::io::Read;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Interface {
    Write,
    /// The same commands within an ioctl.
    Ioctl,
    /// As today's libibverbs does: a method of the ioctl for each command that has one.
    Methods,
}

pub struct Context {
    pub file: File,
    pub provider: Provider,
    pub events: Option<File>,
    interface: Interface,
    /// For what a command points to.
    pub(super) scratch: Mapping,
}

impl Context {
    /// The file of the RDMA device with this name.
    pub fn path(device: &str) -> Result<String> {
        const CLASS: &str = "/sys/class/infiniband_verbs";
        let is_own = |name: &String| {
            sys::read_text(format!("{CLASS}/{name}/ibdev")).is_ok_and(|own| own == device)
        };
        let name = sys::list(CLASS)?.into_iter().find(is_own);
        Ok(format!(
            "/dev/infiniband/{}",
            name.context("no uverbs device")?
        ))
    }

    /// Opens the file, and gets no context yet.
    pub fn without_context(device: &str, interface: Interface) -> Result<Self> {
        let path = Self::path(device)?;
        let file = step::call(|| File::options().read(true).write(true).open(path));
        Ok(Self {
            file: file.context("open the uverbs device")?,
            provider: if device.starts_with("siw") {
                Provider::Siw
            } else {
                Provider::Rxe
            },
            events: None,
            interface,
            scratch: Mapping::new(4096)?,
        })
    }

    pub fn open(device: &str, interface: Interface) -> Result<Self> {
        // GET_CONTEXT within an ioctl has a known issue, and no library does it any more.
        let first = if interface == Interface::Ioctl {
            Interface::Write
        } else {
            interface
        };
        let mut context = Self::without_context(device, first)?;
        context.get_context().context("GET_CONTEXT")?;
        Ok(Self {
            interface,
            ..context
        })
    }

    pub fn get_context(&mut self) -> Result<(), Errno> {
        // siw adds its device's number.
        let events = if self.interface == Interface::Methods {
            self.invoke::<[u8; 20]>(
                object::DEVICE,
                3,
                &[
                    (0, Attribute::Out(4)),
                    (1, Attribute::Out(8)),
                    (method::DRIVER_OUT, Attribute::Out(8)),
                ],
            )?;
            self.invoke(object::ASYNC_EVENT, 0, &[(0, Attribute::New)])?
        } else {
            self.call_driver::<(u32, u32), u64>(command::GET_CONTEXT, (), ())?
                .0
                .0
        };
        self.events = Some(Self::adopt(events)?);
        Ok(())
    }

    /// Takes over a file of events, which is then read without waiting.
    pub fn adopt(descriptor: u32) -> Result<File, Errno> {
        let file = raw_io::adopt(descriptor);
        rustix::fs::fcntl_setfl(&file, rustix::fs::OFlags::NONBLOCK)?;
        Ok(file)
    }

    pub fn call<R: Record>(&self, command: u32, request: impl Record) -> Result<R, Errno> {
        self.call_driver(command, request, ())
            .map(|(reply, ())| reply)
    }

    /// A command with no reply.
    pub fn tell(&self, command: u32, request: impl Record) -> Result<(), Errno> {
        self.call(command, request)
    }

    /// A command whose request or reply has a second part, which is the driver's.
    pub fn call_driver<R: Record, D: Record>(
        &self,
        command: u32,
        request: impl Record,
        for_driver: impl Record,
    ) -> Result<(R, D), Errno> {
        let (core, driver) = (request.bytes(), for_driver.bytes());
        if self.interface == Interface::Write {
            let address = if R::LEN + D::LEN > 0 {
                self.fresh_reply(R::LEN + D::LEN).bytes()
            } else {
                Vec::new()
            };
            let words = |len: usize| (len / 4) as u16;
            let header = (
                command,
                words(8 + address.len() + core.len() + driver.len()),
                words(R::LEN + D::LEN),
            );
            return self.write(&[header.bytes(), address, core, driver].concat());
        }
        let own =
            method::of_command(command, &core).filter(|_| self.interface == Interface::Methods);
        let (object, method, mut attributes) =
            own.unwrap_or_else(|| method::wrapping(command, &core, R::LEN, R::LEN + D::LEN > 0));
        attributes
            .extend((!driver.is_empty()).then_some((method::DRIVER_IN, Attribute::In(driver))));
        attributes.extend((D::LEN > 0).then_some((method::DRIVER_OUT, Attribute::Out(D::LEN))));
        let mut outputs = self.outputs_of(object, method, &attributes)?;
        let of_driver = outputs.split_off(outputs.len() - D::LEN);
        outputs.resize(R::LEN, 0);
        Ok((R::parse(&outputs), D::parse(&of_driver)))
    }

    /// Writes the extended form of a command, whose parts are counted in words of eight bytes.
    pub fn call_extended<R: Record, D: Record>(
        &self,
        command: u32,
        request: impl Record,
    ) -> Result<(R, D), Errno> {
        const EXTENDED: u32 = 1 << 31;
        let (request, words) = (request.bytes(), |len: usize| (len / 8) as u16);
        let header = (EXTENDED | command, words(request.len()), words(R::LEN));
        let more = (
            self.fresh_reply(R::LEN + D::LEN),
            0_u16,
            words(D::LEN),
            0_u32,
        );
        self.write(&[(header, more).bytes(), request].concat())
    }

    /// What the kernel forgets to write must not look like an earlier reply.
    fn fresh_reply(&self, len: usize) -> u64 {
        self.scratch.write(0, &vec![0xa5; len]);
        self.scratch.address(0)
    }

    fn write<R: Record>(&self, command: &[u8]) -> Result<R, Errno> {
        step::write(&self.file, command)?;
        Ok(R::parse(&self.scratch.read(0..R::LEN)))
    }

    /// The asynchronous events that have come once the kernel is idle: each one's cookie and kind.
    /// Those of ports are left out.
    pub fn events(&self) -> Result<Vec<(u64, u32)>> {
        wait::until_idle()?;
        let mut bytes = [0; 16];
        let events = std::iter::from_fn(|| {
            self.events.as_ref()?.read_exact(&mut bytes).ok()?;
            Some(<(u64, u32)>::parse(&bytes))
        });
        Ok(events
            .filter(|(_, kind)| !matches!(kind, 9..=13 | 17 | 18))
            .collect())
    }

    #[track_caller]
    pub fn expect_events(&self, expected: &[(u64, u32)]) -> Result<()> {
        expect_eq("asynchronous events", &self.events()?[..], expected)
    }
}
