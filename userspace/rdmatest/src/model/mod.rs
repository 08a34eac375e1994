// SPDX-License-Identifier: GPL-2.0-only

//! Plain data: targets, suites, tests, findings and results, and the files that hold them.

pub mod catalogue;
pub mod comparison;
pub mod config;
pub mod finding;
pub mod known_issues;
pub mod obstacle;
pub mod patterns;
pub mod rdma_code;
pub mod release;
pub mod results;
pub mod subject;
pub mod target;
