// SPDX-License-Identifier: GPL-2.0-only

//! Which agent's handlers the MAD layer calls, with what, and in which order.

use crate::kunit_helpers::{Outcome, Test};
use crate::rdma::mad::{Agent, Event, Registration, SendStatus};
use crate::wire::mad::{class, method};
use crate::wire::{Mad, MadHeader, Methods};
use kernel::prelude::*;

crate::tests! {
    "umad.routing" { devices: ["rxe", "sim"] }
    by_method {}
    by_random_masks {}
    response_before_completion {}
    trap_repress {}
    timeout {}
}

/// With one agent for each method, every request reaches its own.
fn by_method(t: &Test<'_>) -> Outcome {
    expect_routing(t, Methods::ALL.iter().map(Methods::only))
}

/// Two agents that share the methods at random each get their own.
fn by_random_masks(t: &Test<'_>) -> Outcome {
    let share: Methods = Methods::ALL
        .iter()
        .filter(|_| t.random() & 1 != 0)
        .collect();
    expect_routing(t, [share, !share].into_iter())
}

/// A response goes to the agent that asked, before its send completes, as `ib_mad.h` promises.
fn response_before_completion(t: &Test<'_>) -> Outcome {
    expect_answer_returns(t, method::GET, method::GET_RESPONSE)
}

/// TrapRepress goes to the sender of the trap, not to the owner of method 7.
fn trap_repress(t: &Test<'_>) -> Outcome {
    expect_answer_returns(t, method::TRAP, method::TRAP_REPRESS)
}

/// An unanswered request completes once, as timed out, and reports its retries.
fn timeout(t: &Test<'_>) -> Outcome {
    let client = Agent::register(&t.port, None)?;
    let request = MadHeader::request(class::VENDOR, method::SEND, client.tid(1));
    client.send(t.port.address()?, &Mad::new(request), 10, 2)?;
    t.expect_eq(
        "events of the sender",
        &wait(t, &client, 1)?[..],
        &[Event::Sent(request.tid, SendStatus::TimedOut, 2)],
    )
}

fn server(t: &Test<'_>, class: u8, methods: Methods) -> Result<Agent> {
    Agent::register(&t.port, Some(Registration::new(class, methods)))
}

fn wait(t: &Test<'_>, agent: &Agent, count: usize) -> Result<KVec<Event>> {
    agent.events(t.timeout_ms, |events| events.len() >= count)
}

fn expect_routing(t: &Test<'_>, masks: impl Iterator<Item = Methods>) -> Outcome {
    let mut servers = KVec::new();
    for mask in masks {
        servers.push((mask, server(t, class::VENDOR, mask)?), GFP_KERNEL)?;
    }
    let client = Agent::register(&t.port, None)?;
    let address = t.port.address()?;
    let send = |class, method| {
        client.send(
            address,
            &Mad::new(MadHeader::request(class, method, client.tid(0))),
            0,
            0,
        )
    };
    for method in Methods::ALL.iter() {
        send(class::VENDOR, method)?;
    }
    // A port handles its MADs in order, so all have been routed when this one arrives.
    let last = server(t, class::VENDOR + 1, Methods::ALL)?;
    send(class::VENDOR + 1, method::SEND)?;
    t.expect_eq("count of closing MADs", wait(t, &last, 1)?.len(), 1)?;

    for (mask, server) in &servers {
        let events = wait(t, server, 0)?;
        let got = events.iter().filter_map(|event| match event {
            Event::Received(header) => Some(header.method & !method::RESPONSE),
            Event::Sent(..) => None,
        });
        let expected = mask.iter().filter(|&method| method != method::TRAP_REPRESS);
        t.expect_eq::<Methods>("methods delivered", got.collect(), expected.collect())?;
    }
    Ok(())
}

fn expect_answer_returns(t: &Test<'_>, asked: u8, answered: u8) -> Outcome {
    let address = t.port.address()?;
    let server = server(t, class::VENDOR, Methods::ALL)?;
    let client = Agent::register(&t.port, None)?;
    let request = MadHeader::request(class::VENDOR, asked, client.tid(t.random()));
    client.send(address, &Mad::new(request), u16::MAX, 0)?;
    t.expect_eq(
        "events of the server",
        &wait(t, &server, 1)?[..],
        &[Event::Received(request)],
    )?;

    let answer = MadHeader {
        method: answered,
        ..request
    };
    server.send(address, &Mad::new(answer), 0, 0)?;
    let expected = [
        Event::Received(answer),
        Event::Sent(request.tid, SendStatus::Success, 0),
    ];
    t.expect_eq("events of the client", &wait(t, &client, 2)?[..], &expected)
}
