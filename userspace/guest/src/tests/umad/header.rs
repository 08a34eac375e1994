// SPDX-License-Identifier: GPL-2.0-only

//! The two header sizes, and the rules in `Documentation/infiniband/user_mad.rst` that pick one.

use super::support::{expect_request, random_request, request};
use crate::clients::umad::{Agent, Route};
use crate::tests::prelude::*;

tests! {
    "umad.header" { devices: ["rxe", "sim"], log_sets: ["umad_old_header"] }
    old_by_default {}
    enable_pkey { log_sets: [] }
    enable_pkey_too_late {}
    enable_pkey_after_refusal { log_sets: [] }
    agent2_first { log_sets: [] }
    agent2_second {}
    per_descriptor {}
    sender_address {}
    bytes {}
}

/// With neither ENABLE_PKEY nor REGISTER_AGENT2, headers have 56 bytes.
fn old_by_default(port: &Port) -> Result<()> {
    let umad = port.open_plain()?;
    expect_header_len(port, umad.agent(Registration::SERVER)?, OLD_HDR_LEN)
}

/// After ENABLE_PKEY, which may be repeated, headers have 64 bytes.
fn enable_pkey(port: &Port) -> Result<()> {
    let umad = port.open_plain()?;
    expect_ok("ENABLE_PKEY", umad.enable_pkey())?;
    expect_ok("a second ENABLE_PKEY", umad.enable_pkey())?;
    expect_header_len(
        port,
        umad.agent(Registration::SERVER)?,
        ib_user_mad_hdr::LEN,
    )
}

/// Once a descriptor has had an agent, ENABLE_PKEY gives EINVAL and changes nothing.
fn enable_pkey_too_late(port: &Port) -> Result<()> {
    let umad = port.open_plain()?;
    let agent = umad.agent(Registration::SERVER)?;
    expect_errno(
        "ENABLE_PKEY with an agent",
        umad.enable_pkey(),
        Errno::EINVAL,
    )?;
    agent.unregister()?;
    expect_errno(
        "ENABLE_PKEY after an agent",
        umad.enable_pkey(),
        Errno::EINVAL,
    )?;
    expect_header_len(port, umad.agent(Registration::SERVER)?, OLD_HDR_LEN)
}

/// A refused registration does not use a descriptor up: libibumad's fallback relies on that.
fn enable_pkey_after_refusal(port: &Port) -> Result<()> {
    let umad = port.open_plain()?;
    for ioctl in Ioctl::BOTH {
        let refused = umad.try_register(ioctl, Registration::vendor(0));
        expect_errno(&format!("{ioctl} with no OUI"), refused, Errno::EINVAL)?;
    }
    expect_ok("ENABLE_PKEY after refusals", umad.enable_pkey())?;
    expect_header_len(
        port,
        umad.agent(Registration::SERVER)?,
        ib_user_mad_hdr::LEN,
    )
}

/// REGISTER_AGENT2 as the first registration brings 64-byte headers, for later agents too.
fn agent2_first(port: &Port) -> Result<()> {
    let umad = port.open_plain()?;
    umad.register(Ioctl::Agent2, Registration::CLIENT)?;
    expect_errno(
        "ENABLE_PKEY after REGISTER_AGENT2",
        umad.enable_pkey(),
        Errno::EINVAL,
    )?;
    expect_header_len(
        port,
        umad.agent(Registration::SERVER)?,
        ib_user_mad_hdr::LEN,
    )
}

/// REGISTER_AGENT2 after REGISTER_AGENT leaves headers at 56 bytes.
fn agent2_second(port: &Port) -> Result<()> {
    let umad = port.open_plain()?;
    umad.agent(Registration::CLIENT)?;
    expect_header_len(
        port,
        umad.register(Ioctl::Agent2, Registration::SERVER)?,
        OLD_HDR_LEN,
    )
}

/// Descriptors with different header sizes talk to each other.
fn per_descriptor(port: &Port) -> Result<()> {
    let old = port.open_plain()?;
    let new = port.open()?;
    let client = old.agent(Registration::CLIENT)?;
    let server = new.agent(Registration::SERVER)?;
    let sent = random_request(method::GET, 1);
    client.request(port.address, &sent)?;
    let received = new.receive()?;
    expect_request(&received, &sent)?;
    let response = sent.with(0, &received.mad().response(0));
    server.send(received.header.address, &response)?;
    expect_bytes("the response", &old.receive()?.data, &response.0)
}

/// A header of either size names the sender's QP and port, in network byte order.
fn sender_address(port: &Port) -> Result<()> {
    for open in [Port::open_plain, Port::open] {
        let umad = open(port)?;
        umad.agent(Registration::SERVER)?
            .send(port.address, request(method::SEND, 1))?;
        let Header {
            status, address, ..
        } = umad.receive()?.header;
        expect_eq("status", status, 0)?;
        // The hop limit for the way back is the kernel's choice.
        let route = address.route.map(|route| Route {
            hop_limit: 64,
            ..route
        });
        expect_eq(
            "sender's address",
            Address { route, ..address },
            port.address,
        )?;
    }
    Ok(())
}

/// A header of either size holds nothing but its fields: whatever a received MAD has no use for is zero.
fn bytes(port: &Port) -> Result<()> {
    for open in [Port::open_plain, Port::open] {
        let umad = open(port)?;
        let mut read = [0xa5; 2 * Mad::LEN];
        umad.agent(Registration::SERVER)?
            .send(port.address, request(method::SEND, 1))?;
        umad.wait_readable()?;
        let len = expect_ok("read", umad.read(&mut read))?;
        let header_len = umad.header_len();
        let header = &read[..header_len];
        observe(
            format_args!("header of {header_len} bytes"),
            surface::hex(header),
        );

        let route = port.address.route.map(|route| Route {
            hop_limit: ib_user_mad_hdr::parse(header).hop_limit,
            ..route
        });
        let own = Header {
            address: Address {
                route,
                ..port.address
            },
            ..Header::default()
        };
        let expected = ib_user_mad_hdr {
            qkey: Record::ZERO,
            length: len as u32,
            ..own.into()
        }
        .bytes();
        expect_eq("length of a read", len, header_len + Mad::LEN)?;
        expect_bytes("the header", header, &expected[..header_len])?;
    }
    Ok(())
}

/// Sends a MAD to `agent` itself, and checks that both write and read use a header of `len` bytes.
fn expect_header_len(port: &Port, agent: Agent<'_>, len: usize) -> Result<()> {
    agent.umad.set_header_len(len);
    let sent = random_request(method::SEND, 1);
    agent.send(port.address, &sent)?;
    let packet = agent.umad.receive_up_to(2 * Mad::LEN)?;
    observe("read length", len + packet.data.len());
    expect_eq("length of a read", len + packet.data.len(), len + Mad::LEN)?;
    expect_eq(
        "length in the header",
        packet.header.length as usize,
        len + Mad::LEN,
    )?;
    expect_request(&packet, &sent)
}
