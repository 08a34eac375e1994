// SPDX-License-Identifier: GPL-2.0-only

//! The frozen ABI of RDMA netlink against the tree's headers.

use crate::tests::headers;
use crate::tests::prelude::{Result, tests};
use rdmatest_ops::uapi::rdma_netlink::{ATTRIBUTES, ENUMS};
use rdmatest_protocol::Job;

tests! {
    "nldev.abi" { sides: ["native"] }
    numbers {}
}

/// The headers have the numbers that old binaries were built with.
fn numbers(job: &Job) -> Result<()> {
    headers::expect_unchanged(job, &[], &[&[&ATTRIBUTES], ENUMS].concat())
}
