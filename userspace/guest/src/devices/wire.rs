// SPDX-License-Identifier: GPL-2.0-only

//! The fixture of rxe on a wire: a veth pair, at whose far end a scripted peer listens.

use super::{link, nldev, port, rxe};
use crate::harness::fixture::Fixture;
use crate::harness::wait;
use crate::roce::{Manager, Peer};
use crate::uverbs::abi::{Path, RC, UC, UD};
use crate::uverbs::{Host, Interface, Operation, Qp, Settings, Work};
use anyhow::{Context, Result};
use ib_wire::verbs::Status;
use rdmatest_protocol::Job;
use std::net::{IpAddr, Ipv6Addr};

pub const NEAR: &str = "wire";
const FAR: &str = "wire-far";
pub const OWN_MAC: [u8; 6] = [2, 0, 0, 0, 0, 1];
pub const PEER_MAC: [u8; 6] = [2, 0, 0, 0, 0, 2];

/// A subnet on the wire, with one address for rxe and one for the peer.
#[derive(Clone, Copy)]
pub struct Network {
    pub own: IpAddr,
    pub peer: IpAddr,
    /// From rxe to the peer.
    pub path: Path,
    /// The index of the peer's interface.
    pub far_end: u32,
}

pub fn gid(address: IpAddr) -> Ipv6Addr {
    match address {
        IpAddr::V4(address) => address.to_ipv6_mapped(),
        IpAddr::V6(address) => address,
    }
}

impl Network {
    /// The far interface gets no address, so the guest's own IP stack drops what arrives there.
    fn add([near, far]: [&str; 2], addresses: [&str; 2]) -> Result<Self> {
        let (own, peer): (IpAddr, IpAddr) = (addresses[0].parse()?, addresses[1].parse()?);
        link::add_address(near, own, if own.is_ipv4() { 24 } else { 64 })?;
        link::pin_neighbour(near, peer, &PEER_MAC)?;
        let path = Path::new(rxe::wait_for_gid(gid(own))?, gid(peer));
        // A worker adds the local route of an IPv6 address.
        wait::until_idle()?;
        Ok(Self {
            own,
            peer,
            path,
            far_end: link::index(far)?,
        })
    }

    pub fn ether_type(&self) -> u16 {
        (if self.own.is_ipv4() {
            libc::ETH_P_IP
        } else {
            libc::ETH_P_IPV6
        }) as u16
    }
}

fn bring_up(ends: [&str; 2]) -> Result<()> {
    ends.into_iter().try_for_each(link::set_up_quietly)?;
    ends.into_iter().try_for_each(link::wait_until_running)
}

pub struct Wire {
    pub host: Host,
    pub ipv4: Network,
    backwards: bool,
}

impl Fixture for Wire {
    fn set_up(_: &Job) -> Result<Self> {
        link::add_veth_pair([(NEAR, OWN_MAC), (FAR, PEER_MAC)]).context("add a veth pair")?;
        bring_up([NEAR, FAR])?;
        nldev::add(rxe::NAME, "rxe", NEAR).context("add an rxe link")?;
        let mut wire = Self {
            ipv4: Network::add([NEAR, FAR], ["198.51.100.1", "198.51.100.2"])?,
            host: Host::open(rxe::NAME, Interface::Ioctl)?,
            backwards: false,
        };
        wire.backwards = cfg!(target_endian = "big") && wire.has_icrc_backwards()?;
        Ok(wire)
    }

    fn tear_down(self) -> Result<()> {
        drop(self.host);
        port::let_mads_arrive();
        rxe::remove()?;
        link::delete(NEAR).context("delete the veth pair")
    }
}

impl Wire {
    /// The two directions have different PSNs, and each is about to wrap.
    pub const SETTINGS: Settings = Settings {
        peer_qpn: 0xab_cdef,
        send_psn: 0xff_ffff,
        ..Settings::USUAL
    };

    /// That is a known issue, which `roce.icrc.*` shows. The peer follows it in the other tests,
    /// which would otherwise all end at their first packet.
    fn has_icrc_backwards(&self) -> Result<bool> {
        let (qp, peer) = self.connect(UC)?;
        qp.post(Work::new(0, Operation::Send, &[]))?;
        let (_, icrc, right) = peer.receive_unchecked()?;
        self.host.cq.expect(0, Status::Success)?;
        Ok(icrc != right && icrc.iter().rev().eq(&right))
    }

    pub fn ipv6(&self) -> Result<Network> {
        Network::add([NEAR, FAR], ["2001:db8::1", "2001:db8::2"])
    }

    pub fn vlan(&self) -> Result<Network> {
        let names = [link::add_vlan(NEAR)?, link::add_vlan(FAR)?];
        let ends = names.each_ref().map(String::as_str);
        bring_up(ends)?;
        Network::add(ends, ["203.0.113.1", "203.0.113.2"])
    }

    /// A new QP in RTS, and its peer.
    pub fn connect_over(
        &self,
        network: Network,
        kind: u8,
        settings: Settings,
    ) -> Result<(Qp<'_>, Peer)> {
        let qp = self.host.qp(kind)?;
        qp.connect(network.path, settings)?;
        let peer = self.peer(network, kind, qp.qpn, settings)?;
        Ok((qp, peer))
    }

    fn peer(&self, network: Network, kind: u8, qpn: u32, settings: Settings) -> Result<Peer> {
        let mut peer = Peer::new(network, kind, qpn, settings)?;
        peer.backwards = self.backwards;
        Ok(peer)
    }

    /// The peer's connection manager, on IPv4.
    pub fn manager(&self) -> Result<Manager> {
        self.peer(self.ipv4, UD, 1, Settings::USUAL).map(Manager)
    }

    pub fn connect(&self, kind: u8) -> Result<(Qp<'_>, Peer)> {
        self.connect_over(self.ipv4, kind, Self::SETTINGS)
    }

    pub fn connect_with(&self, settings: Settings) -> Result<(Qp<'_>, Peer)> {
        self.connect_over(self.ipv4, RC, settings)
    }
}

impl std::ops::Deref for Wire {
    type Target = Host;

    fn deref(&self) -> &Host {
        &self.host
    }
}
