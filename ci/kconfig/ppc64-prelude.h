/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Rust's warn_on!() needs these, and PowerPC lacks them in Linux 7.3. A tree
 * that has its own redefines them, so its definitions win.
 */
#define ARCH_WARN_ASM(file, line, flags, size)	\
	"1:	twi 31, 0, 0\n"			\
	".pushsection __bug_table,\"aw\"\n"	\
	"2:	.4byte 1b - .\n"		\
	"	.4byte " file " - .\n"		\
	"	.short " line ", " flags "\n"	\
	".org 2b + " size "\n"			\
	".popsection\n"
#define ARCH_WARN_REACHABLE ""
