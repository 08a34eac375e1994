// SPDX-License-Identifier: GPL-2.0-only

//! The life of each kind of object. A scenario closes its files as it ends, however it does.

use crate::clients::ucma::abi::*;
use crate::clients::uverbs::abi::*;
use crate::clients::uverbs::{Host as Verbs, Interface, Operation, SendWr};
use crate::fixtures::{Loopback, SoftDevice};
use crate::tests::prelude::*;
use rdmatest_ops::Record;

/// Makes a context with one object of each kind, and destroys some of them itself.
pub fn objects(device: &Loopback, interface: Interface) -> Result<()> {
    let host = device.open(interface)?;
    let _channel = host.context.create_comp_channel()?;
    host.srq(2)?;
    if device.driver == Driver::Rxe {
        host.create_ah(device.path)?;
        host.alloc_mw(IB_MW_TYPE_2)?;
    }
    host.qp(IB_UVERBS_QPT_RC)?.destroy()?;
    Ok(host.context.dereg_mr(host.mr.handle)?)
}

/// Connects two QPs of rxe, and moves checked data between them.
pub fn transfer(device: &Loopback) -> Result<()> {
    let host = device.open(Interface::Methods)?;
    let (a, _b) = device.pair(&host, IB_UVERBS_QPT_RC)?;
    let data = host.fill(0..600);
    a.post(SendWr::new(
        1,
        Operation::Write(host.mr.at(4000)),
        &[host.mr.sge(0..600)],
    ))?;
    host.cq.expect_done(1, IB_WC_RDMA_WRITE, 600)?;
    host.expect_memory(4000, &data)
}

/// Makes a connection by rdma_cm, and ends it. iWARP needs QPs for that, which `host` gives.
pub fn connection(device: &SoftDevice, host: Option<&Verbs>) -> Result<()> {
    let parameters = || {
        Ok::<_, anyhow::Error>(rdma_ucm_conn_param::new(
            host.map_or(Ok(fastrand::u32(2..1 << 24)), |host| {
                host.qp(IB_UVERBS_QPT_RC).map(|qp| qp.qpn)
            })?,
            b"data",
        ))
    };
    let address = SoftDevice::with_fresh_port(SoftDevice::IPV4);
    let (near, far) = (device.channel()?, device.channel()?);
    let (listener, client) = (
        far.id(RDMA_PS_TCP)?.serve(address)?,
        near.id(RDMA_PS_TCP)?.reach(address)?,
    );
    client.connect(parameters()?)?;
    let (server, request) = listener.expect_request()?;
    expect_bytes(
        "the private data",
        &request.conn().private_data[..4],
        b"data",
    )?;
    server.accept(parameters()?)?;
    if host.is_some() {
        client.expect(RDMA_CM_EVENT_ESTABLISHED)?;
    } else {
        client.expect(RDMA_CM_EVENT_CONNECT_RESPONSE)?;
        client.accept(rdma_ucm_conn_param::ZERO)?;
    }
    server.expect(RDMA_CM_EVENT_ESTABLISHED)?;
    client.disconnect()?;
    server.expect(RDMA_CM_EVENT_DISCONNECTED)?;
    Ok(())
}

/// Joins a multicast group.
pub fn group(device: &SoftDevice) -> Result<()> {
    let channel = device.channel()?;
    let id = channel.id(RDMA_PS_UDP)?;
    id.bind(SoftDevice::IPV4)?;
    id.join(([239, 1, 2, 3], 0).into())?;
    channel.expect(RDMA_CM_EVENT_MULTICAST_JOIN, 0, id.uid.wrapping_add(1))?;
    Ok(())
}

/// Registers two agents, of which one answers the other.
pub fn exchange(port: &Port) -> Result<()> {
    let (near, far) = (port.open()?, port.open()?);
    let client = near.agent(Registration::CLIENT)?;
    let server = far.register(Ioctl::Agent2, Registration::SERVER)?;
    let request = Mad::new(MadHeader::request(
        class::VENDOR,
        method::GET,
        fastrand::u32(..).into(),
    ));
    client.request(port.address, &request)?;
    let got = far.receive()?;
    expect_bytes(
        "the request",
        &got.data[MadHeader::LEN..],
        &request.0[MadHeader::LEN..],
    )?;
    server.answer(&got)?;
    let status = near.receive()?.header.status;
    refusal_if(true, expect_eq("status of the response", status, 0))?;
    server.unregister()
}

/// Plugs an HCA in, for the MAD layer, the SA and IPoIB to start on, and takes it out again.
pub fn adapter() -> Result<()> {
    control(Control::Add(0, Limits::DEFAULT))?;
    wait::until_idle().and(control(Control::Remove(0)))
}
