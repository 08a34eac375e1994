// SPDX-License-Identifier: GPL-2.0-only

//! A QP that sends and receives whole frames.

use crate::frames::Frame;
use crate::kunit_helpers::{Outcome, Test};
use crate::rdma::verbs::{Endpoint, EndpointConfig, MEMORY_LEN};
use crate::wire::grh::Grh;
use crate::wire::verbs::{
    Arrival, Destination, QpChanges, QpKind, QpState, QueueSize, SendRequest, Status,
};
use crate::wire::Layout;
use core::cell::RefCell;
use core::ops::Range;
use kernel::prelude::*;

/// The memory is cut into this many buffers. The last is for sending.
const BUFFERS: usize = 6;
const SENDING: usize = BUFFERS - 1;
/// The longest frame.
pub(crate) const BUFFER_LEN: usize = MEMORY_LEN / BUFFERS;

pub(crate) struct Received {
    pub(crate) frame: Frame,
    pub(crate) arrival: Arrival,
    pub(crate) grh: Option<Grh>,
}

pub(crate) struct Queue<'a> {
    t: &'a Test<'a>,
    pub(crate) endpoint: Endpoint,
    /// The room for a GRH before each frame.
    offset: usize,
    /// Oldest first. A frame that has been taken leaves a gap.
    received: RefCell<KVec<Option<Received>>>,
}

fn buffer(index: usize, len: usize) -> Range<usize> {
    index * BUFFER_LEN..index * BUFFER_LEN + len
}

impl<'a> Queue<'a> {
    /// Takes a new QP to Init with `changes`, and posts its receives.
    pub(crate) fn new(t: &'a Test<'a>, kind: QpKind, changes: QpChanges) -> Result<Self> {
        let queue = QueueSize {
            requests: BUFFERS as u32,
            sges: 1,
        };
        let endpoint = Endpoint::new(
            &t.port,
            EndpointConfig {
                kind,
                queue,
                completions: 2 * BUFFERS as u32,
                shared: false,
            },
        )?;
        endpoint.modify(QpChanges {
            state: Some(QpState::Init),
            port: Some(1),
            ..changes
        })?;
        (0..SENDING)
            .try_for_each(|index| endpoint.receive(index as u64, &[buffer(index, BUFFER_LEN)]))?;
        let offset = if kind == QpKind::Ud { Grh::LEN } else { 0 };
        Ok(Self {
            t,
            endpoint,
            offset,
            received: RefCell::new(KVec::new()),
        })
    }

    /// Takes the next completion, and returns whether it was the send's.
    fn poll(&self, awaited: &str) -> Outcome<bool> {
        let completion = self
            .t
            .expect_some(awaited, self.endpoint.wait(self.t.timeout_ms))?;
        self.t.expect_eq(
            "status of the peer's completion",
            completion.status,
            Status::Success,
        )?;
        let Some(arrival) = completion.arrival else {
            return Ok(true);
        };
        let index = completion.id as usize;
        let bytes = buffer(index, arrival.len as usize);
        let head = self.endpoint.read(buffer(index, Grh::LEN))?;
        let frame = self.endpoint.read(bytes.start + self.offset..bytes.end)?;
        let grh = arrival.has_grh.then(|| Grh::decode(&head));
        self.received.borrow_mut().push(
            Some(Received {
                frame,
                arrival,
                grh,
            }),
            GFP_KERNEL,
        )?;
        self.endpoint
            .receive(completion.id, &[buffer(index, BUFFER_LEN)])?;
        Ok(false)
    }

    /// Returns once the frame has arrived, if it ever does.
    pub(crate) fn send(&self, to: Destination, frame: &[u8]) -> Outcome {
        let bytes = buffer(SENDING, frame.len());
        self.endpoint.fill(bytes.clone(), |offset| frame[offset])?;
        self.endpoint.send(
            SendRequest {
                signalled: true,
                to,
                ..Default::default()
            },
            &[bytes],
        )?;
        while !self.poll("the peer's send to complete")? {}
        Ok(())
    }

    /// Waits for the oldest frame that is `wanted`.
    pub(crate) fn expect(&self, what: &str, wanted: impl Fn(&[u8]) -> bool) -> Outcome<Received> {
        // A subject that keeps sending other frames must not keep the test waiting for ever.
        for _ in 0..64 {
            let found = self
                .received
                .borrow_mut()
                .iter_mut()
                .find_map(|slot| slot.take_if(|received| wanted(&received.frame)));
            if let Some(received) = found {
                return Ok(received);
            }
            self.poll(what)?;
        }
        self.t.expect_some(what, None)
    }
}
