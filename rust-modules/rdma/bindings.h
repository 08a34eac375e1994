/* SPDX-License-Identifier: GPL-2.0-only */

/* What bindgen reads: the shims, and through them the kernel's RDMA headers. */

#include "shim.c"
#include "../points/shim.c"
#if IS_ENABLED(CONFIG_KUNIT)
#include "../kunit-helpers/shim.c"
#endif
