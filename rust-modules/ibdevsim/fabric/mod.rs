// SPDX-License-Identifier: GPL-2.0-only

//! The model: HCAs on one switch, with their queues, agents and faults.
//!
//! It knows nothing of the kernel. The caller holds one lock around it, gives it the time and the
//! memory that work requests name, and passes its [`Callback`]s on. Only constructors allocate, so
//! every method may run in atomic context.

pub mod capture;
mod collections;
pub mod control;
pub mod faults;
mod packet;
pub mod subnet;
mod traffic;
mod transit;
pub mod verbs;

use crate::platform::{self, Storage};
use crate::wire::verbs::Event;
use control::Dispatch;
use faults::Faults;
use subnet::Subnet;
use traffic::Traffic;
use transit::Parking;
use verbs::{Objects, Span};

/// Why an operation was refused, with a reason for people.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Error {
    Invalid(&'static str),
    /// A limit of the HCA, or a full queue.
    Exhausted(&'static str),
    Absent(&'static str),
    Exists(&'static str),
    Unsupported(&'static str),
    /// A fault, with the errno that it was given.
    Injected(u8),
}

/// The result of an operation.
pub type Result<T = ()> = core::result::Result<T, Error>;

/// `Ok` if `holds`.
fn require(holds: bool, otherwise: Error) -> Result {
    holds.then_some(()).ok_or(otherwise)
}

/// The caller's name for one of its objects. The model only hands it back.
pub type Owner = usize;

/// A callback that is due. It must be made with the lock released.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Callback {
    /// An armed CQ has a new entry.
    Completion(Owner),
    /// An event of a CQ.
    Cq(Owner, Event),
    /// An event of a QP.
    Qp(Owner, Event),
    /// An event of an SRQ.
    Srq(Owner, Event),
    /// An event of an HCA's port.
    Port(Owner, u8, Event),
}

impl Callback {
    /// The object whose handler is to be called.
    pub fn owner(self) -> Owner {
        let (Self::Completion(owner)
        | Self::Cq(owner, _)
        | Self::Qp(owner, _)
        | Self::Srq(owner, _)
        | Self::Port(owner, ..)) = self;
        owner
    }
}

/// The memory that work requests name.
pub trait Memory {
    /// Fills `to`, which is as long as `from`.
    fn read(&self, from: Span, to: &mut [u8]);
    /// Fills `to`, which is as long as `from`.
    fn write(&self, to: Span, from: &[u8]);
}

/// The longest message.
pub const MAX_MESSAGE: usize = 1 << 31;
/// The most bytes that one step moves. It is a multiple of every MTU.
const PIECE: usize = 1 << 17;

/// The whole simulation.
pub struct Fabric {
    /// Ports, the switch and the subnet manager.
    pub subnet: Subnet,
    /// What is to go wrong.
    pub faults: Faults,
    dispatch: Dispatch,
    objects: Objects,
    parking: Parking,
    traffic: Traffic,
    /// Holds the piece of a message that is in transit.
    wire: Storage<u8>,
    now_ms: u64,
    /// How often a user broke a rule that real hardware would not forgive.
    violations: u32,
}

impl Fabric {
    /// A switch with no HCAs, and the subnet manager on. `None` if memory is short.
    pub fn new() -> Option<Self> {
        Some(Self {
            subnet: Subnet::new()?,
            faults: Faults::new()?,
            dispatch: Dispatch::DEFAULT,
            objects: Objects::new()?,
            parking: Parking::new()?,
            traffic: Traffic::new()?,
            wire: platform::zeroed(PIECE)?,
            now_ms: 0,
            violations: 0,
        })
    }

    /// Moves at most one piece of a message. Returns whether there was anything to do.
    pub fn step(&mut self, now_ms: u64, memory: &impl Memory) -> bool {
        self.now_ms = now_ms;
        #[allow(clippy::mem_replace_with_default)] // Not every kernel's `KVVec` has a default.
        let mut wire = core::mem::replace(&mut self.wire, Storage::new());
        let worked = self.continue_message(&mut wire, memory)
            || self.send_trap()
            || self.resume_parked(&mut wire, memory)
            || self.run_send_queue(&mut wire, memory);
        self.wire = wire;
        worked
    }

    /// When [`Fabric::step`] will next have work that nobody has to ask for.
    pub fn next_timer(&self) -> Option<u64> {
        [self.parking.next_timer(), self.objects.next_timer]
            .into_iter()
            .flatten()
            .min()
    }

    /// Whether a post has left something for [`Fabric::step`] or [`Fabric::take_callback`].
    pub fn has_queued_work(&self) -> bool {
        self.objects.has_work()
    }

    /// How the controls want the caller to run the model.
    pub fn dispatch(&self) -> Dispatch {
        self.dispatch
    }

    /// Shows the latest `count` lines of the record of the traffic, after the port events before them.
    pub fn latest_traffic(&self, count: usize, mut show: impl FnMut(&dyn core::fmt::Display)) {
        self.traffic
            .events_before(count)
            .for_each(|line| show(&line));
        self.traffic.latest(count).for_each(|line| show(&line));
    }

    /// The capture that every packet goes into, if there is one. A reset leaves it alone.
    pub fn capture(&mut self) -> &mut Option<capture::Capture> {
        &mut self.traffic.capture
    }

    /// Whether a callback may be due.
    pub fn has_callback(&self) -> bool {
        self.objects.has_callback() || self.subnet.has_event()
    }

    /// The next callback that is due, to an object that is not `busy` with another.
    pub fn take_callback_unless(&mut self, busy: impl Fn(Owner) -> bool) -> Option<Callback> {
        if let Some(callback) = self.objects.take_callback(&busy) {
            return Some(callback);
        }
        let (owner, port, event) = self.subnet.take_event(busy)?;
        self.traffic.record_event(self.now_ms, port, event);
        Some(Callback::Port(owner, port.number, event))
    }

    fn violation(&mut self, adapter: u8, what: core::fmt::Arguments<'_>) {
        self.violations = self.violations.saturating_add(1);
        platform::complain(format_args!("ibdevsim{adapter}: {what}"));
    }
}
