// SPDX-License-Identifier: GPL-2.0-only

//! Runs the model: one lock around it, workers that move messages, and an interrupt.
//!
//! Callbacks are made with the lock released, by the workers or by the interrupt. Those of different
//! objects may run at once.

use crate::fabric::control::{Dispatch, MAX_WORKERS};
use crate::fabric::faults::{Gate, Name};
use crate::fabric::{self, Fabric, Notice, Owner};
use crate::provider;
use crate::rdma::interrupt::{Handler, Interrupt};
use crate::rdma::panic::{LastWords, Notifier};
use crate::rdma::sync::{IrqLock, Signal};
use crate::rdma::work::{now_ms, Task, Worker};
use kernel::prelude::*;
use kernel::sync::Arc;

/// Steps before a worker lets others run. It is well below the receive queues of ib_mad and
/// IPoIB, so that they are refilled in time.
const BATCH: usize = 64;
/// Entries of the traffic record that a panic prints.
const LAST_ENTRIES: usize = 40;

struct State {
    fabric: KBox<Fabric>,
    /// The objects whose callbacks are under way.
    calling: [Option<Owner>; 2 * MAX_WORKERS],
    /// Those who wait to take an object away. No callback starts meanwhile.
    removers: u32,
    /// Counts wake-ups, so that the workers take turns.
    turn: usize,
}

impl State {
    /// A callback that may be made now, and its place in `calling`.
    fn begin_callback(&mut self) -> Option<(usize, Notice)> {
        let calling = &mut self.calling;
        let place = calling
            .iter()
            .position(Option::is_none)
            .filter(|_| self.removers == 0)?;
        let notice = self
            .fabric
            .take_notice_unless(|owner| calling.contains(&Some(owner)))?;
        calling[place] = Some(notice.owner());
        Some((place, notice))
    }

    fn next_worker(&mut self) -> usize {
        self.turn = self.turn.wrapping_add(1);
        self.turn % self.fabric.dispatch().workers
    }

    fn wants_interrupt(&self) -> bool {
        self.fabric.dispatch().interrupts && self.fabric.has_notice()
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

    fn end_callback(&self, place: usize) {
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
        while let Some((place, notice)) = self.state.with(State::begin_callback) {
            provider::call_back(notice);
            self.end_callback(place);
        }
    }
}

impl LastWords for Shared {
    fn say(&self) {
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
    Call(usize, Notice),
    Moved,
    /// Until this time, if there is one.
    Idle(Option<u64>),
}

impl Mover {
    fn step(state: &mut State) -> Step {
        let callback = |state: &mut State| {
            let (place, notice) =
                (!state.fabric.dispatch().interrupts).then(|| state.begin_callback())??;
            Some(Step::Call(place, notice))
        };
        // Callbacks come first, since they are what refills the receive queues.
        callback(state).unwrap_or_else(|| {
            if state.removers == 0 && state.fabric.step(now_ms(), &provider::MEMORY) {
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
                Step::Call(place, notice) => {
                    provider::call_back_from_task(notice);
                    self.shared.end_callback(place);
                }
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
pub(crate) struct Engine {
    workers: KVec<Worker<Mover>>,
    mover: Arc<Mover>,
    _last_words: Notifier<Shared>,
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
            _last_words: Notifier::register(shared)?,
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

    /// For verbs, in any context.
    pub(crate) fn with<R>(&self, f: impl FnOnce(&mut Fabric) -> R) -> R {
        self.with_and_wake(false, f)
    }

    /// For changes to the subnet, which may leave events, traps and released packets behind.
    pub(crate) fn change<R>(&self, f: impl FnOnce(&mut Fabric) -> R) -> R {
        self.with_and_wake(true, f)
    }

    /// For taking an object away: waits until no callback is under way. This sleeps.
    pub(crate) fn between_callbacks<R>(&self, f: impl FnOnce(&mut Fabric) -> R) -> R {
        let shared = &self.mover.shared;
        shared.with(|state| state.removers += 1);
        shared
            .callback_ended
            .wait(|| shared.with(|state| state.calling.iter().all(Option::is_none)));
        let result = shared.with(|state| {
            state.removers -= 1;
            f(&mut state.fabric)
        });
        self.change(|_| ());
        result
    }

    /// Sleeps for as long as a fault blocks this call.
    pub(crate) fn pass(&self, adapter: u8, gate: Gate) {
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

    /// Has those who wait on a fault look again, since it may be released or gone.
    pub(crate) fn wake_waiters(&self) {
        self.mover.shared.hits.notify();
    }
}
