// SPDX-License-Identifier: GPL-2.0-only

//! What the tests need of the network's headers: socket addresses, rtnetlink, and the ioctls of interfaces.

use super::padded;
use super::prelude::*;
use crate::netlink::{self, Policy, policy};
use crate::{Kind, Shape};
use std::net::SocketAddr;

constants! {
    address_families: u16 {
        AF_INET = 2,
        AF_INET6 = 10,
        AF_IB = 27,
    }
    rtnetlink_messages: u16 {
        RTM_NEWLINK = 16,
        RTM_DELLINK = 17,
        RTM_GETLINK = 18,
        RTM_NEWADDR = 20,
        RTM_DELADDR = 21,
        RTM_NEWROUTE = 24,
        RTM_NEWNEIGH = 28,
    }
    sockios: u32 {
        SIOCGIFFLAGS = 0x8913,
        SIOCGIFMTU = 0x8921,
        SIOCSIFMTU = 0x8922,
        SIOCGIFHWADDR = 0x8927,
        SIOCETHTOOL = 0x8946,
        SIOCGMIIPHY = 0x8947,
        SIOCSHWTSTAMP = 0x89b0,
        SIOCGHWTSTAMP = 0x89b1,
    }
    ethtool_commands: u32 {
        ETHTOOL_GSET = 0x01,
        ETHTOOL_GDRVINFO = 0x03,
        ETHTOOL_GLINK = 0x0a,
        ETHTOOL_GCOALESCE = 0x0e,
        ETHTOOL_SCOALESCE = 0x0f,
        ETHTOOL_SRXCSUM = 0x15,
        ETHTOOL_STXCSUM = 0x17,
        ETHTOOL_SSG = 0x19,
        ETHTOOL_GSTRINGS = 0x1b,
        ETHTOOL_GSTATS = 0x1d,
        ETHTOOL_STSO = 0x1f,
        ETHTOOL_SGSO = 0x24,
        ETHTOOL_SGRO = 0x2c,
    }
    ethtool_stringset: u32 {
        ETH_SS_STATS = 1,
    }
}

structs! {
    sockaddr_in: 16 { sin_family: u16, sin_port: Be16 = Ref(Port), sin_addr: [u8; 4], sin_zero: [u8; 8], }
    sockaddr_in6: 28 { sin6_family: u16, sin6_port: Be16 = Ref(Port), sin6_flowinfo: Be32, sin6_addr: [u8; 16], sin6_scope_id: u32 = Ref(Interface), }
    sockaddr_ib: 48 {
        sib_family: u16,
        sib_pkey: Be16 = Flags,
        sib_flowinfo: Be32,
        sib_addr: [u8; 16],
        sib_sid: Be64 = Ref(Port),
        sib_sid_mask: Be64,
        sib_scope_id: u64,
    }
    sockaddr: 16 { sa_family: u16, sa_data: [u8; 14], }

    ifinfomsg: 16 { ifi_family: u8, pad: u8, ifi_type: u16, ifi_index: u32 = Ref(Interface), ifi_flags: u32 = Flags, ifi_change: u32 = Flags, }
    ifaddrmsg: 8 { ifa_family: u8, ifa_prefixlen: u8, ifa_flags: u8 = Flags, ifa_scope: u8, ifa_index: u32 = Ref(Interface), }
    nlmsghdr: 16 {
        nlmsg_len: u32,
        nlmsg_type: u16,
        nlmsg_flags: u16 = Flags,
        nlmsg_seq: u32 = Ref(crate::Space::Tid),
        nlmsg_pid: u32 = Ignored,
    }
    rtmsg: 12 {
        rtm_family: u8,
        rtm_dst_len: u8,
        rtm_src_len: u8,
        rtm_tos: u8,
        rtm_table: u8,
        rtm_protocol: u8,
        rtm_scope: u8,
        rtm_type: u8,
        rtm_flags: u32 = Flags,
    }
    ndmsg: 12 { ndm_family: u8, pad: [u8; 3], ndm_ifindex: u32 = Ref(Interface), ndm_state: u16 = Flags, ndm_flags: u8, ndm_type: u8, }

    hwtstamp_config: 12 { flags: u32, tx_type: u32, rx_filter: u32, }
    ethtool_value: 8 { cmd: u32 = Enum(&ethtool_commands), data: u32, }
    ethtool_cmd: 44 {
        cmd: u32 = Enum(&ethtool_commands),
        supported: u32 = Flags,
        advertising: u32 = Flags,
        speed: u16,
        duplex: u8,
        port: u8,
        phy_address: u8,
        transceiver: u8,
        autoneg: u8,
        mdio_support: u8,
        maxtxpkt: u32,
        maxrxpkt: u32,
        speed_hi: u16,
        eth_tp_mdix: u8,
        eth_tp_mdix_ctrl: u8,
        lp_advertising: u32 = Flags,
        reserved: [u32; 2],
    }
    ethtool_drvinfo: 196 {
        cmd: u32 = Enum(&ethtool_commands),
        driver: [u8; 32] = Text,
        // The kernel's release.
        version: [u8; 32] = Ignored,
        fw_version: [u8; 32] = Text,
        bus_info: [u8; 32] = Text,
        erom_version: [u8; 32] = Text,
        reserved2: [u8; 12],
        n_priv_flags: u32,
        n_stats: u32,
        testinfo_len: u32,
        eedump_len: u32,
        regdump_len: u32,
    }
    /// `others` stands for the 17 settings that follow.
    ethtool_coalesce: 92 {
        cmd: u32 = Enum(&ethtool_commands),
        rx_coalesce_usecs: u32,
        rx_max_coalesced_frames: u32,
        rx_coalesce_usecs_irq: u32,
        rx_max_coalesced_frames_irq: u32,
        tx_coalesce_usecs: u32,
        others: [u32; 17],
    }
    /// With room for more strings than IPoIB has.
    ethtool_gstrings: 4108 {
        cmd: u32 = Enum(&ethtool_commands),
        string_set: u32,
        len: u32,
        data: [u8; 4096] = Decoded(|fields, data| fields.add("", Shape::Array(&Shape::Bytes, ETH_GSTRING_LEN), Text, data)),
    }
    /// With room for as many values.
    ethtool_stats: 1032 { cmd: u32 = Enum(&ethtool_commands), n_stats: u32, data: [u64; 128], }
}

