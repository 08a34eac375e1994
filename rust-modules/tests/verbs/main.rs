// SPDX-License-Identifier: GPL-2.0-only

//! Tests of the verbs, as a kernel client sees them.
//!
//! rxe and siw are the subject. On ibdevsim the same bodies show that the simulator conforms.

#![deny(unsafe_code)]

// Each module uses only part of the shared code. As it is private, the rest is not compiled in.
#[allow(dead_code, unreachable_pub, unused_imports)]
#[path = "../../kunit-helpers/mod.rs"]
mod kunit_helpers;
#[allow(dead_code, unreachable_pub, unused_imports)]
#[path = "../../rdma/mod.rs"]
mod rdma;
#[allow(unreachable_pub, unsafe_code)]
#[path = "../../rdma/cm.rs"]
mod rdma_cm;
#[allow(dead_code, unreachable_pub, unused_imports)]
#[path = "../../ib-wire/mod.rs"]
mod wire;

mod clients;
mod cm;
mod datagrams;
mod overrun;
mod queues;
mod rdma_operations;
mod srq;
mod states;
mod wrap;

use kernel::prelude::*;
use rdma::client::Client;

module! {
    type: VerbsTests,
    name: "rdmatest_verbs",
    description: "KUnit tests of the RDMA verbs",
    license: "GPL v2",
}

struct VerbsTests {
    _client: Client,
}

impl kernel::Module for VerbsTests {
    fn init(_module: &'static ThisModule) -> Result<Self> {
        Ok(Self {
            _client: Client::register(c"rdmatest_verbs")?,
        })
    }
}
