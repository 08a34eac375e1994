// SPDX-License-Identifier: GPL-2.0-only

//! `blktests.*`: NVMe over RDMA, RNBD and SRP, from the block layer's test suite.

mod support;

groups!("blktests");
