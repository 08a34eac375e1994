// SPDX-License-Identifier: GPL-2.0-only

//! Two IPoIB interfaces, `ib0` and `ib1`, and UDP between them.
//!
//! The addresses are link-local, so that a packet crosses the fabric within one namespace too.

use crate::devices::{fabric, link};
use crate::harness::check::expect_bytes;
use crate::harness::fixture::Fixture;
use crate::harness::wait;
use crate::sys::module::Loaded;
use crate::sys::{self, Errno};
use anyhow::{Context, Result};
use ib_wire::control::{Control, Limits};
use rdmatest_protocol::Job;
use std::net::{Ipv6Addr, SocketAddrV6, UdpSocket};

/// Waits until an interface that is up has joined its broadcast group.
pub fn wait_for_carrier(name: &str) -> Result<()> {
    wait::until("an IPoIB interface's carrier", || {
        Ok((sys::read_text(format!("/sys/class/net/{name}/carrier"))? == "1").then_some(()))
    })
}

/// The fixture of a guest with IPoIB loaded and no HCA yet.
pub struct Interfaces(Loaded);

impl Fixture for Interfaces {
    fn set_up(_: &Job) -> Result<Self> {
        super::load("").map(Self)
    }

    fn tear_down(self) -> Result<()> {
        let names = sys::list("/sys/class/net")?;
        let stopped = wait::until_idle().and_then(|()| {
            names
                .iter()
                .filter(|name| name.starts_with("ib"))
                .try_for_each(|name| link::set_up(name, false))
        });
        stopped
            .and_then(|()| super::wait_until_stopped())
            .and(super::unload(self.0))
    }
}

impl Interfaces {
    /// Adds two HCAs with `limits`.
    pub fn add_adapters(&self, limits: Limits) -> Result<()> {
        (0..2).try_for_each(|adapter| fabric::control(Control::Add(adapter, limits)))
    }

    /// Adds two HCAs with `limits`, and opens [`Sockets`] on their interfaces.
    pub fn plug_in(&self, limits: Limits, mode: &str) -> Result<Sockets> {
        self.add_adapters(limits).and_then(|()| Sockets::open(mode))
    }
}

/// A socket on each interface, connected to the other.
pub struct Sockets(pub [UdpSocket; 2]);

impl Sockets {
    /// Brings both interfaces up in `mode`, `datagram` or `connected`, and waits until it is in use.
    pub fn open(mode: &str) -> Result<Self> {
        let address = |host| Ipv6Addr::new(0xfe80, 0, 0, 0, 0, 0, 0, host);
        let open = |name: &str, own, peer| -> Result<UdpSocket> {
            sys::write_text(format!("/proc/sys/net/ipv6/conf/{name}/addr_gen_mode"), 1)?;
            sys::write_text(
                format!("/sys/class/net/{name}/mode"),
                format_args!("{mode}\n"),
            )?;
            link::set_up(name, true)?;
            wait_for_carrier(name)?;
            link::add_address(name, address(own).into(), 64)?;
            let solicited = format!("mgid=ff12:601b:ffff::1:ff00:{own}");
            wait::until("the join of a solicited-node group", || {
                Ok(fabric::view("state", &solicited)?.pop())
            })?;

            let at = |host| {
                Ok::<_, anyhow::Error>(SocketAddrV6::new(address(host), 7, 0, link::index(name)?))
            };
            let socket = UdpSocket::bind(at(own)?)
                .map_err(Errno::from)
                .context("bind")?;
            socket
                .connect(at(peer)?)
                .map_err(Errno::from)
                .context("connect")?;
            socket.set_read_timeout(Some(wait::timeout()))?;
            Ok(socket)
        };
        let sockets = Self([open("ib0", 1, 2)?, open("ib1", 2, 1)?]);
        // The first packets go as datagrams while a connection is being made.
        let kind = if mode == "connected" { "rc" } else { "ud" };
        wait::until("a packet each way in the interfaces' mode", || {
            sockets.exchange(1)?;
            let seen = |port| fabric::view("traffic", &format!("kind={kind} from={port}"));
            Ok(seen("0/1")?.pop().and(seen("1/1")?.pop()))
        })?;
        Ok(sockets)
    }

    /// Checks that `len` random bytes get across in each direction.
    pub fn exchange(&self, len: usize) -> Result<()> {
        let [a, b] = &self.0;
        for (from, to) in [(a, b), (b, a)] {
            let mut sent = vec![0; len];
            let mut got = vec![0; len + 1];
            fastrand::fill(&mut sent);
            from.send(&sent).map_err(Errno::from).context("send")?;
            let len = match to.recv(&mut got).map_err(Errno::from) {
                Err(Errno::EAGAIN) => return Err(wait::timed_out("a UDP datagram")),
                result => result.context("recv")?,
            };
            expect_bytes("the UDP payload", &got[..len], &sent)?;
        }
        Ok(())
    }
}
