// SPDX-License-Identifier: GPL-2.0-only

//! The `rnbd` group.

use super::support::check;
use crate::programs::Adopted;
use crate::tests::prelude::*;

tests! {
    "blktests.rnbd" { devices: ["rxe"], sides: ["native"], seconds: 600 }
    rdma { config: ["BLK_DEV_RNBD_CLIENT", "BLK_DEV_RNBD_SERVER"], modules: ["loop"] }
}

/// A loop device is mapped and unmapped, once and many times.
fn rdma(adopted: &Adopted) -> Result<()> {
    check(adopted, "rnbd", &[])
}
