// SPDX-License-Identifier: GPL-2.0-only

//! Endpoints on two HCAs: `a` on port 0/1, and `b` on port 1/1.

use crate::kunit_helpers::pair::{Pair, Tuning};
use crate::kunit_helpers::Test;
use crate::rdma::client::{Device, Port};
use crate::rdma::verbs::EndpointConfig;
use crate::wire::control::{Control, Limits};
use kernel::prelude::*;

/// Plugs HCA 1 in, with `limits`.
pub(crate) fn second_port(t: &Test<'_>, limits: Limits) -> Result<Port> {
    match t.control(Control::Add(1, limits)) {
        // The soak runs these tests on the HCAs that carry its streams.
        Err(EEXIST) if limits == Limits::DEFAULT => {}
        result => result?,
    }
    Device::open("ibdevsim1")?.port(1)
}

pub(crate) fn across<'a>(t: &'a Test<'a>, config: EndpointConfig) -> Result<Pair<'a>> {
    with_rnr_retries(t, config, 0)
}

/// A lost message is sent twice more, 4 ms apart.
pub(crate) fn with_rnr_retries<'a>(
    t: &'a Test<'a>,
    config: EndpointConfig,
    rnr_retries: u8,
) -> Result<Pair<'a>> {
    Pair::towards(
        t,
        &second_port(t, Limits::DEFAULT)?,
        config,
        Tuning {
            timeout: 10,
            retries: 2,
            rnr_retries,
            ..Tuning::DEFAULT
        },
    )
}
