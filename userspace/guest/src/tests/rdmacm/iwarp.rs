// SPDX-License-Identifier: GPL-2.0-only

//! Connections by the iWARP CM, on siw.

use super::support::*;
use crate::uverbs::abi::{self as verbs, CreateCq, CreateQp, CreatedQp, QueueSizes};
use crate::uverbs::{self, Cq, Interface};

tests! {
    "rdmacm.iwarp" { devices: ["siw"], features: ["rxe_disassociate"] }
    connection {}
    rejection {}
    no_such_qp {}
}

/// siw hands the connection's socket to a QP, so each side needs one. Returns their numbers.
fn two_qps(device: &SoftDevice) -> Result<(uverbs::Context, [u32; 2])> {
    let context = uverbs::Context::open(device.name, Interface::Write)?;
    let pd = context.call(verbs::command::ALLOC_PD, ())?;
    let request = CreateCq {
        len: 4,
        ..Cq::USUAL
    };
    let ((cq, _), _): ((u32, u32), [u8; 16]) =
        context.call_driver(verbs::command::CREATE_CQ, request, ())?;
    let sizes = QueueSizes {
        sends: 1,
        receives: 1,
        send_sges: 1,
        receive_sges: 1,
        inline: 0,
    };
    let request = CreateQp {
        pd,
        send_cq: cq,
        receive_cq: cq,
        sizes,
        kind: verbs::RC,
        ..CreateQp::ZERO
    };
    let create =
        || context.call_driver::<CreatedQp, [u8; 32]>(verbs::command::CREATE_QP, request, ());
    let qpns = [create()?.0.qpn, create()?.0.qpn];
    Ok((context, qpns))
}

fn parameters(qpn: u32, data: &[u8]) -> Parameters {
    Parameters {
        reads_in: 1,
        reads_out: 1,
        ..Parameters::new(qpn, data)
    }
}

/// Private data goes both ways at its own length, and both sides hear of the disconnection.
fn connection(device: &SoftDevice) -> Result<()> {
    for mut address in [IPV4, IPV6] {
        // An earlier test's socket may linger on its port.
        address.set_port(fastrand::u16(10_000..30_000));
        let (_context, qpns) = two_qps(device)?;
        let (near, far) = (device.channel()?, device.channel()?);
        let (listener, client) = (far.id(TCP)?.serve(address)?, near.id(TCP)?.reach(address)?);
        client
            .connect(parameters(qpns[0], &[1; 200]))
            .context("CONNECT")?;
        let (server, request) = listener.expect_request()?;
        expect_data(&request, &[1; 200], 200)?;
        server
            .accept(parameters(qpns[1], b"welcome"))
            .context("ACCEPT")?;
        server.expect(event::ESTABLISHED)?;
        expect_data(&client.expect(event::ESTABLISHED)?, b"welcome", 7)?;
        client.disconnect().context("DISCONNECT")?;
        client.expect(event::DISCONNECTED)?;
        server.expect(event::DISCONNECTED)?;
    }
    Ok(())
}

/// A client that the server rejects gets the server's words.
fn rejection(device: &SoftDevice) -> Result<()> {
    let address = SocketAddr::new(IPV4.ip(), fastrand::u16(10_000..30_000));
    let (_context, qpns) = two_qps(device)?;
    let (near, far) = (device.channel()?, device.channel()?);
    let (listener, client) = (far.id(TCP)?.serve(address)?, near.id(TCP)?.reach(address)?);
    client
        .connect(parameters(qpns[0], &[]))
        .context("CONNECT")?;
    listener.expect_request()?.0.reject(b"not today")?;
    expect_data(
        &client.expect_with(event::REJECTED, -libc::ECONNRESET)?,
        b"not today",
        9,
    )
}

/// A connection for a QP that does not exist is refused at once.
fn no_such_qp(device: &SoftDevice) -> Result<()> {
    let channel = device.channel()?;
    let client = channel.id(TCP)?.reach(IPV4)?;
    expect_errno(
        "CONNECT",
        client.connect(parameters(0x1234, &[])),
        Errno::EINVAL,
    )?;
    channel.expect_no_more()
}
