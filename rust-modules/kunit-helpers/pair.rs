// SPDX-License-Identifier: GPL-2.0-only

//! Two endpoints, ready to talk.

use super::{Outcome, Test};
use crate::rdma::client::{Address, Port};
use crate::rdma::verbs::{Endpoint, EndpointConfig};
use crate::wire::verbs::{
    AddressVector, Arrival, Destination, GlobalRoute, QpChanges, QpKind, QpState, QueueSize,
    SendRequest, Status,
};
use crate::wire::Gid;
use core::borrow::Borrow;
use core::ops::Range;
use kernel::prelude::*;

/// The Q_Key of every UD QP.
pub const QKEY: u32 = 0x1234_5678;
/// Small queues for datagrams.
pub const UD: EndpointConfig = EndpointConfig {
    kind: QpKind::Ud,
    queue: QueueSize {
        requests: 8,
        sges: 3,
    },
    completions: 32,
    shared: false,
};
/// Small queues for a connection.
pub const RC: EndpointConfig = EndpointConfig {
    kind: QpKind::Rc,
    ..UD
};
/// How two QPs are set up.
#[derive(Clone, Copy)]
#[allow(missing_docs)] // The rest are the attributes of `QpChanges`.
pub struct Tuning {
    /// Whether RoCE runs over IPv4, and not IPv6.
    pub ipv4: bool,
    pub first_psn: u32,
    pub path_mtu: u8,
    pub timeout: u8,
    pub retries: u8,
    /// Seven mean no end to them.
    pub rnr_retries: u8,
    pub access: i32,
    pub reads: u8,
}

impl Tuning {
    /// Two packets short of the PSN's wrap, with an MTU of 1024, and with retries enough for a slow host.
    pub const DEFAULT: Self = Self {
        ipv4: false,
        first_psn: 0xff_fffe,
        path_mtu: 3,
        timeout: 18,
        retries: 7,
        rnr_retries: 0,
        access: 0,
        reads: 0,
    };
}

/// `a` sends and `b` receives, unless a test says otherwise.
#[allow(missing_docs)]
pub struct Pair<'a, E = Endpoint> {
    t: &'a Test<'a>,
    ipv4: bool,
    pub a: E,
    pub b: E,
}

/// The way to `endpoint`'s port. On RoCE it holds only from that same port.
pub fn address(endpoint: &Endpoint, ipv4: bool) -> Result<AddressVector> {
    let plain = AddressVector {
        port: 1,
        ..Default::default()
    };
    Ok(match endpoint.port.address_in(ipv4)? {
        Address::Lid(dlid) => AddressVector { dlid, ..plain },
        Address::Gid(gid, sgid_index) => AddressVector {
            route: Some(GlobalRoute {
                dgid: Gid(gid),
                sgid_index,
                hop_limit: 64,
                ..Default::default()
            }),
            ..plain
        },
    })
}

/// A change of state and nothing else.
pub fn to_state(state: QpState) -> QpChanges {
    QpChanges {
        state: Some(state),
        ..Default::default()
    }
}

