// SPDX-License-Identifier: GPL-2.0-only

//! The Cargo face of `../mod.rs`, which kernel modules include by path.

#![no_std]
#![forbid(unsafe_code)]

#[path = "../mod.rs"]
mod wire;
pub use wire::*;
