// SPDX-License-Identifier: GPL-2.0-only

//! `script.*`: the user's own programs as tests.

groups!("script");
