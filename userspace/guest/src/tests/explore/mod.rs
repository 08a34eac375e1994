// SPDX-License-Identifier: GPL-2.0-only

//! `explore.*`: the programs that the explorer draws and saves.

groups!("explore");
