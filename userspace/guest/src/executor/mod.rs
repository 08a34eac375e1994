// SPDX-License-Identifier: GPL-2.0-only

//! Carries out each operation of a test. Only here are answers recorded, scripts written, and faults and twists applied.
//!
//! An operation is either a *step* or not. Steps are numbered, and only they are disturbed: they are
//! the well-formed requests to the RDMA stack. Files of programs hold those numbers, so a caller must
//! not change its choice between [`step`] and [`execute`].

pub mod failslab;
pub mod faults;
pub mod files;
mod handles;
mod namespace;
#[allow(unsafe_code)]
mod perform;
pub mod script;
mod sockets;
pub mod trace;

pub use handles::{File, Memory};
pub use namespace::{Namespace, inside};
pub use perform::close_unknown_files;

use crate::sys::{Errno, Mapping};
use rdmatest_ops::script::Made;
use rdmatest_ops::{Data, Op};
use std::os::fd::{AsFd, AsRawFd, OwnedFd};

/// The kernel's answer to an [`Op`].
pub struct Reply {
    /// What the system call has returned.
    pub result: Result<usize, Errno>,
    /// For a call, its argument and then its buffers, as the kernel has left them. Otherwise, each
    /// thing that was read.
    pub data: Vec<Data>,
    /// Those that the operation has opened.
    files: Vec<OwnedFd>,
    mapping: Option<Mapping>,
}

impl Reply {
    pub fn of(result: Result<usize, Errno>, data: Vec<Data>) -> Self {
        Self {
            result,
            data,
            files: Vec::new(),
            mapping: None,
        }
    }

    /// Itself, if the operation has worked.
    pub fn ok(self) -> Result<Self, Errno> {
        self.result.map(|_| self)
    }

    /// The bytes of the first thing that a successful operation has read.
    pub fn into_bytes(self) -> Result<Vec<u8>, Errno> {
        Ok(self.ok()?.data.into_iter().next().unwrap_or_default().bytes)
    }

    /// The last of the files that the operation has opened.
    pub fn take_file<T: From<OwnedFd> + AsFd + Send + Sync + 'static>(
        &mut self,
    ) -> Result<File<T>, Errno> {
        self.result?;
        let file = self.files.pop().ok_or(Errno::EBADF)?;
        Ok(File::new(file.into()))
    }

    /// What a script can give names to.
    pub fn made(&self) -> Made<'_> {
        let unnamed = self.files.iter().filter(|_| self.data.is_empty());
        Made {
            data: if self.result.is_ok() { &self.data } else { &[] },
            files: unnamed.map(AsRawFd::as_raw_fd).collect(),
            mapping: self
                .mapping
                .as_ref()
                .map(|own| (own.address(0), own.size())),
        }
    }

    /// The files and the mapping that the operation has made.
    pub fn into_handles(self) -> (Vec<File>, Option<Memory>) {
        (
            self.files.into_iter().map(File::new).collect(),
            self.mapping.map(Memory::register),
        )
    }
}

fn record(op: &Op, reply: &Reply) {
    trace::record(op, reply);
    script::record(op, reply);
}

/// Carries out an operation that is no step.
pub fn execute(op: Op) -> Reply {
    script::note_wait();
    let reply = perform::perform(&op);
    record(&op, &reply);
    reply
}

/// Carries out an operation that is only a guess. Unless it works, it is not recorded.
pub fn attempt(op: Op) -> bool {
    script::note_wait();
    let reply = perform::perform(&op);
    if reply.result.is_ok() {
        record(&op, &reply);
    }
    reply.result.is_ok()
}

/// Carries out the next step.
pub fn step(mut op: Op) -> Reply {
    script::note_wait();
    let reply = faults::disturb(&mut op);
    record(&op, &reply);
    reply
}
