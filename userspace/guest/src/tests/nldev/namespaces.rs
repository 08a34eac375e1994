// SPDX-License-Identifier: GPL-2.0-only

//! Which network namespaces see a device.

use super::support::*;
use crate::clients::uverbs::{self, Interface};
use crate::executor::Namespace;

tests! {
    "nldev.namespaces" { devices: ["siw"], sides: ["native"] }
    shared {}
    exclusive {}
}

/// Whether netlink and sysfs show the device in a namespace.
fn is_seen(device: &SoftDevice, namespace: &Namespace) -> Result<(bool, bool)> {
    let folder = format!(
        "{}/../infiniband/{}",
        namespace.interfaces_dir(),
        device.name
    );
    Ok((
        namespace.enter(|| nldev::index(device.name).is_ok()),
        files::exists(folder)?,
    ))
}

/// By default every namespace sees a device, but not the name of an interface that is elsewhere.
fn shared(device: &SoftDevice) -> Result<()> {
    let (other, port) = (
        Namespace::new()?,
        about(device)?.number(RDMA_NLDEV_ATTR_PORT_INDEX, 1),
    );
    expect_eq(
        "view from elsewhere",
        is_seen(device, &other)?,
        (true, true),
    )?;
    let got = other.enter(|| nldev::ask(RDMA_NLDEV_CMD_PORT_GET, port))?;
    expect_eq(
        "interface from elsewhere",
        got.text(RDMA_NLDEV_ATTR_NDEV_NAME),
        None,
    )?;
    let exclusive = Body::default().bytes(RDMA_NLDEV_SYS_ATTR_NETNS_MODE, &[0]);
    expect_errno(
        "a change of mode beside a namespace",
        nldev::ask(RDMA_NLDEV_CMD_SYS_SET, exclusive),
        Errno::EBUSY,
    )
}

/// In exclusive mode another namespace can neither see a device, nor ask for it, nor open it.
fn exclusive(device: &SoftDevice) -> Result<()> {
    nldev::with_exclusive_devices(|| {
        let (other, body) = (Namespace::new()?, about(device)?);
        expect_eq(
            "view from elsewhere",
            is_seen(device, &other)?,
            (false, false),
        )?;
        expect_errno(
            "GET from elsewhere",
            other.enter(|| nldev::ask(RDMA_NLDEV_CMD_GET, body.clone())),
            Errno::EINVAL,
        )?;
        expect_that(
            "no context elsewhere",
            other
                .enter(|| uverbs::Context::open(device.name, device.driver, Interface::Write))
                .is_err(),
            "one",
        )?;
        expect_errno(
            "a move to no namespace",
            nldev::ask(RDMA_NLDEV_CMD_SET, body.number(RDMA_NLDEV_NET_NS_FD, 0)),
            Errno::EINVAL,
        )
    })
}
