// SPDX-License-Identifier: GPL-2.0-only

//! One IPoIB interface, with its namespace and its addresses.

use crate::devices::{fabric, link};
use crate::harness::{step, wait};
use crate::sys::namespace::Namespace;
use crate::sys::netlink::Body;
use crate::sys::{self, Errno};
use anyhow::{Context, Result};
use ib_wire::Gid;
use ib_wire::control::PortId;
use std::fmt::Display;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::sync::Arc;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Family {
    V4,
    V6,
}

impl Family {
    pub const BOTH: [Self; 2] = [Self::V4, Self::V6];

    /// The bytes of the IP header, and of a UDP or ICMP header after it.
    pub fn headers(self) -> usize {
        match self {
            Self::V4 => 28,
            Self::V6 => 48,
        }
    }
}

/// With the values of `IFLA_IPOIB_MODE`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mode {
    Datagram,
    Connected,
}

/// The netlink options of an IPoIB interface.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Options {
    pub pkey: Option<u16>,
    pub mode: Option<u16>,
    pub umcast: Option<u16>,
}

impl Options {
    pub fn pkey(pkey: u16) -> Self {
        Self {
            pkey: Some(pkey),
            ..Self::default()
        }
    }

    pub fn mode(mode: Mode) -> Self {
        Self {
            mode: Some(mode as u16),
            ..Self::default()
        }
    }

    /// As the attribute of a link.
    pub fn body(self) -> Body {
        let given = (1..)
            .zip([self.pkey, self.mode, self.umcast])
            .filter_map(|(kind, value)| Some((kind, value?)));
        link::kind(
            "ipoib",
            given.fold(Body::default(), |body, (kind, value)| {
                body.bytes(kind, &value.to_ne_bytes())
            }),
        )
    }
}

/// A host's addresses are `10.0.NETWORK.NUMBER/24` and `fd00:NETWORK::NUMBER/64`.
#[derive(Clone)]
pub struct Host {
    pub space: Arc<Namespace>,
    pub name: String,
    /// The HCA on whose first port the interface is.
    pub adapter: u8,
    pub network: u8,
    pub number: u8,
}

impl Host {
    /// A namespace that sends nothing of its own accord, so that a test can count packets.
    pub fn quiet_namespace() -> Result<Arc<Namespace>> {
        let space = Namespace::new()?;
        for (sysctl, value) in [
            ("ipv6/conf/default/disable_ipv6", "1"),
            ("ipv6/conf/default/addr_gen_mode", "1"),
            ("ipv4/igmp_link_local_mcast_reports", "0"),
            ("ipv4/ping_group_range", "0 0"),
        ] {
            space.set(sysctl, value)?;
        }
        // The driver's "packet too big" messages come this way.
        space.enter(|| link::set_up("lo", true))?;
        Ok(Arc::new(space))
    }

    /// The interface's port, as the controls name it.
    pub fn port(&self) -> PortId {
        PortId::new(self.adapter, 1)
    }

    pub fn ip(&self, family: Family) -> IpAddr {
        match family {
            Family::V4 => Ipv4Addr::new(10, 0, self.network, self.number).into(),
            Family::V6 => Ipv6Addr::new(
                0xfd00,
                self.network.into(),
                0,
                0,
                0,
                0,
                0,
                self.number.into(),
            )
            .into(),
        }
    }

    /// Runs `f` on the interface's name, inside its namespace.
    pub fn with_link<T>(&self, f: impl FnOnce(&str) -> T) -> T {
        self.space.enter(|| f(&self.name))
    }

    /// The path of a sysfs attribute.
    pub fn path(&self, attribute: &str) -> String {
        format!("{}/{}/{attribute}", self.space.interfaces_dir(), self.name)
    }

    pub fn exists(&self) -> Result<bool> {
        Ok(self.space.interfaces()?.contains(&self.name))
    }

    /// Reads a sysfs attribute.
    pub fn read(&self, attribute: &str) -> Result<String> {
        // The path holds a descriptor's number, which must stay out of the signature.
        let text = std::fs::read_to_string(self.path(attribute))
            .map_err(Errno::from)
            .with_context(|| format!("read {attribute}"))?;
        Ok(text.trim_end().into())
    }

    /// Writes a sysfs attribute, as `echo` would.
    pub fn write(&self, attribute: &str, value: impl Display) -> Result<(), Errno> {
        let path = self.path(attribute);
        let write = move |text: &[u8]| sys::try_write_text(&path, String::from_utf8_lossy(text));
        step::message(format!("{value}\n").as_bytes(), write)
    }

    /// One of its statistics, such as `tx_dropped`.
    pub fn counter(&self, name: &str) -> Result<u64> {
        Ok(self.read(&format!("statistics/{name}"))?.parse()?)
    }

    pub fn mtu(&self) -> Result<usize> {
        Ok(self.read("mtu")?.parse()?)
    }

    pub fn set_mtu(&self, mtu: usize) -> Result<(), Errno> {
        self.change(Body::default().number(libc::IFLA_MTU, mtu as u32))
    }

    pub fn set_mode(&self, mode: Mode) -> Result<()> {
        self.write("mode", format!("{mode:?}").to_lowercase())
            .context("set the mode")
    }

    /// Sets netlink attributes.
    pub fn change(&self, attributes: Body) -> Result<(), Errno> {
        self.with_link(|name| link::change(name, attributes))
    }

