// SPDX-License-Identifier: GPL-2.0-only

//! `umad.*`: the character device of `ib_umad`, and the MAD layer behind it.

mod support;

groups!("umad");
