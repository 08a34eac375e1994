// SPDX-License-Identifier: GPL-2.0-only

//! What it takes to boot a guest of a saved run again.

use super::TestResult;
use crate::model::target::Flavour;
use crate::protocol::Side;
use serde::{Deserialize, Serialize};

/// Cases that ran in this order, in one guest, or in several if a guest was retired.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Batch {
    pub target: String,
    pub flavour: Flavour,
    /// Whether the target's full kernel was asked for.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub full: bool,
    pub seed: u64,
    /// Whether the same inputs always give the same console. That takes `icount` and one CPU.
    pub deterministic: bool,
    /// Whether the guests' clock counted instructions, and so did not follow the host's.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub icount: bool,
    pub cpus: u8,
    pub timeout_scale: f64,
    /// The seconds of `--duration`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub duration_s: Option<u64>,
    /// Whether its tests captured their packets, which changes their timing.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub pcap: bool,
    /// Whether its tests recorded their operations.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub traces: bool,
    /// The text of `--program`, if it has run that.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub program: Option<String>,
    /// The first line of its `--version`.
    pub qemu: String,
    /// Each as [`Batch::entry`] writes it.
    pub cases: Vec<String>,
    pub guests: Vec<GuestInfo>,
}

/// One guest of a batch.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct GuestInfo {
    /// It was given the cases from this index on.
    pub first: usize,
    /// The hash of its kernel, its initramfs and QEMU's arguments.
    pub inputs: String,
}

impl Batch {
    /// Results that have no `icount` call every such guest deterministic.
    pub fn is_real_time(&self) -> bool {
        !self.icount && !self.deterministic
    }

    /// One of `cases`.
    pub fn entry(name: &str, side: Side, iteration: u32) -> String {
        format!("{name} {side} {iteration}")
    }

    /// The inverse of [`Batch::entry`].
    pub fn parse_entry(entry: &str) -> Option<(&str, Side, u32)> {
        let (name, rest) = entry.split_once(' ')?;
        let (side, iteration) = rest.split_once(' ')?;
        Some((name, side.parse().ok()?, iteration.parse().ok()?))
    }

    /// The guest that gave `result`, if it is one of this batch.
    pub fn guest_of(&self, result: &TestResult) -> Option<&GuestInfo> {
        if (&self.target, self.flavour) != (&result.target, result.flavour) {
            return None;
        }
        let entry = Self::entry(result.test(), result.side, result.iteration);
        let index = self.cases.iter().position(|own| *own == entry)?;
        self.guests.iter().rfind(|guest| guest.first <= index)
    }
}
