// SPDX-License-Identifier: GPL-2.0-only

//! Runs the model: one lock around it, workers that move messages, and an interrupt.
//!
//! Callbacks are made with the lock released, by the workers or by the interrupt. Those of
//! different objects may run at once.

use crate::fabric::capture::Capture;
use crate::fabric::control::{Change, Dispatch, View, MAX_WORKERS};
use crate::fabric::faults::{Gate, Name};
use crate::fabric::verbs::Span;
use crate::fabric::{self, Callback, Fabric, Memory, Owner};
use crate::rdma::interrupt::{without_softirqs, Handler, Interrupt};
use crate::rdma::panic::{PanicHandler, PanicNotifier};
use crate::rdma::provider::{callbacks, VirtualDma};
use crate::rdma::sync::{IrqLock, Signal};
use crate::rdma::work::{now_ms, Task, Worker};
use core::fmt;
use kernel::prelude::*;
use kernel::sync::Arc;

/// Steps before a worker lets others run. It is well below the receive queues of ib_mad and
/// IPoIB, so that they are refilled in time.
const BATCH: usize = 64;
/// Entries of the traffic record that a panic prints.
const LAST_ENTRIES: usize = 40;

impl Memory for VirtualDma {
    fn read(&self, from: Span, to: &mut [u8]) {
        let (address, len) = from.place();
        VirtualDma::read(self, address, &mut to[..len]);
    }

    fn write(&self, to: Span, from: &[u8]) {
        let (address, len) = to.place();
        VirtualDma::write(self, address, &from[..len]);
    }
}

/// A callback that has begun.
///
/// # Invariants
///
/// The model made `callback`, and entry `place` of [`State::calling`] holds its owner.
struct Call {
    place: usize,
    callback: Callback,
}

struct State {
    fabric: KBox<Fabric>,
    /// The objects whose callbacks are under way.
    calling: [Option<Owner>; 2 * MAX_WORKERS],
    /// Those who wait for a callback to end, to take its object away.
    removers: u32,
    /// Counts wake-ups, so that the workers take turns.
    turn: usize,
}

impl State {
    /// Begins a callback, if one may be made now.
    fn begin_callback(&mut self) -> Option<Call> {
        let calling = &mut self.calling;
        let place = calling.iter().position(Option::is_none)?;
        let callback = self
            .fabric
            .take_callback_unless(|owner| calling.contains(&Some(owner)))?;
        calling[place] = Some(callback.owner());
        Some(Call { place, callback })
    }

    /// Moves at most one piece of a message. Returns whether there was anything to do.
    #[allow(unsafe_code)]
    fn move_message(&mut self) -> bool {
        // SAFETY: Only the model gets this value, and uses it only on a `Span`. By the invariant of
        // `Engine` its requests and its pages are the ones that the core has given, so those bytes
        // are lent. It writes only where the key allows that.
        let memory = unsafe { VirtualDma::new() };
        self.fabric.step(now_ms(), &memory)
    }

    fn next_worker(&mut self) -> usize {
        self.turn = self.turn.wrapping_add(1);
        self.turn % self.fabric.dispatch().workers
    }

    fn wants_interrupt(&self) -> bool {
        self.fabric.dispatch().interrupts && self.fabric.has_callback()
    }
}

#[pin_data]
struct Shared {
    #[pin]
    state: IrqLock<State>,
    hits: Signal,
    callback_ended: Signal,
}

impl Shared {
    fn with<R>(&self, f: impl FnOnce(&mut State) -> R) -> R {
        let (result, news) = self
            .state
            .with(|state| (f(state), state.fabric.faults.take_news()));
        if news {
            self.hits.notify();
        }
        result
    }

