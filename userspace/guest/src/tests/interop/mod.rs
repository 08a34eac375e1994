// SPDX-License-Identifier: GPL-2.0-only

//! `interop.*`: programs that we did not write, against the simulator. Without them, the simulator
//! and its tests could share one misreading of the specification.

mod managed;

groups![diagnostics, opensm, sa];
