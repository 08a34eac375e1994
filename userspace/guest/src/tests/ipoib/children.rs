// SPDX-License-Identifier: GPL-2.0-only

//! Child interfaces, partitions and namespaces (`Documentation/infiniband/ipoib.rst`).

use super::support::*;
use crate::clients::link;
use crate::executor::Namespace;
use crate::tests::prelude::*;
use rdmatest_ops::netlink::Body;
use std::sync::Arc;

tests! {
    "ipoib.children" { devices: ["sim"] }
    by_sysfs {}
    by_netlink {}
    connected { config: ["INFINIBAND_IPOIB_CM"] }
    refusals {
        guards: "IPoIB: Make sure child devices use valid/proper pkeys",
        logs: ["*: child creation disallowed for child devices"],
    }
    isolation {}
    follow_parent {}
    one_queue { guards: "IB/IPoIB: Fix legacy IPoIB due to wrong number of queues" }
    one_queue_after_mode_change { config: ["INFINIBAND_IPOIB_CM"], sides: ["native"] }
    no_pkey_in_namespace {}
    siblings {}
    late_pkey { logs: ["*: P_Key 0x8001 is not found"] }
    parent_returns { guards: "RDMA/ipoib: Fix warning caused by destroying non-initial netns" }
}

const PKEY: u16 = 0x8001;

/// Checks that traffic between two children stays in their partition.
fn expect_own_partition(a: &Host, b: &Host) -> Result<()> {
    a.ping(b)?;
    let frame = fabric::view("traffic", "kind=ud")?.pop();
    expect_eq(
        "P_Key on the wire",
        frame.as_ref().map(|frame| frame.get("pkey")),
        Some("0x8001"),
    )?;
    expect_eq(
        "broadcast address",
        &*a.read("broadcast")?,
        "00:ff:ff:ff:ff:12:40:1b:80:01:00:00:00:00:00:00:ff:ff:ff:ff",
    )
}

/// `create_child` makes one child for a P_Key, as a full member, and `delete_child` removes it while it runs.
fn by_sysfs(net: &TwoHosts) -> Result<()> {
    add_partition(&net.hosts(), PKEY)?;
    expect_ok("create_child 0x8001", net.a.write("create_child", "0x8001"))?;
    expect_ok("create_child 1", net.b.write("create_child", 1))?;
    expect_errno(
        "create_child of a key in use",
        net.a.write("create_child", "0x8001"),
        Errno::ENOTUNIQ,
    )?;
    expect_errno(
        "create_child of the parent's key",
        net.a.write("create_child", "0xffff"),
        Errno::ENOTUNIQ,
    )?;
    let a = sysfs_child(&net.a, "ib0.8001")?;
    let b = sysfs_child(&net.b, "ib0.0001")?;
    expect_eq(
        "key, parent and link",
        [b.read("pkey")?, b.read("parent")?, b.read("iflink")?],
        ["0x8001".into(), "ib0".into(), net.b.read("ifindex")?],
    )?;
    a.bring_up().and(b.bring_up())?;
    TwoHosts::wait_for(&[&a, &b])?;
    expect_own_partition(&a, &b)?;
    expect_eq("packets at the parent", net.b.counter("rx_packets")?, 0)?;

    wait::until_idle()?;
    expect_ok("delete_child", net.a.write("delete_child", "0x8001"))?;
    wait::until_eq("whether the child exists", || a.exists(), false)?;
    expect_errno(
        "a second delete_child",
        net.a.write("delete_child", "0x8001"),
        Errno::ENODEV,
    )?;
    net.a.ping(&net.b)
}

