// SPDX-License-Identifier: GPL-2.0-only

//! The frozen ABI of user verbs against the tree's headers.

use crate::tests::headers;
use crate::tests::prelude::{Result, tests};
use rdmatest_ops::uapi::{
    ib_user_ioctl_cmds as cmds, ib_user_ioctl_verbs as values, ib_user_verbs as verbs,
    rdma_user_rxe, siw_abi,
};
use rdmatest_protocol::Job;

tests! {
    "uverbs.abi" {}
    layouts {}
}

/// The headers have the layouts and the numbers that old binaries were built with.
fn layouts(job: &Job) -> Result<()> {
    let structs = [
        verbs::STRUCTS,
        cmds::STRUCTS,
        values::STRUCTS,
        rdma_user_rxe::STRUCTS,
        siw_abi::STRUCTS,
    ];
    let constants = [
        &[&verbs::COMMANDS, &cmds::IDS],
        verbs::ENUMS,
        cmds::ENUMS,
        values::ENUMS,
        siw_abi::ENUMS,
    ];
    headers::expect_unchanged(job, &structs, &constants.concat())
}
