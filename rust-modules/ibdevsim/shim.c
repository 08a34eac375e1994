// SPDX-License-Identifier: GPL-2.0-only

#include "../rdma/shim.c"
#include "ibdevsim.h"

EXPORT_SYMBOL_GPL(ibdevsim_control);