    /// Runs the ethtool command whose struct starts with `words`, and returns that struct.
    pub fn ethtool(&self, words: &[u32]) -> Result<Vec<u8>, Errno> {
        self.with_link(|name| sys::ifreq::with_struct(name, libc::SIOCETHTOOL, words))
    }

    /// A raw packet socket in its namespace.
    pub fn packet_socket(&self) -> Result<std::os::fd::OwnedFd> {
        use rustix::net::{AddressFamily, SocketType};
        Ok(self
            .space
            .enter(|| rustix::net::socket(AddressFamily::PACKET, SocketType::RAW, None))?)
    }

    /// What netlink reports.
    pub fn options(&self) -> Result<Options> {
        let option = |kind| {
            let value = self.with_link(|name| {
                link::attribute(name, &[libc::IFLA_LINKINFO, libc::IFLA_INFO_DATA, kind])
            })?;
            Ok::<_, anyhow::Error>(
                value
                    .and_then(|bytes| bytes.try_into().ok())
                    .map(u16::from_ne_bytes),
            )
        };
        Ok(Options {
            pkey: option(1)?,
            mode: option(2)?,
            umcast: option(3)?,
        })
    }

    /// The 20 bytes of flags, QPN and GID.
    pub fn link_address(&self) -> Result<Vec<u8>> {
        self.with_link(|name| link::attribute(name, &[libc::IFLA_ADDRESS]))?
            .context("no link address")
    }

    pub fn set_up(&self, up: bool) -> Result<()> {
        self.with_link(|name| link::set_up(name, up))
    }

    /// Gives it its IPv4 address, and brings it up.
    pub fn bring_up(&self) -> Result<()> {
        self.with_link(|name| link::add_address(name, self.ip(Family::V4), 24))?;
        self.set_up(true)
    }

    /// Adds its IPv6 address, and waits until neighbours can ask for it.
    pub fn enable_ipv6(&self) -> Result<()> {
        self.space
            .set(&format!("ipv6/conf/{}/disable_ipv6", self.name), 0)?;
        self.with_link(|name| link::add_address(name, self.ip(Family::V6), 64))?;
        self.wait_until_member(
            Ipv6Addr::new(0xff02, 0, 0, 0, 0, 1, 0xff00, self.number.into()).into(),
        )
    }

    pub fn has_carrier(&self) -> Result<bool> {
        Ok(self.read("carrier")? == "1")
    }

    /// From the broadcast address, so that a kernel which hides the link's options fails their test, and no set-up.
    fn pkey(&self) -> Result<u16> {
        let broadcast = self.with_link(|name| link::attribute(name, &[libc::IFLA_BROADCAST]))?;
        broadcast
            .and_then(|bytes| Some(u16::from_be_bytes(*bytes.get(8..)?.first_chunk()?)))
            .context("no P_Key")
    }

    fn join_state_in(&self, mgid: Gid) -> Result<u8> {
        let group = fabric::view("state", &format!("mgid={mgid:?}"))?.pop();
        let prefix = format!("{}:", self.port());
        Ok(group
            .and_then(|group| {
                group
                    .get("members")
                    .split(',')
                    .find_map(|member| member.strip_prefix(&prefix)?.parse().ok())
            })
            .unwrap_or(0))
    }

    /// The join state that the SA has for the host in the group of an IP address.
    pub fn join_state(&self, group: IpAddr) -> Result<u8> {
        self.join_state_in(ib_wire::ipoib::multicast_gid(self.pkey()?, group))
    }

    /// Waits until it is a full member of a group, and has heard so.
    pub fn wait_until_member(&self, group: IpAddr) -> Result<()> {
        wait::until("the join of a group", || {
            Ok((self.join_state(group)? & ib_wire::sa::join::FULL != 0).then_some(()))
        })?;
        wait::until_idle()
    }

    /// Whether it has a carrier and is in its broadcast group.
    pub fn is_ready(&self) -> Result<bool> {
        Ok(self.has_carrier()?
            && self.join_state_in(ib_wire::sa::broadcast_gid(self.pkey()?))? != 0)
    }

    /// Makes its IPv4 entry for `peer` permanent, so that no ARP can hide a stale path.
    pub fn pin(&self, peer: &Self) -> Result<()> {
        let address = peer.link_address()?;
        self.with_link(|name| link::pin_neighbour(name, peer.ip(Family::V4), &address))
    }

    /// The child of this name, in the next network. It need not exist.
    pub fn child(&self, name: &str) -> Self {
        Self {
            name: name.into(),
            network: self.network + 1,
            ..self.clone()
        }
    }

    /// Makes a child over netlink, with `attributes` such as [`Options::body`].
    pub fn add_child(&self, name: &str, attributes: Body) -> Result<Self, Errno> {
        self.with_link(|parent| {
            let parent = link::index(parent).map_err(|_| Errno::ENODEV)?;
            link::create(name, attributes.number(libc::IFLA_LINK, parent))
        })?;
        Ok(self.child(name))
    }

    pub fn delete(&self) -> Result<(), Errno> {
        self.with_link(link::delete)
    }

    /// Moves it to `space`, where it is down.
    pub fn move_to(&self, space: Arc<Namespace>) -> Result<Self> {
        self.with_link(|name| link::move_to(name, &space))?;
        Ok(Self {
            space,
            ..self.clone()
        })
    }
}
