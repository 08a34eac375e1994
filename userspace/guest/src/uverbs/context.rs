// SPDX-License-Identifier: GPL-2.0-only

//! An open verbs device, and the two ways to give it a command.

use super::abi::command;
use crate::harness::check::expect_eq;
use crate::harness::wait;
use crate::record::Record;
use crate::sys::{self, Errno, Mapping, raw_io};
use anyhow::{Context as _, Result};
use std::fs::File;
use std::io::Read;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Interface {
    Write,
    /// The same commands within an ioctl, as libibverbs sends them. Only for rxe.
    Ioctl,
}

pub struct Context {
    pub file: File,
    events: Option<File>,
    interface: Interface,
    /// For what an ioctl points to.
    scratch: Mapping,
}

impl Context {
    pub const IOCTL: u32 = 0xc018_1b01;
    pub const RXE: u32 = 14;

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

    /// Its later commands go by `interface`.
    pub fn open(device: &str, interface: Interface) -> Result<Self> {
        Self::open_by(device, Interface::Write).map(|context| Self {
            interface,
            ..context
        })
    }

    /// GET_CONTEXT goes by `interface` too, which libibverbs no longer does.
    pub fn open_by(device: &str, interface: Interface) -> Result<Self> {
        let file = File::options()
            .read(true)
            .write(true)
            .open(Self::path(device)?);
        let mut context = Self {
            file: file.context("open the uverbs device")?,
            events: None,
            interface,
            scratch: Mapping::new(1024)?,
        };
        // siw adds its device's number.
        let ((events, _vectors), _): ((u32, u32), u64) = context
            .call_driver(command::GET_CONTEXT, (), ())
            .context("GET_CONTEXT")?;
        context.events = Some(Self::adopt(events)?);
        Ok(context)
    }

    /// Takes over a file of events, which is then read without waiting.
    pub fn adopt(descriptor: u32) -> Result<File> {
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
        let reply = self.exchange(
            command,
            [request.bytes(), for_driver.bytes()],
            [R::LEN, D::LEN],
        )?;
        Ok(Record::parse(&reply))
    }

    fn exchange(
        &self,
        command: u32,
        request: [Vec<u8>; 2],
        reply: [usize; 2],
    ) -> Result<Vec<u8>, Errno> {
        const REPLY: usize = 512;
        let [mut core, driver] = request;
        let reply_len = reply[0] + reply[1];
        if reply_len > 0 {
            core.splice(..0, self.scratch.address(REPLY).bytes());
        }
        // What the kernel forgets to write must not look like an earlier reply.
        self.scratch.write(REPLY, &vec![0xa5; reply_len]);
        if self.interface == Interface::Write {
            let words = |len: usize| (len / 4) as u16;
            let header = (
                command,
                words(8 + core.len() + driver.len()),
                words(reply_len),
            );
            rustix::io::write(&self.file, &[header.bytes(), core, driver].concat())?;
        } else {
            // Up to eight bytes of input stand in place of their address.
            let input = |offset: usize, bytes: &[u8]| {
                self.scratch.write(offset, bytes);
                let inline = u64::parse(&self.scratch.read(offset..offset + 8));
                (
                    bytes.len(),
                    if bytes.len() > 8 {
                        self.scratch.address(offset)
                    } else {
                        inline
                    },
                )
            };
            let attributes = [
                (0, input(0, &core)),
                (1, (reply[0], self.scratch.address(REPLY))),
                (2, (8, command.into())),
                (0x1000, input(256, &driver)),
                (0x1001, (reply[1], self.scratch.address(REPLY + reply[0]))),
            ];
            let present = attributes.into_iter().filter(|(_, (len, _))| *len > 0);
            let present = Vec::from_iter(present.map(|(id, (len, data))| (id, len as u16, data)));
            raw_io::ioctl(&self.file, Self::IOCTL, &mut Self::method(0, 0, &present))?;
        }
        Ok(self.scratch.read(REPLY..REPLY + reply_len))
    }

    /// The argument of an ioctl, from mandatory attributes: each one's id, length and data.
    pub fn method(object: u16, method: u16, attributes: &[(u16, u16, u64)]) -> Vec<u8> {
        let count = attributes.len() as u16;
        let mut bytes = (
            (24 + 16 * count, object, method, count),
            0_u64,
            Self::RXE,
            0_u32,
        )
            .bytes();
        for &(id, len, data) in attributes {
            (id, len, 1_u16, 0_u16, data).put(&mut bytes);
        }
        bytes
    }

    /// Checks the asynchronous events that have come once the kernel is idle: each one's cookie and
    /// kind. Those of ports are left out.
    pub fn expect_events(&self, expected: &[(u64, u32)]) -> Result<()> {
        wait::until_idle()?;
        let mut bytes = [0; 16];
        let events = std::iter::from_fn(|| {
            self.events.as_ref()?.read_exact(&mut bytes).ok()?;
            Some(<(u64, u32)>::parse(&bytes))
        });
        let events = Vec::from_iter(events.filter(|(_, kind)| !matches!(kind, 9..=13 | 17 | 18)));
        expect_eq("asynchronous events", &events[..], expected)
    }
}
