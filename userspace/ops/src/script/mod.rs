// SPDX-License-Identifier: GPL-2.0-only

//! Operations as the lines of a program. `docs/programs.md` describes them.
//!
//! A number that the kernel has chosen is written as a symbol, such as `qp#1`, which an earlier
//! line has bound to a field of its answer. So a line means the same in every run.

mod data;
mod names;
mod read;
mod values;
mod write;

pub use names::{Made, Names, bindings};
pub use read::read;
pub use write::write;

use crate::Kind;

/// Gives the symbol for a number of some kind, if it has one.
pub type SymbolOf<'a> = &'a dyn Fn(Kind, u64) -> Option<String>;
/// Gives the number of a symbol, if that is bound.
pub type NumberOf<'a> = &'a dyn Fn(&str) -> Option<u64>;
