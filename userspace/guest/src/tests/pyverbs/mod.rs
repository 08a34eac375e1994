// SPDX-License-Identifier: GPL-2.0-only

//! `pyverbs.*`: the tests of rdma-core.

groups!("pyverbs");
