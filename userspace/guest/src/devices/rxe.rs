// SPDX-License-Identifier: GPL-2.0-only

//! Soft RoCE on a dummy interface, made and removed over RDMA netlink.

use super::{link, nldev};
use crate::harness::wait;
use crate::sys::netlink::Body;
use crate::sys::{self, Errno};
use anyhow::{Context, Result};
use ib_wire::Gid;
use std::net::Ipv6Addr;

/// The RDMA device's name.
pub const NAME: &str = "rxe0";
/// The interface under it.
pub const CARRIER: &str = "rxenet";
/// IPv6, because over IPv4 the MAD layer matches no response to its request.
pub const ADDRESS: Ipv6Addr = Ipv6Addr::new(0xfd00, 0, 0, 0, 0, 0, 0, 1);
/// The GID that tests send to.
pub const GID: Gid = Gid(ADDRESS.octets());

/// Makes the device, and returns the index of [`GID`] in its table.
pub fn add() -> Result<u8> {
    add_carrier()?;
    nldev::add(NAME, "rxe", CARRIER).context("add an rxe link")?;

    wait_for_gid(ADDRESS)
}

/// Returns the index that `address` gets in the GID table.
pub fn wait_for_gid(address: Ipv6Addr) -> Result<u8> {
    wait_for_gid_of(NAME, address)
}

pub fn wait_for_gid_of(device: &str, address: Ipv6Addr) -> Result<u8> {
    let holds_gid = |index: &u8| {
        let entry = sys::read_text(format!(
            "/sys/class/infiniband/{device}/ports/1/gids/{index}"
        ));
        entry.is_ok_and(|gid| gid.parse() == Ok(address))
    };
    wait::until("the address in rxe's GID table", || {
        Ok((0..4).find(holds_gid))
    })
}

/// The interface under the device holds no RDMA state, so one serves every test of a guest.
pub(super) fn add_carrier() -> Result<()> {
    match link::create(CARRIER, link::kind("dummy", Body::default())) {
        Err(Errno::EEXIST) => return Ok(()),
        result => result.context("add a dummy interface")?,
    }
    link::set_up("lo", true)?;
    link::set_up_quietly(CARRIER)?;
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
    nldev::delete(NAME)
}
