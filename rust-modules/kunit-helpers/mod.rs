// SPDX-License-Identifier: GPL-2.0-only

//! KUnit tests that return a `Result`.
//!
//! A failed assertion of the `kernel` crate ends the thread without running destructors, which
//! leaves agents registered, and it prints neither value. These tests unwind by `?`, and are
//! marked as failed after their clean-up.

mod context;
mod fabric;
pub mod pair;
#[allow(unsafe_code)]
pub mod suite;

pub use context::{Failure, Outcome, Test};