/// Netlink makes a child with its own QP, and deleting it while it runs frees all that it had.
fn by_netlink(net: &TwoHosts) -> Result<()> {
    add_partition(&net.hosts(), PKEY)?;
    let objects = || {
        Ok(fabric::view("state", "adapter id=0")?
            .iter()
            .map(|adapter| {
                ["pds", "cqs", "qps", "srqs", "attachments"]
                    .map(|kind| adapter.get(kind).to_owned())
            })
            .collect::<Vec<_>>())
    };
    let before = objects()?;
    let a = running_child(&net.a, "blue", Options::pkey(PKEY))?;
    let b = running_child(&net.b, "blue", Options::pkey(1))?;
    expect_eq(
        "options",
        b.options()?,
        Options {
            pkey: Some(PKEY),
            mode: Some(0),
            umcast: Some(0),
        },
    )?;
    let own = a.link_address()?;
    let parents = net.a.link_address()?;
    expect_that(
        "the parent's GID and another QPN",
        own[4..] == parents[4..] && own[..4] != parents[..4],
        own,
    )?;
    expect_own_partition(&a, &b)?;
    expect_errno(
        "delete_child of a netlink child",
        net.a.write("delete_child", PKEY),
        Errno::ENODEV,
    )?;

    wait::until_idle()?;
    expect_ok("deletion of a child", a.delete())?;
    wait::until_eq("objects of the adapter", objects, before)?;
    let _ = net.a.delete();
    expect_that(
        "a parent that netlink cannot delete",
        net.a.exists()?,
        "none",
    )
}

/// A child can start in connected mode, and connects within its partition.
fn connected(net: &TwoHosts) -> Result<()> {
    add_partition(&net.hosts(), PKEY)?;
    let options = Options {
        pkey: Some(PKEY),
        ..Options::mode(Mode::Connected)
    };
    let a = running_child(&net.a, "blue", options)?;
    let b = running_child(&net.b, "blue", options)?;
    a.ping_with(&b, Family::V4, CONNECTED_MTU)?;
    expect_eq(
        "messages in the partition",
        fabric::view("traffic", "kind=rc pkey=0x8001 len=65524")?.len(),
        2,
    )?;
    expect_eq("the parent's mode", &*net.a.read("mode")?, "datagram")
}

/// A child needs a valid P_Key, valid options and a parent that is a port's own interface.
fn refusals(net: &TwoHosts) -> Result<()> {
    for pkey in [0, 0x8000] {
        expect_errno(
            &format!("P_Key {pkey:#x} by netlink"),
            net.a.add_child("bad", Options::pkey(pkey).body()),
            Errno::EINVAL,
        )?;
    }
    for pkey in ["0", "0x8000", "0x10001", "-1", "blue"] {
        expect_errno(
            &format!("create_child {pkey}"),
            net.a.write("create_child", pkey),
            Errno::EINVAL,
        )?;
    }
    for pkey in ["0x10001", "blue"] {
        expect_errno(
            &format!("delete_child {pkey}"),
            net.a.write("delete_child", pkey),
            Errno::EINVAL,
        )?;
    }
    let plain = || Options::default().body();
    expect_errno(
        "a child in mode 2",
        net.a.add_child(
            "bad",
            Options {
                mode: Some(2),
                ..Options::default()
            }
            .body(),
        ),
        Errno::EINVAL,
    )?;
    expect_errno(
        "a child of nothing",
        net.a.space.enter(|| link::create("bad", plain())),
        Errno::EINVAL,
    )?;
    expect_errno(
        "a child of the loopback",
        net.a.child("lo").add_child("bad", plain()),
        Errno::ENODEV,
    )?;
    expect_errno(
        "a child of a child",
        net.a.add_child("good", plain())?.add_child("bad", plain()),
        Errno::EINVAL,
    )?;
    expect_eq(
        "interfaces",
        net.a.space.interfaces()?,
        vec!["good".into(), "ib0".into()],
    )
}

/// A child in one partition hears nothing of another, even on the same IP network.
fn isolation(net: &TwoHosts) -> Result<()> {
    add_partition(&[&net.a], PKEY)?;
    add_partition(&[&net.b], PKEY + 1)?;
    let a = running_child(&net.a, "blue", Options::pkey(PKEY))?;
    let b = running_child(&net.b, "red", Options::pkey(PKEY + 1))?;
    a.pin(&b)?;
    for address in [b.ip(Family::V4), std::net::Ipv4Addr::BROADCAST.into()] {
        let flow = Flow::to(&a, &b, address)?;
        flow.send(100)?;
        flow.expect_no_more()?;
    }
    expect_eq(
        "packets at the peer",
        (b.counter("rx_packets")?, net.b.counter("rx_packets")?),
        (0, 0),
    )?;
    net.a.ping(&net.b)
}

/// A child goes down and comes up with its parent.
fn follow_parent(net: &TwoHosts) -> Result<()> {
    let a = running_child(&net.a, "blue", Options::default())?;
    let b = running_child(&net.b, "blue", Options::default())?;
    for up in [false, true] {
        net.a.set_up(up)?;
        wait::until_eq(
            "whether the child is up",
            || Ok(a.read("operstate")? == "up"),
            up,
        )?;
    }
    TwoHosts::wait_for(&[&a])?;
    a.ping(&b)
}

