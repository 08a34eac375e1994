// SPDX-License-Identifier: GPL-2.0-only

//! Soft RoCE on a dummy interface, made and removed over RDMA netlink.

use super::link;
use crate::harness::wait;
use crate::sys::netlink::{self, Body};
use crate::sys::{self, Errno};
use anyhow::{Context, Result};
use ib_wire::Gid;
use std::net::Ipv6Addr;

/// The RDMA device's name.
pub const NAME: &str = "rxe0";
/// The interface under it.
pub const CARRIER: &str = "rxenet";
/// IPv6, because over IPv4 the MAD layer matches no response to its request.
const ADDRESS: Ipv6Addr = Ipv6Addr::new(0xfd00, 0, 0, 0, 0, 0, 0, 1);
/// The GID that tests send to.
pub const GID: Gid = Gid(ADDRESS.octets());

// From include/uapi/rdma/rdma_netlink.h.
const NLDEV: u16 = 5 << 10;
const CMD_GET: u16 = 1;
const CMD_NEWLINK: u16 = 3;
const CMD_DELLINK: u16 = 4;
const ATTR_DEV_INDEX: u16 = 1;
const ATTR_DEV_NAME: u16 = 2;
const ATTR_NDEV_NAME: u16 = 51;
const ATTR_LINK_TYPE: u16 = 65;

fn nldev(command: u16, flags: i32, body: Body) -> Result<Vec<Vec<u8>>, Errno> {
    netlink::request(
        Some(rustix::net::netlink::RDMA),
        NLDEV | command,
        flags,
        body,
    )
}

/// Makes the device, and returns the index of [`GID`] in its table.
pub fn add() -> Result<u8> {
    add_carrier()?;
    let body = Body::default()
        .string(ATTR_DEV_NAME, NAME)
        .string(ATTR_LINK_TYPE, "rxe")
        .string(ATTR_NDEV_NAME, CARRIER);
    nldev(CMD_NEWLINK, 0, body).context("add an rxe link")?;

    wait_for_gid(ADDRESS)
}

/// Returns the index that `address` gets in the GID table.
pub fn wait_for_gid(address: Ipv6Addr) -> Result<u8> {
    let holds_gid = |index: &u8| {
        let entry = sys::read_text(format!("/sys/class/infiniband/{NAME}/ports/1/gids/{index}"));
        entry.is_ok_and(|gid| gid.parse() == Ok(address))
    };
    wait::until("the address in rxe's GID table", || {
        Ok((0..4).find(holds_gid))
    })
}

/// The interface under the device holds no RDMA state, so one serves every test of a guest.
fn add_carrier() -> Result<()> {
    match link::create(CARRIER, link::kind("dummy", Body::default())) {
        Err(Errno::EEXIST) => return Ok(()),
        result => result.context("add a dummy interface")?,
    }
    // A link-local address would come later, and change the GID table under a test.
    sys::write_text(
        format!("/proc/sys/net/ipv6/conf/{CARRIER}/addr_gen_mode"),
        1,
    )?;
    link::set_up("lo", true)?;
    link::set_up(CARRIER, true)?;
    link::add_address(CARRIER, ADDRESS.into(), 64)?;
    // The address's local route is added by a worker, and no packet loops back before that.
    wait::until("the local route of rxe's address", || {
        let own = format!("{:032x} 80", ADDRESS.to_bits());
        Ok(sys::read_text("/proc/net/ipv6_route")?
            .lines()
            .any(|route| route.starts_with(&own))
            .then_some(()))
    })
}

/// Gives the device the IPv4 address [`ib_wire::subject::IPV4`] too, until [`remove_with_carrier`].
pub fn add_ipv4() -> Result<()> {
    let address = std::net::Ipv4Addr::from(ib_wire::subject::IPV4);
    link::add_address(CARRIER, address.into(), 24)?;
    wait_for_gid(address.to_ipv6_mapped()).map(drop)
}

/// Removes the device and the interface under it, for a test that may have changed that.
pub fn remove_with_carrier() -> Result<()> {
    remove().and_then(|()| link::delete(CARRIER).context("delete the dummy interface"))
}

/// Removes the device. It is gone on return.
pub fn remove() -> Result<()> {
    let devices = nldev(CMD_GET, libc::NLM_F_DUMP, Body::default()).context("list RDMA devices")?;
    let index = devices
        .iter()
        .find(|device| {
            netlink::attribute(device, ATTR_DEV_NAME).and_then(|name| name.strip_suffix(b"\0"))
                == Some(NAME.as_bytes())
        })
        .and_then(|device| netlink::attribute(device, ATTR_DEV_INDEX))
        .context("the rxe link is not listed")?;
    nldev(CMD_DELLINK, 0, Body::default().bytes(ATTR_DEV_INDEX, index))
        .context("delete the rxe link")?;
    Ok(())
}