    /// Makes a callback, and ends it. The lock must not be held, since handlers post again.
    #[allow(unsafe_code)]
    fn call_back(&self, Call { place, callback }: Call, in_task: bool) {
        // SAFETY: The model names only objects that it holds, each with an event of its own kind,
        // and none before its ULP has put it to use. By the invariant of `Engine` the owner is that
        // object's handle. It is in `calling`, so no second callback of the object begins, and
        // `between_callbacks` holds the object's destruction back.
        let call = || unsafe {
            match callback {
                Callback::Completion(cq) => callbacks::completion(cq),
                Callback::Cq(cq, event) => callbacks::cq_event(cq, event),
                Callback::Qp(qp, event) => callbacks::qp_event(qp, event),
                Callback::Srq(srq, event) => callbacks::srq_event(srq, event),
                Callback::Port(hca, port, event) => callbacks::port_event(hca, port.into(), event),
            }
        };
        if in_task {
            // As after an interrupt, NAPI then runs at once and not in ksoftirqd.
            without_softirqs(call);
        } else {
            call();
        }
        let awaited = self.state.with(|state| {
            state.calling[place] = None;
            state.removers != 0
        });
        if awaited {
            self.callback_ended.notify();
        }
    }
}

impl Handler for Shared {
    fn handle(&self) {
        while let Some(call) = self.state.with(State::begin_callback) {
            self.call_back(call, false);
        }
    }
}

impl PanicHandler for Shared {
    fn on_panic(&self) {
        self.state.try_with(|state| {
            state.fabric.latest_traffic(LAST_ENTRIES, |entry| {
                pr_emerg!("{}\n", format_args!("{entry}"))
            })
        });
    }
}

/// What every worker runs.
struct Mover {
    shared: Arc<Shared>,
    interrupt: Interrupt<Shared>,
}

enum Step {
    Call(Call),
    Moved,
    /// Until this time, if there is one.
    Idle(Option<u64>),
}

impl Mover {
    fn step(state: &mut State) -> Step {
        let callback = |state: &mut State| {
            let call = (!state.fabric.dispatch().interrupts).then(|| state.begin_callback())??;
            Some(Step::Call(call))
        };
        // Callbacks come first, since they are what refills the receive queues.
        callback(state).unwrap_or_else(|| {
            if state.move_message() {
                callback(state).unwrap_or(Step::Moved)
            } else {
                Step::Idle(state.fabric.next_timer())
            }
        })
    }
}

impl Task for Mover {
    fn run(&self) -> Option<u32> {
        for _ in 0..BATCH {
            let (step, raise) = self
                .shared
                .with(|state| (Self::step(state), state.wants_interrupt()));
            if raise {
                self.interrupt.raise();
            }
            match step {
                Step::Call(call) => self.shared.call_back(call, true),
                Step::Moved => {}
                Step::Idle(timer) => {
                    return timer.map(|time| time.saturating_sub(now_ms()).clamp(1, 60_000) as u32)
                }
            }
        }
        Some(0)
    }
}

/// The running fabric.
///
/// # Invariants
///
/// Each [`Owner`] in the model is the handle that the core gave for that object or HCA, and leaves
/// the model within [`Engine::between_callbacks`] before the core frees it. Each request in the
/// model is one that was posted to that queue, each page one that the core mapped for that MR, and
/// each PD of a process is marked so. The methods that lend the model out are private to
/// `provider`, whose `hca` and `operations` keep this.
pub(crate) struct Engine {
    workers: KVec<Worker<Mover>>,
    mover: Arc<Mover>,
    _panic_notifier: PanicNotifier<Shared>,
}

impl Engine {
    pub(crate) fn new() -> Result<Self> {
        let fabric = KBox::new(Fabric::new().ok_or(ENOMEM)?, GFP_KERNEL)?;
        let state = State {
            fabric,
            calling: Default::default(),
            removers: 0,
            turn: 0,
        };
        let shared = pin_init!(Shared {
            state <- crate::new_irq_lock!(c"ibdevsim fabric", state),
            hits: Signal::new(),
            callback_ended: Signal::new(),
        });
        let shared = Arc::pin_init(shared, GFP_KERNEL)?;
        let mover = Arc::new(
            Mover {
                interrupt: Interrupt::new(shared.clone())?,
                shared: shared.clone(),
            },
            GFP_KERNEL,
        )?;
        let mut workers = KVec::new();
        for _ in 0..MAX_WORKERS {
            workers.push(Worker::new(c"ibdevsim", mover.clone())?, GFP_KERNEL)?;
        }
        Ok(Self {
            workers,
            mover,
            _panic_notifier: PanicNotifier::register(shared)?,
        })
    }

