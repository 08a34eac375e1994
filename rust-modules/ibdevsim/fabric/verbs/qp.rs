// SPDX-License-Identifier: GPL-2.0-only

//! Queue pairs: their life and their states.

use super::super::faults::Verb;
use super::super::subnet::{Limits, PortId, PKEYS};
use super::super::{require, Callback, Error, Fabric, Owner, Result};
use super::queues::{WorkQueue, NO_MEMORY};
use super::send::Progress;
use super::{Attachment, CqId, Domain, Objects, QpId, SrqId, FULL, MAX_QPS};
use crate::wire::smp::{MULTICAST_LID, PERMISSIVE_LID};
use crate::wire::verbs::{
    AddressVector, Arrival, Completion, Event, Opcode, Operation, QpChanges, QpKind, QpState,
    QueueSize, SendRequest, Sge, Status,
};
use crate::wire::Gid;

/// The reads and atomics that a QP may have under way, as initiator and as responder.
pub const MAX_READS: u8 = 16;

/// What a QP is made with.
#[derive(Clone, Copy)]
#[allow(missing_docs)]
pub struct QpInit {
    pub domain: Domain,
    pub kind: QpKind,
    /// For QP0 and QP1, whose port is fixed.
    pub port: u32,
    pub send_cq: CqId,
    pub receive_cq: CqId,
    pub srq: Option<SrqId>,
    pub send: QueueSize,
    pub receive: QueueSize,
    pub signal_all: bool,
}

/// Declares [`Attributes`] from the fields that it shares with [`QpChanges`].
macro_rules! attributes {
    ($($name:ident: $type:ty,)*) => {
        #[derive(Clone, Copy, Default)]
        pub(super) struct Attributes {
            $(pub(super) $name: $type,)*
        }

        impl Attributes {
            fn with(self, changes: &QpChanges) -> Self {
                Self { $($name: changes.$name.unwrap_or(self.$name),)* }
            }

            fn describe(self, state: QpState) -> QpChanges {
                QpChanges { state: Some(state), $($name: Some(self.$name),)* }
            }
        }
    };
}

attributes! {
    port: u8,
    pkey_index: u16,
    qkey: u32,
    access: i32,
    address: AddressVector,
    path_mtu: u8,
    peer_qpn: u32,
    receive_psn: u32,
    send_psn: u32,
    timeout: u8,
    retries: u8,
    rnr_retries: u8,
    rnr_timer: u8,
    reads_out: u8,
    reads_in: u8,
}

/// A QP.
pub struct QueuePair {
    pub(super) adapter: u8,
    pub(super) owner: Owner,
    pub(super) number: u32,
    pub(super) init: QpInit,
    pub(super) state: QpState,
    pub(super) attributes: Attributes,
    pub(super) sends: WorkQueue<(SendRequest, Operation)>,
    pub(super) receives: WorkQueue<u64>,
    pub(super) progress: Progress,
    /// Whether a message has arrived since its last reset.
    pub(super) established: bool,
}

impl QueuePair {
    /// Allocates one, with exactly the sizes that are asked for.
    pub fn new(adapter: u8, limits: &Limits, owner: Owner, mut init: QpInit) -> Result<Self> {
        let most = QueueSize {
            requests: limits.max_qp_wr,
            sges: limits.max_sge,
        };
        if init.srq.is_some() {
            init.receive = QueueSize::default();
        }
        Ok(Self {
            adapter,
            owner,
            number: 0,
            init,
            state: QpState::Reset,
            attributes: Attributes::default(),
            sends: WorkQueue::new(init.domain, init.send, most)?,
            receives: WorkQueue::new(init.domain, init.receive, most)?,
            progress: Progress::default(),
            established: false,
        })
    }

    /// The QP's port, once the QP has left Reset.
    pub(super) fn port(&self) -> PortId {
        let number = if self.number < 2 {
            self.init.port as u8
        } else {
            self.attributes.port
        };
        PortId {
            adapter: self.adapter,
            number: number.max(1),
        }
    }

    pub(super) fn can_receive(&self) -> bool {
        matches!(
            self.state,
            QpState::ReadyToReceive | QpState::ReadyToSend | QpState::SendQueueError
        )
    }
}

impl Objects {
    fn special_slot(&mut self, port: PortId, qpn: u32) -> &mut Option<u16> {
        &mut self.special[usize::from(port.adapter)][usize::from(port.number - 1)][qpn as usize]
    }

    /// The QP that a packet for `qpn` finds at `port`.
    pub(super) fn find_qp(&mut self, port: PortId, qpn: u32) -> Option<QpId> {
        let place = if qpn < 2 {
            usize::from((*self.special_slot(port, qpn))?)
        } else {
            qpn as usize % MAX_QPS
        };
        let (id, qp) = self.qps.at(place)?;
        (qp.number == qpn && qp.port() == port && qp.can_receive()).then_some(id)
    }

