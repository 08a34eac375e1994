// SPDX-License-Identifier: GPL-2.0-only

//! Send queues. A post only queues, and [`Fabric::step`] runs the queues in turn.

use super::super::faults::{Action, FaultId, Verb};
use super::super::packet::{corrupt, Fate, Packet, Piece, Transport};
use super::super::subnet::{Node, PKEYS};
use super::super::transit::Until;
use super::super::{require, Error, Fabric, Memory, Result, MAX_MESSAGE, PIECE};
use super::respond::Refusal;
use super::{Objects, QpId};
use crate::wire::grh::Grh;
use crate::wire::smp::{mtu_bytes, PERMISSIVE_LID};
use crate::wire::verbs::{
    access, Completion, Operation, QpKind, QpState, SendRequest, Sge, Status,
};

/// How a request has ended, with the bytes of its message. `Ok(None)` if it has not.
type Attempt = core::result::Result<Option<usize>, Status>;

/// How long a receiver may be without a buffer before that counts. The fabric is far faster than
/// an emulated CPU refills its queues, and IPoIB allows no retry at all.
const RNR_GRACE_MS: u64 = 1000;

/// How far the first request of a send queue has got.
#[derive(Clone, Copy, Default)]
pub(super) struct Progress {
    /// Whether the QP is in the ready queue.
    queued: bool,
    waiting: Option<Until>,
    /// The faults have seen this attempt already.
    screened: bool,
    /// Attempts that were not acknowledged.
    losses: u8,
    /// When the receiver was first found without a buffer.
    starved_since: Option<u64>,
}

impl Objects {
    fn make_ready(&mut self, id: QpId) {
        let qp = &mut self.qps[id];
        if qp.sends.len() != 0
            && self.moving.is_none_or(|(moving, _)| moving != id)
            && qp.progress.waiting.is_none()
            && !core::mem::replace(&mut qp.progress.queued, true)
        {
            self.ready.push(id);
        }
    }

    /// Has a message that is partly across sent again, if this QP, which is about to change, is one of its ends.
    pub(super) fn start_message_anew(&mut self, id: QpId) {
        let is_end = |sender: QpId| {
            sender == id || self.qps[sender].attributes.peer_qpn == self.qps[id].number
        };
        if let Some((sender, _)) = self.moving.filter(|&(sender, _)| is_end(sender)) {
            self.moving = None;
            self.make_ready(sender);
        }
    }

    fn wait(&mut self, id: QpId, until: Until) {
        self.qps[id].progress.waiting = Some(until);
        if let Until::Time(time) = until {
            self.next_timer = Some(self.next_timer.map_or(time, |next| next.min(time)));
        }
    }

    fn wake(&mut self, due: impl Fn(Until) -> bool) {
        self.next_timer = None;
        for place in self.qps.places() {
            let Some((id, qp)) = self.qps.at(place) else {
                continue;
            };
            match qp.progress.waiting {
                Some(until) if due(until) => {
                    self.qps[id].progress.waiting = None;
                    self.make_ready(id);
                }
                Some(until) => self.wait(id, until),
                None => {}
            }
        }
    }

    pub(in super::super) fn release(&mut self, fault: FaultId) {
        self.wake(|until| until == Until::Released(fault));
    }
}