fn child_with_four_queues(parent: &Host) -> Result<Host> {
    let queues = Body::default().number(IFLA_NUM_TX_QUEUES, 4);
    Ok(parent.add_child("blue", Options::default().body().and(queues))?)
}

fn expect_one_queue(child: &Host) -> Result<()> {
    expect_eq(
        "send queues of a child",
        files::list(child.path("queues"))?
            .iter()
            .filter(|name| name.starts_with("tx-"))
            .count(),
        1,
    )
}

/// A child has one send ring, so it shows one queue however many are asked for.
fn one_queue(net: &TwoHosts) -> Result<()> {
    expect_one_queue(&child_with_four_queues(&net.a)?)
}

/// A child still has one send queue after a spell in connected mode.
fn one_queue_after_mode_change(net: &TwoHosts) -> Result<()> {
    let child = child_with_four_queues(&net.a)?;
    for mode in [Mode::Connected, Mode::Datagram] {
        child.change(Options::mode(mode).body())?;
    }
    expect_one_queue(&child)
}

/// A child of `a` with no options, as host `number` of the parents' network in a namespace of its own.
fn container(net: &TwoHosts, number: u8) -> Result<Host> {
    let kind = Body::default().string(IFLA_INFO_KIND, "ipoib");
    let child = expect_ok(
        "creation of a child",
        net.a
            .add_child("blue", Body::default().nested(IFLA_LINKINFO, kind)),
    )?;
    let child = Host {
        network: net.a.network,
        number,
        ..child.move_to(Host::quiet_namespace()?)?
    };
    child.bring_up()?;
    TwoHosts::wait_for(&[&child]).map(|()| child)
}

/// A child made with no P_Key has its parent's, and resolves neighbours from another namespace.
fn no_pkey_in_namespace(net: &TwoHosts) -> Result<()> {
    let child = container(net, 3)?;
    expect_eq("P_Key", child.options()?.pkey, Some(0xffff))?;
    child.ping(&net.b)?;
    net.a.ping(&child)?;
    wait::until_idle()?;
    Ok(child.delete()?)
}

/// Two children of one port reach each other from two namespaces.
fn siblings(net: &TwoHosts) -> Result<()> {
    let first = container(net, 3)?;
    let second = container(net, 4)?;
    first.ping_with(&second, Family::V4, DATAGRAM_MTU)?;
    Stream::carry(&second, &first, Family::V4, 1)?;
    wait::until_idle()?;
    Ok(first.delete().and(second.delete())?)
}

/// A child has a carrier just while its P_Key is in the port's table, wherever it is there.
fn late_pkey(net: &TwoHosts) -> Result<()> {
    add_partition(&[&net.b], PKEY)?;
    let a = net.a.add_child("blue", Options::pkey(PKEY).body())?;
    let b = running_child(&net.b, "blue", Options::pkey(PKEY))?;
    a.bring_up()?;
    for (table, present) in [
        (&[0xffff][..], false),
        (&[0xffff, 0x8001], true),
        (&[0xffff, 0x8002, 0x8001], true),
        (&[0xffff], false),
        (&[0xffff, 0x8001], true),
    ] {
        let change = Control::Pkeys(PORT_A, table);
        control(change)?;
        wait::until_idle()?;
        wait::until_eq("carrier", || a.has_carrier(), present).context(change)?;
        if present {
            TwoHosts::wait_for(&[&a])?;
            a.reach(&b).context(change)?;
            wait::until_idle()?;
        }
    }
    Ok(())
}

/// A parent whose namespace is deleted returns to the initial one, and works.
fn parent_returns(net: &TwoHosts) -> Result<()> {
    let doomed = net.a.move_to(Host::quiet_namespace()?)?;
    doomed.bring_up()?;
    TwoHosts::wait_for(&[&doomed])?;
    drop(doomed);
    let home = Host {
        space: Arc::new(Namespace::current()?),
        ..net.a.clone()
    };
    wait::until("the parent to return", || Ok(home.exists()?.then_some(())))?;
    home.move_to(net.a.space.clone())?.bring_up()?;
    expect_recovery(net)
}