    fn with_and_wake<R>(&self, always: bool, f: impl FnOnce(&mut Fabric) -> R) -> R {
        let (result, worker, raise) = self.mover.shared.with(|state| {
            // A lone worker that also makes the callbacks goes on until nothing is queued.
            let awake =
                state.fabric.has_queued_work() && state.fabric.dispatch() == Dispatch::DEFAULT;
            let result = f(&mut state.fabric);
            let busy = always || !awake && state.fabric.has_queued_work();
            (
                result,
                busy.then(|| state.next_worker()),
                busy && state.wants_interrupt(),
            )
        });
        if raise {
            self.mover.interrupt.raise();
        }
        if let Some(worker) = worker {
            self.workers[worker].wake();
        }
        result
    }

    /// Lends the model to a verb, in any context.
    pub(super) fn with<R>(&self, f: impl FnOnce(&mut Fabric) -> R) -> R {
        self.with_and_wake(false, f)
    }

    /// Lends the model for a change to the subnet, which may leave events, traps and released
    /// packets behind.
    pub(super) fn change<R>(&self, f: impl FnOnce(&mut Fabric) -> R) -> R {
        self.with_and_wake(true, f)
    }

    /// Lends the model for taking objects away, once no callback of one that `is_going` is under
    /// way. As on an HCA, those of other objects go on. This sleeps.
    pub(super) fn between_callbacks<R>(
        &self,
        is_going: impl Fn(&Fabric, Owner) -> bool,
        mut remove: impl FnMut(&mut Fabric) -> R,
    ) -> R {
        let shared = &self.mover.shared;
        shared.with(|state| state.removers += 1);
        let result = shared.callback_ended.wait_for_value(|| {
            shared.with(|state| {
                let mut calling = state.calling.iter().flatten();
                if calling.any(|&owner| is_going(&state.fabric, owner)) {
                    return None;
                }
                state.removers -= 1;
                Some(remove(&mut state.fabric))
            })
        });
        self.change(|_| ());
        result
    }

    /// Sleeps for as long as a fault blocks this call.
    pub(super) fn pass(&self, adapter: u8, gate: Gate) {
        let shared = &self.mover.shared;
        if let Some(call) = shared.with(|state| state.fabric.faults.hit_gate(adapter, gate)) {
            shared.hits.wait(|| {
                shared
                    .state
                    .with(|state| state.fabric.faults.is_released(call))
            });
        }
    }

    /// Sleeps until a fault has `hits`, and returns whether that came within `ms`.
    pub(crate) fn wait_for_hits(
        &self,
        fault: Name,
        hits: u32,
        ms: u32,
    ) -> Result<fabric::Result<bool>> {
        let shared = &self.mover.shared;
        let enough = || {
            shared
                .state
                .with(|state| state.fabric.faults.hits(fault))
                .map(|so_far| so_far >= hits)
        };
        shared
            .hits
            .wait_interruptibly(ms, || enough() != Ok(false))?;
        Ok(enough())
    }

    /// Carries out a control that takes effect at once.
    pub(crate) fn apply(&self, change: Change) -> fabric::Result {
        self.change(|fabric| fabric.apply(change))?;
        // A fault that somebody waits on may be released or gone.
        self.mover.shared.hits.notify();
        Ok(())
    }

    /// Puts the subnet, the faults and the record of the traffic back as they were at the start.
    pub(crate) fn reset(&self) {
        self.change(Fabric::reset);
    }

    /// Starts `capture`, or gives it back if one is running already.
    pub(crate) fn start_capture(&self, capture: Capture) -> Option<Capture> {
        self.with(|fabric| match fabric.capture() {
            Some(_) => Some(capture),
            free => free.replace(capture),
        })
    }

    pub(crate) fn end_capture(&self) -> Option<Capture> {
        self.with(|fabric| fabric.capture().take())
    }

    /// Writes a view to `out`, which must not sleep.
    pub(crate) fn show(&self, view: View, out: &mut dyn fmt::Write) -> fmt::Result {
        self.with(|fabric| fabric.show(view, out))
    }
}
