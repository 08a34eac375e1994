// SPDX-License-Identifier: GPL-2.0-only

//! Requests to a subnet administrator, with the component masks that IPoIB uses.

use super::prelude::*;
use ib_wire::Gid;
use ib_wire::sa::{self, MemberRecord, PathRecord, attribute};

/// IPoIB's group for 224.0.0.99 in the default partition.
pub const GROUP: Gid = Gid([
    0xff, 0x12, 0x40, 0x1b, 0xff, 0xff, 0, 0, 0, 0, 0, 0, 0, 0, 0, 99,
]);

pub fn gid(port: &Port) -> Result<Gid> {
    Ok(Gid::new(Gid::DEFAULT_PREFIX, port.guid()?))
}

pub fn path(from: &Port, to: &Port, pkey: u16) -> Result<Mad> {
    let record = PathRecord {
        sgid: gid(from)?,
        dgid: gid(to)?,
        paths: 1,
        pkey,
        ..PathRecord::ZERO
    };
    Ok(sa::request(
        method::GET,
        attribute::PATH,
        &record,
        &["dgid", "sgid", "paths", "traffic_class", "pkey"],
    ))
}

/// A join of a group that exists, or a leave.
pub fn membership(method: u8, port: &Port, mgid: Gid, join_state: u8) -> Result<Mad> {
    let record = MemberRecord {
        mgid,
        port_gid: gid(port)?,
        join_state,
        ..MemberRecord::ZERO
    };
    Ok(sa::request(
        method,
        attribute::MEMBER,
        &record,
        &["mgid", "port_gid", "join_state"],
    ))
}

/// A join that can create its group.
pub fn creation(port: &Port, mgid: Gid, join_state: u8) -> Result<Mad> {
    let record = MemberRecord {
        mgid,
        port_gid: gid(port)?,
        join_state,
        qkey: 0x0b1b,
        pkey: 0xffff,

        ..MemberRecord::ZERO
    };
    Ok(ib_wire::ipoib::creating_join(record))
}