impl Fabric {
    /// Posts a request. One with an operation that the adapter lacks, which is `None`, is only taken by a QP
    /// that will flush it.
    pub fn post_send(
        &mut self,
        id: QpId,
        request: SendRequest,
        operation: Option<Operation>,
        sges: &[Sge],
    ) -> Result {
        let qp = &self.objects.qps[id];
        self.faults.hit_verb(qp.adapter, Verb::PostSend)?;
        let is_allowed = |operation: Operation| match (qp.init.kind, operation) {
            (QpKind::Rc, _) => !operation.fetches() || qp.attributes.reads_out != 0,
            (
                QpKind::Uc,
                Operation::Write(_) | Operation::Register(..) | Operation::Invalidate(_),
            ) => true,
            _ => operation == Operation::Send,
        };
        match qp.state {
            QpState::Error | QpState::SendQueueError => {}
            QpState::ReadyToSend if !operation.is_some_and(is_allowed) => {
                return Err(Error::Invalid("the QP has no such operation"))
            }
            QpState::ReadyToSend if qp.init.kind.is_connected() => {}
            QpState::ReadyToSend => {
                require(
                    request.to.address.port == qp.port().number,
                    Error::Invalid("the address handle is another port's"),
                )?;
                require(
                    qp.init.kind != QpKind::Gsi || usize::from(request.to.pkey_index) < PKEYS,
                    Error::Invalid("no such P_Key index"),
                )?;
            }
            _ => return Err(Error::Invalid("the QP is not ready to send")),
        }
        self.objects.qps[id]
            .sends
            .post((request, operation.unwrap_or(Operation::Send)), sges)?;
        self.flush(id);
        self.objects.make_ready(id);
        Ok(())
    }

    /// Tries the first request of the queue whose turn it is.
    pub(in super::super) fn run_send_queue(
        &mut self,
        wire: &mut [u8],
        memory: &impl Memory,
    ) -> bool {
        let now = self.now_ms;
        if self.objects.next_timer.is_some_and(|time| time <= now) {
            self.objects
                .wake(|until| matches!(until, Until::Time(time) if time <= now));
        }
        let Some(id) = self.objects.ready.pop() else {
            return false;
        };
        self.objects.qps[id].progress.queued = false;
        self.advance(id, 0, wire, memory);
        true
    }

    /// Moves the next piece of the message that is partly across, if there is one.
    pub(in super::super) fn continue_message(
        &mut self,
        wire: &mut [u8],
        memory: &impl Memory,
    ) -> bool {
        let Some((id, offset)) = self.objects.moving.take() else {
            return false;
        };
        self.advance(id, offset, wire, memory);
        true
    }

    fn advance(&mut self, id: QpId, offset: usize, wire: &mut [u8], memory: &impl Memory) {
        match self.attempt(id, offset, wire, memory) {
            Ok(None) => {}
            Ok(Some(len)) => self.finish_send(id, Status::Success, len),
            Err(status) => self.finish_send(id, status, 0),
        }
        self.objects.make_ready(id);
    }

    /// Runs the first request of a QP, from byte `offset` of its message on.
    fn attempt(
        &mut self,
        id: QpId,
        offset: usize,
        wire: &mut [u8],
        memory: &impl Memory,
    ) -> Attempt {
        let Objects { qps, regions, .. } = &mut self.objects;
        let qp = &qps[id];
        let Some((request, operation)) = qp.sends.head() else {
            return Ok(None);
        };
        let done_locally =
            |done: Option<()>| done.map(|()| Some(0)).ok_or(Status::LocalQpOperation);
        let rights = match operation {
            Operation::Register(key, extent) => {
                return done_locally(regions.register(qp.init.domain, key, extent))
            }
            Operation::Invalidate(key) => {
                return done_locally(regions.invalidate(qp.init.domain, key))
            }
            _ if operation.fetches() => access::LOCAL_WRITE,
            _ => 0,
        };
        let connected = qp.init.kind.is_connected();
        let total = qp.sends.head_len(regions, rights)?;
        let lengths = match operation {
            Operation::FetchAdd(..) | Operation::CompareSwap(..) => 8..=8,
            _ if connected => 0..=MAX_MESSAGE,
            _ => 0..=self.subnet.port(qp.port()).mtu(),
        };
        if !lengths.contains(&total) {
            return Err(Status::LocalLength);
        }
        if qp.progress.losses > qp.attributes.retries {
            return Err(Status::RetryExceeded);
        }
        let payload = &mut wire[..PIECE.min(total - offset)];
        if operation.fetches() {
            payload.fill(0);
        } else {
            // As late as possible, so that KASAN sees a buffer that was freed too early.
            qp.sends.gather(regions, memory, offset, payload);
        }
        let piece = Piece {
            operation,
            is_reliable: qp.init.kind == QpKind::Rc,
            psn: qp.attributes.send_psn,
            mtu: mtu_bytes(qp.attributes.path_mtu),
            offset,
            total,
        };
        let packet = self.packet_for(id, &request, piece, payload.len());

        let screened = core::mem::replace(&mut self.objects.qps[id].progress.screened, true);
        let fault = (!screened).then(|| self.screen(&packet, payload)).flatten();
        match (fault, connected) {
            (Some((_, Action::SendError(status))), _) => return Err(status),
            (Some((fault, Action::Stall)), _) | (Some((fault, Action::Hold)), true) => {
                self.objects.wait(id, Until::Released(fault))
            }
            (Some((_, Action::Delay(ms))), true) => self
                .objects
                .wait(id, Until::Time(self.now_ms + u64::from(ms))),
            (Some((_, Action::Drop)), true) => return self.lose(id, piece),
            (_, true) => {
                return self.send_connected(
                    id,
                    &packet,
                    piece,
                    payload,
                    fault.map(|(_, action)| action),
                    memory,
                )
            }
            (_, false) => {
                self.launch(&packet, payload, fault, memory);
                return Ok(Some(total));
            }
        }
        Ok(None)
    }

