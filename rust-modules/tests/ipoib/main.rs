// SPDX-License-Identifier: GPL-2.0-only

//! Tests of IPoIB's bytes on the wire. This module is the peer, on HCA 1.
//!
//! The guest driver sets up the interface under test, as `wire::subject` describes it.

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

mod administrator;
mod connected;
mod connection;
mod datagram;
mod frames;
mod malformed;
mod peer;
mod queue;

use kernel::prelude::*;
use rdma::client::Client;

module! {
    type: IpoibTests,
    name: "rdmatest_ipoib",
    description: "KUnit tests of IP over InfiniBand",
    license: "GPL v2",
}

struct IpoibTests {
    _client: Client,
}

impl kernel::Module for IpoibTests {
    fn init(_module: &'static ThisModule) -> Result<Self> {
        Ok(Self {
            _client: Client::register(c"rdmatest_ipoib")?,
        })
    }
}
