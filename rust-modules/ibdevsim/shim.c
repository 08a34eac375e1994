// SPDX-License-Identifier: GPL-2.0-only

#include "../rdma/shim.c"
#include "ibdevsim.h"

EXPORT_SYMBOL_GPL(ibdevsim_control);

/* The files by which monitoring tools tell one model of HCA from another. */
static DEVICE_STRING_ATTR_RO(board_id, 0444, "IBDEVSIM0001");
static DEVICE_STRING_ATTR_RO(hca_type, 0444, "ibdevsim");
static DEVICE_STRING_ATTR_RO(hw_rev, 0444, "0x1");

static struct attribute *ibdevsim_attrs[] = {
	&dev_attr_board_id.attr.attr,
	&dev_attr_hca_type.attr.attr,
	&dev_attr_hw_rev.attr.attr,
	NULL
};

const struct attribute_group ibdevsim_attr_group = { .attrs = ibdevsim_attrs };
