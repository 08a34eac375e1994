// SPDX-License-Identifier: GPL-2.0-only

//! Two rxe devices in two namespaces, at the ends of a veth pair.

use super::wire::{OWN_MAC, PEER_MAC, gid};
use super::{link, nldev, port, rxe};
use crate::harness::fixture::Fixture;
use crate::harness::wait;
use crate::sys::namespace::Namespace;
use crate::sys::netlink::Body;
use crate::sys::packet;
use crate::uverbs::abi::Path;
use crate::uverbs::{Host, Interface, Qp, Settings};
use anyhow::{Context, Result};
use rdmatest_protocol::Job;
use rustix::net::{RecvFlags, recv};
use std::net::IpAddr;
use std::os::fd::OwnedFd;

pub const WIRE: &str = "wire";
const DEVICES: [&str; 2] = [rxe::NAME, "rxe1"];
const MACS: [[u8; 6]; 2] = [OWN_MAC, PEER_MAC];

pub struct TwoDevices {
    pub hosts: [Host; 2],
    pub namespaces: [Namespace; 2],
}

/// An address for each device, and the path from each to the other.
pub struct Subnet {
    pub addresses: [IpAddr; 2],
    pub paths: [Path; 2],
}

fn both<T>(mut make: impl FnMut(usize) -> Result<T>) -> Result<[T; 2]> {
    Ok([make(0)?, make(1)?])
}

impl Fixture for TwoDevices {
    fn set_up(_: &Job) -> Result<Self> {
        let namespaces = [Namespace::current()?, Namespace::new()?];
        link::add_veth(WIRE, &namespaces[1]).context("add a veth pair")?;
        both(|side| {
            namespaces[side].enter(|| {
                link::change(WIRE, Body::default().bytes(libc::IFLA_ADDRESS, &MACS[side]))?;
                link::set_up_quietly(WIRE)
            })
        })?;
        let hosts = both(|side| {
            namespaces[side].enter(|| {
                link::wait_until_running(WIRE)?;
                nldev::add(DEVICES[side], "rxe", WIRE).context("add an rxe link")?;
                Host::open(DEVICES[side], Interface::Methods)
            })
        })?;
        Ok(Self { hosts, namespaces })
    }

    fn tear_down(self) -> Result<()> {
        drop(self.hosts);
        port::let_mads_arrive();
        both(|side| self.namespaces[side].enter(|| nldev::delete(DEVICES[side])))?;
        link::delete(WIRE).context("delete the veth pair")?;
        drop(self.namespaces);
        wait::until_idle()
    }
}

impl TwoDevices {
    fn inside<T>(&self, mut make: impl FnMut(usize) -> Result<T>) -> Result<[T; 2]> {
        both(|side| self.namespaces[side].enter(|| make(side)))
    }

    /// Makes a VLAN at both ends, and returns its name.
    pub fn vlan(&self) -> Result<String> {
        let [name, _] = self.inside(|_| link::add_vlan(WIRE))?;
        self.inside(|_| link::set_up_quietly(&name))?;
        self.inside(|_| link::wait_until_running(&name))
            .map(|_| name)
    }

    pub fn subnet(&self, interface: &str, addresses: [&str; 2]) -> Result<Subnet> {
        let addresses: [IpAddr; 2] = both(|side| Ok(addresses[side].parse()?))?;
        let paths = self.inside(|side| {
            let own = addresses[side];
            link::add_address(interface, own, if own.is_ipv4() { 24 } else { 64 })?;
            if own.is_ipv6() {
                // Neighbour solicitations come from a link-local address.
                link::add_address(interface, format!("fe80::{}", side + 1).parse()?, 64)?;
            }
            Ok(Path::new(
                rxe::wait_for_gid_of(DEVICES[side], gid(own))?,
                gid(addresses[1 - side]),
            ))
        })?;
        // A worker adds the local route of an IPv6 address.
        wait::until_idle().map(|()| Subnet { addresses, paths })
    }

    /// A QP on each device, connected to the other.
    pub fn connect(&self, subnet: &Subnet, kind: u8, settings: Settings) -> Result<[Qp<'_>; 2]> {
        let qps = both(|side| self.hosts[side].qp(kind))?;
        both(|side| {
            qps[side].connect(
                subnet.paths[side],
                Settings {
                    peer_qpn: qps[1 - side].qpn,
                    ..settings
                },
            )
        })?;
        Ok(qps)
    }

    /// From now on, IPv4 packets of `subnet` get through only as the relay carries them.
    pub fn relay(&self, subnet: &Subnet) -> Result<Relay> {
        let ends = self.inside(|side| {
            link::pin_neighbour(WIRE, subnet.addresses[1 - side], &DETOUR)?;
            let index = link::index(WIRE)?;
            Ok((packet::listen(index, libc::ETH_P_IP as u16)?, index))
        })?;
        Ok(Relay { ends })
    }
}

/// A link address that nobody has, so the far IP stack ignores a frame that a packet socket still sees.
const DETOUR: [u8; 6] = [2, 0, 0, 0, 0, 9];

pub struct Relay {
    /// At each end, a packet socket and its interface.
    ends: [(OwnedFd, u32); 2],
}

impl Relay {
    /// Takes the frames that are under way in each direction, and delivers them as `disturb` leaves them.
    pub fn carry(&self, mut disturb: impl FnMut(&mut Vec<Vec<u8>>)) -> Result<()> {
        both(|to| {
            let mut buffer = [0; 2048];
            let heard = std::iter::from_fn(|| {
                let (len, _) = recv(&self.ends[to].0, &mut buffer, RecvFlags::DONTWAIT).ok()?;
                Some(buffer[..len].to_vec())
            });
            let mut frames = Vec::from_iter(
                heard.filter_map(|frame| Some([&MACS[to], frame.strip_prefix(&DETOUR)?].concat())),
            );
            disturb(&mut frames);
            let (socket, index) = &self.ends[1 - to];
            frames.iter().try_for_each(|frame| {
                packet::send(socket, *index, frame)
                    .map(drop)
                    .context("send a frame")
            })
        })
        .map(drop)
    }
}
