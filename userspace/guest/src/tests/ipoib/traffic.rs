// SPDX-License-Identifier: GPL-2.0-only

//! ICMP, UDP and TCP over IPv4 and IPv6, in each mode.

use super::support::*;
use crate::clients::link;
use crate::tests::prelude::*;

tests! {
    "ipoib.traffic" { devices: ["sim"], config: ["INFINIBAND_IPOIB_CM"] }
    datagram { config: [] }
    group_mtus { config: [], seconds: 60 }
    small_mtus { config: [] }
    few_sges { config: [] }
    first_packets { config: [], guards: "IB/IPoIB: Add destination address when re-queue packet" }
    connected {}
    connected_without_srq {}
    connected_with_few_sges {}
    mixed_peers {}
    from_interrupts {}
    peer_without_connections { logs: ["ib0: packet len * (> *) too long to send, dropping"] }
}

/// Checks ICMP and UDP at each length, then TCP both ways.
fn carry_all(net: &TwoHosts, family: Family, lengths: &[usize]) -> Result<()> {
    let flow = Flow::to(&net.a, &net.b, net.b.ip(family))?;
    for &len in lengths {
        net.a
            .ping_with(&net.b, family, len)
            .and_then(|()| flow.carry(len))
            .with_context(|| format!("{len} bytes over {family:?}"))?;
    }
    Stream::carry(&net.a, &net.b, family, 1)?;
    Stream::carry(&net.b, &net.a, family, 1)
}

/// Checks that a packet of the full MTU is one frame of `kind`, and that one byte more takes two.
fn expect_frames(from: &Host, to: &Host, kind: Packets) -> Result<()> {
    let flow = Flow::new(from, to)?;
    let mtu = from.mtu()?;
    flow.carry(100)?;
    for (len, frames) in [(mtu - 1, 1), (mtu, 1), (mtu + 1, 2)] {
        // The encapsulation header of IPv4.
        let seen = Fault::set(kind.from(from.port()).bytes(0, [8, 0, 0, 0]).watch())?;
        flow.carry(len)?;
        seen.expect_hits("frames of a packet", frames)
            .with_context(|| format!("{len} bytes"))?;
    }
    expect_eq("tx_errors", from.counter("tx_errors")?, 0)
}

fn around(mtu: usize, family: Family) -> [usize; 5] {
    [family.headers() + 1, mtu - 1, mtu, mtu + 1, 3 * mtu]
}

/// In datagram mode, packets of every size around the MTU arrive whole.
fn datagram(net: &TwoHosts) -> Result<()> {
    expect_eq("MTU", net.a.mtu()?, DATAGRAM_MTU)?;
    expect_frames(&net.a, &net.b, Packets::UD)?;
    net.enable_ipv6()?;
    for family in Family::BOTH {
        carry_all(net, family, &around(DATAGRAM_MTU, family))?;
    }
    Ok(())
}

/// The MTU is the broadcast group's less four bytes, for each MTU that InfiniBand has.
fn group_mtus(net: &TwoHosts) -> Result<()> {
    for group_mtu in [256, 512, 1024, 4096] {
        net.stop()?;
        control(Control::Partition {
            pkey: 0xffff,
            mtu: Some(group_mtu),
            qkey: None,
        })?;
        for host in net.hosts() {
            host.bring_up()?;
        }
        net.wait_until_ready()?;
        expect_eq("MTU", net.a.mtu()?, usize::from(group_mtu) - 4)?;
        expect_frames(&net.a, &net.b, Packets::UD)?;
    }
    net.enable_ipv6()?;
    carry_all(net, Family::V6, &around(4092, Family::V6))
}

/// An MTU that the user lowers holds on the wire, down to the least that each IP version allows.
fn small_mtus(net: &TwoHosts) -> Result<()> {
    net.enable_ipv6()?;
    for host in net.hosts() {
        host.set_mtu(1280)?;
    }
    carry_all(net, Family::V6, &around(1280, Family::V6))?;
    for mtu in [576, 72] {
        net.a.set_mtu(mtu)?;
        expect_frames(&net.a, &net.b, Packets::UD)?;
    }
    Ok(())
}

/// An HCA that gathers only two pieces carries packets that have more.
fn few_sges(net: &TwoHosts) -> Result<()> {
    net.replace_adapters(Limits::DEFAULT.max_sge(2))?;
    Stream::carry(&net.a, &net.b, Family::V4, 300_000)
}

