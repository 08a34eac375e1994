// SPDX-License-Identifier: GPL-2.0-only

//! The kernel's IPoIB driver on the simulated fabric: its fixtures, and traffic through them.

mod host;
mod interfaces;
mod subject;
pub mod traffic;
mod two_hosts;

pub use host::{Family, Host, Mode, Options};
pub use interfaces::{Interfaces, Sockets, wait_for_carrier};
pub use subject::Subject;
pub use two_hosts::TwoHosts;

use super::fabric;
use crate::harness::wait;
use crate::sys::module::Loaded;
use anyhow::Result;

/// The entries of the send ring, which cannot have fewer.
pub const SEND_RING: usize = 128;

/// Loads the driver, with `parameters` after ours.
pub fn load(parameters: &str) -> Result<Loaded> {
    // Full receive rings would take 16 MiB for each interface.
    Loaded::all(
        &["ib_cm", "ib_ipoib"],
        &format!("send_queue_size={SEND_RING} recv_queue_size=16 {parameters}"),
    )
}

/// Removes the HCAs and the driver.
pub fn unload(driver: Loaded) -> Result<()> {
    fabric::reset()?;
    wait::until_idle()?;
    driver.unload()
}

/// Waits until interfaces that have gone down can be removed or unloaded.
///
/// Two known issues make that unsafe earlier. `ipoib.removal.*` has their tests.
pub fn wait_until_stopped() -> Result<()> {
    wait::until_eq(
        "connections of stopped interfaces",
        || fabric::objects("rc_qps"),
        0,
    )?;
    wait::until_idle()
}
