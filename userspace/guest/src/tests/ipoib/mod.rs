// SPDX-License-Identifier: GPL-2.0-only

//! `ipoib.*`: the kernel's IPoIB driver, on the simulated fabric.

mod support;

groups!("ipoib");
