// SPDX-License-Identifier: GPL-2.0-only

//! Requests and their responses, timeouts and retries.

use super::support::{drain_port, expect_no_more, expect_timed_out, queued, request};
use crate::tests::prelude::*;
use rustix::time::{ClockId, clock_gettime};
use std::time::Duration;

tests! {
    "umad.request" { devices: ["rxe", "sim"] }
    responses_find_their_agent {}
    stray_responses {}
    duplicate_tid {}
    unclaimed { guards: "IB/mad: Return error response for unsupported MADs" }
    timeout {}
    retries {}
    answered_retry {}
    unregister_cancels {}
}

/// The kernel owns the upper half of a transaction id, so agents may use the same lower half.
fn responses_find_their_agent(port: &Port) -> Result<()> {
    let clients = port.open()?;
    let umad = port.open()?;
    let server = umad.agent(Registration::SERVER)?;
    let agents = [
        clients.agent(Registration::CLIENT)?,
        clients.agent(Registration::CLIENT)?,
    ];
    let tid = fastrand::u64(..);
    let mut requests = Vec::new();
    for agent in agents {
        agent.request(
            port.address,
            Mad::new(MadHeader::request(class::VENDOR, method::GET, tid)),
        )?;
        requests.push((agent.id, umad.receive()?));
    }
    for (id, request) in requests.iter().rev() {
        server.answer(request)?;
        let response = clients.receive()?;
        expect_eq(
            "lower half of the transaction id",
            response.tid(),
            tid as u32,
        )?;
        expect_eq(
            "agent and status of a response",
            (response.header.agent, response.header.status),
            (*id, 0),
        )?;
    }
    Ok(())
}

/// A response with another id or class is dropped, and so is a second copy of the right one.
fn stray_responses(port: &Port) -> Result<()> {
    let client = port.open()?;
    let umad = port.open()?;
    let server = umad.agent(Registration::SERVER)?;
    client
        .agent(Registration::CLIENT)?
        .request(port.address, request(method::GET, 1))?;
    let received = umad.receive()?;
    let right = received.mad().response(0);

    server.send(
        port.address,
        Mad::new(MadHeader {
            tid: right.tid + 1,
            ..right
        }),
    )?;
    server.send(
        port.address,
        Mad::new(MadHeader {
            class: class::VENDOR + 2,
            ..right
        }),
    )?;
    expect_no_more(port, &client)?;
    server.answer(&received)?;
    expect_eq("response", client.receive()?.mad(), right)?;
    port.open()?
        .agent(Registration::CLIENT)?
        .answer(&received)?;
    expect_no_more(port, &client)
}

/// A request whose id and class are still in flight gives EINVAL.
fn duplicate_tid(port: &Port) -> Result<()> {
    let umad = port.open()?;
    let agent = umad.agent(Registration::CLIENT)?;
    // Nobody answers a Send, so each of these stays in flight.
    let write = |class, tid| {
        umad.write_duplicate(
            agent.request_header(port.address),
            Mad::new(MadHeader::request(class, method::SEND, tid)),
        )
    };
    expect_ok("a request", write(class::VENDOR, 1))?;
    expect_errno("the same id again", write(class::VENDOR, 1), Errno::EINVAL)?;
    expect_ok("another id", write(class::VENDOR, 2))?;
    expect_ok("the same id in another class", write(class::VENDOR + 2, 1))?;
    Ok(())
}

/// The kernel answers an unclaimed Get or Set with status 0x000c, and drops other methods.
fn unclaimed(port: &Port) -> Result<()> {
    let umad = port.open()?;
    let agent = umad.agent(Registration::CLIENT)?;
    for method in [
        method::SEND,
        method::GET,
        method::TRAP,
        method::SET,
        method::GET_TABLE,
    ] {
        agent.request(port.address, request(method, method.into()))?;
    }
    // Once for the requests, and once for the answers that they drew.
    drain_port(port)?;
    drain_port(port)?;
    let answers = queued(&umad)?;
    let got = answers
        .iter()
        .map(|answer| (answer.tid(), answer.mad().method, answer.mad().status));
    let expected = [1, 2].map(|tid| (tid, method::GET_RESPONSE, status::UNSUPPORTED_ATTRIBUTE));
    expect_eq(
        "id, method and status of the answers",
        got.collect(),
        expected.to_vec(),
    )
}