    /// Drops a QP's requests, completions and callbacks without a word.
    pub(super) fn reset_qp(&mut self, id: QpId) {
        self.start_message_anew(id);
        let init = self.qps[id].init;
        self.purge(init.send_cq, id);
        self.purge(init.receive_cq, id);
        let qp = &mut self.qps[id];
        (qp.state, qp.attributes, qp.progress, qp.established) = (
            QpState::Reset,
            Attributes::default(),
            Progress::default(),
            false,
        );
        qp.sends.clear();
        qp.receives.clear();
        let owner = qp.owner;
        self.ready.retain(|ready| *ready != id);
        self.callbacks
            .retain(|due| !matches!(*due, Callback::Qp(own, _) if own == owner));
    }
}

impl Fabric {
    /// Adds a QP, and returns its id and its number.
    pub fn create_qp(&mut self, new: &mut Option<QueuePair>) -> Result<(QpId, u32)> {
        let qp = new.as_mut().ok_or(NO_MEMORY)?;
        let adapter = qp.adapter;
        let init = qp.init;
        self.admit(adapter, Verb::CreateQp, |usage, limits| {
            usage.qps < limits.max_qp
        })?;
        let objects = &mut self.objects;
        let cqs_are_own = [init.send_cq, init.receive_cq]
            .iter()
            .all(|&cq| objects.cqs[cq].adapter() == adapter);
        require(
            cqs_are_own
                && init
                    .srq
                    .is_none_or(|srq| objects.srqs[srq].adapter == adapter),
            Error::Invalid("a queue is another adapter's"),
        )?;

        let id = objects.qps.vacancy().ok_or(FULL)?;
        let place = objects.qps.place(id) as u16;
        qp.number = match init.kind {
            QpKind::Smi | QpKind::Gsi => {
                let slot = objects
                    .special_slot(self.subnet.port_id(adapter, init.port)?, init.kind as u32);
                require(
                    slot.is_none(),
                    Error::Exists("the port has that QP already"),
                )?;
                *slot = Some(place);
                init.kind as u32
            }
            QpKind::Rc | QpKind::Uc | QpKind::Ud => {
                // Never 0, and short of the multicast QPN.
                objects.generation = objects.generation % ((1 << 24) / MAX_QPS as u32 - 2) + 1;
                objects.generation * MAX_QPS as u32 + u32::from(place)
            }
        };
        let number = qp.number;
        let connected = qp.init.kind == QpKind::Rc;
        objects.qps.fill(id, new.take().ok_or(NO_MEMORY)?);
        objects.usage_mut(adapter).qps += 1;
        objects.usage_mut(adapter).rc_qps += u32::from(connected);
        Ok((id, number))
    }

    /// Whom the QP's callbacks are for.
    pub fn qp_owner(&self, id: QpId) -> Owner {
        self.objects.qps[id].owner
    }

    /// Removes a QP with its completions. Its memory is not touched again.
    pub fn destroy_qp(&mut self, id: QpId) -> Option<QueuePair> {
        let objects = &mut self.objects;
        objects.reset_qp(id);
        let qp = objects.qps.remove(id)?;
        let place = objects.qps.place(id) as u16;
        objects
            .special
            .as_flattened_mut()
            .as_flattened_mut()
            .iter_mut()
            .filter(|slot| **slot == Some(place))
            .for_each(|slot| *slot = None);
        let attached = objects
            .attachments
            .iter()
            .filter(|(_, attachment)| attachment.qp == id)
            .count() as u32;
        objects.attachments.retain(|attachment| attachment.qp != id);
        let usage = objects.usage_mut(qp.adapter);
        usage.qps -= 1;
        usage.rc_qps -= u32::from(qp.init.kind == QpKind::Rc);
        usage.attachments -= attached;
        if attached != 0 {
            self.violation(
                qp.adapter,
                format_args!("a QP is destroyed while attached to {attached} groups"),
            );
        }
        Some(qp)
    }

