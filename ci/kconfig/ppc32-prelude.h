/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Rust's warn_on!() needs these, and PowerPC lacks them in Linux 7.3. A tree
 * that has its own redefines them, so its definitions win.
 */
#define ARCH_WARN_ASM(file, line, flags, size) "/* " flags " */ trap"
#define ARCH_WARN_REACHABLE ""
