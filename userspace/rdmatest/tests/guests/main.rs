// SPDX-License-Identifier: GPL-2.0-only

//! The verdicts themselves, on real kernels with planted faults.
//!
//! These build kernels, so only `ci/test` runs them: it sets `RDMATEST_CACHE` and passes
//! `--ignored`.

mod abi_diff;
mod bisections;
mod builds;
mod bundles;
mod containment;
mod crashes;
mod debugging;
mod determinism;
mod exploring;
mod extended;
mod history;
mod mailed;
mod mutants;
mod own_tests;
mod patches;
mod prebuilt;
mod recipes;
mod regressions;
mod reviews;
mod run;
mod scratch;
mod second_faults;
mod series;
#[path = "../support/mod.rs"]
mod support;
mod um;
