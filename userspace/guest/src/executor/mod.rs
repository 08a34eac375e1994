// SPDX-License-Identifier: GPL-2.0-only

//! Carries out each operation of a test. Only here are answers recorded, and faults and twists applied.
//!
//! An operation is either a *step* or not. Steps are numbered, and only they are disturbed: they are
//! the well-formed requests to the RDMA stack. Files of programs hold those numbers, so a caller must
//! not change its choice between [`step`] and [`execute`].

mod branches;
pub mod failslab;
pub mod faults;
pub mod files;
mod handles;
#[allow(unsafe_code)]
mod perform;
mod survey;
pub mod trace;

pub use branches::Counters;
pub use handles::{File, Memory};
pub use survey::Survey;

use crate::sys::{Errno, Mapping};
use rdmatest_ops::{Data, Op};
use std::os::fd::OwnedFd;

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
    fn of(result: Result<usize, Errno>, data: Vec<Data>) -> Self {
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

    /// The file that the operation has opened.
    pub fn take_file(&mut self) -> Result<File, Errno> {
        self.result?;
        self.files.pop().map(File::new).ok_or(Errno::EBADF)
    }
}

/// Carries out an operation that is no step.
pub fn execute(op: Op) -> Reply {
    let reply = perform::perform(&op);
    trace::record(&op, &reply);
    reply
}

/// Carries out the next step.
pub fn step(mut op: Op) -> Reply {
    let reply = faults::disturb(&mut op);
    trace::record(&op, &reply);
    reply
}
