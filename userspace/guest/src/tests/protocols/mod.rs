// SPDX-License-Identifier: GPL-2.0-only

//! The suites of the protocols that run on RDMA, such as `nvme.*` and `smc.*`.

groups!("protocols");

/// After so many allocations of one request, a sweep tries ever fewer of them.
const DENSITY: crate::harness::sweep::Density = crate::harness::sweep::Density::Thinning(12);
