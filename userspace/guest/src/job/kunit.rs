// SPDX-License-Identifier: GPL-2.0-only

//! Gives each test of the kernel side the fixture that its suite needs.

use crate::clients::Driver;
use crate::fixtures::ipoib::Subject;
use crate::fixtures::{Port, SoftDevice};
use crate::harness::fixture;
use crate::harness::kunit::run_on;
use rdmatest_protocol::{Job, Outcome};

pub fn run(job: &Job) -> Outcome {
    if job.test.starts_with("ipoib.") {
        fixture::run(job, |_: &Subject| run_on(job, Subject::PEER))
    } else if needs_address(job) {
        fixture::run(job, |device: &SoftDevice| run_on(job, device.name))
    } else {
        fixture::run(job, |port: &Port| run_on(job, &port.device))
    }
}

/// rxe and siw do nothing without an IP address, and on the fabric only rdma_cm needs one.
fn needs_address(job: &Job) -> bool {
    match Driver::of(job) {
        Ok(Driver::Rxe | Driver::Siw) => job.test.starts_with("verbs."),
        _ => ["verbs.cm.", "verbs.clients."]
            .iter()
            .any(|group| job.test.starts_with(group)),
    }
}
