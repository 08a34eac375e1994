// SPDX-License-Identifier: GPL-2.0-only

//! RDMA devices, over RDMA netlink.

use crate::clients::uverbs::abi::IB_UVERBS_QPT_RC;
use crate::executor::{self, File, faults, trace};
use crate::harness::wait;
use crate::sys::{Errno, netlink};
use anyhow::{Context, Result, ensure};
use rdmatest_ops::Op;
use rdmatest_ops::netlink::Body;
use rdmatest_ops::uapi::rdma_netlink::*;
use std::collections::BTreeSet;
use std::process::Command;

pub use rdmatest_ops::netlink::Message;

/// The argument with which the guest driver removes a device for another of its processes.
pub const REMOVE: &str = "remove";

fn request(command: u16, flags: i32, body: Body) -> Result<Vec<Message>, Errno> {
    let reply = executor::step(Op::Netlink {
        name: rdma_nldev_command
            .name(command.into())
            .unwrap_or("RDMA_NL_NLDEV"),
        protocol: libc::NETLINK_RDMA,
        nlmsg_type: RDMA_NL_NLDEV << 10 | command,
        nlmsg_flags: flags as u16,
        body: body.0,
        kind: NESTED,
    });
    Ok(Vec::from_iter(
        reply.ok()?.data.into_iter().map(|data| Message(data.bytes)),
    ))
}

/// Hears of devices that come, go and change.
pub struct Monitor(File);

impl Monitor {
    pub fn open() -> Result<Self, Errno> {
        File::subscribe(libc::NETLINK_RDMA, RDMA_NL_GROUP_NOTIFY).map(Self)
    }

    /// The events since the last call.
    pub fn events(&self) -> Vec<Message> {
        let mut events = Vec::new();
        while let Ok(bytes) = self.0.receive(
            "RDMA_NLDEV_CMD_MONITOR",
            WITH_HEADER,
            1024,
            libc::MSG_DONTWAIT,
        ) {
            events.extend(
                bytes
                    .get(netlink::HEADER_LEN..)
                    .map(|body| Message(body.into())),
            );
        }
        events
    }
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
    Body::default().number(RDMA_NLDEV_ATTR_DEV_INDEX, index)
}

/// Makes a software device of a `kind` on an `interface`.
pub fn add(name: &str, kind: &str, interface: &str) -> Result<(), Errno> {
    request(
        RDMA_NLDEV_CMD_NEWLINK,
        0,
        Body::default()
            .string(RDMA_NLDEV_ATTR_DEV_NAME, name)
            .string(RDMA_NLDEV_ATTR_LINK_TYPE, kind)
            .string(RDMA_NLDEV_ATTR_NDEV_NAME, interface),
    )?;
    Ok(())
}

pub fn index(name: &str) -> Result<u32> {
    let devices = trace::without(|| dump(RDMA_NLDEV_CMD_GET, Body::default()))
        .context("list RDMA devices")?;
    let device = devices
        .iter()
        .find(|device| device.text(RDMA_NLDEV_ATTR_DEV_NAME) == Some(name));
    device
        .and_then(|device| device.get(RDMA_NLDEV_ATTR_DEV_INDEX))
        .context("an RDMA device is not listed")
}

/// Removes a software device. It is gone on return.
pub fn delete(name: &str) -> Result<()> {
    // siw's removal waits until every file is closed, and a twisted test may still have one. It would hang itself.
    if faults::is_twisted() && name.starts_with("siw") {
        let status = Command::new(rdmatest_protocol::paths::NATIVE)
            .args([REMOVE, name])
            .status()?;
        ensure!(status.success(), "delete an RDMA link");
        return Ok(());
    }
    request(RDMA_NLDEV_CMD_DELLINK, 0, about(index(name)?))
        .map(drop)
        .context("delete an RDMA link")
}

/// Chooses whether every namespace sees every device.
pub fn share_devices(shared: bool) -> Result<(), Errno> {
    let mode = Body::default().bytes(RDMA_NLDEV_SYS_ATTR_NETNS_MODE, &[shared.into()]);
    request(RDMA_NLDEV_CMD_SYS_SET, 0, mode)?;
    Ok(())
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
pub fn move_to(name: &str, to: &crate::executor::Namespace) -> Result<()> {
    request(
        RDMA_NLDEV_CMD_SET,
        0,
        about(index(name)?).number(RDMA_NLDEV_NET_NS_FD, to.descriptor()),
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
        .number(RDMA_NLDEV_ATTR_PORT_INDEX, port)
        .string(RDMA_NLDEV_ATTR_CHARDEV_TYPE, kind);
    Ok(request(RDMA_NLDEV_CMD_GET_CHARDEV, 0, body)?
        .first()
        .and_then(|reply| {
            crate::harness::surface::observe_netlink(&format!("netlink.{kind}"), &reply.0);
            Some(CharDevice {
                name: reply.text(RDMA_NLDEV_ATTR_CHARDEV_NAME)?.into(),
                number: reply.get(RDMA_NLDEV_ATTR_CHARDEV)?,
                abi: reply.get(RDMA_NLDEV_ATTR_CHARDEV_ABI)?,
            })
        }))
}

/// The modules that have an RC QP on a device, each once. rdma_cm makes QPs for the owners of its ids.
pub fn owners_of_rc_qps(device: &str) -> Result<Vec<String>> {
    let list = |command, table| {
        let replies =
            trace::without(|| dump(command, about(index(device)?)).context("list resources"))?;
        anyhow::Ok(Vec::from_iter(
            replies.iter().flat_map(|reply| reply.table(table)),
        ))
    };
    let qps = list(RDMA_NLDEV_CMD_RES_QP_GET, RDMA_NLDEV_ATTR_RES_QP)?;
    let ids = list(RDMA_NLDEV_CMD_RES_CM_ID_GET, RDMA_NLDEV_ATTR_RES_CM_ID)?;
    let qp_num = |entry: &Message| entry.get::<u32>(RDMA_NLDEV_ATTR_RES_LQPN);
    let mut owners = BTreeSet::new();
    for qp in &qps {
        if qp.get(RDMA_NLDEV_ATTR_RES_TYPE) == Some(IB_UVERBS_QPT_RC) {
            let owner = ids.iter().find(|id| qp_num(id) == qp_num(qp)).unwrap_or(qp);
            owners.extend(owner.text(RDMA_NLDEV_ATTR_RES_KERN_NAME).map(String::from));
        }
    }
    Ok(Vec::from_iter(owners))
}
