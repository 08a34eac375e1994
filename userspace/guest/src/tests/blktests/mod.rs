// SPDX-License-Identifier: GPL-2.0-only

//! `blktests.*`: NVMe over RDMA, from the block layer's test suite.

groups!("blktests");
