// SPDX-License-Identifier: GPL-2.0-only

#include "../../rdma/shim.c"
#include "../../kunit-helpers/shim.c"
