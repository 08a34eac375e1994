// SPDX-License-Identifier: GPL-2.0-only

//! Network interfaces, over rtnetlink.

use crate::sys::Errno;
use crate::sys::netlink::{self, Body};
use anyhow::{Context, Result};
use std::net::IpAddr;

const CREATE: i32 = libc::NLM_F_CREATE | libc::NLM_F_EXCL;

/// `struct ifinfomsg` and the interface's name.
fn link_message(name: &str, flags: u32, change: u32) -> Body {
    let fixed = [[0; 4], [0; 4], flags.to_ne_bytes(), change.to_ne_bytes()].concat();
    Body::new(&fixed).string(libc::IFLA_IFNAME, name)
}

/// Makes an interface of a `kind` that takes no options.
pub fn add(name: &str, kind: &str) -> Result<(), Errno> {
    let info = Body::default().string(libc::IFLA_INFO_KIND, kind);
    let body = link_message(name, 0, 0).nested(libc::IFLA_LINKINFO, info);
    netlink::request(None, libc::RTM_NEWLINK, CREATE, body).map(drop)
}

/// Brings an interface up or down.
pub fn set_up(name: &str, up: bool) -> Result<()> {
    let flag = libc::IFF_UP as u32;
    let body = link_message(name, if up { flag } else { 0 }, flag);
    netlink::request(None, libc::RTM_NEWLINK, 0, body)
        .with_context(|| format!("set {name} up or down"))?;
    Ok(())
}

/// The index of an interface in this thread's namespace.
pub fn index(name: &str) -> Result<u32> {
    let replies = netlink::request(None, libc::RTM_GETLINK, 0, link_message(name, 0, 0));
    let replies = replies.with_context(|| format!("find {name}"))?;
    let index = replies
        .first()
        .and_then(|link| link.get(4..)?.first_chunk());
    Ok(u32::from_ne_bytes(*index.context("short RTM_NEWLINK")?))
}

/// Adds an address that can be used at once.
pub fn add_address(name: &str, address: IpAddr, prefix_len: u8) -> Result<()> {
    let (family, octets) = match address {
        IpAddr::V4(address) => (libc::AF_INET, address.octets().to_vec()),
        IpAddr::V6(address) => (libc::AF_INET6, address.octets().to_vec()),
    };
    let fixed = [
        [family as u8, prefix_len, libc::IFA_F_NODAD as u8, 0],
        index(name)?.to_ne_bytes(),
    ];
    let body = Body::new(&fixed.concat()).bytes(libc::IFA_LOCAL, &octets);
    netlink::request(None, libc::RTM_NEWADDR, CREATE, body)
        .with_context(|| format!("add {address} to {name}"))?;
    Ok(())
}
