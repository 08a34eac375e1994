// SPDX-License-Identifier: GPL-2.0-only

//! Codecs for InfiniBand management datagrams, the plain data of the verbs, and ibdevsim's controls.
//!
//! This code runs in 32-bit kernels too, so it uses no `u128` and no 64-bit division. Printing a
//! large `u64` in decimal is such a division.

pub mod cm;
pub mod control;
pub mod grh;
pub mod ipoib;
pub mod layout;
pub mod mad;
pub mod methods;
pub mod pcap;
pub mod pma;
pub mod rmpp;
pub mod sa;
pub mod smp;
pub mod subject;
pub mod transport;
pub mod verbs;

pub use layout::{Gid, Layout};
pub use mad::{Mad, MadHeader};
pub use methods::Methods;
