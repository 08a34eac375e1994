// SPDX-License-Identifier: GPL-2.0-only

//! Codecs for InfiniBand management datagrams.
//!
//! This code runs in 32-bit kernels too, so it uses no `u128` and no 64-bit division.

pub mod layout;
pub mod mad;
pub mod methods;
pub mod rmpp;

pub use layout::{Gid, Layout};
pub use mad::{Mad, MadHeader};
pub use methods::Methods;
