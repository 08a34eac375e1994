// SPDX-License-Identifier: GPL-2.0-only

//! The HCAs that are plugged in, and the carrying out of controls.

use crate::fabric::control::{Command, View};
use crate::fabric::subnet::ADAPTERS;
use crate::fabric::Error::{
    self as Refusal, Absent, Exhausted, Exists, Injected, Invalid, Unsupported,
};
use crate::platform::{self, Storage};
use crate::provider::{Engine, RegisteredHca};
use core::fmt;
use kernel::prelude::*;
use kernel::sync::{new_mutex, Arc, Mutex};

/// Room for the longest view, which is a full record of the traffic.
const MAX_VIEW_LEN: usize = 128 << 10;

#[pin_data]
pub(crate) struct Simulator {
    #[pin]
    hcas: Mutex<[Option<RegisteredHca>; ADAPTERS as usize]>,
    pub(crate) engine: Arc<Engine>,
}

/// Says why a control is refused, since an errno cannot.
fn explain(refusal: Refusal) -> Error {
    match refusal {
        Invalid(why) | Exhausted(why) | Absent(why) | Exists(why) | Unsupported(why) => {
            pr_info!("control refused: {}\n", why)
        }
        Injected(_) => {}
    }
    refusal.into()
}

impl Simulator {
    pub(crate) fn new() -> Result<Arc<Self>> {
        let engine = Arc::new(Engine::new()?, GFP_KERNEL)?;
        let simulator = pin_init!(Self {
            hcas <- new_mutex!([const { None }; ADAPTERS as usize]),
            engine,
        });
        Arc::pin_init(simulator, GFP_KERNEL)
    }

    /// Carries out one control, and returns the text of a `show`.
    pub(crate) fn control(&self, text: &str) -> Result<Storage<u8>> {
        let engine = &self.engine;
        match Command::parse(text).map_err(explain)? {
            Command::Add(index, limits) => {
                let mut hcas = self.hcas.lock();
                let hca = RegisteredHca::new(engine, index, limits)?.map_err(explain)?;
                hcas[usize::from(index)] = Some(hca);
            }
            Command::Remove(index) => {
                let mut hcas = self.hcas.lock();
                let hca = hcas[usize::from(index)].take();
                drop(hca.ok_or(Absent("no such adapter")).map_err(explain)?);
            }
            Command::Reset => {
                // Faults go first: clients leave their multicast groups on the way out, and wait
                // for that. A removal that a fault blocks also holds the lock.
                self.control("clear")?;
                let mut hcas = self.hcas.lock();
                hcas.iter_mut().rev().for_each(|hca| *hca = None);
                engine.reset();
            }
            Command::Wait(fault, hits, ms) => {
                if !engine.wait_for_hits(fault, hits, ms)?.map_err(explain)? {
                    return Err(crate::rdma::sync::timed_out());
                }
            }
            Command::Show(view) => return self.show(view),
            Command::Change(change) => engine.apply(change).map_err(explain)?,
        }
        Ok(Storage::new())
    }

    pub(crate) fn show(&self, view: View) -> Result<Storage<u8>> {
        let mut text = Text(platform::allocate(MAX_VIEW_LEN).ok_or(ENOMEM)?);
        self.engine.show(view, &mut text).map_err(|_| EFBIG)?;
        Ok(text.0)
    }
}

/// Text that is written under the lock, so it never grows its buffer.
struct Text(Storage<u8>);

impl fmt::Write for Text {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        if text.len() > self.0.capacity() - self.0.len() {
            return Err(fmt::Error);
        }
        self.0
            .extend_from_slice(text.as_bytes(), GFP_ATOMIC)
            .map_err(|_| fmt::Error)
    }
}