    fn packet_for(&self, id: QpId, request: &SendRequest, piece: Piece, len: usize) -> Packet {
        let qp = &self.objects.qps[id];
        let own = &qp.attributes;
        let port = self.subnet.port(qp.port());
        let (address, qpn, transport) = match qp.init.kind {
            QpKind::Rc | QpKind::Uc => (own.address, own.peer_qpn, Transport::Connected(piece)),
            _ => {
                let qkey = if request.to.qkey >> 31 != 0 {
                    own.qkey
                } else {
                    request.to.qkey
                };
                (
                    request.to.address,
                    request.to.qpn,
                    Transport::Datagram { qkey },
                )
            }
        };
        let pkey = match qp.init.kind {
            QpKind::Smi => 0xffff,
            QpKind::Gsi => port.pkeys[usize::from(request.to.pkey_index)],
            QpKind::Rc | QpKind::Uc | QpKind::Ud => port.pkeys[usize::from(own.pkey_index)],
        };
        Packet {
            from: Node::Port(qp.port()),
            slid: if address.dlid == PERMISSIVE_LID {
                PERMISSIVE_LID
            } else {
                port.info.lid
            },
            dlid: address.dlid,
            sl: address.sl,
            grh: address.route.map(|route| Grh {
                traffic_class: route.traffic_class,
                flow_label: route.flow_label,
                // BTH, DETH and ICRC, and the immediate data. Only datagram QPs see a GRH.
                payload_len: (len.next_multiple_of(4) + 24 + request.immediate.map_or(0, |_| 4))
                    as u16,
                hop_limit: route.hop_limit,
                sgid: port.gid(qp.port().guid()),
                dgid: route.dgid,
                ..Grh::INFINIBAND
            }),
            pkey,
            source_qpn: qp.number,
            qpn,
            transport,
            immediate: request.immediate,
            solicited: request.solicited,
            len,
        }
    }

