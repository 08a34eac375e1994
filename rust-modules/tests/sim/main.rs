// SPDX-License-Identifier: GPL-2.0-only

//! Tests of ibdevsim's verbs, through the RDMA core, as a kernel client sees them.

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

mod adapters;
mod checks;
mod injection;
mod rc;
mod ud;

use kernel::prelude::*;
use rdma::client::Client;

module! {
    type: SimTests,
    name: "rdmatest_sim",
    description: "KUnit tests of the simulated InfiniBand HCAs",
    license: "GPL v2",
}

struct SimTests {
    _client: Client,
}

impl kernel::Module for SimTests {
    fn init(_module: &'static ThisModule) -> Result<Self> {
        Ok(Self {
            _client: Client::register(c"rdmatest_sim")?,
        })
    }
}