pub const ETH_GSTRING_LEN: usize = 32;

/// The kind of a socket address of any family.
pub const SOCKADDR: Kind = Format("sockaddr", |fields, bytes| match u16::parse(bytes) {
    AF_INET => fields.record::<sockaddr_in>("", bytes),
    AF_INET6 => fields.record::<sockaddr_in6>("", bytes),
    AF_IB => fields.record::<sockaddr_ib>("", bytes),
    _ => fields.bytes("", bytes),
});

/// A `struct sockaddr_in` or `sockaddr_in6`.
pub fn socket_address(address: SocketAddr) -> Vec<u8> {
    let port = Be16(address.port());
    match address {
        SocketAddr::V4(address) => sockaddr_in {
            sin_family: AF_INET,
            sin_port: port,
            sin_addr: address.ip().octets(),
            sin_zero: [0; 8],
        }
        .bytes(),
        SocketAddr::V6(address) => sockaddr_in6 {
            sin6_family: AF_INET6,
            sin6_port: port,
            sin6_flowinfo: Be32(0),
            sin6_addr: address.ip().octets(),
            sin6_scope_id: address.scope_id(),
        }
        .bytes(),
    }
}

/// Both families of IP have it in the same place.
pub fn sockaddr_port(address: &[u8]) -> u16 {
    sockaddr_in::parse(address).sin_port.0
}

/// The start of a `struct ifreq`.
pub fn ifr_name(name: &str) -> [u8; 16] {
    padded(name.as_bytes())
}

policy! {
    /// Those that a driver of an interface has a say in, or that the tests set.
    LINK {
        IFLA_ADDRESS = 1: Ref(Guid),
        IFLA_BROADCAST = 2,
        IFLA_IFNAME = 3: Text,
        IFLA_MTU = 4,
        IFLA_LINK = 5: Ref(Interface),
        IFLA_TXQLEN = 13,
        IFLA_OPERSTATE = 16,
        IFLA_LINKINFO = 18: Decoded(link_info),
        IFLA_NET_NS_FD = 28: Ref(File),
        IFLA_NUM_TX_QUEUES = 31,
        IFLA_NUM_RX_QUEUES = 32,
        IFLA_CARRIER = 33,
        IFLA_MIN_MTU = 50,
        IFLA_MAX_MTU = 51,
    }
}
policy! { LINK_INFO { IFLA_INFO_KIND = 1: Text, IFLA_INFO_DATA = 2: Ignored, } }
policy! { IPOIB { IFLA_IPOIB_PKEY = 1: Flags, IFLA_IPOIB_MODE = 2, IFLA_IPOIB_UMCAST = 3, } }
policy! { ADDRESS { IFA_LOCAL = 2: Decoded(|fields, bytes| fields.bytes("", bytes)), } }
policy! { NEIGHBOUR { NDA_DST = 1: Decoded(|fields, bytes| fields.bytes("", bytes)), NDA_LLADDR = 2: Ref(Guid), } }
policy! { ROUTE { RTA_DST = 1: Decoded(|fields, bytes| fields.bytes("", bytes)), RTA_GATEWAY = 5: Decoded(|fields, bytes| fields.bytes("", bytes)), } }
pub const NLM_F_REQUEST: u16 = 1;
pub const IFLA_VLAN_ID: u16 = 1;
pub const VETH_INFO_PEER: u16 = 1;

pub const LINK_MESSAGE: Kind = Format("link_message", |fields, bytes| {
    message::<ifinfomsg>(fields, LINK, bytes)
});
pub const ADDRESS_MESSAGE: Kind = Format("address_message", |fields, bytes| {
    message::<ifaddrmsg>(fields, ADDRESS, bytes)
});
pub const NEIGHBOUR_MESSAGE: Kind = Format("neighbour_message", |fields, bytes| {
    message::<ndmsg>(fields, NEIGHBOUR, bytes)
});

pub const ROUTE_MESSAGE: Kind = Format("route_message", |fields, bytes| {
    message::<rtmsg>(fields, ROUTE, bytes)
});

pub(super) fn message<Fixed: Record>(fields: &mut Fields<'_>, policy: Policy, bytes: &[u8]) {
    fields.record::<Fixed>("", bytes);
    known_attributes(fields, policy, bytes.get(Fixed::LEN..).unwrap_or_default());
}

fn known_attributes(fields: &mut Fields<'_>, policy: Policy, bytes: &[u8]) {
    for (nla_type, value) in netlink::attributes(bytes) {
        netlink::describe(fields, policy, nla_type, value);
    }
}

fn link_info(fields: &mut Fields<'_>, bytes: &[u8]) {
    known_attributes(fields, LINK_INFO, bytes);
    let data = netlink::attribute(bytes, IFLA_INFO_DATA).unwrap_or_default();
    match netlink::attribute(bytes, IFLA_INFO_KIND) {
        Some(b"ipoib\0") => known_attributes(fields, IPOIB, data),
        Some(b"veth\0") => {
            let peer = netlink::attribute(data, VETH_INFO_PEER).unwrap_or_default();
            fields.add("peer", Shape::Bytes, LINK_MESSAGE, peer);
        }
        _ => {}
    }
}
