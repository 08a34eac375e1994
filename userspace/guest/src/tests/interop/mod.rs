// SPDX-License-Identifier: GPL-2.0-only

//! `interop.*`: programs that we did not write, on the simulator and on rxe. Without them, the
//! simulator and our tests could share one misreading of the specification.

mod managed;

groups!("interop");
