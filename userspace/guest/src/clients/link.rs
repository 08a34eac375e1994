// SPDX-License-Identifier: GPL-2.0-only

//! Network interfaces, over rtnetlink.

use crate::executor::Namespace;
use crate::executor::files;
use crate::executor::{self, File};
use crate::sys::Errno;
use anyhow::{Context, Result};
use rdmatest_ops::netlink::{self, Body};
use rdmatest_ops::uapi::net::*;
use rdmatest_ops::{Call, Data, Kind, Op, Record};

use std::net::IpAddr;

const CREATE: i32 = libc::NLM_F_CREATE | libc::NLM_F_EXCL;

fn link_message(name: &str, ifi_flags: u32, ifi_change: u32) -> Body {
    Body::new(ifinfomsg {
        ifi_flags,
        ifi_change,
        ..Record::ZERO
    })
    .string(IFLA_IFNAME, name)
}

fn message(nlmsg_type: u16, flags: i32, body: Body) -> Op {
    Op::Netlink {
        name: rtnetlink_messages
            .name(nlmsg_type.into())
            .unwrap_or_default(),
        protocol: libc::NETLINK_ROUTE,
        nlmsg_type,
        nlmsg_flags: flags as u16,
        body: body.0,
        kind: match nlmsg_type {
            RTM_NEWADDR | RTM_DELADDR => ADDRESS_MESSAGE,
            RTM_NEWNEIGH => NEIGHBOUR_MESSAGE,
            RTM_NEWROUTE => ROUTE_MESSAGE,
            _ => LINK_MESSAGE,
        },
    }
}

/// A request that changes something.
fn request(nlmsg_type: u16, flags: i32, body: Body) -> Result<(), Errno> {
    executor::step(message(nlmsg_type, flags, body)).result?;
    Ok(())
}

/// An ioctl whose `struct ifreq` holds a `value`. Returns what that has become.
pub fn ioctl<R: Record>(name: &str, request: u32, value: R) -> Result<R, Errno> {
    let value = Data::field("ifr_ifru", Kind::Plain, value).input_and_output();
    let argument = ifreq_ioctl(name, request, value, Vec::new())?.remove(0);
    Ok(R::parse(&argument.bytes[libc::IFNAMSIZ..]))
}

/// An ioctl whose `struct ifreq` points to a `value`. Returns what that has become.
pub fn ioctl_with_data<R: Record>(name: &str, request: u32, value: R) -> Result<R, Errno> {
    let pointer = Data::field("ifr_data", Kind::Pointer, usize::MAX);
    Ok(ifreq_ioctl(
        name,
        request,
        pointer,
        vec![Data::of(value).input_and_output()],
    )?[1]
        .parse())
}

/// The size of a `struct ifreq` differs in a compat process.
fn ifreq_ioctl(
    name: &str,
    request: u32,
    union: Data,
    buffers: Vec<Data>,
) -> Result<Vec<Data>, Errno> {
    let socket: File = File::socket(libc::AF_INET, libc::SOCK_DGRAM, 0)?;
    let ifreq = Data::field("ifr_name", Kind::Text, ifr_name(name)).chain(union);
    let call = Call::new(
        sockios.name(request.into()).unwrap_or_default(),
        ifreq.resized(size_of::<libc::ifreq>()),
    );
    Ok(socket.ioctl(request, Call { buffers, ..call }).ok()?.data)
}

/// The interfaces of this thread's namespace, but for the loopback.
pub fn names() -> Vec<String> {
    let table = files::read("/proc/thread-self/net/dev").unwrap_or_default();
    let names = table
        .lines()
        .filter_map(|line| Some(line.split_once(':')?.0.trim()));
    names
        .filter(|name| *name != "lo")
        .map(String::from)
        .collect()
}

/// Makes an interface with `attributes`.
pub fn create(name: &str, attributes: Body) -> Result<(), Errno> {
    request(
        RTM_NEWLINK,
        CREATE,
        link_message(name, 0, 0).and(attributes),
    )
}

/// The attribute that gives an interface's kind, and the options of that kind.
pub fn kind(kind: &str, options: Body) -> Body {
    let info = Body::default()
        .string(IFLA_INFO_KIND, kind)
        .nested(IFLA_INFO_DATA, options);
    Body::default().nested(IFLA_LINKINFO, info)
}

/// Makes a veth interface, and one of the same name in `far`.
pub fn add_veth(name: &str, far: &Namespace) -> Result<(), Errno> {
    let peer = link_message(name, 0, 0).number(IFLA_NET_NS_FD, far.descriptor());
    create(
        name,
        kind("veth", Body::default().nested(VETH_INFO_PEER, peer)),
    )
}

/// Makes both ends of a veth pair here, each with its name and link address.
pub fn add_veth_pair([near, far]: [(&str, [u8; 6]); 2]) -> Result<(), Errno> {
    let peer = link_message(far.0, 0, 0).bytes(IFLA_ADDRESS, &far.1);
    let veth = kind("veth", Body::default().nested(VETH_INFO_PEER, peer));
    create(near.0, veth.bytes(IFLA_ADDRESS, &near.1))
}

/// Sets `attributes` of an interface.
pub fn change(name: &str, attributes: Body) -> Result<(), Errno> {
    request(RTM_NEWLINK, 0, link_message(name, 0, 0).and(attributes))
}

pub fn delete(name: &str) -> Result<(), Errno> {
    request(RTM_DELLINK, 0, link_message(name, 0, 0))
}

