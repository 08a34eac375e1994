// SPDX-License-Identifier: GPL-2.0-only

//! An open umad device and its agents.

use super::sent_ids::{Id, SentIds};
use super::{Address, Header, Ioctl, Packet, Registration};
use crate::executor::{self, File, trace};
use crate::harness::check::expect_that;
use crate::harness::wait;
use crate::sys::Errno;
use anyhow::{Context, Result};
use ib_wire::Mad;
use rdmatest_ops::uapi::ib_user_mad::*;
use rdmatest_ops::{Call, Data, Kind, Op, Record, packets};
use rustix::event::PollFlags;
use std::cell::{Cell, RefCell};
use std::time::Duration;

/// What `read` and `write` carry: `header_len` bytes of a header, and then a MAD.
fn message(header: ib_user_mad_hdr, header_len: usize, mad: &[u8]) -> Data {
    Data::of(header)
        .resized(header_len)
        .chain(Data::from_bytes("", packets::MAD, mad))
}

/// An open umad device. It does not block, so that a lost MAD fails a test instead of hanging it.
pub struct Umad {
    pub file: File,
    header_len: Cell<usize>,
    sent: RefCell<SentIds>,
}

impl Umad {
    pub fn open(path: &str) -> Result<Self, Errno> {
        Ok(Self {
            file: File::open(path, libc::O_NONBLOCK)?,
            header_len: Cell::new(OLD_HDR_LEN),
            sent: RefCell::default(),
        })
    }

    /// The header size that this side of the descriptor uses.
    pub fn header_len(&self) -> usize {
        self.header_len.get()
    }

    /// For a test that expects the kernel to have changed sizes without ENABLE_PKEY.
    pub fn set_header_len(&self, len: usize) {
        self.header_len.set(len);
    }

    pub fn enable_pkey(&self) -> Result<(), Errno> {
        self.file
            .ioctl(
                IB_USER_MAD_ENABLE_PKEY,
                Call::new("IB_USER_MAD_ENABLE_PKEY", Data::default()),
            )
            .result?;
        self.set_header_len(ib_user_mad_hdr::LEN);
        Ok(())
    }

