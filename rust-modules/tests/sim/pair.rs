// SPDX-License-Identifier: GPL-2.0-only

//! Two endpoints on two adapters, ready to talk.

use crate::kunit_helpers::{Outcome, Test};
use crate::rdma::client::{Address, Device, Port};
use crate::rdma::verbs::{Endpoint, Shape};
use crate::wire::verbs::{
    AddressVector, Arrival, Destination, QpChanges, QpKind, QpState, QueueSize, SendRequest, Status,
};
use core::ops::Range;
use kernel::prelude::*;

pub(crate) const QKEY: u32 = 0x1234_5678;
pub(crate) const UD: Shape = Shape {
    kind: QpKind::Ud,
    queue: QueueSize {
        requests: 8,
        sges: 3,
    },
    completions: 32,
    shared: false,
};
pub(crate) const RC: Shape = Shape {
    kind: QpKind::Rc,
    ..UD
};
/// Two packets short of the wrap.
const FIRST_PSN: u32 = 0xff_fffe;

/// `a` is on port 0/1, and `b` on port 1/1.
pub(crate) struct Pair<'a> {
    t: &'a Test<'a>,
    pub(crate) a: Endpoint,
    pub(crate) b: Endpoint,
}

/// Plugs adapter 1 in, with `limits`.
pub(crate) fn second_port(t: &Test<'_>, limits: &str) -> Result<Port> {
    match t.control(format_args!("add 1 {limits}")) {
        // The soak runs these tests on the adapters that carry its streams.
        Err(EEXIST) if limits.is_empty() => {}
        result => result?,
    }
    Device::open("ibdevsim1")?.port(1)
}

pub(crate) fn address(endpoint: &Endpoint) -> Result<AddressVector> {
    match endpoint.port.address()? {
        Address::Lid(dlid) => Ok(AddressVector {
            port: 1,
            dlid,
            ..Default::default()
        }),
        Address::Gid(..) => Err(EINVAL),
    }
}

pub(crate) fn to_state(state: QpState) -> QpChanges {
    QpChanges {
        state: Some(state),
        ..Default::default()
    }
}

/// Takes a UD QP from Reset to RTS.
pub(crate) fn start_ud(endpoint: &Endpoint, pkey_index: u16) -> Result {
    endpoint.modify(QpChanges {
        port: Some(1),
        pkey_index: Some(pkey_index),
        qkey: Some(QKEY),
        ..to_state(QpState::Init)
    })?;
    endpoint.modify(to_state(QpState::ReadyToReceive))?;
    endpoint.modify(QpChanges {
        send_psn: Some(0),
        ..to_state(QpState::ReadyToSend)
    })
}

/// Takes an RC QP from Reset to RTS: an MTU of 1024, and two retries of 4 ms.
fn start_rc(endpoint: &Endpoint, peer: &Endpoint, rnr_retries: u8) -> Result {
    endpoint.modify(QpChanges {
        port: Some(1),
        pkey_index: Some(0),
        access: Some(0),
        ..to_state(QpState::Init)
    })?;
    endpoint.modify(QpChanges {
        address: Some(address(peer)?),
        path_mtu: Some(3),
        peer_qpn: Some(peer.number()),
        receive_psn: Some(FIRST_PSN),
        reads_in: Some(0),
        rnr_timer: Some(1),
        ..to_state(QpState::ReadyToReceive)
    })?;
    endpoint.modify(QpChanges {
        send_psn: Some(FIRST_PSN),
        timeout: Some(10),
        retries: Some(2),
        rnr_retries: Some(rnr_retries),
        reads_out: Some(0),
        ..to_state(QpState::ReadyToSend)
    })
}

/// The bytes that every `a` starts with.
pub(crate) fn pattern(offset: usize) -> u8 {
    (offset % 251) as u8 + 1
}

impl<'a> Pair<'a> {
    pub(crate) fn new(t: &'a Test<'a>, shape: Shape) -> Result<Self> {
        Self::with_rnr_retries(t, shape, 0)
    }

    /// Seven retries mean no end to them.
    pub(crate) fn with_rnr_retries(t: &'a Test<'a>, shape: Shape, rnr_retries: u8) -> Result<Self> {
        let (a, b) = (
            Endpoint::new(&t.port, shape)?,
            Endpoint::new(&second_port(t, "")?, shape)?,
        );
        for (own, peer) in [(&a, &b), (&b, &a)] {
            if shape.kind == QpKind::Rc {
                start_rc(own, peer, rnr_retries)
            } else {
                start_ud(own, 0)
            }?;
        }
        a.fill(0..8192, pattern)?;
        Ok(Self { t, a, b })
    }

    /// A signalled SEND from `a` to `b`.
    pub(crate) fn request(&self, id: u64) -> Result<SendRequest> {
        let to = Destination {
            address: address(&self.b)?,
            qpn: self.b.number(),
            qkey: QKEY,
            pkey_index: 0,
        };
        Ok(SendRequest {
            id,
            signalled: true,
            to,
            ..Default::default()
        })
    }

    /// Posts a send of `a`'s first `len` bytes.
    pub(crate) fn post(&self, request: SendRequest, len: usize) -> Result {
        self.a.send(request, core::slice::from_ref(&(0..len)))
    }

    /// Sends, and waits for `status`. The message has then arrived, if it ever does.
    pub(crate) fn send(&self, request: SendRequest, len: usize, status: Status) -> Outcome {
        self.post(request, len)?;
        self.expect_next(&self.a, request.id, status).map(drop)
    }

    /// Posts a receive on `b`.
    pub(crate) fn receive(&self, id: u64, bytes: Range<usize>) -> Result {
        self.b.receive(id, &[bytes])
    }

    /// Waits for the next completion of `endpoint`.
    pub(crate) fn expect_next(
        &self,
        endpoint: &Endpoint,
        id: u64,
        status: Status,
    ) -> Outcome<Arrival> {
        let got = endpoint.wait(self.t.patience_ms);
        self.t.expect_eq(
            "id and status of a completion",
            got.map(|got| (got.id, got.status)),
            Some((id, status)),
        )?;
        Ok(got.and_then(|got| got.arrival).unwrap_or_default())
    }

    pub(crate) fn expect_nothing_arrived(&self) -> Outcome {
        self.t
            .expect_eq("completion at the receiver", self.b.poll(), None)
    }

    /// Checks that `b` holds `a`'s bytes from `first` on in `bytes`, and nothing just after them.
    pub(crate) fn expect_bytes(&self, bytes: Range<usize>, first: usize) -> Outcome {
        let got = self.b.read(bytes.start..bytes.end + 1)?;
        let expected = |offset| {
            if offset < bytes.len() {
                pattern(first + offset)
            } else {
                0
            }
        };
        self.t.expect_eq(
            "first wrong byte",
            (0..got.len()).find(|&offset| got[offset] != expected(offset)),
            None,
        )
    }
}
