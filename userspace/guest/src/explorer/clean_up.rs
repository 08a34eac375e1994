// SPDX-License-Identifier: GPL-2.0-only

//! Takes a guest back to its start, whatever a program has left. That also shows what has leaked.

use super::actors;
use crate::clients::{fabric, link, nldev};
use crate::executor::failslab;
use crate::executor::files;
use crate::fixtures::rxe;
use crate::harness::check::{Failure, verdict};
use crate::harness::wait;
use crate::sys::{self, module};
use anyhow::Result;
use ib_wire::control::Control;
use std::time::Duration;

/// Longer than the CM and TCP keep what a process has closed.
const LINGER: Duration = Duration::from_secs(200);

pub(super) struct Start {
    modules: Vec<String>,
    held: Vec<String>,
}

/// The kernel must make progress from here on.
pub(super) fn end_faults() {
    failslab::fail_none();
    let _ = fabric::try_control(Control::ClearAll);
}

/// The modules that have users other than modules.
fn held() -> Result<Vec<String>> {
    let held = |line: &str| {
        let [name, _, users, modules, ..] = Vec::from_iter(line.split(' '))[..] else {
            return None;
        };
        let modules = modules.matches(',').count() - modules.matches('[').count();
        (users.parse() != Ok(modules)).then(|| name.into())
    };
    let modules = sys::read_text("/proc/modules")?;
    Ok(modules.lines().filter_map(held).collect())
}

/// Whether the rxe device is there as a fixture makes it, and no other.
pub(super) fn has_only_rxe() -> bool {
    sys::list("/sys/class/infiniband").is_ok_and(|names| names == [rxe::NAME])
}

impl Start {
    pub fn note() -> Result<Self> {
        Ok(Self {
            modules: module::loaded()?,
            held: held()?,
        })
    }

    pub fn restore(&self) -> Result<()> {
        end_faults();
        crate::executor::close_unknown_files();
        // The program's namespaces die, and give their devices back.
        let _ = wait::until_idle();
        crate::fixtures::protocols::end_all();
        actors::remove_devices();
        let _ = fabric::reset();
        for name in link::names() {
            let _ = link::delete(&name);
        }
        let _ = nldev::share_devices(true);
        let settings = format!("{}/rdma_cm", sys::CONFIGFS);
        for name in sys::list(&settings).unwrap_or_default() {
            let _ = files::remove_folder(format!("{settings}/{name}"));
        }
        // The usual waits look too often for so long a time.
        let mut naps = (0..)
            .map(|doubling| Duration::from_millis(1 << doubling))
            .take_while(|nap| *nap < LINGER);
        while let Some(name) = held()?.into_iter().find(|name| !self.held.contains(name)) {
            let Some(nap) = naps.next() else {
                let message = format!(
                    "expected no user of {name} once its devices and files are gone, but it has one"
                );
                return verdict(Some(Failure::new(
                    format!("module {name} stays in use"),
                    message,
                )));
            };
            std::thread::sleep(nap);
        }
        let added = module::loaded()?.into_iter();
        for name in added.filter(|name| !self.modules.contains(name)) {
            files::unload_module(&name)?;
        }
        let left = module::loaded()?;
        for name in self
            .modules
            .iter()
            .rev()
            .filter(|name| !left.contains(name))
        {
            files::load_module(name, "")?;
        }
        Ok(())
    }
}
