// SPDX-License-Identifier: GPL-2.0-only

//! What the steps of a program without twists do, by which the host draws twists that fit.

use super::branches::Counters;
use rdmatest_protocol::guide::Step;
use std::time::Duration;

/// A test with more steps repeats itself.
const MAX_STEPS: usize = 300;

pub struct Survey {
    pub is_in_body: bool,
    /// Of the code that is aimed at.
    counters: Option<Counters>,
    current: Option<Step>,
    steps: Vec<Step>,
}

impl Survey {
    pub fn new(counters: Option<Counters>) -> Self {
        Self {
            is_in_body: false,
            counters,
            current: None,
            steps: Vec::new(),
        }
    }

    pub fn begin_step(&mut self, number: u32, len: usize) {
        self.end_step();
        let step = Step {
            number,
            is_in_body: self.is_in_body,
            len: len as u32,
            ..Step::default()
        };
        self.current = (self.steps.len() < MAX_STEPS).then_some(step);
    }

    pub fn note_cost(&mut self, allocations: u32, time: Duration) {
        if let Some(step) = &mut self.current {
            step.allocations = allocations;
            step.ns = time.as_nanos().try_into().unwrap_or(u32::MAX);
        }
    }

    /// What the kernel's workers do until the next step counts for this one.
    fn end_step(&mut self) {
        if self.steps.len() < MAX_STEPS {
            let path = self.counters.as_mut().map_or(1, Counters::path);
            self.steps
                .extend(self.current.take().map(|step| Step { path, ..step }));
        }
    }

    /// No steps if none has reached the aim.
    pub fn finish(mut self) -> Vec<Step> {
        self.end_step();
        let has_reached = self.steps.iter().any(|step| step.path != 0);
        if has_reached { self.steps } else { Vec::new() }
    }
}
