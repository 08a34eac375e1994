// SPDX-License-Identifier: GPL-2.0-only

//! An open `rdma_cm` device, which takes commands and gives events.

use super::Id;
use super::abi::*;
use crate::executor::{self, File, Reply};
use crate::harness::check::{expect_eq, refusal_if};
use crate::harness::wait;
use crate::sys::Errno;
use anyhow::{Context, Result};
use rdmatest_ops::uapi::Command;
use rdmatest_ops::{Call, Data, Op, Record};
use std::time::Duration;

pub struct Channel {
    pub file: File,
}

/// A command as it is written: a `request`, and `room` of which the kernel may fill `out` bytes.
pub fn written(cmd: u32, request: Data, room: Data, out: usize) -> Call {
    let header = rdma_ucm_cmd_hdr {
        cmd,
        r#in: request.len() as u16,
        out: out as u16,
    };
    let name = COMMANDS.name(cmd.into()).unwrap_or("rdma_ucm_cmd_hdr");
    Call::new(name, Data::of(header).chain(request)).with_buffer(room)
}

impl Channel {
    pub fn open() -> Result<Self, Errno> {
        Ok(Self {
            file: File::open("/dev/infiniband/rdma_cm", libc::O_NONBLOCK)?,
        })
    }

    pub fn write(&self, call: Call) -> Result<Reply, Errno> {
        executor::step(Op::Write {
            fd: self.file.fd(),
            call,
        })
        .ok()
    }

    pub fn call<C: Command>(&self, command: C) -> Result<C::Response, Errno> {
        self.call_as(C::NUMBER, command)
    }

    /// A command that takes the request of another.
    pub fn call_as<R: Record>(&self, cmd: u32, request: impl Record) -> Result<R, Errno> {
        Ok(self
            .write(written(cmd, Data::of(request), Data::room::<R>(), R::LEN))?
            .data[1]
            .parse())
    }

    /// A new id in a port space, with a random `uid`.
    pub fn id(&self, ps: u16) -> Result<Id<'_>> {
        let uid = fastrand::u64(1..);
        let created = self
            .call(rdma_ucm_create_id {
                uid,
                ps,
                ..Record::ZERO
            })
            .context("CREATE_ID")?;
        Ok(Id {
            channel: self,
            id: created.id,
            uid,
        })
    }

    pub fn has_event_within(&self, time: Duration) -> Result<bool> {
        Ok(self.file.is_readable_within(time)?)
    }

    /// Waits for the next event, and checks its type, its status and its `uid`.
    #[track_caller]
    pub fn expect(&self, event: u32, status: i32, uid: u64) -> Result<rdma_ucm_event_resp> {
        if !self.has_event_within(wait::timeout())? {
            return Err(wait::timed_out(&format!("event {event}")));
        }
        let got = self.call(rdma_ucm_get_event::ZERO).context("GET_EVENT")?;
        let is_error = got.status != 0
            || [RDMA_CM_EVENT_DISCONNECTED, RDMA_CM_EVENT_DEVICE_REMOVAL].contains(&got.event);
        refusal_if(
            is_error,
            expect_eq(
                "kind and status of the event",
                (got.event, got.status),
                (event, status),
            ),
        )?;
        expect_eq("cookie of the event", got.uid, uid)?;
        Ok(got)
    }

    #[track_caller]
    pub fn expect_no_more(&self) -> Result<()> {
        wait::until_idle()?;
        let got = self.call(rdma_ucm_get_event::ZERO);
        expect_eq(
            "further event",
            got.map(|got| got.event),
            Err(Errno::EAGAIN),
        )
    }
}
