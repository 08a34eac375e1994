// SPDX-License-Identifier: GPL-2.0-only

//! `verbs.*` from a process. The rest of the area is in `rust-modules/tests/verbs`.

groups!("verbs");
