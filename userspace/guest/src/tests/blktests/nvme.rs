// SPDX-License-Identifier: GPL-2.0-only

//! The `nvme` group.

use super::support::check;
use crate::programs::Adopted;
use crate::tests::prelude::*;

tests! {
    "blktests.nvme" { devices: ["rxe", "siw"], sides: ["native"], seconds: 3600 }
    rdma { config: ["NVME_RDMA", "NVME_TARGET_RDMA"], modules: ["loop", "nvme_rdma", "nvmet_rdma"] }
}

/// Every case that needs no NVMe device passes with RDMA as its transport.
fn rdma(adopted: &Adopted) -> Result<()> {
    let settings = [
        ("NVMET_TRTYPES", "rdma"),
        ("NVMET_BLKDEV_TYPES", "device"),
        ("NVME_IMG_SIZE", "16M"),
        ("NVME_NUM_ITER", "10"),
    ];
    check(adopted, "nvme", &settings)
}
