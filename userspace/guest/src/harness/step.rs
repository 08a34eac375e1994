// SPDX-License-Identifier: GPL-2.0-only

//! The steps of a test: what it asks of the RDMA stack. Sweeps and the explorer disturb only these,
//! and not the test's own work.

use super::sweep;
use crate::explorer::twists;
use crate::sys::{Errno, raw_io};
use std::os::fd::AsFd;

/// Makes a system call.
pub fn call<T>(call: impl FnOnce() -> T) -> T {
    twists::next().around(|| sweep::around(call))
}

/// Writes a request to one of the stack's files.
pub fn write(file: impl AsFd, request: &[u8]) -> Result<usize, Errno> {
    twists::next().submit(file.as_fd(), None, &mut request.to_vec())
}

pub fn ioctl(file: impl AsFd, number: u32, argument: &mut [u8]) -> Result<(), Errno> {
    let submitted = twists::next().submit(file.as_fd(), Some(number), argument);
    submitted.map(drop)
}

/// Has `send` pass `bytes` to the kernel in some other way, as a packet or through a mapped queue.
pub fn send<T>(bytes: &[u8], send: impl FnOnce(&[u8]) -> T) -> T {
    let (step, mut bytes) = (twists::next(), bytes.to_vec());
    step.change(&mut bytes);
    step.around(|| send(&bytes))
}

/// [`write`] or [`ioctl`], with no twist.
pub fn submit(file: impl AsFd, number: Option<u32>, bytes: &mut [u8]) -> Result<usize, Errno> {
    sweep::around(|| match number {
        Some(number) => raw_io::ioctl(file, number, bytes).map(|()| 0),
        None => Ok(rustix::io::write(file, bytes)?),
    })
}
