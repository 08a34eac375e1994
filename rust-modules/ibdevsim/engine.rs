// SPDX-License-Identifier: GPL-2.0-only

//! Runs the model: one lock around it, and one worker that moves messages and makes callbacks.

use crate::fabric::faults::Name;
use crate::fabric::{self, Fabric};
use crate::provider;
use crate::rdma::sync::{IrqLock, Signal};
use crate::rdma::work::{now_ms, Task, Worker};
use kernel::prelude::*;
use kernel::sync::{new_mutex, Arc, Mutex};

/// Steps before the worker lets others run. It is well below the receive queues of ib_mad and
/// IPoIB, so that they are refilled in time.
const BATCH: usize = 64;

#[pin_data]
struct Shared {
    #[pin]
    fabric: IrqLock<KBox<Fabric>>,
    /// Held from taking a notice until its handler returns.
    #[pin]
    callbacks: Mutex<()>,
    hits: Signal,
}

impl Shared {
    fn with<R>(&self, f: impl FnOnce(&mut Fabric) -> R) -> R {
        let (result, news) = self
            .fabric
            .with(|fabric| (f(fabric), fabric.faults.take_news()));
        if news {
            self.hits.notify();
        }
        result
    }
}

impl Task for Shared {
    fn run(&self) -> Option<u32> {
        for _ in 0..BATCH {
            let _calling = self.callbacks.lock();
            let (worked, notice, timer) = self.with(|fabric| match fabric.take_notice() {
                None if fabric.step(now_ms(), &provider::MEMORY) => {
                    (true, fabric.take_notice(), None)
                }
                None => (false, None, fabric.next_timer()),
                notice => (true, notice, None),
            });
            if !worked {
                return timer.map(|time| time.saturating_sub(now_ms()).clamp(1, 60_000) as u32);
            }
            notice.into_iter().for_each(provider::call_back);
        }
        Some(0)
    }
}

/// The running fabric.
pub(crate) struct Engine {
    shared: Arc<Shared>,
    worker: Worker<Shared>,
}

impl Engine {
    pub(crate) fn new() -> Result<Self> {
        let fabric = KBox::new(Fabric::new().ok_or(ENOMEM)?, GFP_KERNEL)?;
        let shared = pin_init!(Shared {
            fabric <- crate::new_irq_lock!(c"ibdevsim fabric", fabric),
            callbacks <- new_mutex!(()),
            hits: Signal::new(),
        });
        let shared = Arc::pin_init(shared, GFP_KERNEL)?;
        Ok(Self {
            worker: Worker::new(c"ibdevsim", shared.clone())?,
            shared,
        })
    }

    /// For verbs, in any context.
    pub(crate) fn with<R>(&self, f: impl FnOnce(&mut Fabric) -> R) -> R {
        let (result, busy) = self
            .shared
            .with(|fabric| (f(fabric), fabric.has_queued_work()));
        if busy {
            self.worker.wake();
        }
        result
    }

    /// For changes to the subnet, which may leave events, traps and released packets behind.
    pub(crate) fn change<R>(&self, f: impl FnOnce(&mut Fabric) -> R) -> R {
        let result = self.shared.with(f);
        self.worker.wake();
        result
    }

    /// For taking an object away: waits until no callback is under way. This sleeps.
    pub(crate) fn between_callbacks<R>(&self, f: impl FnOnce(&mut Fabric) -> R) -> R {
        let _calling = self.shared.callbacks.lock();
        self.with(f)
    }

    /// Sleeps until a fault has `hits`, and returns whether that came within `ms`.
    pub(crate) fn wait_for_hits(
        &self,
        fault: Name,
        hits: u32,
        ms: u32,
    ) -> Result<fabric::Result<bool>> {
        let enough = || {
            self.shared
                .fabric
                .with(|fabric| fabric.faults.hits(fault))
                .map(|so_far| so_far >= hits)
        };
        self.shared
            .hits
            .wait_interruptibly(ms, || enough() != Ok(false))?;
        Ok(enough())
    }

    /// Has those who wait for hits look again, since their fault may be gone.
    pub(crate) fn wake_waiters(&self) {
        self.shared.hits.notify();
    }
}
