// SPDX-License-Identifier: GPL-2.0-only

//! Connecting through rdma_cm. On ibdevsim the address belongs to an IPoIB interface.

use crate::kunit_helpers::pair::{pattern, Pair, RC};
use crate::kunit_helpers::{Outcome, Test};
use crate::rdma::verbs::Endpoint;
use crate::rdma_cm::{kind, Event, Greeting, Id};
use crate::wire::cm::reason;
use crate::wire::subject::IPV4;
use crate::wire::verbs::{QpState, SendRequest, Status};
use core::borrow::Borrow;
use core::net::SocketAddrV4;
use core::ops::Deref;
use kernel::prelude::*;

crate::tests! {
    "verbs.cm" { devices: ["rxe", "sim"], manual_modules: ["ib_ipoib"] }
    connection { devices: ["rxe", "siw", "sim"] }
    rejection {}
    no_listener {}
    port_in_use { devices: ["rxe", "siw", "sim"] }
}

const HELLO: Greeting = *b"hello...";
const ANSWER: Greeting = *b"answer..";

fn server() -> SocketAddrV4 {
    SocketAddrV4::new(IPV4.into(), 0x1234)
}

fn expect(t: &Test<'_>, id: &Id, kind: u32) -> Outcome<Event> {
    let event = t.expect_some("an event of rdma_cm", id.next(t.timeout_ms))?;
    t.expect_eq("kind of an event", event.kind, kind)
        .map(|()| event)
}

fn listen() -> Result<Id> {
    let listener = Id::new()?;
    listener.listen(server()).map(|()| listener)
}

/// A client that has sent its request.
fn request(t: &Test<'_>) -> Outcome<Id> {
    let client = Id::new()?;
    client.resolve_address(server(), t.timeout_ms)?;
    expect(t, &client, kind::ADDRESS_RESOLVED)?;
    client.resolve_route(t.timeout_ms)?;
    expect(t, &client, kind::ROUTE_RESOLVED)?;
    client.endpoint(&t.port, RC)?;
    client.connect(&HELLO)?;
    Ok(client)
}

/// An end of a connection.
pub(crate) enum End {
    Plain(Endpoint),
    /// Its id has made its QP.
    Managed(Id),
}

impl Deref for End {
    type Target = Endpoint;

    fn deref(&self) -> &Endpoint {
        match self {
            Self::Plain(endpoint) => endpoint,
            Self::Managed(id) => id.made_endpoint().expect("an id with a QP"),
        }
    }
}

impl Borrow<Endpoint> for End {
    fn borrow(&self) -> &Endpoint {
        self
    }
}

/// Two ends that rdma_cm has connected, which on iWARP is the only way.
pub(crate) fn connect<'a>(t: &'a Test<'a>) -> Outcome<Pair<'a, End>> {
    let listener = listen()?;
    let client = request(t)?;
    expect(t, &listener, kind::REQUEST)?;
    listener.endpoint(&t.port, RC)?;
    listener.answer(true, &ANSWER)?;
    expect(t, &client, kind::ESTABLISHED)?;
    expect(t, &listener, kind::ESTABLISHED)?;
    Ok(Pair::of(t, [client, listener].map(End::Managed), true)?)
}

/// Each end gets the other's private data and messages. When either disconnects, both hear of it and are flushed.
fn connection(t: &Test<'_>) -> Outcome {
    for client_ends in [true, false] {
        let listener = listen()?;
        let client = request(t)?;
        t.expect_bytes(
            "the request's private data",
            &expect(t, &listener, kind::REQUEST)?.greeting,
            &HELLO,
        )?;
        let ends = [
            client.endpoint(&t.port, RC)?,
            listener.endpoint(&t.port, RC)?,
        ];
        listener.answer(true, &ANSWER)?;
        t.expect_bytes(
            "the reply's private data",
            &expect(t, &client, kind::ESTABLISHED)?.greeting,
            &ANSWER,
        )?;
        expect(t, &listener, kind::ESTABLISHED)?;

        let next = |end: usize| ends[end].wait(t.timeout_ms).map(|got| (got.id, got.status));
        for (from, to) in [(0, 1), (1, 0)] {
            ends[from].fill(0..3000, pattern)?;
            ends[to].receive(1, core::slice::from_ref(&(4096..8192)))?;
            ends[from].send(
                SendRequest {
                    id: 2,
                    signalled: true,
                    ..Default::default()
                },
                core::slice::from_ref(&(0..3000)),
            )?;
            t.expect_eq(
                "completions of a message",
                [next(to), next(from)],
                [Some((1, Status::Success)), Some((2, Status::Success))],
            )?;
            t.expect_bytes(
                "a message",
                &ends[to].read(4096..4096 + 3000)?,
                &ends[from].read(0..3000)?,
            )?;
        }

        ends.iter().try_for_each(|end| end.receive(3, &[]))?;
        let (first, second) = if client_ends {
            (&client, &listener)
        } else {
            (&listener, &client)
        };
        first.disconnect()?;
        expect(t, second, kind::DISCONNECTED)?;
        second.disconnect()?;
        expect(t, first, kind::DISCONNECTED)?;
        t.expect_eq(
            "completions after a disconnect",
            [next(0), next(1)],
            [Some((3, Status::Flushed)); 2],
        )?;
    }
    Ok(())
}

/// A rejected client gets the server's private data, and its QP stops.
fn rejection(t: &Test<'_>) -> Outcome {
    let listener = listen()?;
    let client = request(t)?;
    expect(t, &listener, kind::REQUEST)?;
    listener.answer(false, &ANSWER)?;
    let event = expect(t, &client, kind::REJECTED)?;
    t.expect_eq(
        "reason and private data",
        (event.status, event.greeting),
        (reason::CONSUMER.into(), ANSWER),
    )?;
    t.expect_eq(
        "the client's state",
        client.endpoint(&t.port, RC)?.state()?,
        QpState::Error,
    )
}

/// A request to a port where nobody listens, or listens no longer, is rejected.
fn no_listener(t: &Test<'_>) -> Outcome {
    for _ in 0..2 {
        t.expect_eq(
            "reason",
            expect(t, &request(t)?, kind::REJECTED)?.status,
            reason::INVALID_SERVICE_ID.into(),
        )?;
        drop(listen()?);
    }
    Ok(())
}

/// A port has one listener at a time.
fn port_in_use(t: &Test<'_>) -> Outcome {
    let first = listen()?;
    t.expect_eq(
        "whether a second listener is refused",
        listen().is_err(),
        true,
    )?;
    drop(first);
    Ok(listen().map(drop)?)
}
