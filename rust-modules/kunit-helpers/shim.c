// SPDX-License-Identifier: GPL-2.0-only

#include <kunit/test.h>
#include <linux/moduleparam.h>

#include "../ibdevsim/ibdevsim.h"

/* The parameters of the next test. Rust's own cannot change after loading. */

static char device[64];
module_param_string(device, device, sizeof(device), 0600);
MODULE_PARM_DESC(device, "RDMA device to test");

static unsigned long long seed;
module_param(seed, ullong, 0600);
MODULE_PARM_DESC(seed, "Seed of the test's random values");

static unsigned int timeout_ms = 10000;
module_param(timeout_ms, uint, 0600);
MODULE_PARM_DESC(timeout_ms, "Longest wait for something that should happen");

struct shim_parameters {
	char device[sizeof(device)];
	u64 seed;
	u32 timeout_ms;
};

void shim_read_parameters(struct shim_parameters *out)
{
	kernel_param_lock(THIS_MODULE);
	strscpy(out->device, device, sizeof(out->device));
	out->seed = seed;
	out->timeout_ms = timeout_ms;
	kernel_param_unlock(THIS_MODULE);
}

/* @arguments is a core::fmt::Arguments. */
void shim_kunit_log(struct kunit *test, const void *arguments)
{
	kunit_info(test, "%pA\n", arguments);
}

void shim_kunit_set_failure(struct kunit *test)
{
	kunit_set_failure(test);
}

/* Looked up for each call, so that tests on other devices need no ibdevsim. */
ssize_t shim_ibdevsim_control(const char *control, char *reply, size_t size)
{
	typeof(ibdevsim_control) *call = symbol_get(ibdevsim_control);
	ssize_t result;

	if (!call)
		return -ENODEV;
	result = call(control, reply, size);
	symbol_put(ibdevsim_control);
	return result;
}