/// Moves an interface from this thread's namespace. That takes it down, and its addresses away.
pub fn move_to(name: &str, to: &Namespace) -> Result<()> {
    change(
        name,
        Body::default().number(IFLA_NET_NS_FD, to.descriptor()),
    )
    .context("move an interface")
}

/// Brings an interface up or down.
pub fn try_set_up(name: &str, up: bool) -> Result<(), Errno> {
    let flag = libc::IFF_UP as u32;
    request(
        RTM_NEWLINK,
        0,
        link_message(name, if up { flag } else { 0 }, flag),
    )
}

/// [`try_set_up`], where it should work.
pub fn set_up(name: &str, up: bool) -> Result<()> {
    try_set_up(name, up).with_context(|| format!("set {name} up or down"))
}

/// Brings it up with no link-local address, which would come later and change a GID table under a test.
pub fn set_up_quietly(name: &str) -> Result<()> {
    files::write(format!("/proc/sys/net/ipv6/conf/{name}/addr_gen_mode"), 1)?;
    set_up(name, true)
}

pub fn wait_until_running(name: &str) -> Result<()> {
    let state = || attribute(name, &[IFLA_OPERSTATE]);
    crate::harness::wait::until_eq(
        "state of the wire",
        state,
        Some(vec![libc::IF_OPER_UP as u8]),
    )
}

/// Makes VLAN 5 of `parent`, and returns its name.
pub fn add_vlan(parent: &str) -> Result<String> {
    let name = format!("{parent}.5");
    let vlan = kind(
        "vlan",
        Body::default().bytes(IFLA_VLAN_ID, &5_u16.to_ne_bytes()),
    );
    create(&name, vlan.number(IFLA_LINK, index(parent)?)).context("add a VLAN")?;
    Ok(name)
}

/// An interface's `struct ifinfomsg`, then its attributes.
fn get(name: &str) -> Result<Vec<u8>> {
    let reply = executor::execute(message(RTM_GETLINK, 0, link_message(name, 0, 0)));
    let link = reply.into_bytes().with_context(|| format!("find {name}"))?;
    anyhow::ensure!(link.len() >= ifinfomsg::LEN, "short RTM_NEWLINK");
    Ok(link)
}

/// The attribute of an interface at the end of a `path` of nested ones.
pub fn attribute(name: &str, path: &[u16]) -> Result<Option<Vec<u8>>> {
    Ok(path
        .iter()
        .try_fold(&get(name)?[ifinfomsg::LEN..], |outer, &kind| {
            netlink::attribute(outer, kind)
        })
        .map(Vec::from))
}

/// The index of an interface in this thread's namespace.
pub fn index(name: &str) -> Result<u32> {
    Ok(ifinfomsg::parse(&get(name)?).ifi_index)
}

fn family_and_octets(address: IpAddr) -> (i32, Vec<u8>) {
    match address {
        IpAddr::V4(address) => (libc::AF_INET, address.octets().to_vec()),
        IpAddr::V6(address) => (libc::AF_INET6, address.octets().to_vec()),
    }
}

/// Makes a permanent neighbour entry, so that nothing is asked on the wire.
pub fn pin_neighbour(name: &str, address: IpAddr, link_address: &[u8]) -> Result<()> {
    let (family, octets) = family_and_octets(address);
    let fixed = ndmsg {
        ndm_family: family as u8,
        ndm_ifindex: index(name)?,
        ndm_state: libc::NUD_PERMANENT,
        ..Record::ZERO
    };
    let body = Body::new(fixed)
        .bytes(NDA_DST, &octets)
        .bytes(NDA_LLADDR, link_address);
    request(RTM_NEWNEIGH, libc::NLM_F_CREATE | libc::NLM_F_REPLACE, body)
        .context("add a neighbour")?;
    Ok(())
}

/// Has packets for one address go through a `gateway`.
pub fn add_route(to: IpAddr, gateway: IpAddr) -> Result<()> {
    let (family, octets) = family_and_octets(to);
    let fixed = rtmsg {
        rtm_family: family as u8,
        rtm_dst_len: 8 * octets.len() as u8,
        rtm_table: libc::RT_TABLE_MAIN,
        rtm_type: libc::RTN_UNICAST,
        ..Record::ZERO
    };
    let body = Body::new(fixed)
        .bytes(RTA_DST, &octets)
        .bytes(RTA_GATEWAY, &family_and_octets(gateway).1);
    request(RTM_NEWROUTE, CREATE, body).context("add a route")
}

/// Adds an address that can be used at once.
pub fn add_address(name: &str, address: IpAddr, prefix_len: u8) -> Result<()> {
    let flags = libc::NLM_F_CREATE | libc::NLM_F_REPLACE;
    request(
        RTM_NEWADDR,
        flags,
        address_message(name, address, prefix_len)?,
    )
    .with_context(|| format!("add {address} to {name}"))
}

pub fn delete_address(name: &str, address: IpAddr, prefix_len: u8) -> Result<()> {
    request(RTM_DELADDR, 0, address_message(name, address, prefix_len)?)
        .context("delete an address")
}

fn address_message(name: &str, address: IpAddr, prefix_len: u8) -> Result<Body> {
    let (family, octets) = family_and_octets(address);
    let fixed = ifaddrmsg {
        ifa_family: family as u8,
        ifa_prefixlen: prefix_len,
        ifa_flags: libc::IFA_F_NODAD as u8,
        ifa_scope: 0,
        ifa_index: index(name)?,
    };
    Ok(Body::new(fixed).bytes(IFA_LOCAL, &octets))
}
