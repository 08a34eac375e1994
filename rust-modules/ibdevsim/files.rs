// SPDX-License-Identifier: GPL-2.0-only

//! `ibdevsim/` in debugfs.

use crate::fabric::capture::Capture;
use crate::fabric::control::View;
use crate::platform::Storage;
use crate::rdma::control::{Directory, Session};
use crate::simulator::Simulator;
use kernel::prelude::*;
use kernel::sync::Arc;

const VIEWS: [View; 3] = [View::State, View::Faults, View::Traffic];

pub(crate) fn create(simulator: Arc<Simulator>) -> Result<Directory<Simulator>> {
    Directory::new(c"ibdevsim", simulator)?
        .with::<Control>(c"control")?
        .with::<Tap>(c"capture")?
        .with::<Snapshot<0>>(c"state")?
        .with::<Snapshot<1>>(c"faults")?
        .with::<Snapshot<2>>(c"traffic")
}

struct Control(Arc<Simulator>);

impl Session for Control {
    type Shared = Simulator;
    const MODE: u16 = 0o200;

    fn open(simulator: Arc<Simulator>) -> Result<Self> {
        Ok(Self(simulator))
    }

    fn write(&mut self, text: &str) -> Result {
        self.0.control(text).map(drop)
    }
}

/// One of [`VIEWS`], as it was when the file was opened.
struct Snapshot<const VIEW: usize>(Storage<u8>);

impl<const VIEW: usize> Session for Snapshot<VIEW> {
    type Shared = Simulator;
    const MODE: u16 = 0o400;

    fn open(simulator: Arc<Simulator>) -> Result<Self> {
        simulator.show(VIEWS[VIEW]).map(Self)
    }

    fn text(&mut self) -> Result<&[u8]> {
        Ok(&self.0)
    }
}

/// The packets from the opening of the file to its first read.
struct Tap {
    simulator: Arc<Simulator>,
    ended: Option<Capture>,
}

impl Session for Tap {
    type Shared = Simulator;
    const MODE: u16 = 0o400;

    fn open(simulator: Arc<Simulator>) -> Result<Self> {
        match simulator
            .engine
            .start_capture(Capture::new().ok_or(ENOMEM)?)
        {
            Some(_refused) => Err(EBUSY),
            None => Ok(Self {
                simulator,
                ended: None,
            }),
        }
    }

    fn text(&mut self) -> Result<&[u8]> {
        if self.ended.is_none() {
            self.ended = self.simulator.engine.end_capture();
        }
        self.ended.as_ref().map(Capture::bytes).ok_or(EINVAL)
    }
}

impl Drop for Tap {
    fn drop(&mut self) {
        let _ = self.text();
    }
}
