// SPDX-License-Identifier: GPL-2.0-only

//! `sim.*`: the simulator's own conformance, seen through the kernel's interfaces.

groups!("sim");

pub use lifecycle::{Unloaded, rounds as reload_rounds};
