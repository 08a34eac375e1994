// SPDX-License-Identifier: GPL-2.0-only

//! The verdicts themselves, on real kernels with planted faults.
//!
//! These build kernels, so only `ci/test` runs them: it sets `RDMATEST_CACHE` and passes
//! `--ignored`.

mod builds;
mod crashes;
mod extended;
mod mutants;
mod regressions;
mod run;
mod scratch;
#[path = "../support/mod.rs"]
mod support;
