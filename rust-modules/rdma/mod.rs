// SPDX-License-Identifier: GPL-2.0-only

//! Safe wrappers over the RDMA core, and over the few kernel services that its users need.
//!
//! Locks, waits and control files go through the C shim, not the `kernel` crate, whose versions of
//! them change even within a stable series.
//!
//! As in the `kernel` crate, the types do not know which context a caller is in. A function that
//! may sleep must not be called under a spinlock, and the `debug` flavour checks that.
//!
//! `cm.rs` is not listed here, since a module that includes it depends on `rdma_cm`.

#![allow(unsafe_code)]

pub mod bindings;
pub mod client;
pub mod control;
pub mod convert;
pub mod interrupt;
pub mod mad;
pub mod panic;
pub mod provider;
pub mod sync;
pub mod verbs;
pub mod work;
