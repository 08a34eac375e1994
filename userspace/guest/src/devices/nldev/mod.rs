// SPDX-License-Identifier: GPL-2.0-only

//! RDMA devices, over RDMA netlink.

pub mod abi;
mod message;

pub use message::Message;

use crate::harness::{step, wait};
use crate::sys::Errno;
use crate::sys::netlink::{self, Body};
use abi::{attribute, command};
use anyhow::{Context, Result};

fn request(command: u16, flags: i32, body: Body) -> Result<Vec<Message>, Errno> {
    let replies = step::message(body.as_ref(), move |body| {
        netlink::request(
            Some(rustix::net::netlink::RDMA),
            abi::CLIENT | command,
            flags,
            Body::new(body),
        )
    })?;
    Ok(replies.into_iter().map(Message).collect())
}

/// Sends a command, and returns its reply, which may be empty.
pub fn ask(command: u16, body: Body) -> Result<Message, Errno> {
    Ok(request(command, 0, body)?.pop().unwrap_or_default())
}

pub fn dump(command: u16, body: Body) -> Result<Vec<Message>, Errno> {
    request(command, libc::NLM_F_DUMP, body)
}

/// The start of a request about the device with this `index`.
pub fn about(index: u32) -> Body {
    Body::default().number(attribute::DEV_INDEX, index)
}

/// Makes a software device of a `kind` on an `interface`.
pub fn add(name: &str, kind: &str, interface: &str) -> Result<(), Errno> {
    request(
        command::NEWLINK,
        0,
        Body::default()
            .string(attribute::DEV_NAME, name)
            .string(attribute::LINK_TYPE, kind)
            .string(attribute::NDEV_NAME, interface),
    )
    .map(drop)
}

pub fn index(name: &str) -> Result<u32> {
    let devices = dump(command::GET, Body::default()).context("list RDMA devices")?;
    let device = devices
        .iter()
        .find(|device| device.text(attribute::DEV_NAME) == Some(name));
    device
        .and_then(|device| device.get(attribute::DEV_INDEX))
        .context("an RDMA device is not listed")
}

/// Removes a software device. It is gone on return.
pub fn delete(name: &str) -> Result<()> {
    if let Some(result) = crate::explorer::remove_from_outside(name) {
        return result;
    }
    request(command::DELLINK, 0, about(index(name)?))
        .map(drop)
        .context("delete an RDMA link")
}

/// Chooses whether every namespace sees every device.
pub fn share_devices(shared: bool) -> Result<(), Errno> {
    let mode = Body::default().bytes(attribute::NETNS_MODE, &[shared.into()]);
    request(command::SYS_SET, 0, mode).map(drop)
}

/// Runs `body` while each device belongs to one namespace. Namespaces that it makes must die with it,
/// since the mode can change only while there is no other.
pub fn with_exclusive_devices<T>(body: impl FnOnce() -> Result<T>) -> Result<T> {
    let share = |shared: bool| {
        wait::until("other namespaces to be gone", || {
            Ok(share_devices(shared).ok())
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
        command::SET,
        0,
        about(index(name)?).number(attribute::NET_NS_FD, to.descriptor()),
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
    let body = about(index)
        .number(attribute::PORT_INDEX, port)
        .string(attribute::CHARDEV_TYPE, kind);
    Ok(request(command::GET_CHARDEV, 0, body)?
        .first()
        .and_then(|reply| {
            crate::harness::surface::observe_netlink(&format!("netlink.{kind}"), &reply.0);
            Some(CharDevice {
                name: reply.text(attribute::CHARDEV_NAME)?.into(),
                number: reply.get(attribute::CHARDEV)?,
                abi: reply.get(attribute::CHARDEV_ABI)?,
            })
        }))
}
