// SPDX-License-Identifier: GPL-2.0-only

//! The frozen ABI of rdma_cm against the tree's headers.

use crate::tests::headers;
use crate::tests::prelude::{Result, tests};
use rdmatest_ops::uapi::rdma_user_cm::{COMMANDS, ENUMS, STRUCTS};
use rdmatest_protocol::Job;

tests! {
    "rdmacm.abi" {}
    layouts {}
}

/// The headers have the layouts and the numbers that old binaries were built with.
fn layouts(job: &Job) -> Result<()> {
    headers::expect_unchanged(job, &[STRUCTS], &[&[&COMMANDS], ENUMS].concat())
}