    fn send_connected(
        &mut self,
        id: QpId,
        packet: &Packet,
        piece: Piece,
        payload: &mut [u8],
        fault: Option<Action>,
        memory: &impl Memory,
    ) -> Attempt {
        let error = match fault {
            Some(Action::ReceiveError(status)) => Some(status),
            _ => None,
        };
        let is_corrupted = matches!(fault, Some(Action::Corrupt));
        if is_corrupted {
            corrupt(payload);
        }
        let result = match self.subnet.unicast(packet) {
            Ok(Node::Port(port)) => self.respond(port, packet, piece, payload, error, memory),
            Ok(Node::Switch) => Err(Refusal::Silent("no_qp")),
            Err(why) => Err(Refusal::Silent(why)),
        };
        if is_corrupted && piece.operation.fetches() {
            corrupt(payload);
        }
        let qp = &mut self.objects.qps[id];
        let fate = match result {
            Ok(()) => Fate::Delivered,
            Err(Refusal::Silent(why)) => Fate::Lost(why),
            Err(Refusal::Nak(status)) => Fate::Lost(status.name()),
            Err(Refusal::NotReady(_)) => Fate::Lost("no_buffer"),
        };
        // Once for a receiver that stays without a buffer.
        if qp.progress.starved_since.is_none() || fate != Fate::Lost("no_buffer") {
            self.traffic.record(self.now_ms, packet, payload, fate);
        }
        match result {
            Ok(()) => return self.acknowledge(id, piece, payload, memory),
            Err(Refusal::Nak(status)) if piece.is_reliable => return Err(status),
            Err(Refusal::NotReady(timer)) if piece.is_reliable => {
                let waited = self.now_ms - *qp.progress.starved_since.get_or_insert(self.now_ms);
                let retries = qp.attributes.rnr_retries;
                if retries != 7 && waited > RNR_GRACE_MS + u64::from(retries) * rnr_timer_ms(timer)
                {
                    return Err(Status::RnrRetryExceeded);
                }
                self.objects
                    .wait(id, Until::Time(self.now_ms + 1 + (waited >> 3).min(50)));
            }
            Err(_) => return self.lose(id, piece),
        }
        Ok(None)
    }

    /// Goes on after a piece that has arrived. `payload` has what the responder has returned.
    fn acknowledge(
        &mut self,
        id: QpId,
        piece: Piece,
        payload: &[u8],
        memory: &impl Memory,
    ) -> Attempt {
        let Objects {
            qps,
            regions,
            moving,
            ..
        } = &mut self.objects;
        if piece.operation.fetches() {
            qps[id]
                .sends
                .scatter(regions, memory, piece.offset, payload);
        }
        let done = piece.offset + payload.len();
        if done < piece.total {
            *moving = Some((id, done));
            return Ok(None);
        }
        qps[id].attributes.send_psn = piece.next_psn();
        Ok(Some(done))
    }

    /// An unreliable QP never hears of a loss. A reliable one sends the whole message again, after 4.096 us times
    /// two to the power of its timeout, or never if that is 0.
    fn lose(&mut self, id: QpId, piece: Piece) -> Attempt {
        let qp = &mut self.objects.qps[id];
        if !piece.is_reliable {
            qp.attributes.send_psn = piece.next_psn();
            return Ok(Some(piece.total));
        }
        (qp.progress.losses, qp.progress.screened) = (qp.progress.losses + 1, false);
        let ms = match qp.attributes.timeout {
            0 => 1 << 40,
            timeout => 1 + (4295_u64 << timeout >> 20),
        };
        self.objects.wait(id, Until::Time(self.now_ms + ms));
        Ok(None)
    }

    fn finish_send(&mut self, id: QpId, status: Status, len: usize) {
        let qp = &mut self.objects.qps[id];
        // A QP that sends to itself may have been flushed by its own receive.
        let Some((request, operation)) = qp.sends.pop() else {
            return;
        };
        let init = qp.init;
        qp.progress = Progress::default();
        if request.signalled || init.signal_all || status != Status::Success {
            self.complete(
                id,
                Completion {
                    id: request.id,
                    status,
                    opcode: operation.opcode(),
                    moved: len as u32,
                    arrival: None,
                },
                false,
            );
        }
        match (status, init.kind) {
            (Status::Success, _) => {}
            (_, QpKind::Rc) => self.enter_error(id),
            _ => {
                self.objects.qps[id].state = QpState::SendQueueError;
                self.flush(id);
            }
        }
    }
}

/// The time that an RNR timer's code stands for, rounded up to a power of two.
fn rnr_timer_ms(code: u8) -> u64 {
    let code = if code == 0 { 32 } else { code };
    1 << code.div_ceil(2).saturating_sub(6)
}
