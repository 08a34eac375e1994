// SPDX-License-Identifier: GPL-2.0-only

//! Subnet administration: queries and their records.

use super::layout::{layout, Gid, Layout};
use super::mad::{class, Mad, MadHeader};

/// Where the record starts.
pub const DATA: usize = 56;
/// The class's version.
pub const VERSION: u8 = 2;

/// Attribute ids.
#[allow(missing_docs)]
pub mod attribute {
    pub const PATH: u16 = 0x35;
    pub const MEMBER: u16 = 0x38;
}

/// The class's own status codes.
#[allow(missing_docs)]
pub mod status {
    pub const NO_RESOURCES: u16 = 0x0100;
    pub const INVALID_REQUEST: u16 = 0x0200;
    pub const NO_RECORDS: u16 = 0x0300;
    pub const TOO_MANY_RECORDS: u16 = 0x0400;
    pub const INVALID_GID: u16 = 0x0500;
    pub const INSUFFICIENT_COMPONENTS: u16 = 0x0600;
}

/// How a query's MTU, rate or lifetime is to be compared.
#[allow(missing_docs)]
pub mod selector {
    pub const GREATER: u8 = 0;
    pub const LESS: u8 = 1;
    pub const EXACTLY: u8 = 2;
    pub const BEST: u8 = 3;
}

/// Bits of [`MemberRecord::join_state`].
#[allow(missing_docs)]
pub mod join {
    pub const FULL: u8 = 1;
    pub const NON_MEMBER: u8 = 2;
    pub const SEND_ONLY: u8 = 4;
    pub const SEND_ONLY_FULL: u8 = 8;
}

layout! {
    /// Follows the RMPP header. Bit n of `components` says that the record's field n is given.
    pub struct SaHeader: 20 {
        sm_key: u64 = 64,
        record_words: u16 = 16,
        reserved: u16 = 16,
        components: u64 = 64,
    }
}

impl SaHeader {
    /// Where it lies in a MAD.
    pub const OFFSET: usize = 36;
}

layout! {
    /// How to get from one port to another.
    pub struct PathRecord: 64 {
        service_id_high: u8 = 8,
        service_id_low: u64 = 56,
        dgid: Gid = 128,
        sgid: Gid = 128,
        dlid: u16 = 16,
        slid: u16 = 16,
        raw_traffic: bool = 1,
        reserved1: u8 = 3,
        flow_label: u32 = 20,
        hop_limit: u8 = 8,
        traffic_class: u8 = 8,
        reversible: bool = 1,
        paths: u8 = 7,
        pkey: u16 = 16,
        qos_class: u16 = 12,
        sl: u8 = 4,
        mtu_selector: u8 = 2,
        mtu: u8 = 6,
        rate_selector: u8 = 2,
        rate: u8 = 6,
        lifetime_selector: u8 = 2,
        lifetime: u8 = 6,
        preference: u8 = 8,
        reserved2: u64 = 48,
    }
}

layout! {
    /// A port's membership of a multicast group.
    pub struct MemberRecord: 52 {
        mgid: Gid = 128,
        port_gid: Gid = 128,
        qkey: u32 = 32,
        mlid: u16 = 16,
        mtu_selector: u8 = 2,
        mtu: u8 = 6,
        traffic_class: u8 = 8,
        pkey: u16 = 16,
        rate_selector: u8 = 2,
        rate: u8 = 6,
        lifetime_selector: u8 = 2,
        lifetime: u8 = 6,
        sl: u8 = 4,
        flow_label: u32 = 20,
        hop_limit: u8 = 8,
        scope: u8 = 4,
        join_state: u8 = 4,
        proxy_join: bool = 1,
        reserved: u32 = 23,
    }
}

/// The component mask that names these fields of `T`. An unknown name is a bug.
pub const fn components<T: Layout>(names: &[&str]) -> u64 {
    let mut mask = 0;
    let mut name = 0;
    while name < names.len() {
        let mut field = 0;
        while !same(T::WIDTHS[field].0, names[name]) {
            field += 1;
        }
        mask |= 1 << field;
        name += 1;
    }
    mask
}

const fn same(a: &str, b: &str) -> bool {
    let mut a = a.as_bytes();
    let mut b = b.as_bytes();
    while let ([first_a, rest_a @ ..], [first_b, rest_b @ ..]) = (a, b) {
        if *first_a != *first_b {
            return false;
        }
        (a, b) = (rest_a, rest_b);
    }
    a.is_empty() && b.is_empty()
}

/// A request about `record`, of which the fields in `given` count.
pub fn request<T: Layout>(method: u8, attribute: u16, record: &T, given: &[&str]) -> Mad {
    let header = MadHeader {
        class_version: VERSION,
        attribute,
        ..MadHeader::request(class::SUBNET_ADMINISTRATION, method, 0)
    };
    Mad::new(header)
        .with(
            SaHeader::OFFSET,
            &SaHeader {
                components: components::<T>(given),
                ..SaHeader::ZERO
            },
        )
        .with(DATA, record)
}

/// The IPoIB broadcast group of a partition (RFC 4391).
pub const fn broadcast_gid(pkey: u16) -> Gid {
    let [high, low] = (pkey | 0x8000).to_be_bytes();
    Gid([
        0xff, 0x12, 0x40, 0x1b, high, low, 0, 0, 0, 0, 0, 0, 0xff, 0xff, 0xff, 0xff,
    ])
}
