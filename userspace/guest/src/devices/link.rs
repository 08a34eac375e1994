// SPDX-License-Identifier: GPL-2.0-only

//! Network interfaces, over rtnetlink.

use crate::harness::step;
use crate::sys::Errno;
use crate::sys::namespace::Namespace;
use crate::sys::netlink::{self, Body};
use anyhow::{Context, Result};
use std::net::IpAddr;

const INFO_LEN: usize = 16;
const VETH_INFO_PEER: u16 = 1;
const CREATE: i32 = libc::NLM_F_CREATE | libc::NLM_F_EXCL;

/// `struct ifinfomsg` and the interface's name.
fn link_message(name: &str, flags: u32, change: u32) -> Body {
    let fixed = [[0; 4], [0; 4], flags.to_ne_bytes(), change.to_ne_bytes()].concat();
    Body::new(&fixed).string(libc::IFLA_IFNAME, name)
}

/// A request that changes something.
fn request(kind: u16, flags: i32, body: Body) -> Result<(), Errno> {
    let send = move |body: &[u8]| netlink::request(None, kind, flags, Body::new(body));
    step::message(body.as_ref(), send).map(drop)
}

/// The interfaces of this thread's namespace, but for the loopback.
pub fn names() -> Vec<String> {
    let table = crate::sys::read_text("/proc/thread-self/net/dev").unwrap_or_default();
    let names = table
        .lines()
        .filter_map(|line| Some(line.split_once(':')?.0.trim()));
    names
        .filter(|name| *name != "lo")
        .map(String::from)
        .collect()
}

/// Makes an interface with `attributes`.
pub fn create(name: &str, attributes: Body) -> Result<(), Errno> {
    request(
        libc::RTM_NEWLINK,
        CREATE,
        link_message(name, 0, 0).and(attributes),
    )
}

/// The attribute that gives an interface's kind, and the options of that kind.
pub fn kind(kind: &str, options: Body) -> Body {
    let info = Body::default()
        .string(libc::IFLA_INFO_KIND, kind)
        .nested(libc::IFLA_INFO_DATA, options);
    Body::default().nested(libc::IFLA_LINKINFO, info)
}

/// Makes a veth interface, and one of the same name in `far`.
pub fn add_veth(name: &str, far: &Namespace) -> Result<(), Errno> {
    let peer = link_message(name, 0, 0).number(libc::IFLA_NET_NS_FD, far.descriptor());
    create(
        name,
        kind("veth", Body::default().nested(VETH_INFO_PEER, peer)),
    )
}

/// Makes both ends of a veth pair here, each with its name and link address.
pub fn add_veth_pair([near, far]: [(&str, [u8; 6]); 2]) -> Result<(), Errno> {
    let peer = link_message(far.0, 0, 0).bytes(libc::IFLA_ADDRESS, &far.1);
    let veth = kind("veth", Body::default().nested(VETH_INFO_PEER, peer));
    create(near.0, veth.bytes(libc::IFLA_ADDRESS, &near.1))
}

/// Sets `attributes` of an interface.
pub fn change(name: &str, attributes: Body) -> Result<(), Errno> {
    request(
        libc::RTM_NEWLINK,
        0,
        link_message(name, 0, 0).and(attributes),
    )
}

pub fn delete(name: &str) -> Result<(), Errno> {
    request(libc::RTM_DELLINK, 0, link_message(name, 0, 0))
}

/// Moves an interface from this thread's namespace. That takes it down, and its addresses away.
pub fn move_to(name: &str, to: &Namespace) -> Result<()> {
    change(
        name,
        Body::default().number(libc::IFLA_NET_NS_FD, to.descriptor()),
    )
    .context("move an interface")
}

/// Brings an interface up or down.
pub fn try_set_up(name: &str, up: bool) -> Result<(), Errno> {
    let flag = libc::IFF_UP as u32;
    request(
        libc::RTM_NEWLINK,
        0,
        link_message(name, if up { flag } else { 0 }, flag),
    )
}

/// [`try_set_up`], where it should work.
pub fn set_up(name: &str, up: bool) -> Result<()> {
    try_set_up(name, up).with_context(|| format!("set {name} up or down"))
}

