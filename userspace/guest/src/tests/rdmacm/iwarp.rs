// SPDX-License-Identifier: GPL-2.0-only

//! Connections by the iWARP CM, on siw.

use super::support::*;
use crate::clients::uverbs::{Host, Interface};

tests! {
    "rdmacm.iwarp" { devices: ["siw"] }
    connection {}
    rejection {}
    no_such_qp {}
    dual_stack {}
}

/// siw hands the connection's socket to a QP, so each side needs one. Returns their numbers.
fn two_qps(device: &SoftDevice) -> Result<(Host, [u32; 2])> {
    let host = device.open(Interface::Write)?;
    let qpns = [
        host.qp(IB_UVERBS_QPT_RC)?.qpn,
        host.qp(IB_UVERBS_QPT_RC)?.qpn,
    ];
    Ok((host, qpns))
}

fn parameters(qpn: u32, data: &[u8]) -> rdma_ucm_conn_param {
    rdma_ucm_conn_param {
        responder_resources: 1,
        initiator_depth: 1,
        ..rdma_ucm_conn_param::new(qpn, data)
    }
}

/// Private data goes both ways at its own length, and both sides hear of the disconnection.
fn connection(device: &SoftDevice) -> Result<()> {
    for address in [IPV4, IPV6].map(SoftDevice::with_fresh_port) {
        let (_context, qpns) = two_qps(device)?;
        let (near, far) = (device.channel()?, device.channel()?);
        let (listener, client) = (
            far.id(RDMA_PS_TCP)?.serve(address)?,
            near.id(RDMA_PS_TCP)?.reach(address)?,
        );
        client
            .connect(parameters(qpns[0], &[1; 200]))
            .context("CONNECT")?;
        let (server, request) = listener.expect_request()?;
        expect_data(&request, &[1; 200], 200)?;
        server
            .accept(parameters(qpns[1], b"welcome"))
            .context("ACCEPT")?;
        server.expect(RDMA_CM_EVENT_ESTABLISHED)?;
        expect_data(&client.expect(RDMA_CM_EVENT_ESTABLISHED)?, b"welcome", 7)?;
        client.disconnect().context("DISCONNECT")?;
        client.expect(RDMA_CM_EVENT_DISCONNECTED)?;
        server.expect(RDMA_CM_EVENT_DISCONNECTED)?;
    }
    Ok(())
}

/// A client that the server rejects gets the server's words.
fn rejection(device: &SoftDevice) -> Result<()> {
    let address = SoftDevice::with_fresh_port(IPV4);
    let (_context, qpns) = two_qps(device)?;
    let (near, far) = (device.channel()?, device.channel()?);
    let (listener, client) = (
        far.id(RDMA_PS_TCP)?.serve(address)?,
        near.id(RDMA_PS_TCP)?.reach(address)?,
    );
    client
        .connect(parameters(qpns[0], &[]))
        .context("CONNECT")?;
    listener.expect_request()?.0.reject(b"not today")?;
    expect_data(
        &client.expect_with(RDMA_CM_EVENT_REJECTED, -libc::ECONNRESET)?,
        b"not today",
        9,
    )
}

/// A connection for a QP that does not exist is refused at once.
fn no_such_qp(device: &SoftDevice) -> Result<()> {
    let channel = device.channel()?;
    let client = channel.id(RDMA_PS_TCP)?.reach(IPV4)?;
    expect_errno(
        "CONNECT",
        client.connect(parameters(0x1234, &[])),
        Errno::EINVAL,
    )?;
    channel.expect_no_more()
}

/// A listener at the wildcard of IPv6 hears of a client that comes by IPv4.
fn dual_stack(device: &SoftDevice) -> Result<()> {
    let (_context, qpns) = two_qps(device)?;
    let address = SoftDevice::with_fresh_port(IPV4);
    let (near, far) = (device.channel()?, device.channel()?);
    let listener = far.id(RDMA_PS_TCP)?;
    listener.set(RDMA_OPTION_ID_AFONLY, 0)?;
    let listener = listener.serve((std::net::Ipv6Addr::UNSPECIFIED, address.port()).into())?;
    let client = near.id(RDMA_PS_TCP)?.reach(address)?;
    client
        .connect(parameters(qpns[0], b"data"))
        .context("CONNECT")?;
    let (_server, request) = listener.expect_request()?;
    expect_data(&request, b"data", 4)
}
