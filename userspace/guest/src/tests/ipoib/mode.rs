// SPDX-License-Identifier: GPL-2.0-only

//! The mode and the MTU.

use super::support::*;
use crate::sys::scheduler;
use crate::tests::prelude::*;

tests! {
    "ipoib.mode" { devices: ["sim"], config: ["INFINIBAND_IPOIB_CM"] }
    large_mtu { config: [], guards: "IB/ipoib: Set MTU to max allowed by mode when mode changes" }
    datagram_limits { config: [], guards: "IB/ipoib: Ensure that MTU isn't less than minimum permitted" }
    refusals {}
    under_traffic {
        seconds: 90,
        logs: [
            "ib0: packet len * (> *) too long to send, dropping",
            "ib0: path_rec_completion: dev_queue_xmit failed to re-queue packet, ret:*",
            "ib0: ipoib_cm_rep_handler:dev_queue_xmit failed to re-queue packet, ret:*",
        ],
    }
    contended { sides: ["native"] }
}

/// Connected mode and then an MTU of 65520 work if the kernel was built with them, and are refused if it was not.
fn large_mtu(net: &TwoHosts) -> Result<()> {
    expect_errno(
        "MTU 65520 in datagram mode",
        net.a.set_mtu(CONNECTED_MTU),
        Errno::EINVAL,
    )?;
    let built = sys::kernel_has("INFINIBAND_IPOIB_CM")?;
    expect_eq(
        "flags of the address",
        net.a.link_address()?[0],
        if built { 0x80 } else { 0 },
    )?;
    if !built {
        expect_errno(
            "connected mode by sysfs",
            net.a.write("mode", "connected"),
            Errno::ENOENT,
        )?;
        expect_errno(
            "connected mode by netlink",
            net.a.change(Options::mode(Mode::Connected).body()),
            Errno::EINVAL,
        )?;
        expect_errno(
            "MTU 65520 after that",
            net.a.set_mtu(CONNECTED_MTU),
            Errno::EINVAL,
        )?;
        return net.a.ping_with(&net.b, Family::V4, DATAGRAM_MTU);
    }
    expect_ok("connected mode by sysfs", net.a.write("mode", "connected"))?;
    expect_ok(
        "connected mode by netlink",
        net.b.change(Options::mode(Mode::Connected).body()),
    )?;
    for host in net.hosts() {
        expect_eq(
            "mode and MTU",
            (host.read("mode")?, host.options()?.mode, host.mtu()?),
            ("connected".into(), Some(1), CONNECTED_MTU),
        )?;
        expect_ok("MTU 9000", host.set_mtu(9000))?;
        expect_errno("MTU 65521", host.set_mtu(CONNECTED_MTU + 1), Errno::EINVAL)?;
        expect_ok("MTU 65520 after that", host.set_mtu(CONNECTED_MTU))?;
    }
    net.a.ping_with(&net.b, Family::V4, CONNECTED_MTU)?;
    wait::until_idle()?;
    net.set_mode(Mode::Datagram)?;
    expect_eq(
        "mode and MTU",
        (net.a.read("mode")?, net.a.mtu()?),
        ("datagram".into(), DATAGRAM_MTU),
    )?;
    wait::until_eq(
        "connections in datagram mode",
        || fabric::objects("rc_qps"),
        0,
    )
}

/// In datagram mode an MTU from 72 to the port's is taken, and is capped by the broadcast group's.
fn datagram_limits(net: &TwoHosts) -> Result<()> {
    for (asked, expected) in [
        (72, Some(72)),
        (71, None),
        (68, None),
        (2045, Some(DATAGRAM_MTU)),
        (1500, Some(1500)),
        (4093, None),
        (4092, Some(DATAGRAM_MTU)),
    ] {
        let call = format!("MTU {asked}");
        let before = net.a.mtu()?;
        let result = net.a.set_mtu(asked);
        if expected.is_some() {
            expect_ok(&call, result)
        } else {
            expect_errno(&call, result, Errno::EINVAL)
        }?;
        expect_eq("MTU", net.a.mtu()?, expected.unwrap_or(before))?;
    }
    Ok(())
}

/// An unknown mode is refused, and the one in force is taken again without a new path query.
fn refusals(net: &TwoHosts) -> Result<()> {
    net.pin_neighbours()?;
    let queries = Fault::set(PATH_QUERY.watch())?;
    for word in ["", "connect", "Connected", "connected datagram"] {
        expect_errno(
            &format!("mode {word:?}"),
            net.a.write("mode", word),
            Errno::EINVAL,
        )?;
    }
    expect_errno(
        "mode 2 by netlink",
        net.a.change(
            Options {
                mode: Some(2),
                ..Options::default()
            }
            .body(),
        ),
        Errno::EINVAL,
    )?;
    net.a.set_mode(Mode::Datagram)?;
    net.a.ping(&net.b)?;
    queries.expect_hits("path queries", 0)
}

/// A TCP stream loses no byte while both ends change their mode.
fn under_traffic(net: &TwoHosts) -> Result<()> {
    let streams = [Stream::connect(&net.a, &net.b, Family::V4)?];
    Stream::during(&streams, || {
        for (host, mode, packets) in [
            (&net.a, Mode::Connected, Packets::RC),
            (&net.b, Mode::Connected, Packets::RC),
            (&net.a, Mode::Datagram, Packets::UD),
            (&net.b, Mode::Datagram, Packets::UD),
        ] {
            host.set_mode(mode)?;
            Fault::set(packets.from(host.port()).watch())?.clear_after(3)?;
            streams[0].advance(50_000)?;
        }
        Ok(())
    })
}

/// A change of mode by netlink works when another task takes the RTNL lock meanwhile.
fn contended(net: &TwoHosts) -> Result<()> {
    // The change sleeps until this query has been sent, with or without the lock.
    net.a.pin(&net.b)?;
    let query = Fault::set(PATH_QUERY.stall())?;
    Flow::new(&net.a, &net.b)?.send(100)?;
    // A flush of `b` keeps the lock until this join is answered.
    let join = Fault::set(SA_REQUESTS.from(PORT_B).method(method::SET).stall())?;
    let _member = Flow::joining(&net.a, &net.b, GROUP)?;
    query.wait(1).and(join.wait(1))?;
    wait::until_idle()?;

    std::thread::scope(|scope| {
        let (send_id, id) = std::sync::mpsc::channel();
        let change = scope.spawn(move || {
            let _ = send_id.send(rustix::thread::gettid());
            net.a.change(Options::mode(Mode::Connected).body())
        });
        let thread = id.recv()?;
        let contend = || {
            wait::until_eq("mode", || net.a.read("mode"), "connected".into())?;
            wait::until("the change to wait for the query", || {
                Ok(scheduler::is_stuck(thread)?.then_some(()))
            })?;
            control(Control::Pkeys(PORT_B, &[0x8001, 0xffff]))?;
            wait::until("a flush to wait for a join or for the lock", || {
                Ok(scheduler::is_blocked("ipoib_flush")?.then_some(()))
            })?;
            drop(query);
            wait::until("the change to end or to wait for the lock", || {
                Ok(scheduler::runs_alone()?.then_some(()))
            })
        };
        let contended = contend();
        drop(join);
        contended.and(expect_ok(
            "connected mode by netlink",
            change.join().expect("the other thread"),
        ))
    })
}
