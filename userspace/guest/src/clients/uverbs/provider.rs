// SPDX-License-Identifier: GPL-2.0-only

//! What differs between the drivers: how a process reaches its queues.

use super::abi::{ib_uverbs_sge, ib_uverbs_wc};
use super::commands::Commands;
use super::{Context, SendWr, rxe, siw};
use crate::clients::Driver;
use crate::sys::Errno;
use anyhow::Result;
use rdmatest_ops::Data;

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Cq,
    Sq,
    Rq,
    Srq,
}

pub trait Queue {
    /// How many entries it can hold.
    fn capacity(&self) -> u32;
    fn send(&self, wr: &SendWr) -> Result<()>;
    fn receive(&self, wr_id: u64, sges: &[ib_uverbs_sge]) -> Result<()>;
    fn pop(&self) -> Option<ib_uverbs_wc>;

    /// Asks for an event at the next completion. Returns `false` if that takes a command.
    fn arm(&self, _solicited_only: bool) -> bool {
        false
    }
}

impl Context {
    /// Room for the driver's part of the response to the command that makes a queue.
    pub fn room_for(&self, role: Role) -> Data {
        match self.driver {
            Driver::Siw => siw::room_for(role),
            Driver::Rxe => rxe::room_for(role),
            Driver::Sim => Data::default(),
        }
    }

    /// A queue of the object with this `handle`. rxe and siw describe it in their part of a `response`.
    pub fn map(
        &self,
        role: Role,
        handle: u32,
        capacity: u32,
        response: &[u8],
    ) -> Result<Box<dyn Queue>, Errno> {
        Ok(match self.driver {
            Driver::Siw => Box::new(siw::Slots::map(&self.file, role, response)?),
            Driver::Rxe => Box::new(rxe::Ring::map(&self.file, role, response)?),
            Driver::Sim => Box::new(Commands {
                context: self.without_events(),
                role,
                handle,
                capacity,
            }),
        })
    }
}