    /// Changes a QP, or refuses all of it. `is_legal` judges the step from one state to the next.
    pub fn modify_qp(
        &mut self,
        id: QpId,
        changes: &QpChanges,
        is_legal: impl FnOnce(QpState, QpState) -> bool,
    ) -> Result {
        let qp = &self.objects.qps[id];
        let adapter = qp.adapter;
        let old = qp.state;
        let state = changes.state.unwrap_or(qp.state);
        self.faults.hit_verb(adapter, Verb::ModifyQp)?;
        require(
            is_legal(old, state) && state != QpState::SendQueueError,
            Error::Invalid("no such transition"),
        )?;
        let new = qp.attributes.with(changes);
        changes
            .port
            .map(|port| self.subnet.port_id(adapter, port.into()))
            .transpose()?;
        changes
            .address
            .map(|address| self.check_address(adapter, &address))
            .transpose()?;
        let in_range = usize::from(new.pkey_index) < PKEYS
            && changes.path_mtu.is_none_or(|mtu| (1..=5).contains(&mtu))
            && new.peer_qpn.max(new.send_psn).max(new.receive_psn) < 1 << 24
            && new.timeout.max(new.rnr_timer) < 32
            && new.retries.max(new.rnr_retries) < 8
            && new.reads_in.max(new.reads_out) <= MAX_READS
            && (0..1 << 10).contains(&new.access);
        require(in_range, Error::Invalid("an attribute is out of range"))?;

        self.objects.qps[id].attributes = new;
        match state {
            QpState::Reset => self.objects.reset_qp(id),
            QpState::Error => self.enter_error(id),
            _ => self.objects.qps[id].state = state,
        }
        Ok(())
    }

    /// What a QP was made with, and all of its attributes.
    pub fn query_qp(&self, id: QpId) -> (QpInit, QpChanges) {
        let qp = &self.objects.qps[id];
        (qp.init, qp.attributes.describe(qp.state))
    }

    /// Flushes both queues. A QP on an SRQ leaves that alone, and says that it has taken its last.
    pub(super) fn enter_error(&mut self, id: QpId) {
        let qp = &mut self.objects.qps[id];
        let old = core::mem::replace(&mut qp.state, QpState::Error);
        let owner = qp.owner;
        let shares = qp.init.srq.is_some();
        self.flush(id);
        if shares && old != QpState::Error {
            self.objects.announce(Callback::Qp(owner, Event::LastWqe));
        }
    }

    /// Completes what a QP's state keeps from ever running, in order.
    pub(super) fn flush(&mut self, id: QpId) {
        let state = self.objects.qps[id].state;
        if !matches!(state, QpState::Error | QpState::SendQueueError) {
            return;
        }
        self.objects.start_message_anew(id);
        self.objects.qps[id].progress = Progress::default();
        self.objects.ready.retain(|ready| *ready != id);
        while let Some((request, operation)) = self.objects.qps[id].sends.pop() {
            self.complete(
                id,
                Completion {
                    id: request.id,
                    status: Status::Flushed,
                    opcode: operation.opcode(),
                    moved: 0,
                    arrival: None,
                },
                false,
            );
        }
        while let Some(request) = (state == QpState::Error)
            .then(|| self.objects.qps[id].receives.pop())
            .flatten()
        {
            self.complete(
                id,
                Completion {
                    id: request,
                    status: Status::Flushed,
                    opcode: Opcode::Receive,
                    moved: 0,
                    arrival: Some(Arrival::default()),
                },
                false,
            );
        }
    }

    /// Posts a receive.
    pub fn post_receive(&mut self, id: QpId, request: u64, sges: &[Sge]) -> Result {
        let qp = &mut self.objects.qps[id];
        self.faults.hit_verb(qp.adapter, Verb::PostRecv)?;
        require(
            qp.state != QpState::Reset && qp.init.srq.is_none(),
            Error::Invalid("the QP takes no receives"),
        )?;
        qp.receives.post(request, sges)?;
        self.flush(id);
        Ok(())
    }

    /// Has a UD QP receive a group's packets. Attaching twice is as good as once.
    pub fn attach(&mut self, qp: QpId, mgid: Gid, mlid: u16) -> Result {
        let adapter = self.objects.qps[qp].adapter;
        let kind = self.objects.qps[qp].init.kind;
        let attachment = Attachment { qp, mgid, mlid };
        require(
            kind == QpKind::Ud
                && mgid.is_multicast()
                && (MULTICAST_LID..PERMISSIVE_LID).contains(&mlid),
            Error::Invalid("no such group"),
        )?;
        if self
            .objects
            .attachments
            .iter()
            .any(|(_, old)| *old == attachment)
        {
            return Ok(());
        }
        self.admit(adapter, Verb::AttachMcast, |usage, limits| {
            usage.attachments < limits.max_mcast_attach
        })?;
        let id = self.objects.attachments.vacancy().ok_or(FULL)?;
        self.objects.attachments.fill(id, attachment);
        self.objects.usage_mut(adapter).attachments += 1;
        Ok(())
    }

    /// Undoes [`Fabric::attach`].
    pub fn detach(&mut self, qp: QpId, mgid: Gid, mlid: u16) -> Result {
        let found = self
            .objects
            .attachments
            .iter()
            .find(|(_, old)| **old == Attachment { qp, mgid, mlid });
        let (id, _) = found.ok_or(Error::Invalid("the QP is not attached"))?;
        self.objects.attachments.remove(id);
        self.objects
            .usage_mut(self.objects.qps[qp].adapter)
            .attachments -= 1;
        Ok(())
    }
}
