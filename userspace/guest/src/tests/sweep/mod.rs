// SPDX-License-Identifier: GPL-2.0-only

//! `sweep.*`: short scenarios, run once for each place at which something can go wrong.

mod scenarios;

groups!("sweep");
