// SPDX-License-Identifier: GPL-2.0-only

//! Scripted peers. They share no code with the drivers, so they see the mistakes that two copies of one driver would agree on.

pub mod iwarp;
pub mod roce;
