// SPDX-License-Identifier: GPL-2.0-only

//! Send queues. A post only queues, and [`Fabric::step`] runs the queues in turn.

use super::super::faults::{Action, FaultId, Verb};
use super::super::packet::{Fate, Packet, Transport};
use super::super::subnet::{Node, PKEYS};
use super::super::transit::Until;
use super::super::{require, Error, Fabric, Memory, Result, MAX_MESSAGE};
use super::deliver::Refusal;
use super::{Id, Objects};
use crate::wire::grh::Grh;
use crate::wire::smp::{mtu_bytes, PERMISSIVE_LID};
use crate::wire::verbs::{Completion, QpKind, QpState, SendRequest, Sge, Status};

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
    fn make_ready(&mut self, id: Id) {
        let qp = &mut self.qps[id];
        if qp.sends.len() != 0
            && qp.progress.waiting.is_none()
            && !core::mem::replace(&mut qp.progress.queued, true)
        {
            self.ready.push(id);
        }
    }

    fn wait(&mut self, id: Id, until: Until) {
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
    /// Posts a request. One that is no SEND is only taken by a QP that will flush it, as draining
    /// needs.
    pub fn post_send(
        &mut self,
        id: Id,
        request: SendRequest,
        is_send: bool,
        sges: &[Sge],
    ) -> Result {
        let qp = &self.objects.qps[id];
        self.faults.hit_verb(qp.adapter, Verb::PostSend)?;
        match qp.state {
            QpState::Error | QpState::SendQueueError => {}
            QpState::ReadyToSend if !is_send => {
                return Err(Error::Invalid("the adapter has only SEND"))
            }
            QpState::ReadyToSend if qp.init.kind == QpKind::Rc => {}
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
        self.objects.qps[id].sends.post(request, sges)?;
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
        if let Some(status) = self.attempt(id, wire, memory).transpose() {
            self.finish_send(
                id,
                status.map_or_else(|status| status, |()| Status::Success),
            );
        }
        self.objects.make_ready(id);
        true
    }

    /// `Ok(None)` if the request has to wait.
    fn attempt(
        &mut self,
        id: Id,
        wire: &mut [u8],
        memory: &impl Memory,
    ) -> core::result::Result<Option<()>, Status> {
        let qp = &self.objects.qps[id];
        let Some(request) = qp.sends.head() else {
            return Ok(None);
        };
        let connected = qp.init.kind == QpKind::Rc;
        let len = qp.sends.head_len()?;
        if len
            > if connected {
                MAX_MESSAGE
            } else {
                self.subnet.port(qp.port()).mtu()
            }
        {
            return Err(Status::LocalLength);
        }
        if qp.progress.losses > qp.attributes.retries {
            return Err(Status::RetryExceeded);
        }
        // As late as possible, so that KASAN sees a buffer that was freed too early.
        let payload = &mut wire[..len];
        qp.sends.gather(memory, payload);
        let packet = self.packet_for(id, &request, len);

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
            (Some((_, Action::Drop)), true) => self.await_timeout(id),
            (_, true) => {
                return self.send_connected(
                    id,
                    &packet,
                    payload,
                    fault.map(|(_, action)| action),
                    memory,
                )
            }
            (_, false) => {
                self.launch(&packet, payload, fault, memory);
                return Ok(Some(()));
            }
        }
        Ok(None)
    }

    fn packet_for(&self, id: Id, request: &SendRequest, len: usize) -> Packet {
        let qp = &self.objects.qps[id];
        let own = &qp.attributes;
        let port = self.subnet.port(qp.port());
        let (address, qpn, transport) = match qp.init.kind {
            QpKind::Rc => (
                own.address,
                own.peer_qpn,
                Transport::Connected {
                    psn: own.send_psn,
                    mtu: mtu_bytes(own.path_mtu),
                },
            ),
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
            QpKind::Rc | QpKind::Ud => port.pkeys[usize::from(own.pkey_index)],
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
        id: Id,
        packet: &Packet,
        payload: &[u8],
        fault: Option<Action>,
        memory: &impl Memory,
    ) -> core::result::Result<Option<()>, Status> {
        let error = match fault {
            Some(Action::ReceiveError(status)) => Some(status),
            _ => None,
        };
        let result = match self.subnet.unicast(packet) {
            Ok(Node::Port(port)) => self.receive_connected(port, packet, payload, error, memory),
            Ok(Node::Switch) => Err(Refusal::Silent("no_qp")),
            Err(why) => Err(Refusal::Silent(why)),
        };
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
            Ok(()) => {
                qp.attributes.send_psn = (qp.attributes.send_psn + packet.count()) & 0xff_ffff;
                return Ok(Some(()));
            }
            Err(Refusal::Nak(status)) => return Err(status),
            Err(Refusal::Silent(_)) => self.await_timeout(id),
            Err(Refusal::NotReady(timer)) => {
                let waited = self.now_ms - *qp.progress.starved_since.get_or_insert(self.now_ms);
                let retries = qp.attributes.rnr_retries;
                if retries != 7 && waited > RNR_GRACE_MS + u64::from(retries) * rnr_timer_ms(timer)
                {
                    return Err(Status::RnrRetryExceeded);
                }
                self.objects
                    .wait(id, Until::Time(self.now_ms + 1 + (waited >> 3).min(50)));
            }
        }
        Ok(None)
    }

    /// Waits 4.096 us times two to the power of the QP's timeout, or for ever if that is 0.
    fn await_timeout(&mut self, id: Id) {
        let qp = &mut self.objects.qps[id];
        (qp.progress.losses, qp.progress.screened) = (qp.progress.losses + 1, false);
        let ms = match qp.attributes.timeout {
            0 => 1 << 40,
            timeout => 1 + (4295_u64 << timeout >> 20),
        };
        self.objects.wait(id, Until::Time(self.now_ms + ms));
    }

    fn finish_send(&mut self, id: Id, status: Status) {
        let qp = &mut self.objects.qps[id];
        // A QP that sends to itself may have been flushed by its own receive.
        let Some(request) = qp.sends.pop() else {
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
