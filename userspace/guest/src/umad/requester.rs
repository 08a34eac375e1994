// SPDX-License-Identifier: GPL-2.0-only

//! Asking an agent or an SA, one question at a time.

use super::{Address, Agent, Packet, Registration, Umad};
use crate::devices::Port;
use crate::harness::check::expect_eq;
use anyhow::Result;
use ib_wire::mad::method;
use ib_wire::smp::{self, DirectedRoute, PERMISSIVE_LID};
use ib_wire::{Layout, Mad, MadHeader};
use std::cell::Cell;

/// A client agent on QP0 and one on QP1.
pub struct Requester {
    pub umad: Umad,
    /// By QP number.
    agents: [u32; 2],
    tid: Cell<u32>,
}

impl Requester {
    pub fn open(port: &Port) -> Result<Self> {
        let umad = port.open()?;
        let on_qp = |qpn| {
            umad.agent(Registration {
                qpn,
                ..Registration::CLIENT
            })
            .map(|agent| agent.id)
        };
        Ok(Self {
            agents: [on_qp(0)?, on_qp(1)?],
            umad,
            tid: Cell::new(0),
        })
    }

    /// The agent that can send to `address`.
    pub fn agent(&self, address: Address) -> Agent<'_> {
        Agent {
            umad: &self.umad,
            id: self.agents[address.qpn.min(1) as usize],
        }
    }

    /// Sends `request` with an id of its own, and waits for the response.
    pub fn ask(&self, to: Address, request: Mad) -> Result<Packet> {
        let tid = self.tid.get() + 1;
        self.tid.set(tid);
        let header = MadHeader {
            tid: tid.into(),
            ..request.header()
        };
        self.agent(to).request(to, request.with(0, &header))?;
        let response = self.umad.receive()?;
        expect_eq(
            "id and status of the response",
            (response.tid(), response.header.status),
            (tid, 0),
        )?;
        Ok(response)
    }

    /// A directed Get along `path`, which should succeed.
    pub fn get<T: Layout>(&self, path: &[u8], attribute: u16, modifier: u32) -> Result<T> {
        let response = self.ask(
            Address::smi(PERMISSIVE_LID),
            DirectedRoute::request(method::GET, attribute, modifier, path),
        )?;
        expect_eq("status of a directed Get", response.mad().status, 0x8000)?;
        Ok(response.get(smp::DATA))
    }

    /// A directed Set along `path`. Returns its status.
    pub fn set(
        &self,
        path: &[u8],
        attribute: u16,
        modifier: u32,
        value: &impl Layout,
    ) -> Result<u16> {
        let request =
            DirectedRoute::request(method::SET, attribute, modifier, path).with(smp::DATA, value);
        Ok(self
            .ask(Address::smi(PERMISSIVE_LID), request)?
            .mad()
            .status
            & 0x7fff)
    }
}