/// Brings it up with no link-local address, which would come later and change a GID table under a test.
pub fn set_up_quietly(name: &str) -> Result<()> {
    crate::sys::write_text(format!("/proc/sys/net/ipv6/conf/{name}/addr_gen_mode"), 1)?;
    set_up(name, true)
}

pub fn wait_until_running(name: &str) -> Result<()> {
    let state = || attribute(name, &[libc::IFLA_OPERSTATE]);
    crate::harness::wait::until_eq(
        "state of the wire",
        state,
        Some(vec![libc::IF_OPER_UP as u8]),
    )
}

/// Makes VLAN 5 of `parent`, and returns its name.
pub fn add_vlan(parent: &str) -> Result<String> {
    const IFLA_VLAN_ID: u16 = 1;
    let name = format!("{parent}.5");
    let vlan = kind(
        "vlan",
        Body::default().bytes(IFLA_VLAN_ID, &5_u16.to_ne_bytes()),
    );
    create(&name, vlan.number(libc::IFLA_LINK, index(parent)?)).context("add a VLAN")?;
    Ok(name)
}

/// An interface's `struct ifinfomsg`, then its attributes.
fn get(name: &str) -> Result<Vec<u8>> {
    let mut replies = netlink::request(None, libc::RTM_GETLINK, 0, link_message(name, 0, 0))
        .with_context(|| format!("find {name}"))?;
    replies
        .pop()
        .filter(|link| link.len() >= INFO_LEN)
        .context("short RTM_NEWLINK")
}

/// The attribute of an interface at the end of a `path` of nested ones.
pub fn attribute(name: &str, path: &[u16]) -> Result<Option<Vec<u8>>> {
    Ok(path
        .iter()
        .try_fold(&get(name)?[INFO_LEN..], |outer, &kind| {
            netlink::attribute(outer, kind)
        })
        .map(Vec::from))
}

/// The index of an interface in this thread's namespace.
pub fn index(name: &str) -> Result<u32> {
    Ok(crate::sys::ifreq::word(&get(name)?, 1))
}

fn family_and_octets(address: IpAddr) -> (i32, Vec<u8>) {
    match address {
        IpAddr::V4(address) => (libc::AF_INET, address.octets().to_vec()),
        IpAddr::V6(address) => (libc::AF_INET6, address.octets().to_vec()),
    }
}

/// Makes a permanent neighbour entry, so that nothing is asked on the wire.
pub fn pin_neighbour(name: &str, address: IpAddr, link_address: &[u8]) -> Result<()> {
    let (family, octets) = family_and_octets(address);
    let [state0, state1] = libc::NUD_PERMANENT.to_ne_bytes();
    let fixed = [
        [family as u8, 0, 0, 0],
        index(name)?.to_ne_bytes(),
        [state0, state1, 0, 0],
    ];
    let body = Body::new(&fixed.concat())
        .bytes(libc::NDA_DST, &octets)
        .bytes(libc::NDA_LLADDR, link_address);
    request(
        libc::RTM_NEWNEIGH,
        libc::NLM_F_CREATE | libc::NLM_F_REPLACE,
        body,
    )
    .context("add a neighbour")?;
    Ok(())
}

/// Adds an address that can be used at once.
pub fn add_address(name: &str, address: IpAddr, prefix_len: u8) -> Result<()> {
    let flags = libc::NLM_F_CREATE | libc::NLM_F_REPLACE;
    request(
        libc::RTM_NEWADDR,
        flags,
        address_message(name, address, prefix_len)?,
    )
    .with_context(|| format!("add {address} to {name}"))
    .map(drop)
}

pub fn delete_address(name: &str, address: IpAddr, prefix_len: u8) -> Result<()> {
    request(
        libc::RTM_DELADDR,
        0,
        address_message(name, address, prefix_len)?,
    )
    .context("delete an address")
    .map(drop)
}

fn address_message(name: &str, address: IpAddr, prefix_len: u8) -> Result<Body> {
    let (family, octets) = family_and_octets(address);
    let fixed = [
        [family as u8, prefix_len, libc::IFA_F_NODAD as u8, 0],
        index(name)?.to_ne_bytes(),
    ];
    Ok(Body::new(&fixed.concat()).bytes(libc::IFA_LOCAL, &octets))
}