    pub fn try_register(
        &self,
        ioctl: Ioctl,
        registration: Registration,
    ) -> Result<Agent<'_>, Errno> {
        let op = Op::Ioctl {
            fd: self.file.fd(),
            request: ioctl.number(),
            call: registration.call(ioctl),
        };
        // Both structs start with the id.
        let id = executor::step(op).ok()?.data[0].parse();
        Ok(Agent { umad: self, id })
    }

    /// A registration that should work.
    pub fn register(&self, ioctl: Ioctl, registration: Registration) -> Result<Agent<'_>> {
        self.try_register(ioctl, registration).context(ioctl)
    }

    /// A registration that should work, where the ioctl is beside the point.
    pub fn agent(&self, registration: Registration) -> Result<Agent<'_>> {
        self.register(Ioctl::Agent, registration)
    }

    pub fn unregister(&self, id: u32) -> Result<(), Errno> {
        let call = Call::new(
            "IB_USER_MAD_UNREGISTER_AGENT",
            Data::field("id", Kind::Plain, id),
        );
        executor::step(Op::Ioctl {
            fd: self.file.fd(),
            request: IB_USER_MAD_UNREGISTER_AGENT,
            call,
        })
        .result?;
        self.sent.borrow_mut().remove_agent(id);
        Ok(())
    }

    /// Writes a MAD whose transaction id is free.
    pub fn write(&self, header: Header, data: impl AsRef<[u8]>) -> Result<usize, Errno> {
        let Some(id) = Id::of(&header, data.as_ref()) else {
            return self.write_duplicate(header, data);
        };
        let mut sent = self.sent.borrow_mut();
        sent.assert_free(id);
        self.write_duplicate(header, data).inspect(|_| sent.add(id))
    }

    /// Writes a MAD whose transaction id is meant to be in flight.
    pub fn write_duplicate(&self, header: Header, data: impl AsRef<[u8]>) -> Result<usize, Errno> {
        let call = self.writing(header, data.as_ref());
        executor::step(Op::Write {
            fd: self.file.fd(),
            call,
        })
        .result
    }

    /// The call that writes a MAD.
    pub fn writing(&self, header: Header, data: &[u8]) -> Call {
        Call::new(
            "write umad",
            message(header.into(), self.header_len(), data),
        )
    }

    /// The call that reads up to `len` bytes.
    pub fn reading(&self, len: usize) -> Call {
        let room = message(Record::ZERO, self.header_len(), &vec![0; len]).resized(len);
        Call::new("read umad", room.output())
    }

    /// A read that is no step, as into bad memory.
    pub fn read_by(&self, call: Call) -> Result<usize, Errno> {
        executor::execute(Op::Read {
            fd: self.file.fd(),
            call,
        })
        .result
    }

    pub fn read(&self, buffer: &mut [u8]) -> Result<usize, Errno> {
        let mut call = self.reading(buffer.len());
        call.argument.bytes.copy_from_slice(buffer);
        let reply = executor::step(Op::Read {
            fd: self.file.fd(),
            call,
        });
        if let Some(Data { bytes, .. }) = reply.data.first() {
            buffer[..bytes.len()].copy_from_slice(bytes);
        }
        reply.result
    }

    /// Waits up to `timeout` for one of `events`, and returns those that are there.
    pub fn poll(&self, events: PollFlags, timeout: Duration) -> Result<PollFlags> {
        self.file.poll(events, Some(timeout)).context("poll")
    }

    /// Waits until there is something to read.
    pub fn wait_readable(&self) -> Result<()> {
        if self.poll(PollFlags::IN, wait::timeout())?.is_empty() {
            return Err(wait::timed_out("a MAD to read"));
        }
        Ok(())
    }

    /// Waits for a MAD and reads it.
    pub fn receive(&self) -> Result<Packet> {
        self.receive_up_to(Mad::LEN)
    }

    /// Waits for a message of at most `len` bytes and reads it.
    pub fn receive_up_to(&self, len: usize) -> Result<Packet> {
        let mut buffer = vec![0; self.header_len() + len];
        let tries = trace::Tries::start();
        let len = match self.read(&mut buffer) {
            Err(Errno::EAGAIN) => {
                tries.again();
                self.wait_readable()?;
                self.read(&mut buffer)
            }
            result => result,
        };
        let packet = Packet::decode(&buffer[..len.context("read")?], self.header_len())?;
        if packet.header.status != 0
            && let Some(id) = Id::of(&packet.header, &packet.data)
        {
            self.sent.borrow_mut().remove(id);
        }
        Ok(packet)
    }
}

/// A registered agent. It lasts until [`Agent::unregister`], or until its descriptor is closed.
#[derive(Clone, Copy)]
pub struct Agent<'a> {
    pub umad: &'a Umad,
    pub id: u32,
}

impl Agent<'_> {
    /// The header of a MAD from this agent that awaits no response.
    pub fn header(&self, address: Address) -> Header {
        Header {
            agent: self.id,
            address,
            ..Header::default()
        }
    }

    /// The header of a request whose timeout is longer than any wait of ours.
    pub fn request_header(&self, address: Address) -> Header {
        Header {
            timeout_ms: 2 * wait::timeout().as_millis() as u32,
            ..self.header(address)
        }
    }

    /// Sends a MAD that awaits no response.
    pub fn send(&self, to: Address, data: impl AsRef<[u8]>) -> Result<()> {
        self.send_with(self.header(to), data)
    }

    /// Sends a MAD that awaits a response.
    pub fn request(&self, to: Address, data: impl AsRef<[u8]>) -> Result<()> {
        self.send_with(self.request_header(to), data)
    }

    pub fn send_with(&self, header: Header, data: impl AsRef<[u8]>) -> Result<()> {
        let len = self.umad.header_len() + data.as_ref().len();
        let written = self.umad.write(header, data).context("write")?;
        expect_that("a whole write", written == len, written)
    }

    /// Answers `request` with success and no data.
    pub fn answer(&self, request: &Packet) -> Result<()> {
        self.send(request.header.address, Mad::new(request.mad().response(0)))
    }

    pub fn unregister(self) -> Result<()> {
        self.umad.unregister(self.id).context("UNREGISTER_AGENT")
    }
}
