// SPDX-License-Identifier: GPL-2.0-only

//! The transaction ids that a descriptor may still be sending.
//!
//! `ib_umad` refuses an id that is in flight, and frees one when its send completes, which can be
//! after the MAD or its response has been read. A test that used an id twice would blame the kernel
//! now and then. With this record it is an error of the test's, in every run.

use super::{Address, Header};
use ib_wire::mad::class;
use ib_wire::rmpp::RmppHeader;
use ib_wire::{Layout, MadHeader};
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

static DRAINS: AtomicU32 = AtomicU32::new(0);

/// Notes that every send so far has completed.
pub fn sends_have_completed() {
    DRAINS.fetch_add(1, Relaxed);
}

/// What makes two MADs of a class the same to `ib_umad`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Transaction {
    /// The kernel puts the agent in the upper half of the id.
    Request {
        agent: u32,
        tid: u32,
    },
    Response {
        to: Address,
        tid: u64,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Id {
    class: u8,
    transaction: Transaction,
}

impl Id {
    pub(super) fn of(header: &Header, data: &[u8]) -> Option<Self> {
        let mad = MadHeader::decode(data.get(..MadHeader::LEN)?);
        let transaction = if mad.is_response() {
            Transaction::Response {
                to: header.address,
                tid: mad.tid,
            }
        } else {
            Transaction::Request {
                agent: header.agent,
                tid: mad.tid as u32,
            }
        };
        // The segments of a message share their id.
        (!is_segment(mad.class, data)).then_some(Self {
            class: mad.class,
            transaction,
        })
    }
}

fn is_segment(class: u8, data: &[u8]) -> bool {
    matches!(
        class,
        class::SUBNET_ADMINISTRATION | class::VENDOR_OUI..=class::VENDOR_OUI_LAST
    ) && data
        .get(RmppHeader::OFFSET..RmppHeader::OFFSET + RmppHeader::LEN)
        .is_some_and(|header| RmppHeader::decode(header).active)
}

#[derive(Default)]
pub(super) struct SentIds {
    ids: Vec<Id>,
    /// [`DRAINS`] when `ids` was last emptied.
    drains: u32,
}

impl SentIds {
    /// Ends the test with no verdict if `id` may be in flight.
    pub(super) fn assert_free(&mut self, id: Id) {
        let drains = DRAINS.load(Relaxed);
        if std::mem::replace(&mut self.drains, drains) != drains {
            self.ids.clear();
        }
        assert!(
            !self.ids.contains(&id),
            "{id:?} may still be in flight: take another id, or call drain_port first"
        );
    }

    pub(super) fn add(&mut self, id: Id) {
        self.ids.push(id);
    }

    /// For a request whose timeout has been read.
    pub(super) fn remove(&mut self, id: Id) {
        self.ids.retain(|&sent| sent != id);
    }

    /// For an agent that is gone: the next one with its number gets other ids.
    pub(super) fn remove_agent(&mut self, gone: u32) {
        self.ids.retain(
            |id| !matches!(id.transaction, Transaction::Request { agent, .. } if agent == gone),
        );
    }
}