/// The first packets to a peer wait for its path, and arrive in order. Those past the queue count as dropped.
fn first_packets(net: &TwoHosts) -> Result<()> {
    net.a.pin(&net.b)?;
    let flow = Flow::new(&net.a, &net.b)?;
    let query = Fault::set(PATH_QUERY.stall())?;
    let sent = flow.burst(PATH_QUEUE + 2)?;
    query.clear_after(1)?;
    flow.expect(&sent[..PATH_QUEUE])?;
    flow.expect_no_more()?;
    expect_eq("tx_dropped", net.a.counter("tx_dropped")?, 2)
}

fn carry_connected(net: &TwoHosts) -> Result<()> {
    net.set_mode(Mode::Connected)?;
    expect_eq("MTU", net.a.mtu()?, CONNECTED_MTU)?;
    expect_frames(&net.a, &net.b, Packets::RC)?;
    net.enable_ipv6()?;
    // The receiver copies frames of under 256 bytes. Longer ones fill 4084 bytes, then whole pages.
    let lengths = [
        49,
        251,
        252,
        4080,
        4081,
        8176,
        8177,
        CONNECTED_MTU - 1,
        CONNECTED_MTU,
        CONNECTED_MTU + 1,
    ];
    for family in Family::BOTH {
        carry_all(net, family, &lengths)?;
    }
    Ok(())
}

/// In connected mode, packets of every size up to 65520 bytes arrive whole, through a shared receive queue.
fn connected(net: &TwoHosts) -> Result<()> {
    expect_eq("SRQs", fabric::objects("srqs")?, 2)?;
    carry_connected(net)
}

/// Connected mode carries packets of every size where each connection has its own receive queue.
fn connected_without_srq(net: &TwoHosts) -> Result<()> {
    net.replace_adapters(Limits::DEFAULT.max_srq(0))?;
    carry_connected(net)
}

/// An HCA that scatters into only four pages lowers the MTU of connected mode to match.
fn connected_with_few_sges(net: &TwoHosts) -> Result<()> {
    net.replace_adapters(Limits::DEFAULT.max_sge(2).max_srq_sge(4))?;
    net.set_mode(Mode::Connected)?;
    let mtu = 4 * rustix::param::page_size() - 16;
    expect_eq("MTU", net.a.mtu()?, mtu)?;
    expect_errno(
        "an MTU past the buffers",
        net.a.set_mtu(mtu + 1),
        Errno::EINVAL,
    )?;
    carry_all(net, Family::V4, &[mtu - 8, mtu / 2])
}

/// A host in connected mode sends by a connection, and its peer in datagram mode answers by datagrams.
fn mixed_peers(net: &TwoHosts) -> Result<()> {
    net.a.set_mode(Mode::Connected)?;
    expect_frames(&net.a, &net.b, Packets::RC)?;
    expect_frames(&net.b, &net.a, Packets::UD)?;
    net.enable_ipv6()?;
    for family in Family::BOTH {
        carry_all(net, family, &[100, 30_000])?;
    }
    Ok(())
}

/// Both modes work when completions come from a hard interrupt, as they do from an HCA.
fn from_interrupts(net: &TwoHosts) -> Result<()> {
    control(Control::Interrupts(true))?;
    net.a.set_mode(Mode::Connected)?;
    carry_all(net, Family::V4, &[100, DATAGRAM_MTU])
}

/// Towards a peer that takes no connections, the path MTU falls to the broadcast group's (RFC 4755, section 7.2).
fn peer_without_connections(net: &TwoHosts) -> Result<()> {
    net.a.set_mode(Mode::Connected)?;
    net.enable_ipv6()?;
    let mut address = net.b.link_address()?;
    address[0] = 0;
    for family in Family::BOTH {
        net.a
            .with_link(|name| link::pin_neighbour(name, net.b.ip(family), &address))?;
        let flow = Flow::to(&net.a, &net.b, net.b.ip(family))?;
        flow.carry(DATAGRAM_MTU)?;
        flow.send(DATAGRAM_MTU + 1)?;
        wait::until_eq("path MTU", || flow.path_mtu(), DATAGRAM_MTU as u32)?;
        wait::until_idle()?;
        flow.carry(10_000)?;
    }
    expect_eq("connections", fabric::objects("rc_qps")?, 0)
}