/// Takes a UD QP from Reset to RTS.
pub fn start_ud(endpoint: &Endpoint, pkey_index: u16) -> Result {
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

/// What takes an RC QP to Init, to RTR and to RTS.
pub fn rc_steps(peer: &Endpoint, tuning: Tuning) -> Result<[QpChanges; 3]> {
    Ok([
        QpChanges {
            port: Some(1),
            pkey_index: Some(0),
            access: Some(tuning.access),
            ..to_state(QpState::Init)
        },
        QpChanges {
            address: Some(address(peer, tuning.ipv4)?),
            path_mtu: Some(tuning.path_mtu),
            peer_qpn: Some(peer.number()),
            receive_psn: Some(tuning.first_psn),
            reads_in: Some(tuning.reads),
            rnr_timer: Some(1),
            ..to_state(QpState::ReadyToReceive)
        },
        QpChanges {
            send_psn: Some(tuning.first_psn),
            timeout: Some(tuning.timeout),
            retries: Some(tuning.retries),
            rnr_retries: Some(tuning.rnr_retries),
            reads_out: Some(tuning.reads),
            ..to_state(QpState::ReadyToSend)
        },
    ])
}

/// Takes two RC QPs from Reset to RTS.
pub fn connect(a: &Endpoint, b: &Endpoint, tuning: Tuning) -> Result {
    [(a, b), (b, a)].into_iter().try_for_each(|(own, peer)| {
        rc_steps(peer, tuning)?
            .into_iter()
            .try_for_each(|step| own.modify(step))
    })
}

/// The bytes that every `a` starts with.
pub fn pattern(offset: usize) -> u8 {
    (offset % 251) as u8 + 1
}

impl<'a> Pair<'a> {
    /// A pair with both ends on the port under test.
    pub fn new(t: &'a Test<'a>, config: EndpointConfig) -> Result<Self> {
        Self::tuned(t, config, Tuning::DEFAULT)
    }

    /// A pair with both ends on the port under test, and with a `tuning`.
    pub fn tuned(t: &'a Test<'a>, config: EndpointConfig, tuning: Tuning) -> Result<Self> {
        Self::towards(t, &t.port, config, tuning)
    }

    /// A pair with `b` on the port `far`.
    pub fn towards(
        t: &'a Test<'a>,
        far: &Port,
        config: EndpointConfig,
        tuning: Tuning,
    ) -> Result<Self> {
        let a = Endpoint::new(&t.port, config)?;
        let b = Endpoint::new(far, config)?;
        if config.kind == QpKind::Rc {
            connect(&a, &b, tuning)
        } else {
            start_ud(&a, 0).and(start_ud(&b, 0))
        }?;
        Self::of(t, [a, b], tuning.ipv4)
    }
}

impl<'a, E: Borrow<Endpoint>> Pair<'a, E> {
    /// A pair of ends that are ready.
    pub fn of(t: &'a Test<'a>, [a, b]: [E; 2], ipv4: bool) -> Result<Self> {
        a.borrow().fill(0..8192, pattern)?;
        Ok(Self { t, ipv4, a, b })
    }

    /// A signalled SEND from `a` to `b`.
    pub fn request(&self, id: u64) -> Result<SendRequest> {
        let to = Destination {
            address: address(self.b.borrow(), self.ipv4)?,
            qpn: self.b.borrow().number(),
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
    pub fn post(&self, request: SendRequest, len: usize) -> Result {
        self.a
            .borrow()
            .send(request, core::slice::from_ref(&(0..len)))
    }

    /// Sends, and waits for `status`. The message has then arrived, if it ever does.
    pub fn send(&self, request: SendRequest, len: usize, status: Status) -> Outcome {
        self.post(request, len)?;
        self.expect_next(self.a.borrow(), request.id, status)
            .map(drop)
    }

    /// Posts a receive on `b`.
    pub fn receive(&self, id: u64, bytes: Range<usize>) -> Result {
        self.b.borrow().receive(id, &[bytes])
    }

    /// Waits for the next completion of `endpoint`.
    pub fn expect_next(&self, endpoint: &Endpoint, id: u64, status: Status) -> Outcome<Arrival> {
        let got = endpoint.wait(self.t.timeout_ms);
        self.t.expect_eq(
            "id and status of a completion",
            got.map(|got| (got.id, got.status)),
            Some((id, status)),
        )?;
        Ok(got.and_then(|got| got.arrival).unwrap_or_default())
    }

    /// Waits for the next completion of `endpoint`, which must be an error. Returns which.
    pub fn expect_failure(&self, endpoint: &Endpoint, id: u64) -> Outcome<Status> {
        let got = self
            .t
            .expect_some("a failed completion", endpoint.wait(self.t.timeout_ms))?;
        self.t.expect_eq("id of a failed completion", got.id, id)?;
        self.t.check(
            got.status != Status::Success,
            format_args!("a request did not fail"),
            format_args!("expected an error, got success"),
        )?;
        Ok(got.status)
    }

    /// Checks that the next completions of `endpoint` are flushes of `ids`, and that there are no more.
    pub fn expect_flushed(&self, endpoint: &Endpoint, mut ids: Range<u64>) -> Outcome {
        ids.try_for_each(|id| self.expect_next(endpoint, id, Status::Flushed).map(drop))?;
        // This one comes after any that is flushed twice.
        endpoint.send(self.request(u32::MAX.into())?, &[])?;
        self.expect_next(endpoint, u32::MAX.into(), Status::Flushed)?;
        self.t
            .expect_eq("state after a flush", endpoint.state()?, QpState::Error)
    }

    /// Sends `len` bytes into a new receive, and checks that they arrive.
    pub fn carry(&self, id: u64, len: usize) -> Outcome<Arrival> {
        self.b.borrow().fill(0..len + 41, |_| 0)?;
        self.receive(id, 0..len + 40)?;
        self.send(self.request(id)?, len, Status::Success)?;
        let arrival = self.expect_next(self.b.borrow(), id, Status::Success)?;
        let start = if self.b.borrow().is_connected() {
            0
        } else {
            40
        };
        self.t
            .expect_eq("length of a message", arrival.len as usize, start + len)?;
        self.expect_bytes(start..start + len, 0).map(|()| arrival)
    }

    /// Checks that `b` has no completion.
    pub fn expect_nothing_arrived(&self) -> Outcome {
        self.t
            .expect_eq("completion at the receiver", self.b.borrow().poll(), None)
    }

    /// Checks that `b` holds `a`'s bytes from `first` on in `bytes`, and nothing just after them.
    pub fn expect_bytes(&self, bytes: Range<usize>, first: usize) -> Outcome {
        let got = self.b.borrow().read(bytes.start..bytes.end + 1)?;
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
