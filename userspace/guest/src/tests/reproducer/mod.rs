// SPDX-License-Identifier: GPL-2.0-only

//! `reproducer.*`: a program that is meant to harm the kernel.

groups!("reproducer");
