// SPDX-License-Identifier: GPL-2.0-only

//! What every stage needs of the machine that it runs on.

pub mod cache;
pub mod files;
pub mod interrupt;
pub mod process;
pub mod progress;
pub mod text;
