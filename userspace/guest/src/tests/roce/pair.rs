// SPDX-License-Identifier: GPL-2.0-only

//! Two rxe devices in two namespaces, over a good wire and over a bad one.

use super::support::*;
use crate::clients::ucma::Channel;
use crate::clients::ucma::abi::*;
use crate::clients::uverbs::Host;
use crate::fixtures::two_devices::{Subnet, TwoDevices, WIRE};
use crate::harness::random;
use rdmatest_ops::Record;

tests! {
    "roce.pair" { devices: ["rxe"], sides: ["native"], features: ["rxe_namespaces"] }
    ipv4 {}
    ipv6 {}
    vlan { config: ["VLAN_8021Q"], modules: ["8021q"] }
    loss { idle: 20 }
    reordering { idle: 20 }
    duplicates { idle: 20 }
}

const IPV4: [&str; 2] = ["198.51.100.1", "198.51.100.2"];
const LEN: usize = 1500;

/// Runs rounds of a send, a write, a read and an atomic, and checks that each took effect once and
/// in order. `carry` moves packets while it waits.
fn transfer(
    net: &TwoDevices,
    subnet: &Subnet,
    rounds: u64,
    carry: &mut dyn FnMut() -> Result<()>,
) -> Result<()> {
    let [near, far] = &net.hosts;
    // In powers of two of 4 µs. It must outlast a round trip through the relay, on a slow kernel too.
    let timeout = (wait::timeout().as_micros() / 100 / 4).ilog2() as u8 + 1;
    let [a, b] = net.connect(
        subnet,
        IB_UVERBS_QPT_RC,
        ib_uverbs_modify_qp {
            timeout,
            retry_cnt: 7,
            ..USUAL_ATTR
        },
    )?;
    let mut expect = |host: &Host, id: u64| {
        let got = wait::until("a completion", || carry().map(|()| host.cq.queue.pop()))?;
        expect_eq(
            "completed request and status",
            (got.wr_id, got.status),
            (id, 0),
        )
    };
    for round in 0..rounds {
        let data = near.fill(0..LEN);
        let (from, to) = (near.mr, far.mr);
        b.receive(round, &[to.sge(0..LEN)])?;
        for work in [
            SendWr::new(0, Operation::Send, &[from.sge(0..LEN)]),
            SendWr::new(1, Operation::Write(to.at(4000)), &[from.sge(0..LEN)]),
            SendWr::new(
                2,
                Operation::Read(to.at(4000)),
                &[from.sge(4000..4000 + LEN)],
            ),
            SendWr::new(
                3,
                Operation::FetchAdd(to.at(8000), 1),
                &[from.sge(8000..8008)],
            ),
        ] {
            a.post(work)?;
        }
        for id in 0..4 {
            expect(near, id)?;
        }
        expect(far, round)?;
        far.expect_memory(0, &data)?;
        near.expect_memory(4000, &data)?;
        near.expect_memory(8000, &round.bytes())?;
    }
    far.expect_memory(8000, &rounds.bytes())?;
    for host in net.hosts.iter() {
        host.cq.expect_no_more()?;
    }
    Ok(())
}

/// Connects by rdma_cm, which has to find the neighbour, and then moves data.
fn works(net: &TwoDevices, interface: &str, addresses: [&str; 2]) -> Result<()> {
    let subnet = net.subnet(interface, addresses)?;
    let address = (subnet.addresses[1], 7471).into();
    let (near, far) = (Channel::open()?, Channel::open()?);
    let listener = net.namespaces[1]
        .enter(|| far.id(RDMA_PS_TCP))?
        .serve(address)?;
    let client = near.id(RDMA_PS_TCP)?.reach(address)?;
    client.connect(rdma_ucm_conn_param::new(1, &[]))?;
    let (server, _) = listener.expect_request()?;
    server.accept(rdma_ucm_conn_param::new(2, &[]))?;
    client.expect(RDMA_CM_EVENT_CONNECT_RESPONSE)?;
    client.accept(rdma_ucm_conn_param::ZERO)?;
    server.expect(RDMA_CM_EVENT_ESTABLISHED)?;
    transfer(net, &subnet, 2, &mut || Ok(()))
}

/// Two devices connect and exchange data over IPv4.
fn ipv4(net: &TwoDevices) -> Result<()> {
    works(net, WIRE, IPV4)
}

/// The same over IPv6.
fn ipv6(net: &TwoDevices) -> Result<()> {
    works(net, WIRE, ["2001:db8::1", "2001:db8::2"])
}

/// The same within a VLAN.
fn vlan(net: &TwoDevices) -> Result<()> {
    works(net, &net.vlan()?, IPV4)
}

/// Transfers while `fault` befalls one frame, now and then. It is given the frames and that one's place.
fn survives(net: &TwoDevices, fault: fn(&mut Vec<Vec<u8>>, usize)) -> Result<()> {
    let subnet = net.subnet(WIRE, IPV4)?;
    let relay = net.relay(&subnet)?;
    let (mut faults, mut spared) = (0, true);
    transfer(net, &subnet, 8, &mut || {
        wait::until_idle()?;
        // Every other turn is spared, since a QP rightly gives up when all its retries fail.
        let mut hit = false;
        let mut heard = false;
        relay.carry(|frames| {
            heard |= !frames.is_empty();
            if spared && !hit && !frames.is_empty() && (faults == 0 || fastrand::bool()) {
                fault(frames, random::below(frames.len()));
                hit = true;
            }
        })?;
        faults += u32::from(hit);
        spared = if heard { !hit } else { spared };
        Ok(())
    })?;
    expect_that("some faults", faults > 0, faults)
}

/// RC makes up for lost requests, responses and acknowledgements.
fn loss(net: &TwoDevices) -> Result<()> {
    survives(net, |frames, at| drop(frames.remove(at)))
}

/// RC delivers in order when a packet is overtaken.
fn reordering(net: &TwoDevices) -> Result<()> {
    survives(net, |frames, at| frames[at..].rotate_left(1))
}

/// RC carries nothing out twice when a packet comes again.
fn duplicates(net: &TwoDevices) -> Result<()> {
    survives(net, |frames, at| frames.push(frames[at].clone()))
}
