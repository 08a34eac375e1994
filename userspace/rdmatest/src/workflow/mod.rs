// SPDX-License-Identifier: GPL-2.0-only

//! What the commands do, from plain options to plain results. Nothing here prints a report.

pub mod abi;
pub mod bisect;
pub mod exec;
pub mod explore;
pub mod known_issues;
pub mod mutate;
pub mod replay;
pub mod review;
pub mod run;
mod sanitizers;
mod series;

use crate::runner::Logs;
use std::io;

/// What a workflow has found. That holds even if it could not be `saved` in `logs`.
pub struct Finished<T> {
    pub found: T,
    pub logs: Logs,
    pub saved: io::Result<()>,
}

impl<T: serde::Serialize> Finished<T> {
    fn save(found: T, logs: Logs) -> Self {
        Self {
            saved: logs.save(&found),
            found,
            logs,
        }
    }
}
