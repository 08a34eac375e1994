// SPDX-License-Identifier: GPL-2.0-only

//! An rdma_cm id, which is to RDMA what a socket is to TCP.

use super::Channel;
use super::abi::*;
use crate::harness::check::expect_eq;
use crate::record::Record;
use crate::sys::Errno;
use anyhow::{Context, Result};
use std::net::SocketAddr;

const TIMEOUT_MS: u32 = 2000;

#[derive(Clone, Copy)]
pub struct Id<'a> {
    pub channel: &'a Channel,
    pub number: u32,
    pub cookie: u64,
}

/// The length of `address`, and a `struct sockaddr_storage` with it.
fn storage(address: &[u8]) -> (u16, [u8; 128]) {
    (address.len() as u16, padded(address))
}

impl Id<'_> {
    /// Waits for the channel's next event, which must be this id's.
    #[track_caller]
    pub fn expect_with(&self, kind: u32, status: i32) -> Result<Event> {
        let event = self.channel.expect(kind, status, self.cookie)?;
        expect_eq("id of the event", event.id, self.number).map(|()| event)
    }

    #[track_caller]
    pub fn expect(&self, kind: u32) -> Result<Event> {
        self.expect_with(kind, 0)
    }

    /// Waits for a request to this listener. Returns the id that the kernel has made for it too.
    #[track_caller]
    pub fn expect_request(&self) -> Result<(Self, Event)> {
        let event = self
            .channel
            .expect(event::CONNECT_REQUEST, 0, self.cookie)?;
        Ok((
            Self {
                number: event.id,
                cookie: fastrand::u64(1..),
                ..*self
            },
            event,
        ))
    }

    pub fn bind(&self, address: SocketAddr) -> Result<(), Errno> {
        self.bind_to(&socket_address(address))
    }

    /// [`Id::bind`] for a `struct sockaddr` of any family.
    pub fn bind_to(&self, address: &[u8]) -> Result<(), Errno> {
        let (len, address) = storage(address);
        self.channel
            .call(command::BIND, (self.number, len, 0_u16, address))
    }

    pub fn listen(&self, backlog: u32) -> Result<(), Errno> {
        self.channel.call(command::LISTEN, (self.number, backlog))
    }

    pub fn serve(self, address: SocketAddr) -> Result<Self> {
        self.bind(address).context("BIND")?;
        self.listen(8).context("LISTEN").map(|()| self)
    }

    pub fn resolve_address(&self, to: SocketAddr) -> Result<(), Errno> {
        self.resolve_to(&socket_address(to))
    }

    pub fn resolve_to(&self, to: &[u8]) -> Result<(), Errno> {
        let (len, to) = storage(to);
        self.channel.call(
            command::RESOLVE_ADDR,
            ((self.number, TIMEOUT_MS, 0_u16, len, 0_u32), [0; 128], to),
        )
    }

    pub fn resolve_route(&self) -> Result<(), Errno> {
        self.channel
            .call(command::RESOLVE_ROUTE, (self.number, TIMEOUT_MS))
    }

    /// Resolves the address and the route, and waits for each.
    pub fn reach(self, to: SocketAddr) -> Result<Self> {
        self.resolve_address(to).context("RESOLVE_ADDR")?;
        self.expect(event::ADDR_RESOLVED)?;
        self.resolve_route().context("RESOLVE_ROUTE")?;
        self.expect(event::ROUTE_RESOLVED).map(|_| self)
    }

    pub fn connect(&self, parameters: Parameters) -> Result<(), Errno> {
        self.channel
            .call(command::CONNECT, (parameters, self.number, 0_u32))
    }

    /// With no valid parameters, this answers a response.
    pub fn accept(&self, parameters: Parameters) -> Result<(), Errno> {
        self.channel.call(
            command::ACCEPT,
            (self.cookie, parameters, self.number, 0_u32),
        )
    }

    pub fn reject(&self, data: &[u8]) -> Result<(), Errno> {
        self.channel.call(
            command::REJECT,
            (self.number, data.len() as u8, [0; 3], padded::<256>(data)),
        )
    }

    pub fn disconnect(&self) -> Result<(), Errno> {
        self.channel.call(command::DISCONNECT, self.number)
    }

    /// Returns the group's number. Its events have the id's cookie plus one.
    pub fn join(&self, group: SocketAddr) -> Result<u32, Errno> {
        let (len, group) = storage(&socket_address(group));
        let cookie = self.cookie.wrapping_add(1);
        self.channel.call(
            command::JOIN_MCAST,
            (
                self.channel.reply(),
                cookie,
                self.number,
                (len, 0_u16),
                group,
            ),
        )
    }

    pub fn set(&self, option: u32, value: impl Record) -> Result<(), Errno> {
        self.set_at(0, option, value)
    }

    pub fn set_at(&self, level: u32, option: u32, value: impl Record) -> Result<(), Errno> {
        let value = value.bytes();
        self.channel.scratch.write(0, &value);
        self.channel.call(
            command::SET_OPTION,
            (
                self.channel.reply(),
                self.number,
                level,
                option,
                value.len() as u32,
            ),
        )
    }

    /// A command whose request is the reply's address, the id and one more word.
    pub fn ask<R: Record>(&self, command: u32, word: u32) -> Result<R, Errno> {
        self.channel
            .call(command, (self.channel.reply(), self.number, word))
    }

    pub fn addresses(&self) -> Result<Addresses> {
        self.ask(command::QUERY, 0).context("QUERY")
    }

    /// What a QP needs for its step into `state`.
    pub fn qp_attributes(&self, state: u8) -> Result<QpAttributes, Errno> {
        self.ask(command::INIT_QP_ATTR, state.into())
    }

    /// Returns how many of its events were read.
    pub fn destroy(&self) -> Result<u32, Errno> {
        self.ask(command::DESTROY_ID, 0)
    }
}
