// SPDX-License-Identifier: GPL-2.0-only

//! How init times the jobs of a plan. All times are by the guest's clock.

use super::words::{Malformed, Words};
use std::time::Duration;

/// The limits of a plan's jobs, and what varies their interleaving.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Timing {
    /// Chooses the moments at which init interrupts a job.
    pub seed: u64,
    /// How often init shows the host that the guest is alive, while a job runs.
    pub heartbeat: Duration,
    /// After how long each job counts as hung.
    pub limits: Vec<Duration>,
}

impl Timing {
    /// The contents of [`paths::TIMING`](super::paths::TIMING). It keeps whole milliseconds.
    pub fn encode(&self) -> String {
        let times = [&self.heartbeat].into_iter().chain(&self.limits);
        let times = Vec::from_iter(times.map(|time| time.as_millis().to_string()));
        format!("{} {}", self.seed, times.join(" "))
    }

    /// The inverse of [`Timing::encode`].
    pub fn decode(line: &str) -> Result<Self, Malformed> {
        let mut words = Words::new(line);
        let mut timing = Self {
            seed: words.parsed()?,
            heartbeat: Duration::from_millis(words.parsed()?),
            limits: Vec::new(),
        };
        while !words.is_empty() {
            timing.limits.push(Duration::from_millis(words.parsed()?));
        }
        Ok(timing)
    }
}
