// SPDX-License-Identifier: GPL-2.0-only

//! `linux/genetlink.h`.

use super::prelude::*;
use crate::netlink::policy;
use crate::{Kind, Space};

pub const NETLINK_GENERIC: i32 = 16;
pub const GENL_ID_CTRL: u16 = 16;
pub const CTRL_CMD_GETFAMILY: u8 = 3;

structs! {
    genlmsghdr: 4 {
        cmd: u8,
        version: u8,
        reserved: u16,
    }
}

policy! {
    CONTROL {
        CTRL_ATTR_FAMILY_ID = 1: New(Space::Family),
        CTRL_ATTR_FAMILY_NAME = 2: Text,
    }
}

pub const CONTROL_MESSAGE: Kind = Format("control_message", |fields, bytes| {
    super::net::message::<genlmsghdr>(fields, CONTROL, bytes)
});