/// An unanswered request comes back with ETIMEDOUT and its MAD header, and not early.
fn timeout(port: &Port) -> Result<()> {
    let umad = port.open()?;
    let agent = umad.agent(Registration::CLIENT)?;
    // The MAD layer counts in ticks, which fall behind on a busy host. So does this clock.
    let now = || Duration::try_from(clock_gettime(ClockId::MonotonicCoarse));
    let start = now()?;
    agent.send_with(
        Header {
            timeout_ms: 60,
            ..agent.header(port.address)
        },
        request(method::SEND, 7),
    )?;
    let packet = umad.receive()?;
    expect_timed_out(&packet, 7)?;
    expect_eq("agent of a timeout", packet.header.agent, agent.id)?;
    expect_eq("MAD bytes of a timeout", packet.data.len(), MadHeader::LEN)?;
    let waited = now()? - start;
    expect_that(
        "no timeout before half its time",
        waited >= Duration::from_millis(30),
        waited,
    )
}

/// An unanswered request goes out once more for each retry and then times out, while another
/// completes (infiniband-exporter issue 12).
fn retries(port: &Port) -> Result<()> {
    let client = port.open()?;
    let umad = port.open()?;
    let agent = client.agent(Registration::CLIENT)?;
    let server = umad.agent(Registration::SERVER)?;
    for retries in [0, 1, 3] {
        let answered = 100 + retries;
        let ignored = retries;
        agent.request(port.address, request(method::GET, answered))?;
        let waiting = umad.receive()?;
        let header = Header {
            timeout_ms: 10,
            retries,
            ..agent.header(port.address)
        };
        agent.send_with(header, request(method::GET, ignored))?;
        server.answer(&waiting)?;

        let mut ends = [client.receive()?, client.receive()?];
        ends.sort_by_key(Packet::tid);
        expect_timed_out(&ends[0], ignored)?;
        expect_eq(
            "id and status of the other request",
            (ends[1].tid(), ends[1].header.status),
            (answered, 0),
        )?;
        drain_port(port)?;
        expect_eq(
            "copies of the unanswered request",
            queued(&umad)?.len(),
            1 + retries as usize,
        )?;
    }
    Ok(())
}

/// A retry is the same MAD, and an answer to it completes the request.
fn answered_retry(port: &Port) -> Result<()> {
    let client = port.open()?;
    let umad = port.open()?;
    let agent = client.agent(Registration::CLIENT)?;
    let server = umad.agent(Registration::SERVER)?;
    let header = Header {
        timeout_ms: 20,
        retries: 100_000,
        ..agent.header(port.address)
    };
    agent.send_with(header, request(method::GET, 1))?;
    let first = umad.receive()?;
    let retry = umad.receive()?;
    expect_bytes("the retry", &retry.data, &first.data)?;
    server.answer(&retry)?;
    let response = client.receive()?;
    expect_eq(
        "status and method",
        (response.header.status, response.mad().method),
        (0, method::GET_RESPONSE),
    )
}

/// Unregistering cancels an agent's requests: the next owner of its id hears nothing of them.
fn unregister_cancels(port: &Port) -> Result<()> {
    let client = port.open()?;
    let umad = port.open()?;
    let agent = client.agent(Registration::CLIENT)?;
    let server = umad.agent(Registration::SERVER)?;
    // A day: an unregistration that waits for the request is a hang.
    agent.send_with(
        Header {
            timeout_ms: 86_400_000,
            ..agent.header(port.address)
        },
        request(method::GET, 1),
    )?;
    let received = umad.receive()?;
    agent.unregister()?;
    expect_eq(
        "id of the next agent",
        client.agent(Registration::CLIENT)?.id,
        agent.id,
    )?;
    server.answer(&received)?;
    expect_no_more(port, &client)
}
