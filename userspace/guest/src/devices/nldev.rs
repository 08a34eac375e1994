// SPDX-License-Identifier: GPL-2.0-only

//! RDMA devices, over RDMA netlink. The numbers are those of `include/uapi/rdma/rdma_netlink.h`.

use crate::harness::wait;
use crate::sys::Errno;
use crate::sys::netlink::{self, Body};
use anyhow::{Context, Result};

const NLDEV: u16 = 5 << 10;
const CMD_GET: u16 = 1;
const CMD_SET: u16 = 2;
const CMD_NEWLINK: u16 = 3;
const CMD_DELLINK: u16 = 4;
const CMD_SYS_SET: u16 = 7;
const CMD_GET_CHARDEV: u16 = 15;
const ATTR_DEV_INDEX: u16 = 1;
const ATTR_DEV_NAME: u16 = 2;
const ATTR_PORT_INDEX: u16 = 3;
const ATTR_NDEV_NAME: u16 = 51;
const ATTR_LINK_TYPE: u16 = 65;
const ATTR_NETNS_MODE: u16 = 66;
const ATTR_NET_NS_FD: u16 = 68;
const ATTR_CHARDEV_TYPE: u16 = 69;
const ATTR_CHARDEV_NAME: u16 = 70;
const ATTR_CHARDEV_ABI: u16 = 71;
const ATTR_CHARDEV: u16 = 72;

fn request(command: u16, flags: i32, body: Body) -> Result<Vec<Vec<u8>>, Errno> {
    netlink::request(
        Some(rustix::net::netlink::RDMA),
        NLDEV | command,
        flags,
        body,
    )
}

fn string(attributes: &[u8], kind: u16) -> Option<&str> {
    str::from_utf8(netlink::attribute(attributes, kind)?.strip_suffix(b"\0")?).ok()
}

/// Makes a software device of a `kind` on an `interface`.
pub fn add(name: &str, kind: &str, interface: &str) -> Result<(), Errno> {
    request(
        CMD_NEWLINK,
        0,
        Body::default()
            .string(ATTR_DEV_NAME, name)
            .string(ATTR_LINK_TYPE, kind)
            .string(ATTR_NDEV_NAME, interface),
    )
    .map(drop)
}

pub fn index(name: &str) -> Result<u32> {
    let devices =
        request(CMD_GET, libc::NLM_F_DUMP, Body::default()).context("list RDMA devices")?;
    let device = devices
        .iter()
        .find(|device| string(device, ATTR_DEV_NAME) == Some(name));
    let index =
        device.and_then(|device| netlink::attribute(device, ATTR_DEV_INDEX)?.try_into().ok());
    index
        .map(u32::from_ne_bytes)
        .context("an RDMA device is not listed")
}

/// Removes a software device. It is gone on return.
pub fn delete(name: &str) -> Result<()> {
    request(
        CMD_DELLINK,
        0,
        Body::default().number(ATTR_DEV_INDEX, index(name)?),
    )
    .map(drop)
    .context("delete an RDMA link")
}

/// Runs `body` while each device belongs to one namespace. Namespaces that it makes must die with it,
/// since the mode can change only while there is no other.
pub fn with_exclusive_devices<T>(body: impl FnOnce() -> Result<T>) -> Result<T> {
    let share = |shared: bool| {
        wait::until("other namespaces to be gone", || {
            let mode = Body::default().bytes(ATTR_NETNS_MODE, &[shared.into()]);
            Ok(request(CMD_SYS_SET, 0, mode).ok())
        })
    };
    share(false)?;
    let result = body();
    wait::until_idle()?;
    share(true).and(result)
}

/// Moves a device that is not shared.
pub fn move_to(name: &str, to: &crate::sys::namespace::Namespace) -> Result<()> {
    request(
        CMD_SET,
        0,
        Body::default()
            .number(ATTR_DEV_INDEX, index(name)?)
            .number(ATTR_NET_NS_FD, to.descriptor()),
    )
    .map(drop)
    .context("move an RDMA device")
}

#[derive(Debug, PartialEq)]
pub struct CharDevice {
    pub name: String,
    pub number: u64,
    pub abi: u64,
}

/// A port's device file of a `kind`, such as `umad`. `None` if the answer, which is recorded, lacks a part.
pub fn char_device(index: u32, port: u32, kind: &str) -> Result<Option<CharDevice>, Errno> {
    let body = Body::default()
        .number(ATTR_DEV_INDEX, index)
        .number(ATTR_PORT_INDEX, port)
        .string(ATTR_CHARDEV_TYPE, kind);
    Ok(request(CMD_GET_CHARDEV, 0, body)?
        .first()
        .and_then(|reply| {
            crate::harness::surface::observe_netlink(&format!("netlink.{kind}"), reply);
            let number = |kind| {
                Some(u64::from_ne_bytes(
                    netlink::attribute(reply, kind)?.try_into().ok()?,
                ))
            };
            Some(CharDevice {
                name: string(reply, ATTR_CHARDEV_NAME)?.into(),
                number: number(ATTR_CHARDEV)?,
                abi: number(ATTR_CHARDEV_ABI)?,
            })
        }))
}
