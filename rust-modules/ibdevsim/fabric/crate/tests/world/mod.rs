// SPDX-License-Identifier: GPL-2.0-only

//! A fabric with two HCAs and the memory behind them, for the property tests and the fuzzer.

use ib_wire::smp::PERMISSIVE_LID;
use ib_wire::verbs::*;
use ib_wire::Mad;
use ibdevsim_fabric::fabric::control::{Command, View};
use ibdevsim_fabric::fabric::subnet::{Limits, PortId};
use ibdevsim_fabric::fabric::verbs::{
    CompletionQueue, CqId, Domain, QpId, QpInit, QueuePair, Span, User, LOCAL_DMA_LKEY,
};
use ibdevsim_fabric::fabric::{Fabric, Memory, Result};
use std::cell::RefCell;

/// An SGE's address is an index into this.
pub struct Arena(pub RefCell<Vec<u8>>);

impl Memory for Arena {
    fn read(&self, from: Span, to: &mut [u8]) {
        let (start, len) = from.place();
        to.copy_from_slice(&self.0.borrow()[start as usize..][..len]);
    }

    fn write(&self, to: Span, from: &[u8]) {
        let (start, len) = to.place();
        self.0.borrow_mut()[start as usize..][..len].copy_from_slice(from);
    }
}

/// HCAs 0 and 1, with LIDs 2 and 4.
pub struct World {
    pub fabric: Fabric,
    pub arena: Arena,
    pub now: u64,
}

#[derive(Clone, Copy)]
pub struct Qp {
    pub id: QpId,
    pub domain: Domain,
    pub number: u32,
    pub cq: CqId,
}

impl World {
    pub fn new() -> Self {
        let arena = Arena(RefCell::new(
            (0..1 << 16).map(|index| (index % 251) as u8).collect(),
        ));
        let mut world = Self {
            fabric: Fabric::new().unwrap(),
            arena,
            now: 0,
        };
        ["add 0", "add 1"]
            .into_iter()
            .for_each(|text| world.control(text).unwrap());
        world
    }

    pub fn control(&mut self, text: &str) -> Result {
        match Command::parse(text)? {
            Command::Add(adapter, limits) => self.fabric.subnet.add_adapter(adapter, limits),
            Command::Remove(adapter) => self.fabric.remove_adapter(adapter),
            Command::Change(change) => self.fabric.apply(change),
            _ => Ok(()),
        }
    }

    pub fn show(&self) -> String {
        let mut text = String::new();
        [View::State, View::Faults, View::Traffic]
            .into_iter()
            .for_each(|view| self.fabric.show(view, &mut text).unwrap());
        text
    }

    /// Runs until nothing is left to do, at any time to come.
    pub fn settle(&mut self) {
        for _ in 0..100_000 {
            while self.fabric.take_callback_unless(|_| false).is_some() {}
            if !self.fabric.step(self.now, &self.arena) {
                let Some(time) = self.fabric.next_timer() else {
                    return;
                };
                self.now = time.max(self.now + 1);
            }
        }
        panic!("the fabric never comes to rest");
    }

    pub fn qp(&mut self, adapter: u8, kind: QpKind) -> Qp {
        self.qp_of(User::Kernel, adapter, kind)
    }

    pub fn qp_of(&mut self, user: User, adapter: u8, kind: QpKind) -> Qp {
        let domain = self.fabric.alloc_pd(adapter, user).unwrap();
        let limits = &Limits::DEFAULT;
        let size = QueueSize {
            requests: 64,
            sges: 4,
        };
        let owner = usize::from(adapter) * 8 + kind as usize;
        let cq = self
            .fabric
            .create_cq(&mut CompletionQueue::new(adapter, limits, owner, user, 256).ok())
            .unwrap();
        let init = QpInit {
            domain,
            kind,
            port: 1,
            send_cq: cq,
            receive_cq: cq,
            srq: None,
            send: size,
            receive: size,
            signal_all: true,
        };
        let (id, number) = self
            .fabric
            .create_qp(&mut QueuePair::new(adapter, limits, owner, init).ok())
            .unwrap();
        Qp {
            id,
            domain,
            number,
            cq,
        }
    }

    pub fn start(&mut self, qp: Qp, peer: Qp, dlid: u16) -> Destination {
        let address = AddressVector {
            port: 1,
            dlid,
            ..Default::default()
        };
        let changes = QpChanges {
            state: Some(QpState::ReadyToSend),
            port: Some(1),
            qkey: Some(ib_wire::mad::GSI_QKEY),
            address: Some(address),
            path_mtu: Some(3),
            peer_qpn: Some(peer.number),
            timeout: Some(8),
            retries: Some(1),
            access: Some(access::ALL),
            reads_in: Some(1),
            reads_out: Some(1),
            ..Default::default()
        };
        self.fabric.modify_qp(qp.id, &changes, |_, _| true).unwrap();
        Destination {
            address,
            qpn: peer.number,
            qkey: ib_wire::mad::GSI_QKEY,
            pkey_index: 0,
        }
    }

    /// A QP on each HCA, and the way from the first to the second.
    pub fn pair(&mut self, kind: QpKind) -> (Qp, Qp, Destination) {
        let a = self.qp(0, kind);
        let b = self.qp(1, kind);
        self.start(b, a, 2);
        (a, b, self.start(a, b, 4))
    }

    pub fn completions(&mut self, qp: Qp) -> Vec<Completion> {
        std::iter::from_fn(|| self.fabric.poll_cq(qp.cq))
            .map(|(_, completion)| completion)
            .collect()
    }
}

/// SGEs of these lengths, one byte apart, from `start` on.
pub fn sges(start: usize, lengths: &[u32]) -> Vec<Sge> {
    let place = |next: &mut u64, &len: &u32| {
        *next += u64::from(len) + 1;
        Some(Sge {
            address: *next - u64::from(len) - 1,
            len,
            lkey: LOCAL_DMA_LKEY,
        })
    };
    lengths.iter().scan(start as u64, place).collect()
}

/// Gives each MAD to the agents of a port, and sends it into the fabric. Panics if that breaks
/// anything that a restart of the subnet manager does not mend.
pub fn withstand(mads: impl IntoIterator<Item = Mad>) {
    let mut world = World::new();
    let qps = [QpKind::Smi, QpKind::Gsi].map(|kind| world.qp(0, kind));
    let ways = qps.map(|qp| world.start(qp, qp, 1));
    for mad in mads {
        let class = mad.0[1];
        let on = usize::from(class != 0x01 && class != 0x81);
        let mut to = ways[on];
        if class == 0x81 {
            to.address.dlid = PERMISSIVE_LID;
        }
        world.fabric.subnet.answer_at_port(
            PortId {
                adapter: 1,
                number: 1,
            },
            &mad,
        );
        world.arena.0.borrow_mut()[..Mad::LEN].copy_from_slice(&mad.0);
        world
            .fabric
            .post_send(
                qps[on].id,
                SendRequest {
                    to,
                    ..Default::default()
                },
                Some(Operation::Send),
                &sges(0, &[256]),
            )
            .unwrap();
        world.settle();
        world.show();
    }
    ["sm off", "sm on"]
        .into_iter()
        .for_each(|text| world.control(text).unwrap());
    assert_eq!(world.show().matches("state=active").count(), 2);
}
