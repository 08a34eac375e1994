// SPDX-License-Identifier: GPL-2.0-only

//! Generic netlink.

use crate::executor;
use crate::sys::Errno;
use anyhow::{Context, Result};
use rdmatest_ops::netlink::{Body, Message};
use rdmatest_ops::uapi::genetlink::*;
use rdmatest_ops::{Kind, Op, Record};

pub struct Family {
    name: &'static str,
    id: u16,
    /// That of its messages.
    kind: Kind,
}

impl Family {
    const CONTROL: Self = Self {
        name: "nlctrl",
        id: GENL_ID_CTRL,
        kind: CONTROL_MESSAGE,
    };

    pub fn find(name: &'static str) -> Result<Self> {
        let about = Body::default().string(CTRL_ATTR_FAMILY_NAME, name);
        let replies = Self::CONTROL
            .request(CTRL_CMD_GETFAMILY, 0, about)
            .with_context(|| format!("find {name}"))?;
        let id = replies
            .first()
            .and_then(|reply| reply.get(CTRL_ATTR_FAMILY_ID));
        // Its replies have counters and ids of its own choice, which no trace could compare.
        Ok(Self {
            name,
            id: id.context("no CTRL_ATTR_FAMILY_ID")?,
            kind: Kind::Ignored,
        })
    }

    pub fn ask(&self, cmd: u8, attributes: Body) -> Result<Vec<Message>, Errno> {
        self.request(cmd, 0, attributes)
    }

    pub fn dump(&self, cmd: u8) -> Result<Vec<Message>, Errno> {
        self.request(cmd, libc::NLM_F_DUMP, Body::default())
    }

    fn request(&self, cmd: u8, flags: i32, attributes: Body) -> Result<Vec<Message>, Errno> {
        let reply = executor::step(Op::Netlink {
            name: self.name,
            protocol: NETLINK_GENERIC,
            nlmsg_type: self.id,
            nlmsg_flags: flags as u16,
            body: Body::new(genlmsghdr {
                cmd,
                version: 1,
                reserved: 0,
            })
            .and(attributes)
            .0,
            kind: self.kind,
        });
        let without_header = |data: &rdmatest_ops::Data| {
            Message(data.bytes.get(genlmsghdr::LEN..).unwrap_or_default().into())
        };
        Ok(reply.ok()?.data.iter().map(without_header).collect())
    }
}
