// SPDX-License-Identifier: GPL-2.0-only

//! IP over InfiniBand: RFC 4391, and RFC 4755 for connected mode.

use super::layout::{layout, Bits, Gid, Layout};
use super::mad::{method, Mad};
use super::sa::{self, attribute, selector, MemberRecord};
use core::net::IpAddr;

/// Values of [`Encapsulation::kind`].
#[allow(missing_docs)]
pub mod ethertype {
    pub const IPV4: u16 = 0x0800;
    pub const ARP: u16 = 0x0806;
    pub const IPV6: u16 = 0x86dd;
}

layout! {
    /// The start of every frame.
    pub struct Encapsulation: 4 {
        kind: u16 = 16,
        reserved: u16 = 16,
    }
}

layout! {
    /// The link-layer address.
    pub struct LinkAddress: 20 {
        flags: u8 = 8,
        qpn: u32 = 24,
        gid: Gid = 128,
    }
}

impl LinkAddress {
    /// The flag of an interface that accepts reliable connections.
    pub const RC: u8 = 0x80;
}

impl Bits for LinkAddress {
    const ZERO: Self = Self::ZERO;

    fn read(bytes: &[u8], offset: usize, _width: usize) -> Self {
        Self::decode(&bytes[offset / 8..])
    }

    fn write(self, bytes: &mut [u8], offset: usize, _width: usize) {
        self.encode(&mut bytes[offset / 8..]);
    }
}

layout! {
    /// An ARP packet for IPv4.
    pub struct Arp: 56 {
        hardware: u16 = 16,
        protocol: u16 = 16,
        hardware_len: u8 = 8,
        protocol_len: u8 = 8,
        operation: u16 = 16,
        sender: LinkAddress = 160,
        sender_ip: [u8; 4] = 32,
        target: LinkAddress = 160,
        target_ip: [u8; 4] = 32,
    }
}

impl Arp {
    /// A request with no addresses.
    pub const REQUEST: Self = Self {
        hardware: 32,
        protocol: ethertype::IPV4,
        hardware_len: 20,
        protocol_len: 4,
        operation: 1,
        ..Self::ZERO
    };
    /// A reply with no addresses.
    pub const REPLY: Self = Self {
        operation: 2,
        ..Self::REQUEST
    };
}

layout! {
    /// The option of neighbour discovery that holds an address. Its `kind` is 1 for the source's and
    /// 2 for the target's, and its `words` are always 3.
    pub struct AddressOption: 24 {
        kind: u8 = 8,
        words: u8 = 8,
        padding: u16 = 16,
        address: LinkAddress = 160,
    }
}

layout! {
    /// The private data of a REQ or a REP. The `receive_mtu` counts the encapsulation header.
    pub struct PrivateData: 8 {
        reserved: u8 = 8,
        qpn: u32 = 24,
        receive_mtu: u32 = 32,
    }
}

/// What the interface with this UD QP listens on.
///
/// RFC 4755 starts it with the byte 0x01. Linux has always used 0x10, and its peers follow it.
pub const fn service_id(qpn: u32) -> u64 {
    0x10 << 56 | qpn as u64
}

/// The link-local group that carries an IP multicast address in a partition.
pub fn multicast_gid(pkey: u16, group: IpAddr) -> Gid {
    let mut gid = sa::broadcast_gid(pkey);
    match group {
        IpAddr::V4(group) => {
            gid.0[12..].copy_from_slice(&(group.to_bits() & 0x0fff_ffff).to_be_bytes())
        }
        IpAddr::V6(group) => {
            gid.0[2] = 0x60;
            gid.0[6..].copy_from_slice(&group.octets()[6..]);
        }
    }
    gid
}

/// A join that can create its group, as IPoIB makes one: `wanted` with 2048 bytes and 10 Gb/s.
pub fn creating_join(wanted: MemberRecord) -> Mad {
    let record = MemberRecord {
        mtu_selector: selector::EXACTLY,
        mtu: 4,
        rate_selector: selector::EXACTLY,
        rate: 3,
        ..wanted
    };
    let given = [
        "mgid",
        "port_gid",
        "join_state",
        "qkey",
        "pkey",
        "mtu_selector",
        "mtu",
        "rate_selector",
        "rate",
        "traffic_class",
        "sl",
        "flow_label",
        "hop_limit",
    ];
    sa::request(method::SET, attribute::MEMBER, &record, &given)
}
