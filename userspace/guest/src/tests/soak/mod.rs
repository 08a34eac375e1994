// SPDX-License-Identifier: GPL-2.0-only

//! `soak.*`: tests that take minutes, and run only when a glob names them.

mod faults;
mod gauges;
mod memory;

groups!("soak");
