// SPDX-License-Identifier: GPL-2.0-only

//! Tests of MAD agents from inside the kernel, and the witness for the userspace tests.

#![deny(unsafe_code)]

// Each module uses only part of the shared code. As it is private, the rest is not compiled in.
#[allow(dead_code, unreachable_pub, unused_imports)]
#[path = "../../kunit-helpers/mod.rs"]
mod kunit_helpers;
#[allow(dead_code, unreachable_pub, unused_imports)]
#[path = "../../rdma/mod.rs"]
mod rdma;
#[allow(dead_code, unreachable_pub, unused_imports)]
#[path = "../../ib-wire/mod.rs"]
mod wire;

mod agent;
mod routing;
mod witness;

use kernel::prelude::*;
use kernel::sync::Arc;
use rdma::client::Client;
use rdma::control::Directory;

module! {
    type: UmadTests,
    name: "rdmatest_umad",
    description: "KUnit tests of MAD agent registration and routing",
    license: "GPL v2",
}

struct UmadTests {
    _files: Directory<()>,
    _client: Client,
}

impl kernel::Module for UmadTests {
    fn init(_module: &'static ThisModule) -> Result<Self> {
        Ok(Self {
            _client: Client::register(c"rdmatest_umad")?,
            _files: Directory::new(c"rdmatest_umad", Arc::new((), GFP_KERNEL)?)?
                .with::<witness::Witness>(c"witness")?,
        })
    }
}
