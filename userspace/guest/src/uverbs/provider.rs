// SPDX-License-Identifier: GPL-2.0-only

//! What differs between the drivers: the queues that they share with a process.

use super::abi::{Completion, Sge};
use super::{Context, Work, rxe, siw};
use crate::harness::step;
use crate::sys::Errno;
use anyhow::Result;

/// The values are those of `enum rdma_driver_id`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Provider {
    Rxe = 14,
    Siw = 18,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Completions,
    Sends,
    Receives,
    SharedReceives,
}

pub trait Queue {
    /// How many entries it can hold.
    fn capacity(&self) -> u32;
    fn send(&self, work: &Work) -> Result<()>;
    fn receive(&self, id: u64, sges: &[Sge]) -> Result<()>;
    fn pop(&self) -> Option<Completion>;

    /// Asks for an event at the next completion. Returns `false` if that takes a command.
    fn arm(&self, _only_solicited: bool) -> bool {
        false
    }
}

impl Context {
    /// Maps the queue that the driver's part of a `reply` describes.
    pub fn map(&self, role: Role, reply: &[u8]) -> Result<Box<dyn Queue>, Errno> {
        let file = &self.file;
        Ok(match self.provider {
            Provider::Rxe => Box::new(step::call(|| rxe::Ring::map(file, role, reply))?),
            Provider::Siw => Box::new(step::call(|| siw::Slots::map(file, role, reply))?),
        })
    }
}
